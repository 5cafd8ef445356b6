"""A compiled game. It is stored with its shots, so that old shots are never decoded by compiling again."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from qhw.program.affine import Affine
from qhw.program.bits import mask_of, ones
from qhw.program.corrections import Corrections
from qhw.program.ops import Fixed, Op
from qhw.program.support import Support


class Measurement(NamedTuple):
    """What a bit means: the move that read it, and the square as the game's file names it."""

    move: int
    square: str
    repeats: int | None = None  # the bit that `verify` read again


@dataclass(frozen=True)
class Part:
    """One circuit, and all that is needed to judge its shots."""

    wires: tuple[str, ...]  # what each qubit is: "square 5"
    ops: tuple[Op, ...]
    measurements: tuple[Measurement, ...]
    support: Support  # of the bits once corrected
    key: dict[str, Any]  # plain JSON, from which the game's rules turn bits into a board
    corrections: Corrections = ()
    recorded: Fixed = ()
    branch: Fixed = ()  # the outcomes that this circuit's guards were settled on; always steered
    weight: Fraction = Fraction(1)  # the part's share of the game's shots
    assumed: int = 0  # a mask of the bits that a result from elsewhere lacked, and that no board shows

    @property
    def width(self) -> int:
        return len(self.measurements)

    @property
    def checks(self) -> int:
        return self.support.check_count - self.assumed.bit_count()

    @property
    def on_record(self) -> Affine:
        """The readings that agree with the record and the branch."""
        space = self.support.hull.given((*self.recorded, *self.branch))
        assert space is not None, "compiling has checked the record"
        return space

    def wire_of(self, bit: int) -> str:
        return next(self.wires[op.qubits[0]] for op in self.ops if op.bit == bit)


@dataclass(frozen=True)
class Game:
    """A history as its file gave it: `settings` holds every key but `rules`, `name` and `moves`."""

    rules: str
    name: str
    source: str
    settings: dict[str, Any]
    moves: tuple[str, ...]


@dataclass(frozen=True)
class Program:
    game: Game
    content: str  # equal for games that mean the same, whatever their names and spelling
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()  # what a reader of the results should know about how the game was compiled
    warnings: tuple[str, ...] = ()  # where the file may not mean what its writer meant


def add_repeat_measurements(part: Part) -> Part:
    """The part with each reading that no check covers taken twice. The copies follow the other bits."""
    covered = mask_of(bit for check in part.support.hull.checks for bit in ones(check))
    bare = [bit for bit in range(part.width) if not covered >> bit & 1]
    copy = {bit: part.width + index for index, bit in enumerate(bare)}
    ops: list[Op] = []
    for op in part.ops:
        ops += [op, op._replace(bit=copy[op.bit])] if op.bit in copy else [op]
    return replace(
        part,
        ops=tuple(ops),
        measurements=(*part.measurements, *(part.measurements[bit]._replace(repeats=bit) for bit in bare)),
        support=part.support.select([*range(part.width), *bare]),
        corrections=(*part.corrections, *((copy[bit], sources) for bit, sources in part.corrections if bit in copy)),
    )

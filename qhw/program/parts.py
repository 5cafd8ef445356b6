"""A compiled game. It is stored with its shots, so that old shots are never decoded by compiling again."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from statistics import fmean
from typing import Any, Literal, NamedTuple

from qhw.program.affine import Affine
from qhw.program.bits import mask_of, ones
from qhw.program.corrections import Corrections
from qhw.program.ops import Fixed, Op
from qhw.program.support import AffineSupport, Support

Purpose = Literal["play", "certify", "bank", "probe"]
"""Whether a program's parts play its game, test the states that the game passes through, or fill the bank.

A probe has one program, with no parts.
"""


class Measurement(NamedTuple):
    """What a bit means: the move that measured it, and the square as the game's file names it."""

    move: int
    square: str
    repeats: int | None = None  # the bit that this one measures again, for `verify`


@dataclass(frozen=True)
class Part:
    """One circuit, and all that is needed to judge its shots."""

    wires: tuple[str, ...]  # what each qubit is: "square 5"
    ops: tuple[Op, ...]
    measurements: tuple[Measurement, ...]
    support: Support  # of the bits once corrected
    key: dict[str, Any]  # plain JSON, from which the game's rules turn bits into a board
    corrections: Corrections = ()
    recorded: Fixed = ()  # the outcomes that the game's file records
    branch: Fixed = ()  # the outcomes that its guards were compiled for; shots are steered onto them if they can be
    weight: Fraction = Fraction(1)  # the part's share of the game's shots
    assumed: int = 0  # a mask of the bits that a result from elsewhere lacked, and that no board shows
    pinned: bool = False  # its qubits are the physical ones that it must run on
    spare_wires: int = 0  # how many of its last wires deferring has added; even in a pinned part they may go anywhere

    @property
    def width(self) -> int:
        """How many bits a shot has."""
        return len(self.measurements)

    @property
    def checks(self) -> int:
        """How many parity checks a shot can fail."""
        return max(self.support.check_count - self.assumed.bit_count(), 0)

    @property
    def on_record(self) -> Affine:
        """The affine hull of the outcomes that agree with the record and the branch."""
        space = self.support.hull_given((*self.recorded, *self.branch))
        assert space is not None, "compiling has checked the record"
        return space

    @property
    def selected(self) -> Fixed:
        """The values that a shot must have, once it has been steered, to be kept."""
        return self.recorded if isinstance(self.support, AffineSupport) else (*self.recorded, *self.branch)

    def kept(self, history: str) -> float:
        """The share of noiseless shots that have those values."""
        recorded = [bit for bit, _ in self.recorded]
        if isinstance(self.support, AffineSupport):
            return 0.5 ** len(self.support.free_bits(recorded)) if history == "postselect" else 1.0
        steered = self.support.free_bits([bit for bit, _ in self.selected])
        if history == "postselect":
            steered -= set(recorded)
        return min(self.support.chance_of(self.selected) * 2.0 ** len(steered), 1.0) if self.selected else 1.0

    def wire_of(self, bit: int) -> str:
        """The name of the wire that the bit measures."""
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
    """A game and its circuits. It has several parts where its branches need different circuits."""

    game: Game
    content: str  # equal for games that mean the same, whatever their names and spelling
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()  # what a reader of the results should know about how the game was compiled
    warnings: tuple[str, ...] = ()  # where the file may not mean what its writer meant
    purpose: Purpose = "play"
    joined: bool = field(default=False, compare=False)  # place its groups on one tree of qubits; it is not stored

    def kept(self, history: str) -> float:
        """The share of noiseless shots that post-selection keeps, if no game ends before its record does."""
        shares = [part.kept(history) for part in self.parts]
        return fmean(shares, [float(part.weight) for part in self.parts]) if min(shares, default=1) < 1 else 1


def add_repeat_measurements(part: Part) -> Part:
    """Repeat each measurement that no parity check covers, so that a readout error shows. New bits come last."""
    covered = mask_of(bit for check in part.support.hull.checks for bit in ones(check))
    unchecked = [bit for bit in range(part.width) if not covered >> bit & 1]
    copy = {bit: part.width + index for index, bit in enumerate(unchecked)}
    ops: list[Op] = []
    for op in part.ops:
        ops.append(op)
        if op.bit in copy:
            ops.append(op._replace(bit=copy[op.bit]))
    return replace(
        part,
        ops=tuple(ops),
        measurements=(*part.measurements, *(part.measurements[bit]._replace(repeats=bit) for bit in unchecked)),
        support=part.support.select([*range(part.width), *unchecked]),
        corrections=(*part.corrections, *((copy[bit], sources) for bit, sources in part.corrections if bit in copy)),
    )

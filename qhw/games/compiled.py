"""What goes into compiling a game, and what comes of compiling it, judging its shots and solving it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.program.bits import Bits
from qhw.program.ops import Op
from qhw.program.parts import Part

UNFINISHED = "unfinished"
USUAL_DT_SECONDS = 4e-9  # on Heron and Nighthawk
TOO_MANY_BOARDS = f"there are more than {limits.EXACT_BOARDS:,} boards to list"

ExactChance = Fraction | float
"""A chance on a perfect device. It is a float where it is no simple fraction."""


class Options(NamedTuple):
    """The settings of a run that change how a game is compiled."""

    history: str = "steer"
    feed_forward: bool = False
    needs_circuit: bool = True  # if not, the parts are for exact chances only, and the rules may leave out their gates
    decides: bool = False  # the circuit need only decide the open outcomes of a live game, and may leave out the rest
    narrow: bool = False  # the usual circuit did not fit the device, so use as few qubits as the rules can


class Compiled(NamedTuple):
    """What a rule set makes of a history: one part for each circuit, and remarks for the user."""

    parts: tuple[Part, ...]
    content: Any  # plain JSON that is equal for games that mean the same
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Statement(NamedTuple):
    """An op of a game that is written as a circuit, and the line that it comes from."""

    op: Op
    line: int
    in_dt: bool = False  # a delay that was given in the device's own unit, which is taken to be `USUAL_DT_SECONDS`


class OwnBits(NamedTuple):
    """What a circuit gives if its author runs it without qhw."""

    registers: tuple[tuple[str, int], ...]  # their names and sizes, from bit 0
    written: tuple[int, ...]  # where each of the part's first bits stands among them; its others were overwritten

    @property
    def width(self) -> int:
        return sum(size for _, size in self.registers)

    def places(self, bits: int) -> list[int]:
        """Where `compile` puts each of a part's bits. Those that the author's circuit lacks come last."""
        return [*self.written, *range(self.width, self.width + bits - len(self.written))]


class Judgement(NamedTuple):
    """For each shot: its board, the index of its verdict in `Rules.verdicts`, and whether it `reached` the last
    recorded move before its game ended.
    """

    boards: NDArray[np.bytes_]
    verdicts: NDArray[np.intp]
    reached: Bits


@dataclass(frozen=True)
class Exact:
    """The probabilities on a noiseless device. What is too large to list is None, and `reason` says why."""

    boards: Mapping[str, ExactChance] | None
    verdicts: Mapping[str, ExactChance] | None
    reason: str | None = None


def exact_chance(value: float) -> ExactChance:
    """The simple fraction that the value is, to within the rounding of a state vector, or else the value."""
    fraction = Fraction(value).limit_denominator(2**14)
    return fraction if abs(fraction - value) <= 1e-13 * value else value


def exact_chances(values: Sequence[float]) -> list[ExactChance]:
    """The same for a whole distribution. Fractions that leave no room for its other chances were only rounded."""
    chances = list(map(exact_chance, values))
    fractions = [chance for chance in chances if isinstance(chance, Fraction)]
    return list(values) if len(fractions) < len(chances) and sum(fractions) >= 1 else chances


def chance_text(chance: ExactChance) -> str:
    """A fraction as it is, and any other chance with 12 digits. A tiny one takes an exponent, so that it is never 0."""
    if isinstance(chance, Fraction):
        return str(chance)
    return f"{chance:.12f}" if chance >= 1e-12 else f"{chance:.11e}"


def is_deciding(part: Part) -> bool:
    """Whether the circuit only decides a live move, and leaves out some of the game's recorded bits."""
    return "whole" in part.key


def whole_shots(part: Part, bits: Bits) -> Bits:
    """The shots with all of the game's bits, even those that such a circuit leaves out."""
    if not is_deciding(part):
        return bits
    whole = part.key["whole"]
    shots = np.zeros((len(bits), whole["width"]), dtype=np.bool_, order="F")
    shots[:, whole["ones"]] = True
    shots[:, whole["bits"]] = bits[:, : len(whole["bits"])]
    return shots


def weigh_branches(parts: Sequence[Part], options: Options) -> tuple[Part, ...]:
    """Give each branch its probability as its share of the shots.

    Post-selection itself drops shots by the probability of the record, so in that mode the record is not counted twice.
    The same holds in every mode for the outcomes that cannot be steered.
    """
    if len(parts) == 1:
        return tuple(parts)
    chances = []
    for part in parts:
        recorded = [bit for bit, _ in part.recorded]
        coins = part.support.free_bits([*recorded, *(bit for bit, _ in part.branch)])
        if options.history == "postselect":
            coins -= set(recorded)
        chances.append(Fraction(1, 2 ** len(coins)))
    return tuple(replace(part, weight=chance / sum(chances)) for part, chance in zip(parts, chances, strict=True))

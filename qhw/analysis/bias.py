"""Whether raw readings lean to 0 or 1. Parity checks cannot see that, and steering would average it away."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from qhw._util.text import percent
from qhw.analysis.reconcile import Tally

WORRYING_LEAN = 0.15
WORRYING_EXCESS = 0.1  # over the lean that the calibration predicts
_SURE_SIGMAS = 4.5


class RawBit(NamedTuple):
    part: int
    bit: int
    ones: int
    shots: int
    ideal: float  # the chance of a 1

    @property
    def is_random(self) -> bool:
        return 0 < self.ideal < 1

    @property
    def lean(self) -> float:
        """How far the share of 1 lies above ideal."""
        return self.ones / self.shots - self.ideal

    @property
    def leans_to(self) -> int:
        return 1 if self.lean > 0 else 0


def raw_bits(tally: Tally) -> Iterator[RawBit]:
    for index, ones in sorted(tally.raw_ones.items()):
        part = tally.program.parts[index]
        sources = dict(part.corrections)
        for bit, count in enumerate(ones.tolist()):
            ideal = part.support.chance_of_odd(1 << bit | sources.get(bit, 0))
            yield RawBit(index, bit, count, tally.part_shots[index], ideal)


def leaning_bits(tally: Tally) -> list[RawBit]:
    """The random readings that look stuck. A lean towards one half does not, for that is what most noise does."""

    def looks_stuck(bit: RawBit) -> bool:
        by_chance = max(_SURE_SIGMAS * sqrt(bit.ideal * (1 - bit.ideal) / bit.shots), 5 / bit.shots)
        return abs(bit.lean) > max(WORRYING_LEAN, by_chance) and _share_of(bit.leans_to, bit) > 0.5 + WORRYING_LEAN

    return [bit for bit in raw_bits(tally) if bit.is_random and looks_stuck(bit)]


def beyond_prediction(leaning: Sequence[RawBit], predicted: Tally) -> list[RawBit]:
    """Those that lean well past what a simulation with the device's calibration gives."""
    expected = {(bit.part, bit.bit): bit for bit in raw_bits(predicted)}

    def is_unexplained(bit: RawBit) -> bool:
        other = expected[bit.part, bit.bit]
        seen, foreseen = _share_of(bit.leans_to, bit), _share_of(bit.leans_to, other)
        variance = foreseen * (1 - foreseen) * (1 / bit.shots + 1 / other.shots)
        return seen - foreseen > max(WORRYING_EXCESS, 3 * sqrt(variance))

    return [bit for bit in leaning if is_unexplained(bit)]


def lean_warning(tally: Tally, leaning: Sequence[RawBit]) -> str | None:
    if not leaning:
        return None
    random = [bit for bit in raw_bits(tally) if bit.is_random]
    worst = max(leaning, key=lambda bit: abs(bit.lean))
    value = worst.leans_to
    seen, ideal = _share_of(value, worst), worst.ideal if value else 1 - worst.ideal
    wire = tally.program.parts[worst.part].wire_of(worst.bit)
    return (
        f"{len(leaning)} of {len(random)} random readings lean: {wire} gave {value} in {percent(seen)} "
        f"of the shots, where {percent(ideal)} is ideal. The device may be stuck at {value}; checks can miss that"
    )


def _share_of(value: int, bit: RawBit) -> float:
    return bit.ones / bit.shots if value else 1 - bit.ones / bit.shots

"""Whether raw measurements are biased to 0 or 1. Parity checks cannot see that, and steering would average it away."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from qhw.analysis.reconcile import Tally

WORRYING_BIAS = 0.15
WORRYING_EXCESS = 0.1  # over the bias that the calibration predicts
_SURE_SIGMAS = 4.5


class RawBit(NamedTuple):
    """How often one measurement gave 1, before any correction or steering."""

    part: int
    bit: int
    ones: int
    shots: int
    ideal: float  # the chance of a 1

    @property
    def is_random(self) -> bool:
        return 0 < self.ideal < 1

    @property
    def bias(self) -> float:
        """How far the share of 1 lies above ideal."""
        return self.ones / self.shots - self.ideal

    @property
    def biased_to(self) -> int:
        return 1 if self.bias > 0 else 0


class StuckBits(NamedTuple):
    """Of `random` measurements, `biased` look stuck. The other fields describe the worst of them."""

    biased: int
    random: int
    wire: str
    value: int  # which it gives too often
    observed: float  # the share of shots with that value
    ideal: float


def raw_bits(tally: Tally) -> Iterator[RawBit]:
    """Every measurement of the game, with its count of ones and its ideal chance of a 1."""
    for index, ones in sorted(tally.raw_ones.items()):
        part = tally.program.parts[index]
        sources = dict(part.corrections)
        for bit, count in enumerate(ones.tolist()):
            ideal = part.support.chance_of_odd(1 << bit | sources.get(bit, 0))
            yield RawBit(index, bit, count, tally.part_shots[index], ideal)


def find_biased_bits(tally: Tally) -> list[RawBit]:
    """The random measurements that look stuck. A bias towards one half is left out, since most noise does that."""

    def looks_stuck(bit: RawBit) -> bool:
        by_chance = max(_SURE_SIGMAS * sqrt(bit.ideal * (1 - bit.ideal) / bit.shots), 5 / bit.shots)
        return abs(bit.bias) > max(WORRYING_BIAS, by_chance) and _share_of(bit.biased_to, bit) > 0.5 + WORRYING_BIAS

    return [bit for bit in raw_bits(tally) if bit.is_random and looks_stuck(bit)]


def beyond_prediction(biased: Sequence[RawBit], predicted: Tally) -> list[RawBit]:
    """The bits whose bias goes well past that of a simulation with the device's calibration."""
    expected = {(bit.part, bit.bit): bit for bit in raw_bits(predicted)}

    def is_unexplained(bit: RawBit) -> bool:
        other = expected[bit.part, bit.bit]
        seen, foreseen = _share_of(bit.biased_to, bit), _share_of(bit.biased_to, other)
        variance = foreseen * (1 - foreseen) * (1 / bit.shots + 1 / other.shots)
        return seen - foreseen > max(WORRYING_EXCESS, 3 * sqrt(variance))

    return [bit for bit in biased if is_unexplained(bit)]


def describe_stuck(tally: Tally, biased: Sequence[RawBit]) -> StuckBits | None:
    """The figures that a warning about these bits needs, or None if there are no such bits."""
    if not biased:
        return None
    worst = max(biased, key=lambda bit: abs(bit.bias))
    value = worst.biased_to
    return StuckBits(
        biased=len(biased),
        random=len([bit for bit in raw_bits(tally) if bit.is_random]),
        wire=tally.program.parts[worst.part].wire_of(worst.bit),
        value=value,
        observed=_share_of(value, worst),
        ideal=worst.ideal if value else 1 - worst.ideal,
    )


def _share_of(value: int, bit: RawBit) -> float:
    return bit.ones / bit.shots if value else 1 - bit.ones / bit.shots

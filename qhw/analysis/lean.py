"""Whether raw readings lean to 0 or 1. Parity checks cannot see that, and steering would average it away."""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

from qhw.analysis.reconcile import Tally
from qhw.text import percent

_WORRYING_LEAN = 0.15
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


def raw_bits(tally: Tally) -> Iterator[RawBit]:
    for index, ones in sorted(tally.raw_ones.items()):
        part = tally.program.parts[index]
        sources = dict(part.corrections)
        for bit, count in enumerate(ones.tolist()):
            ideal = part.support.chance_of_odd(1 << bit | sources.get(bit, 0))
            yield RawBit(index, bit, count, tally.part_shots[index], ideal)


def lean_warning(tally: Tally) -> str | None:
    random = [bit for bit in raw_bits(tally) if bit.is_random]
    leaning = [
        bit
        for bit in random
        if _lean(bit) > max(_WORRYING_LEAN, _SURE_SIGMAS * sqrt(bit.ideal * (1 - bit.ideal) / bit.shots), 5 / bit.shots)
    ]
    if not leaning:
        return None
    worst = max(leaning, key=_lean)
    value = int(worst.ones / worst.shots > worst.ideal)
    seen, ideal = (share if value else 1 - share for share in (worst.ones / worst.shots, worst.ideal))
    wire = tally.program.parts[worst.part].wire_of(worst.bit)
    return (
        f"{len(leaning)} of {len(random)} random readings lean: {wire} gave {value} in {percent(seen)} "
        f"of the shots, where {percent(ideal)} is ideal. The device may be stuck at {value}; checks can miss that"
    )


def _lean(bit: RawBit) -> float:
    return abs(bit.ones / bit.shots - bit.ideal)

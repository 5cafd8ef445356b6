"""A circuit's support: the outcomes that a noiseless device could give.

To steer a shot is to change its random outcomes to the ones that a game's file records, along with every bit that
depends on them. The shot passes and fails the same parity checks as before, so its noise is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qhw.program.affine import Affine
from qhw.program.bits import Bits, matches, ones
from qhw.program.ops import Fixed
from qhw.program.tables import CircuitSupport, ListedSupport


@dataclass(frozen=True)
class Case:
    """The outcomes of a circuit whose conditions fell as in `when`, which has a chance of 2**-len(when)."""

    when: Fixed
    space: Affine


@dataclass(frozen=True)
class AffineSupport:
    """The support of a Clifford circuit. It has one case, unless guards are `if` blocks."""

    cases: tuple[Case, ...]

    @cached_property
    def hull(self) -> Affine:
        """The smallest affine space that contains the support. Its checks hold in every possible shot."""
        first = self.cases[0].space
        spaces = [case.space for case in self.cases]
        vectors = [vector for space in spaces for vector in (space.offset ^ first.offset, *space.directions)]
        return Affine.spanning(first.width, first.offset, vectors)

    def hull_given(self, fixed: Fixed) -> Affine | None:
        """The same for the outcomes that have these values, or None if there is none."""
        return self.hull.given(fixed)

    @property
    def branching_bits(self) -> Sequence[int]:
        """The bits that say which case a shot is in."""
        return sorted({bit for case in self.cases for bit, _ in case.when})

    @property
    def check_count(self) -> int:
        """How many parity checks a shot can fail, in the case that has the most."""
        return max(len(case.space.checks) - len(case.when) for case in self.cases)

    def possible(self, bits: Bits) -> Bits:
        """For each shot, whether a noiseless device could give it."""
        found = np.zeros(len(bits), dtype=np.bool_)
        for case in self.cases:
            found |= case.space.contains(bits)
        return found

    def chance_of_odd(self, mask: int) -> float:
        """The chance that a noiseless shot has an odd number of the mask's bits set."""
        chance = 0.0
        for case in self.cases:
            fixed_parity = case.space.parity(mask)
            chance_in_case = 0.5 if fixed_parity is None else fixed_parity
            chance += chance_in_case / 2 ** len(case.when)
        return chance

    def free_bits(self, bits: Sequence[int]) -> set[int]:
        """Those of the bits that steering can set."""
        return {bit for case in self.cases for bit in case.space.flips(bits)}

    def steer(self, bits: Bits, *, targets: Fixed, held: Sequence[int] = ()) -> None:
        """Move each shot onto the targets, leaving the `held` bits and every parity check as they were."""
        for case in self.cases:
            flips = case.space.flips([*held, *(bit for bit, _ in targets)])
            inside = matches(bits, case.when)
            for bit, value in targets:
                off_target = inside & (bits[:, bit] != bool(value))
                for column in ones(flips.get(bit, 0)):
                    bits[:, column] ^= off_target

    def select(self, bits: Sequence[int]) -> AffineSupport:
        """The support whose bit i is this one's `bits[i]`. The bits of conditions must keep their places."""
        return AffineSupport(tuple(Case(case.when, case.space.select(bits)) for case in self.cases))


Support = AffineSupport | ListedSupport | CircuitSupport

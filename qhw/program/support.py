"""A circuit's support: the outcomes that a noiseless device could give.

To steer a shot is to change its random outcomes to the ones that a game's file records, along with every bit that
depends on them. The shot passes and fails the same parity checks as before, so its noise is kept.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal

import numpy as np

from qhw.program.affine import Affine, select
from qhw.program.bits import Bits, from_words, matches, ones, parity, row_keys, word_parity
from qhw.program.ops import Fixed


@dataclass(frozen=True)
class Case:
    """The outcomes of a circuit whose conditions fell as in `when`, which has a chance of 2**-len(when)."""

    when: Fixed
    space: Affine


@dataclass(frozen=True)
class AffineSupport:
    """The support of a Clifford circuit. It has one case, unless guards are `if` blocks."""

    cases: tuple[Case, ...]
    kind: Literal["affine"] = "affine"

    @cached_property
    def hull(self) -> Affine:
        """The smallest affine space that contains the support. Its checks hold in every possible shot."""
        first = self.cases[0].space
        spaces = [case.space for case in self.cases]
        vectors = [vector for space in spaces for vector in (space.offset ^ first.offset, *space.directions)]
        return Affine.spanning(first.width, first.offset, vectors)

    @property
    def check_count(self) -> int:
        """How many parity checks a shot can fail, in the case that has the most."""
        return max(len(case.space.checks) - len(case.when) for case in self.cases)

    def possible(self, bits: Bits) -> Bits:
        """For each shot, whether a noiseless device could give it."""
        found = np.zeros(len(bits), dtype=np.bool_)
        for case in self.cases:
            passed = np.ones(len(bits), dtype=np.bool_)
            for check in case.space.checks:
                passed &= parity(bits, check) == bool(word_parity(case.space.offset, check))
            found |= passed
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


@dataclass(frozen=True)
class TableSupport:
    """The support of a circuit that is not Clifford, as a list of outcomes and their chances.

    It has the methods of `AffineSupport`. Such a circuit has the record compiled in, so there is nothing to steer.
    """

    width: int
    rows: tuple[int, ...]
    chances: tuple[Fraction, ...]
    kind: Literal["table"] = "table"

    @cached_property
    def hull(self) -> Affine:
        return Affine.spanning(self.width, self.rows[0], (row ^ self.rows[0] for row in self.rows))

    @cached_property
    def check_count(self) -> int:
        """How many bits are, in some shots, determined by the bits before them."""
        prefixes = [len({row % 2**length for row in self.rows}) for length in range(self.width + 1)]
        return len([bit for bit in range(self.width) if prefixes[bit + 1] < 2 * prefixes[bit]])

    def possible(self, bits: Bits) -> Bits:
        if not self.width:
            return np.ones(len(bits), dtype=np.bool_)
        return np.isin(row_keys(bits), row_keys(from_words(self.rows, width=self.width)))

    def chance_of_odd(self, mask: int) -> float:
        return float(sum(c for row, c in zip(self.rows, self.chances, strict=True) if word_parity(row, mask)))

    def free_bits(self, bits: Sequence[int]) -> set[int]:
        return set()

    def steer(self, bits: Bits, *, targets: Fixed, held: Sequence[int] = ()) -> None:
        """Leave the shots as they fell."""

    def select(self, bits: Sequence[int]) -> TableSupport:
        table: dict[int, Fraction] = {}
        for row, chance in zip(self.rows, self.chances, strict=True):
            word = select(row, bits)
            table[word] = table.get(word, Fraction()) + chance
        return TableSupport(len(bits), tuple(table), tuple(table.values()))


Support = AffineSupport | TableSupport

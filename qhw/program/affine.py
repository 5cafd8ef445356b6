"""Affine spaces of bit strings, over GF(2). The outcomes of a Clifford circuit are uniform over such a space.

A bit string is an int. A mask is an int too, and picks out the bits whose parity is meant.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qhw.program.bits import Bits, lowest_bit, mask_of, ones, parity, word_parity
from qhw.program.ops import Fixed


def _reduce_to_echelon(vectors: Iterable[int]) -> tuple[int, ...]:
    """The reduced echelon basis of the vectors' span: each one's lowest bit, its pivot, is set in no other."""
    basis: dict[int, int] = {}
    for vector in vectors:
        for pivot, other in basis.items():
            if vector & pivot:
                vector ^= other
        if vector:
            new_pivot = lowest_bit(vector)
            for pivot, other in basis.items():
                if other & new_pivot:
                    basis[pivot] = other ^ vector
            basis[new_pivot] = vector
    return tuple(basis[pivot] for pivot in sorted(basis))


def _null_space(basis: Sequence[int], width: int) -> list[int]:
    """A basis of the masks that have even overlap with all of an echelon basis, in order of their highest bits."""
    masks = {bit: 1 << bit for bit in range(width)}
    for vector in basis:
        pivot, *rest = ones(vector)
        del masks[pivot]
        for bit in rest:
            masks[bit] |= 1 << pivot
    return list(masks.values())


@dataclass(frozen=True)
class Affine:
    """The strings of `width` bits that are `offset` XOR any subset of the `directions`.

    Build one with `spanning` or `satisfying`. They give a canonical form, so that equal spaces compare equal.
    """

    width: int
    offset: int
    directions: tuple[int, ...]

    @classmethod
    def spanning(cls, width: int, offset: int, vectors: Iterable[int]) -> Affine:
        """The smallest space that holds `offset`, and `offset` XOR each of the vectors."""
        directions = _reduce_to_echelon(vectors)
        for direction in directions:
            if offset & lowest_bit(direction):
                offset ^= direction
        return cls(width, offset, directions)

    @classmethod
    def satisfying(cls, width: int, point: int, checks: Iterable[int]) -> Affine:
        """All the strings that give each check the parity that `point` gives it."""
        return cls.spanning(width, point, _null_space(_reduce_to_echelon(checks), width))

    @cached_property
    def checks(self) -> tuple[int, ...]:
        """A basis of the parity checks (Stim's detectors): the masks whose parity is the same in every string.

        No two checks start or end on the same bit. That makes each as short as it can be, so that a failed check
        points at few moves.
        """
        by_start: dict[int, int] = {}
        for check in _null_space(self.directions, self.width):
            while lowest_bit(check) in by_start:
                check ^= by_start[lowest_bit(check)]
            by_start[lowest_bit(check)] = check
        return tuple(by_start.values())

    def words(self) -> list[int]:
        """List every string of the space."""
        words = [self.offset]
        for direction in self.directions:
            words += [word ^ direction for word in words]
        return words

    def contains(self, bits: Bits) -> Bits:
        """For each shot, whether it passes every check."""
        passed = np.ones(len(bits), dtype=np.bool_)
        for check in self.checks:
            passed &= parity(bits, check) == bool(word_parity(self.offset, check))
        return passed

    def parity(self, mask: int) -> int | None:
        """The parity that the mask has throughout the space, or None where it is a fair coin."""
        if any(word_parity(direction, mask) for direction in self.directions):
            return None
        return word_parity(self.offset, mask)

    def flips(self, bits: Iterable[int]) -> dict[int, int]:
        """For each of the bits, a direction that flips it and none of those listed before it.

        A bit that the earlier ones determine has no such direction, and is left out.
        """
        return self._eliminate(bits)[0]

    def given(self, fixed: Fixed) -> Affine | None:
        """The strings in which some bits have these values, or None if there is none."""
        if not fixed:
            return self
        flips, rest = self._eliminate(bit for bit, _ in fixed)
        point = self.offset
        for bit, value in fixed:
            if point >> bit & 1 != value:
                if bit not in flips:
                    return None
                point ^= flips[bit]
            flips.pop(bit, None)
        return Affine.spanning(self.width, point, rest)

    def mapped(self, width: int, linear: Callable[[int], int]) -> Affine:
        """The image of the space under a linear map onto strings of `width` bits."""
        return Affine.spanning(width, linear(self.offset), map(linear, self.directions))

    def select(self, bits: Sequence[int]) -> Affine:
        """The space whose bit i is this one's `bits[i]`. Bits may be dropped or repeated."""
        return self.mapped(len(bits), lambda word: select(word, bits))

    def _eliminate(self, bits: Iterable[int]) -> tuple[dict[int, int], list[int]]:
        """Gaussian elimination on the bits in turn. Gives their `flips`, and the directions that change none."""
        flips: dict[int, int] = {}
        rest = list(self.directions)
        for bit in bits:
            flip = next((direction for direction in rest if direction >> bit & 1), None)
            if flip is not None:
                flips[bit] = flip
                rest = [other ^ flip if other >> bit & 1 else other for other in rest if other != flip]
        return flips, rest


def select(word: int, bits: Sequence[int]) -> int:
    """The word whose bit i is this one's `bits[i]`."""
    return mask_of(new for new, old in enumerate(bits) if word >> old & 1)

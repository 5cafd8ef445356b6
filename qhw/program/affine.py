"""Affine spaces of bit strings. The readings of a Clifford circuit are uniform over one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from qhw.program.bits import mask_of, ones
from qhw.program.ops import Fixed


def _reduce_to_echelon(vectors: Iterable[int]) -> tuple[int, ...]:
    """The one basis in which each vector's lowest bit, its pivot, is set in no other."""
    basis: dict[int, int] = {}
    for vector in vectors:
        for pivot, other in basis.items():
            if vector & pivot:
                vector ^= other
        if vector:
            new_pivot = vector & -vector
            for pivot, other in basis.items():
                if other & new_pivot:
                    basis[pivot] = other ^ vector
            basis[new_pivot] = vector
    return tuple(basis[pivot] for pivot in sorted(basis))


def _orthogonal(basis: Sequence[int], width: int) -> list[int]:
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
    """`offset` XOR any of the `directions`. Built by the class methods, equal spaces compare equal."""

    width: int
    offset: int
    directions: tuple[int, ...]

    @classmethod
    def spanning(cls, width: int, offset: int, vectors: Iterable[int]) -> Affine:
        directions = _reduce_to_echelon(vectors)
        for direction in directions:
            if offset & direction & -direction:
                offset ^= direction
        return cls(width, offset, directions)

    @classmethod
    def satisfying(cls, width: int, point: int, checks: Iterable[int]) -> Affine:
        """All the strings that give each check the parity that `point` gives it."""
        return cls.spanning(width, point, _orthogonal(_reduce_to_echelon(checks), width))

    @cached_property
    def checks(self) -> tuple[int, ...]:
        """Masks whose parity is the same throughout, each as short in time as it can be, to point at few moves."""
        by_start: dict[int, int] = {}
        for check in _orthogonal(self.directions, self.width):
            while check & -check in by_start:
                check ^= by_start[check & -check]
            by_start[check & -check] = check
        return tuple(by_start.values())

    def parity(self, mask: int) -> int | None:
        """The parity that the mask has throughout the space, or None where it is a fair coin."""
        if any((mask & direction).bit_count() % 2 for direction in self.directions):
            return None
        return (mask & self.offset).bit_count() % 2

    def flips(self, bits: Iterable[int]) -> dict[int, int]:
        """For each bit that those before it leave free, a direction that flips it and leaves those alone."""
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
        return Affine.spanning(width, linear(self.offset), map(linear, self.directions))

    def select(self, bits: Sequence[int]) -> Affine:
        """The space whose bit i is this one's `bits[i]`. Bits may be dropped or repeated."""
        return self.mapped(len(bits), lambda word: select(word, bits))

    def _eliminate(self, bits: Iterable[int]) -> tuple[dict[int, int], list[int]]:
        flips: dict[int, int] = {}
        rest = list(self.directions)
        for bit in bits:
            flip = next((direction for direction in rest if direction >> bit & 1), None)
            if flip is not None:
                flips[bit] = flip
                rest = [other ^ flip if other >> bit & 1 else other for other in rest if other != flip]
        return flips, rest


def select(word: int, bits: Sequence[int]) -> int:
    return mask_of(new for new, old in enumerate(bits) if word >> old & 1)

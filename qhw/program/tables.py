"""The support of a circuit that is not Clifford: tables of outcomes and their chances.

Steering is a Pauli frame, and in such a circuit most frames do not reach the end. One that does flips some bits and
leaves every chance as it was. So a shot is steered only along the symmetries of a table, and is otherwise left as it
fell, to be post-selected.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from math import prod
from random import Random

import numpy as np
from numpy.typing import NDArray

from qhw.program.affine import Affine, select
from qhw.program.bits import Bits, from_words, mask_of, matches, ones, parity, row_keys, to_words
from qhw.program.ops import Fixed, Op, bit_count
from qhw.program.state_vectors import Chances, Table, outcome_tables

_SAMPLE = 64  # rows that are tried before all of a table is


class TableSupport(ABC):
    """It has the methods of `AffineSupport`. An outcome takes one row from each of the `tables`."""

    width: int

    @property
    @abstractmethod
    def tables(self) -> Sequence[Table]: ...

    def select(self, bits: Sequence[int]) -> TableSupport:
        """The support whose bit i is this one's `bits[i]`."""
        return _Computed(len(bits), _selected(self.tables, bits))

    def given(self, fixed: Fixed) -> TableSupport | None:
        """The outcomes that have these values, with their chances among themselves, or None if there is none."""
        tables = self._agreeing(fixed)
        if not all(len(table.rows) for table in tables):
            return None
        return _Computed(self.width, [table._replace(chances=table.chances / table.chances.sum()) for table in tables])

    def hull_given(self, fixed: Fixed) -> Affine | None:
        return support.hull if (support := self.given(fixed)) else None

    @cached_property
    def hull(self) -> Affine:
        offset, vectors = 0, []
        for table in self.tables:
            space = _hull(table.rows)
            offset |= _spread(space.offset, table.bits)
            vectors += [_spread(direction, table.bits) for direction in space.directions]
        return Affine.spanning(self.width, offset, vectors)

    @cached_property
    def check_count(self) -> int:
        """How many bits are, in some shots, determined by the bits before them."""
        count = 0
        for bits, rows, _ in self.tables:
            splits = np.bincount((rows[1:] != rows[:-1]).argmax(axis=1), minlength=len(bits))
            prefixes = 1 + np.cumsum(splits) - splits
            count += int((splits < prefixes).sum())
        return count

    def chances_of(self, bits: Bits) -> Chances:
        """For each shot, the chance that a noiseless device gives it."""
        chances = np.ones(len(bits))
        for table, keys in zip(self.tables, self._keys, strict=True):
            chances *= _look_up(keys, table.chances, bits[:, table.bits])
        return chances

    def possible(self, bits: Bits) -> Bits:
        found = np.ones(len(bits), dtype=np.bool_)
        for table, keys in zip(self.tables, self._keys, strict=True):
            found &= _look_up(keys, table.chances, bits[:, table.bits]) > 0
        return found

    def chance_of_odd(self, mask: int) -> float:
        bias = 1.0
        for bits, rows, chances in self.tables:
            if own := select(mask, bits):
                bias *= 1 - 2 * float(chances[parity(rows, own)].sum())
        return (1 - bias) / 2

    def chance_of(self, fixed: Fixed) -> float:
        """The chance that a noiseless shot has these values."""
        return prod(float(table.chances.sum()) for table in self._agreeing(fixed))

    def chance_of_reading(self, fixed: Fixed, misread: Mapping[int, float]) -> float:
        """The same, if each of those bits is misread with some chance."""
        total = 1.0
        for bits, rows, chances in self.tables:
            factors = (
                np.where(rows[:, bits.index(bit)] == value, 1 - misread[bit], misread[bit])
                for bit, value in fixed
                if bit in bits
            )
            total *= float(reduce(np.multiply, factors, chances).sum())
        return total

    def outcomes(self, fixed: Fixed = (), *, most: int) -> tuple[Bits, Chances] | None:
        """List the outcomes that have these values, with their chances. Return None if there are more than `most`."""
        tables = self._agreeing(fixed)
        if (count := prod(len(table.rows) for table in tables)) > most:
            return None
        rows, chances, stride = np.zeros((count, self.width), dtype=np.bool_, order="F"), np.ones(count), 1
        for table in tables if count else ():
            index = np.arange(count) // stride % len(table.rows)
            rows[:, table.bits] = table.rows[index]
            chances *= table.chances[index]
            stride *= len(table.rows)
        return rows, chances

    def draw(self, rng: Random) -> int:
        """One outcome, as a noiseless device would give it."""
        word = 0
        for bits, rows, chances in self.tables:
            row = rng.choices(range(len(rows)), chances.tolist())
            word |= _spread(to_words(rows[row])[0], bits)
        return word

    def free_bits(self, bits: Sequence[int]) -> set[int]:
        return set(self._flips(bits, ()))

    def steer(self, bits: Bits, *, targets: Fixed, held: Sequence[int] = ()) -> None:
        flips = self._flips([bit for bit, _ in targets], held)
        for bit, value in targets:
            off_target = bits[:, bit] != bool(value)
            for column in ones(flips.get(bit, 0)):
                bits[:, column] ^= off_target

    def _agreeing(self, fixed: Fixed) -> Sequence[Table]:
        """The tables with only the rows that have these values."""
        tables = []
        for bits, rows, chances in self.tables:
            agrees = matches(rows, tuple((bits.index(bit), value) for bit, value in fixed if bit in bits))
            tables.append(Table(bits, rows[agrees], chances[agrees]))
        return tables

    @property
    def branching_bits(self) -> Sequence[int]:
        """Bits that choose gates other than Paulis. Steering holds them, as another branch has other noise."""
        return ()

    def _flips(self, bits: Sequence[int], held: Sequence[int]) -> dict[int, int]:
        if not bits:
            return {}
        held = [*held, *self.branching_bits]
        return {bit: flip for bit, flip in self._symmetries.flips([*held, *bits]).items() if bit not in held}

    @cached_property
    def _keys(self) -> list[NDArray[np.generic]]:
        return [row_keys(table.rows) for table in self.tables]

    @cached_property
    def _symmetries(self) -> Affine:
        pairs = zip(self.tables, self._keys, strict=True)
        flips = (_spread(flip, table.bits) for table, keys in pairs for flip in _symmetries(table, keys))
        return Affine.spanning(self.width, 0, flips)


@dataclass(frozen=True, eq=False)
class _Computed(TableSupport):
    width: int
    _tables: Sequence[Table]

    @property
    def tables(self) -> Sequence[Table]:
        return self._tables


@dataclass(frozen=True)
class ListedSupport(TableSupport):
    """Outcomes that a game has worked out for itself, as exact fractions."""

    width: int
    rows: tuple[int, ...]
    chances: tuple[Fraction, ...]

    @cached_property
    def tables(self) -> list[Table]:
        rows, chances = from_words(self.rows, width=self.width), np.array(self.chances, dtype=np.float64)
        return [_sorted(Table(tuple(range(self.width)), rows, chances))] if self.width else []

    def select(self, bits: Sequence[int]) -> ListedSupport:
        table: dict[int, Fraction] = {}
        for row, chance in zip(self.rows, self.chances, strict=True):
            word = select(row, bits)
            table[word] = table.get(word, Fraction()) + chance
        return ListedSupport(len(bits), tuple(table), tuple(table.values()))


@dataclass(frozen=True)
class CircuitSupport(TableSupport):
    """The outcomes of a circuit, from its state vectors. There can be millions, so it is the circuit that is stored."""

    ops: tuple[Op, ...]
    bits: tuple[int | None, ...]  # of the circuit, for each bit of the support; None for one that is always 0
    branching: tuple[int, ...] = ()  # the circuit's bits that choose gates other than Paulis

    @property
    def width(self) -> int:  # type: ignore[override]
        return len(self.bits)

    @cached_property
    def tables(self) -> list[Table]:
        return _selected(_circuit_tables(self.ops, ()), self.bits)

    def select(self, bits: Sequence[int]) -> CircuitSupport:
        return CircuitSupport(self.ops, tuple(self.bits[bit] for bit in bits), self.branching)

    @property
    def branching_bits(self) -> Sequence[int]:
        return [new for new, old in enumerate(self.bits) if old in self.branching]

    def _agreeing(self, fixed: Fixed) -> Sequence[Table]:
        """Only the branches that agree are followed, so a long record costs little however many outcomes there are."""
        if not fixed or self.bits != tuple(range(bit_count(self.ops))):
            return super()._agreeing(fixed)
        return _selected(_circuit_tables(self.ops, fixed), self.bits)


_circuit_tables = lru_cache(maxsize=4)(outcome_tables)


def _selected(tables: Sequence[Table], bits: Sequence[int | None]) -> list[Table]:
    zero = np.zeros((1, 1), dtype=np.bool_)
    selected = [Table((new,), zero, np.ones(1)) for new, old in enumerate(bits) if old is None]
    for table in tables:
        if kept := {new: table.bits.index(old) for new, old in enumerate(bits) if old in table.bits}:
            selected.append(_sorted(Table(tuple(kept), table.rows[:, list(kept.values())], table.chances)))
    return selected


def _sorted(table: Table) -> Table:
    """The table with each row once, in the order of `row_keys`."""
    _, first, index = np.unique(row_keys(table.rows), return_index=True, return_inverse=True)
    return Table(table.bits, table.rows[first], np.bincount(index, table.chances).astype(np.float64))


def _look_up(keys: NDArray[np.generic], chances: Chances, rows: Bits) -> Chances:
    wanted = row_keys(rows)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, chances[places], 0.0)


def _spread(word: int, bits: Sequence[int]) -> int:
    return mask_of(bits[column] for column in ones(word))


def _hull(rows: Bits) -> Affine:
    """Span a few of the rows that are still outside the space, until none is."""
    (first,) = to_words(rows[:1])
    space = Affine(rows.shape[1], first, ())
    while len(rows := rows[~space.contains(rows)]):
        sample = to_words(rows[:: 1 + len(rows) // _SAMPLE])
        space = Affine.spanning(space.width, first, [*space.directions, *(word ^ first for word in sample)])
    return space


def _symmetries(table: Table, keys: NDArray[np.generic]) -> tuple[int, ...]:
    """A basis of the flips that leave every chance as it is. Each takes the likeliest row to one that is as likely."""
    _, rows, chances = table

    def keeps(flipped: Bits, chance: Chances | float) -> Bits:
        return np.isclose(_look_up(keys, chances, flipped), chance, rtol=1e-9, atol=0)

    likeliest = rows[chances.argmax()]
    candidates = rows[keeps(rows, chances.max())] ^ likeliest
    found = Affine(len(table.bits), 0, ())
    while len(candidates := candidates[~found.contains(candidates)]):
        kept = keeps(rows ^ candidates[0], chances)
        if kept.all():
            found = Affine.spanning(found.width, 0, [*found.directions, *to_words(candidates[:1])])
        else:  # the row that refutes this flip is likely to refute many others
            row = kept.argmin()
            candidates = candidates[keeps(candidates ^ rows[row], chances[row])]
    return found.directions

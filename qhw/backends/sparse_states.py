"""A state vector for each of many trajectories, of which only the amplitudes that are not zero are kept.

A game of chess has few boards, so its state is sparse in the computational basis. A device's gates hide that: a CZ sits
between Hadamards, and each qubit left rotated doubles the amplitudes. So every qubit of every row has a basis of its
own, a 2 by 2 matrix that has yet to be applied to the stored amplitudes. A gate chooses new bases that keep them few.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qhw.backends.dense_states import Indices
from qhw.program.gates import Matrix

MOST_QUBITS = 46
"""A basis state and the number of its row share 63 bits."""

_NEGLIGIBLE = 1e-12
"""An amplitude with a lower probability is dropped. Rounding errors must be, or they would fill the vector."""

_IDENTITY: Matrix = np.eye(2, dtype=np.complex128)[:, :, None]


class _Blocks(NamedTuple):
    """Amplitudes in groups that differ only in some qubits. The groups are ordered by row."""

    keys: Indices  # with those qubits at 0
    rows: Indices
    amplitudes: Matrix  # an axis for each of those qubits, and then one for the groups


@dataclass(frozen=True)
class SparseStates:
    """A row for each trajectory, with the methods of `DenseStates`."""

    keys: Indices  # the row, and below it the basis state; ordered by row
    amplitudes: Matrix
    bases: Matrix  # by qubit, then 2 by 2, then by row

    @classmethod
    def start(cls, qubits: int) -> Self:
        return cls(np.zeros(1, dtype=np.int64), np.ones(1, dtype=np.complex128), np.array([_IDENTITY] * qubits))

    def __len__(self) -> int:
        return int(self.bases.shape[-1])

    def row_bytes(self, live: int) -> float:
        """A gate may make four amplitudes of one, and each has its key."""
        return 4 * 24 * len(self.keys) / len(self)

    def take(self, rows: Indices) -> Self:
        width = len(self.bases)
        starts = np.searchsorted(self.keys >> width, np.arange(len(self) + 1))
        sizes = starts[rows + 1] - starts[rows]
        taken = np.arange(sizes.sum()) + np.repeat(starts[rows + 1] - sizes.cumsum(), sizes)
        keys = self.keys[taken] + np.repeat((np.arange(len(rows)) - rows) << width, sizes)
        return type(self)(keys, self.amplitudes[taken], self.bases.take(rows, axis=3))

    def joined(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.keys, other.keys + (len(self) << len(self.bases))]),
            np.concatenate([self.amplitudes, other.amplitudes]),
            np.concatenate([self.bases, other.bases], axis=3),
        )

    def apply(self, matrices: Matrix, qubits: Sequence[int]) -> Self:
        blocks, bases = self._blocks(matrices, qubits), []
        for axis in range(len(qubits)):
            blocks, basis = self._rebased(blocks, axis)
            bases.append(basis)
        return self._from(blocks, qubits, bases)

    def turned(self, matrices: Matrix, qubit: int) -> tuple[Self, NDArray[np.float64]]:
        blocks = self._blocks(matrices, (qubit,))
        populations = [np.bincount(blocks.rows, weights, len(self)) for weights in _squared(blocks.amplitudes)]
        return self._from(blocks, (qubit,), [_IDENTITY]), np.array(populations)

    def collapse(self, rows: Indices, outcomes: Indices, qubit: int, scales: NDArray[np.float64]) -> Self:
        """The qubit must just have been `turned`, which leaves it in the computational basis."""
        states = self.take(rows)
        owners = states.keys >> len(self.bases)
        kept = states.keys >> qubit & 1 == outcomes[owners]
        amplitudes = (states.amplitudes * scales[owners])[kept]
        return replace(states, keys=states.keys[kept] & ~(1 << qubit), amplitudes=amplitudes)

    def _blocks(self, matrices: Matrix, qubits: Sequence[int]) -> _Blocks:
        """The amplitudes after the qubits' bases and then the matrices."""
        keys, groups = np.unique(self.keys & ~sum(1 << qubit for qubit in qubits), return_inverse=True)
        rows = keys >> len(self.bases)
        table = np.zeros((*(2 for _ in qubits), len(keys)), dtype=np.complex128)
        table[(*(self.keys >> qubit & 1 for qubit in qubits), groups)] = self.amplitudes
        product = times(matrices, kron([self.bases[qubit] for qubit in qubits]))
        columns = enumerate(table.reshape(len(product), -1))
        amplitudes = np.asarray(sum(product[:, column].take(rows, axis=1) * values for column, values in columns))
        return _Blocks(keys, rows, amplitudes.reshape(table.shape))

    def _from(self, blocks: _Blocks, qubits: Sequence[int], new_bases: Sequence[Matrix]) -> Self:
        amplitudes = np.moveaxis(blocks.amplitudes, -1, 0)
        kept = _squared(amplitudes) > _NEGLIGIBLE
        groups, *values = np.nonzero(kept)
        keys, bases = blocks.keys[groups], self.bases.copy()
        for qubit, value, basis in zip(qubits, values, new_bases, strict=True):
            keys |= value << qubit
            bases[qubit] = basis
        return type(self)(keys, amplitudes[kept], bases)

    def _rebased(self, blocks: _Blocks, axis: int) -> tuple[_Blocks, Matrix]:
        """Give a qubit a new basis in the rows where that about halves the amplitudes.

        If the other qubits' values fix this one's in some basis, then its state beside any of those values is a vector
        of that basis. The likeliest is used, as rounding has harmed it least. A smaller gain is refused: it is a sign
        that the other qubit of a gate is the rotated one, and taking it would hide that.
        """
        states = np.moveaxis(blocks.amplitudes, axis, 0).reshape(2, -1)
        weights, owners = _squared(states).sum(axis=0), np.resize(blocks.rows, states.shape[1])
        highest, likeliest = np.zeros(len(self)), np.empty(len(self), dtype=np.int64)
        np.maximum.at(highest, owners, weights)
        best = np.flatnonzero(weights == highest[owners])
        likeliest[owners[best]] = best
        up, down = states[:, likeliest] / np.sqrt(highest)
        bases = np.array([[up, -down.conj()], [down, up.conj()]])

        zero, one = np.moveaxis(blocks.amplitudes, axis, 0)
        inverses = bases.conj().swapaxes(0, 1).take(blocks.rows, axis=2)
        rotated = np.stack([line[0] * zero + line[1] * one for line in inverses], axis=axis)
        better = self._sizes(blocks.rows, rotated) < 0.7 * self._sizes(blocks.rows, blocks.amplitudes)
        amplitudes = np.where(better[blocks.rows], rotated, blocks.amplitudes)
        return blocks._replace(amplitudes=amplitudes), np.where(better, bases, _IDENTITY)

    def _sizes(self, rows: Indices, amplitudes: Matrix) -> NDArray[np.intp]:
        in_each_group = (_squared(amplitudes) > _NEGLIGIBLE).reshape(-1, len(rows)).sum(axis=0)
        return np.bincount(rows, in_each_group, len(self))


def times(left: Matrix, right: Matrix) -> Matrix:
    """The products of matrices. The last axis of both arrays says which meets which."""
    return np.asarray(sum(left[:, inner, None] * right[inner] for inner in range(len(right))))


def kron(factors: Sequence[Matrix]) -> Matrix:
    """The tensor products of 2 by 2 matrices, likewise."""
    product = factors[0]
    for factor in factors[1:]:
        product = (product[:, None, :, None] * factor[:, None]).reshape(2 * len(product), 2 * len(product), -1)
    return product


def _squared(amplitudes: Matrix) -> NDArray[np.float64]:
    return amplitudes.real**2 + amplitudes.imag**2

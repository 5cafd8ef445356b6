"""A state vector for each of many shots, of which only the amplitudes that are not zero are kept.

A game of chess has few boards, so its state is sparse in the computational basis. A device's gates hide that: a CZ sits
between Hadamards, and each qubit left rotated doubles the amplitudes. So every qubit of every shot has a frame, a
2 by 2 matrix that has yet to be applied to the stored amplitudes. A one-qubit gate only multiplies the frame, and a
two-qubit gate chooses new frames that keep the amplitudes few.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.program.bits import Bits
from qhw.program.gates import Matrix

Indices = NDArray[np.int64]

_NEGLIGIBLE = 1e-12
"""An amplitude with a lower probability is dropped. Rounding errors must be, or they would fill the vector."""

_IDENTITY: Matrix = np.eye(2, dtype=np.complex128)


class _Blocks(NamedTuple):
    """Amplitudes taken out of the states, in rows that differ only in some qubits. Rows are ordered by shot."""

    keys: Indices  # with those qubits at 0
    shots: Indices
    amplitudes: Matrix  # an axis for each of those qubits, and then one for the rows


class SparseStates:
    """The states of many shots, which all start in |0...0>. `where` picks the shots that a method acts on."""

    def __init__(self, *, qubits: int, shots: int) -> None:
        self.qubits, self.shots = qubits, shots
        self.keys: Indices = np.arange(shots) << qubits  # the shot, and below it the basis state
        self.amplitudes: Matrix = np.ones(shots, dtype=np.complex128)
        self.frames: Matrix = np.tile(_IDENTITY[:, :, None], (qubits, 1, 1, shots))

    def apply(self, gate: Matrix, qubit: int, where: Bits) -> None:
        frames = self.frames[qubit]
        chosen = slice(None) if where.all() else np.flatnonzero(where)
        frames[:, :, chosen] = _times(gate[:, :, None], frames[:, :, chosen], axis=0)

    def apply_pair(self, gate: Matrix, qubits: Sequence[int], where: Bits) -> None:
        """`gate` is 4 by 4, with the first qubit as the high bit."""
        blocks = self._take(qubits, where)
        rows = blocks.amplitudes.reshape(4, -1)
        # Spelt out, because most entries are 0, and a matrix product would start BLAS's threads.
        rows = np.array([sum(line[column] * rows[column] for column in np.flatnonzero(line)) for line in gate])
        blocks = blocks._replace(amplitudes=rows.reshape(2, 2, -1))
        for axis, qubit in enumerate(qubits):
            blocks = self._reframe(blocks, qubit, axis=axis)
        self._put(blocks, qubits)

    def measure(self, qubit: int, where: Bits, rng: np.random.Generator) -> Bits:
        """Measure a qubit, and return every shot's outcome, which is 0 for the shots left out."""
        blocks = self._take((qubit,), where)
        zero, one = self._populations(blocks)
        outcomes: Bits = rng.random(self.shots) * (zero + one) < one
        seen = outcomes[blocks.shots]
        blocks.amplitudes[0, seen] = 0
        blocks.amplitudes[1, ~seen] = 0
        self._put(self._normalise(blocks), (qubit,))
        return outcomes

    def damp(self, qubit: int, chance: float, where: Bits, rng: np.random.Generator) -> None:
        """Amplitude damping, in which |1> falls to |0> with the given chance. At a chance of 1 it is a reset."""
        blocks = self._take((qubit,), where)
        zero, one = self._populations(blocks)
        fell = (rng.random(self.shots) * (zero + one) < chance * one)[blocks.shots]
        blocks.amplitudes[0, fell] = blocks.amplitudes[1, fell]
        blocks.amplitudes[1] *= np.where(fell, 0, np.sqrt(1 - chance))
        self._put(self._reframe(self._normalise(blocks), qubit, axis=0), (qubit,))

    def distribution(self) -> tuple[Indices, NDArray[np.float64]]:
        """The basis states of a lone shot, and their probabilities."""
        for qubit in range(self.qubits):
            self._put(self._take((qubit,), np.ones(1, dtype=np.bool_)), (qubit,))
        probabilities = _squared(self.amplitudes)
        return self.keys, probabilities / probabilities.sum()

    def _take(self, qubits: Sequence[int], where: Bits) -> _Blocks:
        """Remove the chosen shots' amplitudes, and apply the qubits' frames to them."""
        taken = where[self.keys >> self.qubits]
        keys, amplitudes = self.keys[taken], self.amplitudes[taken]
        self.keys, self.amplitudes = self.keys[~taken], self.amplitudes[~taken]

        row_keys, rows = np.unique(keys & ~sum(1 << qubit for qubit in qubits), return_inverse=True)
        shots = row_keys >> self.qubits
        table = np.zeros((*(2 for _ in qubits), len(row_keys)), dtype=np.complex128)
        table[(*((keys >> qubit) & 1 for qubit in qubits), rows)] = amplitudes
        for axis, qubit in enumerate(qubits):
            table = _times(self.frames[qubit].take(shots, axis=2), table, axis=axis)
            np.copyto(self.frames[qubit], _IDENTITY[:, :, None], where=where)
        return _Blocks(row_keys, shots, table)

    def _put(self, blocks: _Blocks, qubits: Sequence[int]) -> None:
        kept = _squared(blocks.amplitudes) > _NEGLIGIBLE
        *values, rows = np.nonzero(kept)
        keys = blocks.keys[rows]
        for qubit, value in zip(qubits, values, strict=True):
            keys |= value << qubit
        self.keys = np.concatenate([self.keys, keys])
        self.amplitudes = np.concatenate([self.amplitudes, blocks.amplitudes[kept]])

    def _reframe(self, blocks: _Blocks, qubit: int, *, axis: int) -> _Blocks:
        """Give the qubit a new frame in the shots where that about halves the amplitudes.

        If the other qubits' values fix this one's in some basis, then its state beside any of those values is a vector
        of that basis. The likeliest is used, as rounding has harmed it least. A smaller gain is refused: it is a sign
        that the other qubit of a gate is the rotated one, and taking it would hide that.
        """
        states = np.moveaxis(blocks.amplitudes, axis, 0).reshape(2, -1)
        weights, owners = _squared(states).sum(axis=0), np.resize(blocks.shots, states.shape[1])
        highest = np.zeros(self.shots)
        np.maximum.at(highest, owners, weights)
        likeliest = np.flatnonzero(weights == highest[owners])
        likeliest = likeliest[np.unique(owners[likeliest], return_index=True)[1]]
        up, down = states[:, likeliest] / np.sqrt(weights[likeliest])
        frames = np.zeros((2, 2, self.shots), dtype=np.complex128)
        frames[:, :, owners[likeliest]] = [[up, -down.conj()], [down, up.conj()]]

        inverses = frames.conj().transpose(1, 0, 2)
        rotated = _times(inverses.take(blocks.shots, axis=2), blocks.amplitudes, axis=axis)
        better = self._sizes(blocks.shots, rotated) < 0.7 * self._sizes(blocks.shots, blocks.amplitudes)
        np.copyto(self.frames[qubit], frames, where=better)
        return blocks._replace(amplitudes=np.where(better[blocks.shots], rotated, blocks.amplitudes))

    def _sizes(self, shots: Indices, amplitudes: Matrix) -> NDArray[np.intp]:
        in_each_row = (_squared(amplitudes) > _NEGLIGIBLE).reshape(-1, len(shots)).sum(axis=0)
        return np.bincount(shots, in_each_row, self.shots)

    def _populations(self, blocks: _Blocks) -> list[NDArray[np.intp]]:
        """Each shot's probabilities of 0 and of 1, for blocks of one qubit."""
        return [np.bincount(blocks.shots, weights, self.shots) for weights in _squared(blocks.amplitudes)]

    def _normalise(self, blocks: _Blocks) -> _Blocks:
        zero, one = self._populations(blocks)
        return blocks._replace(amplitudes=blocks.amplitudes / np.sqrt((zero + one)[blocks.shots]))


def _squared(amplitudes: Matrix) -> NDArray[np.float64]:
    return amplitudes.real**2 + amplitudes.imag**2


def _times(matrices: Matrix, amplitudes: Matrix, *, axis: int) -> Matrix:
    """Apply 2 by 2 matrices along an axis. The last axis of both arrays says which matrix meets which amplitudes."""
    zero, one = np.moveaxis(amplitudes, axis, 0)
    return np.stack([row[0] * zero + row[1] * one for row in matrices], axis=axis)

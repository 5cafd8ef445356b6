"""A state vector for each of many trajectories, over the qubits that gates have joined since they were measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qhw.program.gates import Matrix

Indices = NDArray[np.int64]

_COLUMNS = 1024  # in one matrix product; BLAS would start its threads for a much larger one


@dataclass(frozen=True)
class DenseStates:
    """A row for each trajectory. The last axis of an array of `matrices` has one for each row."""

    amplitudes: NDArray[np.complex64] = field(default_factory=lambda: np.ones((1, 1), dtype=np.complex64))
    live: tuple[int, ...] = ()  # the first is the high bit, and a qubit that is not here is in |0>

    def __len__(self) -> int:
        return len(self.amplitudes)

    def row_bytes(self, live: int) -> float:
        """The memory that a row will need, with so many qubits in it."""
        return 8 << live

    def take(self, rows: Indices) -> Self:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return type(self)(self.amplitudes[rows], self.live)

    def joined(self, other: Self) -> Self:
        return type(self)(np.concatenate([self.amplitudes, other._ordered(self.live)]), self.live)

    def apply(self, matrices: Matrix, qubits: Sequence[int]) -> Self:
        """Multiply each row by its matrix, whose first qubit is the high bit."""
        present, others = [q for q in qubits if q in self.live], [q for q in self.live if q not in qubits]
        inputs = tuple(slice(None) if qubit in present else 0 for qubit in qubits)
        columns = np.moveaxis(matrices, 2, 0).reshape(len(self), -1, *(2,) * len(qubits))[(..., *inputs)]
        by_row = np.ascontiguousarray(columns, dtype=np.complex64).reshape(len(self), 1, len(matrices), -1)
        blocks = -1, max(2 ** len(others) // _COLUMNS, 1), min(2 ** len(others), _COLUMNS)
        before = self._ordered((*present, *others)).reshape(len(self), *blocks)
        after = np.empty((len(self), len(matrices), *blocks[1:]), dtype=np.complex64)
        np.matmul(by_row, before.swapaxes(1, 2), out=after.swapaxes(1, 2))
        return type(self)(after.reshape(len(self), -1), (*qubits, *others))

    def turned(self, matrices: Matrix, qubit: int) -> tuple[Self, NDArray[np.float64]]:
        """Apply one-qubit gates, and give the qubit's populations then: of 0 and of 1, by row."""
        states = self.apply(matrices, (qubit,))
        parts = states.amplitudes.view(np.float32).reshape(len(self), 2, -1)
        return states, np.vecdot(parts, parts).T.astype(np.float64)

    def collapse(self, rows: Indices, outcomes: Indices, qubit: int, scales: NDArray[np.float64]) -> Self:
        """The parts of some rows in which the qubit has those outcomes, scaled, and with the qubit back in |0>."""
        others = tuple(each for each in self.live if each != qubit)
        amplitudes = self._ordered((qubit, *others)).reshape(len(self), 2, -1)[rows, outcomes]
        amplitudes *= scales.astype(np.float32)[:, None]
        return type(self)(amplitudes, others)

    def _ordered(self, live: Sequence[int]) -> NDArray[np.complex64]:
        tensor = self.amplitudes.reshape(len(self), *(2,) * len(live))
        return tensor.transpose(0, *(1 + self.live.index(qubit) for qubit in live)).reshape(len(self), -1)

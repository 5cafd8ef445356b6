"""Following any circuit exactly, with a state vector for each way that its measurements can fall.

A qubit is in the vectors only from a gate on it until it is measured or reset. So a measurement doubles the branches
and halves each of them, and a circuit that measures as it goes stays small.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw._util.text import counted
from qhw.errors import InputError
from qhw.program.bits import Bits, matches
from qhw.program.gates import GATES, Matrix, matrix
from qhw.program.ops import Fixed, Op, connected_groups, light_cones, used_qubits

Chances = NDArray[np.float64]

_ROUNDING, _ROUNDING_IN_ALL = 1e-17, 1e-28
"""A branch is rounding error if it has less than this share of its parent's chance, or of that of all the branches."""

_BATCH = 2**20  # amplitudes, above which the branches are followed half at a time


class TooLarge(InputError):
    """A circuit that is not Clifford passes a limit on what can be worked out exactly."""

    def __str__(self) -> str:
        return f"the circuit is not Clifford, and is too large to work out exactly: {self.args[0]}"


class Table(NamedTuple):
    """The outcomes of some of a circuit's bits, which are independent of its other bits."""

    bits: tuple[int, ...]  # in rising order, one for each column
    rows: Bits
    chances: Chances


@dataclass(frozen=True)
class Branches:
    """The states of one connected group of qubits. A state's squared norm is the chance of its branch."""

    columns: Mapping[int, int]  # of each bit in `bits`
    bits: Bits  # a row for each branch
    states: Matrix  # by branch, then by what resets have thrown away, then by the values of the `live` qubits
    live: tuple[int, ...] = ()  # the first is the high bit
    measured: tuple[tuple[int, int], ...] = ()  # qubits that still hold a bit. One that is in neither list is in |0>

    @classmethod
    def start(cls, bits: Sequence[int]) -> Self:
        columns = {bit: column for column, bit in enumerate(bits)}
        return cls(columns, np.zeros((1, len(bits)), dtype=np.bool_), np.ones((1, 1, 1), dtype=np.complex128))

    def chances(self) -> Chances:
        parts = np.ascontiguousarray(self.states).reshape(len(self.states), -1).view(np.float64)
        norms: Chances = np.einsum("ij,ij->i", parts, parts)
        return norms

    @staticmethod
    def matrix_of(op: Op) -> Matrix:
        return matrix(op.gate, op.angles)

    def only(self, rows: Bits | slice) -> Self:
        return replace(self, bits=self.bits[rows], states=self.states[rows])

    def with_last(self, qubits: Sequence[int]) -> Self:
        """The same states, with these qubits live and in the lowest places."""
        live, states, measured = list(self.live), self.states, dict(self.measured)
        for qubit in qubits:
            if qubit not in live:
                if 2 * states[0].size > limits.AMPLITUDES:
                    raise TooLarge(f"one of its states has more than the limit of {limits.AMPLITUDES:,} amplitudes")
                is_one = self.bits[:, self.columns[measured.pop(qubit)]] if qubit in measured else np.False_
                states = states[..., None] * np.stack([~is_one, is_one], axis=-1).reshape(-1, 1, 1, 2)
                states = states.reshape(*states.shape[:2], -1)
                live.append(qubit)
        order = [*(qubit for qubit in live if qubit not in qubits), *qubits]
        if order != live:
            tensor = states.reshape(*states.shape[:2], *(2,) * len(live))
            states = tensor.transpose(0, 1, *(2 + live.index(qubit) for qubit in order)).reshape(states.shape)
        return type(self)(self.columns, self.bits, states, tuple(order), tuple(measured.items()))

    def after(self, op: Op, unitary: Matrix | None) -> Self:
        """The branches after a measurement, a reset, or the gate `unitary`."""
        applied = matches(self.bits, tuple((self.columns[bit], value) for bit, value in op.when)) if op.when else None
        if applied is not None and not applied.any():
            return self
        ready = self.with_last(op.qubits)
        if op.bit is not None:
            return ready._measured(op.bit)
        if unitary is None:
            return ready._reset(applied)
        states = (ready.states.reshape(-1, len(unitary)) @ unitary.T).reshape(ready.states.shape)
        if applied is not None:
            states[~applied] = ready.states[~applied]
        return type(self)(self.columns, self.bits, states, ready.live, ready.measured)

    def _halves(self) -> Matrix:
        return self.states.reshape(*self.states.shape[:2], -1, 2)

    def _measured(self, bit: int) -> Self:
        states = np.moveaxis(self._halves(), 3, 1).reshape(2 * len(self.bits), self.states.shape[1], -1)
        bits = self.bits.repeat(2, axis=0)
        bits[1::2, self.columns[bit]] = True
        both = type(self)(self.columns, bits, states, self.live[:-1], (*self.measured, (self.live[-1], bit)))
        chances = both.chances().reshape(-1, 2)
        parents = chances.sum(axis=1, keepdims=True)
        possible = chances > np.maximum(_ROUNDING * parents, _ROUNDING_IN_ALL * parents.sum())
        return both if possible.all() else both.only(possible.ravel())

    def _reset(self, applied: Bits | None) -> Self:
        halves = self._halves()
        states = np.concatenate([halves[..., 0], halves[..., 1]], axis=1)
        if applied is None:
            return replace(self, states=self._condensed(states), live=self.live[:-1])
        states = np.stack([states, np.zeros_like(states)], axis=-1)
        states[~applied] = np.concatenate([halves, np.zeros_like(halves)], axis=1)[~applied]
        return replace(self, states=self._condensed(states.reshape(*states.shape[:2], -1)))

    def _condensed(self, states: Matrix) -> Matrix:
        """The same mixtures, of as few vectors as will do. Without this each reset would double them."""
        _, weights, vectors = np.linalg.svd(states, full_matrices=False)
        rank = (weights**2 > _ROUNDING * weights[:, :1] ** 2).sum(axis=1).max()
        condensed: Matrix = weights[:, :rank, None] * vectors[:, :rank]
        return condensed


class ClassicalBranches(Branches):
    """The same for a device that loses all coherence after every gate. Its states hold chances, not amplitudes."""

    def chances(self) -> Chances:
        return np.asarray(self.states.real.sum(axis=(1, 2)))

    @staticmethod
    def matrix_of(op: Op) -> Matrix:
        return (abs(matrix(op.gate, op.angles)) ** 2).astype(np.complex128)

    def _condensed(self, states: Matrix) -> Matrix:
        return np.asarray(states.sum(axis=1, keepdims=True))


def follow(ops: Sequence[Op], known: Mapping[int, int], kind: type[Branches] = Branches) -> Iterator[Branches]:
    """Yield the last branches of one connected group, in batches. Those that contradict a `known` bit are dropped."""
    steps = _fused(ops, kind)
    pending = [(0, kind.start(sorted(op.bit for op in ops if op.bit is not None)))]
    work = 0
    while pending:
        done, branches = pending.pop()
        while done < len(steps) and (count := len(branches.bits)):
            if count > 1 and branches.states.size + branches.bits.size // 16 > _BATCH:
                pending.append((done, branches.only(slice(count // 2, None))))
                branches = branches.only(slice(count // 2))
                continue
            op, unitary = steps[done]
            done, branches = done + 1, branches.after(op, unitary)
            if op.bit is not None and op.bit in known:
                branches = branches.only(branches.bits[:, branches.columns[op.bit]] == known[op.bit])
            if (work := work + branches.states.size) > limits.AMPLITUDE_UPDATES:
                raise TooLarge(f"its states take more than the limit of {limits.AMPLITUDE_UPDATES:,} updates")
        if len(branches.bits):
            yield branches


def _fused(ops: Sequence[Op], kind: type[Branches]) -> list[tuple[Op, Matrix | None]]:
    """Each op with its matrix. Gates that follow one another on one qubit are multiplied into one."""
    steps: list[tuple[Op, Matrix | None]] = []
    open_step: dict[int, tuple[int, Matrix]] = {}  # by qubit
    for op in ops:
        gate = GATES[op.gate]
        if gate.matrix and gate.qubits == 1 and not op.when:
            unitary = kind.matrix_of(op)
            if op.qubits[0] in open_step:
                place, earlier = open_step[op.qubits[0]]
                steps[place] = op, (unitary := unitary @ earlier)
            else:
                place = len(steps)
                steps.append((op, unitary))
            open_step[op.qubits[0]] = place, unitary
        elif gate.matrix or gate.measures or op.gate == "reset":
            steps.append((op, kind.matrix_of(op) if gate.matrix else None))
            for qubit in op.qubits:
                open_step.pop(qubit, None)
    return steps


def outcome_tables(ops: Sequence[Op], known: Fixed = (), kind: type[Branches] = Branches) -> list[Table]:
    """The chances of each connected group's outcomes, of those that agree with the `known` bits. Raises TooLarge."""
    seen = light_cones(ops)
    tables = []
    for positions in connected_groups(seen, through_bits=True):
        group = [seen[position] for position in positions]
        bits = tuple(sorted(op.bit for op in group if op.bit is not None))
        most = min(limits.OUTCOMES, limits.RESULT_BITS // max(len(bits), 1))
        rows, chances, count = [np.empty((0, len(bits)), dtype=np.bool_)], [np.empty(0)], 0
        for branches in follow(group, dict(known), kind):
            rows.append(branches.bits)
            chances.append(branches.chances())
            if (count := count + len(branches.bits)) > most:
                raise TooLarge(
                    f"{len(bits):,} measurements of {counted(len(used_qubits(group)), 'qubit')} have more than the "
                    f"limit of {most:,} outcomes. The checks use each measurement, even if its bit is overwritten"
                )
        tables.append(Table(bits, np.concatenate(rows), np.concatenate(chances)))
    return tables

"""Shots as quantum trajectories. Each draws its own errors and outcomes, and those that drew alike share a state."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from math import exp, expm1, sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qhw.backends.dense_states import DenseStates, Indices
from qhw.backends.noise import Decay, Noise, draw_shots
from qhw.backends.sparse_states import SparseStates, kron, times
from qhw.devices.precession import Precession
from qhw.program.bits import matches
from qhw.program.clifford import is_feedback
from qhw.program.gates import Matrix, matrix
from qhw.program.ops import Op

States = DenseStates | SparseStates

_PAULIS: Matrix = np.stack([matrix(name) for name in ("id", "x", "y", "z")], axis=2)
_I, _X, _Z = 0, 1, 3


@dataclass
class _Pending:
    """The one-qubit gates and errors that a qubit has met since the states last saw it, as one matrix for each shot."""

    matrices: Matrix  # 2 by 2, and then an axis for the different ones
    chosen: Indices  # by shot

    def of(self, shots: Indices) -> Matrix:
        return self.matrices.take(self.chosen[shots], axis=2)

    def apply(self, gate: Matrix) -> None:
        self.matrices = gate[:, 0, None, None] * self.matrices[0] + gate[:, 1, None, None] * self.matrices[1]

    def apply_to(self, shots: Indices, gates: Matrix, choices: Indices | int = 0) -> None:
        """Give each of these shots its choice of the gates."""
        if len(shots):
            count = gates.shape[2]
            pairs, chosen = np.unique(self.chosen[shots] * count + choices, return_inverse=True)
            self.replace(shots, times(gates[:, :, pairs % count], self.matrices[:, :, pairs // count]), chosen)

    def replace(self, shots: Indices, matrices: Matrix, chosen: Indices | int = 0) -> None:
        self.chosen[shots] = self.matrices.shape[2] + chosen
        self.matrices = np.concatenate([self.matrices, matrices], axis=2)
        if self.matrices.shape[2] > len(self.chosen):
            used, self.chosen = np.unique(self.chosen, return_inverse=True)
            self.matrices = self.matrices[:, :, used]


class _Due(NamedTuple):
    """Gates on the same qubits, as the three of a swap are, which the states have yet to see."""

    qubits: Sequence[int]
    parents: Indices  # for each row that there will be, the present one that it comes from
    matrices: Matrix


class Trajectories:
    """The states and measured bits of a batch of shots, advanced one op at a time.

    A qubit is `live`, and in the states, from a gate on several qubits until it is measured. Otherwise it is its
    pending matrix times |0>.
    """

    def __init__(self, states: States, *, qubits: int, bits: int, shots: int, rng: np.random.Generator) -> None:
        self._states: Any = states  # its methods take others of its own class
        self._due: _Due | None = None
        self.numbers, self.rng = np.arange(shots), rng  # of these shots, among those that started together
        self.rows = np.zeros(shots, dtype=np.int64)  # each shot's, in the states
        self.bits = np.zeros((shots, bits), dtype=np.bool_, order="F")
        self.live: set[int] = set()
        self._pending = [self._nothing_pending() for _ in range(qubits)]
        self._detunings: dict[int, NDArray[np.float64]] = {}  # by qubit and shot, in standard deviations

    def states(self) -> Any:
        """With a row for each trajectory, and without what is pending on single qubits."""
        if due := self._due:
            self._states, self._due = self._states.take(due.parents).apply(due.matrices, due.qubits), None
        return self._states

    def step(self, op: Op, noise: Noise) -> None:
        qubit = op.qubits[0]
        for operand, chance in noise.flips_before:
            self._pending[op.qubits[operand]].apply_to(self._draw(chance), _PAULIS, _X)
        applied = matches(self.bits, op.when) if op.when else None
        if op.bit is not None:
            self.bits[:, op.bit] = self._measure(qubit)
            self.bits[self._draw(noise.early_readout_error), op.bit] ^= True
        elif op.gate == "reset" and applied is not None:
            self._damp(qubit, 1.0, np.flatnonzero(applied))
        elif op.gate == "reset":
            self._measure(qubit)
            self._pending[qubit] = self._nothing_pending()
        elif len(op.qubits) > 1:
            self._entangle(matrix(op.gate, op.angles), op.qubits, applied)
        elif applied is not None:
            self._pending[qubit].apply_to(np.flatnonzero(applied), matrix(op.gate, op.angles)[:, :, None])
        elif op.gate != "id":
            self._pending[qubit].apply(matrix(op.gate, op.angles))

        # The noise of a Pauli correction is given as its average over all shots.
        if len(faulty := self._draw(noise.pauli_error, None if op.when and is_feedback(op) else applied)):
            errors = self.rng.integers(1, 4 ** len(op.qubits), len(faulty))  # a digit in base 4 for each qubit
            for digit, each in enumerate(op.qubits):
                paulis = errors // 4**digit % 4
                self._pending[each].apply_to(faulty[paulis != _I], _PAULIS, paulis[paulis != _I])
        self._pending[qubit].apply_to(self._draw(noise.flip_after, applied), _PAULIS, _X)
        for decay in noise.decays:
            self._relax(op.qubits[decay.operand], decay)
        for precession in noise.precessions:
            self._precess(op.qubits[precession.operand], precession)

    def halves(self, op: Op, *, most_bytes: int) -> tuple[Self, Self] | None:
        """Two batches, if the states would outgrow their memory at this op. The first has fewer shots."""
        joining = op.qubits if len(op.qubits) > 1 else ()
        most_rows = max(most_bytes // self._states.row_bytes(len(self.live.union(joining))), 1)
        if len(self.rows) <= most_rows:
            return None
        examples, kinds = _kinds(self.rows, *(self._pending[q].chosen for q in op.qubits if joining or q in self.live))
        if len(examples) <= most_rows:
            return None
        is_rare = np.isin(kinds, np.argsort(np.bincount(kinds), kind="stable")[: len(examples) // 2])
        return self._part(np.flatnonzero(is_rare)), self._part(np.flatnonzero(~is_rare))

    def _part(self, shots: Indices) -> Self:
        states, part = self.states(), copy(self)
        rows, part.rows = np.unique(self.rows[shots], return_inverse=True)
        part._states, part.live = states.take(rows), set(self.live)
        part.numbers, part.bits = self.numbers[shots], np.asfortranarray(self.bits[shots])
        part._pending = [_Pending(each.matrices, each.chosen[shots]) for each in self._pending]
        part._detunings = {qubit: each[shots] for qubit, each in self._detunings.items()}
        return part

    def _entangle(self, gate: Matrix, qubits: Sequence[int], applied: NDArray[np.bool_] | None) -> None:
        pending = [self._pending[qubit] for qubit in qubits]
        examples, rows = _kinds(self.rows if applied is None else 2 * self.rows + applied, *(p.chosen for p in pending))
        before = kron([each.of(examples) for each in pending])
        after = np.tensordot(gate, before, 1)
        matrices = after if applied is None else np.where(applied[examples], after, before)
        parents, self.rows = self.rows[examples], rows
        if self._due and self._due.qubits == qubits:
            parents, matrices = self._due.parents[parents], times(matrices, self._due.matrices[:, :, parents])
        else:
            self.states()
        self._due = _Due(qubits, parents, matrices)
        self.live.update(qubits)
        for qubit in qubits:
            self._pending[qubit] = self._nothing_pending()

    def _measure(self, qubit: int) -> Indices:
        """Each shot's outcome. The qubit leaves the states, and is pending in that value."""
        states, rows, populations = self._look_at(qubit, np.arange(len(self.rows)))
        chances = populations[1] / populations.sum(axis=0)
        outcomes: Indices = (self.rng.random(len(rows)) < chances[rows]).astype(np.int64)
        self._pending[qubit] = _Pending(_PAULIS[:, :, [_I, _X]], outcomes)
        if qubit in self.live:
            self.live.remove(qubit)
            examples, self.rows = _kinds(2 * rows + outcomes if self.live else np.zeros_like(rows))
            seen, parents = outcomes[examples], rows[examples]
            self._states = states.collapse(parents, seen, qubit, populations[seen, parents] ** -0.5)
        return outcomes

    def _look_at(self, qubit: int, shots: Indices) -> tuple[Any, Indices, NDArray[np.floating]]:
        """Some shots' states with the qubit brought up to date, each shot's row there, and each row's populations."""
        pending = self._pending[qubit]
        if qubit not in self.live:
            return None, pending.chosen[shots], abs(pending.matrices[:, 0]) ** 2
        examples, rows = _kinds(self.rows[shots], pending.chosen[shots])
        states, populations = self.states().take(self.rows[shots[examples]]).turned(pending.of(shots[examples]), qubit)
        return states, rows, populations

    def _damp(self, qubit: int, chance: float, shots: Indices) -> None:
        """Amplitude damping, in which |1> falls to |0> with the given chance. At a chance of 1 it is a reset."""
        if not len(shots):
            return
        states, rows, (zero, one) = self._look_at(qubit, shots)
        fell = self.rng.random(len(shots)) < (chance * one / (zero + one))[rows]
        examples, kinds = _kinds(2 * rows + fell)
        parents, jumped = rows[examples], fell[examples]
        stayed, jump = np.diag([1, sqrt(1 - chance)])[:, :, None], np.eye(2, k=1)[:, :, None]
        norms = np.where(jumped, one[parents], zero[parents] + (1 - chance) * one[parents])
        operators = np.where(jumped, jump, stayed) / np.sqrt(norms) + 0j
        if qubit not in self.live:
            self._pending[qubit].apply_to(shots, operators, kinds)
            return
        self.rows[shots] = len(self._states) + kinds
        examples, renumbered = _kinds(self.rows)
        untouched = self.rows[examples[: len(examples) - len(parents)]]
        self._states = self._states.take(untouched).joined(states.take(parents).apply(operators, (qubit,)))
        self.rows = renumbered
        self._pending[qubit].replace(shots, _PAULIS[:, :, [_I]])

    def _relax(self, qubit: int, decay: Decay) -> None:
        """Thermal relaxation, as strong damping in a few shots and none in the rest.

        Weak damping of every shot is the same channel, but it would leak a little amplitude into ever more basis
        states. Damping a share of the shots with chance 1 - s**2 takes share * (1 - s**2) of the population of |1>, and
        share * (1 - s) of the coherence, and those two must be what T1 and T2 take. Where T2 is so short that even
        resets (s = 0) leave too much coherence, phase flips take the rest.
        """
        population_lost, coherence_lost = -expm1(-decay.over_t1), -expm1(-decay.over_t2)
        if decay.is_total:
            self._measure(qubit)  # which is to lose all coherence, and makes the states smaller
        if population_lost > coherence_lost:
            weakening = max(2 - population_lost / coherence_lost, coherence_lost)  # 1 - s
            share, strength, phase_flip = coherence_lost / weakening, weakening * (2 - weakening), 0.0
        else:
            share, strength, phase_flip = population_lost, 1.0, (1 - exp(min(decay.over_t1 - decay.over_t2, 0))) / 2
        self._damp(qubit, strength, self._draw(share))
        self._pending[qubit].apply_to(self._draw(phase_flip), _PAULIS, _Z)

    def _precess(self, qubit: int, precession: Precession) -> None:
        pending = self._pending[qubit]
        pending.apply(np.diag([1, np.exp(1j * precession.angle)]))
        if precession.spread:
            shots = np.arange(len(self.rows))
            if qubit not in self._detunings:
                self._detunings[qubit] = self.rng.standard_normal(len(shots))
            matrices = pending.of(shots)
            matrices[1] *= np.exp(1j * precession.spread * self._detunings[qubit])
            self._pending[qubit] = _Pending(matrices, shots)

    def _draw(self, chance: float, among: NDArray[np.bool_] | None = None) -> Indices:
        shots = draw_shots(chance, len(self.rows), self.rng)
        return shots if among is None else shots[among[shots]]

    def _nothing_pending(self) -> _Pending:
        return _Pending(_PAULIS[:, :, :1], np.zeros(len(self.rows), dtype=np.int64))


def _kinds(rows: Indices, *labels: Indices) -> tuple[Indices, Indices]:
    """Sort shots by their rows and labels, of which most are 0. Give an example of each kind, and each shot's kind."""
    kinds, count = rows.copy(), int(rows.max()) + 1
    for label in labels:
        if len(shots := np.flatnonzero(label)):
            pairs, new = np.unique(kinds[shots] + count * label[shots], return_inverse=True)
            kinds[shots] = count + new
            count += len(pairs)
    examples = np.full(count, -1)
    examples[kinds] = np.arange(len(kinds))
    occurs = examples >= 0
    return examples[occurs], (occurs.cumsum() - 1)[kinds]

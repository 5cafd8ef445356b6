"""Wide or deep circuits whose states are sparse, as quantum trajectories: each shot draws its own errors."""

from collections.abc import Iterator, Sequence
from math import exp, expm1

import numpy as np

from qhw.backends.noise import Decay, Noise
from qhw.backends.sparse_states import SparseStates
from qhw.program.bits import Bits, matches
from qhw.program.clifford import is_feedback
from qhw.program.gates import Matrix, matrix, to_cnots
from qhw.program.ops import Op, bit_count, compact, connected_groups, used_qubits

_PAULIS: Matrix = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_X, _Z = _PAULIS[1], _PAULIS[3]
MOST_QUBITS = 46
"""In one connected group. A basis state and the number of its shot share 63 bits."""

_MOST_AMPLITUDES = 2**21
"""A batch of shots that comes to need more amplitudes than this is started again as two halves."""


def sample(ops: Sequence[Op], noise: Sequence[Noise], *, shots: int, rng: np.random.Generator) -> Bits:
    """Sample a circuit with each op's noise, a row for each shot. The caller applies `readout_errors`."""
    bits = np.empty((shots, bit_count(ops)), dtype=np.bool_, order="F")
    for group, group_noise, columns in _groups(ops, noise):
        if has_one_trajectory(group, group_noise):
            bits[:, columns] = _sample_final_state(group, shots, rng)
        else:
            bits[:, columns] = _sample_trajectories(group, group_noise, shots, rng)
    return bits


def has_one_trajectory(ops: Sequence[Op], noise: Sequence[Noise]) -> bool:
    """Whether all shots reach the same state before they are measured."""
    return measures_last(ops) and not any(each.pauli_error or each.decays or each.flips_before for each in noise)


def measures_last(ops: Sequence[Op]) -> bool:
    """Whether the circuit is unitary, but for measurements that are the last thing done to their qubits."""
    last = {qubit: position for position, op in enumerate(ops) for qubit in op.qubits}
    return not any(
        op.when or op.gate == "reset" or (op.bit is not None and last[op.qubits[0]] > position)
        for position, op in enumerate(ops)
    )


def count_amplitudes(ops: Sequence[Op], noise: Sequence[Noise], *, most: int) -> float:
    """The amplitudes that a shot holds, summed over its two-qubit gates and measurements, going by a few trial shots.

    A trial that has handled `most` amplitudes stops, and takes the rest of the circuit to be like the point it reached.
    """
    shots, total = 16, 0
    for group, group_noise, _ in _groups(ops, noise):
        trial = _Trajectories(group, shots, np.random.default_rng(0))
        for op, op_noise in _move_measurements_early(group, group_noise):
            if total < most:
                trial.step(op, op_noise)
            if len(op.qubits) == 2 or op.bit is not None:
                total += len(trial.states.keys)
    return total / shots


def _groups(ops: Sequence[Op], noise: Sequence[Noise]) -> Iterator[tuple[list[Op], list[Noise], list[int]]]:
    """Each connected group that is measured: its ops, their noise, and the columns of its bits."""
    for positions in connected_groups(ops, through_bits=True):
        group, columns = compact([ops[position] for position in positions])
        if columns:
            yield group, [noise[position] for position in positions], columns


def _sample_final_state(ops: Sequence[Op], shots: int, rng: np.random.Generator) -> Bits:
    trajectory = _Trajectories(ops, 1, rng)
    for op in ops:
        if op.bit is None:
            trajectory.step(op, Noise())
    states, probabilities = trajectory.states.distribution()
    drawn = rng.choice(states, shots, p=probabilities)
    return np.column_stack([(drawn >> op.qubits[0]) & 1 == 1 for op in ops if op.bit is not None])


def _sample_trajectories(ops: Sequence[Op], noise: Sequence[Noise], shots: int, rng: np.random.Generator) -> Bits:
    trajectories = _Trajectories(ops, shots, rng)
    for op, op_noise in _move_measurements_early(ops, noise):
        trajectories.step(op, op_noise)
        if shots > 1 and len(trajectories.states.keys) > _MOST_AMPLITUDES:
            del trajectories
            halves = shots // 2, shots - shots // 2
            return np.concatenate([_sample_trajectories(ops, noise, half, rng) for half in halves])
    return trajectories.bits


def _move_measurements_early(ops: Sequence[Op], noise: Sequence[Noise]) -> list[tuple[Op, Noise]]:
    """Move each one-qubit op up to the op before it on its qubit, for a measurement makes the state sparser."""
    places: list[int] = []
    latest: dict[int, int] = {}
    for position, op in enumerate(ops):
        movable = len(op.qubits) == 1 and not op.when
        places.append(latest.get(op.qubits[0], position) if movable else position)
        latest.update(dict.fromkeys(op.qubits, places[-1]))
    return [(ops[position], noise[position]) for position in sorted(range(len(ops)), key=places.__getitem__)]


class _Trajectories:
    """The states and measured bits of a batch of shots, advanced one op at a time."""

    def __init__(self, ops: Sequence[Op], shots: int, rng: np.random.Generator) -> None:
        self.states = SparseStates(qubits=len(used_qubits(ops)), shots=shots)
        self.bits = np.zeros((shots, bit_count(ops)), dtype=np.bool_, order="F")
        self.shots, self.rng = shots, rng

    def step(self, op: Op, noise: Noise) -> None:
        for operand, chance in noise.flips_before:
            self.states.apply(_X, op.qubits[operand], self._draw(chance))
        applied = matches(self.bits, op.when)
        if applied.any():
            self._apply(op, applied)
        if op.bit is not None and noise.early_readout_error:
            self.bits[:, op.bit] ^= self._draw(noise.early_readout_error)
        if noise.pauli_error:
            faulty = self._draw(noise.pauli_error)
            # The noise of a Pauli correction is given as its average over all shots.
            self._depolarise(op.qubits, faulty if op.when and is_feedback(op) else faulty & applied)
        if noise.flip_after:
            self.states.apply(_X, op.qubits[0], self._draw(noise.flip_after) & applied)
        for decay in noise.decays:
            self._relax(op.qubits[decay.operand], decay)

    def _apply(self, op: Op, where: Bits) -> None:
        if op.bit is not None:
            self.bits[:, op.bit] = self.states.measure(op.qubits[0], where, self.rng)
        elif op.gate == "reset":
            self.states.damp(op.qubits[0], 1.0, where, self.rng)
        elif len(op.qubits) > 2:
            for step in to_cnots(op):
                self._apply(step, where)
        elif len(op.qubits) == 2:
            self.states.apply_pair(matrix(op.gate, op.angles), op.qubits, where)
        else:
            self.states.apply(matrix(op.gate, op.angles), op.qubits[0], where)

    def _depolarise(self, qubits: Sequence[int], where: Bits) -> None:
        if not where.any():
            return
        errors = np.zeros(self.shots, dtype=np.int64)  # a digit in base 4 for each qubit's Pauli
        errors[where] = self.rng.integers(1, 4 ** len(qubits), where.sum())
        for digit, qubit in enumerate(qubits):
            paulis = errors // 4**digit % 4
            for pauli in np.unique(paulis[paulis > 0]):
                self.states.apply(_PAULIS[pauli], qubit, paulis == pauli)

    def _relax(self, qubit: int, decay: Decay) -> None:
        """Thermal relaxation, as strong damping in a few shots and none in the rest.

        Weak damping of every shot is the same channel, but it would leak a little amplitude into ever more basis
        states. Damping a share of the shots with chance 1 - s**2 takes share * (1 - s**2) of the population of |1>, and
        share * (1 - s) of the coherence, and those two must be what T1 and T2 take. Where T2 is so short that even
        resets (s = 0) leave too much coherence, phase flips take the rest.
        """
        population_lost, coherence_lost = -expm1(-decay.over_t1), -expm1(-decay.over_t2)
        if population_lost > coherence_lost:
            s = population_lost / coherence_lost - 1
            share, strength, phase_flip = coherence_lost / (1 - s), 1 - s**2, 0.0
        else:
            share, strength, phase_flip = population_lost, 1.0, (1 - exp(min(decay.over_t1 - decay.over_t2, 0))) / 2
        if (damped := self._draw(share)).any():
            self.states.damp(qubit, strength, damped, self.rng)
        if phase_flip and (flipped := self._draw(phase_flip)).any():
            self.states.apply(_Z, qubit, flipped)

    def _draw(self, chance: float) -> Bits:
        return self.rng.random(self.shots) < chance

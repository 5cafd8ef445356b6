"""Any circuit with any noise, as quantum trajectories, one connected group of qubits at a time."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import expm1, inf
from typing import NamedTuple

import numpy as np

from qhw import limits
from qhw.backends.dense_states import DenseStates
from qhw.backends.noise import Noise
from qhw.backends.sparse_states import MOST_QUBITS, SparseStates
from qhw.backends.trajectories import Trajectories
from qhw.program.bits import Bits
from qhw.program.ops import Op, bit_count, compact, connected_groups, light_cone_order, used_qubits

Steps = tuple[tuple[Op, Noise], ...]

_MOST_BYTES = 2**24
"""A batch of shots whose states would need more goes on as two halves."""

_SPARSE_WEIGHT = 40  # the time for an amplitude of a sparse state, in those of a dense one
_ALWAYS_DENSE = 2**10  # amplitudes
_TRIAL_SHOTS, _TRIAL_AMPLITUDES = 16, 2**13
_SHARED_BRANCHES = 64  # with more, unless the states have shrunk to match, each shot is taken to have its own


class Work(NamedTuple):
    """What a circuit takes: so many steps, and so many updates of a dense amplitude."""

    steps: int
    shared_updates: float
    updates_a_shot: float


def sample(ops: Sequence[Op], noise: Sequence[Noise], *, shots: int, rng: np.random.Generator) -> Bits:
    """Sample a circuit with each op's noise, a row for each shot. The caller applies `readout_errors`."""
    bits = np.empty((shots, bit_count(ops)), dtype=np.bool_, order="F")
    for steps, columns in _groups(ops, noise):
        sampled = np.empty((shots, len(columns)), dtype=np.bool_, order="F")
        waiting = [(0, _start(steps, shots, rng, sparse=_state_sizes(steps)[0]))]
        while waiting:
            done, batch = waiting.pop()
            for position in range(done, len(steps)):
                while halves := batch.halves(steps[position][0], most_bytes=_MOST_BYTES):
                    batch, later = halves  # the one with fewer shots goes first, so that few ever wait
                    waiting.append((position, later))
                batch.step(*steps[position])
            sampled[batch.numbers] = batch.bits
        bits[:, columns] = sampled
    return bits


def work_of(ops: Sequence[Op], noise: Sequence[Noise]) -> Work:
    """The work of `sample`. It is infinite if a group is too wide."""
    count, shared, own = 0, 0.0, 0.0
    for steps, _ in _groups(ops, noise):
        sizes = _state_sizes(steps)[1]
        if (peak := max(sizes)) == inf:
            return Work(count, inf, inf)
        branches, errors = 1, 0.0  # `errors` is the expected number in a shot so far
        joined: tuple[int, ...] = ()  # further gates on the same qubits cost next to nothing
        for (op, each), size in zip(steps, sizes, strict=True):
            count += len(op.qubits) > 1 or op.bit is not None or bool(each.decays)
            if len(op.qubits) > 1 and op.qubits != joined:
                joined = op.qubits
                is_shared = branches <= max(_SHARED_BRANCHES, peak / size)
                shared += size * branches if is_shared else 0
                own += size * (-expm1(-errors) if is_shared else 1)
            elif op.bit is not None or op.gate == "reset":
                branches *= 2
            errors += each.pauli_error + each.flip_after + each.early_readout_error
            errors += sum(decay.over_t1 + decay.over_t2 / 2 for decay in each.decays)
            errors += inf if any(precession.spread for precession in each.precessions) else 0
    return Work(count, shared, own)


def _groups(ops: Sequence[Op], noise: Sequence[Noise]) -> Iterator[tuple[Steps, list[int]]]:
    """Each connected group that is measured: its steps, and the columns of its bits.

    Measurements come as early as they can, and a qubit is reset once it is done with, for both make the states smaller.
    """
    order = light_cone_order(ops)
    for positions in connected_groups([ops[position] for position in order], through_bits=True):
        group, columns = compact([ops[order[position]] for position in positions])
        last = {qubit: index for index, op in enumerate(group) for qubit in op.qubits}
        steps = []
        for index, (op, position) in enumerate(zip(group, positions, strict=True)):
            each = noise[order[position]]
            steps.append((op, each._replace(decays=())))
            # A decay is a step of its own, since it too can multiply the states.
            steps += [(Op("id", (op.qubits[d.operand],)), Noise(decays=(d._replace(operand=0),))) for d in each.decays]
            if op.bit is None:
                steps += [(Op("reset", (qubit,)), Noise()) for qubit in op.qubits if last[qubit] == index]
        yield tuple(steps), columns


def _start(steps: Steps, shots: int, rng: np.random.Generator, *, sparse: bool) -> Trajectories:
    ops = [op for op, _ in steps]
    qubits = len(used_qubits(ops))
    states = SparseStates.start(qubits) if sparse else DenseStates()
    return Trajectories(states, qubits=qubits, bits=bit_count(ops), shots=shots, rng=rng)


@lru_cache(maxsize=64)
def _state_sizes(steps: Steps) -> tuple[bool, list[float]]:
    """Whether sparse states are the quicker for a group, and the weighted size of a state after each step."""
    live: set[int] = set()
    dense = []
    for op, noise in steps:
        if len(op.qubits) > 1:
            live.update(op.qubits)
        elif op.bit is not None or (op.gate == "reset" and not op.when) or any(d.is_total for d in noise.decays):
            live.discard(op.qubits[0])
        dense.append(2.0 ** len(live) if len(live) <= limits.STATE_VECTOR_QUBITS else inf)
    if max(dense) <= _ALWAYS_DENSE or len(used_qubits(op for op, _ in steps)) > MOST_QUBITS:
        return False, dense

    trial, sparse = _start(steps, _TRIAL_SHOTS, np.random.default_rng(0), sparse=True), []
    for step in steps:
        trial.step(*step)
        amplitudes = len(trial.states().keys) / len(trial.states())
        if amplitudes > min(_TRIAL_AMPLITUDES, 2 * max(dense) / _SPARSE_WEIGHT):
            return False, dense
        sparse.append(_SPARSE_WEIGHT * amplitudes)
    return (True, sparse) if sum(sparse) < sum(dense) else (False, dense)

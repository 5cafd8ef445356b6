"""Which simulator runs a circuit, and roughly how long it takes.

The times were fitted on one core of a server. They read no clock, because they decide how shots are divided and how
many a prediction takes, and a seed must give the same counts however busy the machine is.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Literal, NamedTuple

from qhw import limits
from qhw.backends import sparse_sampler
from qhw.backends.noise import Noise
from qhw.backends.wait_effects import twirling_error
from qhw.program.clifford import guard_bits, is_feedback
from qhw.program.gates import is_clifford
from qhw.program.ops import Op, bit_count, connected_groups, used_qubits, widest_group

AUTO_RULES = {1: "aer unless Clifford", 2: "aer if small", 3: "auto"}
"""What `simulator: auto` has meant. A stored run keeps its rule, so that it ends on the simulator that it began on."""

_SMALL_QUBITS, _SMALL_OPS = 8, 600
_DENSE_QUBITS = 12  # above which a matrix product state is quicker than a state vector for each shot
_TWIRLING_ERROR = 0.002  # above which Stim gives way, though 4,096 shots could hardly show it
_SLOW_SHOT_SECONDS = 2.5e-4  # unless a shot would then take longer than this


class Cost(NamedTuple):
    """How long a simulator takes over a circuit, in seconds."""

    per_call: float
    per_shot: float


def engine_for(ops: Sequence[Op], wanted: str, find_noise: Callable[[], Sequence[Noise]] | None) -> str:
    """Choose "stim", "aer" or "sparse" for a circuit, given the config's `simulator`.

    `find_noise` is None where the noise is known to suit Stim.
    """
    if wanted not in AUTO_RULES.values():
        return wanted
    if not is_clifford(ops):
        is_small = wanted == AUTO_RULES[2] and len(ops) <= _SMALL_OPS and widest_group(ops) <= _SMALL_QUBITS
        return "aer" if is_small or wanted == AUTO_RULES[1] else "sparse"
    if wanted == "auto" and find_noise and twirling_error(ops, noise := find_noise()) > _TWIRLING_ERROR:
        return "sparse" if _sparse_cost(ops, noise).per_shot < _SLOW_SHOT_SECONDS else "stim"
    return "stim"


def aer_method(ops: Sequence[Op], noise: Sequence[Noise]) -> Literal["automatic", "matrix_product_state"]:
    """Choose Aer's method for one connected group. Left to itself, Aer takes a second for a noisy shot of 19 qubits."""
    is_wide = _DENSE_QUBITS < len(used_qubits(ops)) <= limits.STATE_VECTOR_QUBITS
    fits_stabilizer = is_clifford(ops) and not any(each.decays for each in noise)
    if is_wide and not fits_stabilizer and not _has_one_trajectory(ops, noise):
        return "matrix_product_state"
    return "automatic"


def cost_of(ops: Sequence[Op], engine: str, find_noise: Callable[[], Sequence[Noise]]) -> Cost:
    """Estimate an engine's time for a circuit. It is infinite if the circuit is too wide for that engine."""
    if engine == "stim":
        return _stim_cost(ops)
    noise = find_noise()
    if engine == "sparse":
        return _sparse_cost(ops, noise)
    costs = [Cost(0.0, 1e-8)]
    for group in connected_groups(ops, through_bits=True):
        if bit_count(group_ops := [ops[position] for position in group]):
            costs.append(_aer_cost(group_ops, [noise[position] for position in group]))
    return Cost(sum(cost.per_call for cost in costs), sum(cost.per_shot for cost in costs))


def _stim_cost(ops: Sequence[Op]) -> Cost:
    cost = Cost(1e-5 * len(ops), 2e-10 * len(ops) + 1e-8 * (1 + bit_count(ops)))
    if guards := guard_bits(ops):
        branches = min(2 ** len(guards), limits.GUARD_BRANCHES)
        corrections = sum(1 for op in ops if op.when and is_feedback(op))
        copies_of_frames = (len(guards) + corrections) * len(used_qubits(ops))
        return Cost(cost.per_call + branches * (1e-3 + 2e-6 * len(ops)), cost.per_shot + 1e-8 * copies_of_frames)
    return cost


def _aer_cost(ops: Sequence[Op], noise: Sequence[Noise]) -> Cost:
    qubits, building, parsing = len(used_qubits(ops)), 0.003 + 5e-4 * len(ops), 3e-6
    if aer_method(ops, noise) == "matrix_product_state":
        return Cost(building, 2e-4 * len(ops))
    if is_clifford(ops) and (qubits > limits.STATE_VECTOR_QUBITS or not any(each.decays for each in noise)):
        return Cost(building, parsing + len(ops) * (3e-6 + 1e-7 * qubits))
    if qubits > limits.STATE_VECTOR_QUBITS:
        return Cost(inf, inf)
    if _has_one_trajectory(ops, noise):
        return Cost(building + 1e-9 * len(ops) * 2**qubits, parsing)
    density_matrix = 2e-8 * len(ops) * 4**qubits
    if _measures_last(ops) and density_matrix < 1:
        return Cost(building + density_matrix, parsing)
    return Cost(building, parsing + len(ops) * (5e-6 + 1.2e-8 * 2**qubits))


def _sparse_cost(ops: Sequence[Op], noise: Sequence[Noise]) -> Cost:
    work = sparse_sampler.work_of(ops, noise)
    return Cost(3e-4 * work.steps + 8e-9 * work.shared_updates, 3e-8 * (1 + work.steps) + 8e-9 * work.updates_a_shot)


def _has_one_trajectory(ops: Sequence[Op], noise: Sequence[Noise]) -> bool:
    """Whether all shots reach the same state before they are measured."""
    return _measures_last(ops) and not any(each.pauli_error or each.decays or each.flips_before for each in noise)


def _measures_last(ops: Sequence[Op]) -> bool:
    """Whether the circuit is unitary, but for measurements that are the last thing done to their qubits."""
    last = {qubit: position for position, op in enumerate(ops) for qubit in op.qubits}
    return not any(
        op.when or op.gate == "reset" or (op.bit is not None and last[op.qubits[0]] > position)
        for position, op in enumerate(ops)
    )

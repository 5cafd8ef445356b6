"""Which simulator runs a circuit, and roughly how long it takes.

The times were fitted on one core of a server. They read no clock, because they decide how shots are divided and how
many a prediction takes, and a seed must give the same counts however busy the machine is.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple

from qhw import limits
from qhw.backends import sparse_sampler
from qhw.backends.noise import Noise
from qhw.program.clifford import is_feedback
from qhw.program.gates import is_clifford
from qhw.program.ops import Op, bit_count, connected_groups, used_qubits, widest_group

STIM_OR_AER = "stim or aer"
"""`auto`, for a plan that may not use the sparse simulator."""

_SMALL_QUBITS, _SMALL_OPS = 8, 600  # up to which Aer gets all the shots from one density matrix, in under a second
_DENSE_QUBITS = 12  # above which a matrix product state is quicker than a state vector for each shot
_TRIAL_AMPLITUDES = 1_000_000


class Cost(NamedTuple):
    """How long a simulator takes over a circuit, in seconds."""

    per_call: float
    per_shot: float


def engine_for(ops: Sequence[Op], wanted: str) -> str:
    """Choose "stim", "aer" or "sparse" for a circuit, given the config's `simulator`."""
    if wanted not in ("auto", STIM_OR_AER):
        return wanted
    if is_clifford(ops):
        return "stim"
    is_small = len(ops) <= _SMALL_OPS and widest_group(ops) <= _SMALL_QUBITS
    return "aer" if is_small or wanted == STIM_OR_AER else "sparse"


def aer_method(ops: Sequence[Op], noise: Sequence[Noise]) -> Literal["automatic", "matrix_product_state"]:
    """Choose Aer's method for one connected group. Left to itself, Aer takes a second for a noisy shot of 19 qubits."""
    is_wide = _DENSE_QUBITS < len(used_qubits(ops)) <= limits.STATE_VECTOR_QUBITS
    fits_stabilizer = is_clifford(ops) and not any(each.decays for each in noise)
    if is_wide and not fits_stabilizer and not sparse_sampler.has_one_trajectory(ops, noise):
        return "matrix_product_state"
    return "automatic"


def cost_of(ops: Sequence[Op], engine: str, find_noise: Callable[[], Sequence[Noise]]) -> Cost:
    """Estimate an engine's time for a circuit. It is infinite if the circuit is too wide for that engine."""
    if engine == "stim":
        return _stim_cost(ops)
    noise = find_noise()
    group_cost = _aer_cost if engine == "aer" else _sparse_cost
    costs = [Cost(0.0, 1e-8)]
    for group in connected_groups(ops, through_bits=True):
        group_ops = tuple(ops[position] for position in group)
        if bit_count(group_ops):
            costs.append(group_cost(group_ops, tuple(_hashable(noise[position]) for position in group)))
    return Cost(sum(cost.per_call for cost in costs), sum(cost.per_shot for cost in costs))


def _hashable(noise: Noise) -> Noise:
    return noise._replace(decays=tuple(noise.decays), flips_before=tuple(noise.flips_before))


def _stim_cost(ops: Sequence[Op]) -> Cost:
    cost = Cost(1e-5 * len(ops), 2e-10 * len(ops) + 1e-8 * (1 + bit_count(ops)))
    if guards := {bit for op in ops if op.when and not is_feedback(op) for bit, _ in op.when}:
        branches = min(2 ** len(guards), limits.GUARD_BRANCHES)
        corrections = sum(1 for op in ops if op.when and is_feedback(op))
        copies_of_frames = (len(guards) + corrections) * len(used_qubits(ops))
        return Cost(cost.per_call + branches * (1e-3 + 2e-6 * len(ops)), cost.per_shot + 1e-8 * copies_of_frames)
    return cost


def _aer_cost(ops: tuple[Op, ...], noise: tuple[Noise, ...]) -> Cost:
    qubits, building, parsing = len(used_qubits(ops)), 0.003 + 5e-4 * len(ops), 3e-6
    if aer_method(ops, noise) == "matrix_product_state":
        return Cost(building, 2e-4 * len(ops))
    if is_clifford(ops) and (qubits > limits.STATE_VECTOR_QUBITS or not any(each.decays for each in noise)):
        return Cost(building, parsing + len(ops) * (3e-6 + 1e-7 * qubits))
    if qubits > limits.STATE_VECTOR_QUBITS:
        return Cost(inf, inf)
    if sparse_sampler.has_one_trajectory(ops, noise):
        return Cost(building + 1e-9 * len(ops) * 2**qubits, parsing)
    density_matrix = 2e-8 * len(ops) * 4**qubits
    if sparse_sampler.measures_last(ops) and density_matrix < 1:
        return Cost(building + density_matrix, parsing)
    return Cost(building, parsing + len(ops) * (5e-6 + 1.2e-8 * 2**qubits))


@lru_cache(maxsize=256)
def _sparse_cost(ops: tuple[Op, ...], noise: tuple[Noise, ...]) -> Cost:
    if len(used_qubits(ops)) > sparse_sampler.MOST_QUBITS:
        return Cost(inf, inf)
    overhead, updates = 2e-4 * len(ops), 3e-7 * sparse_sampler.count_amplitudes(ops, noise, most=_TRIAL_AMPLITUDES)
    if sparse_sampler.has_one_trajectory(ops, noise):
        return Cost(overhead + updates, 1e-7)
    return Cost(overhead, updates + 2.5e-7 * len(ops))

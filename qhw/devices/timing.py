"""When each op of a device circuit runs, and so how long its qubits wait.

Adjacent `if` blocks are one stage. The whole chip waits for it, and its blocks overlap where their qubits differ.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, groupby, zip_longest
from typing import NamedTuple

from qhw.devices.device import Device
from qhw.program.ops import TIMING_OPS, Op, bit_count, shift_bits, used_qubits

FEED_FORWARD_SECONDS = 600e-9
"""What a stage costs beyond its gates. No calibration states it, and schedules from IBM show 0.5 to 0.8 µs."""

Waits = Sequence[Sequence[tuple[int, float]]]
"""For each op: those of its qubits that then wait for their next op, and for how many seconds.

Delays and barriers are part of the wait that they lie in, and have no waits of their own.
"""


class Schedule(NamedTuple):
    """How long a circuit lasts, where its qubits idle, and how long before its end each op starts."""

    seconds: float
    waits: Waits
    leads: Sequence[float]


def schedule(ops: Sequence[Op], device: Device) -> Schedule:
    """Run every op as late as it can be. Times count back from the circuit's end."""
    taken: dict[int, float] = {}  # by qubit, the start of its next op
    next_use: dict[int, float] = {}  # the same, without delays and barriers
    floor = 0.0  # no earlier op may run past the start of a stage
    waits, leads = [], []
    for is_stage, group in groupby(reversed(ops), key=lambda op: bool(op.when)):
        if is_stage:
            floor = max([floor, *taken.values()])
        for op in group:
            end = floor
            for qubit in op.qubits:
                if taken.get(qubit, 0.0) > end:
                    end = taken[qubit]
            start = end + device.gate(op).seconds
            op_waits = []
            for qubit in op.qubits:
                taken[qubit] = start
                if op.gate not in TIMING_OPS:
                    if qubit in next_use and next_use[qubit] < end:
                        op_waits.append((qubit, end - next_use[qubit]))
                    next_use[qubit] = start
            waits.append(op_waits)
            leads.append(start)
        if is_stage:
            floor = max(taken.values()) + FEED_FORWARD_SECONDS
    return Schedule(max([floor, *taken.values()]), waits[::-1], leads[::-1])


def without_timing_ops(ops: Sequence[Op], waits: Waits) -> tuple[tuple[Op, ...], Waits]:
    """The ops that act and their waits, which already hold all that the delays and barriers say."""
    kept = [position for position, op in enumerate(ops) if op.gate not in TIMING_OPS]
    return tuple(ops[position] for position in kept), [waits[position] for position in kept]


def merge(circuits: Sequence[Sequence[Op]]) -> list[Op]:
    """Put circuits on different qubits side by side. Each one's bits follow those of the circuits before it.

    All of them are written up to an `if`, then all those blocks, and so on. Their blocks are thus adjacent, and share
    a stage. Written one after another, each circuit would wait for the whole of those before it. One with fewer stages
    takes the last ones, since it can start late for nothing, but could not finish early.
    """
    offsets = accumulate(map(bit_count, circuits), initial=0)
    shifted = ([shift_bits(op, offset) for op in ops] for ops, offset in zip(circuits, offsets, strict=False))
    cut = [[list(run) for _, run in groupby(ops, key=lambda op: bool(op.when))] for ops in shifted]
    most = max((len(runs) // 2 for runs in cut), default=0)
    for runs in cut:
        if len(runs) > 1:
            runs[:0] = [[]] * 2 * (most - len(runs) // 2)
    return [op for together in zip_longest(*cut, fillvalue=()) for run in together for op in run]


def unmerge(
    merged: Sequence[Op], circuits: Sequence[Sequence[Op]], device: Device
) -> list[tuple[tuple[Op, ...], Waits]]:
    """Each circuit's share of the ops that `merge` made of them, and of any added since, with their waits together."""
    owner = {qubit: number for number, ops in enumerate(circuits) for qubit in used_qubits(ops)}
    offsets = [0, *accumulate(map(bit_count, circuits))]
    shares: list[tuple[list[Op], list[Sequence[tuple[int, float]]]]] = [([], []) for _ in circuits]
    for op, op_waits in zip(merged, schedule(merged, device).waits, strict=True):
        if op.gate not in TIMING_OPS:
            number = owner[op.qubits[0]]
            shares[number][0].append(shift_bits(op, -offsets[number]))
            shares[number][1].append(op_waits)
    return [(tuple(ops), waits) for ops, waits in shares]


def waits_side_by_side(circuits: Sequence[Sequence[Op]], device: Device) -> list[Waits]:
    """Each circuit's waits once they are merged, which include the stages of the others."""
    return [waits for _, waits in unmerge(merge(circuits), circuits, device)]


def relaxation_cost(waits: Waits, device: Device) -> float:
    """The expected number of Pauli errors from T1 and T2, to first order in the time."""
    cost = 0.0
    for qubit, seconds in chain.from_iterable(waits):
        t1, t2 = device.qubits[qubit].lifetimes
        cost += seconds / (4 * t1) + seconds / (2 * t2)
    return cost


def decay_cost(waits: Waits, device: Device) -> float:
    """The same, with the precession of each wait by itself."""
    precession = (device.qubits[qubit].precession_error(seconds) for qubit, seconds in chain.from_iterable(waits))
    return relaxation_cost(waits, device) + sum(precession)


def crowding_cost(ops: Sequence[Op], waits: Waits, device: Device) -> float:
    """The decay that a circuit's neighbours add to what it has alone, given its waits beside them."""
    return decay_cost(waits, device) - decay_cost(schedule(ops, device).waits, device)

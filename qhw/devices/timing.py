"""When each op of a device circuit runs, and so how long its qubits wait.

Adjacent `if` blocks are one stage. The whole chip waits for it, and its blocks overlap where their qubits differ.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, zip_longest
from math import inf
from typing import NamedTuple

from qhw.devices.device import Device
from qhw.program.ops import TIMING_OPS, Op, bit_count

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
    """Put circuits on different qubits side by side. Each one's bits follow those of the circuits before it."""
    offsets = [0, *accumulate(map(bit_count, circuits))]
    return [shift_bits(circuits[number][position], offsets[number]) for number, position in _merge_order(circuits)]


def shift_bits(op: Op, offset: int) -> Op:
    """The op with the bit that it writes, and those that it reads, so many places later."""
    if op.when:
        op = op._replace(when=tuple((bit + offset, value) for bit, value in op.when))
    return op if op.bit is None else op._replace(bit=op.bit + offset)


def waits_side_by_side(circuits: Sequence[Sequence[Op]], device: Device) -> list[Waits]:
    """Each circuit's waits once they are merged, which include the `if` blocks of the others."""
    waits: list[list[Sequence[tuple[int, float]]]] = [[] for _ in circuits]
    for (number, _), op_waits in zip(_merge_order(circuits), schedule(merge(circuits), device).waits, strict=True):
        waits[number].append(op_waits)
    return list(waits)


def decay_cost(waits: Waits, device: Device) -> float:
    """The expected number of Pauli errors from waiting, to the lowest order in the time."""
    cost = 0.0
    for qubit, seconds in (wait for op_waits in waits for wait in op_waits):
        t1 = device.qubits[qubit].t1_seconds or inf
        t2 = min(device.qubits[qubit].t2_seconds or inf, 2 * t1)
        cost += seconds / (4 * t1) + seconds / (2 * t2) + device.qubits[qubit].precession_error(seconds)
    return cost


def crowding_cost(ops: Sequence[Op], waits: Waits, device: Device) -> float:
    """The decay that a circuit's neighbours add to what it has alone, given its waits beside them."""
    return decay_cost(waits, device) - decay_cost(schedule(ops, device).waits, device)


def has_conditions(ops: Sequence[Op]) -> bool:
    """Whether the circuit has an `if` block."""
    return any(op.when for op in ops)


def _merge_order(circuits: Sequence[Sequence[Op]]) -> Iterator[tuple[int, int]]:
    """Give each op's circuit and position: all circuits up to their first `if`, then all those blocks, and so on.

    Written one after another, each circuit would wait for the whole of those before it, and not just for their blocks.
    """
    for stage in zip_longest(*map(_stages, circuits), fillvalue=()):
        for number, positions in enumerate(stage):
            for position in positions:
                yield number, position


def _stages(ops: Sequence[Op]) -> list[Sequence[int]]:
    """The ops' positions, in runs that are unconditional and conditional by turns. A circuit starts unconditional."""
    runs = groupby(range(len(ops)), key=lambda position: bool(ops[position].when))
    return [list(positions) for _, positions in runs]

"""When each op of a device circuit runs, and so how long its qubits wait."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from qhw.compiler.device import Device
from qhw.program.ops import Op

FEED_FORWARD_SECONDS = 600e-9
"""Assumed, from a reading to a gate that depends on it. No calibration states it."""


class Schedule(NamedTuple):
    seconds: float
    waits: list[list[tuple[int, float]]]  # for each op: its qubits that then wait for their next, and how long


def schedule(ops: Sequence[Op], device: Device) -> Schedule:
    """Every op as late as it can be. Times count back from the end, so no game's waits depend on another's."""
    next_use: dict[int, float] = {}
    bit_needed: dict[int | None, float] = defaultdict(float)
    waits = []
    for op in reversed(ops):
        end = max([bit_needed[op.bit], *(next_use.get(qubit, 0.0) for qubit in op.qubits)])
        waits.append([(qubit, end - next_use[qubit]) for qubit in op.qubits if end > next_use.get(qubit, end)])
        start = end + device.gate(op).seconds
        for qubit in op.qubits:
            next_use[qubit] = start
        for bit, _ in op.when:
            bit_needed[bit] = max(bit_needed[bit], start + FEED_FORWARD_SECONDS)
    return Schedule(max(next_use.values(), default=0.0), waits[::-1])

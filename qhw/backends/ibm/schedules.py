"""IBM's own schedule of a circuit, which the option `scheduler_timing` returns with the shots."""

from collections.abc import Mapping, Sequence
from typing import Any

from qhw.backends.provider import DeviceSchedule
from qhw.program.ops import Op, used_qubits

_MOST_BYTES = 12_000_000
"""As much again as the most shots that a job may return. IBM fails a job whose result is too large, and bills it."""

_BYTES_AN_OP, _BYTES_A_QUBIT = 150, 1_200  # roughly, in published schedules


def schedules_fit(circuits: Sequence[Sequence[Op]]) -> bool:
    return sum(_BYTES_AN_OP * len(ops) + _BYTES_A_QUBIT * len(used_qubits(ops)) for ops in circuits) <= _MOST_BYTES


def read_schedules(metadata: Sequence[Mapping[str, Any]], dt: float) -> list[DeviceSchedule]:
    """One for each circuit, or none. IBM calls the format experimental, and it must never cost the shots."""
    try:
        tables = [each["compilation"]["scheduler_timing"]["timing"] for each in metadata]
        return [DeviceSchedule(round(_steps(table) * dt, 12), table) for table in tables]
    except (LookupError, TypeError, ValueError, AttributeError):
        return []


def _steps(table: str) -> int:
    """From the first gate to the end of the last measurement.

    IBM's `circuit_duration` also counts the resets before and after, INIT and FINI, which take some 9 µs.
    """
    starts, ends, closing = [], [], []
    for line in table.splitlines():
        _, instruction, _, start, length, _ = line.split(",")
        if instruction.startswith("FINI"):
            closing.append(int(start))
        elif not instruction.startswith(("INIT", "barrier")):
            starts.append(int(start))
            ends.append(int(start) + int(length))
    # A measurement's pulses end before the time that the calibration gives for it, and FINI starts only then.
    return max(max(ends), min(closing, default=0)) - min(starts)

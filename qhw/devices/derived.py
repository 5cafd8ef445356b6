"""Devices made from others: several days' calibrations as one, and a calibration with more or less noise."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isfinite
from statistics import fmean, geometric_mean

from qhw.devices.device import Device, Gate, Qubit
from qhw.errors import InputError

_UNRELIABLE = 0.1
"""The error given to a gate that works today and was dead on another day, so that it is used only as a last resort."""


def combine_calibrations(devices: Sequence[Device]) -> Device:
    """The figures to place by, from several calibrations of one chip.

    The first is the one that the circuits will run on. It gives the date, the durations and which gates work.
    Errors, T1 and T2 are geometric means: they drift by factors, and one bad day is a poor guide to the next.
    On days that it had not seen, this did better than the arithmetic mean, with or without a penalty for spread.
    """
    current, *others = devices
    if not others:
        return current
    for other in others:
        if len(other.qubits) != len(current.qubits):
            raise InputError(f"the calibration of {other.calibrated} is not of the same chip as {current.name}")
    # A day that calibrates no gate of some kind, such as `measure_2`, says nothing about that kind.
    kinds = [(device, {gate.name for gate in device.gates}) for device in devices]
    days_with = {name: [device for device, names in kinds if name in names] for name in kinds[0][1]}
    return replace(
        current,
        qubits=tuple(map(_combine_qubit, zip(*(device.qubits for device in devices), strict=True))),
        gates=tuple(_combine_gate(gate, days_with[gate.name]) for gate in current.gates),
    )


def _combine_gate(gate: Gate, devices: Sequence[Device]) -> Gate:
    if not 0 < gate.error < 1:  # dead, exact, or a reset that takes its error from the measurement
        return gate
    days = [device.gate_table.get((gate.name, gate.qubits)) for device in devices]
    errors = [day.error for day in days if day and day.error < 1]
    error = _typical(errors)
    if len(errors) < len(days):
        error = max(error, _UNRELIABLE)
    return gate._replace(error=error)


def _combine_qubit(days: Sequence[Qubit]) -> Qubit:
    # The error for one value is often 0 in a day's few thousand shots, so those two take the arithmetic mean.
    of_zero, of_one = (fmean(day.readout_errors[value] for day in days) for value in (0, 1))
    return days[0]._replace(
        t1_seconds=_typical(day.t1_seconds for day in days) or None,
        t2_seconds=_typical(day.t2_seconds for day in days) or None,
        readout_errors=(of_zero, of_one),
        init_error=_typical(day.init_error for day in days),
    )


def _typical(figures: Iterable[float | None]) -> float:
    """The geometric mean of the figures that are given, or 0 if none is."""
    given = [figure for figure in figures if figure]
    return geometric_mean(given) if given else 0.0


def scale_noise(device: Device, factor: float) -> Device:
    """The device with every error and every rate of decay multiplied by `factor`. Durations and dead gates stay.

    An error stops growing where the outcome is pure noise: at 1/2 for one qubit, and at 3/4 for a two-qubit gate.
    """
    if factor < 0 or not isfinite(factor):
        raise InputError(f"noise cannot be scaled by {factor}; the factor must be 0 or more, and finite")

    def scale_error(error: float, qubits: int = 1) -> float:
        pure_noise = 1 - 0.5**qubits
        return min(error * factor, max(error, pure_noise))

    def scale_lifetime(seconds: float | None) -> float | None:
        return seconds / factor if seconds and factor else None

    qubits = (
        qubit._replace(
            t1_seconds=scale_lifetime(qubit.t1_seconds),
            t2_seconds=scale_lifetime(qubit.t2_seconds),
            readout_errors=(scale_error(qubit.readout_errors[0]), scale_error(qubit.readout_errors[1])),
            init_error=scale_error(qubit.init_error),
        )
        for qubit in device.qubits
    )
    gates = (
        gate if gate.error >= 1 else gate._replace(error=scale_error(gate.error, len(gate.qubits)))
        for gate in device.gates
    )
    return replace(device, qubits=tuple(qubits), gates=tuple(gates))

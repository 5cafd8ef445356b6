"""A device and its calibration as plain data, from the two documents that IBM publishes or from other devices."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import hypot, inf, isfinite, lcm, pi, prod, sqrt
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from qhw._util.text import quoted
from qhw.devices.measured import Measured
from qhw.errors import InputError
from qhw.program.ops import TIMING_OPS, Op, has_conditions, used_qubits

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}
ERROR_UNITS = {"": 1.0, "%": 0.01}
TWO_QUBIT_GATES = ("cx", "cz", "ecr")
_TIMES = {"T1", "T2", "readout_length", "gate_length"}
_ERRORS = {"readout_error", "prob_meas0_prep1", "prob_meas1_prep0", "init_error", "gate_error"}
_LONGEST_SECONDS = 0.01  # Qiskit takes a time without a unit to be in seconds, and no chip has one as long as this
_DEFAULT_REP_DELAY_MICROSECONDS = 250.0
_OLDER_NAMES = {"p": "u1", "u": "u3"}  # a snapshot may calibrate a gate under one name, and offer it under the other

UNDATED = "an unknown date"
_UNRELIABLE = 0.1
"""The error given to a gate that works today and was dead on another day, so that it is used only as a last resort."""


class UnknownUnit(InputError):
    """A figure's unit is missing, or is not one for its kind of quantity."""


class Gate(NamedTuple):
    """The calibration of one gate, measurement or reset on particular qubits."""

    name: str
    qubits: tuple[int, ...]
    error: float = 0.0
    seconds: float = 0.0


class Qubit(NamedTuple):
    """The calibration of one qubit. A figure that IBM does not give is None."""

    t1_seconds: float | None
    t2_seconds: float | None
    readout_errors: tuple[float, float]  # the chance that `measure` gets a 0 wrong, and a 1
    position: tuple[float, float] | None  # on a map of the chip
    init_error: float = 0.0  # the chance that a shot starts with it in |1>; only live calibrations give it
    # Only a probe gives these two. An echo undoes both, and the loss of phase that it does not undo is T2.
    precession_hz: float = 0.0  # a wait of t seconds is rz(2 * pi * precession_hz * t)
    precession_spread_hz: float = 0.0  # the standard deviation of that frequency from shot to shot

    @property
    def lifetimes(self) -> tuple[float, float]:
        """T1 and T2 in seconds, endless where they are not given. A T2 over twice T1 is not physical, and is cut."""
        t1 = self.t1_seconds or inf
        return t1, min(self.t2_seconds or inf, 2 * t1)

    def precession_error(self, seconds: float) -> float:
        """The chance that precession acts as a Z in one wait, to second order in the angle and at most 1/2."""
        return min((pi * hypot(self.precession_hz, self.precession_spread_hz) * seconds) ** 2, 0.5)


@dataclass(frozen=True)
class Device:
    """A chip with one calibration. A gate that is not in `gates` cannot be used."""

    name: str
    calibrated: str  # the date, as 2026-04-15
    operations: tuple[str, ...]
    rep_delay_seconds: float  # the rest between two shots
    qubits: tuple[Qubit, ...]
    gates: tuple[Gate, ...]
    dt_seconds: float | None = None  # the unit of a delay in dt
    delay_step_seconds: float | None = 4e-9  # every delay is a multiple of this; None if the device has no delay
    rep_delay_range_seconds: tuple[float, float] | None = None  # None if a job cannot choose its rest
    usual_rep_delay_seconds: float | None = None  # the device's own, where a run has chosen another
    measured: Measured | None = None  # what a run has measured, if the figures include it

    @cached_property
    def gate_table(self) -> dict[tuple[str, tuple[int, ...]], Gate]:
        """Each gate by its name and its qubits."""
        table = {(gate.name, gate.qubits): gate for gate in self.gates}
        for gate in self.gates:
            if gate.name == "reset" and not gate.error:
                # IBM publishes no error for a reset. It is a measurement and a conditional X, so it errs as they do.
                readout_error = table["measure", gate.qubits].error
                error = max(readout_error, self.qubits[gate.qubits[0]].init_error)
                table["reset", gate.qubits] = gate._replace(error=error)
        return table

    @cached_property
    def couplers(self) -> dict[tuple[int, ...], Gate]:
        """The best two-qubit gate between each two qubits, in either order."""
        pairs = sorted((gate for gate in self.gates if len(gate.qubits) == 2), key=lambda gate: -gate.error)
        return {qubits: gate for gate in pairs for qubits in (gate.qubits, gate.qubits[::-1])}

    @cached_property
    def precesses(self) -> bool:
        """Whether any qubit is known to precess. No published calibration tells, and a probe does."""
        return any(qubit.precession_hz or qubit.precession_spread_hz for qubit in self.qubits)

    def gate(self, op: Op) -> Gate:
        """The op's calibration. One that a later calibration has dropped counts as dead."""
        if op.gate in TIMING_OPS:
            return Gate(op.gate, op.qubits, 0.0, sum(op.angles))
        return self.gate_table.get((op.gate, op.qubits)) or Gate(op.gate, op.qubits, 1.0)

    def with_rep_delay(self, microseconds: float | None) -> "Device":
        """The device as it runs with this rest. Raises InputError if it cannot."""
        if microseconds is None:
            return self
        if not self.rep_delay_range_seconds:
            raise InputError(f"rep_delay_us: {self.name} does not let a job choose its rest")
        least, most = (round(seconds * 1e6, 3) for seconds in self.rep_delay_range_seconds)
        if not least <= microseconds <= most:
            raise InputError(
                f"rep_delay_us: {self.name} rests for {least:g} to {most:g} µs, and {microseconds:g} is outside that"
            )
        usual = self.usual_rep_delay_seconds or self.rep_delay_seconds
        return replace(self, rep_delay_seconds=microseconds / 1e6, usual_rep_delay_seconds=usual)

    def x_gate(self, qubit: int) -> Op:
        return Op("x", (qubit,)) if "x" in self.operations else Op("u3", (qubit,), angles=(pi, 0.0, pi))

    def fault_chance(self, ops: Sequence[Op]) -> float:
        """The chance that any initial state, gate, reset or measurement of a shot errs."""
        acting = used_qubits(op for op in ops if op.gate not in TIMING_OPS)
        well_prepared = prod(1 - self.qubits[qubit].init_error for qubit in acting)
        return 1 - well_prepared * prod(1 - self.gate(op).error for op in ops)

    def lacks(self, ops: Sequence[Op]) -> list[str]:
        """The features that a logical circuit needs and this device does not have."""
        needs = {"reset": any(op.gate == "reset" for op in ops), "if_else": has_conditions(ops)}
        return [feature for feature, needed in needs.items() if needed and feature not in self.operations]


def device_from(name: str, configuration: Mapping[str, Any], properties: Mapping[str, Any]) -> Device:
    """Build a device from IBM's configuration and properties, as `to_dict()` or their JSON gives them."""
    operations = {*configuration["basis_gates"], *configuration.get("supported_instructions", ("reset",)), "measure"}
    native = {*configuration["basis_gates"], *operations & {"measure_2", "reset"}} - {"id", "rx", "rzz"}
    figures = [_figures(entries) for entries in properties["qubits"]]
    working = {qubit for qubit, values in enumerate(figures) if values.get("operational", 1)}
    gates: dict[tuple[str, tuple[int, ...]], Gate] = {
        ("reset", (qubit,)): Gate("reset", (qubit,)) for qubit in sorted(working) if "reset" in native
    }
    for entry in properties["gates"]:
        values, on = _figures(entry["parameters"]), tuple(map(int, entry["qubits"]))
        gate = entry["gate"] if entry["gate"] in native else _OLDER_NAMES.get(entry["gate"], "")
        if gate in native and values.get("operational", 1) and working.issuperset(on):
            gates[gate, on] = Gate(gate, on, values.get("gate_error", 0), values.get("gate_length", 0))

    qubits = []
    positions = configuration.get("coords") or ()
    for qubit, values in enumerate(figures):
        error = values.get("readout_error", 0.0)
        if qubit in working:
            gates["measure", (qubit,)] = Gate("measure", (qubit,), error, values.get("readout_length", 0.0))
        readout_errors = values.get("prob_meas1_prep0", error), values.get("prob_meas0_prep1", error)
        position = (positions[qubit][0], positions[qubit][1]) if len(positions) == len(figures) else None
        qubits.append(
            Qubit(values.get("T1"), values.get("T2"), readout_errors, position, values.get("init_error", 0.0))
        )
    grid = configuration.get("timing_constraints") or {}
    delay_step = lcm(grid.get("pulse_alignment", 1), grid.get("acquire_alignment", 1)) * (configuration.get("dt") or 1)
    rests = configuration.get("dynamic_reprate_enabled") and configuration.get("rep_delay_range")
    return Device(
        name=name,
        calibrated=str(properties["last_update_date"])[:10],
        operations=tuple(sorted(native | operations & {"measure", "if_else"})),
        rep_delay_seconds=round((configuration.get("default_rep_delay") or _DEFAULT_REP_DELAY_MICROSECONDS) * 1e-6, 9),
        qubits=tuple(qubits),
        gates=tuple(gates.values()),
        dt_seconds=configuration["dt"] * TIME_UNITS["ns"] if configuration.get("dt") else None,
        delay_step_seconds=round(delay_step * 1e-9, 20),
        rep_delay_range_seconds=(round(rests[0] * 1e-6, 9), round(rests[1] * 1e-6, 9)) if rests else None,
    )


@lru_cache
def unit_named(written: str) -> str:
    """A unit as `TIME_UNITS` and `ERROR_UNITS` spell it. A wrong encoding turns µ into "?" or into other letters."""
    unit = re.sub(r"sec(ond)?s?$", "s", written.strip().lower().removeprefix("in "))
    unit = re.sub(r"^(micro|\?+|[^\0-\x7f]+)(?=s$)", "u", unit)
    return {"millis": "ms", "nanos": "ns", "picos": "ps", "percent": "%", "pct": "%"}.get(unit, unit)


def _figures(entries: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """IBM's list of named values as a dict, with times in seconds and errors as fractions."""
    figures = {}
    for entry in entries:
        name, value, unit = entry["name"], entry["value"], unit_named(entry.get("unit") or "")
        if value is None:
            continue
        if name in _TIMES and not unit and float(value) < _LONGEST_SECONDS:
            unit = "s"
        if name in _TIMES or name in _ERRORS:
            units = TIME_UNITS if name in _TIMES else ERROR_UNITS
            if unit not in units:
                raise UnknownUnit(f"{name} has the unknown unit {quoted(unit)}" if unit else f"{name} has no unit")
            value = float(value) * units[unit]
        figures[name] = float(value) if name == "operational" else value
    return figures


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
    # No published calibration has a precession, so a day without one says nothing about it.
    probed = next((day for day in days if day.precession_hz or day.precession_spread_hz), days[0])
    return days[0]._replace(
        t1_seconds=_typical(day.t1_seconds for day in days) or None,
        t2_seconds=_typical(day.t2_seconds for day in days) or None,
        readout_errors=(of_zero, of_one),
        init_error=_typical(day.init_error for day in days),
        precession_hz=probed.precession_hz,
        precession_spread_hz=probed.precession_spread_hz,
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
            precession_hz=qubit.precession_hz * sqrt(factor),  # an error grows as the square of its angle
            precession_spread_hz=qubit.precession_spread_hz * sqrt(factor),
        )
        for qubit in device.qubits
    )
    gates = (
        gate if gate.error >= 1 else gate._replace(error=scale_error(gate.error, len(gate.qubits)))
        for gate in device.gates
    )
    return replace(device, qubits=tuple(qubits), gates=tuple(gates))

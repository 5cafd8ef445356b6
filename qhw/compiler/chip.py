"""A device as placement sees it: the qubits and couplers worth using, and what each use costs."""

from collections.abc import Collection
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.compiler.topology import Topology
from qhw.devices.device import Device

_DEAD = 0.25
"""A gate that errs this often is treated as absent. IBM marks a dead one with an error of 1."""

DECAY_WEIGHT = 0.3
"""What an error from idling counts for, beside one from a gate. Most are dephasing, which many measurements cannot see.

In simulation any weight from 0.3 to 1 gives about as few impossible shots. The lowest gives up least elsewhere.
"""

Floats = NDArray[np.float64]


class Costs(NamedTuple):
    """What each use of each qubit costs. A cost is -log(1 - error), so costs add where chances of success multiply."""

    mid_circuit: Floats  # a measurement
    terminal: Floats  # a measurement, or a reset
    pulses: Floats
    idle: Floats  # a second
    couplers: Floats  # by both qubits
    start: Floats


class Durations(NamedTuple):
    """Typical seconds for each kind of op, to time a circuit before its qubits are chosen."""

    mid_circuit: float
    terminal: float
    cnot: float


class Chip:
    """The working part of a device, less the qubits to `avoid`."""

    def __init__(self, device: Device, *, avoid: Collection[int] = (), measure_2: bool = True) -> None:
        self.device = device
        pulse_name = "sx" if "sx" in device.operations else "u2"
        terminal, short, pulse = (_errors(device, name) for name in ("measure", "measure_2", pulse_name))
        # For each qubit, whether a mid-circuit measurement should be IBM's `measure_2` rather than `measure`.
        self.uses_measure_2 = [measure_2 and bool(better) for better in short < terminal]
        mid_circuit = np.where(self.uses_measure_2, short, terminal)
        start = np.array([qubit.init_error for qubit in device.qubits])

        unfit = {*avoid, *np.flatnonzero(np.max([terminal, pulse, start], axis=0) >= _DEAD).tolist()}
        for gate in device.gates:
            if len(gate.qubits) == 1 and gate.error >= _DEAD and gate.name not in ("measure_2", "reset"):
                unfit.add(gate.qubits[0])
        couplers = np.zeros((len(device.qubits), len(device.qubits)))
        neighbours: list[list[int]] = [[] for _ in device.qubits]
        for (a, b), gate in sorted(device.couplers.items()):
            if gate.error < _DEAD and unfit.isdisjoint((a, b)):
                couplers[a, b] = gate.error
                neighbours[a].append(b)
        self.usable = [qubit for qubit in range(len(device.qubits)) if qubit not in unfit]
        self.topology = Topology(tuple(self.usable), tuple(map(tuple, neighbours)))

        self.durations = Durations(
            mid_circuit=_typical_seconds(device, ["measure_2" if any(self.uses_measure_2) else "measure"]),
            terminal=_typical_seconds(device, ["measure"]),
            cnot=_typical_seconds(device, ["cz", "ecr", "cx"]) + _typical_seconds(device, [pulse_name]),
        )
        relaxation = _rates([qubit.t1_seconds for qubit in device.qubits])
        dephasing = np.maximum(_rates([qubit.t2_seconds for qubit in device.qubits]), relaxation / 2)
        # The error of precession grows faster than the time, so its rate is taken over a measurement's length.
        wait = self.durations.terminal
        precession = np.array([qubit.precession_error(wait) / wait if wait else 0.0 for qubit in device.qubits])
        self.costs = Costs(
            mid_circuit=_cost(mid_circuit),
            terminal=_cost(terminal),
            pulses=_cost(pulse),
            idle=DECAY_WEIGHT * (relaxation / 4 + dephasing / 2 + precession),  # the rate of X, Y and Z together
            couplers=_cost(couplers),
            start=_cost(start),
        )


def _errors(device: Device, name: str) -> Floats:
    gates = (device.gate_table.get((name, (qubit,))) for qubit in range(len(device.qubits)))
    return np.array([gate.error if gate else 1.0 for gate in gates])


def _cost(errors: Floats) -> Floats:
    return -np.log1p(-np.minimum(errors, _DEAD))


def _rates(lifetimes: list[float | None]) -> Floats:
    """A qubit whose lifetime IBM could not measure is seldom a good one, so it gets the worst rate of the others."""
    worst = max((1 / seconds for seconds in lifetimes if seconds), default=0.0)
    return np.array([1 / seconds if seconds else worst for seconds in lifetimes])


def _typical_seconds(device: Device, names: Collection[str]) -> float:
    return median([gate.seconds for gate in device.gates if gate.name in names] or [0.0])

"""What a run measured of its device, as changes to a published calibration."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from qhw.devices.device import Device, Qubit


class Adjustment(NamedTuple):
    """One figure that a measurement has moved.

    `figure` is a gate's name for its error, or else readout_0, readout_1, dephasing (1 / T2), precession or spread.
    """

    figure: str
    qubits: tuple[int, ...]
    published: float
    measured: float

    def apply(self, today: float) -> float:
        """The device may have been calibrated again since, so a figure that has got worse meanwhile stays worse."""
        if abs(self.measured) > abs(self.published):
            return max(today, self.measured, key=abs)
        return today * self.measured / self.published


@dataclass(frozen=True)
class Measured:
    """What later runs take from a probe, or from another run that measured its qubits."""

    run: str
    adjustments: tuple[Adjustment, ...] = ()
    suspects: tuple[int, ...] = ()
    failed: tuple[str, ...] = ()  # the checks
    has_precession: bool = False  # whether it was looked for, even if none was found

    @property
    def is_misordered(self) -> bool:
        """Whether the bits came in a wrong order, which leaves nothing else that was measured worth trusting."""
        return "bit_order" in self.failed

    def apply(self, device: Device) -> Device:
        """The calibration with these figures. A dead gate stays dead."""
        moved: dict[tuple[int, ...], dict[str, Adjustment]] = defaultdict(dict)
        for each in self.adjustments:
            moved[each.qubits][each.figure] = each
        qubits = [_adjust(qubit, moved[number,]) for number, qubit in enumerate(device.qubits)]
        gates = []
        for gate in device.gates:
            own, error = moved[gate.qubits], device.gate_table[gate.name, gate.qubits].error
            if error < 1 and gate.name in own:
                gate = gate._replace(error=own[gate.name].apply(error))
            elif error < 1 and gate.name == "measure" and own.keys() & {"readout_0", "readout_1"}:
                gate = gate._replace(error=sum(qubits[gate.qubits[0]].readout_errors) / 2)
            gates.append(gate)
        return replace(device, qubits=tuple(qubits), gates=tuple(gates), measured=self)


def _adjust(qubit: Qubit, moved: dict[str, Adjustment]) -> Qubit:
    def figure(name: str, today: float) -> float:
        return moved[name].apply(today) if name in moved else today

    if "dephasing" in moved:
        rate = figure("dephasing", 1 / qubit.t2_seconds if qubit.t2_seconds else 0.0)
        qubit = qubit._replace(t2_seconds=1 / rate if rate else None)
    return qubit._replace(
        readout_errors=(figure("readout_0", qubit.readout_errors[0]), figure("readout_1", qubit.readout_errors[1])),
        precession_hz=figure("precession", qubit.precession_hz),
        precession_spread_hz=figure("spread", qubit.precession_spread_hz),
    )

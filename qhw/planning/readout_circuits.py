"""The circuits that measure readout errors for `mitigate`: prepare 0 or 1, and measure as the games do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import NamedTuple

from qhw.devices.device import Device
from qhw.planning.plan import Slot
from qhw.planning.twirling import x_gate
from qhw.program.ops import CLOSING, Op


class Readout(NamedTuple):
    """One kind of measurement on one qubit. `measure_2` has errors of its own."""

    qubit: int
    gate: str


def readout_circuits(slots: Iterable[Slot], device: Device) -> list[tuple[Op, ...]]:
    """Two circuits, or four if some qubit is measured in both ways. Qubits are prepared in 0 and 1 by turns."""
    gates_on: dict[int, list[str]] = defaultdict(list)
    for qubit, gate in sorted({(op.qubits[0], op.gate) for slot in slots for op in slot.ops if op.bit is not None}):
        gates_on[qubit].append(gate)
    circuits = []
    for gates in zip_longest(*gates_on.values()):
        readouts = [Readout(qubit, gate) for qubit, gate in zip(gates_on, gates, strict=True) if gate]
        for first in (0, 1):
            flips = [x_gate(readout.qubit, device) for readout in readouts[first::2]]
            # A qubit must end with plain `measure`, so one follows each `measure_2`. Its outcome is not used.
            closing = [Readout(qubit, "measure") for qubit, gate in readouts if gate != "measure"]
            measurements = [Op(gate, (qubit,), CLOSING, bit) for bit, (qubit, gate) in enumerate(readouts + closing)]
            circuits.append((*flips, *measurements))
    return circuits


def prepared_values(slot: Slot) -> Iterator[tuple[int, Readout, int]]:
    """For each qubit of such a circuit: the bit of its first measurement, that measurement, and the value prepared."""
    flipped = {op.qubits[0] for op in slot.ops if op.bit is None}
    measured = set()
    for op in slot.ops:
        if op.bit is not None and (qubit := op.qubits[0]) not in measured:
            measured.add(qubit)
            yield op.bit, Readout(qubit, op.gate), int(qubit in flipped)

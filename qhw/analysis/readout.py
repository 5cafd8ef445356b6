"""Readout errors: as a run measured them, or as its calibration published them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from qhw.backends.noise import readout_errors_of
from qhw.devices.device import Device
from qhw.planning.plan import READOUT, Chunk, Plan
from qhw.planning.readout_circuits import Readout, prepared_values
from qhw.planning.simulating import twirled_device
from qhw.program.bits import chunk_sizes
from qhw.program.ops import Op, bit_count
from qhw.store.store import Store


class Confusion(NamedTuple):
    """How often a 0 is measured as 1, and a 1 as 0. `shots` are behind each figure, or 0 if it was published."""

    errors: tuple[float, float]
    shots: int = 0


Confusions = Mapping[Readout, Confusion]


def has_readout_circuits(plan: Plan) -> bool:
    return any(circuit[0].game == READOUT for circuit in plan.circuits)


def measured_confusions(plan: Plan, store: Store, jobs: Iterable[int]) -> dict[Readout, Confusion]:
    """Pooled over some collected jobs."""
    wrong: dict[Readout, Counter[int]] = defaultdict(Counter)
    taken: dict[Readout, Counter[int]] = defaultdict(Counter)
    for job in (plan.jobs[number] for number in jobs):
        for slot in (slot for slot in plan.slots_of(job) if slot.game == READOUT):
            for number, shots in enumerate(chunk_sizes(slot.shots[job.repeat])):
                chunk = Chunk(READOUT, slot.part, job.repeat, number)
                ones = store.shots(plan.run, chunk, width=bit_count(slot.ops))[:shots].sum(axis=0).tolist()
                for bit, readout, prepared in prepared_values(slot):
                    wrong[readout][prepared] += shots - ones[bit] if prepared else ones[bit]
                    taken[readout][prepared] += shots
    return {
        readout: Confusion((wrong[readout][0] / shots[0], wrong[readout][1] / shots[1]), shots[0])
        for readout, shots in sorted(taken.items())
    }


def published_confusions(plan: Plan, device: Device) -> dict[Readout, Confusion]:
    """Those of the measurements that the plan takes, made even if it is twirled."""
    device = twirled_device(device) if plan.variants > 1 else device
    readouts = {Readout(op.qubits[0], op.gate) for slot in plan.slots for op in slot.ops if op.bit is not None}
    return {each: Confusion(readout_errors_of(Op(each.gate, (each.qubit,)), device)) for each in sorted(readouts)}


def with_confusions(device: Device, measured: Confusions) -> Device:
    """The calibration with measured readout errors in place of the published ones. `measure_2` gets their mean."""
    qubits, gates = list(device.qubits), []
    for gate in device.gates:
        if confusion := measured.get(Readout(gate.qubits[0], gate.name)):
            gate = gate._replace(error=sum(confusion.errors) / 2)
            if gate.name == "measure":
                qubits[gate.qubits[0]] = qubits[gate.qubits[0]]._replace(readout_errors=confusion.errors)
        gates.append(gate)
    return replace(device, qubits=tuple(qubits), gates=tuple(gates))

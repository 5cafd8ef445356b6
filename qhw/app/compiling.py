"""What `qhw compile` makes: each game's circuits for Qiskit. Importing this imports Qiskit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

from qhw.backends.qiskit_backend.handles import is_qiskit_backend
from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.planning.placement import place_on_device
from qhw.planning.plan import Slot
from qhw.planning.planner import new_plan, renaming_notes, validate_routing
from qhw.program.bits import ones
from qhw.program.circuits import REGISTER, to_qiskit
from qhw.program.ops import CLOSING, Op
from qhw.program.parts import Program


class CompiledCircuit(NamedTuple):
    """One of a game's circuits, with the legend that says what each of its bits means."""

    name: str  # the game's, and the branch's number where guards make several circuits
    circuit: QuantumCircuit
    legend: dict[str, Any]
    ops: tuple[Op, ...]
    wires: Sequence[str]


def compile_circuits(programs: Sequence[Program], config: Config, runner: Runner) -> Iterator[CompiledCircuit]:
    """Yield each game's logical circuits or, if the backend is a device, those that it would run unpacked."""
    calibrations = runner.calibrations(programs, config)
    device = calibrations.current if calibrations else None
    plan = new_plan(programs, config)
    slots = [Slot(g, p, (1,), part.ops) for g, each in enumerate(plan.programs) for p, part in enumerate(each.parts)]
    placed: dict[tuple[int, int], Slot] = {}
    if calibrations:
        alone, earlier = config.model_copy(update={"pack": 1}), runner.earlier_plan(config)
        measured = [slot for slot in slots if plan.programs[slot.game].parts[slot.part].width]
        circuits = place_on_device(plan, measured, alone, calibrations, earlier=earlier)
        placed = {(slot.game, slot.part): slot for circuit in circuits for slot in circuit}
        validate_routing(plan, placed.values(), calibrations.current)
    for slot in (placed.get((slot.game, slot.part), slot) for slot in slots):
        program = plan.programs[slot.game]
        name = program.game.name
        if len(program.parts) > 1:
            name += f"-branch-{slot.part + 1}"
        wires = [f"qubit {qubit}" for qubit in range(len(device.qubits))] if device else program.parts[slot.part].wires
        if is_qiskit_backend(config.backend):
            circuit = runner.qiskit_provider(config).to_qiskit(slot.ops)
        else:
            circuit = to_qiskit(slot.ops, qubits=len(wires))
        circuit.name = name
        notes = list(program.notes)
        if device:
            notes += renaming_notes([program])
        legend = _legend(program, slot) | {"device": device.name if device else None, "notes": notes}
        yield CompiledCircuit(name, circuit, legend, slot.ops, wires)


def _legend(program: Program, slot: Slot) -> dict[str, Any]:
    part = program.parts[slot.part]
    qubits = {op.bit: op.qubits[0] for op in slot.ops}
    corrections, recorded, branch = dict(part.corrections), dict(part.recorded), dict(part.branch)
    bits = [
        {
            "bit": bit,
            "move": None if measurement.move == CLOSING else measurement.move,
            "square": measurement.square,
            "qubit": qubits[bit],
            "correction": list(ones(corrections.get(bit, 0))),
            "recorded": recorded.get(bit),
            "branch": branch.get(bit),
            "repeats": measurement.repeats,
        }
        for bit, measurement in enumerate(part.measurements)
    ]
    return {"format": 1, "game": program.game.name, "register": REGISTER, "weight": str(part.weight), "bits": bits}

"""What `qhw compile` makes: each game's circuits, for Qiskit or as drawings. Importing this imports Qiskit."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, qpy
from qiskit.transpiler import Layout, TranspileLayout

from qhw._util.advice import option
from qhw._util.text import file_stems, quoted
from qhw.backends.qiskit_backend.handles import is_qiskit_backend
from qhw.config import Config
from qhw.devices.echo import add_echoes
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.files.game_files import BITS_SUFFIX
from qhw.files.writing import write_atomically, write_text
from qhw.games import rules_named
from qhw.planning.placement import place_on_device
from qhw.planning.plan import Slot
from qhw.planning.planner import new_plan, renaming_notes, validate_routing
from qhw.program.bits import ones
from qhw.program.circuits import REGISTER, labelled_circuit, to_qasm, to_qiskit, with_bits_at
from qhw.program.ops import CLOSING, Op, used_qubits
from qhw.program.parts import Program

_EXTENSIONS = {"qasm": "qasm", "qpy": "qpy", "text": "txt", "png": "png"}
_MOST_DRAWN_OPS = 1_500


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
        alone, earlier = config.model_copy(update={"pack": 1, "copies": 1}), runner.earlier_plan(config)
        measured = [slot for slot in slots if plan.part_of(slot).width]
        circuits = place_on_device(replace(plan, config=alone), measured, calibrations, earlier=earlier)
        placed = {(slot.game, slot.part): slot for circuit in circuits for slot in circuit}
        validate_routing(plan, placed.values(), calibrations.current)
    for slot in (placed.get((slot.game, slot.part), slot) for slot in slots):
        program = plan.programs[slot.game]
        name = program.game.name
        if len(program.parts) > 1:
            name += f"-branch-{slot.part + 1}"
        wires = [f"qubit {qubit}" for qubit in range(len(device.qubits))] if device else program.parts[slot.part].wires
        ops = (
            add_echoes(slot.ops, used_qubits(slot.ops), device) if device and config.dynamical_decoupling else slot.ops
        )
        if is_qiskit_backend(config.backend):
            circuit = runner.qiskit_provider(config).to_qiskit(ops)
        else:
            circuit = to_qiskit(ops, qubits=len(wires), dt=device.dt_seconds if device else None)
        part = program.parts[slot.part]
        places: Sequence[int] = range(part.width)
        if own := rules_named(program.game.rules).own_bits(part):  # so that `reconcile` need not ask whose circuit ran
            places = own.places(part.width)
            circuit = with_bits_at(circuit, places, width=own.width)
        circuit.name = name
        if part.pinned and (device or not part.spare_wires):  # with a layout, Qiskit writes its qubits as $0, $1, ...
            circuit._layout = TranspileLayout(
                Layout.from_qubit_list(circuit.qubits), {qubit: index for index, qubit in enumerate(circuit.qubits)}
            )
        notes = list(program.notes)
        if device:
            notes += renaming_notes([program])
        legend = _legend(program, slot, places) | {"device": device.name if device else None, "notes": notes}
        yield CompiledCircuit(name, circuit, legend, tuple(ops), wires)


def _legend(program: Program, slot: Slot, places: Sequence[int]) -> dict[str, Any]:
    part = program.parts[slot.part]
    qubits = {op.bit: op.qubits[0] for op in slot.ops}
    corrections, recorded, branch = dict(part.corrections), dict(part.recorded), dict(part.branch)
    bits = [
        {
            "bit": places[bit],
            "move": None if measurement.move == CLOSING else measurement.move,
            "square": measurement.square,
            "qubit": qubits[bit],
            "correction": list(ones(corrections.get(bit, 0))),
            "recorded": recorded.get(bit),
            "branch": branch.get(bit),
            "repeats": None if measurement.repeats is None else places[measurement.repeats],
        }
        for bit, measurement in enumerate(part.measurements)
    ]
    return {"format": 1, "game": program.game.name, "register": REGISTER, "weight": str(part.weight), "bits": bits}


def write_circuits(circuits: Sequence[CompiledCircuit], folder: Path, form: str) -> list[Path]:
    """Write each circuit in the format `form`, with the legend of its bits beside it. Return the circuits' paths."""
    for each in circuits:
        if form == "png" and len(each.ops) > _MOST_DRAWN_OPS:
            raise InputError(
                f"{quoted(each.name)} has over {_MOST_DRAWN_OPS:,} operations, too many to draw; "
                f"use {option('format', 'text')}"
            )
    paths = []
    for stem, each in zip(file_stems(each.name for each in circuits), circuits, strict=True):
        paths.append(folder / f"{stem}.{_EXTENSIONS[form]}")
        _write(each, paths[-1], form)
        write_text(folder / f"{stem}{BITS_SUFFIX}", _legend_text(each.legend))
    return paths


def _write(compiled: CompiledCircuit, path: Path, form: str) -> None:
    circuit = compiled.circuit
    if form == "qasm":
        write_text(path, to_qasm(circuit))
    elif form == "text":
        write_text(path, f"{_for_drawing(compiled).draw('text', fold=120)}\n")
    elif form == "qpy":
        with write_atomically(path) as scratch, scratch.open("wb") as file:
            qpy.dump(circuit, file)
    else:
        from matplotlib import pyplot

        pyplot.switch_backend("agg")
        figure = _for_drawing(compiled).draw("mpl", fold=32) if compiled.ops else pyplot.figure()
        with write_atomically(path) as scratch:
            figure.savefig(scratch, bbox_inches="tight", dpi=100)
        pyplot.close(figure)


def _for_drawing(compiled: CompiledCircuit) -> QuantumCircuit:
    is_physical = compiled.legend["device"] or compiled.circuit.layout
    qubits = used_qubits(compiled.ops) if is_physical else range(len(compiled.wires))
    # Qiskit draws `measure_2` as a box over every wire down to its bit, so draw a plain `measure` instead.
    ops = [op._replace(gate=op.gate.removesuffix("_2")) for op in compiled.ops]
    circuit = labelled_circuit(ops, {qubit: compiled.wires[qubit] for qubit in qubits})
    places = [each["bit"] for each in compiled.legend["bits"]]
    return with_bits_at(circuit, places, width=compiled.circuit.num_clbits) if places else circuit


def _legend_text(legend: dict[str, Any]) -> str:
    """JSON with a line for each bit, so that it reads as a table."""
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in legend.items() if key != "bits")
    return "{\n" + head + ' "bits": [\n' + ",\n".join(f"  {json.dumps(bit)}" for bit in legend["bits"]) + "\n ]\n}\n"

"""What `qhw compile` makes: each game's circuits for Qiskit, and files of them. Importing this imports Qiskit."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit.classical import types

from qhw.config import Config
from qhw.errors import InputError
from qhw.files.game_files import BITS_SUFFIX
from qhw.files.writing import replacing, write_text
from qhw.program.bits import ones
from qhw.program.circuits import REGISTER, to_qiskit
from qhw.program.ops import CLOSING
from qhw.program.parts import Program
from qhw.runs.plan import Slot
from qhw.runs.planner import check_routing, new_plan, on_device, renaming_notes
from qhw.runs.runner import Runner
from qhw.text import file_stems, quoted

EXTENSIONS = {"qasm": "qasm", "qpy": "qpy", "text": "txt", "png": "png"}
_MOST_DRAWN_OPS = 1_500
_DEFCALS = {"measure_2": qasm3.DefcalInstruction("measure_2", 0, 1, types.Bool())}


class CompiledCircuit(NamedTuple):
    name: str  # the game's, and the branch's number where guards make several circuits
    circuit: QuantumCircuit
    legend: dict[str, Any]


def compiled_circuits(programs: Sequence[Program], config: Config, runner: Runner) -> Iterator[CompiledCircuit]:
    """The logical circuits or, for a device, the one that it would run for each part alone."""
    device = runner.device(programs, config)
    plan = new_plan(programs, config)
    slots = [Slot(g, p, (1,), part.ops) for g, each in enumerate(plan.programs) for p, part in enumerate(each.parts)]
    placed: dict[tuple[int, int], Slot] = {}
    if device:
        alone, earlier = config.model_copy(update={"pack": 1}), runner.earlier_plan(config)
        measured = [slot for slot in slots if plan.programs[slot.game].parts[slot.part].width]
        circuits = on_device(plan, measured, alone, device, earlier=earlier)
        placed = {(slot.game, slot.part): slot for circuit in circuits for slot in circuit}
        check_routing(plan, placed.values(), device)
    for slot in (placed.get((slot.game, slot.part), slot) for slot in slots):
        program = plan.programs[slot.game]
        name = program.game.name + (f"-branch-{slot.part + 1}" if len(program.parts) > 1 else "")
        circuit = to_qiskit(slot.ops, qubits=len(device.qubits) if device else program.parts[slot.part].qubits)
        circuit.name = name
        notes = [*program.notes, *(renaming_notes([program]) if device else ())]
        yield CompiledCircuit(
            name, circuit, _legend(program, slot) | {"device": device and device.name, "notes": notes}
        )


def write_circuits(circuits: Sequence[CompiledCircuit], folder: Path, form: str) -> list[Path]:
    for name, circuit, _ in circuits:
        if form == "png" and len(circuit) > _MOST_DRAWN_OPS:
            raise InputError(
                f"{quoted(name)} has over {_MOST_DRAWN_OPS:,} operations, too many to draw; use --format text"
            )
    paths = []
    for stem, (_, circuit, legend) in zip(file_stems(each.name for each in circuits), circuits, strict=True):
        paths.append(folder / f"{stem}.{EXTENSIONS[form]}")
        _write(circuit, paths[-1], form, idle_wires=not legend["device"])
        write_text(folder / f"{stem}{BITS_SUFFIX}", _legend_text(legend))
    return paths


def _write(circuit: QuantumCircuit, path: Path, form: str, *, idle_wires: bool) -> None:
    if form == "qasm":
        write_text(
            path, qasm3.dumps(circuit, implicit_defcals=_DEFCALS if "measure_2" in circuit.count_ops() else None)
        )
    elif form == "text":
        write_text(path, f"{circuit.draw('text', fold=120, idle_wires=idle_wires)}\n")
    elif form == "qpy":
        with replacing(path) as scratch, scratch.open("wb") as file:
            qpy.dump(circuit, file)
    else:
        from matplotlib import pyplot

        pyplot.switch_backend("agg")
        figure = circuit.draw("mpl", fold=32, idle_wires=idle_wires) if circuit.num_qubits else pyplot.figure()
        with replacing(path) as scratch:
            figure.savefig(scratch, bbox_inches="tight", dpi=100)
        pyplot.close(figure)


def _legend(program: Program, slot: Slot) -> dict[str, Any]:
    part = program.parts[slot.part]
    qubits = {op.bit: op.qubits[0] for op in slot.ops}
    corrections, recorded, branch = dict(part.corrections), dict(part.recorded), dict(part.branch)
    bits = [
        {
            "bit": bit,
            "move": None if reading.move == CLOSING else reading.move,
            "square": reading.square,
            "qubit": qubits[bit],
            "correction": list(ones(corrections.get(bit, 0))),
            "recorded": recorded.get(bit),
            "branch": branch.get(bit),
            "repeats": reading.repeats,
        }
        for bit, reading in enumerate(part.readings)
    ]
    return {"format": 1, "game": program.game.name, "register": REGISTER, "weight": str(part.weight), "bits": bits}


def _legend_text(legend: dict[str, Any]) -> str:
    """JSON with a line for each bit, so that it reads as a table."""
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in legend.items() if key != "bits")
    return "{\n" + head + ' "bits": [\n' + ",\n".join(f"  {json.dumps(bit)}" for bit in legend["bits"]) + "\n ]\n}\n"

"""Writing compiled circuits: for Qiskit to read, or as drawings for people."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit.classical import types

from qhw._util.advice import option
from qhw._util.text import file_stems, quoted
from qhw.app.compiling import CompiledCircuit
from qhw.errors import InputError
from qhw.files.game_files import BITS_SUFFIX
from qhw.files.writing import write_atomically, write_text
from qhw.program.circuits import labelled_circuit
from qhw.program.ops import used_qubits

_EXTENSIONS = {"qasm": "qasm", "qpy": "qpy", "text": "txt", "png": "png"}
_MOST_DRAWN_OPS = 1_500
_DEFCALS = {"measure_2": qasm3.DefcalInstruction("measure_2", 0, 1, types.Bool())}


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
        write_text(
            path, qasm3.dumps(circuit, implicit_defcals=_DEFCALS if "measure_2" in circuit.count_ops() else None)
        )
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
    qubits = used_qubits(compiled.ops) if compiled.legend["device"] else range(len(compiled.wires))
    # Qiskit draws `measure_2` as a box over every wire down to its bit, so draw a plain `measure` instead.
    ops = [op._replace(gate=op.gate.removesuffix("_2")) for op in compiled.ops]
    return labelled_circuit(ops, {qubit: compiled.wires[qubit] for qubit in qubits})


def _legend_text(legend: dict[str, Any]) -> str:
    """JSON with a line for each bit, so that it reads as a table."""
    head = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in legend.items() if key != "bits")
    return "{\n" + head + ' "bits": [\n' + ",\n".join(f"  {json.dumps(bit)}" for bit in legend["bits"]) + "\n ]\n}\n"

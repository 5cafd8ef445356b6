"""Diagrams of logical circuits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import degrees
from typing import NamedTuple

from qhw.program.gates import GateType, type_of
from qhw.program.ops import CLOSING, TIMING_OPS, Op, used_qubits
from qhw.report.draw.drawing import (
    INK,
    MUTED,
    OBSERVED,
    PAPER,
    PREDICTED,
    SMALL,
    Box,
    Dot,
    Drawing,
    Label,
    Lines,
    text_width,
)

_MOST_OPS = 600
_COLUMN, _ROW = 30, 32
_PAPER_WIDTH = 690
_NOTE = (
    "Time runs from left to right, and the numbers on top are the moves. A lettered box is a gate, M is a measurement "
    "and |0> a reset. A dot joined to a plus is a CNOT, and two joined crosses are a swap."
)


class _Placed(NamedTuple):
    op: Op
    column: int
    starts_move: bool


def circuit_drawing(ops: Sequence[Op], names: Sequence[str], *, name: str, title: str) -> Drawing:
    """A circuit diagram, in which each move starts a new column under its number. A long one also comes in strips."""
    if len(ops) > _MOST_OPS:
        ops, title = ops[:_MOST_OPS], f"{title}, its first {_MOST_OPS} operations"
    wires = {qubit: names[qubit] for qubit in used_qubits(ops)}
    placed = _place(ops, list(wires))
    columns = range(1 + max(each.column for each in placed))
    circuit = _draw_columns(placed, wires, columns, name=name, title=title)
    circuit.note = _NOTE
    if any(len(op.qubits) > 1 and op.gate not in ("cx", "swap") for op in ops):
        circuit.note += " Joined dots alone are a CZ, and otherwise a dot controls the gate that it is joined to."
    if any(map(_angles_text, ops)):
        circuit.note += " A rotation has its angle beside it."
    if any(op.gate in TIMING_OPS for op in ops):
        circuit.note += " A grey bar is a barrier, and three dots are a delay."
    if any(op.when for op in ops):
        circuit.note += " An orange gate is applied only if earlier outcomes call for it."
    per_strip = int((_PAPER_WIDTH - _margin(wires)) // _COLUMN)
    if len(columns) > per_strip:
        circuit.strips = [
            _draw_columns(placed, wires, columns[start : start + per_strip], name=name, title=title)
            for start in columns[::per_strip]
        ]
    return circuit


def _place(ops: Sequence[Op], qubits: Sequence[int]) -> list[_Placed]:
    """Put each operation in the first column of its move where all the wires that it crosses are free."""
    placed = []
    first_free: dict[int, int] = defaultdict(int)
    move = move_column = 0
    for op in ops:
        starts_move = op.move != move
        if starts_move:
            move, move_column = op.move, max(first_free.values(), default=0)
        crossed = [qubit for qubit in qubits if min(op.qubits) <= qubit <= max(op.qubits)]
        awaited = qubits if op.when else crossed  # an `if` may depend on any measurement so far
        column = max(move_column, *(first_free[qubit] for qubit in awaited))
        first_free.update(dict.fromkeys(crossed, column + 1))
        placed.append(_Placed(op, column, starts_move))
    return placed


def _margin(wires: Mapping[int, str]) -> float:
    return 28 + max(map(text_width, wires.values()))


def _draw_columns(
    placed: Sequence[_Placed], wires: Mapping[int, str], columns: range, *, name: str, title: str
) -> Drawing:
    left = _margin(wires)
    y = {qubit: 40.0 + _ROW * row for row, qubit in enumerate(wires)}
    circuit = Drawing(name, title, left + _COLUMN * len(columns), 28 + _ROW * len(wires))
    circuit.add(Lines([[(left - 20, level), (circuit.width - 8, level)] for level in y.values()], "#b6bfcd"))
    circuit.add(*(Label(left - 26, y[qubit], text, SMALL, MUTED, "end") for qubit, text in wires.items()))
    for op, column, starts_move in placed:
        if column in columns:
            x = left + _COLUMN * (column - columns.start)
            if starts_move:
                circuit.add(Label(x, 12, "end" if op.move == CLOSING else str(op.move), SMALL, MUTED))
            _draw_gate(circuit, op, x, [y[qubit] for qubit in op.qubits])
    return circuit


def _draw_gate(circuit: Drawing, op: Op, x: float, ys: list[float]) -> None:
    if op.gate == "barrier":
        circuit.add(Lines([[(x, y - 11), (x, y + 11)] for y in ys], MUTED, 2))
        return
    colour = PREDICTED if op.when else OBSERVED
    gate = GateType(op.gate.upper(), None) if op.gate.endswith("?") else type_of(op)  # "z?" stands for a hidden gate
    if len(ys) > 1:
        circuit.add(Lines([[(x, min(ys)), (x, max(ys))]], colour, 1.5))
    circuit.add(*(Dot(x, y, 4, colour) for y in ys[: gate.controls]))
    for y in ys[gate.controls :]:
        if op.gate in ("swap", "cswap"):
            circuit.add(Lines([[(x - 5, y - tilt), (x + 5, y + tilt)] for tilt in (5, -5)], colour, 2))
        elif op.gate in ("cx", "ccx"):
            circuit.add(Dot(x, y, 9, colour), Lines([[(x - 5, y), (x + 5, y)], [(x, y - 5), (x, y + 5)]], PAPER, 1.5))
        elif op.gate in ("cz", "ccz"):
            circuit.add(Dot(x, y, 4, colour))
        else:
            size = 11 if len(gate.symbol) < 3 or op.gate == "reset" else 9
            fill = INK if gate.measures else MUTED if op.gate == "reset" else colour
            circuit.add(Box(x - 11, y - 11, 22, 22, fill, radius=4), Label(x, y, gate.symbol, size, PAPER))
    if angles := _angles_text(op):
        level = ys[-1] - 15 if gate.controls and ys[-1] < ys[0] else max(ys) + 15  # clear of the line to a control
        circuit.add(Label(x, level, angles, 7.5, MUTED))


def _angles_text(op: Op) -> str:
    """A gate's one angle. Several would not fit under its box."""
    return f"{degrees(op.angles[0]):.3g}°" if len(op.angles) == 1 and op.gate not in TIMING_OPS else ""

"""Diagrams of logical circuits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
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
_COLUMN, _ROW, _TALL_ROW = 30, 32, 54  # a tall row has room for words both above and below a gate
_PAPER_WIDTH = 690
_NOTE = (
    "Time runs from left to right, and the numbers on top are the moves. A lettered box is a gate, M is a measurement "
    "and |0> a reset. A dot joined to a plus is a CNOT, and two joined crosses are a swap."
)


class _Placed(NamedTuple):
    op: Op
    column: int
    starts_move: bool
    above: str  # its condition, or the name by which conditions know its bit
    below: str  # its angles


def circuit_drawing(ops: Sequence[Op], names: Sequence[str], *, name: str, title: str) -> Drawing:
    """A circuit diagram, in which each move starts a new column under its number. A long one also comes in strips."""
    if len(ops) > _MOST_OPS:
        ops, title = ops[:_MOST_OPS], f"{title}, its first {_MOST_OPS} operations"
    wires = {qubit: names[qubit] for qubit in used_qubits(ops)}
    placed = _place(ops, list(wires))
    widths = dict.fromkeys(range(1 + max(each.column for each in placed)), float(_COLUMN))
    for each in placed:
        widths[each.column] = max(widths[each.column], *(6 + text_width(t, SMALL) for t in (each.above, each.below)))
    circuit = _draw_columns(placed, wires, widths, name=name, title=title)
    circuit.note = _NOTE
    if any(len(op.qubits) > 1 and op.gate not in ("cx", "swap") for op in ops):
        circuit.note += " Joined dots alone are a CZ, and otherwise a dot controls the gate that it is joined to."
    if any(map(_angles_text, ops)):
        circuit.note += " A rotation has its angles below it."
    if any(op.gate in TIMING_OPS for op in ops):
        circuit.note += " A grey bar is a barrier, and three dots are a delay."
    if any(op.when for op in ops):
        circuit.note += " An orange gate is applied only if the measurements named above it gave those values."
    if len(strips := _strips(widths, _PAPER_WIDTH - _margin(wires))) > 1:
        circuit.strips = [_draw_columns(placed, wires, strip, name=name, title=title) for strip in strips]
    return circuit


def _strips(widths: Mapping[int, float], room: float) -> list[dict[int, float]]:
    strips: list[dict[int, float]] = []
    for column, width in widths.items():
        if not strips or sum(strips[-1].values()) + width > room:
            strips.append({})
        strips[-1][column] = width
    return strips


def _place(ops: Sequence[Op], qubits: Sequence[int]) -> list[_Placed]:
    """Put each operation in the first column of its move where all the wires that it crosses are free."""
    placed = []
    first_free: dict[int, int] = defaultdict(int)
    move = move_column = 0
    tested = {bit for op in ops for bit, _ in op.when}
    number = {op.bit: n for n, op in enumerate((op for op in ops if op.bit in tested), 1)}
    for op in ops:
        starts_move = op.move != move
        if starts_move:
            move, move_column = op.move, max(first_free.values(), default=0)
        crossed = [qubit for qubit in qubits if min(op.qubits) <= qubit <= max(op.qubits)]
        awaited = qubits if op.when else crossed  # an `if` may depend on any measurement so far
        column = max(move_column, *(first_free[qubit] for qubit in awaited))
        first_free.update(dict.fromkeys(crossed, column + 1))
        terms = ", ".join(f"m{number.get(bit, '?')}={value}" for bit, value in op.when)
        above = f"if {terms}" if terms else f"m{number[op.bit]}" if op.bit in number else ""
        placed.append(_Placed(op, column, starts_move, above, _angles_text(op)))
    return placed


def _margin(wires: Mapping[int, str]) -> float:
    return 28 + max(map(text_width, wires.values()))


def _draw_columns(
    placed: Sequence[_Placed], wires: Mapping[int, str], widths: Mapping[int, float], *, name: str, title: str
) -> Drawing:
    """Draw the columns that have `widths`."""
    left, row_height = _margin(wires), _TALL_ROW if any(each.above or each.below for each in placed) else _ROW
    y = {qubit: 8.0 + row_height * row for row, qubit in enumerate(wires, 1)}
    ends = accumulate(widths.values())
    x = {column: left + end - (widths[column] + _COLUMN) / 2 for column, end in zip(widths, ends, strict=True)}
    circuit = Drawing(name, title, left + sum(widths.values()), 8 + row_height * (len(wires) + 0.625))
    circuit.add(Lines([[(left - 20, level), (circuit.width - 8, level)] for level in y.values()], "#b6bfcd"))
    circuit.add(*(Label(left - 26, y[qubit], text, SMALL, MUTED, "end") for qubit, text in wires.items()))
    for op, column, starts_move, above, below in placed:
        if column in widths:
            ys = [y[qubit] for qubit in op.qubits]
            if starts_move:
                circuit.add(Label(x[column], 12, "end" if op.move == CLOSING else str(op.move), SMALL, MUTED))
            _draw_gate(circuit, op, x[column], ys)
            words = (above, min(ys) - 20, INK), (below, max(ys) + 20, MUTED)
            circuit.add(*(Label(x[column], level, text, SMALL, colour) for text, level, colour in words if text))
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


def _angles_text(op: Op) -> str:
    return "" if op.gate in TIMING_OPS else ", ".join(f"{degrees(angle):.3g}°" for angle in op.angles)

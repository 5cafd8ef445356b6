"""Pictures of boards, of the chip, and of a circuit."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import ceil, cos, log, sin, sqrt, tau
from statistics import fmean

from qhw._util.text import percent
from qhw.devices.device import Device
from qhw.games.pictures import Cell, Picture
from qhw.program.ops import CLOSING, Op, used_qubits
from qhw.report.drawing import (
    ALARM,
    INK,
    MUTED,
    OBSERVED,
    PAPER,
    PREDICTED,
    RULE,
    Box,
    Dot,
    Drawing,
    Label,
    Lines,
    Point,
    blend,
)

_SIDES = {0: (PAPER, INK), 1: ("#344054", PAPER), None: ("#eaedf2", MUTED)}  # a cell's fill and its ink
_ERROR_SCALE = 0.002, 0.1
_NOT_AS_EMOJI = "\ufe0e"
_MOST_OPS = 600
_MOST_ROWS = 24
_GATE_NAMES = {"measure": "M", "reset": "|0>", "ry": "Ry"}


def board_drawing(picture: Picture, *, name: str, title: str) -> Drawing:
    """A board as a grid, with its pieces or each square's share of the shots."""
    rows = picture.rows[:_MOST_ROWS]
    has_shares = any(cell.share is not None for row in rows for cell in row)
    plain_side, roomy_side = (34, 48) if len(rows) <= 4 else (24, 38)
    side = roomy_side if has_shares else plain_side
    left = 6 + 8 * max(map(len, picture.row_labels)) if picture.row_labels else 2
    height = side * len(rows) + 4
    if picture.column_labels:
        height += 16
    board = Drawing(name, title, left + side * len(rows[0]) + 2, height)
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            x, y = left + side * across, 2 + side * down
            if picture.chequered:
                _draw_chess_square(board, cell, x, y, side, is_dark=(down + across) % 2 == 1)
            else:
                _draw_cell(board, cell, x, y, side)
    board.add(
        *(
            Label(left - 4, 2 + side * (i + 0.5), text, 11, MUTED, "end")
            for i, text in enumerate(picture.row_labels[:_MOST_ROWS])
        )
    )
    board.add(
        *(
            Label(left + side * (i + 0.5), board.height - 8, text, 11, MUTED)
            for i, text in enumerate(picture.column_labels)
        )
    )
    return board


def _draw_chess_square(board: Drawing, cell: Cell, x: float, y: float, side: float, *, is_dark: bool) -> None:
    board.add(Box(x, y, side, side, "#c3cddd" if is_dark else "#f1f4f9"))
    centre, level = x + side / 2, y + side / 2
    if cell.share is not None:
        level -= 4  # to make room for the share below the piece
    if cell.side is not None:
        ink = blend("#9aa5b8", INK, 1 if cell.share is None else cell.share)
        board.add(Label(centre, level, cell.text + _NOT_AS_EMOJI, side * 0.72, ink))
    if cell.share is not None:
        board.add(Label(centre, y + side - 6, percent(cell.share), 9, ALARM))


def _draw_cell(board: Drawing, cell: Cell, x: float, y: float, side: float) -> None:
    middle = x + side / 2, y + side / 2
    if cell.share is not None:
        fill = blend(PAPER, OBSERVED if cell.share > 0.5 else PREDICTED, 1.5 * abs(cell.share - 0.5))
        board.add(Box(x, y, side, side, fill, RULE), Label(*middle, percent(cell.share), side / 4))
    else:
        fill, ink = _SIDES[cell.side]
        board.add(Box(x + 1, y + 1, side - 2, side - 2, fill, RULE, 3))
        if cell.marked:
            board.add(Box(x + 2, y + 2, side - 4, side - 4, "#ffd666" if cell.side == 0 else "#8a6100", "#e0a800", 3))
        board.add(Label(*middle, cell.text.strip("."), side / 2.2, ink))


def chip_drawing(device: Device, ops: Sequence[Op], *, suspects: Collection[int]) -> Drawing:
    """The device's coupling map, with the used qubits coloured by readout error and the `suspects` ringed."""
    errors: dict[int, list[float]] = {qubit: [] for qubit in used_qubits(ops)}
    for op in (op for op in ops if op.bit is not None):
        errors[op.qubits[0]].append(device.gate(op).error)
    places = _places(device)
    height = max(y for _, y in places) + 58
    chip = Drawing("chip", "The qubits used, by the calibrated error of their readings", 500, height)
    pairs = [pair for pair, gate in device.couplers.items() if pair[0] < pair[1] and gate.error < 1]
    chip.add(Lines([[places[a], places[b]] for a, b in pairs], RULE, 2))
    for qubit, place in enumerate(places):
        if qubit in errors:
            fill = _error_colour(fmean(errors[qubit])) if errors[qubit] else PAPER
            if qubit in suspects:
                chip.add(Dot(*place, 14, PAPER, ALARM))
            chip.add(Dot(*place, 11, fill, MUTED), Label(*place, str(qubit), 9))
        else:
            chip.add(Dot(*place, 3.5, RULE))
    for index, error in enumerate((0.002, 0.005, 0.01, 0.03, 0.1)):
        chip.add(Dot(16 + 58 * index, height - 16, 6, _error_colour(error), MUTED))
        chip.add(Label(26 + 58 * index, height - 16, f"{100 * error:g}%", 11, MUTED, "start"))
    if not all(errors.values()):
        chip.add(Dot(306, height - 16, 6, PAPER, MUTED), Label(316, height - 16, "not read", 11, MUTED, "start"))
    if set(suspects) & set(errors):
        chip.add(
            Dot(386, height - 16, 7, PAPER, ALARM), Label(398, height - 16, "blamed in this run", 11, MUTED, "start")
        )
    return chip


def _error_colour(error: float) -> str:
    low, high = _ERROR_SCALE
    share = log(max(error, low) / low) / log(high / low)
    return blend("#cfe8f7", "#ffe08a", 2 * share) if share < 0.5 else blend("#ffe08a", "#ee6a55", 2 * share - 1)


def _places(device: Device) -> list[Point]:
    """IBM's own coordinates where it gives them, or else a grid, or a ring for a few qubits."""
    count = len(device.qubits)
    points = [qubit.position for qubit in device.qubits if qubit.position]
    if len(set(points)) < count:
        row = ceil(sqrt(count))
        points = [
            (q % row, q // row) if count > 30 else (cos(tau * q / count), sin(tau * q / count)) for q in range(count)
        ]
    xs, ys = zip(*points, strict=True)
    scale = min(456 / ((max(xs) - min(xs)) or 1), 380 / ((max(ys) - min(ys)) or 1))
    return [(22 + (x - min(xs)) * scale, 18 + (y - min(ys)) * scale) for x, y in points]


def circuit_drawing(ops: Sequence[Op], names: Sequence[str], *, name: str, title: str) -> Drawing:
    """A circuit diagram, in which each move starts a new column under its number."""
    shown = ops[:_MOST_OPS]
    y = {qubit: 44.0 + 28 * row for row, qubit in enumerate(used_qubits(shown))}
    if len(ops) > _MOST_OPS:
        title += f", its first {_MOST_OPS} operations"
    circuit = Drawing(name, title, 0, 34 + 28 * len(y))
    free: dict[int, int] = defaultdict(int)  # each qubit's first free column
    move, start, left = 0, 0, 32 + 6.2 * max(map(len, names), default=0)
    for op in shown:
        if op.move != move:
            move, start = op.move, max(free.values(), default=0)
            circuit.add(Label(left + 30 * start, 14, "end" if move == CLOSING else str(move), 11, MUTED))
        crossed = [qubit for qubit in y if min(op.qubits) <= qubit <= max(op.qubits)]
        column = max(start, *(free[qubit] for qubit in crossed), *(free.values() if op.when else ()))
        free.update(dict.fromkeys(crossed, column + 1))
        _draw_gate(circuit, op, left + 30 * column, [y[qubit] for qubit in op.qubits])
    circuit.width = left + 8 + 30 * max(free.values(), default=0)
    wires = Lines([[(left - 20, level), (circuit.width - 8, level)] for level in y.values()], "#b6bfcd")
    circuit.shapes[:0] = [
        wires,
        *(Label(left - 26, level, names[qubit], 11, MUTED, "end") for qubit, level in y.items()),
    ]
    return circuit


def _draw_gate(circuit: Drawing, op: Op, x: float, ys: list[float]) -> None:
    colour = PREDICTED if op.when else OBSERVED
    if len(ys) == 1:
        fill = colour
        if op.bit is not None:
            fill = INK
        elif op.gate == "reset":
            fill = MUTED
        circuit.add(
            Box(x - 11, ys[0] - 11, 22, 22, fill, radius=4),
            Label(x, ys[0], _GATE_NAMES.get(op.gate, op.gate.upper()), 11, PAPER),
        )
        return
    circuit.add(Lines([[(x, ys[0]), (x, ys[1])]], colour, 1.5))
    if op.gate == "swap":
        circuit.add(Lines([[(x - 5, y - tilt), (x + 5, y + tilt)] for y in ys for tilt in (5, -5)], colour, 2))
    else:
        plus = Lines([[(x - 5, ys[1]), (x + 5, ys[1])], [(x, ys[1] - 5), (x, ys[1] + 5)]], PAPER, 1.5)
        circuit.add(Dot(x, ys[0], 4, colour), Dot(x, ys[1], 9, colour), plus)

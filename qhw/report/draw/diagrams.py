"""Pictures of boards and of the chip."""

from collections.abc import Collection, Mapping, Sequence
from math import ceil, cos, dist, log, sin, sqrt, tau
from statistics import fmean
from textwrap import wrap

from qhw._util.text import percent
from qhw.devices.device import Device
from qhw.games.pictures import Cell, Picture
from qhw.games.rules import Rules
from qhw.program.ops import Op, used_qubits
from qhw.report.draw.drawing import (
    ALARM,
    INK,
    MUTED,
    PAPER,
    RULE,
    SMALL,
    WIDTH,
    Box,
    Dot,
    Drawing,
    KeyEntry,
    Label,
    Lines,
    Point,
    blend,
    text_width,
)
from qhw.report.text.blocks import ChipMap

# For each side in turn: a cell's fill, its ink, and its fill in a winning line.
_SIDES = [
    (PAPER, INK, "#ffd666"),
    ("#344054", PAPER, "#8a6100"),
    ("#bfe3d6", INK, "#d9e08a"),
    ("#7a4fa8", PAPER, "#a8683f"),
]
_NO_SIDE = "#eaedf2", MUTED, "#ffd666"
_UNMEASURED = KeyEntry("box", _NO_SIDE[0], "not measured", RULE)
_ERROR_SCALE = 0.002, 0.1
_NOT_AS_EMOJI = "\ufe0e"
_MOST_ROWS = 24
_RARE, _COMMON = "#b48ad9", "#3fb8a6"  # the ends of the scale for a square's share
_QUBIT_SPACING = 30


def board_drawing(picture: Picture, *, name: str, title: str) -> Drawing:
    """A board as a grid, with its pieces or each square's share of the shots."""
    rows = picture.rows[:_MOST_ROWS]
    has_shares = any(cell.share is not None for row in rows for cell in row)
    side = 34 if len(rows) <= 4 else 26
    if has_shares:
        side = 41 if picture.chequered else 52
    texts = ["" if picture.chequered else cell.text for row in rows for cell in row]
    wide = max([side, *(8 + ceil(text_width(text, SMALL if has_shares else side / 2.2)) for text in texts)])
    left = 6 + 8 * max(map(len, picture.row_labels)) if picture.row_labels else 2
    height = side * len(rows) + (20 if picture.column_labels else 4)
    board = Drawing(name, title, left + wide * max(map(len, rows), default=0) + 2, height)
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            square = Box(left + wide * across, 2 + side * down, wide, side, "none")
            if picture.chequered:
                _draw_chess_square(board, cell, square, is_dark=(down + across) % 2 == 1)
            else:
                _draw_cell(board, cell, square)
    for down, text in enumerate(picture.row_labels[:_MOST_ROWS]):
        board.add(Label(left - 4, 2 + side * (down + 0.5), text, 11, MUTED, "end"))
    for across, text in enumerate(picture.column_labels):
        board.add(Label(left + wide * (across + 0.5), board.height - 8, text, 11, MUTED))
    if has_shares and not picture.chequered:
        board.width = max(board.width, 230)
        entries = [KeyEntry("box", _share_colour(share), f"{share:.0%}", RULE) for share in (0, 0.5, 1)]
        if any(cell.share is None for row in rows for cell in row):
            entries.append(_UNMEASURED)
        board.append_key(entries)
    return board


def board_key_drawing(pictures: Sequence[Picture], rules: Rules) -> Drawing | None:
    """The key to some boards of one game, if they need one."""
    cells = [cell for picture in pictures for row in picture.rows for cell in row]
    key = Drawing("key", "The key to the boards", WIDTH, 0)
    if cells and rules.board_key:
        for line in wrap(rules.board_key, 56):
            key.add(Label(2, key.height + 12, line, SMALL, MUTED, "start"))
            key.height += 24
        return key
    entries = []
    for side, name in enumerate(rules.sides):
        fill, _, winning = _colours(side)
        own = [cell for cell in cells if cell.side == side]
        if own and pictures[0].chequered:
            entries.append(KeyEntry("dot", fill, f"{name}'s pieces", INK))
        elif own:
            entries.append(KeyEntry("box", fill, f"{own[0].text}: a {rules.qubit_noun} of {name}", MUTED))
        if any(cell.marked for cell in own):
            entries.append(KeyEntry("box", winning, f"in a line of {name}"))
    if any(cell.text == "." for cell in cells) and not pictures[0].chequered:
        entries.append(_UNMEASURED)
    key.append_key(entries)
    return key if entries else None


def _colours(side: int | None) -> tuple[str, str, str]:
    return _NO_SIDE if side is None else _SIDES[side % len(_SIDES)]


def _share_colour(share: float) -> str:
    return blend(PAPER, _COMMON if share > 0.5 else _RARE, 2 * abs(share - 0.5))


def _draw_chess_square(board: Drawing, cell: Cell, square: Box, *, is_dark: bool) -> None:
    x, y, side, *_ = square
    board.add(square._replace(fill="#c3cddd" if is_dark else "#f1f4f9"))
    if cell.side is not None:
        ink = blend("#9aa5b8", INK, 1 if cell.share is None else cell.share)
        level = y + side / 2 - (0 if cell.share is None else 6)  # to make room for the share below the piece
        board.add(Label(x + side / 2, level, cell.text + _NOT_AS_EMOJI, side * 0.7, ink))
    if cell.share is not None:
        board.add(Label(x + side / 2, y + side - 6, percent(cell.share), 11, INK))


def _draw_cell(board: Drawing, cell: Cell, square: Box) -> None:
    x, y, width, height, *_ = square
    middle = x + width / 2, y + height / 2
    if cell.share is not None:
        board.add(square._replace(fill=_share_colour(cell.share), outline=RULE))
        if cell.text:
            board.add(Label(middle[0], y + 11, cell.text, SMALL))
        board.add(Label(*middle, percent(cell.share), SMALL))
    else:
        fill, ink, winning = _colours(cell.side)
        board.add(Box(x + 1, y + 1, width - 2, height - 2, fill, RULE, 3))
        if cell.marked:
            board.add(Box(x + 2, y + 2, width - 4, height - 4, winning, "#e0a800", 3))
        board.add(Label(*middle, "" if cell.text == "." else cell.text, height / 2.2, ink))


def chip_drawing(device: Device, ops: Sequence[Op], *, suspects: Collection[int]) -> Drawing:
    """The coupling map around the used qubits, which are coloured by readout error. The `suspects` are ringed."""
    errors: dict[int, list[float]] = {qubit: [] for qubit in used_qubits(ops)}
    for op in (op for op in ops if op.bit is not None):
        errors[op.qubits[0]].append(device.gate(op).error)
    places = _crop(_places(device), errors)
    chip = _couplers_drawing(device, places, "The qubits used, by their calibrated readout error")
    chip.note = "A line joins two qubits that can share a gate. Only the part of the chip that was used is shown."
    for qubit, place in places.items():
        if qubit in errors:
            fill = _error_colour(fmean(errors[qubit])) if errors[qubit] else PAPER
            if qubit in suspects:
                chip.add(Dot(*place, 16, ALARM))
            chip.add(Dot(*place, 13, fill, MUTED), Label(*place, str(qubit), 11))
        else:
            chip.add(Dot(*place, 4.5, RULE))
    entries = _error_key()
    if not all(errors.values()):
        entries.append(KeyEntry("dot", PAPER, "used, not measured", MUTED))
    if len(places) > len(errors):
        entries.append(KeyEntry("dot", RULE, "not used"))
    if set(suspects) & set(errors):
        entries.append(KeyEntry("dot", PAPER, "blamed in this run", ALARM))
    chip.append_key(entries)
    return chip


def probe_drawing(probed: ChipMap) -> Drawing:
    """The whole chip, with each qubit coloured by its error. Suspects are ringed, and suspect couplers are red."""
    device = probed.device
    places = _crop(_places(device), range(len(device.qubits)))
    chip = _couplers_drawing(device, places, probed.title)
    chip.note = "The errors are those of a measurement, a reset, and a wait as long as a measurement."
    chip.add(Lines([[places[qubit] for qubit in pair] for pair in probed.suspect_couplers], ALARM, 9))
    for qubit, place in places.items():
        if qubit in probed.suspects:
            chip.add(Dot(*place, 15, ALARM))
        if qubit in probed.errors:
            chip.add(Dot(*place, 11.5, _error_colour(probed.errors[qubit]), MUTED), Label(*place, str(qubit), 10))
        else:
            chip.add(Dot(*place, 4.5, RULE))
    entries = [*_error_key(), KeyEntry("dot", PAPER, "suspect", ALARM), KeyEntry("line", ALARM, "suspect coupler")]
    chip.append_key([*entries, KeyEntry("dot", RULE, "not probed")] if len(probed.errors) < len(places) else entries)
    return chip


def _couplers_drawing(device: Device, places: Mapping[int, Point], title: str) -> Drawing:
    """The working couplers between the qubits that have `places`, on which those qubits are then drawn."""
    width, height = (max(coordinates) + 18 for coordinates in zip(*places.values(), strict=True))
    pairs = [(a, b) for (a, b), gate in device.couplers.items() if a < b and gate.error < 1]
    couplers = Lines([[places[a], places[b]] for a, b in pairs if a in places and b in places], RULE, 2)
    return Drawing("chip", title, max(width, WIDTH), height, [couplers])


def _crop(places: Sequence[Point], used: Collection[int]) -> dict[int, Point]:
    """Keep the qubits in and next to the rectangle that holds the used ones, and move them to the corner."""
    xs, ys = zip(*(places[qubit] for qubit in used), strict=True)
    reach = 2.1 * _QUBIT_SPACING
    near = {
        qubit: (x, y)
        for qubit, (x, y) in enumerate(places)
        if min(xs) - reach <= x <= max(xs) + reach and min(ys) - reach <= y <= max(ys) + reach
    }
    left, top = (min(coordinates) for coordinates in zip(*near.values(), strict=True))
    return {qubit: (18 + x - left, 18 + y - top) for qubit, (x, y) in near.items()}


def _error_key() -> list[KeyEntry]:
    return [KeyEntry("dot", _error_colour(each), f"{100 * each:g}%", MUTED) for each in (0.002, 0.005, 0.01, 0.03, 0.1)]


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
    scale = _QUBIT_SPACING / min((dist(points[0], point) for point in points[1:]), default=1)
    return [(x * scale, y * scale) for x, y in points]

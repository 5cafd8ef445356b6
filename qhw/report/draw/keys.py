"""The key of a drawing. Each entry shows the very mark that the drawing uses, and not just its colour."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from qhw.report.draw.drawing import MUTED, SMALL, Box, Dot, Drawing, Label, Lines, Shape, text_width

_ROW = 19


class Entry(NamedTuple):
    mark: Literal["box", "dot", "line", "tick", "interval"]
    colour: str
    text: str
    outline: str = "none"


def append_key(drawing: Drawing, entries: Iterable[Entry]) -> None:
    """Add a key below the drawing, in as many rows as its width needs."""
    x, y = 2.0, drawing.height + _ROW / 2 + 2
    for entry in entries:
        width = 22 + text_width(entry.text)
        drawing.width = max(drawing.width, width + 2)
        if x + width > drawing.width:
            x, y = 2, y + _ROW
        drawing.add(_mark(entry, x + 8, y), Label(x + 21, y, entry.text, SMALL, MUTED, "start"))
        x += width + 10
    drawing.height = y + _ROW / 2


def interval_mark(low: float, high: float, y: float, colour: str) -> Lines:
    """A horizontal error bar."""
    return Lines([[(low, y), (high, y)], *([(end, y - 4), (end, y + 4)] for end in (low, high))], colour, 1.5)


def _mark(entry: Entry, x: float, y: float) -> Shape:
    match entry.mark:
        case "box":
            return Box(x - 7, y - 6, 14, 12, entry.colour, entry.outline)
        case "dot":
            return Dot(x, y, 4.5, entry.colour, entry.outline)
        case "line":
            return Lines([[(x - 8, y), (x + 8, y)]], entry.colour, 2)
        case "tick":
            return Lines([[(x, y - 7), (x, y + 7)]], entry.colour, 2)
        case "interval":
            return interval_mark(x - 7, x + 7, y, entry.colour)

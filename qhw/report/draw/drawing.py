"""A plot as a list of shapes, which becomes SVG, PNG or PDF.

Matplotlib takes tens of milliseconds a figure, and a report can hold thousands. So it draws only those to be saved.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, floor, log10
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Literal, NamedTuple

from markupsafe import Markup, escape

from qhw._util.text import printable
from qhw.files.writing import write_atomically, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, RULE, PAPER = "#1d2433", "#5b6577", "#d9dee7", "#ffffff"
OBSERVED, PREDICTED, ALARM = "#2f6fde", "#e08a1e", "#c8372d"
SMALL = 12  # the size of a label, which a phone can still show
WIDTH, RIGHT = 348, 328  # a chart is as wide as a phone, so that its labels never shrink
_KEY_ROW = 19

Point = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    outline: str = "none"
    radius: float = 0


class Lines(NamedTuple):
    strokes: Sequence[Sequence[Point]]
    colour: str
    width: float = 1


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    fill: str
    outline: str = "none"


class Label(NamedTuple):
    """Centred vertically on y."""

    x: float
    y: float
    text: str
    size: float = 12
    colour: str = INK
    anchor: Literal["start", "middle", "end"] = "middle"
    turned: bool = False  # to read upwards


Shape = Box | Lines | Dot | Label


class KeyEntry(NamedTuple):
    """An entry shows the very mark that the drawing uses, and not just its colour."""

    mark: Literal["box", "dot", "line", "tick", "interval"]
    colour: str
    text: str
    outline: str = "none"


@dataclass
class Drawing:
    """Shapes in the order in which they are painted, with y growing downwards."""

    name: str
    title: str
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)
    top: float = 0  # the y of its upper edge
    note: str = ""  # how to read it
    strips: list["Drawing"] = field(default_factory=list)  # the same in pieces, if it is too wide for paper
    number: int = 0  # among those of its name, from 1

    @property
    def stem(self) -> str:
        """The name of its file."""
        return f"{self.name}-{self.number}" if self.number else self.name

    def add(self, *shapes: Shape) -> None:
        self.shapes += shapes

    def append_key(self, entries: Iterable[KeyEntry]) -> None:
        """Add a key below the drawing, in as many rows as its width needs."""
        x, y = 2.0, self.height + _KEY_ROW / 2 + 2
        for entry in entries:
            width = 22 + text_width(entry.text)
            self.width = max(self.width, width + 2)
            if x + width > self.width:
                x, y = 2, y + _KEY_ROW
            self.add(_mark(entry, x + 8, y), Label(x + 21, y, entry.text, SMALL, MUTED, "start"))
            x += width + 10
        self.height = y + _KEY_ROW / 2

    def captioned(self, source: str) -> "Drawing":
        """A plot that leaves its page must still say what it shows, and whether that was simulated."""
        lines = [(self.title, 13, INK), *((line, 10, MUTED) for line in wrap(source, 70))]
        top = -14 - 16 * len(lines)
        labels = [
            Label(8, top + 14 + 16 * row, text, size, colour, "start") for row, (text, size, colour) in enumerate(lines)
        ]
        width = max(self.width, *(16 + text_width(label.text, label.size) for label in labels))
        return replace(self, width=width, height=self.height - top, shapes=[*self.shapes, *labels], top=top)

    def svg(self) -> Markup:
        size = (
            f'width="{self.width:g}" height="{self.height:g}" viewBox="0 {self.top:g} {self.width:g} {self.height:g}"'
        )
        font = 'font-family="system-ui,sans-serif" text-anchor="middle"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} role="img" aria-label="{escape(self.title)}">'
        shapes = map(_element, [Box(0, self.top, self.width, self.height, PAPER), *self.shapes])
        return Markup(head + "".join(shapes) + "</svg>")

    def save(self, path: Path, form: str) -> None:
        """Write the drawing as "svg", "png" or "pdf"."""
        if form == "svg":
            write_text(path, self.svg())
        else:
            with write_atomically(path) as scratch:
                self.to_figure().savefig(scratch, format=form)

    def to_figure(self) -> "Figure":
        from matplotlib import patches
        from matplotlib.collections import LineCollection
        from matplotlib.figure import Figure

        figure = Figure((self.width / 72, self.height / 72), dpi=min(144, 72 * 30_000 / self.width))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.top + self.height, self.top))
        axes.set_axis_off()
        for order, shape in enumerate(self.shapes):
            match shape:
                case Box(x, y, width, height, fill, outline):
                    axes.add_patch(patches.Rectangle((x, y), width, height, fc=fill, ec=outline, zorder=order))
                case Dot(x, y, radius, fill, outline):
                    axes.add_patch(patches.Circle((x, y), radius, fc=fill, ec=outline, zorder=order))
                case Lines(strokes, colour, width):
                    axes.add_collection(LineCollection(strokes, colors=colour, linewidths=width, zorder=order))
                case Label(x, y, text, size, colour, anchor, turned):
                    side = {"start": "left", "middle": "center", "end": "right"}[anchor]
                    label = axes.text(x, y, printable(text), size=size, color=colour, ha=side, va="center")
                    label.set(parse_math=False, zorder=order, rotation=90 if turned else 0)
        return figure


def text_width(text: str, size: float = SMALL) -> float:
    """About how wide a label is, in the widest of the usual fonts."""
    return 0.58 * size * len(text)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def blend(low: str, high: str, share: float) -> str:
    """The colour that lies `share` of the way from `low` to `high`."""
    share = min(max(share, 0), 1)
    channels = zip(bytes.fromhex(low[1:]), bytes.fromhex(high[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in channels).hex()


def share_ticks(highest: float) -> list[float]:
    """Round shares from 0 that reach the highest."""
    highest = max(highest, 0.004)
    power = 10.0 ** floor(log10(highest / 5))
    step = next(power * size for size in (1, 2, 5, 10) if highest / (power * size) <= 5.001)
    return [step * index for index in range(ceil(highest / step - 1e-6) + 1)]


def tick_text(share: float) -> str:
    return f"{100 * share:.3g}%"


def interval_mark(low: float, high: float, y: float, colour: str) -> Lines:
    """A horizontal error bar."""
    return Lines([[(low, y), (high, y)], *([(end, y - 4), (end, y + 4)] for end in (low, high))], colour, 1.5)


def _mark(entry: KeyEntry, x: float, y: float) -> Shape:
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


def _element(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, fill, outline, radius):
            size = f'width="{width:.1f}" height="{height:.1f}" rx="{radius:g}"'
            return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{fill}" stroke="{outline}"/>'
        case Dot(x, y, radius, fill, outline):
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:g}" fill="{fill}" stroke="{outline}"/>'
        case Lines(strokes, colour, width):
            path = "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in stroke) for stroke in strokes)
            return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:g}"/>'
        case Label(x, y, text, size, colour, anchor, turned):
            style = f'font-size="{size:g}" fill="{colour}"'
            if anchor != "middle":
                style += f' text-anchor="{anchor}"'
            if turned:
                style += f' transform="rotate(-90 {x:.1f} {y:.1f})"'
            return f'<text x="{x:.1f}" y="{y + 0.35 * size:.1f}" {style}>{escape(printable(text))}</text>'

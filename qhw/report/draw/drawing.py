"""A plot as a list of shapes, which becomes SVG, PNG or PDF.

Matplotlib takes tens of milliseconds a figure, and a report can hold thousands. So it draws only those to be saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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


@dataclass
class Drawing:
    """Shapes in the order in which they are painted, with y growing downwards. `name` names its file."""

    name: str
    title: str
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)
    top: float = 0  # the y of its upper edge
    note: str = ""  # how to read it
    strips: list["Drawing"] = field(default_factory=list)  # the same in pieces, if it is too wide for paper

    def add(self, *shapes: Shape) -> None:
        self.shapes += shapes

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

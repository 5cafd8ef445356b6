"""A study's figure, as wide as a journal's page: its arms, and beside them the effect of each setting."""

from textwrap import fill
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from qhw.analysis.certificates import CLASSICAL_FIDELITY
from qhw.report.draw.bar_charts import BarStyle
from qhw.report.draw.drawing import INK, MUTED, RULE, shorten
from qhw.report.draw.plots import NotebookFigure
from qhw.report.draw.ranking_charts import Document, Grouped, arms_chart, effects_chart, ranking_source

_FONT_POINTS = 8
_LINE_INCHES = 0.17  # the least that a line of a label takes
_POINT_LINES = 0.62  # between the points of one row
_LABEL_COLUMNS, _KEY_COLUMNS = 26, 100


class _PaperFigure(NotebookFigure):
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with rc_context({"pdf.fonttype": 42}):  # journals refuse Matplotlib's Type 3 fonts
            super().savefig(*arguments, **keywords)


def plot_ranking(ranking: Document) -> Figure:
    """Draw a ranking from its JSON."""
    arms, by_fidelity = arms_chart(ranking), ranking["rank_by"] == "fidelity"
    charts = [arms, effects_chart(ranking)] if ranking["effects"] else [arms]
    figure = _PaperFigure(layout="constrained", dpi=150)
    grid = figure.subplots(ncols=len(charts), squeeze=False, gridspec_kw={"wspace": 0.06})[0]
    lines = max(
        _plot_chart(axes, chart, scale=1 if by_fidelity else 100) for axes, chart in zip(grid, charts, strict=True)
    )

    (low, high), source = grid[0].get_xlim(), ranking_source(ranking)
    if not by_fidelity:
        grid[0].set_xlim(-0.03 * high, high)
    elif low < CLASSICAL_FIDELITY + 0.1:
        grid[0].axvline(CLASSICAL_FIDELITY, color=MUTED, linewidth=0.8, linestyle="--", zorder=1)
        source += " Dashed: the classical limit."
    if len(grid) > 1:
        grid[1].axvline(0, color=INK, linewidth=0.8, zorder=1)
        for axes, title in zip(grid, ("(a) Each arm", "(b) Effect of each setting"), strict=True):
            axes.set_title(title, loc="left", fontsize=_FONT_POINTS + 1)
    source = fill(source, 125)
    figure.supxlabel(source, x=0.01, ha="left", fontsize=_FONT_POINTS - 1, color=MUTED, parse_math=False)
    lines += source.count("\n") + (_add_key(figure, arms.key) if arms.key else 0)
    figure.set_size_inches(7, 0.95 + _LINE_INCHES * max(lines, 5))
    return figure


def _plot_chart(axes: Axes, chart: Grouped, *, scale: float) -> float:
    """Returns its height, in lines of text."""
    ticks: list[tuple[float, str, bool]] = []
    top = 0.0
    for heading, rows in chart.groups.items():
        if top:
            axes.axhline(top + 0.2, color=MUTED, linewidth=0.4)
            top += 0.4
        if heading:
            ticks.append((top + (height := _lines(heading)) / 2, heading, True))
            top += height
        for number, (label, points) in enumerate(rows):
            height = max(_lines(label), _POINT_LINES * len(points) + 0.38)
            ticks.append((middle := top + height / 2, label, False))
            if len(points) > 1 and number % 2 == 0:
                axes.axhspan(top, top + height, color="#f3f4f6", linewidth=0, zorder=0)
            for place, (style, score) in enumerate(points):
                y = middle + _POINT_LINES * (place - (len(points) - 1) / 2)
                ends = [scale * score.low, scale * score.high]
                axes.plot(ends, [y, y], "|-", color=INK, linewidth=0.8, markersize=3.5, markeredgewidth=0.8)
                axes.plot(scale * score.value, y, **_marker(style))
            top += height
    axes.set_yticks([y for y, *_ in ticks], [_wrapped(text) for _, text, _ in ticks], parse_math=False)
    for tick, (*_, is_heading) in zip(axes.get_yticklabels(), ticks, strict=True):
        tick.set_fontweight("bold" if is_heading else "normal")
    axes.set_ylim(top + 0.2, -0.2)
    axes.margins(x=0.08)
    axes.set_xlabel(chart.axis, fontsize=_FONT_POINTS)
    axes.xaxis.set_major_locator(MaxNLocator(4 if scale == 1 else 6, steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.ticklabel_format(axis="x", useOffset=False, style="plain")
    axes.tick_params(labelsize=_FONT_POINTS, left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(axis="x", color=RULE, linewidth=0.5)
    axes.set_axisbelow(True)
    return top


def _add_key(figure: Figure, styles: list[BarStyle]) -> float:
    """Returns its height, in lines of text."""
    labels = [_wrapped(style.label) for style in styles]
    columns = min(_KEY_COLUMNS // (min(max(map(len, labels)), _LABEL_COLUMNS) + 6), len(labels))
    handles = [Line2D([], [], **_marker(style)) for style in styles]
    layout = {"ncols": columns, "handletextpad": 0.1, "columnspacing": 1, "frameon": False}
    key = figure.legend(handles, labels, loc="outside upper left", fontsize=_FONT_POINTS, **layout)
    for text in key.get_texts():
        text.set_parse_math(False)
    return 0.5 + -(-len(labels) // columns) * max(_lines(style.label) for style in styles)


def _marker(style: BarStyle) -> dict[str, Any]:
    size = 4 if style.marker in "sD" else 5
    return {"marker": style.marker, "ls": "", "ms": size, "mfc": style.colour, "mec": INK, "mew": 0.6, "zorder": 3}


def _wrapped(label: str) -> str:
    return fill(shorten(label, 4 * _LABEL_COLUMNS), _LABEL_COLUMNS)


def _lines(label: str) -> float:
    return _wrapped(label).count("\n") + 1

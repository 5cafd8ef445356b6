"""A ranking as a Matplotlib figure with error bars."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from qhw._util.text import counted, one_of, printable
from qhw.analysis.game_comparison import Share
from qhw.analysis.ranking import Ranking
from qhw.errors import InputError
from qhw.files.writing import write_atomically
from qhw.report.results.ranking import origin_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SUFFIXES = (".pdf", ".png", ".svg")
_STYLES = {"hardware": ("#b4500f", "s"), "simulated": ("#1f5fa8", "o"), "from a file": ("#555555", "D")}
_NAME_COLUMNS = 44


def plot_ranking(ranking: Ranking) -> "Figure":
    """A row for each arm, the best on top: its impossible shots, and its fitted errors if it has them."""
    from qhw.report.draw.plots import NotebookFigure

    standings = ranking.standings
    panels = {f"Impossible shots, {counted(ranking.games, 'game')}": [each.impossible for each in standings]}
    for position, title in enumerate(("Error per measurement", "Error per two-qubit gate")):
        if any(each.rates[position] for each in standings):
            panels[title] = [each.rates[position] for each in standings]
    names = [fill(printable(each.entrant.name), _NAME_COLUMNS) for each in standings]
    row_inches = 0.16 + 0.16 * max(name.count("\n") + 1 for name in names)
    figure = NotebookFigure(figsize=(3.4 + 2.5 * len(panels), 1.3 + row_inches * len(names)), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    origins = [origin_text(each.entrant.plan) for each in standings]
    for axes, (title, shares) in zip(all_axes, panels.items(), strict=True):
        _draw_panel(axes, title, shares, origins)
    all_axes[0].set_yticks(range(len(names)), names, parse_math=False)
    all_axes[0].set_ylim(len(names) - 0.5, -0.5)
    handles, labels = all_axes[0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower right", ncols=len(handles), frameon=False)
    return figure


def validate_plot_path(path: Path) -> None:
    """Call this before anything is spent."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a figure's name must end in {one_of(_SUFFIXES)}")


def save_figure(figure: "Figure", path: Path) -> None:
    with write_atomically(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def _draw_panel(axes: "Axes", title: str, shares: Sequence[Share | None], origins: Sequence[str]) -> None:
    from matplotlib.ticker import MaxNLocator

    for origin, (colour, marker) in _STYLES.items():
        if rows := {row: share for row, share in enumerate(shares) if share and origins[row] == origin}:
            values = [share.value for share in rows.values()]
            below = [max(share.value - share.low, 0) for share in rows.values()]
            above = [max(share.high - share.value, 0) for share in rows.values()]
            style: dict[str, Any] = {"fmt": marker, "color": colour, "markersize": 4, "capsize": 4, "clip_on": False}
            axes.errorbar(values, list(rows), xerr=[below, above], label=f"{origin}, 95% interval", **style)
    axes.set_title(title, fontsize=10)
    axes.set_xlim(0, 1.08 * max((share.high for share in shares if share), default=1))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(color="#e3e3e3")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)

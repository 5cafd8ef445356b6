"""Results on Matplotlib's axes, with error bars, for a user to change and save.

They are made without pyplot, so they need no display, leave no global state, and may be made in any thread.
"""

import io
from collections import Counter
from collections.abc import Sequence
from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qhw._util.intervals import Chance, pooled_chance
from qhw._util.text import printable
from qhw.analysis.game_comparison import ComparedShare
from qhw.analysis.ideal import exact_of
from qhw.errors import InputError
from qhw.games import rules_named
from qhw.games.compiled import chance_text
from qhw.report.draw import bar_charts
from qhw.report.draw.bar_charts import MITIGATED, BarChart, BarStyle, Panel
from qhw.report.draw.drawing import MUTED, OBSERVED, PREDICTED, RULE, shorten, tick_text
from qhw.report.results.certificates import CertifiedGame, CertifiedState
from qhw.report.results.judged import ExactGame, JudgedGame, JudgedRun, shown_mitigation
from qhw.report.text.phrases import by_short_name

_MOST_NAMED, _MOST_BOARDS = 25, 8
_NAME_COLUMNS = 44


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def plot_run(result: JudgedRun[Any], source: str) -> Figure:
    """One game's verdicts or states. For a batch, each game's impossible shots, or its least fidelity."""
    games = result.games
    if len(games) == 1:
        return (plot_certificate if result.purpose == "certify" else plot_game)(games[0], source)
    if result.purpose == "certify":
        least = [(game.name, min(game.states, key=lambda each: each.fidelity.low)) for game in games if game.states]
        if not least:
            raise InputError("no state was tested, so there is nothing to plot")
        return _plot_fidelities(least, "The least fidelity in each game", source)
    checked = [game for game in games if game.impossible_share]
    if not checked:
        return _plot_against_ideal(games, source)
    title = "Impossible shots in each game, with 95% intervals"
    if len(checked) <= _MOST_NAMED:
        named = {game.name: ComparedShare(None, None, game.impossible_share) for game in checked}
        return plot_bars(bar_charts.impossible_chart(named, title), source)
    # Games with as many checks are spread out a little, so that their error bars can be told apart.
    points = [(game.checks + 0.6 * (n / len(checked) - 0.5), game.impossible_share) for n, game in enumerate(checked)]
    figure, axes = _plot_points(points, title, source, xlabel="parity checks in the game", ylabel="impossible shots")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(_in_percent)
    return figure


def plot_game(game: JudgedGame, source: str) -> Figure:
    """Each verdict's share of the kept shots, beside the ideal, and the impossible shots."""
    if not game.kept:
        raise InputError(f"{printable(game.name)} has no kept shot to plot")
    mitigated = shown_mitigation(game).verdicts
    verdicts = {
        name: ComparedShare(game.ideal_chance(name), None, share, mitigated=mitigated.get(name))
        for name, share in game.verdict_shares.items()
    }
    shares, noun = (verdicts, "verdict") if rules_named(game.rules).sides else (_commonest_boards(game), "board")
    chart = bar_charts.verdict_chart(
        shares,
        ComparedShare(None, None, game.impossible_share) if game.impossible_share else None,
        sampled=game.ideal_is_sampled,
        label="computed" if game.computed else "predicted" if game.state == "predicted" else "observed",
        noun=noun,
    )
    return plot_bars(chart._replace(title=f"{_short(game.name)}: {noun}s, with 95% intervals"), source)


def _commonest_boards(game: JudgedGame) -> dict[str, ComparedShare]:
    exact = exact_of(game._program).boards
    shares = {
        board: ComparedShare(float(exact.get(board, 0)) if exact else None, None, pooled_chance([(count, game.kept)]))
        for board, count in Counter(game.boards).most_common(_MOST_BOARDS)
    }
    return by_short_name(shares)


def plot_exact(game: ExactGame) -> Figure:
    chances, noun = game.verdicts, "verdicts"
    if not rules_named(game.rules).sides:
        likeliest = sorted((game.boards or {}).items(), key=lambda item: -item[1])[:_MOST_BOARDS]
        chances, noun = by_short_name(dict(likeliest)), "boards"
    if not chances:
        raise InputError(f"{printable(game.name)} has no exact {noun} to plot: {game.reason}")
    figure, (axes,) = _new_figure(f"{_short(game.name)}: {noun}", "On a perfect device", (7, 1.9 + 0.32 * len(chances)))
    axes.set_xlabel("exact chance")
    bars = axes.barh(range(len(chances)), list(map(float, chances.values())), 0.6, color=OBSERVED)
    axes.bar_label(bars, list(map(chance_text, chances.values())), padding=3)
    axes.margins(x=0.15)
    axes.xaxis.set_major_formatter(_in_percent)
    _name_rows(axes, list(chances))
    return figure


def plot_certificate(game: CertifiedGame, source: str) -> Figure:
    """Each state's fidelity bound, with a bar down to its confidence limit."""
    if not game.states:
        raise InputError(f"{printable(game.name)} has no state to plot: {game.reason}")
    named = [(bar_charts.state_name(state), state) for state in game.states]
    return _plot_fidelities(named, f"{_short(game.name)}: the fidelity of each state", source)


def plot_bars(chart: BarChart, source: str = "") -> Figure:
    """Each bar as a point with its error bar. Panels that name the same bars stand side by side."""
    names = [[bar.name for bar in panel.bars] for panel in chart.panels]
    inches = [0.5 + len(each) * (0.16 + 0.16 * max(len(name) // _NAME_COLUMNS + 1 for name in each)) for each in names]
    if all(each == names[0] for each in names):
        size = 4.5 + 2.5 * len(names), 1.4 + inches[0]
        figure, grid = _new_figure(chart.title, source, size, ncols=len(names), sharey=True)
    else:
        heights = list(map(len, names))
        figure, grid = _new_figure(chart.title, source, (7, 1.4 + sum(inches)), nrows=len(names), height_ratios=heights)
    legend: dict[str, Any] = {}
    for axes, panel, own in zip(grid, chart.panels, names, strict=True):
        _plot_panel(axes, panel)
        _name_rows(axes, own)
        legend = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)} | legend
    if legend:
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
    return figure


def _plot_panel(axes: Axes, panel: Panel) -> None:
    points: dict[BarStyle, dict[float, Chance]] = {}
    for row, bar in enumerate(panel.bars):
        for style, place, chance in (
            (bar.style, row, bar.shares.observed),
            (MITIGATED, row + 0.3, bar.shares.mitigated),
        ):
            if chance:
                points.setdefault(style, {})[place] = chance
    for (label, colour, marker), chances in points.items():
        values, errors = _with_errors(list(chances.values()))
        axes.errorbar(values, list(chances), xerr=errors, fmt=marker, c=colour, capsize=3, label=label, clip_on=False)
    for (label, colour, _), shares in (
        (panel.mark, [bar.shares.exact for bar in panel.bars]),
        (BarStyle("predicted", PREDICTED), [bar.shares.predicted for bar in panel.bars]),
    ):
        if marks := {row: share for row, share in enumerate(shares) if share is not None}:
            axes.plot(list(marks.values()), list(marks), "|", c=colour, markersize=18, label=label, clip_on=False)
    axes.set(xlabel=panel.axis, xlim=(0, 1.02 * panel.ticks[-1]))
    if panel.in_percent:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(_in_percent)
    else:
        axes.set_xlabel(f"{panel.axis}, {panel.interval}")


def _plot_fidelities(named: Sequence[tuple[str, CertifiedState]], title: str, source: str) -> Figure:
    chart = bar_charts.fidelity_chart(named, title)
    if len(named) <= _MOST_NAMED:
        return plot_bars(chart, source)
    (panel,) = chart.panels
    bounds = sorted((bar.shares.observed for bar in panel.bars if bar.shares.observed), key=lambda bound: bound.low)
    labels = {"xlabel": "rank, from the lowest", "ylabel": f"{panel.axis},\n{panel.interval}"}
    figure, axes = _plot_points(list(enumerate(bounds, 1)), title, source, **labels)
    axes.axhline(0.5, color=panel.mark.colour, linestyle="--", label=panel.mark.label)
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def _plot_against_ideal(games: Sequence[JudgedGame], source: str) -> Figure:
    """Where no game has a check, only the verdicts can show how the run went."""
    known = [game for game in games if game.ideal]
    points = [(float(game.ideal.get(name, 0)), share) for game in known for name, share in game.verdict_shares.items()]
    if not points:
        raise InputError("no game has both kept shots and a known ideal, so there is nothing to plot")
    title = "Each game's verdicts against the ideal, with 95% intervals"
    figure, axes = _plot_points(points, title, source, xlabel="ideal chance", ylabel="share of the kept shots")
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    axes.set_ylim(0, 1.02)
    axes.xaxis.set_major_formatter(_in_percent)
    axes.yaxis.set_major_formatter(_in_percent)
    return figure


def _plot_points(points: Sequence[tuple[float, Chance]], title: str, source: str, **labels: str) -> tuple[Figure, Axes]:
    """Upright error bars, for more of them than can be named."""
    figure, (axes,) = _new_figure(title, source, (7, 4.2))
    values, errors = _with_errors([chance for _, chance in points])
    axes.errorbar([x for x, _ in points], values, errors, fmt="o", c=OBSERVED, markersize=3, elinewidth=0.6, alpha=0.7)
    axes.set(ylim=(0, None), **labels)
    return figure, axes


def _new_figure(title: str, source: str, size: tuple[float, float], **grid: Any) -> tuple[Figure, list[Axes]]:
    """A figure leaves its notebook, so it says under its title where the shots came from."""
    figure = NotebookFigure(figsize=size, layout="constrained")
    figure.suptitle(title, fontsize=11, parse_math=False)
    for axes in figure.subplots(squeeze=False, **grid).flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=RULE, linewidth=0.6)
        axes.set_axisbelow(True)
    figure.axes[0].set_title(fill(printable(source), 100), loc="right", fontsize=8, color=MUTED, parse_math=False)
    return figure, figure.axes


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [fill(printable(name), _NAME_COLUMNS) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _in_percent(share: float, _position: float) -> str:
    return tick_text(share)


def _short(name: str) -> str:
    return shorten(printable(name), _NAME_COLUMNS)


def _with_errors(chances: Sequence[Chance]) -> tuple[list[float], list[list[float]]]:
    """The values, and how far each one's interval reaches below and above."""
    below = [max(each.value - each.low, 0) for each in chances]
    return [each.value for each in chances], [below, [max(each.high - each.value, 0) for each in chances]]

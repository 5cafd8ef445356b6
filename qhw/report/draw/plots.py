"""Results as Matplotlib figures with error bars.

They are made without pyplot, so they need no display, leave no global state, and may be made in any thread.
"""

import io
from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from qhw._util.text import printable
from qhw.errors import InputError
from qhw.report.draw.drawing import ALARM, INK, MUTED, OBSERVED, PREDICTED, RULE
from qhw.report.results.certificates import Certificate, when
from qhw.report.results.judged import Chance, ExactResult, GameResult, RunResult
from qhw.report.text.phrases import origin_phrase

_MOST_NAMED = 25
_LONGEST_NAME = 44


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def plot_run(result: RunResult[Any]) -> Figure:
    """One game's verdicts or states. For a batch, each game's impossible shots, or its least fidelity."""
    source, games = f"Run {result.run}: {origin_phrase(result)}", result.games
    if result.purpose == "certify":
        return plot_certificate(games[0], source) if len(games) == 1 else _plot_certificates(games, source)
    if len(games) == 1:
        return plot_game(games[0], source)
    shares = [(game, game.impossible_share) for game in games if game.impossible_share]
    if not shares:
        return _plot_against_ideal(games, source)
    if len(shares) <= _MOST_NAMED:
        return plot_impossible([(game.name, share, None) for game, share in shares], "each game", source)
    figure, axes = _new_figure("Impossible shots in each game, with 95% intervals", source, height=4.2)
    # Games with as many checks are spread out a little, so that their error bars can be told apart.
    places = [game.checks + 0.6 * (index / len(shares) - 0.5) for index, (game, _) in enumerate(shares)]
    _upright_error_bars(axes, places, [share for _, share in shares])
    axes.set(xlabel="parity checks in the game", ylabel="impossible shots", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def plot_game(game: GameResult, source: str = "") -> Figure:
    """Each verdict's share of the kept shots, beside the ideal."""
    shares = game.verdict_shares
    if not shares:
        raise InputError(f"{printable(game.name)} has no kept shot to plot")
    if game.impossible_share:
        share = game.impossible_share
        source += f"\nImpossible shots: {share.value:.1%} ({share.low:.1%} to {share.high:.1%})"
    figure, axes = _rows_figure(f"{_name(game.name)}: verdicts, with 95% intervals", source.strip(), list(shares))
    label = "predicted" if game.state == "predicted" else "observed"
    _level_error_bars(axes, list(shares.values()), label="computed" if game.computed else label)
    if game.ideal:
        ideals = [float(game.ideal.get(verdict, 0)) for verdict in shares]
        name = "ideal, sampled" if game.ideal_is_sampled else "exact"
        axes.plot(ideals, range(len(ideals)), "|", color=INK, markersize=18, label=name, clip_on=False)
    _finish_share_axis(figure, axes, "share of the kept shots")
    return figure


def plot_impossible(rows: Sequence[tuple[str, Chance, float | None]], what: str, source: str) -> Figure:
    """Named shares of impossible shots, each with its prediction if there is one."""
    figure, axes = _rows_figure(f"Impossible shots in {what}, with 95% intervals", source, [row[0] for row in rows])
    _level_error_bars(axes, [share for _, share, _ in rows], label="observed")
    if predicted := {place: share for place, (_, _, share) in enumerate(rows) if share is not None}:
        axes.plot(list(predicted.values()), list(predicted), "|", color=PREDICTED, markersize=18, label="predicted")
    _finish_share_axis(figure, axes, "impossible shots")
    return figure


def plot_exact(result: ExactResult) -> Figure:
    if not result.verdicts:
        raise InputError(f"{printable(result.name)} has no exact verdicts to plot: {result.reason}")
    figure, axes = _rows_figure(f"{_name(result.name)}: verdicts", "On a perfect device", list(result.verdicts))
    bars = axes.barh(range(len(result.verdicts)), [float(p) for p in result.verdicts.values()], 0.6, color=OBSERVED)
    axes.bar_label(bars, [str(chance) for chance in result.verdicts.values()], padding=3)
    axes.margins(x=0.15)
    _finish_share_axis(figure, axes, "exact chance")
    return figure


def plot_certificate(certificate: Certificate, source: str = "") -> Figure:
    """Each state's fidelity bound, with a bar down to its confidence limit."""
    states = certificate.states
    if not states:
        raise InputError(f"{printable(certificate.name)} has no state to plot: {certificate.reason}")
    bounds = {
        f"{when(state)}: {', '.join(map(str, state.squares))}": Chance(
            state.fidelity.value, state.fidelity.low, state.fidelity.value
        )
        for state in states
    }
    return _plot_fidelities(bounds, f"{_name(certificate.name)}: the fidelity of each state", source)


def _plot_certificates(certificates: Sequence[Certificate], source: str) -> Figure:
    bounds = {}
    for each in certificates:
        if each.states:
            least = min((state.fidelity for state in each.states), key=lambda bound: bound.low)
            bounds[each.name] = Chance(least.value, least.low, least.value)
    if not bounds:
        raise InputError("no state was tested, so there is nothing to plot")
    return _plot_fidelities(bounds, "The least fidelity in each game", source)


def _plot_fidelities(bounds: Mapping[str, Chance], title: str, source: str) -> Figure:
    label, threshold = "fidelity bound, with its confidence limit", "certified above 0.5"
    if len(bounds) <= _MOST_NAMED:
        figure, axes = _rows_figure(title, source, list(bounds))
        _level_error_bars(axes, list(bounds.values()))
        axes.axvline(0.5, color=ALARM, linestyle="--", label=threshold)
        axes.set(xlabel=label, xlim=(0, 1.02))
    else:
        figure, axes = _new_figure(title, source, height=4.2)
        _upright_error_bars(axes, range(1, len(bounds) + 1), sorted(bounds.values(), key=lambda bound: bound.low))
        axes.axhline(0.5, color=ALARM, linestyle="--", label=threshold)
        axes.set(xlabel="rank, from the lowest", ylabel=label, ylim=(0, 1.02))
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def _plot_against_ideal(games: Sequence[GameResult], source: str) -> Figure:
    """Where no game has a check, only the verdicts can show how the run went."""
    known = [game for game in games if game.ideal]
    points = [(float(game.ideal.get(name, 0)), share) for game in known for name, share in game.verdict_shares.items()]
    if not points:
        raise InputError("no game has both kept shots and a known ideal, so there is nothing to plot")
    figure, axes = _new_figure("Each game's verdicts against the ideal, with 95% intervals", source, height=4.2)
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8)
    _upright_error_bars(axes, [ideal for ideal, _ in points], [share for _, share in points])
    axes.set(xlabel="ideal chance", ylabel="share of the kept shots")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _new_figure(title: str, source: str, *, height: float) -> tuple[Figure, Axes]:
    """A figure leaves its notebook, so it says under its title where the shots came from."""
    figure = NotebookFigure(figsize=(7, height), layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(title, fontsize=11, parse_math=False)
    lines = (fill(printable(line), 95) for line in source.splitlines())
    axes.set_title("\n".join(lines), fontsize=8, color=MUTED, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=RULE, linewidth=0.6)
    axes.set_axisbelow(True)
    return figure, axes


def _rows_figure(title: str, source: str, names: Sequence[str]) -> tuple[Figure, Axes]:
    figure, axes = _new_figure(title, source, height=1.9 + 0.32 * len(names))
    axes.set_yticks(range(len(names)), [_name(name) for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    return figure, axes


def _name(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "\u2026"


def _errors(shares: Sequence[Chance]) -> list[list[float]]:
    return [[max(each.value - each.low, 0) for each in shares], [max(each.high - each.value, 0) for each in shares]]


def _level_error_bars(axes: Axes, shares: Sequence[Chance], *, label: str | None = None) -> None:
    values, places = [share.value for share in shares], range(len(shares))
    axes.errorbar(values, places, xerr=_errors(shares), fmt="o", color=OBSERVED, capsize=3, label=label, clip_on=False)


def _upright_error_bars(axes: Axes, places: Sequence[float], shares: Sequence[Chance]) -> None:
    values = [share.value for share in shares]
    axes.errorbar(
        places, values, yerr=_errors(shares), fmt="o", color=OBSERVED, markersize=3, elinewidth=0.6, alpha=0.7
    )


def _finish_share_axis(figure: Figure, axes: Axes, label: str) -> None:
    axes.set(xlabel=label, xlim=(0, None))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    names = axes.get_legend_handles_labels()[1]
    if names:
        figure.legend(loc="outside lower center", ncols=len(names), frameon=False)

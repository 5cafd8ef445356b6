"""Charts with two axes: errors along the moves, over the rounds, among the games and among the qubits."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from math import ceil
from statistics import fmean

from qhw._util.intervals import Chance
from qhw.analysis.game_comparison import GameComparison, MoveError
from qhw.analysis.readout import ReadoutComparison
from qhw.analysis.run_comparison import RoundErrors
from qhw.report.draw.drawing import (
    ALARM,
    MUTED,
    OBSERVED,
    PREDICTED,
    RIGHT,
    RULE,
    SMALL,
    WIDTH,
    Dot,
    Drawing,
    KeyEntry,
    Label,
    Lines,
    Point,
    blend,
    share_ticks,
    shorten,
    tick_text,
)

LEFT, TOP, BOTTOM = 62, 10, 180  # of the area inside the axes
HEIGHT = BOTTOM + 40

Scale = Callable[[float], float]
"""From a value to its coordinate."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_SERIES = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"


def moves_chart(points: Sequence[MoveError], *, moves: int) -> Drawing:
    """The share of shots that have failed a check, move by move."""
    chart = Drawing("moves", "Error along the moves", WIDTH, HEIGHT)
    chart.note = "The share of shots that have failed a check so far. An error shows only when a check completes."
    highest = max(max(point.observed, point.predicted or 0) for point in points)
    y = _draw_share_y_axis(chart, highest, "shots that failed so far")
    last = max(points[-1].move, moves)
    x = _draw_count_x_axis(chart, last, "move", last_text="end" if last > moves else None)
    series = {KeyEntry("line", OBSERVED, "observed"): [point.observed for point in points]}
    predicted = [point.predicted for point in points if point.predicted is not None]
    if len(predicted) == len(points):
        series[KeyEntry("line", PREDICTED, "predicted")] = predicted
    # The prediction is drawn first and wider, so that it shows where the two agree.
    for entry, shares in reversed(series.items()):
        steps = [(x(0), y(0))]
        for point, share in zip(points, shares, strict=True):
            steps += [(x(point.move), steps[-1][1]), (x(point.move), y(share))]
        chart.add(Lines([[*steps, (RIGHT, steps[-1][1])]], entry.colour, 4 if entry.colour == PREDICTED else 2))
    chart.append_key(series)
    return chart


def rounds_chart(rounds: RoundErrors) -> Drawing:
    """The share of impossible shots in each round of an execution."""
    chart = Drawing("rounds", "Error round by round", WIDTH, HEIGHT)
    y = _draw_share_y_axis(chart, max(high for _, _, high in rounds.impossible), "impossible shots")
    x = _draw_count_x_axis(chart, len(rounds.impossible), "round")
    for number, (share, low, high) in enumerate(rounds.impossible, 1):
        chart.add(Lines([[(x(number), y(low)), (x(number), y(high))]], MUTED, 1.5))
        chart.add(Dot(x(number), y(share), 3.5, ALARM if number > rounds.borne else OBSERVED))
    entries = [KeyEntry("dot", OBSERVED, "observed"), KeyEntry("tick", MUTED, "95% interval")]
    if rounds.rises:
        entries.append(KeyEntry("dot", ALARM, "observed, once the rise shows"))
    chart.append_key(entries)
    return chart


def scatter_chart(games: Sequence[GameComparison]) -> Drawing | None:
    """Each game's impossible shots against their prediction, or None if no game has both."""
    fitting, rejected = (
        KeyEntry("dot", OBSERVED, "a game that fits"),
        KeyEntry("dot", ALARM, "one whose fit is rejected"),
    )
    series: dict[KeyEntry, list[Point]] = {fitting: [], rejected: []}
    for game in games:
        row, fit = game.impossible, game.fit_to_prediction
        if game.checks and row.predicted is not None and row.observed:
            series[rejected if fit and fit.rejected else fitting].append((row.predicted, row.observed.value))
    if not any(series.values()):
        return None
    chart = Drawing("games", "Impossible shots in each game: observed against predicted", WIDTH, HEIGHT)
    _draw_against_diagonal(chart, series, "predicted", "observed")
    return chart


def readout_chart(readout: ReadoutComparison) -> Drawing:
    """Each qubit's measured readout errors against the published ones."""
    chart = Drawing("readout", "Readout errors: measured against published", WIDTH, HEIGHT)
    chart.note = "Each measurement of a qubit has two dots. Above the line, it erred more than its calibration says."
    series = {
        KeyEntry("dot", _SERIES[value], f"{value} measured as {1 - value}"): [
            (qubit.published[value], qubit.measured[value]) for qubit in readout.qubits
        ]
        for value in (0, 1)
    }
    _draw_against_diagonal(chart, series, "published", "measured")
    return chart


def shared_games_chart(shares_by_run: Mapping[str, Sequence[Chance]]) -> Drawing:
    """The impossible shots of each game in each named run. All the runs list the same games in the same order."""
    chart = Drawing("games", "Impossible shots in each shared game", WIDTH, HEIGHT)
    games = sorted(zip(*shares_by_run.values(), strict=True), key=lambda game: fmean(share.value for share in game))
    y = _draw_share_y_axis(chart, max(share.high for game in games for share in game), "impossible shots")
    x = _draw_count_x_axis(chart, len(games), "games, from least to most error")
    entries = []
    for run, (name, colour) in enumerate(zip(shares_by_run, cycle(_SERIES))):
        offset = 0.5 * ((run + 0.5) / len(shares_by_run) - 0.5)  # so that the runs' intervals do not overlap
        placed = [(x(rank + offset), game[run]) for rank, game in enumerate(games, 1)]
        intervals = [[(place, y(share.low)), (place, y(share.high))] for place, share in placed]
        chart.add(Lines(intervals, blend(colour, "#ffffff", 0.5)))
        chart.add(*(Dot(place, y(share.value), 3 if len(games) < 40 else 1.5, colour) for place, share in placed))
        entries.append(KeyEntry("dot", colour, shorten(name, 44)))
    chart.append_key([*entries, KeyEntry("tick", MUTED, "95% interval")])
    return chart


def _draw_against_diagonal(chart: Drawing, series: Mapping[KeyEntry, Sequence[Point]], across: str, up: str) -> None:
    highest = max((max(point) for points in series.values() for point in points), default=0)
    x, y = _draw_share_x_axis(chart, highest, across), _draw_share_y_axis(chart, highest, up)
    chart.add(Lines([[(x(0), y(0)), (x(highest), y(highest))]], MUTED))
    for entry, points in series.items():
        chart.add(*(Dot(x(a), y(b), 2.5, entry.colour) for a, b in points))
    chart.append_key([*(entry for entry in series if series[entry]), KeyEntry("line", MUTED, f"as {across}")])


def _draw_share_x_axis(chart: Drawing, highest: float, name: str) -> Scale:
    ticks = share_ticks(highest)

    def x(share: float) -> float:
        return LEFT + (RIGHT - LEFT) * share / ticks[-1]

    chart.add(Lines([[(x(tick), TOP), (x(tick), BOTTOM)] for tick in ticks], RULE))
    chart.add(*(Label(x(tick), BOTTOM + 13, tick_text(tick), SMALL, MUTED) for tick in ticks))
    _name_x_axis(chart, name)
    return x


def _draw_count_x_axis(chart: Drawing, last: int, name: str, *, last_text: str | None = None) -> Scale:
    """An axis of whole numbers from 1 to `last`, such as moves or rounds."""

    def x(number: float) -> float:
        return LEFT + (RIGHT - LEFT) * number / (last + 0.5)

    step = ceil(last / (10 if last < 100 else 6))
    texts = {number: str(number) for number in range(last, 0, -step)}
    if last_text:
        texts[last] = last_text
    chart.add(*(Label(x(number), BOTTOM + 13, text, SMALL, MUTED) for number, text in texts.items()))
    _name_x_axis(chart, name)
    return x


def _draw_share_y_axis(chart: Drawing, highest: float, name: str) -> Scale:
    ticks = share_ticks(highest)

    def y(share: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * share / ticks[-1]

    chart.add(Label(8, (TOP + BOTTOM) / 2, name, SMALL, MUTED, turned=True))
    chart.add(Lines([[(LEFT, y(tick)), (RIGHT, y(tick))] for tick in ticks], RULE))
    chart.add(*(Label(LEFT - 6, y(tick), tick_text(tick), SMALL, MUTED, "end") for tick in ticks))
    return y


def _name_x_axis(chart: Drawing, name: str) -> None:
    chart.add(Label((LEFT + RIGHT) / 2, BOTTOM + 30, name, SMALL, MUTED))

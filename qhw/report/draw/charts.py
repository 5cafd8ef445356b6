"""Charts with two axes: errors along the moves, over the rounds, among the games and the qubits, and over time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import cycle
from math import ceil
from statistics import fmean
from typing import Any

from qhw._util.intervals import Chance
from qhw.analysis.game_comparison import GameComparison, MoveError
from qhw.analysis.readout import ReadoutComparison
from qhw.analysis.run_comparison import RoundErrors
from qhw.analysis.timelines import Subject
from qhw.report.draw.drawing import (
    ALARM,
    INK,
    MUTED,
    OBSERVED,
    PAPER,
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
from qhw.report.results.timelines import FIGURE_NAMES, place_of

LEFT, TOP, BOTTOM = 62, 10, 180  # of the area inside the axes
HEIGHT = BOTTOM + 40
_MOST_FOLLOWED = 5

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
    y = _draw_share_y_axis(chart, max(share.high for share in rounds.impossible), "impossible shots")
    x = _draw_count_x_axis(chart, len(rounds.impossible), "round")
    for number, share in enumerate(rounds.impossible, 1):
        chart.add(Lines([[(x(number), y(share.low)), (x(number), y(share.high))]], MUTED, 1.5))
        chart.add(Dot(x(number), y(share.value), 3.5, ALARM if number > rounds.borne else OBSERVED))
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


def timeline_charts(timeline: Mapping[str, Any]) -> Iterator[Drawing]:
    """From a timeline's JSON: each of the device's figures on its own axis, and then the qubits that changed most."""
    times = {point["run"]: datetime.fromisoformat(point["time"]) for point in timeline["points"]}
    places: dict[str, tuple[str, list[dict[str, Any]]]] = {}
    for series in timeline["series"]:
        subject, name = Subject(series["figure"], tuple(series["qubits"])), FIGURE_NAMES[series["figure"]]
        if subject.qubits:
            places.setdefault(place_of(subject), (f"{shorten(place_of(subject), 20)}: {name}", series["readings"]))
        else:
            yield _time_chart(subject.figure, f"{name.capitalize()} over time", times, {name: series["readings"]})
    if places:
        title = "The qubits that changed" + " most" * (len(places) > _MOST_FOLLOWED)
        yield _time_chart("qubits", title, times, dict(list(places.values())[:_MOST_FOLLOWED]))


def _time_chart(
    name: str, title: str, times: Mapping[str, datetime], series: Mapping[str, Sequence[Mapping[str, Any]]]
) -> Drawing:
    chart = Drawing(name, title, WIDTH, HEIGHT)
    y = _draw_share_y_axis(chart, max(each["high"] for readings in series.values() for each in readings), "error")
    x = _draw_time_x_axis(chart, list(times.values()))
    entries, radius = [], 3 if len(times) < 20 else 2
    for (text, readings), colour in zip(series.items(), _SERIES, strict=False):
        placed = [(x(times[each["run"]].timestamp()), each) for each in readings]
        chart.add(Lines([[(at, y(each["value"])) for at, each in placed]], blend(colour, PAPER, 0.6)))
        chart.add(*(Dot(at, y(each["value"]), 7, "none", INK) for at, each in placed if each["changed"]))
        chart.add(Lines([[(at, y(each["low"])), (at, y(each["high"]))] for at, each in placed], colour, 1.5))
        chart.add(*(Dot(at, y(each["value"]), radius, colour) for at, each in placed))
        entries.append(KeyEntry("dot", colour, text))
    if any(each["changed"] for readings in series.values() for each in readings):
        entries.append(KeyEntry("dot", PAPER, "a change", INK))
    chart.append_key([*entries, KeyEntry("tick", MUTED, "95% interval")])
    return chart


def _draw_time_x_axis(chart: Drawing, times: Sequence[datetime]) -> Scale:
    """Labels stand at the runs' own times, as many as have room."""
    first, span = times[0].timestamp(), (times[-1] - times[0]).total_seconds()

    def x(timestamp: float) -> float:
        return LEFT + 14 + (RIGHT - LEFT - 28) * ((timestamp - first) / span if span else 0.5)

    is_one_day, free, last = times[0].date() == times[-1].date(), 0.0, ""
    for time in times:
        at, text = x(time.timestamp()), f"{time:%H:%M}" if is_one_day else f"{time.day} {time:%b}"
        if at >= free and text != last:
            chart.add(Lines([[(at, BOTTOM), (at, BOTTOM + 4)]], MUTED), Label(at, BOTTOM + 13, text, SMALL, MUTED))
            free, last = at + 50, text
    years = " to ".join(dict.fromkeys(str(time.year) for time in (times[0], times[-1])))
    _name_x_axis(chart, f"{times[0].date() if is_one_day else years}, UTC")
    return x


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

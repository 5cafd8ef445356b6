"""Charts of a comparison's figures."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, floor, log10

from qhw.analysis.game_comparison import GameComparison, MoveError, Row
from qhw.report.drawing import ALARM, INK, MUTED, OBSERVED, PREDICTED, RULE, Box, Dot, Drawing, Label, Lines

_WIDTH, _LEFT, _RIGHT = 500, 84, 476
_BAR = "#a9c4f5"


def verdict_chart(verdicts: Mapping[str, Row], impossible: Row | None, *, exact_name: str) -> Drawing:
    """A bar for each observed share, with marks for the exact and the predicted one."""
    rows = dict(verdicts)
    if impossible:
        rows["impossible"] = impossible
    bottom = 34 + 34 * len(rows)
    chart = Drawing("verdicts", f"Verdicts against {exact_name}, with 95% intervals", _WIDTH, bottom + 26)
    highest = max(
        max(row.exact or 0, row.predicted or 0, row.observed.high if row.observed else 0) for row in rows.values()
    )
    left = max(_LEFT, 14 + 7 * max(map(len, rows)))
    x = _share_axis(chart, highest, top=32, bottom=bottom, left=left)
    for index, (name, row) in enumerate(rows.items()):
        y = 51 + 34 * index
        chart.add(Label(left - 10, y, name, anchor="end"))
        if seen := row.observed:
            chart.add(Box(left, y - 10, x(seen.value) - left, 20, "#f2b8b3" if name == "impossible" else _BAR))
            ends = [[(x(end), y - 5), (x(end), y + 5)] for end in (seen.low, seen.high)]
            chart.add(Lines([[(x(seen.low), y), (x(seen.high), y)], *ends], OBSERVED, 1.8))
        if row.exact is not None:
            chart.add(Lines([[(x(row.exact), y - 14), (x(row.exact), y + 14)]], INK, 2))
        if row.predicted is not None:
            chart.add(Dot(x(row.predicted), y + 10, 3.5, PREDICTED))
    colours = {"observed": OBSERVED}
    if all(row.exact is not None for row in rows.values()):
        colours[exact_name] = INK
    if any(row.predicted is not None for row in rows.values()):
        colours["predicted"] = PREDICTED
    _legend(chart, colours)
    return chart


def moves_chart(points: Sequence[MoveError], *, moves: int) -> Drawing:
    """The share of shots that have failed a check, move by move."""
    chart = Drawing("moves", "Error along the moves: shots that have failed a check so far", _WIDTH, 220)
    bottom, last = 180, max(points[-1].move, moves)
    y = _rising_axis(
        chart, max(max(point.observed, point.predicted or 0) for point in points), "share of shots", bottom=bottom
    )

    def x(move: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * move / (last + 0.5)

    for move in range(last, 0, -ceil(last / 14)):
        chart.add(Label(x(move), bottom + 13, "end" if move > moves else str(move), 11, MUTED))
    chart.add(Label((_LEFT + _RIGHT) / 2, bottom + 30, "move", 11, MUTED))
    series: dict[str, tuple[str, Sequence[float | None]]] = {
        "predicted": (PREDICTED, [p.predicted for p in points]),
        "observed": (OBSERVED, [p.observed for p in points]),
    }
    drawn = {name: line for name, line in series.items() if None not in line[1]}
    for colour, shares in drawn.values():
        steps = [(x(0), y(0))]
        for point, share in zip(points, shares, strict=True):
            steps += [(x(point.move), steps[-1][1]), (x(point.move), y(share or 0))]
        chart.add(Lines([[*steps, (_RIGHT, steps[-1][1])]], colour, 2))
    _legend(chart, {name: colour for name, (colour, _) in reversed(drawn.items())})
    return chart


def scatter_chart(games: Sequence[GameComparison]) -> Drawing | None:
    """Each game's impossible shots against their prediction, or None if no game has both."""
    points = [
        (game.impossible.predicted, game.impossible.observed.value, game.fit_to_prediction)
        for game in games
        if game.checks and game.impossible.predicted is not None and game.impossible.observed
    ]
    if not points:
        return None
    chart = Drawing("games", "Impossible shots in each game: observed against predicted", _WIDTH, 300)
    highest, bottom = max(max(point[:2]) for point in points), 258
    x, y = _share_axis(chart, highest, top=34, bottom=bottom), _rising_axis(chart, highest, "observed", bottom=bottom)
    chart.add(Lines([[(x(0), y(0)), (x(highest), y(highest))]], MUTED), Label(280, bottom + 30, "predicted", 11, MUTED))
    chart.add(*(Dot(x(a), y(b), 2.5, ALARM if fit and fit.rejected else OBSERVED) for a, b, fit in points))
    _legend(chart, {"fits": OBSERVED, "rejected": ALARM})
    return chart


def _ticks(highest: float) -> list[float]:
    """Round shares from 0 that reach past the highest."""
    highest = max(highest, 0.004)
    power = 10.0 ** floor(log10(highest / 5))
    step = next(power * size for size in (1, 2, 5, 10) if highest / (power * size) <= 5.001)
    return [step * index for index in range(ceil(highest / step - 1e-6) + 1)]


def _share_axis(
    chart: Drawing, highest: float, *, top: float, bottom: float, left: float = _LEFT
) -> Callable[[float], float]:
    """Draw a horizontal axis, and return the function from a share to its x."""
    ticks = _ticks(highest)

    def x(share: float) -> float:
        return left + (_RIGHT - left) * share / ticks[-1]

    chart.add(Lines([[(x(tick), top), (x(tick), bottom)] for tick in ticks], RULE))
    chart.add(*(Label(x(tick), bottom + 13, f"{100 * tick:.3g}%", 11, MUTED) for tick in ticks))
    return x


def _rising_axis(chart: Drawing, highest: float, name: str, *, bottom: float) -> Callable[[float], float]:
    """Draw a vertical axis, and return the function from a share to its y."""
    ticks = _ticks(highest)

    def y(share: float) -> float:
        return bottom - (bottom - 34) * share / ticks[-1]

    chart.add(Label(24, (34 + bottom) / 2, name, 11, MUTED, turned=True))
    chart.add(Lines([[(_LEFT, y(tick)), (_RIGHT, y(tick))] for tick in ticks], RULE))
    chart.add(*(Label(_LEFT - 10, y(tick), f"{100 * tick:.3g}%", 11, MUTED, "end") for tick in ticks))
    return y


def _legend(chart: Drawing, colours: Mapping[str, str]) -> None:
    left = float(_LEFT)
    for name, colour in colours.items():
        chart.add(Box(left, 9, 10, 10, colour, radius=2), Label(left + 15, 14, name, 12, MUTED, "start"))
        left += 40 + 6.5 * len(name)

"""Charts of horizontal bars: a game's verdicts, the errors of several runs, and the fidelities of states."""

from collections.abc import Callable, Mapping, Sequence

from qhw._util.text import percent
from qhw.analysis.game_comparison import ComparedShare, Share
from qhw.report.draw.axes import RIGHT, WIDTH, Scale, share_ticks, tick_text
from qhw.report.draw.drawing import ALARM, INK, MUTED, PREDICTED, RULE, SMALL, Box, Dot, Drawing, Label, Lines, shorten
from qhw.report.draw.keys import Entry, append_key, interval_mark
from qhw.report.results.certificates import CertifiedState, round_down, when

_LEFT = 12
_OBSERVED_BAR, _MITIGATED_BAR, _ERROR_BAR = "#9dbcf5", "#8fd6b4", "#f2b0aa"
_WHISKER = "#475467"
_MOST_STATES = 16


def verdict_chart(
    verdicts: Mapping[str, ComparedShare], impossible: ComparedShare | None, *, exact_name: str
) -> Drawing:
    """A bar for each verdict. Impossible shots cut across the verdicts, so they get a panel of their own."""
    chart = Drawing("verdicts", f"Verdicts against {exact_name}, with 95% intervals", WIDTH, 0)
    if verdicts:
        _append_panel(chart, verdicts, _OBSERVED_BAR)
        append_key(chart, _key_entries(list(verdicts.values()), _OBSERVED_BAR, exact_name))
    if impossible:
        if verdicts:
            chart.add(Lines([[(0, chart.height + 8), (WIDTH, chart.height + 8)]], MUTED, 0.5))
            chart.height += 16
            chart.note = "Impossible shots are no verdict of their own: they are among those counted in the verdicts."
        errors = ComparedShare(None, impossible.predicted, impossible.observed)
        _append_panel(chart, {"impossible shots, of all shots": errors}, _ERROR_BAR)
        append_key(chart, _key_entries([errors], _ERROR_BAR, exact_name))
    return chart


def runs_chart(impossible: Mapping[str, ComparedShare], *, same_games: bool) -> Drawing:
    """Each named run's share of impossible shots."""
    title = "Impossible shots in each run"
    if not same_games:
        title += ", each over its own games"
    chart = Drawing("impossible", title, WIDTH, 0)
    rows = {name: ComparedShare(None, row.predicted, row.observed) for name, row in impossible.items()}
    _append_panel(chart, rows, _ERROR_BAR)
    append_key(chart, _key_entries(list(rows.values()), _ERROR_BAR, "exact"))
    return chart


def fidelity_chart(states: Sequence[CertifiedState]) -> Drawing:
    """Each state's fidelity against the 1/2 that it must pass."""
    chart = Drawing("fidelity", "Each state's fidelity against 1/2", WIDTH, 0)
    if len(states) > _MOST_STATES:
        chart.title = f"Fidelity against 1/2: the {_MOST_STATES} weakest of {len(states)} states"
        states = sorted(states, key=lambda state: state.fidelity.low)[:_MOST_STATES]
    x = _scale_to(1)
    for state in states:
        name = f"{when(state).removeprefix('the ')}, group {', '.join(map(str, state.squares))}"
        _append_heading(chart, name, f"≥ {round_down(state.fidelity.low)}")
        value, low = max(state.fidelity.value, 0), max(state.fidelity.low, 0)
        level = _append_bar(chart, x, Share(value, low, value), _OBSERVED_BAR if state.certified else _ERROR_BAR)
        chart.add(Lines([[(x(0.5), level - 10), (x(0.5), level + 10)]], ALARM, 2))
    _append_axis(chart, x, [0, 0.25, 0.5, 0.75, 1], "{:g}".format)
    entries = []
    if any(state.certified for state in states):
        entries.append(Entry("box", _OBSERVED_BAR, "certified"))
    if not all(state.certified for state in states):
        entries.append(Entry("box", _ERROR_BAR, "not certified"))
    entries += [
        Entry("tick", ALARM, "1/2, the mark to pass"),
        Entry("interval", _WHISKER, "down to its confidence limit"),
    ]
    append_key(chart, entries)
    return chart


def _append_panel(chart: Drawing, rows: Mapping[str, ComparedShare], colour: str) -> None:
    """Add a bar for each row, and their axis, below what the chart has."""
    ticks = share_ticks(max(map(_highest, rows.values())))
    x = _scale_to(ticks[-1])
    for name, row in rows.items():
        figures = percent(row.observed.value) if row.observed else "no shots"
        if row.mitigated:
            figures += f", mitigated {percent(row.mitigated.value)}"
        _append_heading(chart, name, figures)
        level = _append_bar(chart, x, row.observed, colour)
        if row.mitigated:
            _append_bar(chart, x, row.mitigated, _MITIGATED_BAR)
        if row.exact is not None:
            chart.add(Lines([[(x(row.exact), level - 10), (x(row.exact), chart.height + 1)]], INK, 2))
        if row.predicted is not None:
            chart.add(Dot(x(row.predicted), level - 7, 3.5, PREDICTED))
    _append_axis(chart, x, ticks, tick_text)


def _highest(row: ComparedShare) -> float:
    ends = [share.high for share in (row.observed, row.mitigated) if share]
    return min(1, max(row.exact or 0, row.predicted or 0, *ends))


def _scale_to(highest: float) -> Scale:
    return lambda share: _LEFT + (RIGHT - _LEFT) * min(max(share / highest, 0), 1)


def _append_heading(chart: Drawing, name: str, figures: str) -> None:
    level = chart.height + 12
    chart.add(Label(_LEFT, level, shorten(name, 43 - len(figures)), SMALL, INK, "start"))
    chart.add(Label(RIGHT, level, figures, SMALL, MUTED, "end"))
    chart.height += 24


def _append_bar(chart: Drawing, x: Scale, share: Share | None, colour: str) -> float:
    """Add a bar with its interval, and return the y of its middle."""
    top = chart.height
    chart.add(Box(_LEFT, top, RIGHT - _LEFT, 14, "#f2f4f8"))
    if share:
        chart.add(Box(_LEFT, top, x(share.value) - _LEFT, 14, colour))
        chart.add(interval_mark(x(share.low), x(share.high), top + 7, _WHISKER))
    chart.height += 16
    return top + 7


def _append_axis(chart: Drawing, x: Scale, ticks: Sequence[float], text: Callable[[float], str]) -> None:
    level = chart.height + 6
    marks = ([(x(tick), level), (x(tick), level + 4)] for tick in ticks)
    chart.add(Lines([[(_LEFT, level), (RIGHT, level)], *marks], RULE))
    chart.add(*(Label(x(tick), level + 13, text(tick), SMALL, MUTED) for tick in ticks))
    chart.height += 28


def _key_entries(rows: Sequence[ComparedShare], colour: str, exact_name: str) -> list[Entry]:
    entries = []
    if any(row.observed for row in rows):
        entries += [Entry("box", colour, "observed"), Entry("interval", _WHISKER, "95% interval")]
    if any(row.mitigated for row in rows):
        entries.insert(1, Entry("box", _MITIGATED_BAR, "mitigated"))
    if any(row.exact is not None for row in rows):
        entries.append(Entry("tick", INK, exact_name))
    if any(row.predicted is not None for row in rows):
        entries.append(Entry("dot", PREDICTED, "predicted"))
    return entries

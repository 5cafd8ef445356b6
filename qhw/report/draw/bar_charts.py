"""Charts of horizontal bars. Each is defined once, as data, which is drawn here as shapes and in `plots` on axes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qhw._util.intervals import Chance
from qhw._util.text import percent
from qhw.analysis.game_comparison import ComparedShare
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
    Box,
    Dot,
    Drawing,
    KeyEntry,
    Label,
    Lines,
    blend,
    interval_mark,
    share_ticks,
    shorten,
    tick_text,
)
from qhw.report.results.certificates import CertifiedState, round_down, when

_LEFT = 12
_WHISKER = "#475467"
_MOST_STATES = 16


class BarStyle(NamedTuple):
    label: str
    colour: str = OBSERVED
    marker: str = "o"  # Matplotlib's


MITIGATED = BarStyle("mitigated", "#1f9d66", "D")
_ERRORS = BarStyle("observed", ALARM)


class Bar(NamedTuple):
    name: str
    shares: ComparedShare  # `observed` is the bar, and `exact` its mark
    style: BarStyle
    figures: str = ""  # in place of the observed share


class Panel(NamedTuple):
    """Bars that share an axis."""

    axis: str
    bars: Sequence[Bar]
    mark: BarStyle = BarStyle("exact", INK)
    interval: str = "95% interval"  # what an error bar means, if there are any
    in_percent: bool = True  # or else from 0 to 1

    @property
    def ticks(self) -> list[float]:
        if not self.in_percent:
            return [0, 0.25, 0.5, 0.75, 1]
        every = [bar.shares for bar in self.bars]
        ends = [chance.high for each in every for chance in (each.observed, each.mitigated) if chance]
        return share_ticks(min(1, max([*ends, *(max(each.exact or 0, each.predicted or 0) for each in every)])))


class BarChart(NamedTuple):
    name: str
    title: str
    panels: Sequence[Panel]
    note: str = ""


def verdict_chart(
    verdicts: Mapping[str, ComparedShare],
    impossible: ComparedShare | None,
    *,
    sampled: bool = False,
    label: str = "observed",
    noun: str = "verdict",
) -> BarChart:
    """A bar for each verdict or board. Impossible shots cut across those, so they get a panel of their own."""
    exact_name = "sampled ideal" if sampled else "exact"
    if any(shares.exact is None for shares in verdicts.values()):
        exact_name = "an unknown ideal"
    panels = []
    if verdicts:
        bars = [Bar(name, shares, BarStyle(label)) for name, shares in verdicts.items()]
        panels.append(Panel("share of the kept shots", bars, BarStyle(exact_name, INK)))
    if impossible:
        panels.append(_errors_panel({"impossible shots, of all shots": impossible}, label))
    note = f"Impossible shots are no {noun} of their own: they are among those counted in the {noun}s."
    title = f"{noun.capitalize()}s against {exact_name}, with 95% intervals"
    return BarChart("verdicts", title, panels, note if verdicts and impossible else "")


def impossible_chart(named: Mapping[str, ComparedShare], title: str) -> BarChart:
    """The share of impossible shots in each of some runs or games."""
    return BarChart("impossible", title, [_errors_panel(named, "observed")])


def _errors_panel(named: Mapping[str, ComparedShare], label: str) -> Panel:
    style = _ERRORS._replace(label=label)
    bars = [Bar(name, ComparedShare(None, each.predicted, each.observed), style) for name, each in named.items()]
    return Panel("impossible shots", bars)


def fidelity_chart(named: Sequence[tuple[str, CertifiedState]], title: str) -> BarChart:
    """Each state's fidelity against the 1/2 that it must pass."""
    bars = []
    for name, state in named:
        value, low = max(state.fidelity.value, 0), max(state.fidelity.low, 0)
        style = BarStyle("certified") if state.certified else BarStyle("not certified", ALARM, "s")
        figures = f"≥ {round_down(state.fidelity.low)}"
        bars.append(Bar(name, ComparedShare(0.5, None, Chance(value, low, value)), style, figures))
    mark = BarStyle("1/2, the mark to pass", ALARM)
    return BarChart("fidelity", title, [Panel("fidelity bound", bars, mark, "down to its confidence limit", False)])


def states_drawing(states: Sequence[CertifiedState]) -> Drawing:
    """One game's fidelities, or the weakest of them if they are many."""
    title = "Each state's fidelity against 1/2"
    if len(states) > _MOST_STATES:
        title = f"Fidelity against 1/2: the {_MOST_STATES} weakest of {len(states)} states"
        states = sorted(states, key=lambda state: state.fidelity.low)[:_MOST_STATES]
    return draw_bars(fidelity_chart([(state_name(state), state) for state in states], title))


def state_name(state: CertifiedState) -> str:
    return f"{when(state, article='')}, group {', '.join(map(str, state.squares))}"


def draw_bars(chart: BarChart) -> Drawing:
    """The chart as shapes, with its panels one below another."""
    drawing = Drawing(chart.name, chart.title, WIDTH, 0, note=chart.note)
    for panel in chart.panels:
        if drawing.height:
            drawing.add(Lines([[(0, drawing.height + 8), (WIDTH, drawing.height + 8)]], MUTED, 0.5))
            drawing.height += 16
        _append_panel(drawing, panel)
        drawing.append_key(_key_entries(panel))
    return drawing


def _append_panel(drawing: Drawing, panel: Panel) -> None:
    ticks = panel.ticks

    def x(share: float) -> float:
        return _LEFT + (RIGHT - _LEFT) * min(max(share / ticks[-1], 0), 1)

    def append_bar(chance: Chance | None, style: BarStyle) -> None:
        top = drawing.height
        drawing.add(Box(_LEFT, top, RIGHT - _LEFT, 14, "#f2f4f8"))
        if chance:
            drawing.add(Box(_LEFT, top, x(chance.value) - _LEFT, 14, _fill(style)))
            drawing.add(interval_mark(x(chance.low), x(chance.high), top + 7, _WHISKER))
        drawing.height += 16

    for name, shares, style, figures in panel.bars:
        figures = figures or (percent(shares.observed.value) if shares.observed else "no shots")
        if shares.mitigated:
            figures += f", mitigated {percent(shares.mitigated.value)}"
        drawing.add(Label(_LEFT, drawing.height + 12, shorten(name, 43 - len(figures)), SMALL, INK, "start"))
        drawing.add(Label(RIGHT, drawing.height + 12, figures, SMALL, MUTED, "end"))
        top = drawing.height = drawing.height + 24
        append_bar(shares.observed, style)
        if shares.mitigated:
            append_bar(shares.mitigated, MITIGATED)
        if shares.exact is not None:
            mark = x(shares.exact)
            drawing.add(Lines([[(mark, top - 3), (mark, drawing.height + 1)]], panel.mark.colour, 2))
        if shares.predicted is not None:
            drawing.add(Dot(x(shares.predicted), top, 3.5, PREDICTED))
    level, text = drawing.height + 6, tick_text if panel.in_percent else "{:g}".format
    marks = ([(x(tick), level), (x(tick), level + 4)] for tick in ticks)
    drawing.add(Lines([[(_LEFT, level), (RIGHT, level)], *marks], RULE))
    drawing.add(*(Label(x(tick), level + 13, text(tick), SMALL, MUTED) for tick in ticks))
    drawing.height += 28


def _fill(style: BarStyle) -> str:
    return blend(style.colour, PAPER, 0.55)


def _key_entries(panel: Panel) -> list[KeyEntry]:
    drawn = [bar.style for bar in panel.bars if bar.shares.observed]
    drawn += [MITIGATED for bar in panel.bars if bar.shares.mitigated]
    entries = [KeyEntry("box", _fill(style), style.label) for style in dict.fromkeys(drawn)]
    if entries:
        entries.append(KeyEntry("interval", _WHISKER, panel.interval))
    if any(bar.shares.exact is not None for bar in panel.bars):
        entries.append(KeyEntry("tick", panel.mark.colour, panel.mark.label))
    if any(bar.shares.predicted is not None for bar in panel.bars):
        entries.append(KeyEntry("dot", PREDICTED, "predicted"))
    return entries

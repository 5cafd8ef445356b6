"""The axes of charts. A chart is as wide as a phone, so that its labels never shrink."""

from collections.abc import Callable
from math import ceil, floor, log10

from qhw.report.draw.drawing import MUTED, RULE, SMALL, Drawing, Label, Lines

WIDTH = 348
LEFT, RIGHT, TOP, BOTTOM = 62, WIDTH - 20, 10, 180  # of the area inside a pair of axes
HEIGHT = BOTTOM + 40

Scale = Callable[[float], float]
"""From a value to its coordinate."""


def share_ticks(highest: float) -> list[float]:
    """Round shares from 0 that reach the highest."""
    highest = max(highest, 0.004)
    power = 10.0 ** floor(log10(highest / 5))
    step = next(power * size for size in (1, 2, 5, 10) if highest / (power * size) <= 5.001)
    return [step * index for index in range(ceil(highest / step - 1e-6) + 1)]


def tick_text(share: float) -> str:
    return f"{100 * share:.3g}%"


def draw_share_x_axis(chart: Drawing, highest: float, name: str) -> Scale:
    ticks = share_ticks(highest)

    def x(share: float) -> float:
        return LEFT + (RIGHT - LEFT) * share / ticks[-1]

    chart.add(Lines([[(x(tick), TOP), (x(tick), BOTTOM)] for tick in ticks], RULE))
    chart.add(*(Label(x(tick), BOTTOM + 13, tick_text(tick), SMALL, MUTED) for tick in ticks))
    _name_x_axis(chart, name)
    return x


def draw_count_x_axis(chart: Drawing, last: int, name: str, *, last_text: str | None = None) -> Scale:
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


def draw_share_y_axis(chart: Drawing, highest: float, name: str) -> Scale:
    ticks = share_ticks(highest)

    def y(share: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * share / ticks[-1]

    chart.add(Label(8, (TOP + BOTTOM) / 2, name, SMALL, MUTED, turned=True))
    chart.add(Lines([[(LEFT, y(tick)), (RIGHT, y(tick))] for tick in ticks], RULE))
    chart.add(*(Label(LEFT - 6, y(tick), tick_text(tick), SMALL, MUTED, "end") for tick in ticks))
    return y


def _name_x_axis(chart: Drawing, name: str) -> None:
    chart.add(Label((LEFT + RIGHT) / 2, BOTTOM + 30, name, SMALL, MUTED))

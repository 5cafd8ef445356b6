"""Each qubit's and coupler's errors beside its calibration: which are suspect, and how far to move each figure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, hypot, log, pi, sqrt
from statistics import fmean
from typing import NamedTuple

import numpy as np

from qhw._util.intervals import Chance
from qhw.backends.noise import readout_errors_of
from qhw.devices.device import Device
from qhw.devices.measured import Adjustment
from qhw.planning.probe_circuits import COUPLER_GATES
from qhw.probing.counts import Count, Counts, estimate
from qhw.program.ops import Op

FALSE_ALARMS = 0.05
"""The most that the chance may be that a probe names any qubit or coupler which is not much worse than published."""

MARGINS = {
    **dict.fromkeys(("readout_0", "readout_1", "measure_2_0", "measure_2_1", "reset"), 0.015),
    "phase_short": 0.02,
    "phase_long": 0.08,
    "echo_short": 0.02,
    "echo_long": 0.08,
    "coupler": 0.005,
}
"""A figure is much worse than published if it is over twice that, and this much more. Figures swing from day to day."""

_MOVE_TAIL = 0.005  # a published figure stays if it is within the 99% interval
_EXCESS_STANDARD_ERRORS = 4
_LEAST_TURNS = 0.004  # in the short wait; less does no harm, and would only make a simulation slower
_LEAST_CONTRAST = 0.2  # between a measured 0 and 1; with less, nothing else can be told of a qubit


@dataclass(frozen=True)
class Figure:
    """One error rate of one qubit or coupler.

    Attributes:
        name: What was tested, such as "readout_0", "reset", "phase_long" or "coupler".
        qubits: The qubit, or the coupler's two.
        errors, shots: The wrong answers as they came, and the shots.
        value, low, high: The chance of an error and its 95% interval. Readout errors are taken off, except from the
            figures of readout, and a coupler's is that of one gate.
        published: What the calibration predicts for `value`.
        suspect: Whether it is much worse than that, beyond chance.
    """

    name: str
    qubits: tuple[int, ...]
    errors: int
    shots: int
    value: float
    low: float
    high: float
    published: float
    suspect: bool


class Precession(NamedTuple):
    """A qubit's frequency while it waits, and its spread from shot to shot. One that may be chance is 0."""

    hz: float = 0.0
    spread_hz: float = 0.0


class _Test(NamedTuple):
    """How a figure follows from its counts, of which the first is its own."""

    name: str
    qubits: tuple[int, ...]
    formula: Callable[..., float]
    counts: Sequence[Count]
    published: float  # of the thing that is tested
    beside: float = 0.0  # what the calibration adds for the test's start and its one-qubit gates


def measure_figures(
    counts: Counts, device: Device, waits: tuple[float, float]
) -> tuple[list[Figure], dict[int, Precession], list[Adjustment]]:
    """The figures, each qubit's precession, and the changes to the calibration that they bear out."""
    wait_of = dict(zip(("short", "long"), waits, strict=True))
    tests = list(_tests(counts, device, wait_of))
    tail = FALSE_ALARMS / max(len(tests), 1)  # Bonferroni's correction
    figures = [_judge(test, tail) for test in tests]
    excess = {name: _common_excess([each for each in figures if each.name == name]) for name in MARGINS}
    settled = {}
    for test, figure in zip(tests, figures, strict=True):
        error = figure.value if figure.suspect else figure.published + excess[test.name]
        if not figure.low <= error <= figure.high:
            wide = estimate(test.formula, test.counts, tail=_MOVE_TAIL)
            error = min(max(error, wide.low), wide.high)
        if error != figure.published:
            settled[test.name, test.qubits] = max(error - test.beside, error / 2)
    waited = [figure.qubits[0] for figure in figures if figure.name == "echo_long"]
    precessions = {qubit: _precession(counts, qubit, wait_of, tail) for qubit in waited}
    return figures, precessions, list(_adjustments(settled, precessions, device, wait_of))


def _judge(test: _Test, tail: float) -> Figure:
    found, expected = estimate(test.formula, test.counts), test.published + test.beside
    threshold = max(2 * expected, expected + MARGINS[test.name])
    suspect = found.low > threshold and estimate(test.formula, test.counts, tail=tail).low > threshold
    return Figure(test.name, test.qubits, *test.counts[0], found.value, found.low, found.high, expected, suspect)


def _common_excess(figures: Sequence[Figure]) -> float:
    """How much worse than published the whole chip is in one test, or 0 if that may be chance.

    One qubit's shots may not show it, and placement would then pick the lucky qubits and believe them. The tenth at
    each end is left out, so that rogues do not count.
    """
    gaps = sorted(figure.value - figure.published for figure in figures)
    if not (cut := len(gaps) // 10):
        return 0.0
    mean = fmean(gaps[cut:-cut])
    standard_error = np.std(np.clip(gaps, gaps[cut], gaps[-cut - 1])) / 0.8 / sqrt(len(gaps))  # Tukey and McLaughlin's
    return mean if mean > _EXCESS_STANDARD_ERRORS * standard_error else 0.0


def flip_chance(share: float, of_zero: float, of_one: float) -> float:
    """The chance that a qubit was in |1>, given its share of 1s and its readout errors."""
    return (share - of_zero) / max(1 - of_zero - of_one, _LEAST_CONTRAST / 2)


def readout_of(counts: Counts, *qubits: int) -> list[Count]:
    """Both readout errors of each qubit, or nothing if one of the qubits cannot be read."""
    found = [counts.get((name, (qubit,))) for qubit in qubits for name in ("readout_0", "readout_1")]
    known = [count for count in found if count]
    if len(known) < len(found):
        return []
    contrasts = (1 - of_zero.share - of_one.share for of_zero, of_one in zip(known[::2], known[1::2], strict=True))
    return known if min(contrasts) >= _LEAST_CONTRAST else []


def _tests(counts: Counts, device: Device, wait_of: dict[str, float]) -> Iterator[_Test]:
    for (name, qubits), count in sorted(counts.items(), key=lambda item: item[0][::-1]):
        if name not in MARGINS:
            continue
        qubit, (kind, _, which) = device.qubits[qubits[0]], name.rpartition("_")
        pulse = sum(device.gate(device.x_gate(each)).error for each in qubits)
        if kind in ("readout", "measure_2"):
            published = readout_errors_of(Op("measure" if kind == "readout" else kind, qubits), device)[int(which)]
            yield _Test(name, qubits, float, [count], published, qubit.init_error + pulse * int(which))
        elif not (readout := readout_of(counts, *qubits)):
            continue
        elif name == "reset":
            yield _Test(name, qubits, flip_chance, [count, *readout], min(device.gate(Op(name, qubits)).error, 0.5))
        elif name == "coupler":
            published = device.couplers[qubits].error if qubits in device.couplers else 1.0
            yield _Test(name, qubits, coupler_error, [count, *readout], published, 3 * pulse / COUPLER_GATES)
        else:
            loss = (1 - exp(-wait_of[which] * _dephasing_rate(device, qubits[0]))) / 2
            yield _Test(name, qubits, flip_chance, [count, *readout], loss, pulse * (3 if kind == "echo" else 2))


def _dephasing_rate(device: Device, qubit: int) -> float:
    _, t2 = device.qubits[qubit].lifetimes
    return 1 / t2


def coupler_error(failed: float, a0: float, a1: float, b0: float, b1: float) -> float:
    """The error of one gate, if each depolarises its pair. The last four are the pair's readout errors."""
    intact, mixed = (1 - a1) * (1 - b1), (1 - a1 + a0) * (1 - b1 + b0) / 4  # the chances of reading 11
    survived = (1 - failed - mixed) / max(intact - mixed, _LEAST_CONTRAST**2)
    return 0.75 * (1 - float(max(survived, 0) ** (1 / COUPLER_GATES)))


def _precession(counts: Counts, qubit: int, wait_of: dict[str, float], tail: float) -> Precession:
    readout = readout_of(counts, qubit)

    def flips(test: str) -> dict[str, Chance]:
        return {
            wait: estimate(flip_chance, [counts[f"{test}_{wait}", (qubit,)], *readout], tail=tail) for wait in wait_of
        }

    xs, ys, echoes = flips("phase"), flips("quadrature"), flips("echo")
    hz = spread = 0.0
    if any(xs[wait].low > 0.5 or not ys[wait].low <= 0.5 <= ys[wait].high for wait in wait_of):
        # The short wait tells how many turns the long one made. If the phase is gone by then, take the fewest.
        turns = np.linspace(-1.4, 1.4, 5601)
        fit = -0.1 * abs(turns)
        for wait, seconds in wait_of.items():
            angles = 2 * pi * turns * seconds / wait_of["short"]
            fit += (1 - 2 * xs[wait].value) * np.cos(angles) + (1 - 2 * ys[wait].value) * np.sin(angles)
        best = float(turns[fit.argmax()])
        hz = best / wait_of["short"] if abs(best) >= _LEAST_TURNS else 0.0
    for wait, seconds in wait_of.items():  # the long wait is the more exact, unless too little is left after it
        own = [counts[f"{test}_{wait}", (qubit,)] for test in ("phase", "quadrature", "echo")]
        lost = estimate(_lost_without_echo, [*own, *readout], tail=tail)
        if lost.low and echoes[wait].value < 0.4 and (lost.value < 0.8 or not spread):
            spread = sqrt(-2 * log(max(1 - lost.value, 0.02))) / (2 * pi * seconds)
    return Precession(hz, spread)


def _lost_without_echo(x: float, y: float, echo: float, *readout: float) -> float:
    """The share of the coherence that an echo brings back, which a steady precession does not lose."""
    x, y, echo = (1 - 2 * flip_chance(share, *readout) for share in (x, y, echo))
    return 1 - hypot(x, y) / max(echo, 0.05)


def _adjustments(
    settled: dict[tuple[str, tuple[int, ...]], float],
    precessions: dict[int, Precession],
    device: Device,
    wait_of: dict[str, float],
) -> Iterator[Adjustment]:
    """From the errors of the tests to the calibration's own figures."""
    for (name, qubits), error in settled.items():
        if name.startswith("readout"):
            yield Adjustment(name, qubits, device.qubits[qubits[0]].readout_errors[int(name[-1])], error)
        elif name == "reset" or (name == "coupler" and qubits in device.couplers):
            gate = device.couplers[qubits] if name == "coupler" else device.gate(Op(name, qubits))
            for on in dict.fromkeys([qubits, qubits[::-1]]):
                yield Adjustment(gate.name, on, gate.error, min(error, 0.5))
    for qubits in dict.fromkeys(qubits for name, qubits in settled if name.startswith("measure_2")):
        published = device.gate(Op("measure_2", qubits)).error
        errors = [settled.get((f"measure_2_{value}", qubits), published) for value in (0, 1)]
        yield Adjustment("measure_2", qubits, published, min(sum(errors) / 2, 0.5))
    for qubit, precession in precessions.items():
        wait = "short" if settled.get(("echo_short", (qubit,)), 0) > 0.15 else "long"
        if (loss := settled.get((f"echo_{wait}", (qubit,)))) is not None:
            rate = -log(max(1 - 2 * loss, 0.02)) / wait_of[wait]
            yield Adjustment("dephasing", (qubit,), _dephasing_rate(device, qubit), rate)
        for name, hz in zip(("precession", "spread"), precession, strict=True):
            if hz:
                yield Adjustment(name, (qubit,), 0.0, hz)

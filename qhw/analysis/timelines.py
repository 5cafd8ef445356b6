"""One device over time: each figure's readings, and those at which it changed.

A reading is set against the mean of those since the figure's last change, so a slow drift shows too, once it has gone
far enough. Real devices always move by more than shot noise, so a change must also be large.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import hypot
from statistics import NormalDist, fmean
from typing import NamedTuple

from qhw._util.intervals import Z_95, Chance, pooled_chance
from qhw.analysis.blame import errors_by_qubit
from qhw.analysis.certificates import failing_shots
from qhw.analysis.reconcile import Evidence
from qhw.analysis.sources import RunShots
from qhw.analysis.statistics import LEVEL
from qhw.analysis.summary import select_games
from qhw.planning.plan import READOUT, Plan
from qhw.probing.counts import Count, estimate, pool
from qhw.probing.figures import MARGINS, Figure, coupler_error, flip_chance
from qhw.probing.findings import findings_of
from qhw.probing.recall import times_measured
from qhw.program.ops import used_qubits
from qhw.program.witnesses import Witness
from qhw.store.store import Store

DEVICE_FACTOR, QUBIT_FACTOR = 1.2, 2.0
"""The least that a change surely multiplies or divides a figure by. A qubit's must also move by a probe's margin."""

_READOUT = "readout_0", "readout_1"
_SHARE_OF = {"play": "impossible", "certify": "stabilizers"}
DEVICE_FIGURES = (*_SHARE_OF.values(), "readout", "reset", "phase", "coupler")


class Subject(NamedTuple):
    """What is followed: a figure of the whole device, or of some `qubits`."""

    figure: str
    qubits: tuple[int, ...] = ()


class Reading(NamedTuple):
    """`before` is what the figure had been, if it changed here."""

    point: int
    chance: Chance
    before: Chance | None = None


@dataclass(frozen=True)
class Point:
    """One run or probe."""

    plan: Plan
    time: datetime
    calibrated: str | None
    spans_days: bool  # as a run that is paid in parts does


@dataclass(frozen=True)
class Timeline:
    """`series` has the device's figures first, and then those of the qubits that changed, the largest change first."""

    points: list[Point]
    series: dict[Subject, list[Reading]]
    shares_games: bool  # if not, each run's share is over its own games, and is not tested
    moves_games: bool  # whether a shared game was on other qubits in some run

    def changes_at(self, point: int) -> dict[Subject, Reading]:
        readings = ((subject, each) for subject, series in self.series.items() for each in series)
        return {subject: each for subject, each in readings if each.point == point and each.before}


class _Measured(NamedTuple):
    """What one run gave. Games go by their content."""

    figures: dict[Subject, Chance]
    failed: dict[str, Counter[int]]  # shots, in each repeat
    taken: dict[str, Counter[int]]
    qubits: dict[str, list[int]]


def time_of(plan: Plan, store: Store) -> datetime:
    """When its first job ran. A simulation of a saved calibration stands for that calibration's day."""
    if plan.device and plan.config.calibration_files and plan.origin == "simulated":
        with suppress(ValueError):  # the file has no date
            taken = datetime.fromisoformat(plan.device.calibrated)
            return taken.replace(tzinfo=taken.tzinfo or UTC).astimezone(UTC)
    return times_measured(plan, store)[0].astimezone(UTC)


def follow_device(plans: Sequence[Plan], store: Store, *, game: str | None = None) -> Timeline:
    """The timeline of runs and probes that were all on one device."""
    timed = sorted(((time_of(plan, store), RunShots(plan, store)) for plan in plans), key=lambda each: each[0])
    points = [Point(shots.plan, time, _calibrated(shots), _spans_days(shots)) for time, shots in timed]
    measured = [_measure(shots, game) for _, shots in timed]
    untested, moves_games = set(), False
    for purpose, figure in _SHARE_OF.items():
        runs = [
            each for each, point in zip(measured, points, strict=True) if point.plan.purpose == purpose and each.taken
        ]
        shared = [content for content in runs[0].taken if all(content in run.taken for run in runs)] if runs else []
        moves_games |= any(run.qubits[content] != runs[0].qubits[content] for run in runs for content in shared)
        for run in runs:
            failed, taken = (sum((each[c] for c in shared or each), Counter[int]()) for each in (run.failed, run.taken))
            share = pooled_chance([(failed[repeat], shots) for repeat, shots in taken.items()])
            assert share
            run.figures[Subject(figure)] = share
            if not shared:
                untested.add(Subject(figure))

    readings: dict[Subject, list[Reading]] = defaultdict(list)
    for point, each in enumerate(measured):
        for subject, chance in each.figures.items():
            readings[subject].append(Reading(point, chance))
    of_device = [Subject(figure) for figure in DEVICE_FIGURES if Subject(figure) in readings]
    series = find_changes({subject: readings[subject] for subject in of_device if subject not in untested})
    series = {subject: series.get(subject, readings[subject]) for subject in of_device}
    of_qubits = find_changes({subject: each for subject, each in readings.items() if subject.qubits})
    steps = {subject: max(map(step_of, each)) for subject, each in of_qubits.items()}
    series |= {subject: of_qubits[subject] for subject in sorted(steps, key=lambda s: -steps[s]) if steps[subject]}
    return Timeline(points, series, not untested, moves_games)


def step_of(reading: Reading) -> float:
    return abs(reading.chance.value - reading.before.value) if reading.before else 0.0


def _spans_days(shots: RunShots) -> bool:
    times = times_measured(shots.plan, shots.store)
    return (times[-1] - times[0]).days > 0


def _calibrated(shots: RunShots) -> str | None:
    device = next(iter(shots.calibrations.values()), shots.plan.device)
    return device.calibrated if device else None


def _measure(shots: RunShots, game: str | None) -> _Measured:
    plan, found = shots.plan, _Measured({}, defaultdict(Counter), defaultdict(Counter), {})
    tested = findings_of(plan, shots.store).figures if any(each[0].game == READOUT for each in plan.circuits) else ()
    found.figures.update({Subject(each.name, each.qubits): Chance(each.value, each.low, each.high) for each in tested})
    if plan.purpose == "probe":
        found.figures.update(_chip_figures(tested))
        return found
    seen = []
    for index in select_games(plan, game):
        program, slots = plan.programs[index], plan.slots_by_game[index]
        if not (slots and shots.whole_repeats(index)):
            continue
        if plan.purpose == "certify":
            for part, repeat, raw in shots.observed(index):
                found.failed[program.content][repeat] += int(failing_shots(Witness.of(program.parts[part]), raw).sum())
                found.taken[program.content][repeat] += len(raw)
        elif any(part.checks for part in program.parts):
            seen.append((slots, Evidence.of(program, shots.observed(index), history=plan.config.history)))
            for repeat, sums in seen[-1][1].tally.repeats.items():
                found.failed[program.content][repeat] += sums["impossible"]
                found.taken[program.content][repeat] += sums["shots"]
        found.qubits[program.content] = used_qubits(op for slot in slots for op in slot.ops)
    for each in () if shots.misordered_by else errors_by_qubit(seen):
        half = Z_95 * each.sigma
        chance = Chance(each.excess, max(each.excess - half, 0), min(each.excess + half, 1))
        found.figures[Subject("checks", tuple(each.qubits))] = chance
    return found


def _chip_figures(tested: Sequence[Figure]) -> Iterator[tuple[Subject, Chance]]:
    """From pooled counts. A single qubit's figure is cut off at 0, so the mean of those would be too high."""
    counts = {(each.name, each.qubits): Count(each.errors, each.shots) for each in tested}
    if readout := [count for (name, _), count in counts.items() if name in _READOUT]:
        yield Subject("readout"), estimate(float, [pool(*readout)])
    corrected: list[tuple[str, str, Callable[..., float]]] = [
        ("reset", "reset", flip_chance),
        ("phase", "phase_long", flip_chance),
        ("coupler", "coupler", coupler_error),
    ]
    for figure, test, formula in corrected:
        if places := [qubits for name, qubits in counts if name == test]:
            own = pool(*(counts[test, qubits] for qubits in places))
            ends = zip(*places, strict=True)
            misread = [pool(*(counts[name, (qubit,)] for qubit in end)) for end in ends for name in _READOUT]
            yield Subject(figure), estimate(formula, [own, *misread])


def _mean(chances: Sequence[Chance]) -> Chance:
    """The intervals' arms add in quadrature (Zou and Donner's MOVER), so each side keeps its own length."""
    value, count = fmean(each.value for each in chances), len(chances)
    below = hypot(*(each.value - each.low for each in chances)) / count
    return Chance(value, max(value - below, 0), value + hypot(*(each.high - each.value for each in chances)) / count)


def find_changes(series: Mapping[Subject, Sequence[Reading]]) -> dict[Subject, list[Reading]]:
    """The device's figures and the qubits' each get half of the chance of a false change (Bonferroni)."""
    tests = max(sum(len(readings) - 1 for readings in series.values()), 1)
    widening = NormalDist().inv_cdf(1 - LEVEL / 4 / tests) / Z_95
    return {subject: list(_with_changes(subject, readings, widening)) for subject, readings in series.items()}


def _with_changes(subject: Subject, readings: Sequence[Reading], widening: float) -> Iterator[Reading]:
    factor, margin = DEVICE_FACTOR, 0.0
    if subject.qubits:
        factor, margin = QUBIT_FACTOR, MARGINS.get(subject.figure, MARGINS["readout_0"])
    steady: list[Chance] = []
    for reading in readings:
        before = _mean(steady or [reading.chance])
        less, more = sorted((before, reading.chance), key=lambda each: each.value)
        step, noise = more.value - less.value, hypot(less.high - less.value, more.value - more.low)
        has_changed = step > widening * noise and step - noise > max(margin, (factor - 1) * less.value)
        steady = [reading.chance] if has_changed else [*steady, reading.chance]
        yield reading._replace(before=before if has_changed else None)

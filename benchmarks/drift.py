"""How often a shot has a fault, by a calibration that placement did not see. None of this is random or timed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import fmean, pstdev

import qhw
from benchmarks import baseline
from benchmarks.faults import Circuits, compare, logical_circuits, mean_fault_chance, ops_of
from benchmarks.lines import Games, Line
from qhw.compiler.chip import Chip
from qhw.compiler.placing import place
from qhw.devices.calibration_files import chip_named_in, read_calibrations
from qhw.devices.device import UNDATED, Device, Gate, combine_calibrations
from qhw.devices.snapshots import snapshot

_OLDEST_SNAPSHOT = timedelta(days=90)
_PACK = 12


def on_later_days(games: Games, folder: Path) -> Iterator[Line]:
    """Place by each day's calibration, and score by each later one's."""
    circuits, for_qiskit = logical_circuits(games), list(qhw.compile(games).values())
    for days in _calibrations_by_chip(folder):
        for index, seen in enumerate(days[:-1]):
            level_3 = list(map(ops_of, baseline.level_3(for_qiskit, baseline.target_of(seen))))
            so_far = combine_calibrations(days[: index + 1][::-1])
            for day in days[index + 1 :]:
                theirs = mean_fault_chance(level_3, day)
                measure = f"{day.name.removeprefix('fake_').title()} on {day.calibrated}, placed by {seen.calibrated}"
                yield compare(measure, theirs, _score(circuits, seen, day, pack=1), most=1)
                if index > 0:
                    ours = _score(circuits, so_far, day, pack=1)
                    yield compare("The same, with qhw given the days before that too", theirs, ours, most=1)


def ways_to_combine(games: Games, folder: Path) -> Iterator[Line]:
    """Hold out each day in turn, and place by the rest. The baseline places by the newest of the rest."""
    circuits = logical_circuits(games)
    trials = [
        (day, [other for other in reversed(days) if other is not day])
        for days in _calibrations_by_chip(folder)
        for day in days
        if len(days) >= 3
    ]
    if not trials:
        return

    def describe(combine: Callable[[Sequence[Device]], Device]) -> str:
        alone, packed = (
            fmean(_score(circuits, combine(seen), day, pack=pack) for day, seen in trials) for pack in (1, _PACK)
        )
        return f"{alone:.1%} alone, {packed:.1%} packed"

    newest = describe(lambda seen: seen[0])
    methods: dict[str, Callable[[Sequence[Device]], Device]] = {
        "the geometric mean, as qhw does": combine_calibrations,
        "the arithmetic mean": partial(_combine_by, fmean),
        "the mean plus one standard deviation": partial(_combine_by, lambda errors: fmean(errors) + pstdev(errors)),
    }
    for name, combine in methods.items():
        yield Line(f"Mean of {len(trials)} held-out days, placed by {name}", newest, describe(combine))


def _combine_by(average: Callable[[list[float]], float], devices: Sequence[Device]) -> Device:
    """As `combine_calibrations`, with another average for the errors of gates that work on every day."""

    def combine(gate: Gate) -> Gate:
        errors = [device.gate_table.get((gate.name, gate.qubits), gate).error for device in devices]
        return gate._replace(error=average(errors)) if gate.error > 0 and max(errors) < 1 else gate

    combined = combine_calibrations(devices)
    return replace(combined, gates=tuple(map(combine, combined.gates)))


def _score(circuits: Circuits, seen: Device, held_out: Device, *, pack: int) -> float:
    return mean_fault_chance([ops for together in place(circuits, Chip(seen), pack) for ops in together], held_out)


def _calibrations_by_chip(folder: Path) -> Iterator[list[Device]]:
    """Each chip's calibrations, oldest first. Its snapshot is one of them if it is nearly as recent."""
    chips = {path: chip_named_in(path) for path in sorted(folder.glob("*.csv"))}
    if not any(chips.values()):
        raise SystemExit(f"{folder} has no file named like ibm_kingston_calibrations_2026-05-05T07_48_33Z.csv")
    for chip in sorted(set(filter(None, chips.values()))):
        base = snapshot(f"fake_{chip}")
        days = [day.apply(base)[0] for day in read_calibrations(path for path in chips if chips[path] == chip)]
        if any(day.calibrated == UNDATED for day in days):
            raise SystemExit(f"{folder}: a calibration of {chip} has no date in its name")
        first = min(date.fromisoformat(day.calibrated) for day in days)
        if first - date.fromisoformat(base.calibrated) <= _OLDEST_SNAPSHOT:
            days.append(base)
        yield sorted(days, key=lambda day: day.calibrated)

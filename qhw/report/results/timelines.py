"""When runs make a timeline, and the timeline in sentences, as JSON and as rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Any

from qhw._util.advice import Placeholder, option
from qhw._util.text import counted, one_of
from qhw.analysis.timelines import Reading, Subject, Timeline, follow_device, time_of
from qhw.errors import InputError
from qhw.planning.plan import Plan
from qhw.report.results.columns import TidyRow
from qhw.report.results.comparison_json import encode
from qhw.store.store import Store

FIGURE_NAMES = {
    "impossible": "share of impossible shots",
    "stabilizers": "share of failed stabilizers",
    "readout": "readout error",
    "phase": "loss of phase",
    "checks": "error by the games' checks",
    "readout_0": "misreading of 0",
    "readout_1": "misreading of 1",
    "measure_2_0": "misreading of 0 by measure_2",
    "measure_2_1": "misreading of 1 by measure_2",
    "reset": "reset error",
    "phase_short": "loss of phase in a short wait",
    "phase_long": "loss of phase in a long wait",
    "echo_short": "loss of phase in a short echo",
    "echo_long": "loss of phase in a long echo",
    "coupler": "two-qubit gate error",
}
_MOST_NAMED = 6
_NO_BEARING = {"seed", "label", "shots", "repeats", "max_qpu_seconds", "account", "instance", "scheduler"}
_OF_PLACEMENT = {"backend", "calibration", "layout_from", "avoid_qubits", "probe"}


def timeline_of(plans: Sequence[Plan], store: Store, *, game: str | None = None) -> Timeline | None:
    """There is one for a device's runs on several days, for like runs on the device itself, and for its probes."""
    if len(plans) < 2 or not _are_of_one_device(plans):
        return None
    days = {time_of(plan, store).date() for plan in plans}
    is_measured = plans[0].origin == "hardware" or plans[0].purpose == "probe"
    are_alike = is_measured and not differing_settings(plans) and not any(plan.study for plan in plans)
    return follow_device(plans, store, game=game) if len(days) > 1 or are_alike else None


def require_timeline(plans: Sequence[Plan], store: Store, *, game: str | None = None) -> Timeline:
    if not _are_of_one_device(plans):
        backends = one_of(dict.fromkeys(f"{plan.backend} ({plan.origin})" for plan in plans), "and")
        raise InputError(f"a timeline follows one device or its simulation, and these runs are on {backends}")
    return follow_device(plans, store, game=game)


def _are_of_one_device(plans: Sequence[Plan]) -> bool:
    return len({(plan.backend, plan.origin) for plan in plans}) == 1 and all(
        plan.device and plan.purpose != "bank" for plan in plans
    )


def differing_settings(plans: Iterable[Plan]) -> list[str]:
    """Those that could pass for a change of the device."""
    configs = [plan.config.model_dump(exclude=_NO_BEARING | _OF_PLACEMENT) for plan in plans if plan.purpose != "probe"]
    return [key for key in configs[0] if any(each[key] != configs[0][key] for each in configs)] if configs else []


def spans_days(timeline: Timeline) -> bool:
    return timeline.points[0].time.date() != timeline.points[-1].time.date()


def when(timeline: Timeline, point: int) -> str:
    """The day, and the time too where that is needed to tell two runs of one kind apart."""
    is_daily = len({(each.time.date(), each.plan.purpose) for each in timeline.points}) == len(timeline.points)
    return timeline.points[point].time.strftime("%Y-%m-%d" if is_daily else "%Y-%m-%d %H:%M")


def place_of(subject: Subject) -> str:
    """Checks cannot always tell qubits apart."""
    if subject.figure == "coupler":
        return "coupler " + "-".join(map(str, subject.qubits))
    return "qubit " + one_of(subject.qubits)


def timeline_sentences(timeline: Timeline) -> list[str]:
    """One for each time at which something changed, the latest first."""
    backend, sentences = timeline.points[0].plan.backend, []
    for time, points in groupby(reversed(range(len(timeline.points))), key=partial(when, timeline)):
        changes = {subject: each for point in points for subject, each in timeline.changes_at(point).items()}
        clauses = [f"its {FIGURE_NAMES[s.figure]} {_movement(each)}" for s, each in changes.items() if not s.qubits]
        got_worse = {place_of(s): is_worse(each) for s, each in reversed(changes.items()) if s.qubits}
        for worse in True, False:
            if places := [place for place in reversed(got_worse) if got_worse[place] == worse]:
                if len(places) > _MOST_NAMED:
                    places[_MOST_NAMED - 1 :] = [f"{len(places) - _MOST_NAMED + 1} more"]
                clauses.append(f"{one_of(places, 'and')} got {'worse' if worse else 'better'}")
        if clauses:
            sentences.append(f"{backend} had changed by {time}: {'; '.join(clauses)}.")
    if sentences:
        return sentences
    if all(len(readings) < 2 for readings in timeline.series.values()) or not timeline.shares_games:
        return [f"No figure of {backend} was measured twice in the same way, so no change can be told."]
    return [f"No change of {backend} shows in these {counted(len(timeline.points), 'run')}."]


def is_worse(change: Reading) -> bool:
    return change.before is not None and change.chance.value > change.before.value


def _movement(change: Reading) -> str:
    assert change.before
    digits = 2 if max(change.before.value, change.chance.value) < 0.01 else 1
    verb = "rose" if is_worse(change) else "fell"
    return f"{verb} from {change.before.value:.{digits}%} to {change.chance.value:.{digits}%}"


def timeline_notes(timeline: Timeline) -> Iterator[str]:
    """What else could have made a change, or hidden one."""
    if settings := differing_settings(point.plan for point in timeline.points):
        yield f"The runs differ in {one_of(settings, 'and')}, so a change may come from that, and not from the device."
    if not timeline.shares_games:
        yield "No game with a check is in all the runs, so each share is over its own games, and is not tested."
    if timeline.moves_games:
        same = option("layout_from", Placeholder("RUN"))
        yield f"Games were placed on other qubits in some runs, so a change may come from that; {same} keeps them."
    if in_parts := [point.plan.run for point in timeline.points if point.spans_days]:
        yield f"Jobs ran on several days in {one_of(in_parts, 'and')}. A run's figures are dated by its first job."
    measured = {reading.point for readings in timeline.series.values() for reading in readings}
    if blank := [point.plan.run for number, point in enumerate(timeline.points) if number not in measured]:
        yield f"Nothing that could show an error was measured, or can be trusted, in {one_of(blank, 'and')}."


def timeline_json(timeline: Timeline) -> dict[str, Any]:
    points = []
    for number, point in enumerate(timeline.points):
        changes = timeline.changes_at(number)
        points.append(
            {
                "run": point.plan.run,
                "purpose": point.plan.purpose,
                "time": point.time.isoformat(timespec="seconds"),
                "calibrated": point.calibrated,
                "changed": bool(changes),
                "changed_qubits": sorted({qubit for subject in changes for qubit in subject.qubits}),
            }
        )
    series = [
        {
            "figure": subject.figure,
            "qubits": list(subject.qubits),
            "readings": [_reading_json(timeline, r) for r in each],
        }
        for subject, each in timeline.series.items()
    ]
    first = timeline.points[0].plan
    return {
        "backend": first.backend,
        "origin": first.origin,
        "points": points,
        "series": series,
        "sentences": timeline_sentences(timeline),
        "notes": list(timeline_notes(timeline)),
    }


def _reading_json(timeline: Timeline, reading: Reading) -> dict[str, Any]:
    change = {"changed": bool(reading.before), "before": reading.before.value if reading.before else None}
    return {"run": timeline.points[reading.point].plan.run, **encode(asdict(reading.chance) | change)}


def timeline_rows(document: dict[str, Any]) -> Iterator[TidyRow]:
    """A row for each reading in a timeline's JSON."""
    for point in document["points"]:
        about = {"run": point["run"], "backend": document["backend"], "origin": document["origin"]}
        about |= {key: point[key] for key in ("purpose", "time", "calibrated")}
        for series in document["series"]:
            subject = {"figure": series["figure"], "qubits": " ".join(f"q{n}" for n in series["qubits"]) or None}
            yield from (about | subject | each for each in series["readings"] if each["run"] == point["run"])

"""Finding stored runs, and telling how they stand."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from qhw._util.advice import Call, option
from qhw._util.text import keyword, one_of, quoted
from qhw.errors import InputError, NotFinished
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.planning.plan import STUDY_PREFIX, Plan
from qhw.planning.refusals import settings_that_avoid
from qhw.store.ledger import RUN_STATES, Ledger
from qhw.store.store import RunRow, Store
from qhw.store.studies import load_plans, names_a_study


def list_runs(
    store: Store,
    label: str | None = None,
    *,
    state: str | None = None,
    backend: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
) -> list[dict[str, Any]]:
    """The runs that pass every filter, the newest first. Days are those of UTC, as in a run's id."""
    states = (*RUN_STATES, "unfinished")
    if state is not None and (state := state.casefold()) not in states:
        raise InputError(f"{option('state')}: {quoted(state)} must be {one_of(states)}")
    first, last = _day("since", since) or date.min, _day("until", until) or date.max
    listed = []
    for row in store.runs():
        is_on_backend = backend is None or keyword(backend) in (keyword(row.backend), row.backend.partition("_")[2])
        if _is_labelled(row, label) and is_on_backend and first <= datetime.fromisoformat(row.created).date() <= last:
            ledger = Ledger(store, row.run, jobs=row.jobs)
            if state is None or _is_in_state(ledger, state):
                facts = {key: getattr(ledger, key) for key in ("state", "qpu_seconds", "bill")}
                listed.append(row._asdict() | {"is_probe": bool(row.is_probe)} | facts)
    return listed


def _day(name: str, value: str | date | None) -> date | None:
    try:
        return None if value is None else datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise InputError(f"{option(name)}: {quoted(value)} must be a day, written as 2027-01-31") from None


def _is_labelled(row: RunRow, label: str | None) -> bool:
    """A study's id counts only from its start, or a short label would match its hexadecimal digits by chance."""
    text = (label or "").casefold()
    return text in (row.label or "").casefold() or (text.startswith(STUDY_PREFIX) and text in (row.study or ""))


def _is_in_state(ledger: Ledger, state: str) -> bool:
    """A run with one job failed and another waiting is in both states."""
    return ledger.is_unfinished if state == "unfinished" else state == ledger.state or bool(ledger.in_state(state))


def select_plans(
    store: Store, references: Sequence[str], label: str | None, watcher: Watcher, *, mitigate: bool = False
) -> list[Plan]:
    """The runs that are named, and then those with the label that have shots, the oldest first."""
    plans = load_plans(store, references)
    if label is not None:
        plans += _labelled_plans(store, label, watcher, apart_from={plan.run for plan in plans})
        if not plans:
            raise NotFinished(f"no run labelled {quoted(label)} has shots yet; see `{Call('status', all=True)}`")
    elif not plans:
        raise InputError(f"name a run, such as latest, or take several by {option('label')}")
    return [with_mitigation(plan, mitigate) for plan in plans]


def _labelled_plans(store: Store, label: str, watcher: Watcher, *, apart_from: Container[str]) -> Iterator[Plan]:
    if not label.strip():  # as from a script's unset variable
        raise InputError(f"{option('label')}: it is empty")
    rows = [row for row in reversed(store.runs()) if _is_labelled(row, label)]
    if not rows:
        raise InputError(f"no stored run's label contains {quoted(label)}; `{Call('runs')}` lists them")
    for row in (row for row in rows if row.run not in apart_from):
        if row.jobs and not store.collected(row.run):
            watcher.warn(f"run {row.run} has no shots, so it is left out")
        else:
            yield store.plan(row.run)


def validate_target(run: object, *, every: bool) -> None:
    if every and run is not None:
        raise InputError(f"{option('all', True)} takes every unfinished run, so name none")
    if not every and run is None:
        raise InputError(f"name a run, such as latest, or take every unfinished one with {option('all', True)}")


def unfinished_runs(store: Store, *, failed: bool = False) -> Iterator[RunRow]:
    """The runs whose shots may yet come, the oldest first, and with `failed` those that have a job to send again."""
    for row in reversed(store.runs()):
        ledger = Ledger(store, row.run, jobs=row.jobs)
        has_stops = not ledger.is_cancelled and (ledger.in_state("unknown") or (failed and ledger.in_state("failed")))
        if (ledger.is_unfinished or has_stops or store.spending_since(row.run)) and not ledger.is_received:
            yield row


def status_document(store: Store, plan: Plan, ledger: Ledger) -> dict[str, Any]:
    """The JSON document that `status`, `submit` and `cancel` print."""
    facts = {key: getattr(plan, key) for key in ("run", "created", "backend", "origin", "instance", "versions")}
    dates = {job: device.calibrated for job, device in store.calibrations(plan.run).items()}
    lengths = {job: each._asdict() | {"off": each.is_off} for job, each in ledger.lengths.items()}
    jobs = [
        record.to_json()
        | {"estimated_seconds": job.seconds, "calibrated": dates.get(record.number)}
        | {"schedule": lengths.get(record.number), "try_with": settings_that_avoid(plan, job, record.objection)[1]}
        for record, job in zip(ledger.jobs, plan.jobs, strict=True)
    ]
    return {
        "format": 1,
        **facts,
        "key": store.row(plan.run).key,
        "config": plan.config.model_dump(mode="json"),
        "state": ledger.state,
        "qpu_seconds": ledger.qpu_seconds,
        "bill": ledger.bill,
        "estimated_seconds": plan.seconds,
        "execution_seconds": ledger.execution_seconds,
        "jobs": jobs,
    }


def status_after(store: Store, reference: str, act: Callable[[Plan], Ledger]) -> dict[str, Any]:
    """Act on a run, or on each arm of a study, and return the JSON document of how it then stands."""
    plans = load_plans(store, [reference])
    documents = [status_document(store, plan, act(plan)) for plan in plans]
    if names_a_study(store, reference):
        return {"format": 1, "study": plans[0].arm.study, "arms": documents}
    return documents[0]


def status_of_unfinished(runner: Runner) -> dict[str, Any]:
    """Ask about every unfinished run. Returns the JSON document that `status --all` prints."""
    plans = [runner.store.plan(row.run) for row in unfinished_runs(runner.store)]
    return {"format": 1, "runs": [status_document(runner.store, plan, runner.refresh(plan)) for plan in plans]}


def with_mitigation(plan: Plan, wanted: bool) -> Plan:
    """The plan as it is analysed. A run without readout circuits is then mitigated from its published calibration."""
    if not wanted:
        return plan
    if plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to mitigate it with")
    return replace(plan, config=plan.config.model_copy(update={"mitigate": True}))

"""What is told of stored runs: their list, their status and their report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from qhw._util.advice import Call, option
from qhw._util.text import keyword, one_of, quoted
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream
from qhw.planning.plan import STUDY_PREFIX, Plan
from qhw.planning.refusals import settings_that_avoid
from qhw.store.ledger import RUN_STATES, Ledger
from qhw.store.store import RunRow, Store
from qhw.store.studies import load_plans

if TYPE_CHECKING:
    from qhw.report.draw.figures import Plot
    from qhw.report.results.probes import JudgedProbe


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


def select_plans(store: Store, references: Sequence[str], label: str | None, watcher: Watcher) -> list[Plan]:
    """The runs that are named, and then those with the label that have shots, the oldest first."""
    plans = load_plans(store, references)
    if label is None:
        if not plans:
            raise InputError(f"name a run, such as latest, or take several by {option('label')}")
        return plans
    if not label.strip():  # as from a script's unset variable
        raise InputError(f"{option('label')}: it is empty")
    rows = [row for row in reversed(store.runs()) if _is_labelled(row, label)]
    if not rows:
        raise InputError(f"no stored run's label contains {quoted(label)}; `{Call('runs')}` lists them")
    named = {plan.run for plan in plans}
    for row in (row for row in rows if row.run not in named):
        if row.jobs and not store.collected(row.run):
            watcher.warn(f"run {row.run} has no shots, so it is left out")
        else:
            plans.append(store.plan(row.run))
    if not plans:
        raise NotFinished(f"no run labelled {quoted(label)} has shots yet; see `{Call('status', all=True)}`")
    return plans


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


def with_mitigation(plan: Plan, wanted: bool) -> Plan:
    """The plan as it is analysed. A run without readout circuits is then mitigated from its published calibration."""
    if not wanted:
        return plan
    if plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to mitigate it with")
    return replace(plan, config=plan.config.model_copy(update={"mitigate": True}))


def write_report(
    plans: Sequence[Plan],
    store: Store,
    watcher: Watcher,
    out: Path | None,
    *,
    game: str | None,
    plots: Path | None,
    plot_format: str,
    plot_kinds: Sequence[str] = (),
    each_game: Path | None = None,
    alone: bool = False,
) -> int:
    """Write the page to `out`, a page for each game in `each_game`, and the plots in `plots`, for those given.

    `plot_kinds` chooses among the plots, and by default all are saved. With `alone`, the page of one game leaves out
    the others of its run. Returns the number of plots.
    """
    from qhw.report.draw.figures import (
        certificate_plots,
        comparison_plots,
        parse_kinds,
        probe_plots,
        save_plots,
        timeline_plots,
    )
    from qhw.report.page.pages import (
        write_certificate_page,
        write_certificate_pages,
        write_game_pages,
        write_page,
        write_probe_page,
    )
    from qhw.report.results.comparison import compare_runs
    from qhw.report.results.judging import run_result
    from qhw.report.results.timelines import timeline_of

    _validate_outputs(out, plots, each_game, chooses_plots=bool(plot_kinds))
    if alone and not (each_game or (out and game)):
        raise InputError(f"{option('alone')} is for pages of one game; add {option('each_game')}, or {option('game')}")
    kinds = parse_kinds(plot_kinds)

    def folder_of(plan: Plan, folder: Path) -> Path:
        return folder / plan.run if len(plans) > 1 else folder

    if all(plan.purpose == "probe" for plan in plans):
        if each_game:
            raise InputError(f"{option('each_game')}: a probe has no games; give {option('out')} for its page")
        probes = [cast("JudgedProbe", run_result(plan, store, watcher, game=game)) for plan in plans]
        timeline = timeline_of(plans, store)
        if out:
            write_probe_page(list(zip(plans, probes, strict=True)), timeline, out)
        chosen: Iterator[Plot] = probe_plots(probes, kinds)
    else:
        comparison = compare_runs(plans, store, watcher, game=game)
        timeline = comparison.timeline
        if out:
            (write_certificate_page if comparison.certified else write_page)(comparison, out, alone=alone)
        if each_game:
            for run in comparison.runs:
                write_game_pages(run, folder_of(run.plan, each_game), alone=alone)
            for plan, result in comparison.certified:
                write_certificate_pages(plan, result, folder_of(plan, each_game), alone=alone)
        chosen = chain(comparison_plots(comparison, kinds), certificate_plots(comparison.certified, kinds))
    return save_plots(chain(timeline_plots(timeline, kinds), chosen), plots, plot_format) if plots else 0


def _validate_outputs(out: Path | None, plots: Path | None, each_game: Path | None, *, chooses_plots: bool) -> None:
    if not (out or plots or each_game):
        raise InputError(f"there is nothing to write; give {option('out')}, {option('each_game')} or {option('plots')}")
    if out and out.suffix.lower() not in (".html", ".htm") and not is_stream(out):
        raise InputError(f"{option('out')}: {out} must end in .html; for pictures, add {option('plots')}")
    if chooses_plots and not plots:
        raise InputError(f"{option('plot')} chooses the plots to save, so it needs a folder; add {option('plots')}")

"""Commands about stored runs: listing, following, showing, importing and deleting them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qhw._util.text import counted
from qhw.cli.options import Account, AllRuns, Json, Label, Mitigate, OneGame, Run, RunUnlessAll
from qhw.cli.terminal import agrees, print_json, require_keyboard, show, table
from qhw.errors import BackendError, InputError, NotFinished

if TYPE_CHECKING:
    from qhw.planning.plan import Job, Plan
    from qhw.store.ledger import JobRecord, Ledger
    from qhw.store.store import Store


def runs(
    label: Label = None,
    state: Annotated[
        str | None, typer.Option("--state", metavar="STATE", help="Such as done, queued, waiting, failed or unfinished")
    ] = None,
    backend: Annotated[str | None, typer.Option(metavar="NAME", help="Only runs on this backend")] = None,
    since: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Only runs of this day or later")] = None,
    until: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Only runs of this day or earlier")] = None,
    as_json: Json = False,
) -> None:
    """List the stored runs, the newest first."""
    from qhw.app.stored_runs import list_runs
    from qhw.store.store import Store

    with Store() as store:
        rows = list_runs(store, label, state=state, backend=backend, since=since, until=until)
    if as_json:
        print_json({"format": 1, "runs": rows})
    elif rows:
        columns = {
            "run": [row["run"] for row in rows],
            "backend": [_backend_cell(row["backend"], row["origin"]) for row in rows],
            "state": [row["state"] for row in rows],
            "label": [row["label"] or row["study"] or "" for row in rows],
            "key": [row["key"] or "" for row in rows],
            "games": ["probe" if row["is_probe"] else f"{row['games']:,}" for row in rows],
            "billed": list(map(_bill_cell, rows)),
        }
        if not any(columns["key"]):
            del columns["key"]
        show(table(list(columns), zip(*columns.values(), strict=True), left=len(columns) - 2))
    elif state or backend or since or until:
        show("No run matches.")
    else:
        show("No runs" + (" with that label." if label else " yet."))


def status(run: RunUnlessAll = None, every: AllRuns = False, as_json: Json = False, account: Account = None) -> None:
    """Show the state and cost of a run's jobs. Submits nothing."""
    from qhw.app.stored_runs import status_of_unfinished, unfinished_runs, validate_target
    from qhw.cli.watching import running

    validate_target(run, every=every)
    with running(account=account) as runner:
        if run is not None:
            _act_and_show_status(runner.store, run, runner.refresh, as_json=as_json)
        elif as_json:
            print_json(status_of_unfinished(runner))
        elif plans := [runner.store.plan(row.run) for row in unfinished_runs(runner.store)]:
            for plan in plans:
                _show_status(plan, runner.refresh(plan))
                show("")
        else:
            show("No run is unfinished.")


def cancel(run: Run, as_json: Json = False, account: Account = None) -> None:
    """Cancel a run's unfinished jobs.

    The jobs that have finished can still be collected.
    """
    from qhw.cli.watching import running

    with running(account=account) as runner:
        _act_and_show_status(runner.store, run, runner.cancel, as_json=as_json)


def show_stored(
    run: Run,
    game: OneGame = None,
    predicted: Annotated[
        bool, typer.Option("--predicted", help="Show a simulation of its circuits, with its calibration")
    ] = False,
    mitigate: Mitigate = False,
    as_json: Json = False,
) -> None:
    """Show a stored run's results."""
    from qhw.app.stored_runs import with_mitigation
    from qhw.cli.run_view import show_run
    from qhw.cli.watching import running
    from qhw.execution.watcher import describe_rest
    from qhw.report.results.judging import run_result
    from qhw.store.ledger import STOPPED

    with running() as runner:
        plan = with_mitigation(runner.store.plan(run), mitigate)
        result = run_result(plan, runner.store, runner.watcher, game=game, predicted=predicted)
    show_run(result, as_json=as_json)
    if plan.purpose == "probe" and result.state not in ("done", *STOPPED):
        raise NotFinished(f"not all is in yet. To go on: qhw collect {result.run}")
    states = {each.state for each in result.games} - {"done", "predicted"}
    if states == {"waiting"}:
        raise NotFinished(describe_rest(plan), kind="waiting")
    if states - set(STOPPED):
        raise NotFinished(
            f"not all is in yet. To go on: qhw collect {result.run}\nTo see what to expect, add --predicted"
        )
    if states:
        raise BackendError(f"some jobs did not deliver; for the reasons: qhw status {result.run}", kind="job")


def _act_and_show_status(store: Store, run: str, act: Callable[[Plan], Ledger], *, as_json: bool) -> None:
    """Act on a run, or on each arm of a study."""
    from qhw.app.stored_runs import status_after
    from qhw.store.studies import load_plans

    if as_json:
        print_json(status_after(store, run, act))
        return
    for plan in load_plans(store, [run]):
        _show_status(plan, act(plan))


def _show_status(plan: Plan, ledger: Ledger) -> None:
    from qhw.backends.qiskit_backend.handles import is_qiskit_backend
    from qhw.execution.watcher import describe_rest
    from qhw.report.text.phrases import charge_phrase

    where = f"simulated on {plan.backend}" if plan.provider and plan.origin == "simulated" else f"on {plan.backend}"
    show(f"Run {plan.run} {where}, {plan.contents}: {ledger.state}", style="bold")
    if plan.study:
        shared = " Its times are its share of the study's jobs." if plan.instance else ""
        show(f"It is the arm {plan.arm.name} of {plan.arm.study}.{shared}")
    released = ((record, plan.jobs[record.number]) for record in ledger.jobs if record.is_released)
    rows = (row for record, job in released for row in _job_rows(record, job))
    has_replies = ledger.is_received and any(record.objection for record in ledger.jobs)
    if has_replies or (is_qiskit_backend(plan.backend) and plan.instance):
        show(table(["job", "id", "state", "reason"], (row[:4] for row in rows), left=4))
    elif plan.instance:
        show(table(["job", "IBM's id", "state", "reason", "estimated", "executed", "billed"], rows, left=4))
        figures = [f"{plan.seconds:.4g} s estimated"]
        if ledger.execution_seconds is not None:
            figures.append(f"{ledger.execution_seconds:.2f} s executed")
        figures.append(charge_phrase(ledger.qpu_seconds, ledger.bill))
        show(f"Instance {plan.instance['name']}: {', '.join(figures)}")
    show(*_job_remarks(plan, ledger))
    if ledger.is_received:
        show("It was imported from a .qhw file, so it has no jobs to follow here.", style="dim")
    elif ledger.state in ("failed", "cancelled"):
        show(f"Next: qhw collect {plan.run} --retry-failed", style="dim")
    elif ledger.state not in ("done", "waiting"):
        show(f"Next: qhw collect {plan.run}", style="dim")
    if ledger.in_state("waiting"):
        show(describe_rest(plan))


def _job_remarks(plan: Plan, ledger: Ledger) -> Iterator[str]:
    """What would get round a refusal, and where IBM's schedule was not qhw's."""
    from qhw.planning.refusals import advice_on

    for record, job in zip(ledger.jobs, plan.jobs, strict=True):
        if advice := advice_on(plan, job, record.objection):
            yield f"Job {record.number + 1} was refused{advice}"
    for number, lengths in ledger.lengths.items():
        if lengths.is_off:
            affected = "The prediction and the echoes" if plan.config.dynamical_decoupling else "The prediction"
            yield (
                f"qhw's schedule was off: a circuit of job {number + 1} took {lengths.seconds * 1e6:.2f} µs by IBM's, "
                f"and {lengths.expected_seconds * 1e6:.2f} µs by qhw's. {affected} went by qhw's."
            )


def _job_rows(record: JobRecord, job: Job) -> Iterator[list[str]]:
    number, estimated = str(record.number + 1), f"{job.seconds:.4g} s"
    for remote in record.remotes:
        state = record.state if remote is record.current else remote.status
        if remote.duplicate and remote is not record.current:
            state += ", duplicate"
        executed = "" if remote.execution_seconds is None else f"{remote.execution_seconds:.2f} s"
        yield [number, remote.id, state, remote.reason, estimated, executed, _seconds_cell(remote.seconds, remote.bill)]
    if not record.current:
        error = record.attempts[-1].error if record.attempts else None
        yield [number, "", record.state, error or "", estimated, "", ""]


def _backend_cell(backend: str, origin: str) -> str:
    """The name of a Qiskit backend does not tell whether it is a simulator."""
    from qhw.backends.qiskit_backend.handles import is_qiskit_backend

    return f"{backend} (simulated)" if is_qiskit_backend(backend) and origin == "simulated" else backend


def _bill_cell(run: dict[str, Any]) -> str:
    if run["bill"] == "pending" and not run["qpu_seconds"]:
        return "pending"
    return _seconds_cell(run["qpu_seconds"], run["bill"])


def _seconds_cell(seconds: float | None, bill: str) -> str:
    if seconds is None:
        return "pending" if bill == "pending" else "unknown"
    return {"approximate": "about {:g} s", "pending": "{:g} s so far"}.get(bill, "{:g} s").format(seconds)


def import_runs(
    file: Annotated[str, typer.Argument(metavar="FILE.qhw", help="A file from `qhw export`, or - for standard input")],
    as_json: Json = False,
) -> None:
    """Add the runs in a colleague's .qhw file to your store.

    Importing a file twice adds nothing. An imported run can be shown and compared, and never submits a job.
    """
    from qhw.app.handing_over import import_bundle
    from qhw.cli.watching import running

    with running() as runner:
        imported = import_bundle(runner.store, file, runner.watcher)
        plans = [runner.store.plan(each.run) for each in imported]
        has_shots = [not plan.jobs or runner.store.collected(plan.run) for plan in plans]
    if as_json:
        print_json({"format": 1, "runs": [each._asdict() for each in imported]})
        return
    lines = []
    for each, plan in zip(imported, plans, strict=True):
        remark = "added" if each.is_new else "already here"
        if each.run != each.id_in_file:
            remark += f"; {each.id_in_file} in the file, but another run has that id"
        label = plan.arm.name if plan.study else plan.config.label
        lines.append((plan.run, plan.backend, plan.origin, label or "", remark))
    show(table(["run", "backend", "origin", "label", "import"], lines, left=5))
    played = [plan.run for plan, is_in in zip(plans, has_shots, strict=True) if is_in and plan.purpose == "play"]
    studies = {plan.arm.study for plan in plans if plan.study}
    if len(studies) == 1 and all(plan.study for plan in plans):
        show(f"Next: qhw study {studies.pop()}", style="dim")
    elif not any(has_shots):
        show(f"Next: qhw status {plans[0].run}", style="dim")
    elif played:
        show(f"Next: qhw compare {' '.join(played)}", style="dim")
    else:
        show(f"Next: qhw show {plans[0].run}", style="dim")


def delete(run: Run, yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking")] = False) -> None:
    """Delete a run or a study, and its shots, for good.

    A run is kept if a job of it may still run, or if a live game or a match still needs it.
    """
    from qhw.app.handing_over import delete_runs
    from qhw.cli.watching import running
    from qhw.store.studies import load_every_run, names_a_study

    def confirm() -> None:
        if yes:
            return
        require_keyboard("this cannot be undone")
        for plan in plans:
            label = f', labelled "{plan.config.label}"' if plan.config.label else ""
            show(f"Run {plan.run}: {plan.contents} on {plan.backend}{label}", errors=True)
        if not agrees("Delete it and its shots for good?"):
            raise InputError("nothing was deleted", kind="consent")

    with running() as runner:
        plans, is_study = load_every_run(runner.store, run), names_a_study(runner.store, run)
        delete_runs(runner, plans, confirm=confirm)
    show(
        f"Deleted {plans[0].arm.study}, with {counted(len(plans), 'run')}"
        if is_study
        else f"Deleted run {plans[0].run}"
    )

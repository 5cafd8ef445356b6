"""Commands about stored runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from qhw.cli.options import Account, Json, OneGame, Run
from qhw.cli.terminal import print_json, show, table
from qhw.errors import BackendError, NotFinished
from qhw.text import counted

if TYPE_CHECKING:
    from qhw.runs.ledger import Ledger
    from qhw.runs.plan import Plan


def runs(
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Only runs whose label holds this")] = None,
    as_json: Json = False,
) -> None:
    """List the stored runs, the newest first. Works offline."""
    from qhw.runs.ledger import Ledger
    from qhw.runs.store import Store

    with Store() as store:
        rows = [row for row in store.runs() if (label or "").casefold() in (row.label or "").casefold()]
        ledgers = [Ledger(store, row.run, jobs=row.jobs) for row in rows]
    pairs = list(zip(rows, ledgers, strict=True))
    if as_json:
        listed = [
            row._asdict() | {"state": ledger.state, "qpu_seconds": ledger.seconds_charged} for row, ledger in pairs
        ]
        print_json({"format": 1, "runs": listed})
    elif rows:
        lines = (
            (row.run, row.backend, ledger.state, row.label or "", f"{row.games:,}", f"{ledger.seconds_charged:.1f}")
            for row, ledger in pairs
        )
        show(table(["run", "backend", "state", "label", "games", "QPU s"], lines, left=4))
    else:
        show("No runs" + (" with that label." if label else " yet."))


def status(run: Run, as_json: Json = False, account: Account = None) -> None:
    """Ask how a run's jobs stand. Submits nothing."""
    from qhw.cli.watching import running

    with running(account=account) as runner:
        plan = runner.store.plan(run)
        _show_status(plan, runner.refresh(plan), as_json=as_json)


def cancel(run: Run, as_json: Json = False, account: Account = None) -> None:
    """Cancel a run's jobs that have not ended. Finished ones can still be collected."""
    from qhw.cli.watching import running

    with running(account=account) as runner:
        plan = runner.store.plan(run)
        _show_status(plan, runner.cancel(plan), as_json=as_json)


def show_stored(
    run: Run,
    game: OneGame = None,
    predicted: Annotated[bool, typer.Option("--predicted", help="Simulate its circuits with its calibration")] = False,
    as_json: Json = False,
) -> None:
    """Show a run's results. Works offline."""
    from qhw.analysis.summary import run_result
    from qhw.cli.run_view import show_run
    from qhw.cli.watching import running
    from qhw.runs.ledger import STOPPED

    with running() as runner:
        result = run_result(runner.store.plan(run), runner.store, runner.watcher, game=game, predicted=predicted)
    show_run(result, as_json=as_json)
    states = {each.state for each in result.games} - {"done", "predicted"}
    if states - set(STOPPED):
        raise NotFinished(
            f"not all is in yet. To go on: qhw collect {result.run}\nTo see what to expect, add --predicted"
        )
    if states:
        raise BackendError(f"some jobs did not deliver; for the reasons: qhw status {result.run}")


def status_document(plan: Plan, ledger: Ledger) -> dict[str, Any]:
    facts = {
        key: getattr(plan, key) for key in ("run", "created", "backend", "origin", "instance", "config", "versions")
    }
    jobs = [job.to_json() for job in ledger.jobs]
    return {"format": 1, **facts, "state": ledger.state, "qpu_seconds": ledger.seconds_charged, "jobs": jobs}


def _show_status(plan: Plan, ledger: Ledger, *, as_json: bool) -> None:

    if as_json:
        print_json(status_document(plan, ledger))
        return
    show(f"Run {plan.run} on {plan.backend}, {counted(len(plan.programs), 'game')}: {ledger.state}", style="bold")
    if plan.instance:
        rows = []
        for job in ledger.jobs:
            for remote in job.remotes:
                state = (
                    job.state
                    if remote is job.current
                    else f"{remote.status}, duplicate"
                    if remote.duplicate
                    else remote.status
                )
                charged = "" if remote.seconds is None else f"{remote.seconds:.1f}"
                rows.append((str(job.number + 1), remote.id, state, remote.reason, charged))
            if not job.current:
                rows.append((str(job.number + 1), "", job.state, (job.attempts and job.attempts[-1].error) or "", ""))
        show(table(["job", "IBM's id", "state", "reason", "QPU s"], rows, left=4))
        show(
            f"Instance {plan.instance['name']}: {ledger.seconds_charged:.1f} s charged, {plan.seconds:.1f} s estimated"
        )
    if ledger.state != "done":
        show(
            f"Next: qhw collect {plan.run}" + " --retry-failed" * (ledger.state in ("failed", "cancelled")), style="dim"
        )

"""Exporting runs as a table or a `.qhw` file, importing such a file, and deleting runs."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from qhw import limits
from qhw._util.advice import Call, Placeholder
from qhw._util.text import counted, printable, quoted
from qhw._util.timeouts import Deadline
from qhw.analysis.sources import validate_not_banked
from qhw.app.rehearsal import rehearse
from qhw.app.stored_runs import with_mitigation
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.sending import submission_of
from qhw.execution.watcher import Watcher
from qhw.files.decoding import read_bytes
from qhw.files.writing import write_atomically
from qhw.live.game import LiveGame
from qhw.planning.plan import Plan
from qhw.report.results.export import export
from qhw.store.bundles import put_in, read_bundle, take_out, without_account, write_bundle
from qhw.store.codec import Json
from qhw.store.keys import release_key
from qhw.store.ledger import LIVE, Ledger, seconds_spent
from qhw.store.schedules import schedule_tables
from qhw.store.series import Series
from qhw.store.store import Store
from qhw.store.studies import delete_arm

BUNDLE_SUFFIX = ".qhw"


def export_to(out: Path, plans: Sequence[Plan], store: Store, watcher: Watcher, *, per: str, mitigate: bool) -> str:
    """Write runs as a .qhw file, or as one table. Returns what was written, such as "12 rows"."""
    if out.suffix.lower() == BUNDLE_SUFFIX:
        return counted(export_runs(store, plans, out, watcher), "run")
    distinct = {plan.run: with_mitigation(plan, mitigate) for plan in plans}
    return counted(export(list(distinct.values()), store, watcher, out, per=per), "row")


class ImportedRun(NamedTuple):
    run: str  # its id in this store
    id_in_file: str  # the same, unless another run here had it
    is_new: bool


def export_runs(store: Store, plans: Sequence[Plan], path: Path, watcher: Watcher) -> int:
    """Write finished or failed runs to a bundle, and count them. A run that is named twice goes in once."""
    distinct, without_shots = {plan.run: plan for plan in plans}, []
    for plan in distinct.values():
        validate_not_banked(plan)
        ledger = Ledger.of(store, plan)
        # A run that was turned away stops there, with its other jobs unsent. Later parts need not delay a bug report.
        was_refused = any(job.objection for job in ledger.in_state("unsent"))
        has_failed = was_refused or (ledger.in_state("failed") and not ledger.in_state("unsent"))
        is_unfinished = ledger.in_state("unconfirmed", "ready") if has_failed else ledger.is_unfinished
        if is_unfinished or any(remote.status in LIVE for remote in ledger.remotes):
            spend = {"spend": Placeholder("SECONDS")} if ledger.state == "waiting" else {}
            finish = Call("collect", plan.run, **spend)
            raise InputError(f"run {plan.run} is not finished, and only its owner can finish it; first: {finish}")
        if ledger.in_state("collected") or not plan.jobs:
            continue
        if was_refused or ledger.in_state("failed", "unknown"):
            watcher.tell(f"Run {plan.run} has no shots. The file has its circuits, options and the provider's reply.")
        else:
            without_shots.append(f"run {plan.run} has no shots to hand over, for it is {ledger.state}")
    if len(without_shots) == len(distinct):
        raise InputError(without_shots[0])
    for warning in without_shots:  # it goes along all the same, so that a study keeps all its arms and its whole bill
        watcher.warn(warning)
    with write_atomically(path) as scratch:
        runs = (take_out(store, plan)._replace(details=list(_job_details(store, plan))) for plan in distinct.values())
        write_bundle(runs, scratch)
    return len(distinct)


def _job_details(store: Store, plan: Plan) -> Iterator[Json]:
    """What a maintainer needs: all that a failed job sent and was told, and the provider's schedules of the others."""
    for number, tables in schedule_tables(store, plan.run).items():
        yield {"job": number + 1, "schedules": tables}
    shown = set()
    for record in Ledger.of(store, plan).jobs:
        job = plan.jobs[record.number]
        has_failed = record.objection or record.state in ("failed", "unknown")
        if plan.device and has_failed and job.circuits not in shown:  # repeats send the same
            from qhw.program.circuits import to_qasm, to_qiskit

            shown.add(job.circuits)
            sent, chip = submission_of(plan, job, record.number), plan.device
            yield {
                "job": record.number + 1,
                "reply": without_account(record.current.reason if record.current else record.objection, plan),
                "backend": plan.backend,
                "options": {
                    "shots": sent.shots,
                    "max_execution_time": record.attempts[-1].max_seconds,
                    "rep_delay": sent.rep_delay_seconds,
                    "scheduler_timing": sent.wants_schedules,
                },
                "versions": plan.versions | {"python": platform.python_version(), "system": platform.system()},
                "circuits": [
                    to_qasm(to_qiskit(ops, qubits=len(chip.qubits), dt=chip.dt_seconds)) for ops in sent.circuits
                ],
            }


def import_bundle(store: Store, path: str, watcher: Watcher) -> list[ImportedRun]:
    """Add a bundle's runs to the store: all of them, or none."""
    data = read_bytes(path, max_bytes=limits.BUNDLE_BYTES)
    try:
        rehearse(data, watcher)
    except InputError as error:
        raise InputError(f"{printable(path)}: {error}; nothing was imported") from None
    except OSError as error:
        raise InputError(f"{printable(path)}: it cannot be checked in the temporary folder: {error.strerror}") from None
    imported = []
    with store.transaction():
        for run in read_bundle(data):
            id_, is_new = put_in(store, run)
            imported.append(ImportedRun(id_, run.id, is_new))
    return imported


def delete_runs(runner: Runner, plans: Sequence[Plan], *, confirm: Callable[[], None]) -> None:
    """Remove a run, or all of a study's, for good. `confirm` is called once they may go, and raises to keep them.

    A game, a match or a room that paid for a run stays as it is, and its budget goes on counting the bill.
    """
    store = runner.store
    for plan in plans:
        runner.refresh(plan)  # a job that the store has as queued may have ended
        _validate_deletion(runner, plan)
    confirm()
    with ExitStack() as held:
        for sender in sorted({store.carrier_id(plan.run) or plan.run for plan in plans}):
            held.enter_context(store.run_locked(sender, Deadline(0)))
        held.enter_context(store.transaction())
        was_paid = any(plan.origin == "hardware" and runner.ledger(plan).remotes for plan in plans)
        for plan in plans:
            _validate_deletion(runner, plan)  # again, for the user may have taken long to answer
            if store.carrier_id(plan.run):
                delete_arm(store, plan)
            elif plan.purpose == "bank" or Series.using(store, plan.run):
                store.delete(plan.run, receipt=seconds_spent(store, plan.run))
            else:
                store.delete(plan.run)
        if not was_paid:  # or a script that still gives the key would pay again
            release_key(store, plan.arm.study if plan.study else plan.run)


def _validate_deletion(runner: Runner, plan: Plan) -> None:
    ledger, sender = runner.ledger(plan), runner.ledger(runner.store.sender_of(plan))
    is_live = bool(sender.in_state("unconfirmed")) or any(remote.status in LIVE for remote in ledger.remotes)
    # A job that cannot be followed may be gone for good, so the user's having cancelled it must be enough.
    may_be_live = bool(ledger.in_state("unknown")) and not runner.store.is_cancelled(plan.run)
    if (is_live or may_be_live) and not ledger.is_received:
        raise InputError(
            f"run {plan.run} has a job that may still run; collect it, or first: {Call('cancel', plan.run)}"
        )
    for series in Series.using(runner.store, plan.run):
        if "game" in series.state:
            game = LiveGame(runner, series, None)
            if not game.history.is_over:
                place = f"in {game.game.source}" if game.game.source else quoted(game.game.name)
                raise InputError(f"run {plan.run} is needed by the live game {place}, which is not over")
        elif not series.state.get("finished"):
            raise InputError(f"run {plan.run} is needed by the unfinished {series.id}")

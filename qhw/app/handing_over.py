"""Exporting runs as a table or a `.qhw` file, importing such a file, and deleting runs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from qhw import limits
from qhw._util.advice import Call
from qhw._util.text import counted, printable, quoted
from qhw._util.timeouts import Deadline
from qhw.analysis.sources import validate_not_banked
from qhw.app.rehearsal import rehearse
from qhw.app.reporting import with_mitigation
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.decoding import read_bytes
from qhw.files.writing import write_atomically
from qhw.live.game import LiveGame
from qhw.planning.plan import Plan
from qhw.report.results.export import export
from qhw.store.bundles import put_in, read_bundle, take_out, write_bundle
from qhw.store.keys import release_key
from qhw.store.ledger import LIVE, Ledger, seconds_spent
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
    """Write finished runs to a bundle, and count them. A run that is named twice goes in once."""
    distinct, without_shots = {plan.run: plan for plan in plans}, []
    for plan in distinct.values():
        validate_not_banked(plan)
        ledger = Ledger.of(store, plan)
        if ledger.is_unfinished or any(remote.status in LIVE for remote in ledger.remotes):
            raise InputError(
                f"run {plan.run} is not finished, and only its owner can finish it; first: {Call('collect', plan.run)}"
            )
        if plan.jobs and not ledger.in_state("collected"):
            without_shots.append(f"run {plan.run} has no shots to hand over, for it is {ledger.state}")
    if len(without_shots) == len(distinct):
        raise InputError(without_shots[0])
    for warning in without_shots:  # it goes along all the same, so that a study keeps all its arms and its whole bill
        watcher.warn(warning)
    with write_atomically(path) as scratch:
        write_bundle((take_out(store, plan) for plan in distinct.values()), scratch)
    return len(distinct)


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

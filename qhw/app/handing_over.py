"""Moving runs between stores in a `.qhw` file, and deleting them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from qhw import limits
from qhw._util.advice import Call
from qhw._util.text import printable
from qhw._util.timeouts import Deadline
from qhw.analysis.sources import validate_not_banked
from qhw.app.rehearsal import rehearse
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.decoding import read_bytes
from qhw.files.writing import write_atomically
from qhw.live.game import LiveGame
from qhw.planning.plan import Plan
from qhw.store.bundles import read_bundle, write_bundle
from qhw.store.ledger import LIVE, Ledger
from qhw.store.portable import put_in, take_out
from qhw.store.series import Series
from qhw.store.store import Store

BUNDLE_SUFFIX = ".qhw"


class ImportedRun(NamedTuple):
    run: str  # its id in this store
    id_in_file: str  # the same, unless another run here had it
    is_new: bool


def export_runs(store: Store, plans: Sequence[Plan], path: Path) -> int:
    """Write finished runs to a bundle, and count them. A run that is named twice goes in once."""
    distinct = {plan.run: plan for plan in plans}
    for plan in distinct.values():
        validate_not_banked(plan)
        ledger = Ledger(store, plan.run, jobs=len(plan.jobs))
        if ledger.awaited(collecting=True) or any(remote.status in LIVE for remote in ledger.remotes):
            raise InputError(
                f"run {plan.run} is not finished, and only its owner can finish it; first: {Call('collect', plan.run)}"
            )
        if plan.jobs and not ledger.in_state("collected"):
            raise InputError(f"run {plan.run} has no shots to hand over, for it is {ledger.state}")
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


def delete_run(runner: Runner, plan: Plan, *, confirm: Callable[[], None]) -> None:
    """Remove a run and its shots for good. `confirm` is called once the run may go, and raises to keep it."""
    store = runner.store
    runner.refresh(plan)  # a job that the store has as queued may have ended
    _validate_deletion(runner, plan)
    confirm()
    with store.run_locked(plan.run, Deadline(0)), store.transaction():
        _validate_deletion(runner, plan)  # again, for the user may have taken long to answer
        for series in Series.using(store, plan.run):
            series.delete(store)  # it is finished, and could not be replayed without the run
        store.delete(plan.run)


def _validate_deletion(runner: Runner, plan: Plan) -> None:
    ledger = runner.ledger(plan)
    is_live = bool(ledger.in_state("unconfirmed")) or any(remote.status in LIVE for remote in ledger.remotes)
    # A job that cannot be followed may be gone for good, so the user's having cancelled it must be enough.
    may_be_live = bool(ledger.in_state("unknown")) and not runner.store.is_cancelled(plan.run)
    if (is_live or may_be_live) and not ledger.is_received:
        raise InputError(
            f"run {plan.run} has a job that may still run; collect it, or first: {Call('cancel', plan.run)}"
        )
    for series in Series.using(runner.store, plan.run):
        if "game" in series.state:
            game = LiveGame(runner, series, Path(series.state["game"]["source"]))
            if game.host.is_undecided(game.game) or game.view().side is not None:
                raise InputError(f"run {plan.run} is needed by the live game in {game.path}, which is not over")
        elif not series.state.get("finished"):
            raise InputError(f"run {plan.run} is needed by the unfinished {series.id}")

"""Taking all of a study's arms from a plan to collected, with one question for whatever they cost."""

from collections.abc import Sequence

from qhw._util.advice import Call
from qhw._util.parallel import dask_client
from qhw._util.text import counted
from qhw.errors import BackendError, NotFinished
from qhw.execution.device_run import DeviceRun
from qhw.execution.runner import Runner
from qhw.execution.simulated_run import simulate
from qhw.execution.study_planning import StudyPlan
from qhw.execution.watcher import describe_stops, resumable, resume_line
from qhw.planning.estimate import slow_simulation_warnings
from qhw.planning.plan import Plan
from qhw.store.studies import EarlierStudy, add_study, find_study, load_arms


def start_study(runner: Runner, plan: StudyPlan, *, fingerprint: str, earlier: EarlierStudy | None) -> list[Plan]:
    """Ask the user if the study costs anything, then store its arms. Nothing is sent yet.

    `earlier` is what the store had under the fingerprint before planning. If another process has begun the same study
    since, its arms are returned instead. No lock is held at the question, which may never be answered.
    """
    store = runner.store
    if plan.carriers:
        runner.approve(plan.estimate)
    elif scheduler := plan.arms[0].config.scheduler:
        dask_client(scheduler).close()
    with store.transaction():
        latest = find_study(store, fingerprint)
        if latest and latest != earlier and not latest.is_cancelled:
            arms, is_new = load_arms(store, latest.id), False
        else:
            arms, is_new = add_study(store, plan.arms, plan.carriers, fingerprint=fingerprint), True
    if not is_new:
        runner.watcher.tell(f"Another process has begun this study as {arms[0].arm.study}, so it is not run again.")
    elif plan.carriers:
        runner.watcher.tell(f"{arms[0].arm.study} is stored, with {counted(len(arms), 'arm')}.")
    for arm in arms:
        for warning in slow_simulation_warnings(arm):
            runner.watcher.warn(f"arm {arm.arm.name}: {warning}")
    return arms


def finish_study(
    runner: Runner, arms: Sequence[Plan], *, retry_failed: bool = False, budget: float | None = None
) -> None:
    """Send, simulate and collect whatever the arms lack. Raises unless all of them then are done.

    `budget` is for all the jobs that are sent again, in place of the study's own `max_qpu_seconds`.
    """
    command = Call("collect", arms[0].arm.study)
    own = [arm for arm in arms if not runner.store.is_received(arm.run)]
    senders = _senders_of(runner, own)
    with resumable(command, has_jobs=any(arm.provider for arm in own), stored="study"):
        _advance(runner, senders, retry_failed, arms[0].config.max_qpu_seconds if budget is None else budget)

    if waiting := [arm for arm in own if runner.ledger(arm).awaited(collecting=True)]:
        message = f"the timeout passed with {len(waiting)} of {counted(len(arms), 'arm')} unfinished"
        raise NotFinished(f"{message}\n{resume_line(command, stored='study')}")
    if stops := [f"{plan.backend}: {line}" for plan in senders for line in describe_stops(runner.ledger(plan))]:
        retry = f"To send again only what failed: {command.with_options(retry_failed=True)}"
        raise BackendError("\n".join([*dict.fromkeys(stops), retry]))


def _senders_of(runner: Runner, arms: Sequence[Plan]) -> list[Plan]:
    """The plans whose jobs have to be run: each carrier once, and the arms that have none."""
    senders = {}
    for arm in arms:
        carrier = runner.store.carrier_id(arm.run)
        if carrier not in senders:
            senders[carrier or arm.run] = runner.store.sender_of(arm)
    return list(senders.values())


def _advance(runner: Runner, senders: Sequence[Plan], retry_failed: bool, budget: float) -> None:
    deadline = runner.start_deadline()
    unfinished = []
    for plan in senders:
        if runner.ledger(plan).state == "done":
            runner.refresh(plan)  # its bill may have come in
        else:
            unfinished.append(plan)
    runs = [runner.device_run(plan, deadline) for plan in unfinished if plan.provider]
    if retry_failed:
        runner.allow_retries(runs, deadline, budget)
        for plan in unfinished:
            runner.store.set_cancelled(plan.run, False)

    # Every job joins its queue before any is waited for, and one device's failure does not hold up the others.
    failures: dict[str, BackendError] = {}

    def advance(run: DeviceRun, *, wait: bool) -> None:
        try:
            run.advance(deadline, wait=wait)
        except BackendError as failure:
            failures[run.plan.run] = failure

    for run in runs:
        advance(run, wait=False)
    worked = False
    for plan in unfinished:
        if not plan.provider and runner.ledger(plan).state == "unsent" and (deadline.left or not worked):
            simulate(plan, runner.store, runner.watcher, deadline)
            worked = True
    for run in runs:
        ledger = runner.ledger(run.plan)
        if run.plan.run not in failures or ledger.in_state("ready"):
            advance(run, wait=True)
    if failures:
        raise next(iter(failures.values()))

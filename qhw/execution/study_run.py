"""Taking all of a study's arms from a plan to collected, with one question for whatever they cost."""

from collections.abc import Sequence

from qhw._util.advice import Call, option
from qhw._util.parallel import dask_client
from qhw._util.text import counted
from qhw._util.timeouts import Deadline
from qhw.errors import BackendError, InputError, NotFinished, QhwError
from qhw.execution.device_run import DeviceRun
from qhw.execution.runner import Runner
from qhw.execution.sending import plan_retry
from qhw.execution.simulated_run import simulate
from qhw.execution.study_planning import StudyPlan, add_estimates
from qhw.execution.watcher import describe_stops, resume_line
from qhw.planning.estimate import Estimate, slow_simulation_warnings
from qhw.planning.jobs import Allowance
from qhw.planning.plan import Job, Plan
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
    try:
        _advance(runner, senders, retry_failed, arms[0].config.max_qpu_seconds if budget is None else budget)
    except KeyboardInterrupt:
        going_on = "; jobs already sent go on running" if any(arm.provider for arm in own) else ""
        raise NotFinished(f"interrupted{going_on}\n{resume_line(command, stored='study')}") from None
    except QhwError as error:
        error.args = (f"{error}\n{resume_line(command, stored='study')}",)
        raise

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
        _allow_retries(runner, runs, deadline, budget)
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


def _allow_retries(runner: Runner, runs: Sequence[DeviceRun], deadline: Deadline, budget: float) -> None:
    """Ask once for all the jobs that have stopped, and hold their time limits together within the budget."""
    ledgers = [run.refresh(deadline) for run in runs]

    def plan_within(budgets: Sequence[float]) -> list[tuple[dict[int, Job], Estimate] | None]:
        return [
            plan_retry(
                run.plan,
                ledger,
                run.provider.limits,
                Allowance(seconds, run.provider.quota()),
                queue=run.provider.queue(run.plan.backend),
            )
            for run, ledger, seconds in zip(runs, ledgers, budgets, strict=True)
        ]

    # With no budget to share out, each job gets the lowest limit that it may be sent with.
    needs = [
        sum(job.max_seconds for job in retry[0].values()) if retry else 0 for retry in plan_within([0] * len(runs))
    ]
    if sum(needs) > budget:
        raise InputError(
            f"sending again what failed needs {sum(needs)} s of QPU time with its slack, and max_qpu_seconds is "
            f"{budget:g}. To allow it, add {option('retry_failed', True)} {option('max_qpu_seconds', sum(needs))}"
        )
    spare = (budget - sum(needs)) / max(sum(needs), 1)
    retries = plan_within([need + need * spare for need in needs])
    if not any(retries):
        return
    runner.approve(add_estimates([retry[1] for retry in retries if retry]))
    for run, ledger, retry in zip(runs, ledgers, retries, strict=True):
        if retry:
            run.allow_retries(ledger, retry[0])

"""Paying for a run in instalments: what each may cost, and when the next may follow.

A command that is killed, times out or meets an outage is likely to be given again, and must not then spend twice. So
the store keeps the time at which a command began to spend, until a command has seen that instalment to its end.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from math import inf

from qhw._util.advice import Call, Placeholder, option
from qhw._util.text import counted
from qhw.backends.provider import Limits, Quota
from qhw.backends.registry import SNAPSHOT_LIMITS
from qhw.errors import BackendError, InputError, QhwError
from qhw.execution.runner import Runner, seconds_owed
from qhw.execution.watcher import resumable
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.instalments import Spend, release_next
from qhw.planning.jobs import Allowance
from qhw.planning.plan import Plan
from qhw.planning.warnings import bit_order_warning, named_probe_warnings
from qhw.store.ledger import LIVE, Ledger
from qhw.store.store import Store

_SAME_DAY_SECONDS = 20 * 3600  # under a day, so that tomorrow's command is never taken for a repetition of today's


def with_first_instalment(runner: Runner, plan: Plan, estimate: Estimate, seconds: float) -> tuple[Plan, Estimate]:
    """A new plan with only what fits released, and its estimate. Nothing is stored."""
    if not (plan.device and plan.jobs):
        return plan, estimate
    limits = runner.connect(plan.config).limits if plan.provider else SNAPSHOT_LIMITS
    quota = estimate.quota
    spend = _spend(runner, plan, seconds, quota, limits)
    calibrations = runner.calibrations(plan.programs, plan.config.model_copy(update={"backend": plan.backend}))
    assert calibrations
    try:
        plan = release_next(replace(plan, released=0), calibrations, limits, spend)
    except InputError as error:
        return plan, replace(estimate, refusal=str(error), refusal_kind=error.kind)

    # The default budget is a guard against a run that is dearer than its user knew. One that was set still holds.
    budget = plan.config.max_qpu_seconds if "max_qpu_seconds" in plan.config.model_fields_set else inf
    whole = estimate_of(replace(plan, config=plan.config.model_copy(update={"max_qpu_seconds": inf})), limits)
    refusal = None
    if plan.seconds > budget:
        refusal = (
            f"all its parts need about {plan.seconds:g} s of QPU time, and max_qpu_seconds is {budget:g}; "
            f"to allow it as it is: {option('max_qpu_seconds', round(plan.seconds))}"
        )
    warnings = list(estimate.warnings)
    if quota.seconds_left is not None and quota.seconds_left < plan.seconds:
        warnings.append(f"the quota has {quota} left, so the last parts will wait until it is renewed")
    first = plan.jobs[: plan.released]
    games = plan.games_in(first)
    return plan, replace(
        estimate,
        jobs=whole.jobs,
        circuits=whole.circuits,
        qpu_seconds=whole.qpu_seconds,
        refusal=refusal,
        refusal_kind="budget" if refusal else None,
        warnings=warnings,
        first_part={"games": len(games), "jobs": len(first), "qpu_seconds": sum(job.seconds for job in first)},
    )


def send_instalment(runner: Runner, plan: Plan, seconds: float, *, retry_failed: bool) -> Plan:
    """Let up to `seconds` more of a stored run be sent, and return its plan as it then is.

    What is already due goes first, in place of new games: jobs that were released and never sent or, with
    `retry_failed`, those that failed. New games follow only once the last instalment has left the queue.
    """
    store, deadline, ledger = runner.store, runner.one_deadline(), runner.ledger(plan)
    if not plan.provider or ledger.is_received or ledger.state == "done":
        return plan
    with resumable(Call("collect", plan.run, spend=Placeholder("SECONDS")), has_jobs=True):
        run = runner.device_run(plan, deadline)
        now = run.provider.clock.now
        began, ledger = store.spending_since(plan.run), run.persist(partial(run.refresh, deadline), deadline)
        if due := ledger.awaited(collecting=False):
            spend = _spend(runner, plan, seconds, Quota(), run.provider.limits)
            spend.require((plan.jobs[job.number] for job in due), what="the jobs that were agreed to and not sent")
            store.set_spending_since(plan.run, now())
            return plan
        if began and now() - max([began, *(each.time for each in ledger.attempts.values())]) < _SAME_DAY_SECONDS:
            runner.watcher.tell(f"Today's part of run {plan.run} was begun by an earlier command, so no other is sent.")
            return plan
        if retry_failed:
            retried = runner.allow_retries([run], deadline, seconds, only_what_fits=True)
            store.set_cancelled(plan.run, False)
            if retried:
                store.set_spending_since(plan.run, now())
                run.advance(deadline, wait=False)
                return plan
        with suppress(BackendError):  # a result that cannot be fetched now is asked for again after the sending
            run.advance(deadline, wait=True)
        ledger = runner.ledger(plan)
        if not ledger.in_state("waiting"):
            return plan
        if ledger.in_state(*LIVE):
            runner.watcher.tell(f"The last part of run {plan.run} has not run yet, so no other is sent.")
            return plan
        with store.run_locked(plan.run, deadline):
            if (latest := store.plan(plan.run)).released != plan.released:  # the same command, in another process
                return latest
            spend = _spend(runner, plan, seconds, run.persist(run.provider.quota, deadline), run.provider.limits)
            # Saved calibrations are of other days, and their files may have gone.
            today = {"backend": plan.backend, "instance": run.provider.instance.crn, "calibration": ()}
            config = plan.config.model_copy(update=today)
            calibrations = run.persist(partial(runner.calibrations, plan.programs, config), deadline)
            assert calibrations
            plan = release_next(plan, calibrations, run.provider.limits, replace(spend, overrun=_overrun(plan, ledger)))
            with store.transaction():
                store.update(plan)
                store.set_spending_since(plan.run, now())
    if measured := calibrations.measured:
        if measured.is_misordered:
            runner.watcher.warn(bit_order_warning(plan.backend, measured.run))
        else:
            runner.watcher.tell(f"New games are placed with the figures that probe {measured.run} measured.")
    added = plan.jobs[latest.released : plan.released]
    for warning in named_probe_warnings(plan, sorted(plan.games_in(added))):
        runner.watcher.warn(warning)
    cost = sum(job.seconds for job in added)
    runner.watcher.tell(f"The next part of run {plan.run} is {counted(len(added), 'job')}, of about {cost:g} s.")
    return plan


@contextmanager
def spending_ends(store: Store, run: str) -> Iterator[None]:
    """If the block sees the run's instalment to its end, let the next command send another."""
    try:
        yield
    except QhwError as error:
        if error.kind in ("waiting", "job") and not Ledger.of(store, store.plan(run)).awaited(collecting=True):
            store.set_spending_since(run, None)
        raise
    store.set_spending_since(run, None)


def _spend(runner: Runner, plan: Plan, seconds: float, quota: Quota, limits: Limits) -> Spend:
    """The provider's quota does not count the jobs that are still in its queue."""
    if not limits.is_priced:
        raise InputError(f"{option('spend')}: qhw cannot tell what {plan.backend} charges, so it cannot keep to a sum")
    if quota.seconds_left is not None:
        quota = quota._replace(seconds_left=max(quota.seconds_left - seconds_owed(runner.store, plan), 0))
    return Spend(Allowance(seconds, quota))


def _overrun(plan: Plan, ledger: Ledger) -> float:
    """A job that was stopped at its limit is paid for and lost, and so would every later one of its size be."""
    for record in reversed(ledger.jobs):
        if (remote := record.current) and (remote.ran_too_long or (record.collected and remote.seconds)):
            took = 1.5 * (ledger.attempts[remote.tag].max_seconds or 0) if remote.ran_too_long else remote.seconds
            return max((took or 0) / plan.jobs[record.number].seconds, 1)
    return 1

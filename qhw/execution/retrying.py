"""Estimates and time limits for a stored run's jobs that are sent again, or sent long after they were planned."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from qhw._util.advice import option
from qhw.backends.provider import Limits
from qhw.planning.budget import Allowance, least_limit, with_time_limits
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.jobs import bill_for, loads_of
from qhw.planning.plan import Job, Plan
from qhw.store.ledger import STOPPED, JobRecord, Ledger


def plan_retry(
    plan: Plan, ledger: Ledger, limits: Limits, allowance: Allowance, *, queue: int | None
) -> tuple[dict[int, Job], Estimate] | None:
    """The jobs that may be sent only if the user agrees, by number, and their estimate. None if there are none.

    Their time limits come from the budget of this retry, not from that of the run.
    """
    unsent = ledger.in_state("unsent")
    records = ledger.in_state(*STOPPED)
    if unsent and limit_unsent_jobs(plan, ledger, unsent, limits) is None:
        records += unsent
    if not records:
        return None
    jobs, least = _estimate_again(plan, records, limits)
    jobs = with_time_limits(jobs, limits, budget=allowance.budget, least=least)
    bills, refusal = [job.seconds for job in jobs], None
    if need := allowance.shortfall(bills, least=least):
        refusal = f"sending again what failed needs {need}"
        if not allowance.quota_is_short(bills):
            if any(remote.ran_too_long for record in records for remote in record.remotes):
                refusal += ". A job that ran too long is given half as much again as its last limit"
            refusal += f". To allow it, add {option('retry_failed', True)} {option('max_qpu_seconds', sum(least))}"
    warnings = [
        f"job {record.number + 1} may still run, or may have run; if so, sending it again pays twice"
        for record in ledger.in_state("unknown")
    ]
    estimate = estimate_of(plan, limits, queue=queue, quota=allowance.quota, jobs=jobs)
    by_number = {record.number: job for record, job in zip(records, jobs, strict=True)}
    return by_number, replace(estimate, refusal=refusal, warnings=warnings)


def limit_unsent_jobs(
    plan: Plan, ledger: Ledger, records: Sequence[JobRecord], limits: Limits
) -> dict[int, Job] | None:
    """The jobs by number, with limits that leave them slack; or None if the run's budget has no room for that.

    A stored limit is too low if an earlier version of qhw set it, or if the job has been stopped at it before.
    """
    numbers = [record.number for record in records]
    jobs, least = _estimate_again(plan, records, limits)
    if any(job.max_seconds < lowest for job, lowest in zip(jobs, least, strict=True)) or _limits_exceed_budget(plan):
        room = plan.config.max_qpu_seconds
        for other in ledger.jobs:
            if other.number not in numbers:
                sent_with = [attempt.max_seconds or 0 for attempt in other.attempts]
                room -= max([plan.jobs[other.number].max_seconds, *sent_with])
        if sum(least) > room:
            return None
        jobs = with_time_limits(jobs, limits, budget=room, least=least)
    return dict(zip(numbers, jobs, strict=True))


def _limits_exceed_budget(plan: Plan) -> bool:
    budget: float = plan.config.max_qpu_seconds
    return sum(job.max_seconds for job in plan.jobs) > budget


def _estimate_again(plan: Plan, records: Sequence[JobRecord], limits: Limits) -> tuple[list[Job], list[int]]:
    """Each job with its bill as it would be estimated today, and the lowest time limit that it may be sent with."""
    jobs, least = [], []
    for record in records:
        job = plan.jobs[record.number]
        bill = bill_for(loads_of(plan, job), limits, plan.backend)
        lowest = least_limit(bill)
        # A job that was stopped at its limit would be stopped there again, and paid for again.
        limit_of = {attempt.tag: attempt.max_seconds or job.max_seconds for attempt in record.attempts}
        for remote in record.remotes:
            if remote.ran_too_long:
                stopped_at = max(remote.seconds or 0, limit_of[remote.tag])
                bill, lowest = max(bill, stopped_at), max(lowest, ceil(1.5 * stopped_at))
        jobs.append(replace(job, seconds=float(bill)))
        least.append(lowest)
    return jobs, least

"""What it takes to send a run's stopped jobs again."""

from dataclasses import replace
from math import ceil

from qhw.runs.estimate import Estimate, estimate_of, quota_forbids, shortfall
from qhw.runs.jobs import with_limits
from qhw.runs.ledger import STOPPED, JobRecord, Ledger
from qhw.runs.plan import Job, Plan


def retry_of(
    plan: Plan, ledger: Ledger, *, budget: float, queue: int | None, seconds_left: float | None
) -> tuple[dict[int, Job], Estimate]:
    """The jobs by number, with limits from the budget of this retry."""
    stopped = ledger.in_state(*STOPPED)
    jobs = with_limits([_estimated_again(plan.jobs[record.number], record) for record in stopped], budget=budget)
    seconds = sum(job.seconds for job in jobs)
    need = shortfall(seconds, budget=budget, seconds_left=seconds_left)
    warnings = [
        f"job {record.number + 1} may still run, or may have run; if so, sending it again pays twice"
        for record in ledger.in_state("unknown")
    ]
    refusal = need and f"sending again what failed needs {need}"
    if refusal and not quota_forbids(seconds, budget=budget, seconds_left=seconds_left):
        raised = any(job.seconds > plan.jobs[record.number].seconds for record, job in zip(stopped, jobs, strict=True))
        refusal += ". A job that ran too long is given half as much again as its last limit" * raised
        refusal += f". To allow it, add --retry-failed --max-qpu-seconds {ceil(seconds)}"
    estimate = estimate_of(plan, queue=queue, seconds_left=seconds_left, jobs=jobs)
    estimate = replace(estimate, refusal=refusal, warnings=warnings)
    return {record.number: job for record, job in zip(stopped, jobs, strict=True)}, estimate


def _estimated_again(job: Job, record: JobRecord) -> Job:
    """A job that IBM stopped at its limit would be stopped there again, and paid for again."""
    overruns = [
        max(remote.seconds or 0, job.max_seconds) for remote in record.remotes if "too long" in remote.reason.casefold()
    ]
    return replace(job, seconds=1.5 * max(overruns)) if overruns else job

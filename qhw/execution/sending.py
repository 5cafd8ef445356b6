"""Submitting the jobs that the provider is known not to have.

They go as plain jobs, never in a batch. On IBM's free plan a batch expires ten minutes after its first job starts, and
the jobs that it still has in the queue then fail.
"""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from math import ceil

import numpy as np

from qhw._util.advice import Call, Placeholder, option
from qhw._util.text import one_of
from qhw._util.timeouts import NoAnswer, scaled
from qhw.backends.provider import Limits, Provider, Refused, RequestFailed, Submission
from qhw.errors import BackendError, InputError
from qhw.execution.watcher import Watcher, bug_report_lines
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.jobs import Allowance, bill_for, least_limit, loads_of, with_time_limits
from qhw.planning.plan import Job, Plan
from qhw.planning.refusals import advice_on
from qhw.planning.sent_circuits import circuits_to_send
from qhw.store.ledger import STOPPED, JobRecord, Ledger

_MOST_LOST_ATTEMPTS = 2


class GaveUp(BackendError):
    """Trying again at once would not help."""


class BackOff:
    """Waits for a rate limit that others share. They grow to about a minute, and never run out."""

    def __init__(self) -> None:
        self._refusals = 0
        self._random = random.SystemRandom()  # processes that were refused together must not come back together

    def next_wait(self) -> float:
        self._refusals += 1
        longest = min(10.0 * self._refusals, 60.0)
        return scaled(self._random.uniform(longest / 2, longest))

    def reset(self) -> None:
        self._refusals = 0


class Submitter:
    """Submits jobs within the quota and the rate limit. Each attempt is stored before its request is made."""

    def __init__(self, plan: Plan, provider: Provider, watcher: Watcher) -> None:
        self.plan, self.provider, self.watcher = plan, provider, watcher
        self.approved: dict[int, Job] = {}  # the jobs of a retry, which has a budget of its own
        self.back_off = BackOff()
        self._lost: Counter[int] = Counter()  # for each job, the submissions that got no clear answer

    def send(self, ledger: Ledger, records: list[JobRecord]) -> float:
        """Send as many as the provider will take now, and return how long to wait before sending more."""
        if wait := self._own_rate_wait(ledger):
            return wait
        jobs = self._with_limits(ledger, records)
        needed, quota = sum(jobs[record.number].seconds for record in records), self.provider.quota()
        if quota.seconds_left is not None and quota.seconds_left < needed:  # the client would only warn, and submit
            raise GaveUp(
                f"the jobs still to send need about {needed:g} s, and the quota has {quota} left", kind="quota"
            )
        for record in records:
            wait = self._own_rate_wait(ledger)
            if not wait:
                wait = self._send_one(ledger, record, jobs[record.number])
            if wait:
                allowed = self.provider.limits.jobs_per_minute
                self.watcher.tell(f"{self.provider.title} takes {allowed} jobs a minute; waiting {wait:.0f} s.")
                return wait
        return 0.0

    def _with_limits(self, ledger: Ledger, records: list[JobRecord]) -> Mapping[int, Job]:
        planned = [record for record in records if record.number not in self.approved]
        jobs = limit_unsent_jobs(self.plan, ledger, planned, self.provider.limits) if planned else {}
        if jobs is None:
            retry = Call("collect", self.plan.run, retry_failed=True, max_qpu_seconds=Placeholder("SECONDS"))
            raise InputError(
                f"the run's budget leaves its unsent jobs no slack, so {self.provider.title} might stop them "
                f"and keep the time. To give them more: {retry}",
                kind="budget",
            )
        return jobs | self.approved

    def _send_one(self, ledger: Ledger, record: JobRecord, job: Job) -> float:
        """Make one attempt. Returns how long to wait if it met the rate limit, and otherwise 0."""
        if self._lost[record.number] >= _MOST_LOST_ATTEMPTS:
            raise GaveUp(f"job {record.number + 1} did not reach {self.provider.title}: {record.attempts[-1].error}")
        if record.attempts and record.attempts[-1].state == "absent":
            self.watcher.warn(
                f"job {record.number + 1} has not shown up in {self.provider.title}'s listing, so it is sent again"
            )
        submission = submission_of(self.plan, job, record.number)
        self.provider.validate(self.plan.backend, submission.circuits)
        attempt = ledger.record_attempt(record, max_seconds=job.max_seconds, time=self.provider.clock.now())
        try:
            job_id = self.provider.submit(submission._replace(tags=["qhw", ledger.run_tag, attempt.tag]))
        except Refused as refusal:
            # Should the client have repeated the post, an earlier one may have made a job; the next listing finds it.
            ledger.update(attempt, state="refused", error=str(refusal))
            if refusal.too_fast:
                return self.back_off.next_wait()
            if self.provider.lists_jobs:
                lines = [f"{refusal}{advice_on(self.plan, job, str(refusal))}", *bug_report_lines(self.plan)]
                raise GaveUp("\n".join(lines)) from None
            # No listing can confirm the refusal, so the job counts as failed, and only the user sends it again.
            ledger.record_remote_job(attempt, attempt.tag)
            ledger.update(record.remotes[-1], status="failed", reason=str(refusal), bill="exact", seconds=0.0)
            return 0.0
        except NoAnswer as failure:  # the request is still open, so this process must not make a second
            raise GaveUp(str(failure)) from None
        except RequestFailed as failure:
            self._lost[record.number] += 1
            ledger.update(attempt, error=str(failure))
            if self.provider.lists_jobs:
                self.watcher.warn(f"{failure}; looking for the job by its tag before anything is sent again")
            return 0.0
        self.watcher.tell(f"Job {record.number + 1} of {len(self.plan.jobs)} is {job_id} on {self.plan.backend}.")
        self.back_off.reset()
        ledger.record_remote_job(attempt, job_id)
        return 0.0

    def _own_rate_wait(self, ledger: Ledger) -> float:
        """How long until this run's own jobs leave room for another."""
        allowed = self.provider.limits.jobs_per_minute
        times = [attempt.time for attempt in ledger.attempts.values() if attempt.state != "refused"]
        if len(times) < allowed:
            return 0.0
        # A second's margin, because an attempt is timed before its request arrives.
        return max(times[-allowed] + scaled(60) + 1 - self.provider.clock.now(), 0.0)


def submission_of(plan: Plan, job: Job, number: int) -> Submission:
    """All but its tags. Later repeats have the same circuits, so only the first asks for their schedules."""
    rest = plan.config.rep_delay_us
    return Submission(
        device=plan.backend,
        circuits=circuits_to_send(plan, job),
        shots=job.shots,
        tags=[],
        max_seconds=job.max_seconds,
        seed=int(np.random.SeedSequence([plan.seed, number]).generate_state(1)[0]),
        rep_delay_seconds=None if rest is None else rest / 1e6,
        wants_schedules=plan.config.scheduler_timing and job.repeat == 0,
    )


class Retry:
    """A run's jobs that may be sent only if the user agrees, each with the lowest time limit that it may have."""

    def __init__(self, plan: Plan, ledger: Ledger, provider: Provider) -> None:
        self.plan, self.ledger, self.provider = plan, ledger, provider
        self.records = [record for record in ledger.in_state(*STOPPED) if record.is_released]
        unsent = ledger.in_state("unsent")
        if unsent and limit_unsent_jobs(plan, ledger, unsent, provider.limits) is None:
            self.records += unsent
        self.jobs, self.least = _estimate_again(plan, self.records, provider.limits)

    def cut_to(self, budget: float) -> None:
        """Leave out the last jobs, as far as the budget asks. One stays, so that a refusal can say what it needs."""
        count = max(bisect_right(list(accumulate(self.least)), budget), 1)
        self.records, self.jobs, self.least = self.records[:count], self.jobs[:count], self.least[:count]

    def within(self, budget: float) -> dict[int, Job]:
        """The jobs by number. Their time limits come from the budget of this retry, not from that of the run."""
        jobs = with_time_limits(self.jobs, self.provider.limits, budget=budget, least=self.least)
        return {record.number: job for record, job in zip(self.records, jobs, strict=True)}


def estimate_retries(retries: Sequence[Retry], budget: float) -> Estimate:
    """One estimate for all the retries. Raises InputError if together they pass the budget or the quota."""
    bills = [job.seconds for retry in retries for job in retry.jobs]
    least = [limit for retry in retries for limit in retry.least]
    estimates = []
    for retry in retries:
        provider, allowance = retry.provider, Allowance(budget, retry.provider.quota())
        if need := allowance.shortfall(bills, least=least):
            if not allowance.quota_is_short(bills):
                if any(remote.ran_too_long for each in retries for job in each.records for remote in job.remotes):
                    need += ". A job that ran too long is given half as much again as its last limit"
                need += f". To allow it, add {option('retry_failed', True)} {option('max_qpu_seconds', sum(least))}"
            raise InputError(f"sending again what failed needs {need}", kind=allowance.lacking(bills))
        warnings = [
            f"job {record.number + 1} may still run, or may have run; if so, sending it again pays twice"
            for record in retry.ledger.in_state("unknown")
        ]
        queue = provider.queue(retry.plan.backend)
        estimate = estimate_of(retry.plan, provider.limits, queue=queue, quota=allowance.quota, jobs=retry.jobs)
        estimates.append(replace(estimate, refusal=None, refusal_kind=None, warnings=warnings))
    return add_estimates(estimates)


def add_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """One estimate for work that is to be agreed to as a whole."""
    queues = [each.queue for each in estimates if each.queue is not None]
    refused = next((each for each in estimates if each.refusal), estimates[0])
    return replace(
        estimates[0],
        backend=one_of(dict.fromkeys(each.backend for each in estimates), "and"),
        jobs=sum(each.jobs for each in estimates),
        circuits=sum(each.circuits for each in estimates),
        shots=max(each.shots for each in estimates),
        qpu_seconds=sum(each.qpu_seconds for each in estimates),
        decoupling=None,
        queue=max(queues, default=None),
        refusal=refused.refusal,
        refusal_kind=refused.refusal_kind,
        warnings=[warning for each in estimates for warning in each.warnings],
    )


def limit_unsent_jobs(
    plan: Plan, ledger: Ledger, records: Sequence[JobRecord], limits: Limits
) -> dict[int, Job] | None:
    """The jobs by number, with limits that leave them slack; or None if the run's budget has no room for that.

    A stored limit is too low if an earlier version of qhw set it, or if the job has been stopped at it before.
    """
    numbers = [record.number for record in records]
    if plan.released is not None:  # each instalment had a budget of its own
        return {number: plan.jobs[number] for number in numbers}
    jobs, least = _estimate_again(plan, records, limits)
    room = plan.config.max_qpu_seconds
    is_tight = any(job.max_seconds < lowest for job, lowest in zip(jobs, least, strict=True))
    if is_tight or sum(job.max_seconds for job in plan.jobs) > room:
        for other in ledger.jobs:
            if other.number not in numbers:
                sent_with = [attempt.max_seconds or 0 for attempt in other.attempts]
                room -= max([plan.jobs[other.number].max_seconds, *sent_with])
        if sum(least) > room:
            return None
        jobs = with_time_limits(jobs, limits, budget=room, least=least)
    return dict(zip(numbers, jobs, strict=True))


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

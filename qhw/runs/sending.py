"""Sending the jobs that IBM is known not to have.

They go as plain jobs, never in a batch. A free plan's batch expires ten minutes after its first job starts, and the
jobs that it still has in the queue then fail.
"""

import random
import time
from collections import Counter
from collections.abc import Mapping

from qhw.backends.ibm.calls import RequestFailed
from qhw.backends.ibm.patience import scaled
from qhw.backends.ibm.service import Refused, Service
from qhw.errors import BackendError, InputError
from qhw.runs.ledger import JobRecord, Ledger
from qhw.runs.plan import Job, Plan, joined
from qhw.runs.retrying import limit_unsent_jobs
from qhw.runs.watcher import Watcher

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


class Sender:
    def __init__(self, plan: Plan, service: Service, watcher: Watcher) -> None:
        self.plan, self.service, self.watcher = plan, service, watcher
        self.approved: dict[int, Job] = {}  # the jobs of a retry, which has a budget of its own
        self.back_off = BackOff()
        self._lost: Counter[int] = Counter()

    def send(self, ledger: Ledger, records: list[JobRecord]) -> float:
        """Send as many as IBM will take now, and return how long to wait before sending more."""
        if wait := self._own_rate_wait(ledger):
            return wait
        jobs = self._with_limits(ledger, records)
        needed, quota = sum(jobs[record.number].seconds for record in records), self.service.quota()
        if quota.seconds_left is not None and quota.seconds_left < needed:  # the client would only warn, and submit
            raise GaveUp(f"the jobs still to send need about {needed:g} s, and the quota has {quota} left")
        for record in records:
            if wait := self._own_rate_wait(ledger) or self._send_one(ledger, record, jobs[record.number]):
                self.watcher.tell(
                    f"IBM takes {self.service.limits.jobs_per_minute} jobs a minute; waiting {wait:.0f} s."
                )
                return wait
        return 0.0

    def _with_limits(self, ledger: Ledger, records: list[JobRecord]) -> Mapping[int, Job]:
        planned = [record for record in records if record.number not in self.approved]
        jobs = limit_unsent_jobs(self.plan, ledger, planned, self.service.limits) if planned else {}
        if jobs is None:
            raise InputError(
                "the run's budget leaves its unsent jobs no slack, so IBM might stop them and keep the time. "
                f"To give them more: qhw collect {self.plan.run} --retry-failed --max-qpu-seconds SECONDS"
            )
        return jobs | self.approved

    def _send_one(self, ledger: Ledger, record: JobRecord, job: Job) -> float:
        if self._lost[record.number] >= _MOST_LOST_ATTEMPTS:
            raise GaveUp(f"job {record.number + 1} did not reach IBM: {record.attempts[-1].error}")
        if record.attempts and record.attempts[-1].state == "absent":
            self.watcher.warn(f"job {record.number + 1} has not shown up in IBM's listing, so it is sent again")
        circuits = self.service.circuits(
            self.plan.backend, [joined(self.plan.circuits[index]) for index in job.circuits]
        )
        attempt = ledger.intend(record, max_seconds=job.max_seconds)
        try:
            job_id = self.service.submit(
                self.plan.backend,
                circuits,
                shots=job.shots,
                tags=["qhw", ledger.run_tag, attempt.tag],
                max_seconds=job.max_seconds,
                decoupled=job.decoupled,
            )
        except Refused as refusal:
            # Should the client have repeated the post, an earlier one may have made a job; the next listing finds it.
            ledger.update(attempt, state="refused", error=str(refusal))
            if refusal.too_fast:
                return self.back_off.next_wait()
            raise GaveUp(str(refusal)) from None
        except RequestFailed as failure:
            self._lost[record.number] += 1
            ledger.update(attempt, error=str(failure))
            self.watcher.warn(f"{failure}; looking for the job by its tag before anything is sent again")
            return 0.0
        self.watcher.tell(f"Job {record.number + 1} of {len(self.plan.jobs)} is {job_id} on {self.plan.backend}.")
        self.back_off.reset()
        ledger.found(attempt, job_id)
        return 0.0

    def _own_rate_wait(self, ledger: Ledger) -> float:
        """How long until this run's own jobs leave room for another."""
        allowed = self.service.limits.jobs_per_minute
        times = [attempt.time for attempt in ledger.attempts.values() if attempt.state != "refused"]
        if len(times) < allowed:
            return 0.0
        # A second's margin, because an attempt is timed before its request arrives.
        return max(times[-allowed] + scaled(60) + 1 - time.time(), 0.0)

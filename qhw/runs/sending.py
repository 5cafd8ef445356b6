"""Sending the jobs that IBM is known not to have."""

import time
from collections import Counter

from qhw.backends.ibm.calls import RequestFailed
from qhw.backends.ibm.patience import scaled
from qhw.backends.ibm.service import Refused, Service
from qhw.errors import BackendError
from qhw.runs.ledger import JobRecord, Ledger
from qhw.runs.plan import Plan, joined
from qhw.runs.watcher import Watcher

_JOBS_A_MINUTE = 5
_BACK_OFF_SECONDS = (5.0, 15.0, 45.0, 65.0)
_MOST_LOST_ATTEMPTS = 2


class GaveUp(BackendError):
    """Trying again at once would not help."""


class Sender:
    def __init__(self, plan: Plan, service: Service, watcher: Watcher) -> None:
        self.plan, self.service, self.watcher = plan, service, watcher
        self.jobs = dict(enumerate(plan.jobs))  # a retry may raise a job's limit
        self._lost: Counter[int] = Counter()
        self._back_offs = iter(_BACK_OFF_SECONDS)

    def send(self, ledger: Ledger, jobs: list[JobRecord]) -> float:
        """Send as many as IBM will take now, and return how long to wait before sending more."""
        if wait := _rate_limit_wait(ledger):
            return wait
        needed, left = sum(self.jobs[job.number].seconds for job in jobs), self.service.seconds_left()
        if left is not None and left < needed:  # the client would only warn, and submit
            raise GaveUp(f"the jobs still to send need about {needed:.1f} s, and the quota has {left:g} s left")
        batch = self.service.open_batch(self.plan.backend) if len(jobs) > 1 else None
        try:
            for job in jobs:
                if wait := _rate_limit_wait(ledger) or self._send_one(ledger, job, batch):
                    self.watcher.tell(f"IBM takes {_JOBS_A_MINUTE} jobs a minute; waiting {wait:.0f} s.")
                    return wait
            return 0.0
        finally:
            if batch:
                self.service.close_batch(batch)

    def _send_one(self, ledger: Ledger, record: JobRecord, batch: object) -> float:
        job = self.jobs[record.number]
        if self._lost[record.number] >= _MOST_LOST_ATTEMPTS:
            raise GaveUp(f"job {record.number + 1} did not reach IBM: {record.attempts[-1].error}")
        if record.attempts and record.attempts[-1].state == "absent":
            self.watcher.warn(f"job {record.number + 1} has not shown up in IBM's listing, so it is sent again")
        circuits = self.service.circuits(
            self.plan.backend, [joined(self.plan.circuits[index]) for index in job.circuits]
        )
        attempt = ledger.intend(record, batch=getattr(batch, "session_id", None))
        try:
            job_id = self.service.submit(
                batch or self.plan.backend,
                circuits,
                shots=job.shots,
                tags=["qhw", ledger.run_tag, attempt.tag],
                max_seconds=job.max_seconds,
                decoupled=job.decoupled,
            )
        except Refused as refusal:
            # Should the client have repeated the post, an earlier one may have made a job; the next listing finds it.
            ledger.update(attempt, state="refused", error=str(refusal))
            if refusal.too_fast and (seconds := next(self._back_offs, None)):
                return scaled(seconds)
            raise GaveUp(str(refusal)) from None
        except RequestFailed as failure:
            self._lost[record.number] += 1
            ledger.update(attempt, error=str(failure))
            self.watcher.warn(f"{failure}; looking for the job by its tag before anything is sent again")
            return 0.0
        self.watcher.tell(f"Job {record.number + 1} of {len(self.plan.jobs)} is {job_id} on {self.plan.backend}.")
        self._back_offs = iter(_BACK_OFF_SECONDS)
        ledger.found(attempt, job_id)
        return 0.0


def _rate_limit_wait(ledger: Ledger) -> float:
    # A second's margin, because an attempt is timed before its request arrives.
    times = [attempt.time for attempt in ledger.attempts.values() if attempt.state != "refused"]
    return max(times[-_JOBS_A_MINUTE] + scaled(60) + 1 - time.time(), 0.0) if len(times) >= _JOBS_A_MINUTE else 0.0

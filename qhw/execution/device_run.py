"""Driving a run on a provider's device until its jobs are sent or collected.

The work is a loop of passes. Each pass takes the run's lock and reads its records afresh from the store, so a run can
be resumed after a crash, and two processes can work on it at once.
"""

from collections.abc import Mapping
from functools import partial

from qhw._util.timeouts import Deadline, scaled
from qhw.backends.provider import Provider, RequestFailed
from qhw.errors import BackendError
from qhw.execution.sending import Sender
from qhw.execution.sync import Synchronizer, run_each
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Job, Plan
from qhw.store.ledger import STOPPED, Ledger
from qhw.store.store import Store

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 30.0
_MOST_FAILED_PASSES = 3


class DeviceRun:
    """One stored run, and a connection to the provider that runs it."""

    def __init__(self, plan: Plan, store: Store, provider: Provider, watcher: Watcher) -> None:
        self.plan, self.store, self.watcher = plan, store, watcher
        self.synchronizer = Synchronizer(plan, store, provider, watcher)
        self.sender = Sender(plan, provider, watcher)
        self.provider = provider
        self._retried_tags: set[str] = set()

    def refresh(self, deadline: Deadline) -> Ledger:
        """Update the run's records from the provider, without submitting anything."""
        with self.store.run_locked(self.plan.run, deadline):
            ledger = self._ledger()
            self.synchronizer.sync(ledger)
            self.synchronizer.fetch_charges_and_calibrations(ledger)
            return ledger

    def allow_retries(self, ledger: Ledger, jobs: Mapping[int, Job]) -> None:
        """Allow each of these stopped jobs to be sent once more.

        The permission names the job's last attempt, so it lapses as soon as any process makes another.
        """
        self._retried_tags = {attempt.tag for number in jobs for attempt in ledger.jobs[number].attempts[-1:]}
        self.sender.approved |= jobs

    def advance(self, deadline: Deadline, *, wait: bool) -> None:
        """Work until every job is sent or, with `wait`, has ended. Returns early at the deadline."""
        pause, failures = _FIRST_POLL_SECONDS, 0
        while True:
            try:
                with self.store.run_locked(self.plan.run, deadline):
                    ledger = self._ledger()
                    rate_wait = self._run_pass(ledger, fetch=wait)
                failures = 0
            except RequestFailed as failure:
                if failure.too_fast:  # a rate limit does not count as a failure
                    if not deadline.left:
                        return
                    deadline.sleep(self.sender.back_off.next_wait(), self.provider.clock)
                    continue
                failures += 1
                if failures == _MOST_FAILED_PASSES or not deadline.left:
                    raise
                deadline.sleep(scaled(3.0 * failures), self.provider.clock)
                continue
            busy = len({job.number for job in ledger.awaited(collecting=wait)} - self.synchronizer.unreadable.keys())
            self.watcher.progress(f"{ledger.state} on {self.plan.backend}", len(ledger.jobs) - busy, len(ledger.jobs))
            if not (busy or rate_wait) or not deadline.left:
                break
            longest = scaled(2.0 if ledger.in_state("unconfirmed") else _LONGEST_POLL_SECONDS)
            deadline.sleep(rate_wait or min(pause, longest), self.provider.clock)
            pause *= 1.4
        if unreadable := self.synchronizer.unreadable:
            lines = [f"job {number + 1} of {len(ledger.jobs)} has run, but {why}" for number, why in unreadable.items()]
            raise BackendError("\n".join(lines))

    def _run_pass(self, ledger: Ledger, *, fetch: bool) -> float:
        """Sync, fetch and send. Returns how long a rate limit makes the next submission wait.

        Fetching comes before sending, so that a spent quota cannot block results that are already paid for.
        """
        steps = (self.synchronizer.sync, self.synchronizer.fetch) if fetch else (self.synchronizer.sync,)
        run_each(partial(step, ledger) for step in steps)
        self.synchronizer.fetch_charges_and_calibrations(ledger)
        again = [
            job for job in ledger.in_state(*STOPPED) if job.attempts and job.attempts[-1].tag in self._retried_tags
        ]
        for job in again:
            self.synchronizer.cancel(ledger, job)  # one with an unknown status may still be alive
        if not (due := ledger.in_state("unsent") + again):
            return 0.0
        rate_wait = self.sender.send(ledger, due)
        self.synchronizer.sync(ledger)
        self.synchronizer.fetch_charges_and_calibrations(ledger)
        return rate_wait

    def _ledger(self) -> Ledger:
        return Ledger(self.store, self.plan.run, jobs=len(self.plan.jobs))

"""Taking a run on a device from wherever it stopped. Each pass holds the run's lock, and starts from the store."""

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
    def __init__(self, plan: Plan, store: Store, provider: Provider, watcher: Watcher) -> None:
        self.plan, self.store, self.watcher = plan, store, watcher
        self.synchronizer, self.sender = Synchronizer(plan, store, provider, watcher), Sender(plan, provider, watcher)
        self.provider = provider
        self._retried_tags: set[str] = set()

    def refresh(self, deadline: Deadline) -> Ledger:
        """Learn what IBM knows, and send nothing."""
        with self.store.run_locked(self.plan.run, deadline):
            ledger = self._ledger()
            self.synchronizer.sync(ledger)
            self.synchronizer.settle(ledger)
            return ledger

    def allow_retries(self, ledger: Ledger, jobs: Mapping[int, Job]) -> None:
        """Leave to send these stopped jobs once more. It goes by tag, so two processes cannot both use it."""
        self._retried_tags = {attempt.tag for number in jobs for attempt in ledger.jobs[number].attempts[-1:]}
        self.sender.approved |= jobs

    def advance(self, deadline: Deadline, *, wait: bool) -> None:
        """Until every job is sent or, with `wait`, has ended; or until the deadline."""
        pause, failures = _FIRST_POLL_SECONDS, 0
        while True:
            try:
                with self.store.run_locked(self.plan.run, deadline):
                    ledger = self._ledger()
                    hold = self._pass(ledger, fetch=wait)
                failures = 0
            except RequestFailed as failure:
                if failure.too_fast:  # not a failure: our turn has not come
                    if not deadline.left:
                        return
                    deadline.sleep(self.sender.back_off.next_wait(), self.provider.clock)
                    continue
                if (failures := failures + 1) == _MOST_FAILED_PASSES or not deadline.left:
                    raise
                deadline.sleep(scaled(3.0 * failures), self.provider.clock)
                continue
            busy = sum(job.number not in self.synchronizer.unreadable for job in ledger.awaited(collecting=wait))
            self.watcher.progress(f"{ledger.state} on {self.plan.backend}", len(ledger.jobs) - busy, len(ledger.jobs))
            if not (busy or hold) or not deadline.left:
                break
            longest = scaled(2.0 if ledger.in_state("unconfirmed") else _LONGEST_POLL_SECONDS)
            deadline.sleep(hold or min(pause, longest), self.provider.clock)
            pause *= 1.4
        if unreadable := self.synchronizer.unreadable:
            lines = [f"job {number + 1} of {len(ledger.jobs)} has run, but {why}" for number, why in unreadable.items()]
            raise BackendError("\n".join(lines))

    def _pass(self, ledger: Ledger, *, fetch: bool) -> float:
        """Fetching comes before sending, so that a spent quota cannot keep back what is paid for."""
        steps = (self.synchronizer.sync, self.synchronizer.fetch) if fetch else (self.synchronizer.sync,)
        run_each(partial(step, ledger) for step in steps)
        self.synchronizer.settle(ledger)
        again = [
            job for job in ledger.in_state(*STOPPED) if job.attempts and job.attempts[-1].tag in self._retried_tags
        ]
        for job in again:
            self.synchronizer.cancel(ledger, job)  # one with an unknown status may still be alive
        if not (due := ledger.in_state("unsent") + again):
            return 0.0
        hold = self.sender.send(ledger, due)
        self.synchronizer.sync(ledger)
        self.synchronizer.settle(ledger)
        return hold

    def _ledger(self) -> Ledger:
        return Ledger(self.store, self.plan.run, jobs=len(self.plan.jobs))

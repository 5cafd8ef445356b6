"""Driving a run on a provider's device until its jobs are sent or collected.

The work is a loop of passes. Each pass takes the run's lock and reads its records afresh from the store, so a run can
be resumed after a crash, and two processes can work on it at once.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from qhw._util.timeouts import Deadline, NoAnswer, scaled
from qhw.backends.provider import Charge, JobStatus, Provider, RequestFailed
from qhw.devices.timing import schedule
from qhw.errors import BackendError
from qhw.execution.sending import Submitter
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Chunk, Job, Plan
from qhw.planning.sent_circuits import circuits_to_send, sent_widths, split_shots
from qhw.program.bits import pack
from qhw.store.ledger import LIVE, STOPPED, JobRecord, Ledger, RemoteJob
from qhw.store.schedules import save_schedules
from qhw.store.store import Store
from qhw.store.studies import deliver_shots

Result = TypeVar("Result")

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 30.0
_MOST_FAILED_PASSES = _MOST_FAILED_STEPS = 3
_GRACE_SECONDS = 15.0
"""How long an attempt must stay out of the provider's listing before it counts as never having arrived."""


class DeviceRun:
    """One stored run, and a connection to the provider that runs it."""

    def __init__(self, plan: Plan, store: Store, provider: Provider, watcher: Watcher) -> None:
        self.plan, self.store, self.watcher = plan, store, watcher
        self.synchronizer = Synchronizer(plan, store, provider, watcher)
        self.submitter = Submitter(plan, provider, watcher)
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
        self.submitter.approved |= jobs

    def advance(self, deadline: Deadline, *, wait: bool) -> None:
        """Work until every job is sent or, with `wait`, has ended. Returns early at the deadline."""
        pause = _FIRST_POLL_SECONDS
        while True:
            try:
                ledger, rate_wait = self.persist(partial(self._locked_pass, deadline, fetch=wait), deadline)
            except RequestFailed as failure:
                if failure.too_fast:  # until the deadline
                    return
                raise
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

    def persist(self, step: Callable[[], Result], deadline: Deadline) -> Result:
        """Take a step that is safe to repeat, and again if a request fails or hangs. A rate limit is no failure."""
        failures = 0
        while True:
            try:
                return step()
            except (RequestFailed, NoAnswer) as failure:
                too_fast = isinstance(failure, RequestFailed) and failure.too_fast
                failures += not too_fast
                if failures == _MOST_FAILED_PASSES or not deadline.left:
                    raise
                pause = self.submitter.back_off.next_wait() if too_fast else scaled(3.0 * failures)
                deadline.sleep(pause, self.provider.clock)

    def _locked_pass(self, deadline: Deadline, *, fetch: bool) -> tuple[Ledger, float]:
        with self.store.run_locked(self.plan.run, deadline):
            ledger = self._ledger()
            return ledger, self._run_pass(ledger, fetch=fetch)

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
        rate_wait = self.submitter.send(ledger, due)
        self.synchronizer.sync(ledger)
        self.synchronizer.fetch_charges_and_calibrations(ledger)
        return rate_wait

    def _ledger(self) -> Ledger:
        return Ledger.of(self.store, self.plan)


def run_each(steps: Iterable[Callable[[], None]]) -> None:
    """Run the steps, and only then raise the first failure, so that one job cannot hold up the others.

    Several failures mean that the provider is down, and the remaining steps are skipped.
    """
    failures = []
    for step in steps:
        try:
            step()
        except (RequestFailed, NoAnswer) as failure:
            failures.append(failure)
            if len(failures) == _MOST_FAILED_STEPS:
                break
    if failures:
        raise failures[0]


class Synchronizer:
    """Asks the provider about a run's jobs, and stores the answers. It never submits."""

    def __init__(self, plan: Plan, store: Store, provider: Provider, watcher: Watcher) -> None:
        self.plan, self.store, self.provider, self.watcher = plan, store, provider, watcher
        self.unreadable: dict[int, str] = {}  # jobs whose results this process has given up on, and why

    def sync(self, ledger: Ledger) -> None:
        """Find new jobs by their tags, update every status, and cancel duplicates."""
        run_each([partial(self._list, ledger), *(partial(self._update, ledger, job) for job in ledger.jobs)])

    def fetch(self, ledger: Ledger) -> None:
        """Store the shots of the jobs that are done."""
        run_each(partial(self._fetch, job) for job in ledger.in_state("ready") if job.number not in self.unreadable)

    def fetch_charges_and_calibrations(self, ledger: Ledger) -> None:
        """Store the charges and calibrations of jobs that have ended. What fails now is asked for next time."""

        def store_charge(remote: RemoteJob) -> None:
            charge = Charge("exact", 0.0) if self.plan.origin == "simulated" else self.provider.charge(remote.id)
            ledger.update(remote, **charge._asdict())

        def store_calibration(number: int, remote: RemoteJob) -> None:
            self.store.set_calibration(self.plan.run, number, self.provider.calibration(remote.id))

        uncalibrated = []
        for number, has_calibration in self.store.collected(self.plan.run, among=self.plan.released).items():
            remote = ledger.jobs[number].primary
            if remote and not has_calibration:
                uncalibrated.append((number, remote))
        with suppress(RequestFailed, NoAnswer):
            run_each(partial(store_charge, remote) for remote in ledger.unbilled if remote.status not in LIVE)
        with suppress(RequestFailed, NoAnswer):
            run_each(partial(store_calibration, number, remote) for number, remote in uncalibrated)

    def cancel(self, ledger: Ledger, job: JobRecord) -> None:
        """Cancel whichever of the provider's jobs for this one may still run."""
        for remote in job.remotes:
            if remote.status in (*LIVE, "unknown") and self.provider.cancel(remote.id):
                ledger.set_status(remote, JobStatus("cancelled", "cancelled from qhw"))

    def _list(self, ledger: Ledger) -> None:
        if not self.provider.lists_jobs:
            self._give_up_on_unconfirmed(ledger)
            return
        try:
            if ledger.attempts:
                self._find_by_tag(ledger)
        except (RequestFailed, NoAnswer):
            if ledger.in_state("unconfirmed", "unsent"):  # jobs whose ids we hold can go on without the listing
                raise

    def _give_up_on_unconfirmed(self, ledger: Ledger) -> None:
        """Without a listing, an attempt that got no reply may have made a job. It is recorded under its tag."""
        for job in ledger.in_state("unconfirmed"):
            attempt = job.attempts[-1]
            ledger.record_remote_job(attempt, attempt.tag)
            ledger.set_status(
                job.remotes[-1], JobStatus("unknown", attempt.error or "qhw was stopped while sending it")
            )

    def _update(self, ledger: Ledger, job: JobRecord) -> None:
        if job.run_cancelled:  # on every pass, because a provider may list a job only after the run was cancelled
            self.cancel(ledger, job)
        for remote in job.remotes:
            # A provider that keeps no jobs may have lost a result since it was ready.
            may_be_lost = remote.status == "done" and not job.collected and not self.provider.lists_jobs
            if remote.id != remote.tag and (remote.status in (*LIVE, "unknown") or may_be_lost):
                ledger.set_status(remote, self.provider.status(remote.id))
        self._cancel_duplicates(ledger, job)

    def _fetch(self, job: JobRecord) -> None:
        assert job.primary
        try:
            chunks = list(self._chunks(job.number, job.primary.id))
        except BackendError as failure:
            if isinstance(failure, NoAnswer) or (isinstance(failure, RequestFailed) and failure.is_outage):
                raise
            self.unreadable[job.number] = str(failure)
            return
        self._store_schedules(job.number, job.primary.id)
        if self.plan.carries:
            deliver_shots(self.store, self.plan, chunks, job=job.number)
        else:
            self.store.add_shots(self.plan.run, chunks, completing=job.number)
        job.collected = True

    def _store_schedules(self, number: int, job_id: str) -> None:
        job = self.plan.jobs[number]
        with suppress(RequestFailed, NoAnswer):  # the shots matter more
            if schedules := self.provider.schedules(job_id):
                device = self.plan.device_of_job(job)
                expected = [round(schedule(ops, device).seconds, 12) for ops in circuits_to_send(self.plan, job)]
                save_schedules(self.store, self.plan.run, number, schedules, expected)

    def _find_by_tag(self, ledger: Ledger) -> None:
        known = {remote.id for remote in ledger.remotes}
        for job_id, tags in self.provider.find_by_tag(ledger.run_tag).items():
            for attempt in (ledger.attempts[tag] for tag in tags if tag in ledger.attempts and job_id not in known):
                ledger.record_remote_job(attempt, job_id)
                self.watcher.tell(f"Found job {job_id} by its tag.")
        for attempt in (job.attempts[-1] for job in ledger.in_state("unconfirmed")):
            if attempt.missing_since is None:
                ledger.update(attempt, missing_since=self.provider.clock.now())
            elif self.provider.clock.now() - attempt.missing_since >= scaled(_GRACE_SECONDS):
                ledger.update(attempt, state="absent")

    def _cancel_duplicates(self, ledger: Ledger, job: JobRecord) -> None:
        primary = job.primary
        for remote in job.remotes:
            if remote is primary:
                ledger.update(remote, duplicate=False)
            elif primary and remote.status in (*LIVE, "done", "unknown"):
                if not remote.duplicate:
                    self.watcher.warn(f"job {remote.id} is a duplicate; it is cancelled if it has not run already")
                ledger.update(remote, duplicate=True)
                if remote.status in LIVE and self.provider.cancel(remote.id):
                    ledger.set_status(remote, JobStatus("cancelled", "a duplicate"))

    def _chunks(self, number: int, job_id: str) -> Iterator[tuple[Chunk, int, bytes]]:
        """Fetch a job's shots, and cut each packed circuit's bits back into those of its slots."""
        job = self.plan.jobs[number]
        results = self.provider.shots(job_id, shots=job.shots, widths=sent_widths(self.plan, job))
        for chunk, bits in split_shots(self.plan, job, results):
            yield chunk, len(bits), pack(bits)

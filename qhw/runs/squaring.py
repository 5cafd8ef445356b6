"""Bringing a run's records into line with what IBM has: find each attempt's jobs by its tag, keep one, fetch it."""

import time
from collections.abc import Iterator
from contextlib import suppress

from qhw.backends.ibm.calls import RequestFailed
from qhw.backends.ibm.patience import scaled
from qhw.backends.ibm.service import Service
from qhw.program.bits import pack
from qhw.program.ops import bit_count
from qhw.runs.ledger import LIVE, JobRecord, Ledger
from qhw.runs.plan import Chunk, Plan
from qhw.runs.store import Store
from qhw.runs.watcher import Watcher

_GRACE_SECONDS = 15.0
"""How long an attempt must stay out of IBM's listing before it counts as never having arrived."""


class Squarer:
    def __init__(self, plan: Plan, store: Store, service: Service, watcher: Watcher) -> None:
        self.plan, self.store, self.service, self.watcher = plan, store, service, watcher

    def square(self, ledger: Ledger) -> None:
        if ledger.attempts:
            try:
                self._find_by_tag(ledger)
            except RequestFailed:
                if ledger.in_state("unconfirmed", "unsent"):  # jobs whose ids we hold can go on without the listing
                    raise
        for job in ledger.jobs:
            for remote in job.remotes:
                if remote.status in (*LIVE, "unknown"):
                    status, reason = self.service.status(remote.id)
                    ledger.update(remote, status=status, reason=reason)
            self._cancel_duplicates(ledger, job)

    def fetch(self, ledger: Ledger) -> None:
        for job in ledger.in_state("ready"):
            assert job.keeper
            chunks = list(self._chunks(job.number, job.keeper.id))
            self.store.add_shots(self.plan.run, chunks, completing=job.number)
            job.collected = True

    def settle(self, ledger: Ledger) -> None:
        """Charges and calibrations. They come after the shots, and what fails now is asked for next time."""
        with suppress(RequestFailed):
            for remote in ledger.remotes:
                if remote.status not in LIVE and remote.seconds is None:
                    ledger.update(remote, **self.service.charge(remote.id)._asdict())
        with suppress(RequestFailed):
            for number, has_calibration in self.store.collected(self.plan.run).items():
                if not has_calibration and (keeper := ledger.jobs[number].keeper):
                    self.store.set_calibration(self.plan.run, number, self.service.calibration(keeper.id))

    def cancel(self, ledger: Ledger, jobs: list[JobRecord]) -> None:
        for remote in (remote for job in jobs for remote in job.remotes):
            if remote.status in (*LIVE, "unknown") and self.service.cancel(remote.id):
                ledger.update(remote, status="cancelled", reason="cancelled from qhw")

    def _find_by_tag(self, ledger: Ledger) -> None:
        known = {remote.id for remote in ledger.remotes}
        for job_id, tags in self.service.tagged(ledger.run_tag).items():
            for attempt in (ledger.attempts[tag] for tag in tags if tag in ledger.attempts and job_id not in known):
                ledger.found(attempt, job_id)
                self.watcher.tell(f"Found job {job_id} by its tag.")
        for attempt in (job.attempts[-1] for job in ledger.in_state("unconfirmed")):
            if attempt.missing_since is None:
                ledger.update(attempt, missing_since=time.time())
            elif time.time() - attempt.missing_since >= scaled(_GRACE_SECONDS):
                ledger.update(attempt, state="absent")

    def _cancel_duplicates(self, ledger: Ledger, job: JobRecord) -> None:
        keeper = job.keeper
        for remote in job.remotes:
            if remote is keeper:
                ledger.update(remote, duplicate=False)
            elif remote.status in (*LIVE, "done"):
                if not remote.duplicate:
                    self.watcher.warn(f"job {remote.id} is a duplicate; it is cancelled if it has not run already")
                ledger.update(remote, duplicate=True)
                if remote.status in LIVE and self.service.cancel(remote.id):
                    ledger.update(remote, status="cancelled", reason="a duplicate")

    def _chunks(self, number: int, job_id: str) -> Iterator[tuple[Chunk, int, bytes]]:
        job = self.plan.jobs[number]
        circuits = [self.plan.circuits[index] for index in job.circuits]
        widths = [[bit_count(slot.ops) for slot in circuit] for circuit in circuits]
        results = self.service.shots(job_id, shots=job.shots, widths=[sum(each) for each in widths])
        for circuit, slot_widths, chunks in zip(circuits, widths, results, strict=True):
            for index, bits in enumerate(chunks):
                start = 0
                for slot, width in zip(circuit, slot_widths, strict=True):
                    yield (
                        Chunk(slot.game, slot.part, job.repeat, index),
                        len(bits),
                        pack(bits[:, start : start + width]),
                    )
                    start += width

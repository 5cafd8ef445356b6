"""The attempts to submit a run's jobs, the jobs that the provider made of them, and the state that follows."""

import secrets
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from qhw._util.advice import Call
from qhw.backends.provider import Bill, JobStatus
from qhw.errors import NotFinished
from qhw.planning.plan import Plan
from qhw.store.schedules import Lengths, furthest_lengths
from qhw.store.store import Store

LIVE = ("queued", "running")
STOPPED = ("failed", "cancelled", "unknown")
"""The states of a job that is sent again only if the user asks."""
RUN_STATES = ("running", "queued", "ready", "unconfirmed", "unsent", *STOPPED, "waiting", "done")
"""A run is in the first of these that any of its jobs is in."""


@dataclass
class RemoteJob:
    """A job as the provider knows it. A repeated request can make several of one attempt."""

    id: str
    tag: str
    status: str = "queued"  # or running, done, failed, cancelled, unknown
    reason: str = ""
    duplicate: bool = False
    seconds: float | None = None
    created: str | None = None
    started: str | None = None
    finished: str | None = None
    bill: Bill = "pending"
    execution_seconds: float | None = None
    ran_too_long: bool = False

    @property
    def is_billed(self) -> bool:
        return self.seconds is not None and self.status != "unknown"


@dataclass
class Attempt:
    """One try at submitting a job. Its tag finds the job again if the reply is lost."""

    tag: str
    run: str
    job: int
    time: float
    batch: str | None = None  # only in runs of format 1
    state: str = "sending"  # or accepted, refused, absent
    missing_since: float | None = None
    error: str | None = None
    max_seconds: int | None = None  # the limit that it was sent with


# The fields of these two records are named as their columns are.
_ATTEMPT_COLUMNS = [each.name for each in fields(Attempt)]
_REMOTE_JOB_COLUMNS = [each.name for each in fields(RemoteJob)]


@dataclass
class JobRecord:
    """One job of the plan, with every attempt to submit it and what came of them."""

    number: int
    collected: bool
    run_cancelled: bool
    is_released: bool = True  # if not, it waits for a later instalment
    attempts: list[Attempt] = field(default_factory=list)
    remotes: list[RemoteJob] = field(default_factory=list)

    @property
    def primary(self) -> RemoteJob | None:
        """Of the provider's jobs for this one, the one whose result will be used: that which is furthest on."""
        order = ("done", "running", "queued")
        viable = [remote for remote in self.remotes if remote.status in order]
        return min(viable, key=lambda remote: (order.index(remote.status), remote.duplicate), default=None)

    @property
    def current(self) -> RemoteJob | None:
        """The primary job, or else what became of the last attempt."""
        last = [remote for remote in self.remotes if remote.tag == self.attempts[-1].tag]
        return self.primary or min(last, key=lambda remote: remote.duplicate, default=None)

    @property
    def state(self) -> str:
        if self.collected:
            return "collected"
        if remote := self.current:
            return "ready" if remote.status == "done" else remote.status
        if self.attempts and self.attempts[-1].state == "sending":
            return "unconfirmed"
        if self.run_cancelled:
            return "cancelled"
        return "unsent" if self.is_released else "waiting"

    @property
    def objection(self) -> str:
        """The provider's words, if it has failed this job or turned it away. Otherwise it is empty."""
        if remote := self.current:
            return remote.reason if self.state == "failed" else ""
        return (self.attempts[-1].error or "") if self.attempts and not self.collected else ""

    def to_json(self) -> dict[str, Any]:
        attempts = [
            {key: getattr(attempt, key) for key in ("tag", "time", "batch", "state", "error", "max_seconds")}
            | {"jobs": [dict(vars(remote)) for remote in self.remotes if remote.tag == attempt.tag]}
            for attempt in self.attempts
        ]
        id_, reason = (self.current.id, self.current.reason) if self.current else (None, "")
        return {"job": self.number + 1, "state": self.state, "id": id_, "reason": reason, "attempts": attempts}


def _take_share(
    attempts: list[Attempt], remotes: list[RemoteJob], shared: list[tuple[int, int, float]]
) -> tuple[list[Attempt], list[RemoteJob]]:
    """An arm's part of its carrier's records. `shared` has a job's number in each of the two, and the arm's share."""
    own_numbers = {carrier_job: job for carrier_job, job, _ in shared}
    shares = {job: share for _, job, share in shared}
    own = {each.tag: replace(each, job=own_numbers[each.job]) for each in attempts if each.job in own_numbers}
    remotes = [remote for remote in remotes if remote.tag in own]
    for remote in remotes:
        share = shares[own[remote.tag].job]
        if remote.seconds is not None:
            remote.seconds *= share
        if remote.execution_seconds is not None:
            remote.execution_seconds *= share
    return list(own.values()), remotes


class Ledger:
    """A run's records as they stand now. Read them afresh whenever the run's lock has been released.

    A study's arm on hardware has no records of its own. It shows those of its carrier, with its share of each bill,
    and they are changed only through the carrier's ledger.
    """

    def __init__(self, store: Store, run: str, *, jobs: int, released: int | None = None) -> None:
        self.run, self._store, self._query = run, store, store.database.query
        self.is_cancelled, self.is_received = store.is_cancelled(run), store.is_received(run)
        released = min(released or store.released(run) or jobs, jobs)
        self.collected = store.collected(run, among=released)
        self.jobs = [JobRecord(n, n in self.collected, self.is_cancelled, n < released) for n in range(jobs)]
        shared = self._query("SELECT carrier_job, job, share FROM shared_jobs WHERE run = ?", run)
        sender = store.carrier_id(run) or run
        # Jobs are read before attempts, so that a reader without the lock never finds a job with no attempt.
        remotes = self._query(
            f"SELECT {', '.join(_REMOTE_JOB_COLUMNS)} FROM remote_jobs "
            "WHERE tag IN (SELECT tag FROM attempts WHERE run = ?) ORDER BY rowid",
            sender,
        )
        rows = self._query(f"SELECT {', '.join(_ATTEMPT_COLUMNS)} FROM attempts WHERE run = ? ORDER BY rowid", sender)
        attempts = [Attempt(*row) for row in rows]
        remote_jobs = [RemoteJob(*row) for row in remotes]
        if shared:
            attempts, remote_jobs = _take_share(attempts, remote_jobs, shared)
        self.attempts = {attempt.tag: attempt for attempt in attempts if attempt.job < released}
        for attempt in self.attempts.values():
            self.jobs[attempt.job].attempts.append(attempt)
        for remote in (remote for remote in remote_jobs if remote.tag in self.attempts):
            remote.duplicate, remote.ran_too_long = bool(remote.duplicate), bool(remote.ran_too_long)
            self.jobs[self.attempts[remote.tag].job].remotes.append(remote)

    @classmethod
    def of(cls, store: Store, plan: Plan) -> Self:
        """The records of this copy of the plan. Jobs that another process has released since still wait in it."""
        return cls(store, plan.run, jobs=len(plan.jobs), released=plan.released)

    @cached_property
    def lengths(self) -> dict[int, Lengths]:
        """For each job that came with a schedule, the circuit that qhw timed worst."""
        return furthest_lengths(self._store, self.run)

    @property
    def run_tag(self) -> str:
        return f"qhw-{self.run}"

    @property
    def remotes(self) -> list[RemoteJob]:
        return [remote for job in self.jobs for remote in job.remotes]

    @property
    def unbilled(self) -> list[RemoteJob]:
        """The jobs whose charge is not final."""
        return [remote for remote in self.remotes if remote.bill != "unpriced" and not remote.is_billed]

    @property
    def seconds_charged(self) -> float:
        """The bills that are known."""
        return sum(remote.seconds or 0.0 for remote in self.remotes)

    @property
    def bill(self) -> Bill:
        """How well the whole charge is known, which is as well as that of the least known job."""
        for remote in self.remotes:
            has_run = remote.status == "done" or remote.ran_too_long
            if remote.bill == "unpriced" or (remote.bill == "missing" and has_run):
                return "missing"
        if self.unbilled:
            return "pending"
        return "approximate" if any(remote.bill == "approximate" for remote in self.remotes) else "exact"

    @property
    def qpu_seconds(self) -> float | None:
        """What has been charged so far, or None if a job has run and the provider gives no figure for it."""
        return None if self.bill == "missing" else round(self.seconds_charged, 3)

    @property
    def execution_seconds(self) -> float | None:
        """How long the circuits ran, if the provider has reported it for every job that is done."""
        unreported = any(remote.execution_seconds is None and remote.status == "done" for remote in self.remotes)
        reported = [remote.execution_seconds for remote in self.remotes if remote.execution_seconds is not None]
        return round(sum(reported), 3) if reported and not unreported else None

    @property
    def state(self) -> str:
        states = {job.state for job in self.jobs}
        return next((state for state in RUN_STATES if state in states), "done")

    @property
    def is_unfinished(self) -> bool:
        """Whether shots may yet come, short of sending a job again."""
        return bool(self.awaited(collecting=True) or self.in_state("waiting"))

    def in_state(self, *states: str) -> list[JobRecord]:
        return [job for job in self.jobs if job.state in states]

    def awaited(self, *, collecting: bool) -> list[JobRecord]:
        """The jobs that are not yet known to be sent or, if `collecting`, to be stored or stopped."""
        if collecting:
            return self.in_state("unsent", "unconfirmed", *LIVE, "ready")
        return self.in_state("unsent", "unconfirmed")

    def record_attempt(self, job: JobRecord, *, max_seconds: int, time: float) -> Attempt:
        """Put an attempt on disk. Only then may its request be made."""
        tag = f"{self.run_tag}-{job.number + 1}-{secrets.token_hex(4)}"
        attempt = Attempt(tag, self.run, job.number, time, max_seconds=max_seconds)
        self._insert("attempts", attempt)
        self.attempts[attempt.tag] = attempt
        job.attempts.append(attempt)
        return attempt

    def record_remote_job(self, attempt: Attempt, job_id: str) -> None:
        """Store the id of a job that the provider made of an attempt."""
        remote = RemoteJob(job_id, attempt.tag)
        self._insert("remote_jobs", remote)
        self.jobs[attempt.job].remotes.append(remote)
        self.update(attempt, state="accepted")

    def set_status(self, remote: RemoteJob, status: JobStatus) -> None:
        """Store a job's status. If it has changed, the charge must be read again."""
        stale = {} if status.status == remote.status else {"bill": "pending", "seconds": None}
        self.update(remote, **status._asdict(), **stale)

    def update(self, record: Attempt | RemoteJob, **changes: object) -> None:
        """Change some fields of a record, here and in the store."""
        if changes := {column: value for column, value in changes.items() if getattr(record, column) != value}:
            table, key = ("attempts", "tag") if isinstance(record, Attempt) else ("remote_jobs", "id")
            columns = ", ".join(f"{column} = ?" for column in changes)
            self._query(f"UPDATE {table} SET {columns} WHERE {key} = ?", *changes.values(), getattr(record, key))
            vars(record).update(changes)

    def _insert(self, table: str, record: Attempt | RemoteJob) -> None:
        row = asdict(record)
        self._query(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' for _ in row)})", *row.values())


def no_shots_error(store: Store, plan: Plan, *, to: str) -> NotFinished:
    """Its kind tells a script whether to wait."""
    state, status = Ledger.of(store, plan).state, Call("status", plan.run)
    if state in STOPPED:
        return NotFinished(f"run {plan.run} has no shots to {to}, for its state is {state}; see `{status}`", kind="job")
    return NotFinished(f"run {plan.run} has no shots to {to} yet; see `{status}`")


def seconds_spent(store: Store, run: str) -> float:
    """What a run takes from a budget, deleted or not: its bills and, until they are final, its estimate."""
    row = store.row(run)
    if row.origin != "hardware":
        return 0.0
    if store.is_deleted(run):
        return store.receipt(run)
    ledger = Ledger(store, run, jobs=row.jobs)
    return ledger.seconds_charged + (store.plan(run).seconds if ledger.unbilled else 0)

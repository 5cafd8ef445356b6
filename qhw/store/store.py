"""Runs and their shots, in and out of the database. `docs/reference/store.md` describes the format."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar, cast

from qhw._util.advice import Call
from qhw._util.text import one_of, printable, quoted
from qhw._util.timeouts import Deadline
from qhw.backends.registry import QISKIT
from qhw.devices.device import Device
from qhw.errors import InputError, NotFinished
from qhw.planning.plan import STUDY_PREFIX, Chunk, Job, Plan, Slot
from qhw.program.bits import Bits, chunk_sizes, unpack
from qhw.program.ops import bit_count
from qhw.store import codec
from qhw.store.database import Database, StoreFailed, database_path

Stored = TypeVar("Stored")


class RunRow(NamedTuple):
    """What a listing shows of a run, without decoding its plan."""

    run: str
    created: str
    origin: str
    backend: str
    label: str | None
    games: int
    jobs: int
    study: str | None
    key: str | None  # its own, or its study's
    is_probe: bool


_SELECT_ROWS = (
    "SELECT id, created, origin, backend, label, games, jobs, study, "
    "(SELECT key FROM keys WHERE target = coalesce(study, id)), is_probe FROM runs"
)
_LISTED = "games AND id NOT IN (SELECT carrier FROM shared_jobs)"  # neither a deleted run's receipt nor a carrier


class Store:
    """The user's runs, under QHW_HOME. Use it in a `with` block, which closes the database."""

    @cached_property
    def database(self) -> Database:
        """Opened on first use, so that a command which stores nothing leaves no trace."""
        return Database()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "database" in vars(self):
            self.database.close()

    def transaction(self) -> AbstractContextManager[None]:
        """What is stored within it is stored whole, or not at all."""
        return self.database.transaction()

    def add(self, plan: Plan) -> Plan:
        """Store a plan, and return it with its new id. Ids are short, so one that is taken is drawn again."""
        while True:
            named = replace(plan, run=draw_id(plan))
            if self.insert(named, received=False):
                return named

    def insert(self, plan: Plan, *, received: bool) -> bool:
        """Store a plan under its own id. Returns False, and stores nothing, if that is taken."""
        return bool(
            self.database.changes(
                "INSERT INTO runs "
                "(id, created, origin, backend, label, games, jobs, received, study, released, is_probe, plan) "
                "SELECT ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)",
                *(plan.run, plan.created, plan.origin, plan.backend, plan.config.label),
                *(len(plan.programs), len(plan.jobs), received, plan.study.study if plan.study else None),
                *(plan.released, plan.purpose == "probe", _compress(codec.encode_plan(plan))),
            )
        )

    def update(self, plan: Plan) -> None:
        """Store a plan whose waiting jobs have changed. The caller holds the run's lock."""
        changes = len(plan.jobs), plan.released, _compress(codec.encode_plan(plan))
        self.database.query("UPDATE runs SET jobs = ?, released = ?, plan = ? WHERE id = ?", *changes, plan.run)

    def delete(self, run: str, *, receipt: float | None = None) -> None:
        """Remove every record of a run.

        A `receipt` is what it cost, in QPU seconds, for a budget that goes on counting it. The run's row then stays,
        with no games and that figure for its plan.
        """
        query = self.database.query
        with self.transaction():
            query("DELETE FROM remote_jobs WHERE tag IN (SELECT tag FROM attempts WHERE run = ?)", run)
            for table in "attempts", "collected", "schedules", "shots", "shared_jobs":
                query(f"DELETE FROM {table} WHERE run = ?", run)
            query("UPDATE bank SET shots = x'', source = NULL, remaining = 0 WHERE run = ?", run)
            if receipt is None:
                query("DELETE FROM runs WHERE id = ?", run)
            else:
                kept = _compress({"qpu_seconds": receipt})
                query("UPDATE runs SET games = 0, label = NULL, plan = ? WHERE id = ?", kept, run)

    def is_deleted(self, run: str) -> bool:
        return not self.database.query("SELECT 1 FROM runs WHERE id = ? AND games", run)

    def receipt(self, run: str) -> float:
        """What a deleted run cost."""
        ((blob,),) = self.database.query("SELECT plan FROM runs WHERE id = ?", run)
        return self._decode(lambda kept: float(kept["qpu_seconds"]), blob, what="receipt")

    def runs(self, *, most: int = -1) -> list[RunRow]:
        """List the runs, newest first."""
        query = f"{_SELECT_ROWS} WHERE {_LISTED} ORDER BY rowid DESC LIMIT ?"
        return [RunRow(*row) for row in self.database.query(query, most)]

    def probes(self, backend: str) -> list[RunRow]:
        """The user's own probes of a backend, newest first. Asking does not create a store."""
        if not database_path().exists():
            return []
        query = f"{_SELECT_ROWS} WHERE is_probe AND games AND NOT received AND backend = ? ORDER BY rowid DESC"
        return [RunRow(*row) for row in self.database.query(query, backend)]

    def row(self, run: str) -> RunRow:
        return RunRow(*self.database.query(f"{_SELECT_ROWS} WHERE id = ?", run)[0])

    def resolve(self, reference: str) -> str:
        """The id that a key stands for. Anything else comes back as ids are spelt, so a key wins over an id's start."""
        rows = self.database.query("SELECT target FROM keys WHERE key = ?", printable(reference.strip()))
        return str(rows[0][0]) if rows else reference.strip().casefold()

    def key_of(self, target: str) -> str | None:
        rows = self.database.query("SELECT key FROM keys WHERE target = ?", target)
        return rows[0][0] if rows else None

    def plan(self, reference: str) -> Plan:
        """Load a plan. `reference` is a key, an id, the start of one, or "latest"."""
        wanted = self.resolve(reference)
        if wanted.startswith(STUDY_PREFIX):
            arms = Call("study", printable(wanted))
            raise InputError(f"{quoted(reference)} names a study, and this takes one run; `{arms}` lists its runs")
        if wanted == "latest":
            found = [row.run for row in self.runs(most=1)]
        else:  # as a range, which the index serves, and in which no character is special
            query = f"SELECT id FROM runs WHERE id >= ? AND id < ? AND {_LISTED} ORDER BY rowid DESC"
            prefix = printable(wanted)
            found = [run for (run,) in self.database.query(query, prefix, prefix + "~")] if wanted else []
        return self._load(only_match(found, reference, kind="run", kinds="runs"))

    def carrier_id(self, run: str) -> str | None:
        """For a study's arm on hardware, the run that holds its jobs."""
        rows = self.database.query("SELECT carrier FROM shared_jobs WHERE run = ? LIMIT 1", run)
        return rows[0][0] if rows else None

    def sender_of(self, plan: Plan) -> Plan:
        """The plan whose jobs have to be run for this one: its carrier if it has one, and otherwise itself."""
        carrier = self.carrier_id(plan.run)
        return self._load(carrier) if carrier else plan

    def _load(self, run: str) -> Plan:
        ((blob,),) = self.database.query("SELECT plan FROM runs WHERE id = ?", run)
        return self._decode(codec.decode_plan, blob, what="plan")

    def is_cancelled(self, run: str) -> bool:
        return bool(self._column(run, "cancelled"))

    def is_received(self, run: str) -> bool:
        """Whether the run came from another store. Such a run must never reach a provider or a simulator."""
        return bool(self._column(run, "received"))

    def released(self, run: str) -> int | None:
        """Its plan's `released`, without decoding the plan."""
        return cast("int | None", self._column(run, "released"))

    def spending_since(self, run: str) -> float | None:
        """When a command began to send an instalment, if that command has not ended."""
        return cast("float | None", self._column(run, "spending_since"))

    def set_spending_since(self, run: str, time: float | None) -> None:
        if time != self.spending_since(run):  # the disk may be read-only
            self.database.query("UPDATE runs SET spending_since = ? WHERE id = ?", time, run)

    def _column(self, run: str, column: str) -> object:
        rows = self.database.query(f"SELECT {column} FROM runs WHERE id = ? AND games", run)
        if not rows:
            raise InputError(f"run {run} has been deleted")
        return rows[0][0]

    def set_cancelled(self, run: str, cancelled: bool) -> None:
        """Arms that share their jobs are cancelled, or taken up again, together."""
        sender = self.carrier_id(run) or run
        self.database.query(
            "UPDATE runs SET cancelled = ? WHERE id = ? OR id IN (SELECT run FROM shared_jobs WHERE carrier = ?)",
            *(cancelled, sender, sender),
        )

    def add_shots(self, run: str, chunks: Iterable[tuple[Chunk, int, bytes]], *, completing: int | None) -> None:
        """Store whole chunks with their shot counts, and mark a job as collected: all of that, or none of it."""
        query = self.database.query
        with self.transaction():
            for chunk, count, packed in chunks:
                query("REPLACE INTO shots VALUES (?, ?, ?, ?, ?, ?, ?)", run, *chunk, count, zlib.compress(packed, 1))
            if completing is not None:
                query("INSERT OR IGNORE INTO collected (run, job, time) VALUES (?, ?, ?)", run, completing, time.time())

    def shot_counts(self, run: str) -> dict[Chunk, int]:
        rows = self.database.query("SELECT game, part, repeat, chunk, count FROM shots WHERE run = ?", run)
        return {Chunk(*key): count for *key, count in rows}

    def shots(self, run: str, chunk: Chunk, *, width: int) -> Bits:
        where = "run = ? AND game = ? AND part = ? AND repeat = ? AND chunk = ?"
        try:
            ((count, blob),) = self.database.query(f"SELECT count, bits FROM shots WHERE {where}", run, *chunk)
            return unpack(zlib.decompress(blob), shots=count, width=width)
        except (zlib.error, ValueError, TypeError):
            self._column(run, "id")  # raises if another process has deleted the run, which is no damage
            raise self.database.damaged(f"the shots of run {run} are unreadable") from None

    def collected(self, run: str, *, among: int | None = None) -> dict[int, bool]:
        """The jobs whose shots are in, and whether the calibration that they ran with is too.

        `among` is the `released` of the caller's copy of the plan. Another process may have released more since.
        """
        query = "SELECT job, calibration IS NOT NULL FROM collected WHERE run = ? AND job < coalesce(?, job + 1)"
        return dict(self.database.query(query, run, among))

    def set_calibration(self, run: str, job: int, device: Device) -> None:
        """That of a carrier's job is also that of its arms' parts."""
        self.database.query(
            "UPDATE collected SET calibration = ? WHERE (run = ? AND job = ?) "
            "OR (run, job) IN (SELECT run, job FROM shared_jobs WHERE carrier = ? AND carrier_job = ?)",
            *(_compress(codec.encode_device(device)), run, job, run, job),
        )

    def calibrations(self, run: str) -> dict[int, Device]:
        """Those that the run's jobs ran under, by job. One that several jobs share is decoded once."""
        rows = self.database.query("SELECT job, calibration FROM collected WHERE run = ? AND calibration NOT NULL", run)
        decode = cache(partial(self._decode, codec.decode_device, what="calibration"))
        return {job: decode(blob) for job, blob in rows}

    @contextmanager
    def locked(self, name: str, deadline: Deadline) -> Iterator[None]:
        """One process at a time may act on a run or a live game. The system frees the lock of one that is killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.database.path.parent / "locks" / hashlib.sha256(os.fsencode(name)).hexdigest())
        try:
            lock.acquire(timeout=min(deadline.left, 10**6))
        except Timeout:
            raise NotFinished(f"another qhw process is at work on {name}") from None
        except OSError as error:
            raise StoreFailed(f"{lock.lock_file} cannot be written: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def run_locked(self, run: str, deadline: Deadline) -> AbstractContextManager[None]:
        return self.locked(f"run {run}", deadline)

    def claimed(self, path: Path) -> AbstractContextManager[None]:
        """Lock a game's file or a match's folder. Two processes that played into it would each pay for a decision."""
        return self.locked(os.path.realpath(path), Deadline(0))

    def _decode(self, decode: Callable[[codec.Json], Stored], blob: bytes, *, what: str) -> Stored:
        try:
            return decode(json.loads(zlib.decompress(blob)))
        except (zlib.error, LookupError, TypeError, ValueError, AttributeError):
            raise self.database.damaged(f"a stored {what} is unreadable") from None


def draw_id(plan: Plan) -> str:
    return f"{datetime.fromisoformat(plan.created):%Y%m%d}-{secrets.token_hex(3)}"


def only_match(found: Sequence[str], reference: str, *, kind: str, kinds: str) -> str:
    """The one id that starts as the user's reference does."""
    if not found:
        raise InputError(f"no stored {kind} matches {quoted(reference)}; `{Call('runs')}` lists them")
    if len(found) > 1:
        raise InputError(f"{quoted(reference)} starts {len(found)} {kinds}' ids, such as {one_of(found[:3], 'and')}")
    return found[0]


def _compress(document: codec.Json) -> bytes:
    return zlib.compress(json.dumps(document, separators=(",", ":"), check_circular=False).encode(), 1)


def read_slot(store: Store, plan: Plan, job: Job, slot: Slot) -> Iterator[Bits]:
    """The shots that count, in chunks. All circuits of a job run equally often, so more than those may be stored."""
    share = slot.shots[job.repeat]
    if share and (surplus := _surplus(store, plan, job, slot)):
        share = max(round(share * (1 + surplus / _asked(plan, job, slot))), 1)
    for number, shots in enumerate(chunk_sizes(share)):
        yield store.shots(plan.run, slot.chunk(job.repeat, number), width=bit_count(slot.ops))[:shots]


def surpluses(store: Store, plan: Plan) -> list[int]:
    """For each slot of each collected job, how many more shots came than were asked for."""
    jobs = [plan.jobs[number] for number in store.collected(plan.run)] if plan.provider == QISKIT.name else []
    return [_surplus(store, plan, job, slot) for job in jobs for slot in plan.slots_of(job)]


def _surplus(store: Store, plan: Plan, job: Job, slot: Slot) -> int:
    if plan.provider != QISKIT.name:
        return 0
    query = "SELECT total(count) FROM shots WHERE run = ? AND game = ? AND part = ? AND repeat = ?"
    ((stored,),) = store.database.query(query, plan.run, *slot.chunk(job.repeat)[:3])
    return int(stored) - _asked(plan, job, slot)


def _asked(plan: Plan, job: Job, slot: Slot) -> int:
    return job.shots * slot.sendings(plan.variants) * slot.rounds

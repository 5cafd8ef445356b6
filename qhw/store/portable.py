"""A run as plain data that can leave one store and enter another, with nothing of its owner's account or machine."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from qhw.planning.plan import Chunk, Plan
from qhw.program.parts import Program
from qhw.store import codec
from qhw.store.ledger import JobRecord, Ledger
from qhw.store.store import Store

RECEIVED_NOTE = "This run was imported from a .qhw file. Its backend and its shots are as that file gives them."

_PRIVATE_SETTINGS = ("account", "instance", "scheduler")
_PATH_SETTINGS = ("calibration",)  # each is a tuple of paths
_SOURCE_NOTE = re.compile(r"(The shots come from )(.*)(; qhw cannot tell what measured them\.)", re.DOTALL)
# A failure's reason and a refusal's text are the provider's words, and may name the account.
_ATTEMPT_FIELDS = ("time", "state", "max_seconds")
_REMOTE_FIELDS = (
    "id",
    "status",
    "duplicate",
    "seconds",
    "created",
    "started",
    "finished",
    "bill",
    "execution_seconds",
    "ran_too_long",
)


class PortableRun(NamedTuple):
    """`record` is plain JSON. `shots` has the packed shots of the chunks that it lists, one after another."""

    record: codec.Json
    shots: bytes

    @property
    def id(self) -> str:
        return str(self.record["plan"]["run"])

    def chunks(self) -> Iterator[tuple[Chunk, int, bytes]]:
        """Each chunk, with its number of shots and its bytes."""
        start = 0
        for *key, shots, size in self.record["chunks"]:
            yield Chunk(*key), shots, self.shots[start : start + size]
            start += size


def take_out(store: Store, plan: Plan) -> PortableRun:
    """Copy a run out of the store. Shots of jobs that are not collected are left behind."""
    ledger, calibrations = Ledger(store, plan.run, jobs=len(plan.jobs)), store.calibrations(plan.run)
    times = dict(store.database.query("SELECT job, time FROM collected WHERE run = ?", plan.run))
    jobs = [
        {
            "collected": times.get(job.number),
            "calibration": codec.encode_device(calibrations[job.number]) if job.number in calibrations else None,
            "attempts": _encode_attempts(job),
        }
        for job in ledger.jobs
    ]
    whole = {(slot.game, slot.part, plan.jobs[job].repeat) for job in times for slot in plan.slots_of(plan.jobs[job])}
    chunks, packed = [], []
    for *key, shots, blob in store.database.query(
        "SELECT game, part, repeat, chunk, count, bits FROM shots WHERE run = ? ORDER BY game, part, repeat, chunk",
        plan.run,
    ):
        if tuple(key[:3]) in whole:
            try:
                packed.append(zlib.decompress(blob))
            except (zlib.error, TypeError):
                raise store.database.damaged(f"the shots of run {plan.run} are unreadable") from None
            chunks.append([*key, shots, len(packed[-1])])
    record = {
        "plan": codec.encode_plan(anonymise(plan)),
        "cancelled": store.is_cancelled(plan.run),
        "jobs": jobs,
        "chunks": chunks,
    }
    return PortableRun(record, b"".join(packed))


def put_in(store: Store, run: PortableRun) -> tuple[str, bool]:
    """Store a run that has been validated. Returns its id here, and whether it is new to this store."""
    plan = anonymise(codec.decode_plan(run.record["plan"]))
    digest = _digest(plan, run)
    with store.transaction():
        for id_ in _candidate_ids(plan.run, digest):
            if store.add_received(replace(plan, run=id_, notes=(*plan.notes, RECEIVED_NOTE))):
                _insert_results(store, id_, run)
                return id_, True
            if store.is_deleted(id_):  # its receipt keeps the id
                continue
            held = store.plan(id_)
            if _digest(anonymise(held), take_out(store, held)) == digest:
                return id_, False
    raise AssertionError("there is no last candidate")


def anonymise(plan: Plan) -> Plan:
    """The plan without its account, instance and scheduler, and with each path cut down to the file's own name."""
    settings: dict[str, Any] = dict.fromkeys(_PRIVATE_SETTINGS)
    notes = [
        _SOURCE_NOTE.sub(lambda found: found[1] + _file_name(found[2]) + found[3], note)
        for note in plan.notes
        if note != RECEIVED_NOTE
    ]
    for key, paths in plan.config:
        if key in _PATH_SETTINGS:
            settings[key] = tuple(map(_file_name, paths))
            for path in sorted(paths, key=len, reverse=True):
                notes = [note.replace(path, _file_name(path)) for note in notes]
    return replace(
        plan,
        config=plan.config.model_copy(update=settings),
        instance=None,
        programs=tuple(_without_folders(plan.programs)),
        notes=tuple(notes),
    )


def _without_folders(programs: tuple[Program, ...]) -> Iterator[Program]:
    """Games of one name were told apart by their paths, so those names are shortened too, and kept distinct."""
    taken = {program.game.name for program in programs}
    for program in programs:
        game, source = program.game, _file_name(program.game.source)
        name = base = game.name.replace(f"({game.source})", f"({source})")
        if name != game.name:
            copies = 1
            while name in taken:
                copies += 1
                name = f"{base} {copies}"
            taken.add(name)
        yield replace(program, game=replace(game, name=name, source=source))


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _encode_attempts(job: JobRecord) -> list[codec.Json]:
    attempts = []
    for attempt in job.attempts:
        remotes = []
        for remote in job.remotes:
            if remote.tag == attempt.tag:
                # The receiver cannot ask for a bill that is not final yet.
                final = (
                    replace(remote, bill="unpriced") if remote.seconds is None or remote.status == "unknown" else remote
                )
                remotes.append({name: getattr(final, name) for name in _REMOTE_FIELDS})
        attempts.append({name: getattr(attempt, name) for name in _ATTEMPT_FIELDS} | {"jobs": remotes})
    return attempts


def _digest(plan: Plan, run: PortableRun) -> str:
    """Equal for two copies of a run, whatever their ids, and whether or not their bills had come in."""
    described = json.dumps([codec.encode_plan(replace(plan, run="")), run.record["chunks"]], sort_keys=True)
    return hashlib.sha256(described.encode() + run.shots).hexdigest()


def _candidate_ids(wanted: str, digest: str) -> Iterator[str]:
    """The run's own id, and then others that follow from its content, so that a second import finds the first."""
    yield wanted
    day = wanted.partition("-")[0]
    for number in count():
        yield f"{day}-{hashlib.sha256(f'{wanted} {digest} {number}'.encode()).hexdigest()[:6]}"


def _insert_results(store: Store, id_: str, run: PortableRun) -> None:
    store.set_cancelled(id_, run.record["cancelled"])
    store.add_shots(id_, run.chunks(), completing=None)
    ledger = Ledger(store, id_, jobs=len(run.record["jobs"]))
    for job, stored in zip(ledger.jobs, run.record["jobs"], strict=True):
        if stored["collected"] is not None:
            store.database.query(
                "INSERT INTO collected (run, job, time) VALUES (?, ?, ?)", id_, job.number, stored["collected"]
            )
        if stored["calibration"]:
            store.set_calibration(id_, job.number, codec.decode_device(stored["calibration"]))
        for each in stored["attempts"]:
            attempt = ledger.record_attempt(job, max_seconds=each["max_seconds"], time=each["time"])
            for remote in each["jobs"]:
                job_id = remote["id"]
                if store.database.query("SELECT 1 FROM remote_jobs WHERE id = ?", job_id):
                    job_id += f" in {id_}"  # another copy of the run is here, from before or after a retry
                ledger.record_remote_job(attempt, job_id)
                ledger.update(job.remotes[-1], **{name: remote[name] for name in _REMOTE_FIELDS if name != "id"})
            ledger.update(attempt, state=each["state"])

"""Runs in a `.qhw` file for another store, with nothing of their owner's account or machine.

`docs/reference/store.md` describes the format.
"""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from qhw import limits
from qhw.errors import InputError
from qhw.files.decoding import read_member
from qhw.planning.plan import Chunk, Plan
from qhw.program.parts import Program
from qhw.store import codec
from qhw.store.ledger import JobRecord, Ledger, RemoteJob
from qhw.store.store import Store

RECEIVED_NOTE = "This run was imported from a .qhw file. Its backend and its shots are as that file gives them."

_PRIVATE_SETTINGS = ("account", "instance", "scheduler")
# A run that was reconciled has the path of its results nowhere but in this note.
_SOURCE_NOTE = re.compile(r"(The shots come from )(.*)(; qhw cannot tell what measured them\.)", re.DOTALL)
_ATTEMPT_FIELDS = ("time", "state", "max_seconds")
_REMOTE_FIELDS = [each.name for each in fields(RemoteJob) if each.name not in ("tag", "reason")]
# What a provider's message may say of an account: a CRN, an address, an IBMid, a key or an id of any kind, and a home.
_PRIVATE_WORDS = r"crn(:|%3A)[^\s'\"]+|[^\s'\"<(]+@[\w.:-]+|IBMid-\w+|\w[\w.=+-]{31,}|(/home/|/Users/|\\Users\\)\S+"

_LONGEST_MESSAGE = 4_000

FORMAT = 1
_MANIFEST = "qhw.json"
_DIRECTORY_ENTRY = b"PK\x01\x02"


class PortableRun(NamedTuple):
    """`record` is plain JSON. `shots` has the packed shots of the chunks that it lists, one after another."""

    record: codec.Json
    shots: bytes
    details: Sequence[codec.Json] = ()  # of its jobs, for a person to read; they are never imported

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
    ledger, calibrations = Ledger.of(store, plan), store.calibrations(plan.run)
    times = dict(store.database.query("SELECT job, time FROM collected WHERE run = ?", plan.run))
    jobs = [
        {
            "collected": times.get(job.number),
            "calibration": codec.encode_device(calibrations[job.number]) if job.number in calibrations else None,
            "attempts": _encode_attempts(job, plan),
        }
        for job in ledger.jobs
    ]
    whole = {slot.chunk(plan.jobs[job].repeat)[:3] for job in times for slot in plan.slots_of(plan.jobs[job])}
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
    has_unsent = bool(ledger.in_state("unsent", "waiting"))  # the receiver cannot send them
    record = {
        "plan": codec.encode_plan(anonymise(plan)),
        "cancelled": store.is_cancelled(plan.run) or has_unsent,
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
            if store.insert(replace(plan, run=id_, notes=(*plan.notes, RECEIVED_NOTE)), received=True):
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
    notes = [
        _SOURCE_NOTE.sub(lambda found: found[1] + _file_name(found[2]) + found[3], note)
        for note in plan.notes
        if note != RECEIVED_NOTE
    ]
    for path in sorted(plan.config.calibration, key=len, reverse=True):
        notes = [note.replace(path, _file_name(path)) for note in notes]
    settings = dict.fromkeys(_PRIVATE_SETTINGS) | {"calibration": tuple(map(_file_name, plan.config.calibration))}
    config, programs = plan.config.model_copy(update=settings), tuple(_without_folders(plan.programs))
    return replace(plan, config=config, instance=None, programs=programs, notes=tuple(notes))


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


def without_account(message: str, plan: Plan) -> str:
    """A provider's message, with all that may name the plan's owner blanked out."""
    instance = plan.instance or {}
    ids = re.split(r"[:/]", instance.get("crn", "").partition(":a/")[2])  # of the account and of the instance
    names = filter(None, [instance.get("name"), plan.config.account, plan.config.instance, *ids])
    patterns = [_PRIVATE_WORDS, *(rf"(?<!\w){re.escape(name)}(?!\w)" for name in names)]
    return re.sub("|".join(patterns), "[private]", message[:_LONGEST_MESSAGE], flags=re.IGNORECASE)


def _encode_attempts(job: JobRecord, plan: Plan) -> list[codec.Json]:
    attempts = []
    for attempt in job.attempts:
        own = [remote for remote in job.remotes if remote.tag == attempt.tag]
        # The receiver cannot ask for a bill that is not final yet.
        own = [remote if remote.is_billed else replace(remote, bill="unpriced") for remote in own]
        remotes = [
            {name: getattr(remote, name) for name in _REMOTE_FIELDS} | {"reason": without_account(remote.reason, plan)}
            for remote in own
        ]
        error = attempt.error and without_account(attempt.error, plan)
        attempts.append({name: getattr(attempt, name) for name in _ATTEMPT_FIELDS} | {"error": error, "jobs": remotes})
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
                figures = {name: remote[name] for name in _REMOTE_FIELDS if name != "id"}
                ledger.update(job.remotes[-1], **figures, reason=remote.get("reason", ""))
            ledger.update(attempt, state=each["state"], error=each.get("error"))


def write_bundle(runs: Iterable[PortableRun], path: Path) -> None:
    """Write the runs one at a time. Raises InputError if they pass a limit, since nobody could import them."""
    number, unpacked = 0, 0
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, run in enumerate(runs, 1):
            record = json.dumps(run.record, separators=(",", ":")).encode()
            details = "".join(f"{json.dumps(each)}\n" for each in run.details)
            unpacked += len(record) + len(run.shots) + len(details)
            try:
                _validate_size(runs=number, record=len(record), unpacked=unpacked)
            except InputError as error:
                raise InputError(f"with run {run.id}, {error}; export fewer runs, or a table") from None
            archive.writestr(f"run-{number}.json", record)
            archive.writestr(f"run-{number}.shots", run.shots)
            if details:
                archive.writestr(f"run-{number}.jobs.jsonl", details)
        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "runs": number}))


def read_bundle(data: bytes) -> Iterator[PortableRun]:
    """Unpack the runs one at a time, in memory. Only the container is checked here, and not what the records say."""
    # Counted beforehand, because `ZipFile` builds an object for every entry as it opens.
    if data.count(_DIRECTORY_ENTRY) > 4 * limits.BUNDLE_RUNS:
        raise InputError(f"it passes the limit of {limits.BUNDLE_RUNS:,} runs")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if _MANIFEST not in archive.namelist():
                raise zipfile.BadZipFile
            record = max(each.file_size for each in members if each.filename.endswith(".json"))
            runs = sum(not each.filename.endswith(".jsonl") for each in members) // 2
            _validate_size(runs=runs, record=record, unpacked=sum(each.file_size for each in members))

            def read(name: str) -> bytes:
                return read_member(archive, archive.getinfo(name))

            for number in range(1, _count_runs(json.loads(read(_MANIFEST))) + 1):
                yield PortableRun(json.loads(read(f"run-{number}.json")), read(f"run-{number}.shots"))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, KeyError, RecursionError):
        raise InputError("it is not a file of runs that qhw exported, or it is damaged or cut short") from None


def _validate_size(*, runs: int, record: int, unpacked: int) -> None:
    if runs > limits.BUNDLE_RUNS:
        raise InputError(f"it passes the limit of {limits.BUNDLE_RUNS:,} runs")
    if record > limits.BUNDLE_RECORD_BYTES:
        raise InputError(f"it passes the limit of {limits.BUNDLE_RECORD_BYTES // 2**20} MiB for one run's plan")
    if unpacked > limits.BUNDLE_BYTES:
        raise InputError(f"it unpacks past the limit of {limits.BUNDLE_BYTES // 2**20} MiB")


def _count_runs(manifest: Any) -> int:
    match manifest:
        case {"format": int(found)} if found > FORMAT:
            raise InputError("it is from a later version of qhw, so upgrade qhw")
        case {"format": 1, "runs": int(runs)} if runs >= 1:
            return runs
    raise ValueError("not a manifest")

"""Runs in a file of their own, a `.qhw` bundle, for another store. `docs/sharing.md` describes the format."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qhw import limits
from qhw.errors import InputError
from qhw.files.decoding import read_member
from qhw.store.portable import PortableRun

FORMAT = 1
_MANIFEST = "qhw.json"
_DIRECTORY_ENTRY = b"PK\x01\x02"


def write_bundle(runs: Iterable[PortableRun], path: Path) -> None:
    """Write the runs one at a time. Raises InputError if they pass a limit, since nobody could import them."""
    number, unpacked = 0, 0
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, run in enumerate(runs, 1):
            record = json.dumps(run.record, separators=(",", ":")).encode()
            unpacked += len(record) + len(run.shots)
            try:
                _validate_size(runs=number, record=len(record), unpacked=unpacked)
            except InputError as error:
                raise InputError(f"with run {run.id}, {error}; export fewer runs, or a table") from None
            archive.writestr(f"run-{number}.json", record)
            archive.writestr(f"run-{number}.shots", run.shots)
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
            _validate_size(runs=len(members) // 2, record=record, unpacked=sum(each.file_size for each in members))
            for number in range(1, _count_runs(json.loads(_unpack(archive, _MANIFEST))) + 1):
                yield PortableRun(
                    json.loads(_unpack(archive, f"run-{number}.json")), _unpack(archive, f"run-{number}.shots")
                )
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


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    return read_member(archive, archive.getinfo(name))

"""Calibrations that a user has saved: IBM's CSV download, or `backend.properties()` as JSON or as Python prints it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from math import isfinite
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from qhw import limits
from qhw._util.text import counted, path_text, printable, quoted
from qhw.devices.calibration_csv import apply_csv, qubit_rows, validate_couplers
from qhw.devices.device import TWO_QUBIT_GATES, UNDATED, Device, UnknownUnit, device_from
from qhw.devices.snapshots import snapshot_names
from qhw.errors import InputError
from qhw.files.decoding import Malformed, read_text
from qhw.files.literals import parse_document, undo_pasting

_DOWNLOAD_NAME = re.compile(r"(?:ibmq?|fake)_(?:\d+_)?([a-z]+)_calibrations", re.IGNORECASE)
_BACKEND_NAME = re.compile(r"(?:ibmq?|fake)_(?:\d+_)?([a-z]+)")
_DOCUMENT = re.compile(r"""(?:\s*(?://|#).*\n)*+\s*["']?(\w+ *[:=] *|Out ?\[\d+\]:\s*)?[\[{]""")
_TIMESTAMP = re.compile(
    r"""(?<!\d) (?P<day>20\d\d[-_.]?\d\d[-_.]?\d\d)
    (?: (?:T|[ _-]|[ _]at[ _]) (?P<hour>\d\d?)(?P<mark>[-_:.h ]|(?<=\d\d))(?P<minute>\d\d)
        (?: (?:(?P=mark)|m)(?P<second>\d\d)(?:[.,]\d+|s)? )?
        (?: [\s_]?(?P<half>[AaPp])[Mm](?![a-z]) )?
        (?: [ _-]?(?:UTC|GMT)?(?P<hours>[+-]\d\d?)[_:-]?(?P<minutes>\d\d)? | [ _-]?(?P<zone>Z|UTC|[A-Z]{1,3}T) )?
    )? (?!\d)""",
    re.VERBOSE,
)
_SHORTEST_LIFETIME_SECONDS = 1e-7


class Timestamp(NamedTuple):
    """When a calibration was taken, as exactly as its file tells."""

    day: str  # as written, such as 2026-04-15
    clock: datetime | None = None
    zone: str = ""  # of `clock`: "UTC", an abbreviation such as "CET", or empty if none is stated

    def is_surely_after(self, other: "Timestamp") -> bool:
        if UNDATED in (self.day, other.day):
            return False
        if self.clock is None or other.clock is None:
            return self.day > other.day
        return self.clock - other.clock > timedelta(days=self.zone != other.zone)


@dataclass(frozen=True)
class SavedCalibration:
    """One calibration from a file, before it is laid over a chip."""

    source: str
    chip: str | None  # such as "kingston". Many chips have one layout, so the figures cannot tell
    taken: Timestamp
    qubit_count: int
    _apply: Callable[[Device], tuple[Device, list[str]]]

    def apply(self, base: Device) -> tuple[Device, list[str]]:
        """`base` with these figures, and a note of each choice made. Raises InputError if they are another chip's.

        `base` gives what a file does not: the name, the operations, the map of the chip and the rest between shots.
        """
        own_chip = _chip_of(base.name)
        is_other = bool(self.chip and own_chip and self.chip != own_chip)
        if is_other and (not base.name.startswith("fake_") or f"fake_{self.chip}" in snapshot_names()):
            raise InputError(
                f"{self.source}: this calibration is of the chip {quoted(self.chip)}, and the backend is {base.name}"
            )
        device, notes = self._apply(base)
        _validate_figures(device, self.source)
        if is_other:
            notes.append(f"The chip {self.chip} has no snapshot, so its figures are used on the layout of {base.name}.")
        return replace(device, calibrated=self.taken.day), notes


def read_calibrations(paths: Iterable[str | PathLike[str]]) -> list[SavedCalibration]:
    """The calibrations in some files, in order. Raises InputError for a file that cannot be read."""
    return [calibration for path in paths for calibration in _read_file(Path(path))]


def newest(calibrations: Sequence[SavedCalibration]) -> SavedCalibration:
    """Raises InputError if the files do not tell which is the newest."""
    rivals = [
        each for each in calibrations if not any(other.taken.is_surely_after(each.taken) for other in calibrations)
    ]
    if len(rivals) > 1:
        raise InputError(
            f"calibration: which is newer, {rivals[0].source} or {rivals[1].source}? Give only the one to simulate, "
            "or put the time in each file's name, as in kingston_2026-05-05T07_48Z.csv"
        )
    return (rivals or calibrations)[0]


def chip_named_in(path: Path) -> str | None:
    """The chip that a file's name states."""
    if match := _DOWNLOAD_NAME.search(path.name):
        return match[1].lower()
    named = [word for word in re.findall("[a-z]+", path.stem.lower()) if f"fake_{word}" in snapshot_names()]
    return named[0] if len(named) == 1 else None


def _chip_of(backend: object) -> str | None:
    match = _BACKEND_NAME.fullmatch(str(backend))
    return match[1] if match else None


def _read_file(path: Path) -> Iterator[SavedCalibration]:
    source = printable(path_text(path))
    text, named_time = undo_pasting(read_text(str(path), max_bytes=limits.FILE_BYTES)), _timestamp_in(path.name)
    try:
        if not _DOCUMENT.match(text):
            rows = qubit_rows(text, source)
            yield SavedCalibration(source, chip_named_in(path), named_time, len(rows), partial(apply_csv, rows, source))
            return
        found = list(_find_properties(parse_document(text)))
    except Malformed as fault:
        raise InputError(f"{source}: {fault}") from None
    if not found:
        raise InputError(f'{source}: this is not the JSON of backend.properties().to_dict(): it has no "qubits"')
    for properties in found:
        taken = _timestamp_in(str(properties.get("last_update_date")))
        if taken.day == UNDATED or (taken.clock is None and taken.day == named_time.day):
            taken = named_time
        chip, apply = _chip_of(properties.get("backend_name")), partial(_apply_properties, properties, source)
        yield SavedCalibration(source, chip or chip_named_in(path), taken, len(properties["qubits"]), apply)


def _timestamp_in(text: str) -> Timestamp:
    """The first date in a text, with its time of day. A file's name has other marks in place of colons."""
    stamp = Timestamp(UNDATED)
    if match := _TIMESTAMP.search(text):
        with suppress(ValueError):  # digits that are no date, or no time
            day = datetime.strptime(re.sub(r"\D", "", match["day"]), "%Y%m%d")
            stamp = Timestamp(day.date().isoformat())
            hour = int(match["hour"] or "")
            if match["half"]:
                hour = hour % 12 + 12 * (match["half"] in "Pp")
            clock = day.replace(hour=hour, minute=int(match["minute"]), second=int(match["second"] or 0))
            if offset := match["hours"]:
                clock -= timedelta(hours=int(offset), minutes=int(offset[0] + (match["minutes"] or "0")))
            zone = "UTC" if offset or match["zone"] in ("Z", "GMT") else match["zone"] or ""
            stamp = Timestamp(stamp.day, clock, zone)
    return stamp


def _find_properties(node: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    """People save the properties under a key of their own, or several days' in a list."""
    if isinstance(node, dict) and isinstance(node.get("qubits"), list) and "gates" in node:
        yield node
    elif isinstance(node, dict | list) and depth < limits.NESTING:
        for child in node.values() if isinstance(node, dict) else node:
            yield from _find_properties(child, depth + 1)


def _apply_properties(properties: dict[str, Any], source: str, base: Device) -> tuple[Device, list[str]]:
    configuration = {"basis_gates": {*base.operations, *TWO_QUBIT_GATES} - {"measure"}, "supported_instructions": ()}
    try:
        loaded = device_from(base.name, configuration, {"last_update_date": UNDATED} | properties)
    except UnknownUnit as fault:
        raise InputError(f"{source}: {fault}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"it has no {quoted(error.args[0])}" if isinstance(error, KeyError) else "a value is of the wrong kind"
        raise InputError(f"{source}: this is not the JSON of backend.properties().to_dict(): {cause}") from None
    if len(loaded.qubits) != len(base.qubits):
        raise InputError(f"{source}: it has {counted(len(loaded.qubits), 'qubit')}; {base.name} has {len(base.qubits)}")
    if base.couplers and not loaded.couplers:
        raise InputError(f"{source}: it calibrates none of the two-qubit gates of {base.name}")
    validate_couplers(loaded.couplers, base, source=source)

    gates, notes = [gate for gate in loaded.gates if (gate.name, gate.qubits) in base.gate_table], []
    if base.couplers and not any(len(gate.qubits) == 2 for gate in gates):  # the chip has changed its gate since
        couplers = loaded.couplers | {gate.qubits: gate for gate in loaded.gates if len(gate.qubits) == 2}
        gates += (couplers[g.qubits]._replace(name=g.name, qubits=g.qubits) for g in base.gates if g.qubits in couplers)
        notes.append(f"The calibration's two-qubit gate is not that of {base.name}; its figures were used for it.")
    qubits = (new._replace(position=old.position) for new, old in zip(loaded.qubits, base.qubits, strict=True))
    return replace(base, qubits=tuple(qubits), gates=tuple(gates)), notes


def _validate_figures(device: Device, source: str) -> None:
    def validate(place: str, errors: Iterable[float], times: Iterable[float]) -> None:
        for error in errors:
            if not 0 <= error <= 1:
                raise InputError(f"{source}: {place} has an error of {error}, which is not between 0 and 1")
        for seconds in times:
            if seconds < 0 or not isfinite(seconds):
                raise InputError(f"{source}: {place} has a time of {seconds} s, which is not possible")

    for number, qubit in enumerate(device.qubits):
        times = qubit.t1_seconds or 0, qubit.t2_seconds or 0
        validate(f"qubit {number}", (*qubit.readout_errors, qubit.init_error), times)
    for gate in device.gates:
        validate(f"{gate.name} on qubits {list(gate.qubits)}", [gate.error], [gate.seconds])
    for name, column in ("T1", [q.t1_seconds for q in device.qubits]), ("T2", [q.t2_seconds for q in device.qubits]):
        if (typical := median([each for each in column if each] or [1.0])) < _SHORTEST_LIFETIME_SECONDS:
            raise InputError(f"{source}: a typical {name} is {typical:.1g} s, which is too short; check its unit")

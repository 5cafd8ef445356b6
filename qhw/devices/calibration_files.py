"""Calibrations that a user has saved: IBM's CSV download, or the JSON of `backend.properties()`."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from math import isfinite
from os import PathLike
from pathlib import Path

from qhw._util.reading import read_file
from qhw._util.text import counted, path_text, printable, quoted
from qhw.devices.calibration_csv import parse_calibration_csv, validate_couplers
from qhw.devices.device import UNDATED, Device, device_from
from qhw.devices.snapshots import snapshot_names
from qhw.errors import InputError

"""The `calibrated` of a CSV file that has no date in its name. The table itself holds none."""

_MOST_BYTES = 2**24
_DOWNLOAD_NAME = re.compile(r"(?:ibmq?|fake)_([a-z]+)_calibrations", re.IGNORECASE)
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)(?!\d)")


def load_calibrations(paths: Iterable[str | PathLike[str]], base: Device) -> list[Device]:
    """The device as each file has it, in the files' order.

    `base` gives what a file does not: the name, the operations, the map of the chip and the rest between shots.
    Raises InputError for a file that cannot be read, or that describes another chip.
    """
    return [_load_calibration(Path(path), base) for path in paths]


def chip_named_in(path: Path) -> str | None:
    """The chip that a download's name states, such as "kingston". Many chips have one layout, so the table cannot."""
    if match := _DOWNLOAD_NAME.search(path.name):
        return match[1].lower()
    named = [word for word in re.findall("[a-z]+", path.stem.lower()) if f"fake_{word}" in snapshot_names()]
    return named[0] if len(named) == 1 else None


def _load_calibration(path: Path, base: Device) -> Device:
    source = printable(path_text(path))
    text = _read_text(path, source)
    if text.lstrip().startswith(("{", "[")):
        return _parse_properties(text, base, source)
    _validate_chip_name(chip_named_in(path), base, source)
    return replace(parse_calibration_csv(text, base, source=source), calibrated=_date_in(path.name))


def _read_text(path: Path, source: str) -> str:
    data = read_file(path, max_bytes=_MOST_BYTES, source=source)
    # All that matters in these files is ASCII, so a legacy code page needs no decoding of its own.
    text = data.decode(json.detect_encoding(data), errors="replace").replace("\ufeff", "").rstrip("\x1a")
    if "\0" in text:
        raise InputError(f"{source}: this is not a text file; from a spreadsheet, save it as CSV")
    return text


def _date_in(name: str) -> str:
    match = _DATE.search(name)
    try:
        return date(*map(int, match.groups())).isoformat() if match else UNDATED
    except ValueError:
        return UNDATED


def _validate_chip_name(chip: str | None, base: Device, source: str) -> None:
    if chip and base.name.startswith(("ibm_", "fake_")) and chip != base.name.partition("_")[2]:
        raise InputError(f"{source}: this calibration is of the chip {quoted(chip)}, and the backend is {base.name}")


def _parse_properties(text: str, base: Device, source: str) -> Device:
    configuration = {"basis_gates": set(base.operations) - {"measure"}, "supported_instructions": ()}
    try:
        properties = json.loads(text)
        loaded = device_from(base.name, configuration, properties)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"it has no {quoted(error.args[0])}" if isinstance(error, KeyError) else "a value is of the wrong kind"
        raise InputError(f"{source}: this is not the JSON of backend.properties().to_dict(): {cause}") from None

    name = re.fullmatch(r"(?:ibmq?|fake)_([a-z]+)", str(properties.get("backend_name")))
    _validate_chip_name(name[1] if name else None, base, source)
    if len(loaded.qubits) != len(base.qubits):
        raise InputError(f"{source}: it has {counted(len(loaded.qubits), 'qubit')}; {base.name} has {len(base.qubits)}")
    if base.couplers and not loaded.couplers:
        raise InputError(f"{source}: it calibrates none of the two-qubit gates of {base.name}")
    validate_couplers(loaded.couplers, base, source=source)
    _validate_figures(loaded, source)
    return replace(
        base,
        calibrated=_date_in(loaded.calibrated),
        qubits=tuple(new._replace(position=old.position) for new, old in zip(loaded.qubits, base.qubits, strict=True)),
        gates=tuple(gate for gate in loaded.gates if (gate.name, gate.qubits) in base.gate_table),
    )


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

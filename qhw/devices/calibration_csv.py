"""The table behind "Download calibrations" on a device's page, as IBM writes it or a spreadsheet saves it again.

It has a row for each qubit. A coupler's cell lists neighbours and values, as "2:0.0021;0:0.0071", or in older files
as "1_2:0.0021; 1_0:0.0071". An empty error marks a dead gate.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from math import isfinite
from typing import NoReturn

from qhw._util.text import counted, quoted
from qhw.devices.device import Device, Gate, Qubit
from qhw.errors import InputError

# IBM's columns vary in number, order and spelling. These patterns see only a heading's ASCII letters and digits.
_HEADINGS = {
    "Qubit": "qubit",
    "T1 (us)": "t1u?s?",
    "T2 (us)": "t2u?s?",
    "Readout assignment error": "readout(assignment)?error",
    "Prob meas0 prep1": "probmeas0prep1",
    "Prob meas1 prep0": "probmeas1prep0",
    "Readout length (ns)": "readoutlength(ns)?",
    "Init error": "init(ialization)?error",
    "Single-qubit gate length (ns)": "singlequbitgatelength(ns)?",
    "sx error": ".*sxerror",
    "Pauli-X error": "(singlequbit)?paulixerror",
    "MEASURE_2 error": "measure2error",
    "CZ error": "czerror",
    "ECR error": "ecrerror",
    "CNOT error": "(cnot|cx)error",
    "Gate length (ns)": "gate(length|time)(ns)?",
    "Operational": "operational",
}
_COUPLER_COLUMNS = {"cz": "CZ error", "ecr": "ECR error", "cx": "CNOT error"}
_REQUIRED = ("T1 (us)", "T2 (us)", "Readout assignment error", "sx error")
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "undefined"}
_IS_OPERATIONAL = {"yes": True, "true": True, "1": True, "": True, "no": False, "false": False, "0": False}
_COUPLER_ENTRY = re.compile(r"(?:(\d{1,5})_)?(\d{1,5})\s*:\s*([^:]*)")
# A spreadsheet takes a lone "1:0.0015" for a time of day, and saves "01:00.0", "00:01:00" or a fraction of a day.
_TIME_OF_DAY = re.compile(r"\d+:0\d[\d.,]*|0\d:[\d.,]+|\d+:\d\d:\d\d[\d.,]*( [AP]M)?|[\d.,]+(E-\d+)?", re.IGNORECASE)

Pair = tuple[int, ...]


@dataclass(frozen=True)
class _Row:
    place: str  # the file and the line, for messages
    cells: dict[str, str]  # by the keys of `_HEADINGS`
    decimal_comma: bool = False

    def refuse(self, column: str, reason: str) -> NoReturn:
        raise InputError(f"{self.place}: {column}: {quoted(self.cells[column])} {reason}")

    def number(self, column: str, text: str | None = None) -> float | None:
        """The number in a column's cell, or in some `text` from that cell. None if there is none."""
        text = self.cells.get(column, "") if text is None else text
        if text.lower() in _NO_VALUE:
            return None
        thousands, decimal = (".", ",") if self.decimal_comma else (",", ".")
        text = re.sub(r"[\s']", "", text)
        if re.fullmatch(rf"[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?", text):
            text = text.replace(thousands, "")
        try:
            value = float(text.removesuffix("%").replace(decimal, "."))
        except ValueError:
            self.refuse(column, "is not a number")
        if value < 0 or not isfinite(value):
            self.refuse(column, "must be 0 or more, and finite")
        return value / 100 if text.endswith("%") else value

    def error(self, column: str, text: str | None = None, *, default: float = 1.0) -> float:
        value = self.number(column, text)
        if value is not None and value > 1:
            self.refuse(column, "is not between 0 and 1")
        return default if value is None else value

    def seconds(self, column: str, text: str | None = None) -> float | None:
        value = self.number(column, text)
        unit = 1e-6 if column.endswith("(us)") else 1e-9
        return value * unit if value else None

    def is_operational(self) -> bool:
        word = self.cells.get("Operational", "").lower()
        if word not in _IS_OPERATIONAL:
            self.refuse("Operational", "is neither Yes nor No")
        return _IS_OPERATIONAL[word]

    def is_time_of_day(self, column: str) -> bool:
        return bool(_TIME_OF_DAY.fullmatch(self.cells.get(column, "")))

    def coupler_entries(self, column: str, qubit: int) -> Iterator[tuple[Pair, str]]:
        cell = self.cells.get(column, "")
        if cell.lower() in _NO_VALUE or self.is_time_of_day(column):
            return
        for entry in cell.rstrip(";").split(";"):
            match = _COUPLER_ENTRY.fullmatch(entry.strip())
            if not match:
                self.refuse(column, 'is not a list of neighbours and values, such as "2:0.0021;0:0.0071"')
            yield (int(match[1] or qubit), int(match[2])), match[3]


def parse_calibration_csv(text: str, base: Device, *, source: str) -> Device:
    """`base` with the table's figures. Raises InputError, naming the `source` and the line."""
    rows = _one_row_a_qubit(_read_rows(text, source), base, source)
    working = {qubit for qubit, row in enumerate(rows) if row.is_operational()}
    has_measure_2 = "MEASURE_2 error" in rows[0].cells
    gates = [_one_qubit_gate(gate, rows[gate.qubits[0]]) for gate in base.gates if len(gate.qubits) == 1]
    gates += _couplers(rows, base, source)
    return replace(
        base,
        qubits=tuple(_qubit(old, row) for old, row in zip(base.qubits, rows, strict=True)),
        gates=tuple(g for g in gates if working.issuperset(g.qubits) and (has_measure_2 or g.name != "measure_2")),
    )


def validate_couplers(pairs: Collection[Pair], base: Device, *, source: str) -> None:
    """Refuse couplers that are laid out as another chip's. A few strays pass, since `base` may omit its dead ones."""
    strays = [pair for pair in pairs if pair not in base.couplers]
    if len(strays) > len(pairs) / 10:
        a, b = strays[0]
        raise InputError(f"{source}: it is of another chip: it couples qubits {a} and {b}, and {base.name} does not")


def _column_named(heading: str) -> str | None:
    letters = re.sub(r"[^a-z0-9]", "", heading.lower())
    return next((column for column, pattern in _HEADINGS.items() if re.fullmatch(pattern, letters)), None)


def _read_rows(text: str, source: str) -> list[_Row]:
    """The rows under the heading. The delimiter is whichever one shows a heading."""
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [_clean(cell) for cell in cells]) for cells in reader]
        except csv.Error:
            continue
        for index, (_, headings) in enumerate(lines):
            columns = list(map(_column_named, headings))
            if "Qubit" in columns and len(set(columns) - {None}) > 1:
                return _rows_under(columns, lines[index + 1 :], source)
    raise InputError(f'{source}: this is not a calibration from IBM: no row has the headings "Qubit" and "T1 (us)"')


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u200b", "").strip()


def _rows_under(columns: list[str | None], lines: list[tuple[int, list[str]]], source: str) -> list[_Row]:
    for column in _HEADINGS:
        if column in _REQUIRED and column not in columns:
            raise InputError(f"{source}: the column {quoted(column)} is missing")
        if columns.count(column) > 1:
            raise InputError(f"{source}: the column {quoted(column)} is there twice")
    rows = []
    for line, cells in lines:
        filled = [cell for cell in cells if cell]
        is_note = len(filled) == 1 and not filled[0].isdigit()
        if not filled or is_note or list(map(_column_named, cells)) == columns:
            continue
        if any(cells[len(columns) :]) or any(column not in (None, "Operational") for column in columns[len(cells) :]):
            raise InputError(f"{source}:{line}: this row has {len(cells)} cells, and the heading has {len(columns)}")
        cells += [""] * (len(columns) - len(cells))
        rows.append(_Row(f"{source}:{line}", {name: cell for name, cell in zip(columns, cells, strict=False) if name}))
    # An error is under 1, so a comma in one cannot be grouping thousands.
    decimal_comma = any("," in row.cells["Readout assignment error"] for row in rows)
    return [replace(row, decimal_comma=decimal_comma) for row in rows]


def _one_row_a_qubit(rows: list[_Row], base: Device, source: str) -> list[_Row]:
    by_qubit: dict[int, _Row] = {}
    for row in rows:
        match = re.fullmatch(r"[Qq]?(\d{1,5})([.,]0+)?", row.cells["Qubit"])
        if not match:
            row.refuse("Qubit", "is not a qubit's number")
        if by_qubit.setdefault(int(match[1]), row) is not row:
            row.refuse("Qubit", "has a row already")
    expected = range(len(base.qubits))
    if by_qubit.keys() != set(expected):
        missing = [qubit for qubit in expected if qubit not in by_qubit]
        cause = f"qubit {missing[0]} has no row" if missing else "it is of another chip"
        raise InputError(
            f"{source}: it has {counted(len(by_qubit), 'qubit')}; {base.name} has {len(expected)}: {cause}"
        )
    return [by_qubit[qubit] for qubit in expected]


def _qubit(old: Qubit, row: _Row) -> Qubit:
    error = row.error("Readout assignment error")
    return old._replace(
        t1_seconds=row.seconds("T1 (us)"),
        t2_seconds=row.seconds("T2 (us)"),
        readout_errors=(row.error("Prob meas1 prep0", default=error), row.error("Prob meas0 prep1", default=error)),
        init_error=row.error("Init error", default=0.0),
    )


def _one_qubit_gate(old: Gate, row: _Row) -> Gate:
    pulse_error, pulse_seconds = row.error("sx error"), row.seconds("Single-qubit gate length (ns)")
    match old.name:
        case "measure":
            error, seconds = row.error("Readout assignment error"), row.seconds("Readout length (ns)")
        case "measure_2":
            error, seconds = row.error("MEASURE_2 error"), None
        case "sx" | "u2":
            error, seconds = pulse_error, pulse_seconds
        case "x" | "u3":
            error, seconds = row.error("Pauli-X error", default=pulse_error), pulse_seconds
        case _:  # `rz` is exact, and a reset takes its error from the measurement
            error, seconds = 0.0, None
    return old._replace(error=error, seconds=seconds or old.seconds)


def _couplers(rows: list[_Row], base: Device, source: str) -> list[Gate]:
    old_gates = [gate for gate in base.gates if len(gate.qubits) == 2]
    columns = [_COUPLER_COLUMNS[name] for name in sorted({gate.name for gate in old_gates})]
    if columns and not any(column in rows[0].cells for column in columns):
        raise InputError(f"{source}: the column {quoted(columns[0])} is missing, and {base.name} has that gate")
    errors: dict[Pair, float] = {}
    lengths: dict[Pair, float | None] = {}
    for qubit, row in enumerate(rows):
        for column in columns:
            errors |= {pair: row.error(column, text) for pair, text in row.coupler_entries(column, qubit)}
        for pair, text in row.coupler_entries("Gate length (ns)", qubit):
            lengths[pair] = row.seconds("Gate length (ns)", text)
    validate_couplers(errors, base, source=source)
    # A coupler may be listed from one end only, or have been lost at one end to a spreadsheet.
    errors = {pair[::-1]: error for pair, error in errors.items()} | errors
    lengths = {pair[::-1]: seconds for pair, seconds in lengths.items()} | lengths
    for qubit, row in enumerate(rows):
        for column in filter(row.is_time_of_day, columns):
            if not any(gate.qubits[0] == qubit and gate.qubits in errors for gate in old_gates):
                row.refuse(column, "is what a spreadsheet makes of a coupler's error; use the file as IBM gave it")
    return [
        gate._replace(error=errors.get(gate.qubits, 1.0), seconds=lengths.get(gate.qubits) or gate.seconds)
        for gate in old_gates
    ]

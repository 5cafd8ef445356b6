"""The table behind "Download calibrations" on a device's page, as IBM writes it or a spreadsheet saves it again.

It has a row for each qubit. A coupler's cell lists neighbours and values, as "2:0.0021;0:0.0071", or in older files
as "1_2:0.0021; 1_0:0.0071". An empty error marks a dead gate.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from math import isfinite
from statistics import median
from typing import NoReturn

from qhw._util.text import counted, one_of, quoted
from qhw.devices.device import ERROR_UNITS, TIME_UNITS, TWO_QUBIT_GATES, Device, Gate, Qubit, unit_named
from qhw.errors import InputError
from qhw.files.decoding import CsvRow, csv_rows, delimiter_of

# IBM's columns vary in number, order and spelling. These patterns see only the ASCII letters and digits before a unit.
_HEADINGS = {
    "Qubit": "qubit",
    "T1": "t1",
    "T2": "t2",
    "Readout assignment error": "readout(assignment)?error",
    "Prob meas0 prep1": "probmeas0prep1",
    "Prob meas1 prep0": "probmeas1prep0",
    "Readout length": "readout(length|time|duration)",
    "Init error": "init(ialization)?error",
    "Single-qubit gate length": "singlequbitgate(length|time|duration)",
    "sx error": ".*sxerror",
    "Pauli-X error": "(singlequbit)?paulixerror",
    "MEASURE_2 error": "measure2error",
    "CZ error": "czerror",
    "ECR error": "ecrerror",
    "CNOT error": "(cnot|cx)error",
    "Two-qubit gate error": "(2q|2qubit|twoqubit|i?swap)(gate)?error",
    "Gate length": "gate(length|time|duration)",
    "Operational": "operational",
}
_NAME_AND_UNIT = re.compile(
    r"(.*?)(?:[(\[]([^()\[\]]*)[)\]]"
    r"|(?:[\s_]in)?[\s_/,-]*((?:[mnpu?]|milli|micro|nano|[^\0-\x7f]+)?s(?:ec(?:ond)?s?)?|%|percent|pct|dt|ppm))?"
)
_IBM_TIME_UNITS = {
    "T1": "us",
    "T2": "us",
    "Readout length": "ns",
    "Single-qubit gate length": "ns",
    "Gate length": "ns",
}
_USUAL_TIMES = 10, 10_000
"""Every chip's typical times lie between these in IBM's units, and so do not in any other unit."""
_COUPLER_COLUMNS = dict(zip(TWO_QUBIT_GATES, ("CNOT error", "CZ error", "ECR error"), strict=True))
_REQUIRED = ("T1", "T2", "Readout assignment error", "sx error")
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "undefined"}
_IS_OPERATIONAL = {"yes": True, "true": True, "1": True, "": True, "no": False, "false": False, "0": False}
_COUPLER_ENTRY = re.compile(r"(?:(\d{1,5})_)?(\d{1,5})\s*:\s*([^:]*)")
# A spreadsheet takes a lone "1:0.0015" for a time of day, and saves "01:00.0", "00:01:00" or a fraction of a day.
_TIME_OF_DAY = re.compile(r"\d+:0\d[\d.,]*|0\d:[\d.,]+|\d+:\d\d:\d\d[\d.,]*( [AP]M)?|[\d.,]+(E-\d+)?", re.IGNORECASE)

Pair = tuple[int, ...]


@dataclass(frozen=True)
class QubitRow:
    place: str  # the file and the line, for messages
    cells: dict[str, str]  # by the keys of `_HEADINGS`
    units: dict[str, str]  # of each column, as its heading states them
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
        is_percent = text.endswith("%") or self.units[column] == "%"
        return value / 100 if is_percent else value

    def error(self, column: str, text: str | None = None, *, default: float = 1.0) -> float:
        value = self.number(column, text)
        if value is not None and value > 1:
            self.refuse(column, "is not between 0 and 1")
        return default if value is None else value

    def seconds(self, column: str, text: str | None = None) -> float | None:
        value = self.number(column, text)
        return value * TIME_UNITS[self.units[column] or _IBM_TIME_UNITS[column]] if value else None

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


def qubit_rows(text: str, source: str) -> list[QubitRow]:
    """The rows under the heading. Raises InputError, naming the `source` and the line."""
    likely = (line for line in text.split("\n") if "qubit" in line.lower() and "error" in line.lower())
    delimiter = delimiter_of(max(likely, key=lambda line: line.lower().count("error"), default="")) or ","
    rows = [CsvRow(line, list(map(_clean, cells))) for line, cells in csv_rows(text, delimiter)]
    for index, row in enumerate(rows):
        columns = [_parse_heading(cell)[0] for cell in row.cells]
        if "Qubit" in columns and len(set(columns) - {None}) > 1:
            return _rows_under(row, rows[index + 1 :], source)
    raise InputError(f'{source}: this is not a calibration from IBM: no row has the headings "Qubit" and "T1 (us)"')


def apply_csv(rows: list[QubitRow], source: str, base: Device) -> tuple[Device, list[str]]:
    """`base` with the table's figures, and a note of each choice made."""
    rows = _one_row_a_qubit(rows, base, source)
    working = {qubit for qubit, row in enumerate(rows) if row.is_operational()}
    has_measure_2 = "MEASURE_2 error" in rows[0].cells
    columns, notes = _coupler_columns(rows[0].cells, base, source)
    gates = [_one_qubit_gate(gate, rows[gate.qubits[0]]) for gate in base.gates if len(gate.qubits) == 1]
    gates += _couplers(rows, columns, base, source)
    device = replace(
        base,
        qubits=tuple(_qubit(old, row) for old, row in zip(base.qubits, rows, strict=True)),
        gates=tuple(g for g in gates if working.issuperset(g.qubits) and (has_measure_2 or g.name != "measure_2")),
    )
    return device, [*_confirm_unstated_units(rows, source), *notes]


def validate_couplers(pairs: Collection[Pair], base: Device, *, source: str) -> None:
    """Refuse couplers that are laid out as another chip's. A few strays pass, since `base` may omit its dead ones."""
    strays = [pair for pair in pairs if pair not in base.couplers]
    if len(strays) > len(pairs) / 10:
        a, b = strays[0]
        raise InputError(f"{source}: it is of another chip: it couples qubits {a} and {b}, and {base.name} does not")


def _parse_heading(heading: str) -> tuple[str | None, str]:
    """Which of `_HEADINGS` a cell is, if any, and the unit that it states."""
    match = _NAME_AND_UNIT.fullmatch(" ".join(heading[:100].lower().split()))
    assert match
    letters = re.sub(r"[^a-z0-9]", "", match[1])
    column = next((column for column, pattern in _HEADINGS.items() if re.fullmatch(pattern, letters)), None)
    return column, unit_named(match[2] or match[3] or "")


def _clean(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\u200b", "").strip()


def _rows_under(heading: CsvRow, below: list[CsvRow], source: str) -> list[QubitRow]:
    headings = list(map(_parse_heading, heading.cells))
    columns, units = [column for column, _ in headings], {column: unit for column, unit in headings if column}
    for column in _HEADINGS:
        if column in _REQUIRED and column not in columns:
            raise InputError(f"{source}: the column {quoted(column)} is missing")
        if columns.count(column) > 1:
            raise InputError(f"{source}: the column {quoted(column)} is there twice")
        known = TIME_UNITS if column in _IBM_TIME_UNITS else ERROR_UNITS
        if units.get(column) and units[column] not in known and column not in ("Qubit", "Operational"):
            raise InputError(
                f"{source}:{heading.line}: {column}: the unit {quoted(units[column])} is unknown; "
                f"expected {one_of(unit or 'none' for unit in known)}"
            )
    rows = []
    for line, cells in below:
        filled = [cell for cell in cells if cell]
        is_note = len(filled) == 1 and not filled[0].isdigit()
        if not filled or is_note or cells == heading.cells:
            continue
        if any(cells[len(columns) :]) or any(column not in (None, "Operational") for column in columns[len(cells) :]):
            raise InputError(f"{source}:{line}: this row has {len(cells)} cells, and the heading has {len(columns)}")
        cells += [""] * (len(columns) - len(cells))
        named = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
        rows.append(QubitRow(f"{source}:{line}", named, units))
    # An error is under 1, so a comma in one cannot be grouping thousands.
    decimal_comma = any("," in row.cells["Readout assignment error"] for row in rows)
    return [replace(row, decimal_comma=decimal_comma) for row in rows]


def _confirm_unstated_units(rows: list[QubitRow], source: str) -> Iterator[str]:
    """Note each column of times that states no unit. Raise InputError unless its figures can only be in IBM's."""
    for column, unit in _IBM_TIME_UNITS.items():
        if rows[0].units.get(column) != "":
            continue
        cells = [(row, row.cells[column]) for row in rows]
        if column == "Gate length":
            cells = [(row, text) for row in rows for _, text in row.coupler_entries(column, 0)]
        if times := [time for row, text in cells if (time := row.number(column, text))]:
            if not _USUAL_TIMES[0] <= median(times) < _USUAL_TIMES[1]:
                raise InputError(f'{source}: the column "{column}" states no unit; add it, as in "{column} (ms)"')
            yield f'The calibration\'s column "{column}" states no unit, and its figures fit only {unit}.'


def _one_row_a_qubit(rows: list[QubitRow], base: Device, source: str) -> list[QubitRow]:
    by_qubit: dict[int, QubitRow] = {}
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


def _qubit(old: Qubit, row: QubitRow) -> Qubit:
    error = row.error("Readout assignment error")
    return old._replace(
        t1_seconds=row.seconds("T1"),
        t2_seconds=row.seconds("T2"),
        readout_errors=(row.error("Prob meas1 prep0", default=error), row.error("Prob meas0 prep1", default=error)),
        init_error=row.error("Init error", default=0.0),
    )


def _one_qubit_gate(old: Gate, row: QubitRow) -> Gate:
    pulse_error, pulse_seconds = row.error("sx error"), row.seconds("Single-qubit gate length")
    match old.name:
        case "measure":
            error, seconds = row.error("Readout assignment error"), row.seconds("Readout length")
        case "measure_2":
            error, seconds = row.error("MEASURE_2 error"), None
        case "sx" | "u2":
            error, seconds = pulse_error, pulse_seconds
        case "x" | "u3":
            error, seconds = row.error("Pauli-X error", default=pulse_error), pulse_seconds
        case _:  # `rz` is exact, and a reset takes its error from the measurement
            error, seconds = 0.0, None
    return old._replace(error=error, seconds=seconds or old.seconds)


def _coupler_columns(present: Collection[str], base: Device, source: str) -> tuple[list[str], list[str]]:
    """The columns with the couplers' errors, and a note if they are another gate's: a chip's gate may have changed."""
    wanted = sorted({_COUPLER_COLUMNS.get(g.name, "Two-qubit gate error") for g in base.gates if len(g.qubits) == 2})
    given = [column for column in (*_COUPLER_COLUMNS.values(), "Two-qubit gate error") if column in present]
    if not wanted or set(wanted) & set(given):
        return wanted, []
    if len(given) != 1:
        raise InputError(f"{source}: the column {quoted(wanted[0])} is missing, and {base.name} has that gate")
    return given, [f'The calibration\'s "{given[0]}" was taken as the "{wanted[0]}" of {base.name}.']


def _couplers(rows: list[QubitRow], columns: list[str], base: Device, source: str) -> list[Gate]:
    old_gates = [gate for gate in base.gates if len(gate.qubits) == 2]
    errors: dict[Pair, float] = {}
    lengths: dict[Pair, float | None] = {}
    for qubit, row in enumerate(rows):
        for column in columns:
            errors |= {pair: row.error(column, text) for pair, text in row.coupler_entries(column, qubit)}
        for pair, text in row.coupler_entries("Gate length", qubit):
            lengths[pair] = row.seconds("Gate length", text)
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

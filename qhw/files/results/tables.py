"""Tables of counts, or of a shot on each row. A column's role comes from its name, or else from its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from statistics import median_high
from typing import Any

from qhw import limits
from qhw._util.text import keyword, one_of, quoted
from qhw.files.decoding import CsvRow, Malformed, csv_rows, delimiter_of
from qhw.files.results import outcomes
from qhw.files.results.outcomes import (
    PROBABILITIES,
    SavedCircuit,
    SavedShots,
    Selection,
    bit_numbers,
    choose_register,
    in_numbered_order,
    validate_cells,
)

OUTCOME_NAME = re.compile(r"\b(outcomes?|bit ?strings?|bits|states?|keys?|results?|memory|measurements?|samples?)\b")
COUNT_NAMES = (re.compile(r"\b(counts?|occurrences?|hits)\b"), re.compile(r"\b(freq(uency)?|shots)\b|^n$"))
_PROBABILITY = re.compile(r"prob|quasi|percent|share|fraction|%|^p$")
_INDEX = re.compile(r"(shot|row|trial)( ?(id|no|number|index))?|index|id|#|unnamed: 0")
_CIRCUIT_NAME = re.compile(
    r"(circuit|circ|run|job|pub|game|experiment|exp|trial|repeat|repetition|batch|set|backend|device)"
    r"( ?(id|name|no|num|number|index|idx|label|#))?"
)
_BIT_NAME = re.compile(r"^(q|c|(qu|cl)?bit|meas|wire) ?\[?\d+\]?$|( \d+){3}$")
_SPELLED_BIT = re.compile(r"[01]\.0+(e\+00)?|true|false", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d., ']*(e[-+]?\d+)? ?%?", re.IGNORECASE)
_FAILED_CELL = re.compile(r"#[A-Z/0]+[!?]|#?n/a|nan", re.IGNORECASE)
_SAMPLED = 1_000  # so many cells are enough to tell what a column is
_TOTAL = re.compile(r"(grand )?(total|sum)s?:?")


def is_data(cell: str) -> bool:
    """Whether a cell holds a value and not a heading. A failed formula counts as a value, so that it is reported."""
    return (
        outcomes.is_outcome(cell)
        or cell.lower() in ("true", "false")
        or bool(_NUMBER.fullmatch(cell) or _FAILED_CELL.fullmatch(cell))
    )


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table, numbered from 1. Its name is empty if there is no header."""

    number: int
    name: str
    cells: Sequence[str]

    def __str__(self) -> str:
        return f"column {quoted(self.name) if self.name else self.number}"

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(keyword(self.name, " ")))

    def holds_data(self) -> bool:
        """A column that ought to hold data is kept even if it is empty, so that its loss is reported."""
        return any(map(self.is_named, (*COUNT_NAMES, _BIT_NAME))) or any(map(is_data, self.cells[:_SAMPLED]))

    def holds_outcomes(self) -> bool:
        """Most cells are enough, so that a damaged one is reported, and does not hide its column."""
        sample = [cell for cell in self.cells[:_SAMPLED] if cell]
        return 2 * len(list(filter(outcomes.is_outcome, sample))) > len(sample)

    def holds_single_bits(self) -> bool:
        return median_high(map(len, self.cells[:_SAMPLED])) <= 1

    def with_plain_bits(self) -> "Column":
        """NumPy and pandas may write a bit as 1.0, 1.000e+00 or True."""
        spellings = {cell: _SPELLED_BIT.fullmatch(cell) for cell in set(self.cells)}
        if not all(spellings.values()):
            return self
        bits = {cell: "1" if cell[0] in "1tT" else "0" for cell in spellings}
        return replace(self, cells=[bits[cell] for cell in self.cells])

    def numbers_the_rows(self) -> bool:
        if _INDEX.fullmatch(keyword(self.name, " ")):
            return True
        if self.number > 1 or len(set(self.cells)) < len(self.cells):
            return False
        numbers = {str(number) for number in range(len(self.cells) + 1)}
        missing = numbers - set(self.cells)
        return len(self.cells) > 2 and missing in ({"0"}, {str(len(self.cells))})


def names_circuits(heading: str) -> bool:
    return bool(_CIRCUIT_NAME.fullmatch(keyword(heading, " ")))


def assign_roles(columns: list[Column]) -> tuple[list[Column], Column | None]:
    """The columns of outcomes, and that of counts if there is one."""
    columns = [column for column in columns if column.holds_data()]
    probabilities = [column for column in columns if column.is_named(_PROBABILITY)]
    columns = [column for column in columns if column not in probabilities]

    counts = None
    for pattern in COUNT_NAMES:
        named = [column for column in columns if column.is_named(pattern)]
        if len(named) > 1:
            raise Malformed(f"{one_of(named[:5], 'and')} all hold counts; keep one of them")
        if named and len(columns) > 1:
            counts = named[0]
            columns.remove(counts)
            break
    if probabilities and not counts:
        raise Malformed(PROBABILITIES)
    # A single column of 1.0 and 0.0 could be probabilities, so it takes two such columns to read them as bits.
    plain = [column.with_plain_bits() for column in columns]
    if len([column for column in plain if column not in columns]) > 1:
        columns = plain
    without_index = [column for column in columns if not column.numbers_the_rows()]
    if any(column.holds_outcomes() for column in without_index):
        columns = without_index

    written = [column for column in columns if column.holds_outcomes()] or columns[:1]
    named = [column for column in columns if column.is_named(OUTCOME_NAME)]
    if len(named) == 1:
        written = named
    elif len(bit_columns := [column for column in columns if column.is_named(_BIT_NAME)]) > 1:
        written = [column for column in columns if column in bit_columns or column in written]
    elif not counts and len(written) == len(columns) == 2 and _could_be_counts(*written):
        del written[1]
    others = [column for column in columns if column not in written]
    if not written or (not counts and len(others) > 1):
        raise Malformed('its columns are unclear; name them "outcome" and "count" in a header')
    return written, counts or next(iter(others), None)


def _could_be_counts(first: Column, second: Column) -> bool:
    """Counts such as 1, 10 and 11 look like outcomes."""
    if len(set(first.cells)) < len(first.cells) or any(re.match(r"0.", cell) for cell in second.cells):
        return False
    if first.holds_single_bits() and second.holds_single_bits():
        if not first.name and not second.name:
            raise Malformed('its rows may be counts or shots; add a header, "outcome,count" or "bit0,bit1"')
        return False
    return True


@dataclass(frozen=True)
class ShotTable:
    """The cells of a table, before its columns have been given roles."""

    header: Sequence[str]
    rows: Sequence[CsvRow]
    delimiter: str = ","

    def circuits(self) -> list[SavedCircuit]:
        """One circuit, or one for each value of columns such as "circuit" or "run", in order of appearance."""
        if not any(map(names_circuits, self.header)):
            return [SavedCircuit("", self.read)]
        naming = [column for column in self._columns if names_circuits(column.name)]
        others = [column for column in self._columns if column not in naming]
        if not any(column.holds_outcomes() for column in others):
            return [SavedCircuit("", self.read)]
        header = [column.name for column in others]
        rows = [CsvRow(row.line, [column.cells[n] for column in others]) for n, row in enumerate(self.rows)]
        groups = self._group_rows(naming, rows)
        if len(groups) == 1 or self._numbers_single_shots(naming, others):
            return [SavedCircuit("", ShotTable(header, self._with_total(rows), self.delimiter).read)]
        if len(groups) > limits.GAMES:
            raise Malformed(f"it holds more than the limit of {limits.GAMES:,} circuits")
        return [SavedCircuit(name, ShotTable(header, own, self.delimiter).read) for name, own in groups.items()]

    def _group_rows(self, naming: Sequence[Column], rows: Sequence[CsvRow]) -> dict[str, list[CsvRow]]:
        """The rows by their circuit's name. An empty cell continues the one above, as a merged cell does."""
        if self._ends_in_total():
            rows = rows[:-1]
        filled = [_fill_down(column.cells[: len(rows)]) for column in naming]
        varying = [cells for cells in filled if len(set(cells)) > 1]
        groups: dict[str, list[CsvRow]] = {}
        for number, row in enumerate(rows):
            groups.setdefault(", ".join(cells[number] for cells in varying), []).append(row)
        return groups

    def _numbers_single_shots(self, naming: Sequence[Column], others: Sequence[Column]) -> bool:
        """In `run,outcome` with the runs 1, 2, 3 and no counts, each "run" is one shot of the same circuit."""
        varying = [column.cells for column in naming if len(set(column.cells)) > 1]
        if len(varying) != 1 or len(set(varying[0])) < len(self.rows) or not all(map(str.isdecimal, varying[0])):
            return False
        return assign_roles(list(others))[1] is None

    def _with_total(self, rows: list[CsvRow]) -> list[CsvRow]:
        """The word "total" may have stood in a column that has been taken out."""
        if not self._ends_in_total():
            return rows
        return [*rows[:-1], CsvRow(rows[-1].line, ["total", *rows[-1].cells])]

    def _ends_in_total(self) -> bool:
        return len(self.rows) > 1 and any(_TOTAL.fullmatch(keyword(cell, " ")) for cell in self.rows[-1].cells)

    def read(self, selection: Selection) -> SavedShots:
        """Unpack the shots. A last row of totals is checked against them."""
        if self._is_transposed():
            pairs = zip(self.rows[0].cells, self.rows[1].cells, strict=True)
            rows = [CsvRow(self.rows[1].line, list(pair)) for pair in pairs]
            return ShotTable(["outcome", "count"], rows).read(selection)
        *above, last = self.rows
        if self._ends_in_total():
            shots = replace(self, rows=above).read(selection)
            stated = {re.sub(r"\.0+$|\D", "", cell) for cell in last.cells} - {""}
            if stated and str(len(shots.bits)) not in stated:
                raise Malformed(f"line {last.line}: this total is not the {len(shots.bits):,} shots above it")
            return shots
        return self._read_columns(*assign_roles(self._columns), selection)

    def _is_transposed(self) -> bool:
        """The outcomes along one row, and their counts along the next."""
        if len(self.rows) != 2 or self.header:
            return False
        top, bottom = (row.cells for row in self.rows)
        if len(top) != len(bottom) or len(set(top)) < max(len(top), 3) or not all(map(outcomes.is_outcome, top)):
            return False
        return not all(outcomes.is_outcome(cell) and len(cell) == len(top[0]) for cell in bottom)

    @cached_property
    def _columns(self) -> list[Column]:
        cells = zip_longest(*(row.cells for row in self.rows), fillvalue="")
        names = dict(enumerate(self.header, 1))
        return [Column(number, names.get(number, ""), each) for number, each in enumerate(cells, 1)]

    def _read_columns(self, written: list[Column], counts: Column | None, selection: Selection) -> SavedShots:
        if len(written) > 1 and not all(column.holds_single_bits() for column in written):
            written = [choose_register({column.name or str(column.number): column for column in written}, selection)]
            selection = replace(selection, register=None)
        elif selection.register == written[0].name:
            selection = replace(selection, register=None)
        for column in written:
            self._validate_outcomes(column, single_bits=len(written) > 1)

        keys: Sequence[Any] = written[0].cells
        if len(written) > 1:
            keys = list(zip(*(map(int, column.cells) for column in written), strict=True))
        numbers = bit_numbers([column.name for column in written]) if len(written) > 1 else []
        as_written = replace(selection, bit_order="left", register=None, measurement_keys=()) if numbers else selection
        if counts:
            bits, notes = outcomes.read_counts(self._tally(keys, counts), as_written)
        else:
            bits, notes = outcomes.read_memory(keys, as_written)
        if numbers:
            bits, notes = in_numbered_order(bits, numbers, selection, by="the columns' names")
        return SavedShots(bits, (*self._notes(written, counts), *notes))

    def _notes(self, written: Sequence[Column], counts: Column | None) -> list[str]:
        source = str(written[0]) if len(written) == 1 else f"{len(written)} columns, one for each bit"
        if counts:
            notes = [f"The outcomes were read from {source}, and their counts from {counts}."]
        else:
            notes = [f"Each row was read as one shot, from {source}."]
        for column in self._columns:
            if not column.holds_data() and len(set(column.cells)) > 1:
                notes.append(f"All rows were taken as one circuit's, whatever {column} says.")
                break
        if len(written) == 1 and all(re.fullmatch(r"1[01]+", cell) for cell in written[0].cells):
            notes.append("No outcome starts with 0: check that a spreadsheet has not stripped leading zeros.")
        if not self.header and self.rows[0].cells == ["0", "1"]:
            notes.append('The first row, "0,1", was read as a shot; if it is a header, rename its cells.')
        return notes

    def _validate_outcomes(self, column: Column, *, single_bits: bool) -> None:
        for cell in dict.fromkeys(column.cells):
            try:
                if single_bits and cell not in ("0", "1"):
                    raise Malformed(f"{quoted(cell)} is not a bit")
                outcomes.parse_outcome(cell)
            except Malformed as fault:
                raise Malformed(f"line {self.rows[column.cells.index(cell)].line}, {column}: {fault}") from None

    def _tally(self, keys: Sequence[Any], counts: Column) -> dict[Any, float]:
        # Where commas do not separate cells they may be decimal commas, so only there is 1,024 beyond doubt.
        marks = " '," if self.delimiter == "," else " '"
        grouped = re.compile(rf"[1-9]\d{{0,2}}([{marks}]\d{{3}})+(\.0+)?")
        tally: dict[Any, float] = {}
        for row, key, cell in zip(self.rows, keys, counts.cells, strict=True):
            if key in tally:
                raise Malformed(
                    f"line {row.line}: the outcome {quoted(key)} is given twice; keep one circuit in a file"
                )
            if cell.endswith("%"):
                raise Malformed(PROBABILITIES)
            if grouped.fullmatch(cell):
                cell = re.sub(f"[{marks}]", "", cell)
            elif re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
                raise Malformed(
                    f"line {row.line}: the count {quoted(cell)} may be a fraction; write it in digits alone"
                )
            try:
                tally[key] = int(cell) if cell.isdecimal() else float(cell.replace(",", "."))
            except ValueError:
                raise Malformed(f"line {row.line}: the count {quoted(cell)} must be a whole number of shots") from None
        return tally


def _fill_down(cells: Sequence[str]) -> list[str]:
    filled: list[str] = []
    for cell in cells:
        filled.append(filled[-1] if filled and not cell else cell)
    return filled


def parse_table(text: str) -> ShotTable:
    """Parse CSV, or text like it. Raises Malformed if the rows do not form a table."""
    validate_cells(max(map(text.count, "\t;,|: ")) + text.count("\n"))
    text = re.sub(r'\A"?sep=.*|^# .*|^[-|+: ]+$', "", text, flags=re.MULTILINE)
    lines = [line for line in text[-20_000:].split("\n") if line.strip()][-50:] or [""]
    delimiter = delimiter_of(lines[len(lines) * 2 // 3].strip("|")) or _space_or_comma(lines)
    # Quotes, a leading apostrophe and ="01" are all ways to make a spreadsheet keep the zeros.
    rows = [CsvRow(line, [cell.strip(" \t='\"") for cell in cells]) for line, cells in csv_rows(text, delimiter)]
    header, rows = _split_header([row for row in rows if any(row.cells)])
    width = len(header) if len(header) > 1 else min(len(row.cells) for row in rows[:-1] or rows)
    for row in rows:
        if any(row.cells[width:]):  # an unquoted 1,024 spills into a further cell, and must not be read as 1
            raise Malformed(f"line {row.line}: it has more cells than the {width} of the others")
        del row.cells[width:]
    if width > limits.READINGS:
        raise Malformed(f"it passes the limit of {limits.READINGS:,} bits a shot")
    validate_cells(width * len(rows))
    return ShotTable(header, rows, delimiter)


def _space_or_comma(lines: Sequence[str]) -> str:
    """Spaces separate columns, unless they separate the registers of an outcome."""
    data = [line for line in lines if re.match(r"""\s*[\d'"]""", line)]
    groupings = {tuple(map(len, line.split())) for line in data}
    are_numbers = all(len(cell) == 1 or "." in cell for line in data for cell in line.split())
    are_registers = len(groupings) == 1 and all(outcomes.is_outcome(line.strip(" '\"")) for line in data)
    return " " if max(map(len, groupings), default=0) > 1 and (are_numbers or not are_registers) else ","


def _split_header(rows: list[CsvRow]) -> tuple[list[str], list[CsvRow]]:
    """The header, which may be empty, and the rows below it. Titles above it are dropped."""
    header: list[str] = []
    for index, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        under_names = len([cell for cell in header if cell]) > 1 and not any(map(is_data, header))
        holds_data = is_data(filled[0]) or (under_names and any(map(is_data, filled)))
        if not holds_data or (index == 0 and _is_pandas_header(row.cells)):
            header = row.cells
            continue
        if any(map(is_data, header)) and not _is_pandas_header(header):
            return [], rows[index - 1 :]  # not a header, but a damaged first row, which must not be lost in silence
        return header, rows[index:]
    raise Malformed('it is in none of the forms that qhw reads; counts are written {"01": 12}, or 01,12 in a CSV file')


def _is_pandas_header(cells: Sequence[str]) -> bool:
    """pandas numbers the columns that have no names, and leaves the cell above its index empty."""
    numbers = cells[1:] if cells[:1] == [""] else cells
    is_numbered = bool(numbers) and list(numbers) == [str(number) for number in range(len(numbers))]
    return is_numbered and (len(cells) > 2 or not cells[0])

"""Tables of counts, or of a shot on each row. A column's name tells its role, and failing that its cells do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from qhw.files.results import outcomes
from qhw.files.results.bit_order import in_stated_order
from qhw.files.results.model import PROBABILITIES, BitOrder, Malformed, Request, SavedShots, choose_register
from qhw.files.results.rows import Row, check_shape, is_data, split_header, split_rows
from qhw.text import keyword, one_of, quoted

_OUTCOME = re.compile(r"\b(outcomes?|bit ?strings?|bits|states?|keys?|results?|memory|measurements?|samples?)\b")
_COUNTS = (re.compile(r"\b(counts?|occurrences?|hits)\b"), re.compile(r"\b(freq(uency)?|shots)\b|^n$"))
_PROBABILITY = re.compile(r"prob|quasi|percent|share|fraction|%|^p$")
_INDEX = re.compile(r"(shot|row|trial)( ?(id|no|number|index))?|index|id|#|unnamed: 0")
_TOTAL = re.compile(r"(grand )?(total|sum)s?:?")
_SAMPLED = 1_000  # so many cells are enough to tell what a column is


@dataclass(frozen=True, eq=False)
class _Column:
    number: int
    name: str
    cells: Sequence[str]

    def __str__(self) -> str:
        return f"column {quoted(self.name) if self.name else self.number}"

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(keyword(self.name, " ")))

    def holds_data(self) -> bool:
        return any(map(is_data, self.cells[:_SAMPLED]))

    def holds_outcomes(self) -> bool:
        """Most cells are enough, so that a damaged one is reported, and does not hide its column."""
        sample = [cell for cell in self.cells[:_SAMPLED] if cell]
        return 2 * len(list(filter(outcomes.is_outcome, sample))) > len(sample)

    def holds_single_bits(self) -> bool:
        return all(len(cell) <= 1 for cell in self.cells)

    def numbers_the_rows(self) -> bool:
        if _INDEX.fullmatch(keyword(self.name, " ")):
            return True
        numbers = {str(number) for number in range(len(self.cells) + 1)}
        missing = numbers - set(self.cells)
        return len(self.cells) > 2 and missing in ({"0"}, {str(len(self.cells))})


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    delimiter: str = ","

    def read(self, request: Request) -> SavedShots:
        if self._is_transposed():
            pairs = zip(self.rows[0].cells, self.rows[1].cells, strict=True)
            return Table(["outcome", "count"], [Row(self.rows[1].line, list(pair)) for pair in pairs]).read(request)
        *above, last = self.rows
        if above and any(_TOTAL.fullmatch(keyword(cell, " ")) for cell in last.cells):
            shots = replace(self, rows=above).read(request)
            stated = {re.sub(r"\.0+$|\D", "", cell) for cell in last.cells} - {""}
            if stated and str(len(shots.bits)) not in stated:
                raise Malformed(f"line {last.line}: this total is not the {len(shots.bits):,} shots above it")
            return shots
        return self._read_columns(*self._roles(), request)

    def _is_transposed(self) -> bool:
        """The outcomes along one row, and their counts along the next."""
        if len(self.rows) != 2 or self.header:
            return False
        top, bottom = (row.cells for row in self.rows)
        if len(top) != len(bottom) or len(set(top)) < max(len(top), 3) or not all(map(outcomes.is_outcome, top)):
            return False
        return not all(outcomes.is_outcome(cell) and len(cell) == len(top[0]) for cell in bottom)

    def _roles(self) -> tuple[list[_Column], _Column | None]:
        """The columns of outcomes, and that of counts if there is one."""
        cells = zip_longest(*(row.cells for row in self.rows), fillvalue="")
        names = dict(enumerate(self.header, 1))
        columns = [_Column(number, names.get(number, ""), each) for number, each in enumerate(cells, 1)]
        columns = [column for column in columns if column.holds_data()]
        probabilities = [column for column in columns if column.is_named(_PROBABILITY)]
        columns = [column for column in columns if column not in probabilities]

        counts = None
        for pattern in _COUNTS:
            named = [column for column in columns if column.is_named(pattern)]
            if len(named) > 1:
                raise Malformed(f"{one_of(named[:5], 'and')} all hold counts; keep one of them")
            if named and len(columns) > 1:
                counts = named[0]
                columns.remove(counts)
                break
        if probabilities and not counts:
            raise Malformed(PROBABILITIES)
        if len(columns) > 1 and columns[0].numbers_the_rows() and any(c.holds_outcomes() for c in columns[1:]):
            del columns[0]

        written = [column for column in columns if column.holds_outcomes()] or columns[:1]
        named = [column for column in columns if column.is_named(_OUTCOME)]
        if len(named) == 1:
            written = named
        elif not counts and len(written) == len(columns) == 2 and self._could_be_counts(*written):
            del written[1]
        others = [column for column in columns if column not in written]
        if not written or (not counts and len(others) > 1):
            raise Malformed('its columns are unclear; name them "outcome" and "count" in a header')
        return written, counts or next(iter(others), None)

    def _could_be_counts(self, first: _Column, second: _Column) -> bool:
        """Counts such as 1, 10 and 11 look like outcomes."""
        if len(set(first.cells)) < len(first.cells) or any(re.match(r"0.", cell) for cell in second.cells):
            return False
        if first.holds_single_bits() and second.holds_single_bits():
            if not self.header:
                raise Malformed('its rows may be counts or shots; add a header, "outcome,count" or "bit0,bit1"')
            return False
        return True

    def _read_columns(self, written: list[_Column], counts: _Column | None, request: Request) -> SavedShots:
        if len(written) > 1 and not all(column.holds_single_bits() for column in written):
            written = [choose_register({column.name or str(column.number): column for column in written}, request)]
            request = replace(request, register=None)
        elif request.register == written[0].name:
            request = replace(request, register=None)
        for column in written:
            self._check_outcomes(column)

        numbers = _bit_numbers(written)
        if numbers:
            written = [column for _, column in sorted(zip(numbers, written, strict=True), key=lambda pair: pair[0])]
        keys: Sequence[Any] = written[0].cells
        if len(written) > 1:
            keys = list(zip(*(map(int, column.cells) for column in written), strict=True))
        as_written = replace(request, bit_order="left") if numbers else request
        if counts:
            bits, notes = outcomes.read_counts(self._tally(keys, counts), as_written)
        else:
            bits, notes = outcomes.read_memory(keys, as_written)
        if numbers:
            order: BitOrder = "right" if numbers[-1] == 0 else "left"
            bits, notes = in_stated_order(bits, request, order=order, stated_by="the header")
        return SavedShots(bits, (*self._notes(written, counts), *notes))

    def _notes(self, written: Sequence[_Column], counts: _Column | None) -> list[str]:
        source = str(written[0]) if len(written) == 1 else f"{len(written)} columns, one for each bit"
        if counts:
            notes = [f"The outcomes were read from {source}, and their counts from {counts}."]
        else:
            notes = [f"Each row was read as one shot, from {source}."]
        if len(written) == 1 and all(re.fullmatch(r"1[01]+", cell) for cell in written[0].cells):
            notes.append("No outcome starts with 0: check that a spreadsheet has not stripped leading zeros.")
        if not self.header and self.rows[0].cells == ["0", "1"]:
            notes.append('The first row, "0,1", was read as a shot; if it is a header, rename its cells.')
        return notes

    def _check_outcomes(self, column: _Column) -> None:
        for cell in dict.fromkeys(column.cells):
            try:
                outcomes.parse_outcome(cell)
            except Malformed as fault:
                raise Malformed(f"line {self.rows[column.cells.index(cell)].line}, {column}: {fault}") from None

    def _tally(self, keys: Sequence[Any], counts: _Column) -> dict[Any, float]:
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


def parse_table(text: str) -> Table:
    rows, delimiter = split_rows(text)
    header, rows = split_header(rows)
    check_shape(header, rows)
    return Table(header, rows, delimiter)


def are_records(items: Sequence[Any]) -> bool:
    """Rows as mappings, such as {"outcome": "01", "count": 12}."""
    if not all(isinstance(item, dict) for item in items):
        return False
    if any(isinstance(value, dict | list) for value in items[0].values()):
        return False
    return any(
        _OUTCOME.search(keyword(str(name), " ")) and isinstance(value, str) and outcomes.is_outcome(value)
        for name, value in items[0].items()
    )


def table_of_records(records: Sequence[dict[Any, Any]]) -> Table:
    names = list(records[0])
    rows = [Row(number, [str(record[name]) for name in names]) for number, record in enumerate(records, 1)]
    return Table([str(name) for name in names], rows)


def table_of_columns(fields: dict[Any, Any]) -> Table | None:
    """Lists side by side, such as {"outcomes": ["00", "11"], "counts": [5, 7]}, or the same as pandas writes it."""
    if isinstance(fields.get("counts"), dict) and not all(isinstance(value, dict) for value in fields.values()):
        return None
    columns = {
        str(name): list(value.values()) if isinstance(value, dict) else value
        for name, value in fields.items()
        if isinstance(value, list) or (isinstance(value, dict) and list(value) == list(map(str, range(len(value)))))
    }
    for name, written in columns.items():
        if not written or not all(isinstance(cell, str) and outcomes.is_outcome(cell) for cell in written):
            continue
        beside = {
            other: cells
            for other, cells in columns.items()
            if len(cells) == len(written) and all(type(cell) in (int, float) for cell in cells)
        }
        if beside and len(set(written)) == len(written):
            rows = enumerate(zip(written, *beside.values(), strict=True), 1)
            return Table([name, *beside], [Row(number, list(map(str, cells))) for number, cells in rows])
    return None


def _bit_numbers(columns: Sequence[_Column]) -> list[int]:
    """The number of each column's bit, where names such as q0 and c[1] number them from 0."""
    found = [re.fullmatch(r"\D*(\d{1,4})\]?", column.name) for column in columns]
    numbers = [int(match[1]) for match in found if match]
    return numbers if len(columns) > 1 and sorted(numbers) == list(range(len(columns))) else []

"""Tables of counts, or of a shot on each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

from qhw import limits
from qhw._util.text import keyword, quoted
from qhw.files.results import outcomes
from qhw.files.results.bit_order import in_stated_order
from qhw.files.results.columns import Column, assign_roles, bit_numbers
from qhw.files.results.model import (
    PROBABILITIES,
    BitOrder,
    Malformed,
    Request,
    SavedCircuit,
    SavedShots,
    choose_register,
)
from qhw.files.results.rows import Row, split_header, split_rows, validate_shape

_TOTAL = re.compile(r"(grand )?(total|sum)s?:?")


@dataclass(frozen=True)
class Table:
    """The cells of a table, before its columns have been given roles."""

    header: Sequence[str]
    rows: Sequence[Row]
    delimiter: str = ","

    def circuits(self) -> list[SavedCircuit]:
        """One circuit, or one for each value of columns such as "circuit" or "run", in order of appearance."""
        if not any(Column(0, name, ()).names_circuits() for name in self.header):
            return [SavedCircuit("", self.read)]
        naming = [column for column in self._columns if column.names_circuits()]
        others = [column for column in self._columns if column not in naming]
        if not any(column.holds_outcomes() for column in others):
            return [SavedCircuit("", self.read)]
        header = [column.name for column in others]
        rows = [Row(row.line, [column.cells[n] for column in others]) for n, row in enumerate(self.rows)]
        groups = self._group_rows(naming, rows)
        if len(groups) == 1 or self._numbers_single_shots(naming, others):
            return [SavedCircuit("", Table(header, self._with_total(rows), self.delimiter).read)]
        if len(groups) > limits.GAMES:
            raise Malformed(f"it holds more than the limit of {limits.GAMES:,} circuits")
        return [SavedCircuit(name, Table(header, own, self.delimiter).read) for name, own in groups.items()]

    def _group_rows(self, naming: Sequence[Column], rows: Sequence[Row]) -> dict[str, list[Row]]:
        """The rows by their circuit's name. An empty cell continues the one above, as a merged cell does."""
        if self._ends_in_total():
            rows = rows[:-1]
        filled = [_fill_down(column.cells[: len(rows)]) for column in naming]
        varying = [cells for cells in filled if len(set(cells)) > 1]
        groups: dict[str, list[Row]] = {}
        for number, row in enumerate(rows):
            groups.setdefault(", ".join(cells[number] for cells in varying), []).append(row)
        return groups

    def _numbers_single_shots(self, naming: Sequence[Column], others: Sequence[Column]) -> bool:
        """In `run,outcome` with the runs 1, 2, 3 and no counts, each "run" is one shot of the same circuit."""
        varying = [column.cells for column in naming if len(set(column.cells)) > 1]
        if len(varying) != 1 or len(set(varying[0])) < len(self.rows) or not all(map(str.isdecimal, varying[0])):
            return False
        return assign_roles(list(others))[1] is None

    def _with_total(self, rows: list[Row]) -> list[Row]:
        """The word "total" may have stood in a column that has been taken out."""
        if not self._ends_in_total():
            return rows
        return [*rows[:-1], Row(rows[-1].line, ["total", *rows[-1].cells])]

    def _ends_in_total(self) -> bool:
        return len(self.rows) > 1 and any(_TOTAL.fullmatch(keyword(cell, " ")) for cell in self.rows[-1].cells)

    def read(self, request: Request) -> SavedShots:
        """Unpack the shots. A last row of totals is checked against them."""
        if self._is_transposed():
            pairs = zip(self.rows[0].cells, self.rows[1].cells, strict=True)
            return Table(["outcome", "count"], [Row(self.rows[1].line, list(pair)) for pair in pairs]).read(request)
        *above, last = self.rows
        if self._ends_in_total():
            shots = replace(self, rows=above).read(request)
            stated = {re.sub(r"\.0+$|\D", "", cell) for cell in last.cells} - {""}
            if stated and str(len(shots.bits)) not in stated:
                raise Malformed(f"line {last.line}: this total is not the {len(shots.bits):,} shots above it")
            return shots
        return self._read_columns(*assign_roles(self._columns), request)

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

    def _read_columns(self, written: list[Column], counts: Column | None, request: Request) -> SavedShots:
        if len(written) > 1 and not all(column.holds_single_bits() for column in written):
            written = [choose_register({column.name or str(column.number): column for column in written}, request)]
            request = replace(request, register=None)
        elif request.register == written[0].name:
            request = replace(request, register=None)
        for column in written:
            self._validate_outcomes(column, single_bits=len(written) > 1)

        numbers = bit_numbers(written)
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


def parse_table(text: str) -> Table:
    """Parse CSV, or text like it. Raises Malformed if the rows do not form a table."""
    rows, delimiter = split_rows(text)
    header, rows = split_header(rows)
    validate_shape(header, rows)
    return Table(header, rows, delimiter)

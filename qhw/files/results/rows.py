"""From the text of a CSV file, or of one like it, to its header and its rows."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from qhw import limits
from qhw.files.results.model import Malformed
from qhw.files.results.outcomes import is_outcome

_DELIMITERS = "\t;,|:"
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d., ']*(e[-+]?\d+)? ?%?", re.IGNORECASE)
_FAILED_CELL = re.compile(r"#[A-Z/0]+[!?]|#?n/a|nan", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_data(cell: str) -> bool:
    """Whether a cell holds a value and not a heading. A failed formula counts as a value, so that it is reported."""
    return (
        is_outcome(cell)
        or cell.lower() in ("true", "false")
        or bool(_NUMBER.fullmatch(cell) or _FAILED_CELL.fullmatch(cell))
    )


def split_rows(text: str) -> tuple[list[Row], str]:
    """The rows that are neither empty nor comments, and the delimiter."""
    if max(map(text.count, _DELIMITERS + " ")) + text.count("\n") > limits.TABLE_CELLS:
        raise Malformed(f"it passes the limit of {limits.TABLE_CELLS:,} cells; save the counts instead")
    text = re.sub(r'\A"?sep=.*|^# .*|^[-|+: ]+$', "", text, flags=re.MULTILINE)
    delimiter = _delimiter([line for line in text[-20_000:].split("\n") if line.strip()][-50:])
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        # Quotes, a leading apostrophe and ="01" are all ways to make a spreadsheet keep the zeros.
        rows = [Row(reader.line_num, [cell.strip(" \t='\"") for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise Malformed(f"line {reader.line_num}: not valid CSV: {error}") from None
    return [row for row in rows if any(row.cells)], delimiter


def split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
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


def validate_shape(header: Sequence[str], rows: Sequence[Row]) -> None:
    """Raise Malformed if a row has too many cells, and trim empty ones.

    An unquoted 1,024 spills into a further cell, and must not be read as 1.
    """
    width = len(header) if len(header) > 1 else min(len(row.cells) for row in rows[:-1] or rows)
    for row in rows:
        if any(row.cells[width:]):
            raise Malformed(f"line {row.line}: it has more cells than the {width} of the others")
        del row.cells[width:]
    if width > limits.READINGS:
        raise Malformed(f"it passes the limit of {limits.READINGS:,} bits a shot")
    if width * len(rows) > limits.TABLE_CELLS:
        raise Malformed(f"it passes the limit of {limits.TABLE_CELLS:,} cells; save the counts instead")


def _is_pandas_header(cells: Sequence[str]) -> bool:
    """pandas numbers the columns that have no names, and leaves the cell above its index empty."""
    numbers = cells[1:] if cells[:1] == [""] else cells
    is_numbered = bool(numbers) and list(numbers) == [str(number) for number in range(len(numbers))]
    return is_numbered and (len(cells) > 2 or not cells[0])


def _delimiter(lines: Sequence[str]) -> str:
    """Guess the delimiter. `csv.Sniffer` is no use here: it would split a column of bit strings at its zeros."""
    for delimiter in _DELIMITERS:
        if 2 * len([line for line in lines if delimiter in line.strip("|")]) > len(lines):
            return delimiter
    # Spaces separate columns, unless they separate the registers of an outcome.
    data = [line for line in lines if line.strip()[0].isdecimal() or line.strip()[0] in "'\""]
    if all(len(cell) == 1 or "." in cell for line in data for cell in line.split()):
        return " " if any(len(line.split()) > 1 for line in data) else ","
    groupings = {tuple(map(len, line.split())) for line in data}
    if len(groupings) == 1 and all(is_outcome(line.strip(" '\"")) for line in data):
        return ","
    return " " if max(map(len, groupings)) > 1 else ","

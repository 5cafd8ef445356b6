"""Finding the role of each column of a table, from its name or else from its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_high

from qhw._util.text import keyword, one_of, quoted
from qhw.files.decoding import Malformed
from qhw.files.results import outcomes
from qhw.files.results.model import PROBABILITIES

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

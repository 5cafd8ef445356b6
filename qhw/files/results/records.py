"""Tables that were saved as JSON, row by row or column by column."""

from collections.abc import Sequence
from typing import Any

from qhw._util.text import keyword
from qhw.files.results import outcomes
from qhw.files.results.columns import OUTCOME_NAME, Column
from qhw.files.results.rows import Row
from qhw.files.results.tables import Table


def are_records(items: Sequence[Any]) -> bool:
    """Rows as mappings, such as {"outcome": "01", "count": 12}."""
    if not all(isinstance(item, dict) for item in items):
        return False
    if any(isinstance(value, dict | list) for value in items[0].values()):
        return False
    return any(
        OUTCOME_NAME.search(keyword(str(name), " ")) and isinstance(value, str) and outcomes.is_outcome(value)
        for name, value in items[0].items()
    )


def table_of_records(records: Sequence[dict[Any, Any]]) -> Table:
    """Make a table from rows that `are_records` has accepted."""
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
        naming = {
            other: cells
            for other, cells in columns.items()
            if other != name and len(cells) == len(written) and Column(0, other, ()).names_circuits()
        }
        if naming or (beside and len(set(written)) == len(written)):
            beside |= naming
            rows = enumerate(zip(written, *beside.values(), strict=True), 1)
            return Table([name, *beside], [Row(number, list(map(str, cells))) for number, cells in rows])
    return None

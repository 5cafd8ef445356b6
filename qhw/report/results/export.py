"""Writing a run's tidy table as CSV or JSON Lines."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from qhw._util.advice import Call, option
from qhw._util.text import printable
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream, write_atomically
from qhw.planning.plan import Plan
from qhw.report.results.columns import TidyRow
from qhw.report.results.tidy import board_columns, table_rows
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_NOT_READ_AS_TEXT = re.compile(r"\s*([-+=@'].*|[\d.]+(e[-+]?\d+)?|n/?a|nan|null|none|true|false|inf)", re.IGNORECASE)


def export(plans: Sequence[Plan], store: Store, watcher: Watcher, path: Path, *, per: str) -> int:
    """Write a row `per` "game", "shot" and so on of each run to a CSV or JSONL file. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl") and not is_stream(path):
        raise InputError(f"{option('out')}: {path} must end in .csv or .jsonl")
    states = [Ledger(store, plan.run, jobs=len(plan.jobs)).state for plan in plans]
    tables = [_open_table(plan, state, store, watcher, per) for plan, state in zip(plans, states, strict=True)]
    if not any(own_columns for own_columns, _ in tables):
        raise NotFinished(f"run {plans[0].run} has no {per} to export; see `{Call('status', plans[0].run)}`")
    columns = list(dict.fromkeys(column for own_columns, _ in tables for column in own_columns))
    written = 0
    with (
        write_atomically(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n") if path.suffix.lower() != ".jsonl" else None
        if table:
            table.writerow(columns)
        for row in chain.from_iterable(rows for _, rows in tables):
            written += 1
            if table:
                cells = map(row.get, columns)
                table.writerow([_as_text(value) if isinstance(value, str) else value for value in cells])
            else:
                file.write(json.dumps(row) + "\n")
    for plan, state in zip(plans, states, strict=True):
        if state != "done":
            watcher.warn(f"not all the shots are in, for the run is {state}; to go on: {Call('collect', plan.run)}")
    return written


def _open_table(
    plan: Plan, state: str, store: Store, watcher: Watcher, per: str
) -> tuple[list[str], Iterator[TidyRow]]:
    """One run's columns and rows. One whose shots are not in has neither."""
    rows = table_rows(plan, store, watcher, per=per)
    if (first := next(rows, None)) is not None:
        return list(first), chain([first], rows)
    if plan.purpose == "certify" and not plan.circuits:
        raise InputError(f"run {plan.run} had nothing to test, so it has no {per} to export")
    if state != "done":
        return [], rows
    # A finished run has games and shots, so only its boards can be missing.
    watcher.warn(f"no shot of run {plan.run} was kept, so it has no board; {option('per', 'shot')} has what was read")
    return list(board_columns(plan)), rows


@lru_cache(maxsize=4096)  # most cells repeat from row to row
def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula, and from turning a board such as 01 into a number."""
    value = printable(value)
    return f"'{value}" if _NOT_READ_AS_TEXT.fullmatch(value) else value

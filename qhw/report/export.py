"""Writing a run's tidy table as CSV or JSON Lines."""

import csv
import json
import re
from functools import lru_cache
from itertools import chain
from pathlib import Path

from qhw._util.advice import Call, option
from qhw._util.text import printable
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream, write_atomically
from qhw.planning.plan import Plan
from qhw.report.tidy import board_columns, table_rows
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_NOT_READ_AS_TEXT = re.compile(r"\s*([-+=@'].*|[\d.]+(e[-+]?\d+)?|n/?a|nan|null|none|true|false|inf)", re.IGNORECASE)


def export(plan: Plan, store: Store, watcher: Watcher, path: Path, *, per: str) -> int:
    """Write a row `per` "game", "shot" and so on to a CSV or JSONL file. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl") and not is_stream(path):
        raise InputError(f"{option('out')}: {path} must end in .csv or .jsonl")
    state = Ledger(store, plan.run, jobs=len(plan.jobs)).state
    rows = table_rows(plan, store, watcher, per=per)
    if (first := next(rows, None)) is not None:
        columns, rows = tuple(first), chain([first], rows)
    elif plan.purpose == "certify" and not plan.circuits:
        raise InputError(f"run {plan.run} had nothing to test, so it has no {per} to export")
    elif state == "done":
        # A finished run has games and shots, so only its boards can be missing.
        columns = tuple(board_columns(plan))
        watcher.warn(
            f"no shot of run {plan.run} was kept, so it has no board; {option('per', 'shot')} has what was read"
        )
    else:
        raise NotFinished(f"run {plan.run} has no {per} to export; see `{Call('status', plan.run)}`")
    written = 0
    with (
        write_atomically(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n") if path.suffix.lower() != ".jsonl" else None
        if table:
            table.writerow(columns)
        for row in rows:
            written += 1
            if table:
                table.writerow([_as_text(value) if isinstance(value, str) else value for value in row.values()])
            else:
                file.write(json.dumps(row) + "\n")
    if state != "done":
        watcher.warn(f"not all the shots are in, for the run is {state}; to go on: {Call('collect', plan.run)}")
    return written


@lru_cache(maxsize=4096)  # most cells repeat from row to row
def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula, and from turning a board such as 01 into a number."""
    value = printable(value)
    return f"'{value}" if _NOT_READ_AS_TEXT.fullmatch(value) else value

"""Tidy tables as CSV or JSON Lines files, and as pandas' DataFrames."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qhw._util.advice import Call, option
from qhw._util.text import printable
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream, write_atomically
from qhw.planning.plan import Plan
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.columns import TidyRow, identity_columns
from qhw.report.results.judged import ExactGame, JudgedGame, JudgedRun
from qhw.report.results.tidy import board_columns, board_rows, rows_at_hand, state_rows, table_rows
from qhw.store.ledger import Ledger, no_shots_error
from qhw.store.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

_NOT_READ_AS_TEXT = re.compile(r"\s*([-+=@'].*|[\d.]+(e[-+]?\d+)?|n/?a|nan|null|none|true|false|inf)", re.IGNORECASE)


def export(plans: Sequence[Plan], store: Store, watcher: Watcher, path: Path, *, per: str) -> int:
    """Write a row `per` "game", "shot" and so on of each run to a CSV or JSONL file. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl") and not is_stream(path):
        raise InputError(f"{option('out')}: {path} must end in .csv or .jsonl for a table, or .qhw for whole runs")
    states = [Ledger.of(store, plan).state for plan in plans]
    if per == "day":
        tables = [_open_timeline(plans, store)]
    else:
        tables = [_open_table(plan, state, store, watcher, per) for plan, state in zip(plans, states, strict=True)]
    hint = "for what a failed job sent and was told, export a .qhw file" if "failed" in states else ""
    if not any(own_columns for own_columns, _ in tables):
        error = no_shots_error(store, plans[0], to="export")
        raise NotFinished(f"{error}; {hint}", kind=error.kind) if hint else error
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
    if hint:
        watcher.warn(hint)
    return written


def _open_timeline(plans: Sequence[Plan], store: Store) -> tuple[list[str], Iterator[TidyRow]]:
    from qhw.report.results.timelines import require_timeline, timeline_json, timeline_rows  # it imports SciPy

    rows = list(timeline_rows(timeline_json(require_timeline(plans, store))))
    return list(rows[0]) if rows else [], iter(rows)


def _open_table(
    plan: Plan, state: str, store: Store, watcher: Watcher, per: str
) -> tuple[list[str], Iterator[TidyRow]]:
    """One run's columns and rows. One whose shots are not in has neither."""
    rows = table_rows(plan, store, watcher, per=per)
    if (first := next(rows, None)) is not None:
        return list(first), chain([first], rows)
    if plan.purpose == "certify" and not plan.circuits:
        raise InputError(f"run {plan.run} had nothing to test, so it has no {per} to export")
    if plan.purpose == "probe" and state == "done":
        watcher.warn(f"probe {plan.run} has no figures that can be trusted; see `{Call('show', plan.run)}`")
        return ["run", "qubit", "figure", "value"], rows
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


def run_frame(plan: Plan, result: JudgedRun[Any], *, per: str) -> DataFrame:
    rows = rows_at_hand(plan, result, per=per)
    return data_frame(rows, columns=board_columns(plan) if per == "board" else list(identity_columns(plan, 0)))


def game_frame(game: JudgedGame | CertifiedGame) -> DataFrame:
    """One game's boards or states, apart from its run."""
    about = _game_columns(game)
    rows = state_rows(game) if isinstance(game, CertifiedGame) else board_rows(game, mitigate=bool(game.mitigated))
    return data_frame((about | row for row in rows), columns=list(about))


def exact_frame(results: Iterable[ExactGame], *, per: str) -> DataFrame:
    """A row for each board or verdict. A game whose chances are unknown has one row, which is empty."""
    if per not in ("verdict", "board"):
        raise InputError(f"{option('per')}: exact chances have a row for each verdict or board, not for each {per}")
    rows = []
    for result in results:
        about, chances = _game_columns(result), result.boards if per == "board" else result.verdicts
        if chances is None:
            rows.append(about | dict.fromkeys((per, "exact", "fraction")))
        else:
            rows += (about | {per: name, "exact": float(p), "fraction": str(p)} for name, p in chances.items())
    return data_frame(rows)


def _game_columns(game: JudgedGame | CertifiedGame | ExactGame) -> TidyRow:
    return {"game": game.name, "rules": game.rules, "author": game.author, "tags": ", ".join(game.tags) or None}


def data_frame(rows: Iterable[TidyRow], *, columns: Sequence[str] = ()) -> DataFrame:
    """Make a DataFrame whose `time` is a timestamp. It has the given `columns` if there are no rows."""
    import pandas as pd

    listed = list(rows)
    frame = pd.DataFrame(listed) if listed else pd.DataFrame(columns=list(columns))
    if "time" in frame:
        frame["time"] = pd.to_datetime(frame["time"], utc=True, format="ISO8601")
    return frame

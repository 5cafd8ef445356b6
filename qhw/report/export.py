"""A run as one tidy table: a row for each game, each board or each shot."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from qhw._util.advice import Call, option
from qhw._util.text import printable
from qhw.analysis import ideal
from qhw.analysis.reconcile import judge_shots
from qhw.analysis.sources import RunShots
from qhw.analysis.summary import select_games
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream, write_atomically
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.program.bits import ones
from qhw.report.run_results import run_result
from qhw.store.ledger import Ledger
from qhw.store.store import Store

Row = dict[str, Any]

_BOARD_COLUMNS: tuple[str, ...] = (
    "run",
    "backend",
    "origin",
    "game",
    "rules",
    "board",
    "count",
    "filtered",
    "kept",
    "exact",
)
_NOT_READ_AS_TEXT = re.compile(r"\s*([-+=@'].*|[\d.]+(e[-+]?\d+)?|n/?a|nan|null|none|true|false|inf)", re.IGNORECASE)


def export(plan: Plan, store: Store, watcher: Watcher, path: Path, *, per: str) -> int:
    """Write a row `per` "game", "board" or "shot" to a CSV or JSONL file, and return the number of rows."""
    if path.suffix.lower() not in (".csv", ".jsonl") and not is_stream(path):
        raise InputError(f"{option('out')}: {path} must end in .csv or .jsonl")
    rows = {"game": _game_rows, "board": _board_rows, "shot": _shot_rows}[per](plan, store, watcher)
    if (first := next(rows, None)) is not None:
        columns, rows = tuple(first), chain([first], rows)
    elif Ledger(store, plan.run, jobs=len(plan.jobs)).state == "done":
        # A finished run has games and shots, so only its boards can be missing.
        columns = _BOARD_COLUMNS
        watcher.warn(
            f"no shot of run {plan.run} was kept, so it has no board; {option('per', 'shot')} has what was read"
        )
    else:
        raise NotFinished(f"run {plan.run} has no {per} to export; see `{Call('status', plan.run)}`")
    count = 0
    with (
        write_atomically(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        table = csv.writer(file, lineterminator="\n") if path.suffix.lower() != ".jsonl" else None
        if table:
            table.writerow(columns)
        for row in rows:
            count += 1
            if table:
                table.writerow([_as_text(value) if isinstance(value, str) else value for value in row.values()])
            else:
                file.write(json.dumps(row) + "\n")
    return count


def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running a formula, and from turning a board such as 01 into a number."""
    value = printable(value)
    return f"'{value}" if _NOT_READ_AS_TEXT.fullmatch(value) else value


def _about(plan: Plan, game: int) -> Row:
    played = plan.programs[game].game
    origin = plan.origin if plan.slots_by_game[game] else "computed"
    return {"run": plan.run, "backend": plan.backend, "origin": origin, "game": played.name, "rules": played.rules}


def _game_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    games = run_result(plan, store, watcher).games
    verdicts: Sequence[str] = list(dict.fromkeys(v for game in games for v in rules_named(game.rules).verdicts))
    for index, game in enumerate(games):
        row = _about(plan, index) | {"label": plan.config.label, "history": plan.config.history}
        row |= {
            key: getattr(game, key) for key in ("source", "state", "shots", "checks", "steered", "impossible", "kept")
        }
        row |= {"fault_chance": plan.fault_chance(index) if not game.computed else None, "computed": game.computed}
        row["ideal_is_sampled"] = game.ideal_is_sampled
        for verdict in verdicts:
            column = verdict.replace(" ", "_")
            row[column] = game.verdicts.get(verdict, 0)
            row[f"{column}_filtered"] = game.filtered.verdicts.get(verdict, 0)
            row[f"{column}_ideal"] = game.ideal_chance(verdict)
        row["ideal_shots"] = game.ideal_shots
        yield row


def _board_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    for index, game in enumerate(run_result(plan, store, watcher).games):
        if game.boards is None or game.filtered.boards is None:
            raise InputError(f"{printable(game.name)} has too many boards to list; use {option('per', 'shot')}")
        exact = ideal.exact_of(plan.programs[index]).boards
        if not game.shots:
            continue
        for board in {**game.boards, **(exact or {})}:
            chance = float(exact.get(board, 0)) if exact else None
            counts = {
                "count": game.boards.get(board, 0),
                "filtered": game.filtered.boards.get(board, 0),
                "kept": game.kept,
            }
            yield _about(plan, index) | {"board": board} | counts | {"exact": chance}


def _shot_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    source = RunShots(plan, store)
    for index in select_games(plan, None):
        program = plan.programs[index]
        about, verdicts, number = _about(plan, index), rules_named(program.game.rules).verdicts, 0
        for shots in source.observed(index):
            _, _, possible, kept, judgement = judge_shots(program, shots, history=plan.config.history)
            digits = shots.raw.astype(np.uint8) + ord("0")
            assumed = list(ones(program.parts[shots.part].assumed))  # bits that were never measured
            digits[:, assumed] = ord("x")
            columns = digits[:, ::-1], possible.tolist(), kept.tolist(), judgement.boards, judgement.verdicts
            for raw, is_possible, is_kept, board, verdict in zip(*columns, strict=True):
                number += 1
                yield about | {
                    "repeat": shots.repeat + 1,
                    "circuit": shots.part + 1,
                    "shot": number,
                    "raw": "0b" + raw.tobytes().decode(),
                    "impossible": not is_possible,
                    "kept": is_kept,
                    "board": board.decode() if is_kept else None,
                    "verdict": verdicts[verdict] if is_kept else None,
                }
        watcher.progress("exporting", index + 1, len(plan.programs))

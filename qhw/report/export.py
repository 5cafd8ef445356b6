"""A run as one tidy table: a row for each game, each board or each shot."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from qhw._util.advice import Call, option
from qhw._util.text import one_of, printable
from qhw.analysis import ideal
from qhw.analysis.certificates import failing_shots
from qhw.analysis.reconcile import judge_shots
from qhw.analysis.sources import RunShots
from qhw.analysis.summary import select_games
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream, write_atomically
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.program.bits import ones, to_words
from qhw.program.witnesses import Witness
from qhw.report.certificate_tables import state_rows
from qhw.report.results import Chance, GameResult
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
    rows = table_rows(plan, store, watcher, per=per)
    if (first := next(rows, None)) is not None:
        columns, rows = tuple(first), chain([first], rows)
    elif plan.purpose == "certify" and not plan.circuits:
        raise InputError(f"run {plan.run} had nothing to test, so it has no {per} to export")
    elif Ledger(store, plan.run, jobs=len(plan.jobs)).state == "done":
        # A finished run has games and shots, so only its boards can be missing.
        columns = _BOARD_COLUMNS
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
    return written


def table_rows(plan: Plan, store: Store, watcher: Watcher, *, per: str) -> Iterator[Row]:
    """A run has a row for each "game", "board" or "shot"; one of `certify` for each "game", "state" or "shot"."""
    if plan.purpose == "certify":
        tables = {"game": _certificate_rows, "state": _state_rows, "shot": _witness_shot_rows}
    else:
        tables = {"game": _game_rows, "board": _board_rows, "shot": _shot_rows}
    if per not in tables:
        raise InputError(f"{option('per')}: run {plan.run} has a row for each {one_of(tables)}, not for each {per}")
    return tables[per](plan, store, watcher)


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
        if plan.config.mitigate:
            row |= _mitigated_columns(game, verdicts)
        yield row


def _mitigated_columns(game: GameResult, verdicts: Sequence[str]) -> Row:
    row: Row = {"mitigated_from": game.mitigated.source if game.mitigated else None}
    for verdict in verdicts:
        chance = None
        if game.mitigated and game.mitigated.verdicts:
            chance = game.mitigated.verdicts.get(verdict, Chance(0.0, 0.0, 0.0))
        for suffix, end in ("", "value"), ("_low", "low"), ("_high", "high"):
            row[f"{verdict.replace(' ', '_')}_mitigated{suffix}"] = getattr(chance, end, None)
    return row


def _board_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    for index, game in enumerate(run_result(plan, store, watcher).games):
        if game.boards is None or game.filtered.boards is None:
            raise InputError(f"{printable(game.name)} has too many boards to list; use {option('per', 'shot')}")
        exact = ideal.exact_of(plan.programs[index]).boards
        if not game.shots:
            continue
        mitigated = game.mitigated.boards if game.mitigated else None
        for board in {**game.boards, **(exact or {}), **(mitigated or {})}:
            chance = float(exact.get(board, 0)) if exact else None
            counts = {
                "count": game.boards.get(board, 0),
                "filtered": game.filtered.boards.get(board, 0),
                "kept": game.kept,
            }
            row = _about(plan, index) | {"board": board} | counts | {"exact": chance}
            if plan.config.mitigate:
                row["mitigated"] = mitigated.get(board, 0.0) if mitigated else None
            yield row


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


def _certificate_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    for index, game in enumerate(run_result(plan, store, watcher).games):
        passed = [state for state in game.states if state.certified]
        yield _about(plan, index) | {
            "label": plan.config.label,
            **{key: getattr(game, key) for key in ("source", "state", "shots", "certified", "reason")},
            "states": len(game.states),
            "states_certified": len(passed),
            "largest_certified": max((len(state.squares) for state in passed), default=0),
            "least_fidelity": min((state.fidelity.value for state in game.states), default=None),
            "least_fidelity_low": min((state.fidelity.low for state in game.states), default=None),
        }


def _state_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    for index, game in enumerate(run_result(plan, store, watcher).games):
        yield from (_about(plan, index) | row for row in state_rows(game))


def _witness_shot_rows(plan: Plan, store: Store, watcher: Watcher) -> Iterator[Row]:
    source = RunShots(plan, store)
    for index, program in enumerate(plan.programs):
        numbers = count(1)
        for part, repeat, raw in source.observed(index) if program.parts else ():
            witness = Witness.of(program.parts[part])
            about = _about(plan, index) | {"repeat": repeat + 1, "circuit": part + 1}
            about |= {"tested": ", ".join(witness.wires), "basis": witness.basis}
            for word, failed in zip(to_words(raw), failing_shots(witness, raw).tolist(), strict=True):
                yield about | {"shot": next(numbers), "raw": f"0b{word:0{raw.shape[1]}b}", "failed": failed}

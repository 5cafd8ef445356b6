"""Results as pandas' tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from qhw._util.advice import option
from qhw.errors import InputError
from qhw.planning.plan import Plan
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.columns import TidyRow, identity_columns
from qhw.report.results.judged import ExactGame, JudgedGame, JudgedRun
from qhw.report.results.tidy import board_columns, board_rows, rows_at_hand, state_rows

if TYPE_CHECKING:
    from pandas import DataFrame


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

"""The value of a Q3T position."""

from functools import partial

from qhw.app.loading import load
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.games.compiled import Options
from qhw.games.q3t.solution import Solution, solve

__all__ = ["Solution", "solve_position"]


def solve_position(game: Source | None, watcher: Watcher, *, white: str, black: str, first: str | None) -> Solution:
    """Solve the position after a game, or the empty board. Each side is "quantum" or "classical"."""
    programs = [] if game is None else load([game], Options()).accepted(skip_invalid=False)
    if len(programs) > 1:
        raise InputError(f"{game}: solve takes one game, and this holds {len(programs)}")
    return solve(
        programs[0].game if programs else None,
        quantum=(white == "quantum", black == "quantum"),
        first=first,
        progress=partial(watcher.progress, "solving, once"),
    )

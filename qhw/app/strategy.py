"""Q3T's strategy: matches between two players, and the value of a position."""

from functools import partial
from pathlib import Path

from qhw._util.advice import Call
from qhw.app.loading import load
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.files.writing import fresh_name
from qhw.games.q3t import solution
from qhw.games.rules import Options
from qhw.live.match import Match, MatchResult


def play_match(
    runner: Runner,
    config: Config,
    *,
    white: str,
    black: str,
    games: int,
    first: str,
    out: Path | None,
    retry_failed: bool,
    bank: bool = False,
) -> MatchResult:
    """Play or resume the match whose games go to the folder `out`, by default a new one."""
    folder = out or Path(fresh_name("match"))
    with runner.store.claimed(folder):
        runner.resume_command = Call("match", white=white, black=black, games=games, first=first, out=folder)
        if bank:
            runner.resume_command = runner.resume_command.with_options(bank=True)
        match = Match(runner, config, folder, white=white, black=black, first=first, games=games, bank=bank)
        return match.play(retry_failed=retry_failed)


def solve_position(
    game: Source | None, watcher: Watcher, *, white: str, black: str, first: str | None
) -> solution.Solution:
    """Solve the position after a game, or the empty board. Each side is "quantum" or "classical"."""
    programs = [] if game is None else load([game], Options()).accepted(skip_invalid=False)
    if len(programs) > 1:
        raise InputError(f"{game}: solve takes one game, and this holds {len(programs)}")
    return solution.solve(
        programs[0].game if programs else None,
        quantum=(white == "quantum", black == "quantum"),
        first=first,
        progress=partial(watcher.progress, "solving, once"),
    )

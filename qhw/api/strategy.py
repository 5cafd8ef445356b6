"""Functions about Q3T strategy."""

from numbers import Integral
from typing import Any

from qhw import limits
from qhw._util.text import quoted
from qhw.api.arguments import PathLike, config_from, game_sources, validate_choice, validate_path, validate_seconds
from qhw.app.strategy import play_match, solve_position
from qhw.config import NOT_FOR_LIVE_GAMES
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.games.q3t.history import SIDES
from qhw.games.q3t.solution import Solution
from qhw.games.q3t.strategies import STRATEGIES
from qhw.live.match import MatchResult
from qhw.store.store import Store

_POWERS = ("quantum", "classical")


def match(
    white: str,
    black: str,
    *,
    games: int = 100,
    first: str = "white",
    out: PathLike | None = None,
    bank: bool = False,
    config: PathLike | None = None,
    yes: bool = False,
    timeout: float | None = None,
    retry_failed: bool = False,
    **settings: Any,
) -> MatchResult:
    """Play many games of Q3T between two strategies. The same call, with the same `out`, resumes a match.

    Args:
        white: White's strategy: "random", "classical", "entangler" or "optimal".
        black: Black's strategy.
        games: How many games to play.
        first: The side that opens, "white" or "black".
        out: The folder for the games' files. By default it is a new one.
        bank: Take the outcomes from shots that `qhw.bank` took beforehand.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A match on hardware is refused without it.
        timeout: How many seconds to wait. By default there is no limit.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        **settings: Keys of the config, such as `backend` or `seed`. They override the file.

    Returns:
        The `MatchResult`, whose `verdicts` counts the wins and draws.

    Raises:
        InputError: An argument is invalid, the folder is in use, or the match is refused.
        NotFinished: The timeout passed.
        BackendError: A job, the connection or the disk failed.
    """
    unused = settings.keys() & {*NOT_FOR_LIVE_GAMES, "shots"}
    if unused:
        raise InputError(f"a match decides each measurement with one shot, so it takes no {min(unused)}")
    if isinstance(games, bool) or not isinstance(games, Integral) or not 1 <= int(games) <= limits.GAMES:
        raise InputError(f"games: {quoted(games)} must be a whole number from 1 to {limits.GAMES:,}")
    with Store() as store:
        return play_match(
            Runner(store, Watcher(yes=yes), timeout=validate_seconds("timeout", timeout)),
            config_from(config, settings),
            white=validate_choice("white", white, STRATEGIES),
            black=validate_choice("black", black, STRATEGIES),
            games=int(games),
            first=validate_choice("first", first, SIDES),
            out=None if out is None else validate_path("out", out),
            bank=bool(bank),
            retry_failed=retry_failed,
        )


def solve(
    game: Source | None = None, *, white: str = "quantum", black: str = "quantum", first: str | None = None
) -> Solution:
    """Work out a Q3T position's exact value under best play, and the best moves.

    Args:
        game: A recorded history, as a path or a dict. By default the board is empty.
        white: "quantum", or "classical" for a side that only measures.
        black: The same for Black.
        first: The side that opened. By default it is the game's own, or white.

    Returns:
        The `Solution`, whose `value` is White's chance of a win less Black's.

    Raises:
        InputError: An argument is invalid, or the game is not plain Q3T with every outcome recorded.
    """
    if game is not None and game_sources(game) != [game]:
        raise InputError("solve takes one game, not a list")
    return solve_position(
        game,
        Watcher(),
        white=validate_choice("white", white, _POWERS),
        black=validate_choice("black", black, _POWERS),
        first=None if first is None else validate_choice("first", first, SIDES),
    )

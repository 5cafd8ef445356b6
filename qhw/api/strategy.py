"""Functions about strategy."""

from collections.abc import Mapping, Sequence
from typing import Any

from qhw import limits
from qhw._util.text import quoted
from qhw.api.arguments import (
    PathLike,
    config_from,
    game_keys,
    game_sources,
    open_runner,
    optional_path,
    validate_choice,
    validate_count,
    validate_rules,
)
from qhw.app.contests import Arrangements, Strategy, play_match, play_tournament
from qhw.app.strategy import Solution, solve_position
from qhw.config import DEFAULT_RULES, NOT_FOR_LIVE_GAMES, Config
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.live.contest_games import COLOURS
from qhw.live.match import MatchResult, TournamentResult
from qhw.live.terms import Terms

_POWERS = ("quantum", "classical")


def match(
    white: Strategy,
    black: Strategy,
    *,
    games: int = 100,
    rules: str = DEFAULT_RULES,
    keys: Mapping[str, Any] | None = None,
    first: str = "white",
    out: PathLike | None = None,
    think: float = limits.THINK_SECONDS,
    max_moves: int = limits.MATCH_MOVES,
    bank: bool = False,
    config: PathLike | None = None,
    yes: bool = False,
    timeout: float | None = None,
    retry_failed: bool = False,
    **settings: Any,
) -> MatchResult:
    """Play many games between two strategies. The same call, with the same `out`, resumes a match.

    Args:
        white: White's strategy. It is one of qhw's, such as "classical", or a function `(game, rng)` that returns a
            move, or "FILE.py:NAME" for such a function in a file. That file is code, and runs with your rights.
        black: Black's strategy.
        games: How many games to play.
        rules: "q3t", "qic-qac-qoe", "epr", "chess", or the name of your own. White has the side that usually opens.
        keys: Keys of the games, such as `{"size": 5}` or `{"phases": "random"}`.
        first: The side that opens, "white" or "black".
        out: The folder for the games' files. By default it is a new one.
        think: How many seconds a function of yours may take over a move, before it forfeits the game.
        max_moves: A game that lasts this long counts as a draw.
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
    terms = _terms(games=games, rules=rules, keys=keys, first=first, max_moves=max_moves)
    how = Arrangements(optional_path("out", out), bool(bank), think, retry_failed)
    with open_runner(yes=yes, timeout=timeout) as runner:
        players = {"white": _strategy("white", white), "black": _strategy("black", black)}
        return play_match(runner, _config(config, settings), terms, how, **players)


def tournament(
    *strategies: Strategy | Sequence[Strategy],
    games: int = 100,
    rules: str = DEFAULT_RULES,
    keys: Mapping[str, Any] | None = None,
    first: str = "white",
    out: PathLike | None = None,
    think: float = limits.THINK_SECONDS,
    max_moves: int = limits.MATCH_MOVES,
    bank: bool = False,
    config: PathLike | None = None,
    yes: bool = False,
    timeout: float | None = None,
    retry_failed: bool = False,
    **settings: Any,
) -> TournamentResult:
    """Play all strategies against all, from both sides, in shared jobs. The same call, with the same `out`, resumes it.

    Args:
        *strategies: Two or more, each as for `match`, or one list of them.
        games: How many games each pair plays from each side.
        rules: "q3t", "qic-qac-qoe", "epr", "chess", or the name of your own. White has the side that usually opens.
        keys: Keys of the games, such as `{"size": 5}` or `{"phases": "random"}`.
        first: The side that opens, "white" or "black".
        out: The folder for the games' files. By default it is a new one.
        think: How many seconds a function of yours may take over a move, before it forfeits the game.
        max_moves: A game that lasts this long counts as a draw.
        bank: Take the outcomes from shots that `qhw.bank` took beforehand.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A tournament on hardware is refused without it.
        timeout: How many seconds to wait. By default there is no limit.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        **settings: Keys of the config, such as `backend` or `seed`. They override the file.

    Returns:
        The `TournamentResult`, whose `standings` has each strategy's score, the best first.

    Raises:
        InputError: An argument is invalid, the folder is in use, or the tournament is refused.
        NotFinished: The timeout passed.
        BackendError: A job, the connection or the disk failed.
    """
    listed = strategies[0] if len(strategies) == 1 and isinstance(strategies[0], list | tuple) else strategies
    entrants = [_strategy("strategy", each) for each in listed]
    terms = _terms(games=games, rules=rules, keys=keys, first=first, max_moves=max_moves)
    how = Arrangements(optional_path("out", out), bool(bank), think, retry_failed)
    with open_runner(yes=yes, timeout=timeout) as runner:
        return play_tournament(runner, _config(config, settings), terms, how, strategies=entrants)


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
        raise InputError("solve takes one game, not a list or a circuit")
    return solve_position(
        game,
        Watcher(),
        white=validate_choice("white", white, _POWERS),
        black=validate_choice("black", black, _POWERS),
        first=None if first is None else validate_choice("first", first, COLOURS),
    )


def _strategy(name: str, value: object) -> Strategy:
    if not (isinstance(value, str) or callable(value)):
        raise InputError(f"{name}: {quoted(value)} must be a strategy's name or a function")
    return value


def _terms(*, games: object, rules: object, keys: object, first: object, max_moves: object) -> Terms:
    return Terms(
        games=validate_count("games", games, most=limits.GAMES),
        rules=validate_rules(rules),
        keys=game_keys(keys),
        first=validate_choice("first", first, COLOURS),
        max_moves=validate_count("max_moves", max_moves, most=limits.MOVES),
    )


def _config(path: PathLike | None, settings: Mapping[str, Any]) -> Config:
    if unused := settings.keys() & {*NOT_FOR_LIVE_GAMES, "shots"}:
        raise InputError(f"a match decides each measurement with one shot, so it takes no {min(unused)}")
    return config_from(path, settings)

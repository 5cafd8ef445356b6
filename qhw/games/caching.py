"""Remembering what has been worked out about a game. One turn of live play asks the same things dozens of times."""

import pickle
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

from qhw.program.parts import Game

Result = TypeVar("Result")

_GAMES_REMEMBERED = 1024  # a few positions for each table of a full server


def cached_by_history(work: Callable[[Game], Result], *, games: int = _GAMES_REMEMBERED) -> Callable[[Game], Result]:
    """Cache a function of a game's rules, keys and moves. Its results are shared, so callers must not change them."""

    @lru_cache(maxsize=games)
    def cached(rules: str, pickled_settings: bytes, moves: tuple[str, ...]) -> Result:
        return work(Game(rules, "", "", pickle.loads(pickled_settings), moves))

    @wraps(work)
    def look_up(game: Game) -> Result:
        return cached(game.rules, pickle.dumps(game.settings), tuple(game.moves))  # a dict cannot be hashed

    return look_up

"""The terms of a match or a tournament: which game is played, how often, and within what limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import keyword, one_of, path_text, quoted
from qhw.errors import InputError
from qhw.games import compile_game, host_named
from qhw.games.rules import Options, as_input_error
from qhw.live.boards import COLOURS, Setting
from qhw.program.parts import Game


@dataclass(frozen=True)
class Terms:
    """`games` is for each pairing, and `keys` are those of a game, as in `qhw play --set`."""

    games: int
    rules: str = "q3t"
    keys: Mapping[str, Any] = field(default_factory=dict)
    first: str = "white"
    max_moves: int = limits.MATCH_MOVES

    def as_options(self) -> dict[str, Any]:
        """The options that ask for these terms, by which a stored match is known. Most are left out if usual."""
        usual = Terms(self.games)
        later = {key: getattr(self, key) for key in ("rules", "keys", "max_moves")}
        return {"first": self.first, "games": self.games} | {k: v for k, v in later.items() if v != getattr(usual, k)}

    def deal(self, folder: Path, rng: Random) -> tuple[Game, tuple[str, ...]]:
        """Set up one game, and name its hidden keys."""
        host = host_named(self.rules)
        settings, hidden = host.deal(self.keys, rng)
        return Game(self.rules, "game", path_text(folder), {**settings, **host.live_keys}, ()), hidden

    def settle(self, folder: Path, *, seed: int) -> tuple["Terms", Setting]:
        """Check the terms, and return them with the opener among the keys. Raises InputError."""
        with as_input_error():
            host = host_named(self.rules)
            sample, _ = self.deal(folder, Random(seed))
            compile_game(sample, Options())
            if host.to_move(sample) is None:
                raise InputError("with these keys the game is over before it has begun")
            unopened = replace(sample, settings={k: v for k, v in sample.settings.items() if k != "first"})
            usual = host.sides(unopened)
            if len(usual) != len(COLOURS):
                raise InputError(f"a match is for two sides, and this game has {len(usual)}")
            colour_of = dict(zip(usual, COLOURS, strict=True))
            first = colour_of[host.sides(sample)[0]] if "first" in self.keys else self.first
            if self.first not in (first, "white"):
                raise InputError(f"{option('first', self.first)} disagrees with the key first")
            keys = dict(self.keys)
            if host.either_side_opens:
                keys["first"] = usual[COLOURS.index(first)]
            elif first != "white":
                raise InputError(f"{option('first')}: in {self.rules}, {usual[0]} always opens")
            terms = replace(self, keys=keys, first=first)
            return terms, Setting(terms.deal(folder, Random(seed))[0], colour_of, self.max_moves, seed)


def validate_built_in(strategy: str, game: Game) -> str:
    """Return the usual spelling of one of the computer's strategies. Raises InputError if it cannot play this game."""
    host, name = host_named(game.rules), keyword(strategy)
    if name not in host.strategies:
        known = one_of([*map(quoted, host.strategies), "FILE.py:NAME"])
        raise InputError(f"{quoted(strategy)} must be {known}, to play {game.rules}")
    if obstacle := host.validate_strategy(game, name):
        raise InputError(f"{name}: {obstacle}")
    return name

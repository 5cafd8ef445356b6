"""The terms of a match or a tournament: which game is played, how often, and within what limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import keyword, one_of, path_text, quoted
from qhw.config import DEFAULT_RULES
from qhw.errors import InputError
from qhw.games import compile_game, rules_named
from qhw.games.compiled import Options
from qhw.games.history import History
from qhw.games.rules import as_input_error
from qhw.live.contest_games import COLOURS, Setting
from qhw.program.parts import Game


@dataclass(frozen=True)
class Terms:
    """`games` is for each pairing, and `keys` are those of a game, as in `qhw play --set`."""

    games: int
    rules: str = DEFAULT_RULES
    keys: Mapping[str, Any] = field(default_factory=dict)
    first: str = "white"
    max_moves: int = limits.MATCH_MOVES

    def as_options(self) -> dict[str, Any]:
        """The options that ask for these terms, by which a stored match is known. Most are left out if usual."""
        usual = Terms(self.games)
        later = {key: getattr(self, key) for key in ("rules", "keys", "max_moves")}
        return {"first": self.first, "games": self.games} | {k: v for k, v in later.items() if v != getattr(usual, k)}

    def deal(self, folder: Path, rng: Random) -> History:
        """Set up one game."""
        rules = rules_named(self.rules)
        settings, hidden = rules.deal(self.keys, rng)
        game = Game(self.rules, "game", path_text(folder), {**settings, **rules.live_keys}, ())
        return History.of(rules, game, hidden)

    def settle(self, folder: Path, *, seed: int) -> tuple["Terms", Setting]:
        """Check the terms, and return them with the opener among the keys. Raises InputError."""
        with as_input_error():
            sample = self.deal(folder, Random(seed))
            compile_game(sample.game, Options())
            if sample.to_move is None:
                raise InputError("with these keys the game is over before it has begun")
            keys, either_opens = dict(self.keys), sample.rules.either_side_opens
            unopened = {key: value for key, value in sample.game.settings.items() if key != "first"}
            usual = sample.rewritten(settings=unopened).sides
            if len(usual) != len(COLOURS):
                raise InputError(f"a match is for two sides, and this game has {len(usual)}")
            colour_of = dict(zip(usual, COLOURS, strict=True))
            first = colour_of[sample.sides[0]] if either_opens and "first" in keys else self.first
            if self.first not in (first, "white"):
                raise InputError(f"{option('first', self.first)} disagrees with the key first")
            if either_opens:
                keys["first"] = usual[COLOURS.index(first)]
            elif first != "white":
                raise InputError(f"{option('first')}: in {self.rules}, {usual[0]} always opens")
            terms = replace(self, keys=keys, first=first)
            return terms, Setting(terms.deal(folder, Random(seed)), colour_of, self.max_moves, seed)


def validate_built_in(strategy: str, start: History) -> str:
    """Return the usual spelling of one of the computer's strategies. Raises InputError if it cannot play this game."""
    rules, name = start.rules, keyword(strategy)
    if name not in rules.strategy_names:
        known = one_of([*map(quoted, rules.strategy_names), "FILE.py:NAME"])
        raise InputError(f"{quoted(strategy)} must be {known}, to play {rules.name}")
    if obstacle := rules.validate_strategy(start.position, name):
        raise InputError(f"{name}: {obstacle}")
    return name

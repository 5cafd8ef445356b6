"""The rule sets. A new game is one new package here, and one line in `_MODULES`."""

import hashlib
import json
from functools import cache
from importlib import import_module

from qhw import limits
from qhw._util.text import quoted, suggestion
from qhw.files.move_lists import MoveSyntax
from qhw.files.validation import KeyFaults
from qhw.games.hosts import HIDDEN
from qhw.games.rules import Illegal, Options, Rules
from qhw.program.parts import Game, Program

_MODULES = {
    "q3t": "qhw.games.q3t.rules",
    "qic-qac-qoe": "qhw.games.qic_qac_qoe.rules",
    "epr": "qhw.games.epr.rules",
    "chess": "qhw.games.chess.rules",
}


@cache
def rules_named(name: str) -> Rules:
    if name not in _MODULES:
        hint = "the tic-tac-toe rules are q3t and qic-qac-qoe" if "tac" in name else suggestion(name, _MODULES)
        raise Illegal(f"unknown rules {quoted(name)}; {hint}", key="rules")
    rules: Rules = import_module(_MODULES[name]).RULES
    return rules


def syntax_of(rules: str) -> MoveSyntax:
    """Unknown rules get the plain one, and are refused when their game is compiled."""
    return rules_named(rules).syntax if rules in _MODULES else MoveSyntax()


def compile_game(game: Game, options: Options) -> Program:
    """Raises Illegal, or KeyFaults for the game's keys."""
    rules = rules_named(game.rules)
    if hidden := [key for key, value in game.settings.items() if value == HIDDEN]:
        reason = "is hidden while this game is being played; finish it with `qhw play` and this file"
        raise KeyFaults({key: f"{key}: its value {reason}" for key in hidden})
    if options.history == "ignore":
        content = rules.compile(game, options._replace(history="steer", needs_circuit=False)).content
        try:
            parts, _, notes, warnings = rules.compile(game, options)
        except Illegal as fault:
            reason = f"with every outcome open, as history: ignore asks, {fault.reason}"
            raise Illegal(reason, move=fault.move, key=fault.key) from None
    else:
        parts, content, notes, warnings = rules.compile(game, options)
    if max(part.width for part in parts) > limits.READINGS:
        raise Illegal(f"the game takes more than the limit of {limits.READINGS:,} readings", key="moves")
    digest = hashlib.sha256(json.dumps([game.rules, content]).encode()).hexdigest()[:20]
    return Program(game, digest, parts, notes, warnings)

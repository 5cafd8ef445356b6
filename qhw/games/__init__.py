"""The rule sets. A new game is one new package here, and one entry in `_MODULES`."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import NamedTuple

from qhw import limits
from qhw._util.advice import way_out
from qhw._util.text import quoted, suggestion
from qhw.files.move_lists import MoveSyntax
from qhw.files.validation import KeyFaults, validate_keys
from qhw.games.hosts import HIDDEN, Host
from qhw.games.labels import LABEL_KEYS, GameKeys, author_of, tags_of
from qhw.games.playouts import Playout
from qhw.games.rules import Compiled, Illegal, Options, Rules
from qhw.program.gates import BadOp, check_ops
from qhw.program.parts import Game, Program

__all__ = [
    "author_of",
    "compile_game",
    "host_named",
    "playout_named",
    "rules_named",
    "rules_names",
    "syntax_of",
    "tags_of",
]


class _Modules(NamedTuple):
    """Where a rule set is defined. A module is imported on first use, so a command loads only the games it needs."""

    rules: str  # defines RULES
    host: str | None = None  # defines HOST, if these rules can be played live
    playout: str | None = None  # defines PLAYOUT, if games of these rules can be generated


_MODULES = {
    "q3t": _Modules("qhw.games.q3t.rules", "qhw.games.q3t.host", "qhw.games.q3t.playout"),
    "qic-qac-qoe": _Modules(
        "qhw.games.qic_qac_qoe.rules", "qhw.games.qic_qac_qoe.host", "qhw.games.qic_qac_qoe.playout"
    ),
    "epr": _Modules("qhw.games.epr.rules", "qhw.games.epr.host", "qhw.games.epr.playout"),
    "chess": _Modules("qhw.games.chess.rules", "qhw.games.chess.host", "qhw.games.chess.playout"),
}


def _modules_of(name: str) -> _Modules:
    if name not in _MODULES:
        hint = "the tic-tac-toe rules are q3t and qic-qac-qoe" if "tac" in name else suggestion(name, _MODULES)
        raise Illegal(f"unknown rules {quoted(name)}; {hint}", key="rules")
    return _MODULES[name]


@cache
def rules_named(name: str) -> Rules:
    """Return the rule set that a game's `rules` key names. Raises Illegal for an unknown name."""
    rules: Rules = import_module(_modules_of(name).rules).RULES
    return rules


def host_named(name: str) -> Host:
    """Return the host that runs live games of a rule set. Raises Illegal if there is none."""
    module = _modules_of(name).host
    if module is None:
        raise Illegal(f"games of {name} cannot be played live; write the moves in a file, and run that", key="rules")
    host: Host = import_module(module).HOST
    return host


def playout_named(name: str) -> type[Playout]:
    """Return the class that plays random games of a rule set. Raises Illegal if there is none."""
    module = _modules_of(name).playout
    if module is None:
        raise Illegal(f"games of {name} cannot be generated", key="rules")
    playout: type[Playout] = import_module(module).PLAYOUT
    return playout


def rules_names() -> list[str]:
    return list(_MODULES)


def syntax_of(rules: str) -> MoveSyntax:
    """Return how a rule set's moves are told apart in a file.

    Unknown rules get the default syntax here, and are refused later, when their game is compiled.
    """
    return rules_named(rules).syntax if rules in _MODULES else MoveSyntax()


def compile_game(game: Game, options: Options) -> Program:
    """Compile a game into its circuits, and hash what it means.

    Raises Illegal for a history that breaks the rules, and KeyFaults for a bad key.
    """
    rules = rules_named(game.rules)
    # The author and tags are checked here and kept from the rules, so that every rule set accepts them.
    validate_keys(GameKeys, {key: value for key, value in game.settings.items() if key in LABEL_KEYS})
    bare = replace(game, settings={key: value for key, value in game.settings.items() if key not in LABEL_KEYS})
    if hidden := [key for key, value in bare.settings.items() if value == HIDDEN]:
        reason = "is hidden while this game is being played" + way_out("finish it with `qhw play` and this file")
        raise KeyFaults({key: f"{key}: its value {reason}" for key in hidden})
    if options.history == "ignore":
        # The record is dropped from the circuit, but it must still be legal, and it still identifies the game.
        content = _compile(rules, bare, options._replace(history="steer", needs_circuit=False)).content
        try:
            parts, _, notes, warnings = _compile(rules, bare, options)
        except Illegal as fault:
            reason = f"with every outcome open, as history: ignore asks, {fault.reason}"
            raise Illegal(reason, move=fault.move, key=fault.key) from None
    else:
        parts, content, notes, warnings = _compile(rules, bare, options)
    if max(part.width for part in parts) > limits.READINGS:
        raise Illegal(f"the game takes more than the limit of {limits.READINGS:,} readings", key="moves")
    digest = hashlib.sha256(json.dumps([game.rules, content]).encode()).hexdigest()[:20]
    return Program(game, digest, parts, notes, warnings)


def _compile(rules: Rules, game: Game, options: Options) -> Compiled:
    try:
        compiled = rules.compile(game, options)
        for part in compiled.parts:
            check_ops(part.ops, qubits=len(part.wires))
    except BadOp as fault:
        raise Illegal(f"the rules {game.rules} gave a bad circuit: {fault}", move=max(fault.op.move, 0)) from None
    return compiled

"""The rule sets, and what the layers above ask of any of them: a game's circuits, or its position."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from qhw import limits
from qhw._util.advice import way_out
from qhw._util.text import quoted, suggestion
from qhw.files.move_lists import MoveSyntax
from qhw.files.validation import KeyFaults, validate_keys
from qhw.games.compiled import Compiled, Options
from qhw.games.deciding import for_deciding
from qhw.games.history import History
from qhw.games.labels import HIDDEN, LABEL_KEYS, GameKeys, author_of, resigned_of, tags_of
from qhw.games.pictures import Cell
from qhw.games.position import Illegal, Position
from qhw.games.registry import BUILT_IN, register, rules_named
from qhw.games.rules import Rules
from qhw.program.gates import BadOp, check_ops
from qhw.program.parts import Game, Program
from qhw.program.state_vectors import TooLarge
from qhw.program.tables import CircuitSupport

__all__ = [
    "SYNTAXES",
    "Cell",
    "Position",
    "Rules",
    "author_of",
    "compile_game",
    "history_of",
    "register",
    "rules_named",
    "tags_of",
]


def history_of(game: Game, hidden: Sequence[str] = ()) -> History:
    """Play a game's moves. `hidden` names the keys that its players may not know. Raises Illegal, or KeyFaults."""
    return History.of(rules_named(game.rules), game, hidden)


def _syntax_of(name: str) -> MoveSyntax:
    return rules_named(name).syntax


SYNTAXES = {name: partial(_syntax_of, name) for name in BUILT_IN}
"""How each rule set's moves are told apart in a file, loaded on demand. Anybody else's have the default syntax."""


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
    for side in resigned_of(game):
        if side not in rules.sides:
            raise Illegal(f"resigned: {quoted(side)} is no side; {suggestion(side, rules.sides)}", key="resigned")
        notes = (*notes, f"{side.capitalize()} resigned. A circuit cannot show that, so the verdicts are the board's.")
    digest = hashlib.sha256(json.dumps([game.rules, content]).encode()).hexdigest()[:20]
    return Program(game, digest, parts, notes, warnings)


def _compile(rules: Rules, game: Game, options: Options) -> Compiled:
    try:
        compiled = rules.compile(game, options)
        for part in compiled.parts:
            check_ops(part.ops, qubits=len(part.wires), on_device=not rules.sides)
        if options.decides:
            compiled = for_deciding(compiled, options)
        for part in compiled.parts if options.needs_circuit else ():
            if isinstance(part.support, CircuitSupport):
                _ = part.support.tables  # its shots will be judged by these, so a limit must be met now
    except TooLarge as fault:
        raise Illegal(str(fault), key="moves") from None
    except BadOp as fault:
        raise Illegal(f"the rules {game.rules} gave a bad circuit: {fault}", move=max(fault.op.move, 0)) from None
    return compiled

"""A position as one seat may see it. Strategies, the prompt and `qhw.Game` all learn about a game through this."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any

from qhw._util.frozen import Frozen
from qhw._util.text import keyword, one_of, quoted
from qhw.errors import InputError
from qhw.games import history_of, rules_named
from qhw.games.compiled import ExactChance
from qhw.games.hints import Hint, suggest
from qhw.games.history import Glimpse, History
from qhw.games.labels import HIDDEN, undone_of
from qhw.games.pictures import View
from qhw.games.states import State
from qhw.program.parts import Game

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class GameView:
    """One position of a game, as one seat may see it. It cannot be changed, and it holds nothing that is hidden.

    `Game.view` makes one. It can be pickled, and needs neither a store nor a backend.
    """

    _glimpse: Glimpse | None = None

    def __init__(self, game: Game, *, hidden: Sequence[str] = (), seat: str | None = None, waiting: bool = False):
        """`hidden` names the keys that the players may not know. If `waiting`, the backend has to act next."""
        whole = history_of(game, hidden)
        self._seat, self._waiting = None if seat is None else side_named(seat, whole.sides), waiting
        # Only the disguise is kept, so neither a careless method nor a prying strategy can find a secret here.
        seen = self._history = whole.seen_by(self._seat)
        self._game, self._hidden = seen.game, seen.hidden
        self._glimpse = seen.position if isinstance(seen.position, Glimpse) else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_history"}

    @cached_property
    def _history(self) -> History:
        if self._glimpse:
            return self._glimpse.history(rules_named(self.rules), self._game, self._hidden, self._seat)
        return replace(history_of(self._game, self._hidden), seat=self._seat)

    def __repr__(self) -> str:
        stage = f"{self.to_move} to move" if self.to_move else self.verdict
        return f"<{type(self).__name__} of {self.rules}: {self.board or 'no looks yet'}, {stage}>"

    @property
    def rules(self) -> str:
        """The name of the rule set."""
        return self._game.rules

    @property
    def keys(self) -> Mapping[str, Any]:
        """The game's keys, as in its file. A hidden one has the value "hidden"."""
        settings = copy.deepcopy(self._game.settings)
        return Frozen(settings | dict.fromkeys(self._hidden, HIDDEN))

    @property
    def sides(self) -> tuple[str, ...]:
        """The sides, in the order of play."""
        return tuple(self._history.sides)

    @property
    def seat(self) -> str | None:
        """The side whose view this is, or None for what every player may see."""
        return self._seat

    @property
    def to_move(self) -> str | None:
        """The side whose turn it is, or None if the game is over or an outcome has yet to be decided."""
        return None if self._waiting else self._history.to_move

    @property
    def moves(self) -> tuple[str, ...]:
        """The moves so far, with their outcomes."""
        return self._game.moves

    @property
    def undone(self) -> tuple[str, ...]:
        """The moves that were taken back after they had shown an outcome or a secret."""
        return undone_of(self._game)

    @property
    def board(self) -> str:
        """The board, written as in results. For chess it is the likeliest one."""
        return self._history.rules.board(self._history)

    @property
    def verdict(self) -> str:
        """The winner, "draw" or "unfinished"."""
        return self._history.verdict

    @property
    def odds(self) -> Mapping[str, ExactChance] | None:
        """Each verdict's chance if everything were measured now, or None if that is secret or too large to compute."""
        odds = self._history.odds
        return None if odds is None else Frozen(odds)

    @property
    def state(self) -> State:
        """The quantum state: kets for each entangled group or, for chess, the separate boards with their weights."""
        return self._history.state

    @property
    def circuit(self) -> QuantumCircuit:
        """The circuit so far, with a barrier before each move. A gate whose name ends in "?" stands for a secret."""
        from qhw.program.circuits import labelled_circuit

        ops, wires = self._history.rules.circuit(self._history)
        return labelled_circuit(ops, dict(enumerate(wires)))

    def legal_moves(self) -> list[str]:
        """List the moves that the side to move may play. Chess's "tie" is left out, because it is only an offer."""
        return self._history.legal_moves() if self.to_move else []

    def hint(self, strategy: str | None = None, rng: Random | None = None) -> str:
        """Suggest a legal move.

        Args:
            strategy: One of the computer's strategies for these rules. By default, a move that is sure to win at
                once, or else that of its best strategy.
            rng: The source of any random choice. By default a position always gets the same hint.

        Raises:
            InputError: No side is to move, or the strategy cannot play this game.
        """
        history, rules = self._history, self._history.rules
        if self.to_move is None:
            raise InputError("there is no move to suggest, for it is nobody's turn")
        if strategy is None:
            return hint_for(self, rng).move
        strategy = keyword(str(strategy))
        if strategy not in rules.strategy_names:
            raise InputError(f"{quoted(strategy)} is no strategy of {self.rules}; use {one_of(rules.strategy_names)}")
        if obstacle := rules.validate_strategy(history.position, strategy):
            raise InputError(f"{strategy}: {obstacle}")
        return rules.computer_move(history, strategy, rng or Random(";".join(self.moves)))

    def why(self) -> str:
        """Say in a sentence what the last move did, and how any lot fell after it."""
        history = self._history
        return f"{history.explain()} {history.why_over()}" if history.rules.lot(history) else history.explain()

    def rules_help(self) -> list[str]:
        """Explain the rules of this game, in a few short paragraphs."""
        history = self._history
        return [*history.rules_help(), f"Moves: {history.rules.move_help(history.position)}."]


def picture_of(view: GameView, *, aids: bool = True) -> View:
    """Return what a front end draws for a position. Without `aids`, it lacks the groups and the odds."""
    drawn = view._history.view(aids=aids)
    return View(drawn.picture, ["An outcome has yet to be decided."], None) if view._waiting else drawn


def hint_for(view: GameView, rng: Random | None = None) -> Hint:
    """Suggest a move for the side whose turn it is, with the reason for it."""
    return suggest(view._history, rng or Random(";".join(view.moves)))


def side_named(name: object, sides: Sequence[str]) -> str:
    """Find a side by its name, or by its number from 1. Raises InputError if there is none."""
    known = {side: side for side in sides} | {str(number): side for number, side in enumerate(sides, 1)}
    word = keyword(str(name), " ")
    if word not in known:
        raise InputError(f"{quoted(name)} is no side of this game, which has {one_of(sides, 'and')}")
    return known[word]

"""A position as one seat may see it. Strategies, the prompt and `qhw.Game` all learn about a game through this."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from fractions import Fraction
from random import Random
from typing import TYPE_CHECKING, Any

from qhw._util.frozen import Frozen
from qhw._util.text import keyword, one_of, quoted, suggestion
from qhw.errors import InputError
from qhw.games import host_named
from qhw.games.hosts import HIDDEN, Host, View
from qhw.games.labels import undone_of
from qhw.games.states import State
from qhw.program.ops import Op
from qhw.program.parts import Game

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


class GameView:
    """One position of a game, as one seat may see it. It cannot be changed, and it holds nothing that is hidden.

    `Game.view` makes one. It can be pickled, and needs neither a store nor a backend.
    """

    def __init__(self, game: Game, *, hidden: Sequence[str] = (), seat: str | None = None, waiting: bool = False):
        """`hidden` names the keys that the players may not know. If `waiting`, the backend has to act next."""
        host = host_named(game.rules)
        if seat is not None:
            seat = side_named(seat, host.sides(game))
            hidden = [*dict.fromkeys([*hidden, *host.secret_keys])]
        if not waiting and host.to_move(game) is None:
            hidden = ()  # the game is over, and the cards are on the table
        elif hidden or host.secret_keys:
            game = host.disguise(game, hidden=hidden, seat=seat)
        # Only the disguise is kept, so neither a careless method nor a prying strategy can find a secret here.
        self._game, self._hidden, self._seat, self._waiting = copy.deepcopy(game), tuple(hidden), seat, waiting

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
        return tuple(self._host.sides(self._game))

    @property
    def seat(self) -> str | None:
        """The side whose view this is, or None for what every player may see."""
        return self._seat

    @property
    def to_move(self) -> str | None:
        """The side whose turn it is, or None if the game is over or an outcome has yet to be decided."""
        return None if self._waiting else self._host.to_move(self._game)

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
        return self._host.board(self._game)

    @property
    def verdict(self) -> str:
        """The winner, "draw" or "unfinished"."""
        return self._host.verdict(self._game)

    @property
    def odds(self) -> Mapping[str, Fraction] | None:
        """Each verdict's chance if everything were measured now, or None if that is secret or too large to compute."""
        odds = self._host.odds(self._game, hidden=self._hidden)
        return None if odds is None else Frozen(odds)

    @property
    def state(self) -> State:
        """The quantum state: kets for each entangled group or, for chess, the separate boards with their weights."""
        return self._host.state(self._game, hidden=self._hidden)

    @property
    def circuit(self) -> QuantumCircuit:
        """The circuit so far, with a barrier before each move. A gate whose name ends in "?" stands for a secret."""
        from qhw.program.circuits import labelled_circuit

        ops, wires = ops_of(self)
        return labelled_circuit(ops, dict(enumerate(wires)))

    def legal_moves(self) -> list[str]:
        """List the moves that the side to move may play. Chess's "tie" is left out, because it is only an offer."""
        if self.to_move is None:
            return []
        return [move for move in self._host.rules.legal_moves(self._game) if move not in self._host.offers]

    def hint(self, strategy: str | None = None, rng: Random | None = None) -> str:
        """Suggest a legal move.

        Args:
            strategy: One of the computer's strategies for these rules. By default, the best that it has.
            rng: The source of any random choice. By default a position always gets the same hint.

        Raises:
            InputError: No side is to move, or the strategy cannot play this game.
        """
        host, game = self._host, self._game
        if self.to_move is None:
            raise InputError("there is no move to suggest, for it is nobody's turn")
        if strategy is not None:
            strategy = keyword(str(strategy))
            if strategy not in host.strategies:
                known = f"use {one_of(host.strategies)}" if host.strategies else "it has none"
                raise InputError(f"{quoted(strategy)} is no strategy of {self.rules}; {known}")
            if obstacle := host.validate_strategy(game, strategy):
                raise InputError(f"{strategy}: {obstacle}")
        rng = rng or Random(";".join(game.moves))
        if strategy:
            return host.computer_move(game, strategy, rng)
        best = host.hint_strategy(game)
        return host.computer_move(game, best, rng) if best else host.idle_move(game, rng)

    def why(self) -> str:
        """Say in a sentence what the last move did."""
        if not self.moves:
            return "No move has been played yet."
        return self._host.explain_last_move(self._game, hidden=self._hidden)

    def rules_help(self) -> list[str]:
        """Explain the rules of this game, in a few short paragraphs."""
        paragraphs = self._host.rules_help(self._game)
        if self._hidden and self._host.secrets_help:
            paragraphs = [*paragraphs, self._host.secrets_help]
        return [*paragraphs, f"Moves: {self._host.move_help(self._game)}."]

    @property
    def _host(self) -> Host:
        return host_named(self._game.rules)


def picture_of(view: GameView, *, aids: bool = True) -> View:
    """Return what a front end draws for a position. Without `aids`, it lacks the groups and the odds."""
    drawn = view._host.view(view._game, hidden=view._hidden, aids=aids)
    return View(drawn.picture, ["An outcome has yet to be decided."], None) if view._waiting else drawn


def ops_of(view: GameView) -> tuple[Sequence[Op], Sequence[str]]:
    """Return the ops of a view's circuit and the names of its wires, for a front end that draws it without Qiskit."""
    return view._host.circuit(view._game, hidden=view._hidden)


def side_named(name: object, sides: Sequence[str]) -> str:
    """Find a side by its name, or by its number from 1. Raises InputError if there is none."""
    known = {side: side for side in sides} | {str(number): side for number, side in enumerate(sides, 1)}
    word = keyword(str(name), " ")
    if word not in known:
        raise InputError(f"{quoted(name)} is no side; {suggestion(word, sides)}")
    return known[word]

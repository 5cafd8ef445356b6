"""Playing Q3T live."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from qhw.games.caching import cached_by_history
from qhw.games.grid.host import GridHost
from qhw.games.grid.notation import Move, Notation
from qhw.games.q3t.explaining import explain_last_move, rules_help
from qhw.games.q3t.history import SIDES, read_history
from qhw.games.q3t.positions import GREY, Position
from qhw.games.q3t.rules import RULES
from qhw.games.q3t.solution import obstacle_to_solving, position_of
from qhw.games.q3t.strategies import STRATEGIES
from qhw.games.states import observer_of
from qhw.program.kets import MAYBE_Z
from qhw.program.ops import SETUP, Op
from qhw.program.parts import Game

_history_of = cached_by_history(read_history)


class Q3THost(GridHost):
    strategies = tuple(STRATEGIES)
    secrets_help = "Each square starts in |+⟩ or |\u2212⟩ at random. That phase is hidden until the game is over."

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        keys, _ = super().deal(settings, rng)
        if str(keys.get("phases")).casefold() != "random":
            return keys, ()
        squares = read_history(Game(self.rules.name, "", "", keys | {"phases": None}, ())).squares
        return keys | {"phases": "".join(rng.choice("+-") for _ in squares)}, ("phases",)

    def moves(self, game: Game) -> tuple[Notation, Sequence[Move]]:
        history = _history_of(game)
        return history.notation, history.played

    def move_help(self, game: Game) -> str:
        text = '"measure S" reads grey square S; "cnot C T" ties coloured square T to grey square C'
        if _history_of(game).keys.hadamard:
            text += '; "h S" is a Hadamard on any square'
        return text

    def rules_help(self, game: Game) -> list[str]:
        return rules_help(_history_of(game))

    def explain_last_move(self, game: Game, *, hidden: Sequence[str]) -> str:
        if self._is_undecided(game):
            return f'The outcome of "{game.moves[-1]}" is still open.'
        return explain_last_move(_history_of(game), self.part(game))

    def last_move_tells(self, game: Game, *, hidden: Sequence[str]) -> bool:
        """An h that gives a square a colour shows something of the hidden phases."""
        history = _history_of(game)
        coloured = any(measurement.move == len(game.moves) for measurement in self.part(game).measurements)
        return history.moves[-1].outcome is not None or bool(history.final) or (bool(hidden) and coloured)

    def circuit(self, game: Game, *, hidden: Sequence[str]) -> tuple[Sequence[Op], Sequence[str]]:
        ops, wires = super().circuit(game, hidden=hidden)
        if not hidden:
            return ops, wires
        setup = [Op(gate, (square,)) for gate in ("h", MAYBE_Z) for square in range(len(wires))]
        return [*setup, *(op for op in ops if op.move != SETUP)], wires

    def disguise(self, game: Game, *, hidden: Sequence[str], seat: str | None) -> Game:
        if not hidden:
            return game
        ops, _ = self.circuit(game, hidden=hidden)
        flipped = observer_of(self.part(game), ops).guess_z_gates()
        return replace(game, settings=game.settings | {"phases": "".join("-" if flip else "+" for flip in flipped)})

    def hint_strategy(self, game: Game) -> str:
        return self.strategies[0] if self.validate_strategy(game, "optimal") else "optimal"

    def validate_strategy(self, game: Game, strategy: str) -> str | None:
        return obstacle_to_solving(_history_of(game)) if strategy == "optimal" else None

    def sides(self, game: Game) -> Sequence[str]:
        return SIDES if _history_of(game).keys.first == SIDES[0] else SIDES[::-1]

    def most_decisions(self, game: Game) -> int | None:
        history = _history_of(game)
        return None if history.keys.hadamard else len(history.squares)

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        history = _history_of(game)
        position = self._seen(game) if history.keys.hadamard else position_of(history)
        return history.notation.text(STRATEGIES[strategy](position, rng))

    def _seen(self, game: Game) -> Position:
        """Build a position from the colours alone, with each grey square in a group of its own.

        After an h, groups and parities no longer describe the state. The simple strategies need only the colours.
        """
        history, part = _history_of(game), self.part(game)
        marks = self._outcome_of(game)[0].replace("/", "")
        cells = tuple(
            GREY + 2 * square if mark == "." else self.rules.marks.index(mark) for square, mark in enumerate(marks)
        )
        read = (
            int(measurement.square) - history.keys.first_square
            for measurement in part.measurements
            if measurement.move == len(game.moves)
        )
        side = SIDES.index(self.next_side(game))
        return Position(history.keys.size, history.line, cells, side, tuple(read))


HOST = Q3THost(RULES)

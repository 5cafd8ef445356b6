"""What `qhw solve` answers: a position's value, and that of each move from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from qhw._util.paths import cache_folder
from qhw._util.text import quoted
from qhw.errors import InputError
from qhw.games import rules_named
from qhw.games.history import History
from qhw.games.q3t.branches import read_game
from qhw.games.q3t.position import Q3TPosition
from qhw.games.q3t.rules import Q3T
from qhw.games.q3t.solver import Solver
from qhw.games.q3t.strategies import obstacle_to_solving
from qhw.program.parts import Game


@dataclass(frozen=True)
class Solution:
    """Values under optimal play: White's probability of winning, less Black's."""

    value: Fraction
    to_move: str | None
    moves: dict[str, Fraction]  # the best first

    @property
    def best_moves(self) -> list[str]:
        return [move for move, value in self.moves.items() if value == self.value]

    def to_json(self) -> dict[str, Any]:
        moves = {move: str(value) for move, value in self.moves.items()}
        return {
            "format": 1,
            "value": str(self.value),
            "to_move": self.to_move,
            "best_moves": self.best_moves,
            "moves": moves,
        }


def solve(
    game: Game | None, *, quantum: tuple[bool, bool], first: str | None, progress: Callable[[int, int], None]
) -> Solution:
    """Solve the position after a legal game, or the empty board. `first` overrides the game's own key.

    Raises InputError unless the game is plain Q3T with every outcome recorded.
    """
    game, rules = game or Game(Q3T.name, "start", "", {}, ()), rules_named(Q3T.name)
    if game.rules != Q3T.name:
        raise InputError(f"{game.source}: solve is for the rules q3t, not {quoted(game.rules)}")
    written = read_game(rules.read_keys(game.settings), game.moves)
    notation = written.start.notation
    if obstacle := obstacle_to_solving(written.start):
        raise InputError(f"{game.source}: {obstacle}")
    if move := next((move for move in written.moves if move.is_open), None):
        text, recorded = game.moves[move.number - 1], notation.text(move._replace(outcome=0))
        raise InputError(
            f"{game.source}: move {move.number}, {quoted(text)}: solve needs its outcome, as in {quoted(recorded)}"
        )
    settings = {key: value for key, value in game.settings.items() if key != "final"}
    position = History.of(rules, replace(game, settings=settings | ({"first": first} if first else {}))).position
    assert isinstance(position, Q3TPosition)
    solver = Solver(quantum, folder=cache_folder(), progress=progress)
    if position.verdict():
        return Solution(solver.value(position), None, {})
    moves = {notation.text(move): value for move, value in solver.ranked_moves(position)}
    return Solution(solver.value(position), position.to_move(), moves)

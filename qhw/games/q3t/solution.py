"""What `qhw solve` answers: a position's value, and that of each move from it."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from qhw._util.paths import cache_folder
from qhw._util.text import quoted
from qhw.errors import InputError
from qhw.games.grid.board_key import PLAYING
from qhw.games.q3t.history import SIDES, History, read_history
from qhw.games.q3t.positions import Position
from qhw.games.q3t.rules import RULES
from qhw.games.q3t.solver import Solver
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
    game = game or Game(RULES.name, "start", "", {}, ())
    if game.rules != RULES.name:
        raise InputError(f"{game.source}: solve is for the rules q3t, not {quoted(game.rules)}")
    history = read_history(game)
    if obstacle := obstacle_to_solving(history):
        raise InputError(f"{game.source}: {obstacle}")
    if move := next((move for move in history.moves if move.is_open), None):
        written = game.moves[move.number - 1]
        recorded = history.notation.text(move._replace(outcome=0))
        raise InputError(
            f"{game.source}: move {move.number}, {quoted(written)}: solve needs its outcome, as in {quoted(recorded)}"
        )
    position = position_of(history, first=first)
    solver = Solver(quantum, folder=cache_folder(), progress=progress)
    if position.verdict != PLAYING:
        return Solution(solver.value(position), None, {})
    moves = {history.notation.text(move): value for move, value in solver.ranked_moves(position)}
    return Solution(solver.value(position), SIDES[position.side], moves)


def obstacle_to_solving(history: History) -> str | None:
    """Return why the solver does not cover this game, or None if it does."""
    if history.keys.hadamard or (history.keys.size, history.line) != (3, 3):
        return "only the plain game is solved: 3 by 3, three in a row, and no hadamard"
    return None


def position_of(history: History, *, first: str | None = None) -> Position:
    """Return the position after a history that has no h, and whose measurements are all recorded."""
    start = Position.start(first=SIDES.index(first or history.keys.first), size=history.keys.size, line=history.line)
    return start.after(history.played)

"""Ways to choose a Q3T move."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from random import Random

from qhw._util.paths import cache_folder
from qhw.games.grid.board_key import lines
from qhw.games.grid.notation import Move
from qhw.games.q3t.positions import Position
from qhw.games.q3t.solver import Solver

Strategy = Callable[[Position, Random], Move]


def _random(position: Position, rng: Random) -> Move:
    return rng.choice(position.moves())


def _classical(position: Position, rng: Random) -> Move:
    return Move(0, "measure", (_best_grey(position),))


def _entangler(position: Position, rng: Random) -> Move:
    """The paper's strategy: use a CNOT to turn grey again a square that has just fallen to the other side."""
    lost = [square for square in position.just_read if position.cells[square] != position.side]
    return Move(0, "cnot", (_best_grey(position), lost[0])) if lost else _classical(position, rng)


def _optimal(position: Position, rng: Random) -> Move:
    return _best_move(position._replace(just_read=()))


STRATEGIES: dict[str, Strategy] = {
    "entangler": _entangler,
    "classical": _classical,
    "random": _random,
    "optimal": _optimal,
}


def _best_grey(position: Position) -> int:
    return min(position.grey, key=_square_order(position.size, position.line).index)


@cache
def _square_order(size: int, line: int) -> list[int]:
    """Rank the squares by the lines through them, with ties going to the main diagonal.

    On 3 by 3 that gives the paper's order: 5, 1, 9.
    """
    through = Counter(square for run in lines(size, line) for square in run)
    return sorted(range(size**2), key=lambda square: (-through[square], square % (size + 1) != 0))


@cache
def _best_move(position: Position) -> Move:
    """Take the first of equally good moves, so that the games of a match share histories, and so circuits."""
    return _solver().ranked_moves(position)[0][0]


@cache
def _solver() -> Solver:
    return Solver((True, True), folder=cache_folder(), progress=lambda done, total: None)

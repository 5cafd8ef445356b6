"""Ways to choose a Q3T move."""

from collections import Counter
from functools import cache
from random import Random

from qhw._util.paths import cache_folder
from qhw.games.grid.board_key import lines
from qhw.games.grid.notation import GridMove
from qhw.games.q3t.lookahead import Sight, best_move
from qhw.games.q3t.position import Q3TPosition
from qhw.games.q3t.solver import Solver, cells_of

_BEST_MOVES: dict[tuple[tuple[int, ...], int], GridMove] = {}


def _random(position: Q3TPosition, rng: Random) -> str:
    return position.notation.text(rng.choice(position.moves()))


def _classical(position: Q3TPosition, rng: Random) -> str:
    return position.notation.text(GridMove(0, "measure", (_best_grey(position),)))


def _entangler(position: Q3TPosition, rng: Random) -> str:
    """The paper's strategy: use a CNOT to turn grey again a square that has just fallen to the other side."""
    if lost := [square for square in position.just_read if position.marks[square] != position.side]:
        return position.notation.text(GridMove(0, "cnot", (_best_grey(position), lost[0])))
    return _classical(position, rng)


def _lookahead(position: Q3TPosition, rng: Random) -> str:
    return best_move(Sight(position, position.tableau), rng)


def _optimal(position: Q3TPosition, rng: Random) -> str:
    """Take the first of equally good moves, so that the games of a match share histories, and so circuits."""
    key = cells_of(position), position.side
    if key not in _BEST_MOVES:
        _BEST_MOVES[key], _ = _solver().ranked_moves(position)[0]
    return position.notation.text(_BEST_MOVES[key])


STRATEGIES = {
    "entangler": _entangler,
    "classical": _classical,
    "random": _random,
    "lookahead": _lookahead,
    "optimal": _optimal,
}


def obstacle_to_solving(position: Q3TPosition) -> str | None:
    """Return why the solver does not cover this game, or None if it does."""
    if position.hadamard or (position.key.size, position.key.line) != (3, 3):
        return "only the plain game is solved: 3 by 3, three in a row, and no hadamard"
    return None


def _best_grey(position: Q3TPosition) -> int:
    return min(position.grey, key=_square_order(position.key.size, position.key.line).index)


@cache
def _square_order(size: int, line: int) -> list[int]:
    """Rank the squares by the lines through them, with ties going to the main diagonal.

    On 3 by 3 that gives the paper's order: 5, 1, 9.
    """
    through = Counter(square for run in lines(size, line) for square in run)
    return sorted(range(size**2), key=lambda square: (-through[square], square % (size + 1) != 0))


@cache
def _solver() -> Solver:
    return Solver((True, True), folder=cache_folder(), progress=lambda done, total: None)

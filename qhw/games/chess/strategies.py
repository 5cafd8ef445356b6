"""Ways to choose a chess move."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from random import Random

from qhw.games.chess.board import Placement, paths_from
from qhw.games.chess.notation import Move
from qhw.games.chess.position import ChessPosition, castling_moves
from qhw.games.chess.search import KING, OutOfWork, Search, evaluate, steps
from qhw.games.chess.superposition import board_after
from qhw.games.compiled import UNFINISHED
from qhw.games.rules import Strategy

_WORK = 12_000  # boards searched for one move
_MOST_BOARDS = 16
_DEEPEST = 4
_JITTER = 6  # hundredths of a pawn, so that games differ and do not go round in circles

_Weights = dict[Placement, float]


def _search(position: ChessPosition, rng: Random, *, deepest: int = _DEEPEST) -> str:
    """Take the move with the best mean over the boards, searching ever deeper until the work is used up.

    Each board is searched alone, as if the opponent knew which one is real. That errs on the side of caution.
    """
    side, weights = position.side, _unfinished(position)
    boards = _sample(weights, rng)
    moves = [*_ordinary_moves(boards, side), *_escapes(boards, side)]
    jitter = {move: rng.uniform(0, _JITTER) for move in moves}
    search = Search(_WORK)
    moves.sort(key=lambda move: -_mean_at_a_glance(move, boards, side))
    with suppress(OutOfWork):
        for depth in range(deepest):
            _rank(moves, boards, side, search=search, depth=depth, jitter=jitter)
    return _first_playable(moves, position)


def _random(position: ChessPosition, rng: Random) -> str:
    """Take any ordinary move. Nearly all legal moves are quantum, and those would soon reach the limit on boards."""
    moves = _ordinary_moves(_unfinished(position), position.side)
    rng.shuffle(moves)
    return _first_playable(moves, position)


def _glance(position: ChessPosition, rng: Random) -> str:
    """Take what looks best at once, without a thought for the reply."""
    return _search(position, rng, deepest=0)


STRATEGIES: dict[str, Strategy] = {"search": _search, "glance": _glance, "random": _random}


def _rank(
    moves: list[Move], boards: _Weights, side: int, *, search: Search, depth: int, jitter: dict[Move, float]
) -> None:
    """Bring each move that is the best so far to the front, so that the order is of use if the work runs out."""
    values: dict[Placement, int] = {}  # the moves that a board does not allow all leave it the same
    best = -4.0 * KING
    for move in moves.copy():
        after = _boards_after(move, boards, side)
        # With one board, a reply that makes this move worse than the best one ends its search.
        ceiling = int(jitter[move] - best) + 2 if len(boards) == len(after) == 1 else 3 * KING
        mean = jitter[move]
        for board, weight in after.items():
            if "kK"[side] not in board:
                mean += weight * 2 * KING
                continue
            if board not in values or len(boards) == 1:
                values[board] = search.value(board, 1 - side, depth, ceiling=ceiling)
            mean -= weight * values[board]
        if mean > best:
            best = mean
            moves.remove(move)
            moves.insert(0, move)


def _mean_at_a_glance(move: Move, boards: _Weights, side: int) -> float:
    return sum(weight * evaluate(board, side) for board, weight in _boards_after(move, boards, side).items())


def _boards_after(move: Move, boards: _Weights, side: int) -> _Weights:
    """Play a move on each board. Collapses are left out, because they only choose among the boards."""
    after: _Weights = {}
    share = 0.5 if move.verb == "q" else 1.0
    for board, weight in boards.items():
        new = board_after(board, move, side)
        for result, part in ((new or board, share), (board, 1 - share)):
            if part:
                after[result] = after.get(result, 0) + weight * part
    return after


def _unfinished(position: ChessPosition) -> _Weights:
    return {board: float(weight) for (board, result), weight in position.weights.items() if result == UNFINISHED}


def _sample(weights: _Weights, rng: Random) -> _Weights:
    """Return a few boards that stand for them all, with weights that add up to 1."""
    if len(weights) > _MOST_BOARDS:
        weights = dict(Counter(rng.choices(list(weights), list(weights.values()), k=_MOST_BOARDS)))
    total = sum(weights.values())
    return {board: weight / total for board, weight in weights.items()}


def _ordinary_moves(boards: Iterable[Placement], side: int) -> list[Move]:
    moves = {Move("move", path) for board in boards for path in steps(board, side)}
    return sorted(moves.union(*(castling_moves(board, side) for board in boards)))


def _escapes(boards: _Weights, side: int) -> list[Move]:
    """A king that is attacked may flee two squares by a quantum move, which saves half of a board that is mated."""
    paths: dict[tuple[int, int], tuple[int, ...]] = {}
    for board in boards:
        king = board.index("Kk"[side])
        if any(end == king for _, end in steps(board, 1 - side, only_captures=True)):
            paths |= {(king, path[-1]): path for path in paths_from(board, king, quantum=True) if len(path) == 3}
    return [Move("q", path) for path in paths.values()]


def _first_playable(moves: list[Move], position: ChessPosition) -> str:
    def others() -> Iterable[Move]:  # the boards that were not sampled may still allow a move
        yield from _ordinary_moves(_unfinished(position), position.side)

    return next(filter(position.allows, chain(moves, others())), Move("capitulate")).text()

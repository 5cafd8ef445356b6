"""A chess history as weighted boards, for each way that its open collapses can fall."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import gcd
from typing import NamedTuple

from qhw import limits
from qhw._util.text import one_of
from qhw.games.chess.board import EMPTY, SIDES, START, Placement, castled, moved, owner, piece_name, square_name
from qhw.games.chess.notation import Move
from qhw.games.compiled import UNFINISHED
from qhw.games.position import Illegal

_OVER = "the game is over on every board"
_WAYS_TO_MOVE = {
    "p": "a pawn goes straight ahead onto an empty square, or two from home, and captures one square diagonally",
    "n": "a knight jumps two squares one way and one the other",
    "b": "a bishop moves along diagonals",
    "r": "a rook moves along ranks and files",
    "q": "a queen moves along ranks, files and diagonals",
    "k": "a king moves one square",
}

Boards = dict[tuple[Placement, str], int]
"""Each placement with its result, and a whole weight."""

Draw = tuple[int, int]
"""An open collapse: its move and its square."""


class Branch(NamedTuple):
    """One way that the open collapses can fall: the piece drawn at each, and the boards that remain."""

    boards: Boards
    chance: Fraction
    draws: dict[Draw, str]

    @property
    def is_playing(self) -> bool:
        return any(result == UNFINISHED for _, result in self.boards)


OPENING = Branch({(START, UNFINISHED): 1}, Fraction(1), {})


def normalise(branches: list[Branch]) -> list[Branch]:
    """Recorded collapses leave branches out, so the chances of the rest are scaled to add up to 1."""
    total = sum(branch.chance for branch in branches)
    return [branch._replace(chance=branch.chance / total) for branch in branches]


def unfinished_boards(branches: list[Branch]) -> list[Placement]:
    """The boards that the next move is judged on. Raises Illegal if there are none."""
    boards = [board for branch in branches for board, result in branch.boards if result == UNFINISHED]
    if not boards:
        raise Illegal(_OVER)
    return boards


def play(branches: list[Branch], move: Move, number: int) -> list[Branch]:
    """Return the branches after move `number` and its collapses. Raises Illegal if it cannot be played in them all."""
    if not any(branch.is_playing for branch in branches):
        raise Illegal(_OVER)
    after: list[Branch] = []
    side, played = (number - 1) % 2, []
    for branch in branches:
        if branch.is_playing:
            boards = _move_boards(branch, move, side=side)
            if len(boards) > limits.CHESS_BOARDS:
                raise Illegal(
                    f"this quantum move would split {len(branch.boards):,} boards into {len(boards):,}, past the limit "
                    f"of {limits.CHESS_BOARDS:,} boards; ordinary moves are still allowed, and a collapse makes room"
                )
            after += _collapse(branch._replace(boards=boards), _landings(move, side), move, number)
            played.append(boards)
        elif not move.collapses:
            after.append(branch)
    if not after:
        ways = (_ways_to_fall(played, square) for square, _ in move.collapses)
        raise Illegal(f"that cannot have happened: {one_of(ways, 'and')}")
    merged = _merge(after)
    if sum(len(branch.boards) for branch in merged) > limits.CHESS_BOARDS_IN_ALL:
        raise Illegal(
            f"the open collapses pass the limit of {limits.CHESS_BOARDS_IN_ALL:,} boards; record some of them"
        )
    return merged


def _ways_to_fall(branches: list[Boards], square: int) -> str:
    held = ({board[square] for board, _ in boards} - {EMPTY} for boards in branches)
    names = sorted({f"the {piece_name(piece)}" for pieces in held if len(pieces) > 1 for piece in pieces})
    if not names:
        return f"there is no collapse on {square_name(square)}"
    return f"{square_name(square)} can fall to {one_of(names)}"


def board_after(board: Placement, move: Move, side: int) -> Placement | None:
    """Play a move on one board. Return None if that board does not allow it."""
    if move.path:
        return moved(board, move.path, side=side, may_capture=move.verb == "move")
    return castled(board, side=side, left=move.verb == "castle left") if move.kind == "castle" else board


def weights_of(branches: Sequence[Branch]) -> dict[tuple[Placement, str], Fraction]:
    """Return the probability of each board with its result."""
    weights: dict[tuple[Placement, str], Fraction] = {}
    for branch in branches:
        unit = branch.chance / sum(branch.boards.values())
        for entry, weight in branch.boards.items():
            weights[entry] = weights[entry] + unit * weight if entry in weights else unit * weight
    return weights


def _move_boards(branch: Branch, move: Move, *, side: int) -> Boards:
    """Play a move on each board of a branch. Weights are doubled, so that a quantum move's halves stay whole."""
    after: Counter[tuple[Placement, str]] = Counter()
    playable, endings = False, {"capitulate": SIDES[1 - side], "tie": "draw"}
    for (board, result), weight in branch.boards.items():
        new, ending = board_after(board, move, side), endings.get(move.verb, UNFINISHED)
        if move.path and board[move.path[-1]] in "Kk":
            ending = SIDES[side]
        if new is None:
            after[board, result] += 2 * weight
            continue
        playable |= result == UNFINISHED
        new_result = ending if result == UNFINISHED else result
        if move.verb == "q":
            after[new, new_result] += weight
            after[board, result] += weight
        else:
            after[new, new_result] += 2 * weight
    if not playable:
        reason = _why_not(branch.boards, move, side)
        if move.path[:1] in ((4,), (60,)) and abs(move.path[-1] - move.path[0]) == 2:
            castle = Move("castle left" if move.path[-1] < move.path[0] else "castle right")
            if any(board_after(board, castle, side) for board, _ in branch.boards):
                reason += f'; to castle, write "{castle.verb}"'
        if branch.draws:
            fell = (f"{square_name(square)} fell to the {piece_name(p)}" for (_, square), p in branch.draws.items())
            reason += f", in the branch where {', '.join(fell)}"
        raise Illegal(reason)
    return after


def _why_not(boards: Boards, move: Move, side: int) -> str:
    """Explain why no unfinished board allows a move."""
    if not move.path:
        return f"{SIDES[side]} has no unfinished board with king and rook at home and nothing between"
    start, end = move.path[0], move.path[-1]
    own = [board for board, result in boards if result == UNFINISHED and owner(board[start]) == side]
    if not own:
        return f"it is {SIDES[side]}'s move, and no unfinished board has a {SIDES[side]} piece on {square_name(start)}"
    if move.verb == "q" and any(moved(board, move.path, side=side, may_capture=True) for board in own):
        return "a quantum move goes onto empty squares only, and cannot capture"
    piece, where = own[0][start], " on any unfinished board" if len(boards) > 1 else ""
    if any(owner(own[0][square]) == side for square in move.path[1:]):
        cause = "a piece of its own side stands there"
    elif piece not in "Pp" and moved((EMPTY * start + piece).ljust(64, EMPTY), move.path, side=side, may_capture=True):
        cause = "another piece is in the way"
    else:
        cause = _WAYS_TO_MOVE[piece.lower()]
    return f"the {piece_name(piece)} cannot get to {square_name(end)} that way{where}: {cause}"


def _landings(move: Move, side: int) -> list[int]:
    """The squares that a move can start a conflict on, in the order of the scan."""
    castling = {"castle left": (2, 3), "castle right": (5, 6)}.get(move.verb, ())
    return sorted({*move.path[-1:], *(file + 56 * side for file in castling), *dict(move.collapses)})


def _collapse(branch: Branch, squares: list[int], move: Move, number: int) -> Iterator[Branch]:
    """Draw a piece for each square in conflict. Boards where the square is empty keep their weight."""
    if not squares:
        yield branch
        return
    square, *later = squares
    weights: Counter[str] = Counter()
    for (board, _), weight in branch.boards.items():
        if board[square] != EMPTY:
            weights[board[square]] += weight
    recorded = dict(move.collapses).get(square)
    if len(weights) < 2:
        if not recorded:  # a record of a collapse that this branch does not have rules the branch out
            yield from _collapse(branch, later, move, number)
        return
    for piece in sorted(weights):
        if recorded in (None, piece):
            boards = {entry: weight for entry, weight in branch.boards.items() if entry[0][square] in (piece, EMPTY)}
            draws = branch.draws if recorded else branch.draws | {(number, square): piece}
            chance = branch.chance * Fraction(weights[piece], weights.total())
            yield from _collapse(Branch(boards, chance, draws), later, move, number)


def _merge(branches: list[Branch]) -> list[Branch]:
    """Join branches that hold the same boards, and forget the draws that told them apart."""
    joined: dict[frozenset[tuple[tuple[Placement, str], int]], Branch] = {}
    forgotten: set[Draw] = set()
    for boards, chance, draws in branches:
        divisor = gcd(*boards.values())
        boards = {entry: weight // divisor for entry, weight in boards.items()}
        state = frozenset(boards.items())
        if twin := joined.get(state):
            forgotten |= {draw for draw, _ in twin.draws.items() ^ draws.items()}
            chance += twin.chance
        joined[state] = Branch(boards, chance, draws)
    return [
        branch._replace(draws={draw: piece for draw, piece in branch.draws.items() if draw not in forgotten})
        for branch in joined.values()
    ]

"""What one ordinary board is worth, by an alpha-beta search that ends in captures only.

`board.py` judges one given move. A search needs every move of thousands of boards, so it has a generator of its own.
"""

from qhw.games.chess.board import EMPTY, Placement

KING = 10_000
"""In hundredths of a pawn. Taking the king wins the board, so it outweighs all the other pieces together."""

_MATERIAL = {"p": 100, "n": 310, "b": 320, "r": 500, "q": 900, "k": KING}
_STRAIGHT = ((0, 1), (1, 0), (0, -1), (-1, 0))
_DIAGONAL = ((1, 1), (1, -1), (-1, 1), (-1, -1))
_JUMPS = ((1, 2), (2, 1), (-1, 2), (-2, 1), (1, -2), (2, -1), (-1, -2), (-2, -1))
_PIECES = ("PNBRQK", "pnbrqk")
_LONGEST_EXCHANGE = 4


class OutOfWork(Exception):
    """The search has looked at as many boards as it may."""


class Search:
    """Searches that share one allowance of boards. It counts work and not time, so its answers repeat."""

    def __init__(self, boards: int) -> None:
        self.boards_left = boards

    def value(self, board: Placement, side: int, depth: int, *, ceiling: int = 3 * KING) -> int:
        """Return the board's worth to `side`, who is to move, or `ceiling` if it is at least that."""
        return self._negamax(board, side, evaluate(board, side), depth, -3 * KING, ceiling)

    def _negamax(self, board: Placement, side: int, worth: int, depth: int, alpha: int, beta: int) -> int:
        self.boards_left -= 1
        if self.boards_left < 0:
            raise OutOfWork
        moves = [(_gain(board, start, end), start, end) for start, end in steps(board, side, only_captures=depth <= 0)]
        moves.sort(reverse=True)
        if moves and board[moves[0][2]] in "Kk":
            return min(KING + depth, beta)  # the sooner the better
        if depth <= 0 or not moves:  # nobody has to capture
            alpha = max(alpha, worth)
        if depth <= -_LONGEST_EXCHANGE:
            return min(alpha, beta)
        for gain, start, end in moves:
            if alpha >= beta or (depth <= 1 and worth + gain <= alpha):  # the rest gain less still
                break
            after = _after(board, start, end)
            alpha = max(alpha, -self._negamax(after, 1 - side, -worth - gain, depth - 1, -beta, -alpha))
        return min(alpha, beta)


def evaluate(board: Placement, side: int) -> int:
    """Return the lead of `side` in material and in the places of the pieces."""
    own = _PIECES[side]
    return sum(_WORTH[piece][square] if piece in own else -_WORTH[piece][square] for square, piece in enumerate(board))


def steps(board: Placement, side: int, *, only_captures: bool = False) -> list[tuple[int, int]]:
    """List the start and the end of each ordinary move but castling."""
    own, enemy = _PIECES[side], _PIECES[1 - side]
    found = []
    for start, piece in enumerate(board):
        if piece not in own:
            continue
        if piece in "Pp":
            pushes, attacks = _PAWN_SQUARES[side][start]
            for end in attacks:
                if board[end] in enemy:
                    found.append((start, end))
            for end in pushes:
                if only_captures or board[end] != EMPTY:
                    break
                found.append((start, end))
            continue
        for ray in _RAYS[piece][start]:
            for end in ray:
                if board[end] != EMPTY:
                    if board[end] in enemy:
                        found.append((start, end))
                    break
                if not only_captures:
                    found.append((start, end))
    return found


def _promoted(piece: str, end: int) -> str:
    if piece == "P" and end >= 56:
        return "Q"
    return "q" if piece == "p" and end < 8 else piece


def _gain(board: Placement, start: int, end: int) -> int:
    piece = board[start]
    return _WORTH[_promoted(piece, end)][end] - _WORTH[piece][start] + _WORTH[board[end]][end]


def _after(board: Placement, start: int, end: int) -> Placement:
    piece = _promoted(board[start], end)
    board = board[:start] + EMPTY + board[start + 1 :]
    return board[:end] + piece + board[end + 1 :]


def _ray(start: int, direction: tuple[int, int], length: int) -> list[int]:
    places = ((start % 8 + n * direction[0], start // 8 + n * direction[1]) for n in range(1, length + 1))
    return [file + 8 * rank for file, rank in places if 0 <= file < 8 and 0 <= rank < 8]


def _rays(piece: str, start: int) -> list[list[int]]:
    kind = piece.lower()
    directions = {"n": _JUMPS, "b": _DIAGONAL, "r": _STRAIGHT}.get(kind, _STRAIGHT + _DIAGONAL)
    return [ray for direction in directions if (ray := _ray(start, direction, 1 if kind in "nk" else 7))]


def _pawn_squares(side: int, start: int) -> tuple[list[int], list[int]]:
    """Return the squares that a pawn advances to, and those that it attacks."""
    ahead, home = ((1, 1), (-1, 6))[side]
    pushes = _ray(start, (0, ahead), 2 if start // 8 == home else 1)
    return pushes, _ray(start, (-1, ahead), 1) + _ray(start, (1, ahead), 1)


def _worth(piece: str, square: int) -> int:
    """Pawns like to advance, the king likes a corner at home, and the other pieces like the centre."""
    kind, file = piece.lower(), square % 8
    rank = square // 8 if piece.isupper() else 7 - square // 8
    central_file, central_rank = min(file, 7 - file), min(rank, 7 - rank)
    if kind == "p":
        bonus = rank * rank + central_file**2 * min(rank, 3)
    elif kind == "k":
        bonus = -10 * min(rank, 2) - 15 * max(central_file - 1, 0)
    else:
        bonus = {"n": 8, "b": 5, "r": 2, "q": 1}[kind] * (central_file + central_rank)
    return _MATERIAL[kind] + bonus


_RAYS = {piece: [_rays(piece, start) for start in range(64)] for piece in "NBRQKnbrqk"}
_PAWN_SQUARES = [[_pawn_squares(side, start) for start in range(64)] for side in (0, 1)]
_WORTH = {piece: [_worth(piece, square) for square in range(64)] for piece in "".join(_PIECES)} | {EMPTY: [0] * 64}

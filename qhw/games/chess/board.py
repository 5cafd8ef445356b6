"""One ordinary board, and how pieces move on it. There is no check, mate or en passant."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

Placement = str
"""64 characters, a1, b1, ... h8, in FEN's letters."""

EMPTY = "."
START = "RNBQKBNR" + "P" * 8 + EMPTY * 32 + "p" * 8 + "rnbqkbnr"
SIDES = ("white", "black")
KINDS = {"p": "pawn", "n": "knight", "b": "bishop", "r": "rook", "q": "queen", "k": "king"}


def square_name(square: int) -> str:
    return "abcdefgh"[square % 8] + str(square // 8 + 1)


def square_number(name: str) -> int:
    return "abcdefgh".index(name[0]) + 8 * (int(name[1]) - 1)


def owner(piece: str) -> int | None:
    """Return the piece's side: 0 for White, 1 for Black, and None for an empty square."""
    if piece == EMPTY:
        return None
    return 1 if piece.islower() else 0


def piece_name(piece: str) -> str:
    side = "black" if piece.islower() else "white"
    return f"{side} {KINDS[piece.lower()]}"


def to_fen(board: Placement) -> str:
    ranks = "/".join(board[start : start + 8] for start in range(56, -1, -8))
    return re.sub(r"\.+", lambda run: str(len(run[0])), ranks)


def from_fen(fen: str) -> Placement:
    return "".join(reversed(re.sub(r"\d", lambda run: EMPTY * int(run[0]), fen).split("/")))


def moved(board: Placement, path: Sequence[int], *, side: int, may_capture: bool) -> Placement | None:
    """Return the board after a piece has gone along the path, or None if it cannot.

    Each leg is judged on the board before the move.
    """
    piece = board[path[0]]
    if owner(piece) != side:
        return None
    for start, end in pairwise(path):
        occupant = owner(board[end])
        if occupant == side or (occupant is not None and not may_capture) or not _reaches(board, piece, start, end):
            return None
    if piece in "Pp" and path[-1] // 8 in (0, 7):
        piece = "Qq"[side]
    return _with(board, {path[0]: EMPTY, path[-1]: piece})


def castled(board: Placement, *, side: int, left: bool) -> Placement | None:
    """Return the board after castling, or None unless king and rook are at home with nothing between."""
    king = 4 + 56 * side
    step = -1 if left else 1
    rook = king - 4 if left else king + 3
    if board[king] + board[rook] != ("KR", "kr")[side] or not _is_clear(board, king, rook, step):
        return None
    return _with(board, {king: EMPTY, rook: EMPTY, king + 2 * step: board[king], king + step: board[rook]})


def paths_from(board: Placement, start: int, *, quantum: bool) -> Iterator[tuple[int, ...]]:
    """Yield each path that the piece on `start` can take. A quantum move has one or two legs, and captures nothing."""
    piece = board[start]

    def ends_of_leg(square: int) -> list[int]:
        ends = (end for end in _squares_in_range(piece, square) if _reaches(board, piece, square, end))
        if quantum:
            return [end for end in ends if board[end] == EMPTY]
        return [end for end in ends if owner(board[end]) != owner(piece)]

    for end in ends_of_leg(start):
        yield start, end
        if quantum:
            yield from ((start, end, further) for further in ends_of_leg(end))


@cache
def _squares_in_range(piece: str, start: int) -> list[int]:
    """List the squares that a piece could move to, or capture on, if nothing stood in its way."""
    empty = EMPTY * 64
    return [
        end
        for end in range(64)
        if _reaches(empty, piece, start, end) or _reaches(_with(empty, {end: piece.swapcase()}), piece, start, end)
    ]


def _reaches(board: Placement, piece: str, start: int, end: int) -> bool:
    files, ranks = end % 8 - start % 8, end // 8 - start // 8
    distance = max(abs(files), abs(ranks))
    match piece.lower():
        case "n":
            return abs(files * ranks) == 2
        case "k":
            return distance == 1
        case "p":
            ahead, home = (ranks, 1) if piece == "P" else (-ranks, 6)
            if board[end] != EMPTY:
                return ahead == 1 and abs(files) == 1
            fits = files == 0 and (ahead == 1 or (ahead == 2 and start // 8 == home))
        case kind:
            fits = (files * ranks == 0 and kind in "rq") or (abs(files) == abs(ranks) and kind in "bq")
    return fits and distance > 0 and _is_clear(board, start, end, (end - start) // distance)


def _is_clear(board: Placement, start: int, end: int, step: int) -> bool:
    return all(board[square] == EMPTY for square in range(start + step, end, step))


def _with(board: Placement, changes: dict[int, str]) -> Placement:
    for square, piece in changes.items():
        board = board[:square] + piece + board[square + 1 :]
    return board

"""Listing the moves that can be played on a superposition of boards."""

from qhw import limits
from qhw.games.chess.board import Placement, castled, owner, paths_from
from qhw.games.chess.notation import Move
from qhw.games.chess.superposition import Branch, play, unfinished_boards
from qhw.games.rules import Illegal


def legal_moves(branches: list[Branch], number: int) -> list[Move]:
    """List what may be played as move `number`: what some unfinished board allows, in every branch still playing."""
    side = (number - 1) % 2
    by_branch = [
        {move for board in unfinished_boards([branch]) for move in _moves_on(board, side)}
        for branch in branches
        if branch.is_playing
    ]
    if not by_branch:
        return []
    moves = sorted(set.intersection(*by_branch), key=lambda move: (move.verb, move.path))
    # Trying each move is slow, and needless for few boards. A move at most doubles them, and its collapses at most
    # double those again, or four times for castling: each square is contested by the piece that lands and one other.
    if sum(len(branch.boards) for branch in branches) > limits.CHESS_BOARDS // 8:
        moves = [move for move in moves if can_play(branches, move, number)]
    return moves


def _moves_on(board: Placement, side: int) -> list[Move]:
    moves = [Move("capitulate"), Move("tie"), *castling_moves(board, side)]
    for start, piece in enumerate(board):
        if owner(piece) == side:
            moves += [Move("move", path) for path in paths_from(board, start, quantum=False)]
            moves += [Move("q", path) for path in paths_from(board, start, quantum=True)]
    return moves


def castling_moves(board: Placement, side: int) -> list[Move]:
    return [Move(f"castle {wing}") for wing in ("left", "right") if castled(board, side=side, left=wing == "left")]


def can_play(branches: list[Branch], move: Move, number: int) -> bool:
    try:
        play(branches, move, number)
    except Illegal:
        return False
    return True

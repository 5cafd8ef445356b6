"""Chess in words: its rules, and what a move did."""

from collections.abc import Sequence
from fractions import Fraction

from qhw._util.text import one_of
from qhw.games.chess.board import EMPTY, SIDES, Placement, castled, moved, piece_name, square_name
from qhw.games.chess.history import read_history
from qhw.games.chess.notation import Move

RULES_HELP = (
    "The position is a set of ordinary boards, each with a weight. A percentage is the chance that the piece is there.",
    "An ordinary move is played on every board that allows it, and the others stay as they are. A quantum move takes "
    "one piece one or two steps onto empty squares, and splits each board that allows it in half: moved and stayed.",
    "Where boards have different pieces on one square, the backend draws one of them. Boards with another piece there "
    "are dropped.",
    "Taking the king wins that board. There is no check, mate or en passant, and a pawn becomes a queen. Once every "
    "board has ended, the backend draws the winner by their weights.",
)


def explain_last_move(texts: Sequence[str]) -> str:
    """Say on what share of the boards the last move was played, what it took, and how its collapses fell."""
    move, side = read_history(texts).moves[-1], (len(texts) - 1) % 2
    if move.verb == "tie":
        return "The players agreed to a draw on every unfinished board."
    if move.verb == "capitulate":
        return f"{SIDES[side].title()} gave up every unfinished board."
    allowed = [
        (board, branch.chance * Fraction(weight, sum(branch.boards.values())))
        for branch in read_history(texts[:-1]).branches
        for (board, _), weight in branch.boards.items()
        if _allows(board, move, side)
    ]
    share = sum(chance for _, chance in allowed)
    where = "on every board" if share == 1 else f"on the boards that allowed it ({share} of the weight)"
    if not move.path:
        sentence = f"{SIDES[side].title()} castled {where}"
    else:
        start, end = move.path[0], move.path[-1]
        piece = f"The {piece_name(allowed[0][0][start])}"
        if move.verb == "q" and start == end:
            sentence = f"{piece} went from {square_name(start)} and came back, which changed nothing"
        elif move.verb == "q":
            sentence = (
                f"{piece} split {where}: half went to {square_name(end)}, and half stayed on {square_name(start)}"
            )
        else:
            sentence = f"{piece} went from {square_name(start)} to {square_name(end)} {where}"
            if taken := [(board[end], chance) for board, chance in allowed if board[end] != EMPTY]:
                sentence += f", and took the {piece_name(taken[0][0])}"
                if len(taken) < len(allowed):
                    sentence += f" where it stood there ({sum(chance for _, chance in taken)} of the weight)"
    if move.collapses:
        fell = (f"{square_name(square)} collapsed to the {piece_name(piece)}" for square, piece in move.collapses)
        sentence += f"; two pieces then shared a square, so {one_of(fell, 'and')}"
    return f"{sentence}."


def _allows(board: Placement, move: Move, side: int) -> bool:
    if move.path:
        return moved(board, move.path, side=side, may_capture=move.verb == "move") is not None
    return castled(board, side=side, left=move.verb == "castle left") is not None

"""Working out which move was meant. Algebraic notation needs the boards, so a move is read as it is played."""

import re
from collections.abc import Sequence

from qhw._util.text import one_of
from qhw.games.chess.board import KINDS, SIDES, Placement, moved, owner, square_name
from qhw.games.chess.notation import Move, Pattern, WrittenMove
from qhw.games.position import Illegal


def resolve(written: WrittenMove, boards: list[Placement], *, side: int) -> Move:
    """Work out the squares of a written move from the boards that it is played on."""
    if isinstance(written.meaning, Move):
        move = written.meaning
        _refuse_ambiguous_spelling(written.text, move, boards, side)
    else:
        move = _only_match(written.text, written.meaning, boards, side)
    if written.promotes and not _is_promotion(move, boards, side):
        raise Illegal("only a pawn that reaches the last rank is promoted, and it always becomes a queen")
    return move._replace(collapses=written.collapses)


def _refuse_ambiguous_spelling(text: str, move: Move, boards: list[Placement], side: int) -> None:
    """Refuse two spellings that a chess player would understand differently from qhw: "Qd1-d3" and "e4 e5"."""
    if len(move.path) != 2:
        return
    start, end = map(square_name, move.path)
    pieces = {board[move.path[0]] for board in boards if owner(board[move.path[0]]) == side}
    if re.match(r"\s*q[a-h]", text, re.IGNORECASE) and pieces & {"Q", "q"}:
        raise Illegal(
            f'a queen stands on {start}, so the Q could mean "queen" or "quantum"',
            advice=f': write "{start}{end}" for the ordinary move, or "q {start}{end}" for the quantum one',
        )
    if text == f"{start} {end}" and not pieces:
        raise Illegal(
            f"it is {SIDES[side]}'s move, and no unfinished board has a {SIDES[side]} piece on {start}",
            advice=f'; if these are two moves, put their number before them, as in "1. {text}"',
        )


def _only_match(text: str, patterns: Sequence[Pattern], boards: list[Placement], side: int) -> Move:
    matches = [move for pattern in patterns for move in _matches(pattern, boards, side)]
    if len(matches) > 1:
        raise Illegal(f"it fits several moves; write {_spellings(matches)}")
    pattern = patterns[0]
    if not matches:
        raise Illegal(_why_none(text, pattern, boards, side))
    if pattern.captures and not any(owner(board[pattern.end]) == 1 - side for board in boards):
        raise Illegal(f"there is nothing to take on {square_name(pattern.end)}; write {_spellings(matches)}")
    return matches[0]


def _matches(pattern: Pattern, boards: list[Placement], side: int) -> list[Move]:
    """List the moves that fit the pattern on at least one board."""
    return [
        Move(pattern.verb, (start, pattern.end))
        for start in pattern.starts
        if any(
            moved(board, (start, pattern.end), side=side, may_capture=pattern.verb == "move")
            for board in boards
            if pattern.piece in ("", board[start].lower())
        )
    ]


def _why_none(text: str, pattern: Pattern, boards: list[Placement], side: int) -> str:
    if pattern.verb == "q" and _matches(pattern._replace(verb="move"), boards, side):
        return "a quantum move goes onto empty squares only, and cannot capture"
    piece = f"{SIDES[side]} {KINDS.get(pattern.piece, 'piece')}"
    if len(pattern.starts) == 1:
        piece += f" on {square_name(pattern.starts[0])}"
    elif len(pattern.starts) < 64:
        piece += f" between {square_name(pattern.starts[0])} and {square_name(pattern.starts[-1])}"
    reason = f"no {piece} can get to {square_name(pattern.end)} on any unfinished board"
    if text.startswith("b") and _matches(pattern._replace(piece="b", starts=tuple(range(64))), boards, side):
        reason += "; a bishop's move starts with a capital B"
    return reason


def _is_promotion(move: Move, boards: list[Placement], side: int) -> bool:
    if not move.path or move.path[-1] // 8 not in (0, 7):
        return False
    return any(board[move.path[0]] == "Pp"[side] for board in boards)


def _spellings(moves: Sequence[Move]) -> str:
    return one_of(f'"{move.text()}"' for move in moves)

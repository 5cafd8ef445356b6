"""Chess in words: what a move did, and why a hint recommends one."""

from collections.abc import Mapping
from fractions import Fraction

from qhw._util.text import one_of, percent
from qhw.games.chess.board import EMPTY, KINDS, SIDES, Placement, piece_name, square_name
from qhw.games.chess.notation import Move
from qhw.games.chess.search import steps
from qhw.games.chess.superposition import board_after
from qhw.games.compiled import UNFINISHED

Weights = Mapping[tuple[Placement, str], Fraction]
PAWNS = {"p": 1, "n": 3, "b": 3, "r": 5, "q": 9, "k": 0}


def explain_move(weights: Weights, move: Move, side: int) -> str:
    """Say on what share of these boards a move was played, what came of it, and how its collapses fell."""
    if move.verb == "tie":
        return "The players agreed to a draw on every unfinished board."
    if move.verb == "capitulate":
        return f"{SIDES[side].title()} gave up every unfinished board."
    allowed = [(board, chance) for (board, _), chance in weights.items() if board_after(board, move, side)]
    share = sum(chance for _, chance in allowed)
    where = f" on the boards that allowed it ({share} of the weight)" if share < 1 else ""
    if not move.path:
        sentence = f"{SIDES[side].title()} castled{where}"
    else:
        start, end = move.path[0], move.path[-1]
        piece, here, there = f"The {piece_name(allowed[0][0][start])}", square_name(start), square_name(end)
        if start == end:
            return f"{piece} went from {here} and came back, which changed nothing."
        if move.verb == "q":
            sentence = f"{piece} split{where}: half went to {there}, and half stayed on {here}"
        else:
            sentence = f"{piece} went from {here} to {there}{where}"
        sentence += _gains(weights, allowed, move, side)
    if move.collapses:
        fell = (f"{square_name(square)} collapsed to the {piece_name(piece)}" for square, piece in move.collapses)
        sentence += f"; two pieces then shared a square, so {one_of(fell, 'and')}"
    return f"{sentence}."


def explain_lost_results(before: Weights, after: Weights) -> str:
    """A collapse also drops boards on which the game was over, which no player expects."""
    sentences = []
    for side in SIDES:
        had, has = (sum(part for (_, result), part in each.items() if result == side) for each in (before, after))
        if has < had:
            sentences.append(f" That dropped boards that {side.title()} had won, from {had} of the weight to {has}.")
    return "".join(sentences)


def _gains(weights: Weights, allowed: list[tuple[Placement, Fraction]], move: Move, side: int) -> str:
    """Tell of a capture and a promotion. A collapse that goes against the piece drops the boards that had them."""
    first, end = allowed[0][0], move.path[-1]
    arrives = (board_after(first, move, side) or first)[end]
    rivals = {board[end] for board, _ in weights if move.verb == "q" or not board_after(board, move, side)}
    stands = dict(move.collapses).get(end) == arrives or rivals <= {EMPTY, arrives}
    gains = []
    if taken := [(board[end], chance) for board, chance in allowed if board[end] != EMPTY]:
        gains.append(f"{'took' if stands else 'take'} the {piece_name(taken[0][0])}")
        if stands and len(taken) < len(allowed):
            gains[0] += f" on the boards where it stood there ({sum(chance for _, chance in taken)} of the weight)"
    if arrives != first[move.path[0]]:
        gains.append(f"{'was' if stands else 'be'} promoted to a queen")
    return f", and {'' if stands else 'tried to '}{one_of(gains, 'and')}" if gains else ""


def justify(weights: Weights, move: Move, side: int) -> str:
    """Say what a move gains, on the heaviest unfinished board on which it can be played."""
    playing = {board: weight for (board, result), weight in weights.items() if result == UNFINISHED}
    after = {board: new for board in playing if (new := board_after(board, move, side))}
    if not move.path:
        return "It shelters your king, and brings a rook into play." if move.kind == "castle" else "No move is left."
    board = max(after, key=playing.__getitem__)
    start, end = move.path[0], move.path[-1]
    piece, gains = KINDS[board[start].lower()], []
    if victims := [each for each in after if each[end] != EMPTY]:
        share = sum(playing[each] for each in victims) / sum(playing.values())
        gains.append(f"takes the {piece_name(victims[0][end])} on {square_name(end)}")
        gains[0] += f" on {percent(float(share))} of the boards" if share < 1 else ""
    if after[board][end] != board[start]:
        gains.append("promotes your pawn to a queen")
    attacked, still = (_attacked(each, by=1 - side) for each in (board, after[board]))
    if "Kk"[side] in attacked.values() and "Kk"[side] not in still.values():
        gains.append("saves your king from being taken" + (" on half of the boards" if move.verb == "q" else ""))
    elif start in attacked and end not in still:
        gains.append(f"moves your {piece} out of attack")
    fresh = _attacked(after[board], by=side).items() - _attacked(board, by=side).items()
    if fresh:
        square, prey = max(sorted(fresh), key=lambda each: PAWNS[each[1].lower()] or 10)
        gains.append(f"attacks the {piece_name(prey)} on {square_name(square)}")
    if gains:
        return f"It {one_of(gains, 'and')}."
    before, now = (len(steps(each, side)) for each in (board, after[board]))
    if now > before:
        return f"It gives your pieces more room: they have {now} moves after it, and {before} now."
    return f"It is a quiet {piece} move, and the computer finds nothing better in the next few moves."


def _attacked(board: Placement, *, by: int) -> dict[int, str]:
    return {end: board[end] for _, end in steps(board, by, only_captures=True)}

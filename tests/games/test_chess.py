"""Superpositions and collapses against a plain reference, which borrows only how a piece moves on one board."""

from collections import Counter
from fractions import Fraction
from random import Random

import pytest

import qhw
from qhw.games.chess.board import START, moved, owner, piece_name, square_name, to_fen
from tests.support import assert_fits, chess

SIDES = "white", "black"


def after_move(boards, path, side, quantum):
    """None if no unfinished board allows it."""
    after, playable = Counter(), False
    for (board, result), weight in boards.items():
        new = moved(board, path, side=side, may_capture=not quantum)
        playable |= bool(new) and result == "unfinished"
        won = SIDES[side] if result == "unfinished" and board[path[-1]] in "Kk" else result
        share = 0 if new is None else Fraction(1, 1 + quantum)
        after[new, won] += weight * share
        after[board, result] += weight * (1 - share)
    return +after if playable else None


def contested_squares(boards):
    return [square for square, pieces in enumerate(zip(*boards, strict=True)) if len(set(pieces)) > 1]


def collapses(boards):
    """Each way that the conflicts can fall: its chance, its boards, and how it is recorded."""
    for square in contested_squares([board for board, _ in boards]):
        pieces = Counter()
        for (board, _), weight in boards.items():
            if board[square] != ".":
                pieces[board[square]] += weight
        if len(pieces) > 1:
            for piece, weight in pieces.items():
                left = {entry: each for entry, each in boards.items() if entry[0][square] in (piece, ".")}
                for chance, rest, record in collapses(left):
                    yield (
                        chance * weight / pieces.total(),
                        rest,
                        [f"{square_name(square)} {piece_name(piece)}", *record],
                    )
            return
    total = sum(boards.values())
    yield 1, {entry: weight / total for entry, weight in boards.items()}, []


def random_game(rng):
    """Moves go to contested squares where they can, so that collapses pile up. No branch is ever merged."""
    branches, moves = [(Fraction(1), {(START, "unfinished"): Fraction(1)})], []
    while len(moves) < 12 and sum(len(boards) for _, boards in branches) < 40:
        side, quantum = len(moves) % 2, rng.random() < 0.5
        every = [board for _, boards in branches for board, _ in boards]
        contested = contested_squares(every)
        own = [[square for square in range(64) if owner(board[square]) == side] for board in every]
        for attempt in range(750):
            end = rng.choice(contested if contested and attempt < 375 else range(64))
            path = [rng.choice(own[attempt % len(every)]), end]
            if quantum and attempt % 2:
                path.insert(1, rng.randrange(64))
            if moved(every[attempt % len(every)], path, side=side, may_capture=not quantum):
                played = [after_move(boards, path, side, quantum) for _, boards in branches]
                if all(played):
                    break
        else:
            break
        ways = [
            (chance * share, rest, ", ".join(record))
            for (chance, _), boards in zip(branches, played, strict=True)
            for share, rest, record in collapses(boards)
        ]
        record = rng.choice(ways)[2] if rng.random() < 0.25 else ""
        branches = [(chance, rest) for chance, rest, fell in ways if record in ("", fell)]
        move = ("q " if quantum else "") + "".join(map(square_name, path))
        moves.append(f"{move} = {record}" if record else move)
    boards, verdicts, total = Counter(), Counter(), sum(chance for chance, _ in branches)
    for chance, weights in branches:
        for (board, result), weight in weights.items():
            boards[to_fen(board)] += chance * weight / total
            verdicts[result] += chance * weight / total
    return chess(*moves), boards, verdicts


def test_random_games_agree_with_the_reference():
    cases = [random_game(Random(seed)) for seed in range(150)]
    for (game, boards, verdicts), exact in zip(cases, qhw.exact([game for game, _, _ in cases]), strict=True):
        assert (exact.boards, exact.verdicts) == (boards, verdicts), game


def test_branches_that_a_later_collapse_makes_alike_add_up():
    game = chess("q e2e3", "b7b6", "q f1e2", "q c8b7a6", "f1a6", "c8a6")
    (exact,) = qhw.exact(game)
    assert exact.verdicts == {"unfinished": 1}
    assert exact.boards["rn1qkbnr/p1pppppp/bp6/8/8/4P3/PPPP1PPP/RNBQK1NR"] == Fraction(17, 108)
    assert_fits(qhw.run(game, seed=1).games[0].boards, exact.boards)


@pytest.mark.parametrize(
    ("moves", "said"),
    [
        (["g1f3", "a7a6", "e2e3", "a6a5", "f1e2", "a5a4", "e1g1"], 'write "castle right"'),
        (["b7a8q"], "always becomes a queen"),
        (["q e2e4", "q g8h6f5", "e4f5 = f5 black queen"], "f5 can fall to the black knight or the white pawn"),
        (["e2e4 = e4 white pawn"], "no collapse on e4"),
    ],
)
def test_a_refusal_says_what_would_do(moves, said):
    with pytest.raises(qhw.InputError, match=said):
        qhw.check(chess(*moves))

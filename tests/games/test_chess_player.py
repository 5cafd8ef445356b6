"""Chess's computer player."""

from fractions import Fraction
from random import Random

import pytest

import qhw
from qhw.games.chess import search
from qhw.games.chess.board import from_fen, owner, paths_from
from qhw.games.chess.notation import Move
from qhw.games.chess.position import ChessPosition
from qhw.games.chess.strategies import _WORK, STRATEGIES
from qhw.games.chess.superposition import Branch
from qhw.games.compiled import UNFINISHED
from tests.support import chess_position


def best(boards, *, side=0, seed=0):
    branch = Branch({(from_fen(fen), UNFINISHED): weight for fen, weight in boards.items()}, Fraction(1), {})
    return STRATEGIES["search"](ChessPosition([branch], (Move("tie"),) * side), Random(seed))


def any_move(position, rng):
    """Quantum moves too, while the boards are few."""
    if len(position.branches[0].boards) > 8:
        return STRATEGIES["random"](position, rng)
    return rng.choice([move for move in position.legal_moves() if move not in ("tie", "capitulate")])


def play_out(players, rng, *, moves=200):
    """Return the last branch. Collapses fall by their exact chances."""
    position = ChessPosition()
    while len(position.moves) < moves and not position.verdict():
        position = position.after(players[position.side](position, rng), None)
        (way,) = rng.choices(position.branches, [way.chance for way in position.branches])
        position = ChessPosition([way._replace(chance=Fraction(1))], position.moves)
    return position.branches[0]


def test_the_search_generates_the_moves_that_the_rules_allow():
    for seed in range(30):
        for board, _ in play_out([STRATEGIES["random"]] * 2, Random(seed), moves=5 * seed).boards:
            for side in (0, 1):
                starts = [start for start in range(64) if owner(board[start]) == side]
                allowed = sorted(path for start in starts for path in paths_from(board, start, quantum=False))
                assert sorted(search.steps(board, side)) == allowed
                captures = [path for path in allowed if board[path[1]] != "."]
                assert sorted(search.steps(board, side, only_captures=True)) == captures


@pytest.mark.parametrize(
    ("boards", "move"),
    [
        ({"k7/8/8/8/8/8/8/R2q3K": 1}, "a1a8"),  # the king before the queen
        ({"r3k3/8/8/3N4/8/8/8/7K": 1}, "d5c7"),  # a fork
        ({"6k1/5ppp/8/8/8/8/5PPP/R5K1": 1}, "a1a8"),  # mate
        ({"7k/8/8/q7/8/8/8/R6K": 3, "7k/8/8/8/8/8/7K/R2q4": 1}, "a1a5"),  # the heavier board
        ({"7k/8/8/q7/8/8/8/R6K": 1, "7k/8/8/8/8/8/7K/R2q4": 3}, "a1d1"),
    ],
)
def test_it_finds_the_plain_move(boards, move):
    assert best(boards) == move


def test_it_leaves_a_guarded_pawn_alone():
    assert best({"7k/8/2p5/3p4/8/8/8/3Q3K": 1}) != "d1d5"


def test_a_mated_king_flees_by_a_quantum_move():
    assert best({"6k1/8/8/8/8/8/6PP/r6K": 1}) == "q h1g1f2"


@pytest.mark.parametrize("opponent", [STRATEGIES["random"], any_move])
@pytest.mark.parametrize("side", [0, 1])
def test_it_beats_a_random_mover(opponent, side, monkeypatch):
    monkeypatch.setattr("qhw.games.chess.strategies._WORK", 1000)
    players = [opponent, opponent]
    players[side] = STRATEGIES["search"]
    boards = play_out(players, Random(side)).boards
    won = sum(weight for (_, result), weight in boards.items() if result == ("white", "black")[side])
    assert won > 0.9 * sum(boards.values())


def test_its_work_is_bounded_at_the_limit_on_boards(monkeypatch):
    moves = [f"q {file}{ranks[0]}{file}{ranks[1]}" for file in "abcde" for ranks in ("24", "75")]
    position = chess_position(moves)
    assert len(position.branches[0].boards) == 1024
    generated, steps = [], search.steps
    monkeypatch.setattr(search, "steps", lambda *args, **options: generated.append(1) or steps(*args, **options))
    move = STRATEGIES["search"](position, Random(1))
    assert 0 < len(generated) <= _WORK
    assert not move.startswith("q")
    assert position.after(move, None)


def test_a_seed_repeats_and_a_hint_is_its_move():
    game = qhw.Game("chess", moves=["e2e4", "d7d5", "d1g4"])
    assert game.hint() == "c8g4"
    start = qhw.Game("chess")
    assert start.hint("search", Random(3)) == start.hint("search", Random(3))


@pytest.mark.parametrize(
    ("flags", "answers"), [([], False), (["--computer", "black"], True), (["--strategy", "search"], True)]
)
def test_it_plays_only_when_asked(cli, typing, flags, answers):
    typing("e2e4", "quit")
    assert ("black (computer): " in cli("play", "--rules", "chess", *flags, code=3).out) == answers

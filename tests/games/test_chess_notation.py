"""Chess as its players write it."""

from pathlib import Path

import pytest

import qhw
from qhw.app.loading import load
from qhw.games import rules_named
from qhw.games.chess.history import read_history
from qhw.games.rules import Options
from qhw.program.parts import Game
from tests.support import chess

PAWN_AND_BISHOP = "e2e4,g8f6,d2d3,f6d5,c1d2,d5c3"  # both can take on c3
ABOUT_TO_PROMOTE = "a2a4,b7b5,a4b5,h7h6,b5b6,h6h5,b6a7,h5h4"


def program(game):
    (only,) = load([game], Options()).accepted(skip_invalid=False)
    return only


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[1. d2d4, e7e5, d4xe5, Nb8-c6, Nf3]", "d2d4,e7e5,d4e5,b8c6,g1f3"),
        ("1. e4 e5 2. Nf3", "e2e4,e7e5,g1f3"),
        ("[1.e4!, 1...e5?!, 2. ♘f3, '2…', nc6]", "e2e4,e7e5,g1f3,b8c6"),
        ("|\n  1) e2-e4 e7 - e5\n  2 Ng1-f3 {main line} Nc6 # so far\n", "e2e4,e7e5,g1f3,b8c6"),
        ("|\n  1. e4 e5 2. Qh5 Nc6 3. Qxf7# Kxf7\n", "e2e4,e7e5,d1h5,b8c6,h5f7,e8f7"),
        ("|\n  e2e4#first\n  e7 e5# second\n", "e2e4,e7e5"),
        ("e2e4 e7e5, q g1f3 q g8h6f5", "e2e4,e7e5,q g1f3,q g8h6f5"),
        ("1. e4 d5 2. exd5 Qd8xd5 3. Bb5+ c6 4. Nf3 a6 5. O-O", "e2e4,d7d5,e4d5,d8d5,f1b5,c7c6,g1f3,a7a6,O-O"),
        ("1. d4 a6 2. Nf3 a5 3. Nbd2", "d2d4,a7a6,g1f3,a6a5,b1d2"),
        ("1. q e4 q Nf6 2. Qe2", "q e2e4,q g8f6,d1e2"),
        ("1. q e2e4 q g8h6f5 2. exf5 = f5 black knight a6", "q e2e4,q g8h6f5,e4f5 = f5 black knight,a7a6"),
        (f"[{PAWN_AND_BISHOP}, bxc3]", f"{PAWN_AND_BISHOP},b2c3"),
        (f"[{PAWN_AND_BISHOP}, Bxc3]", f"{PAWN_AND_BISHOP},d2c3"),
        (f"[{PAWN_AND_BISHOP}, B2xC3]", f"{PAWN_AND_BISHOP},b2c3"),
        *(
            (f"[{ABOUT_TO_PROMOTE}, {move}]", f"{ABOUT_TO_PROMOTE},a7b8")
            for move in ("axb8=Q+", "a7b8q", "5. axb8 = Q")
        ),
        ("[E2 E4, Qe7-e5, d1-e2, 'q:d8e7', Q E2E3]", "e2e4,q e7e5,d1e2,q d8e7,q e2e3"),
    ],
)
def test_notation_means_the_same_as_squares(write, written, meant):
    assert program(write(f"rules: chess\nmoves: {written}")).content == program(chess(*meant.split(","))).content


@pytest.mark.parametrize(
    ("moves", "said"),
    [
        *(
            (f"d2d4,d7d5,{move}", 'write "d1d3" for the ordinary move, or "q d1d3" for the quantum one')
            for move in ("Qd1-d3", "qd1d3", "2. Qd1-d3+")
        ),
        ("1. d4 a6 2. Nf3 a5 3. Nd2", 'move 5, "Nd2": it fits several moves; write "b1d2" or "f3d2"'),
        ("q e2e3,a6,e4", 'write "e2e4" or "e3e4"'),
        (f"{PAWN_AND_BISHOP},BXC3", 'write "d2c3" or "b2c3"'),
        ("d4,d5,Qd3,a6,qe3", 'write "d3e3" or "q e2e3"'),
        ("e4,e5,bc4", "capital B"),
        ("Bg1-f3", "no white bishop on g1 can get to f3"),
        ("Nxf3", "nothing to take on f3"),
        ("e4 e5", 'as in "1. e4 e5"'),
        ("e4=Q", "only a pawn that reaches the last rank"),
        (f"{ABOUT_TO_PROMOTE},axb8=N", "always becomes a queen, so leave the piece out"),
        ("1. e4 e5 1-0", "a result is not a move"),
        ("1. e4 e5 (1... c5) 2. Nf3", "a move is written"),
        ("pawn to king four", 'move 1, "pawn to king four": a move is written'),
    ],
)
def test_what_could_be_misread_is_refused(moves, said):
    with pytest.raises(qhw.InputError) as refusal:
        qhw.check(chess(*moves.split(",")))
    assert said in str(refusal.value)


def test_a_stored_queens_move_keeps_the_kind_that_it_ran_as():
    stored = Game("chess", "old", "old.yaml", {}, ("d2-d4", "d7-d5", "Qd1-d3"))
    assert rules_named("chess").move_kinds(stored) == ["move", "move", "quantum move"]


def test_the_prompt_takes_notation_and_saves_squares(cli, typing):
    typing("1. d4", "1... d5", "Qd1-d3", "Nf3 Nf6", "Nf3!")
    said = cli("play", "live.yaml", "--rules", "chess", code=3).err
    assert '"q d1d3"' in said
    assert "one move at a time" in said
    assert Path("live.yaml").read_text().endswith("  - d2d4\n  - d7d5\n  - g1f3\n")


def test_short_notation_follows_a_recorded_collapse():
    moves = read_history(["q e2e4", "q g8h6f5", "exf5 = f5 black knight", "Nd4"]).moves
    assert moves[-1].text() == "f5d4"

"""Chess as its players write it."""

from pathlib import Path

import pytest

import qhw
from qhw.app.loading import load
from qhw.games import rules_named
from qhw.games.compiled import Options
from qhw.program.parts import Game
from tests.support import chess, chess_position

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
        ("|\n  1. f3 {[%eval #-1]} e6 {over\n  two lines} 2. g4$4 Qh4#\n", "f2f3,e7e6,g2g4,d8h4"),
        ("|\n  1. d4 (1. e4 (1. c4 {a ) here}\n  c5) e5) 1... e5 # :(\n  2. dxe5\n", "d2d4,e7e5,d4e5"),
        ("|\n  1. Nf3 Nf6 2. {next line}\n\n  d4 d5\n", "g1f3,g8f6,d2d4,d7d5"),
        ("|\n  1. e4 ; d4 was safer\n  1... e5; 2. Nf3; Nc6\n", "e2e4,e7e5,g1f3,b8c6"),
        ('|\n  [Event "Pasted"]\n\n  1. e4 e5 1-0\n', "e2e4,e7e5"),
        ("['1. e4 e5 (1... c5) 2. Nf3']", "e2e4,e7e5,g1f3"),
        ("['1. e4 e5 2. Qh5 Nc6 3. Qxf7 # Kxf7']", "e2e4,e7e5,d1h5,b8c6,h5f7,e8f7"),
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
        ("1. e4 e5 (1... c5 2. Nf3", "a move is written"),
        ("pawn to king four", 'move 1, "pawn to king four": that is no move: a move is written'),
    ],
)
def test_what_could_be_misread_is_refused(moves, said):
    with pytest.raises(qhw.InputError) as refusal:
        qhw.check(chess(*moves.split(",")))
    assert said in str(refusal.value)


PGN = """% an escaped line
[Event "The \\"Open\\" (1-0) {A}"]
[Site "?"]
[Result "1-0"]

{Before the moves} 1.e4 $1 c6 (1...e5 2.Nf3 (2.f4 {0-1}) 2...Nc6) 2.
d4 d5 ; 3. Nc3 {is the main line
3. e5 1-0

[Event "No result"]
1. d4 d5
[FEN "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"]
1. Nf3 1/2-1/2
1. c4 *
"""


@pytest.mark.parametrize("name", ["games.pgn", "games.txt"])
def test_a_pgn_file_gives_each_games_main_line(write, name):
    programs = load([write(PGN, name)], Options()).accepted(skip_invalid=False)
    meant = ["e2e4,c7c6,d2d4,d7d5,e4e5", "d2d4,d7d5", "g1f3", "c2c4"]
    assert [each.content for each in programs] == [program(chess(*moves.split(","))).content for moves in meant]
    assert programs[0].game.settings == {"tags": {"event": 'The "Open" (1-0) {A}', "result": "1-0"}}


@pytest.mark.parametrize(
    ("score", "said"),
    [
        ('[FEN "8/8/8/8/8/8/4P3/K6k w - - 0 1"]\n1. e4 *', ":2: its FEN header"),
        ('[Variant "Atomic"]\n1. e4 *', ':2: this is a game of "Atomic"'),
        ("1. e4 {oops e5 2. Nf3 *", ":2: a comment's { is never closed"),
        ('1. e4 (1. d4 e5 *\n[Event "Next"]\n1. e4 *', ":2: a variation's ( is never closed"),
        ('[Event "A"]\n\n1. e4 {a\nb} (1. d4\nd5) e5\n2. Ke3 *', ':7: move 3, "Ke3"'),
    ],
)
def test_a_bad_game_in_a_pgn_file_is_named_by_its_line(write, score, said):
    loaded = load([write(f"1. a3 *\n{score}", "games.pgn")], Options())
    assert loaded.programs[0].game.moves == ("a3",)
    assert loaded.faults[0].startswith(f"games.pgn{said}")


@pytest.mark.parametrize(
    "moves", ["1. e4 e5 ; the usual\n  2. Nf3", "e2e4; e7e5; castel left", '|\n  [Site "A"]\n  1. e4 *\n  1. d4 *']
)
def test_moves_are_never_dropped_as_a_comment(write, moves):
    with pytest.raises(qhw.InputError):
        qhw.check(write(f"rules: chess\nmoves: {moves}"))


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
    moves = chess_position(["q e2e4", "q g8h6f5", "exf5 = f5 black knight", "Nd4"]).moves
    assert moves[-1].text() == "f5d4"

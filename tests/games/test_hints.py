"""Hints, the reasons for refused clicks, and those for endings."""

from pathlib import Path
from random import Random

import pytest

import qhw
from qhw.games import history_of
from qhw.games.hints import suggest
from qhw.games.position import Illegal
from qhw.live.view import GameView, hint_for
from qhw.program.parts import Game

CARDS = ["pair a", "zero", "pair a", "one"]
DISAGREEMENTS = [move for cards in ("1 2", "1 4", "2 3", "2 4", "3 4") for move in (f"look {cards} mark = +-", "pass")]
ONE_SQUARE_LEFT = [f"measure {square} = {mark}" for square, mark in zip("12456789", "xxooxxoo", strict=True)]


def game_of(rules, *moves, **keys):
    return Game(rules, "game", "", keys | ({"finish": False} if rules in ("q3t", "qic-qac-qoe") else {}), moves)


@pytest.mark.parametrize(
    ("game", "move"),
    [
        (game_of("q3t", "h 1", "measure 9 = black", "h 2", "cnot 7 9", hadamard=True), "h 3"),
        (game_of("q3t", "h 7", "h 25", "h 8", "h 21", hadamard=True, size=5, line=3), "h 6"),
        (game_of("qic-qac-qoe", "zh 3", "swap 1 2", *ONE_SQUARE_LEFT), "measure 3"),
        (game_of("chess", "e2e4", "f7f6", "d1h5", "q a7a6"), "h5e8"),
        (game_of("epr", *DISAGREEMENTS, "look 1 3 number = 00", cards=CARDS), "answer"),
        (game_of("five-coins", "reveal 1 = 0", "reveal 2 = 1", "reveal 3 = 0", "reveal 5 = 1"), "reveal 4"),
    ],
)
def test_a_hint_takes_a_sure_win(five_coins, game, move):
    view = GameView(game, seat=history_of(game).to_move)
    assert hint_for(view) == (move, "It wins the game at once, and leaves nothing to luck.")
    assert view.hint() == move


def test_no_hint_in_random_games_with_hadamards_misses_a_win_or_claims_a_false_one():
    wins = 0
    for seed in range(8):
        rng, history = Random(seed), history_of(game_of("q3t", hadamard=True))
        while history.to_move:
            ways = {
                move: [history.after(f"{move} = {bit}") for bit in "01"] if "measure" in move else [history.after(move)]
                for move in history.legal_moves()
            }
            sure = [move for move in ways if all(way.verdict == history.to_move for way in ways[move])]
            assert [move for move in ways if history.rules.chance_to_win(history, move) == 1] == sure
            if sure:
                wins += 1
                assert suggest(history, rng).move in sure
            history = rng.choice(rng.choice([ways[move] for move in ways if "cnot" not in move or rng.random() < 0.2]))
    assert wins > 3


def test_hidden_phases_change_no_hint_and_no_move_of_the_computer():
    games = [game_of("q3t", "h 1", "h 9", "h 2", "h 5", hadamard=True, phases=f"++{sign}+-+++-") for sign in "+-"]
    one, other = (hint_for(GameView(game, hidden=["phases"], seat="white")) for game in games)
    assert one == other
    assert "leaves nothing to luck" not in one.why
    histories = [history_of(game, ["phases"]) for game in games]
    assert [each.rules.chance_to_win(each, "h 3") for each in histories] == [0.5, 0.5]
    for seed in range(4):
        assert len({each.rules.computer_move(each, "lookahead", Random(seed)) for each in histories}) == 1


@pytest.mark.parametrize(
    ("game", "reason"),
    [
        (game_of("q3t", "h 1", "h 9", "h 2", hadamard=True), 'White could win with "h 5", and it stops that'),
        (game_of("qic-qac-qoe"), "sure to show X. If all were then measured, your chance goes from 39.8% to 58.2%"),
        (game_of("chess", "e2e4", "d7d5", "d1g4"), "It takes the white queen on g4"),
        (game_of("epr", cards=CARDS), "a pair with a chance of 16.7%"),
        (game_of("five-coins"), 'The strategy "hasty" would play it. Reveal any coin'),
    ],
)
def test_a_hint_gives_its_reason(five_coins, game, reason):
    assert reason in hint_for(GameView(game, seat=history_of(game).to_move)).why


def test_a_hint_for_a_game_of_ones_own_does_not_hand_the_other_side_a_win(five_coins):
    """Heads has two coins, and coin 4 is sure to be the third, unless Tails plays a trick on it."""
    history = history_of(game_of("five-coins", "reveal 1 = 0", "reveal 2 = 1", "reveal 3 = 0"))
    for seed in range(3):
        move, why = suggest(history, Random(seed))
        assert move in ("spin 4", "tilt 4", "link 5 4")
        assert "heads could win" in why


def test_a_game_that_follows_its_hints_comes_to_an_end():
    game = qhw.Game(hadamard=True, size=2, seed=3)
    while game.to_move:
        assert len(game.moves) < 100
        game.play(game.hint())


@pytest.mark.parametrize(
    ("game", "clicks", "reason"),
    [
        (game_of("q3t"), ["cnot"], "every square is grey"),
        (game_of("q3t", "measure 5 = white"), ["cnot", "5"], "the control must be grey, but square 5"),
        (game_of("q3t"), ["measure", "99"], 'there is no square "99"'),
        (game_of("qic-qac-qoe", "measure 2 = x"), ["swap", "2"], "square 2 has been locked since move 1"),
        (game_of("chess"), ["move", "f1", "c4"], "another piece is in the way"),
        (game_of("chess"), ["move", "d1", "d2"], "a piece of its own side stands there"),
        (game_of("chess"), ["move", "e2", "d3"], "captures one square diagonally"),
        (game_of("chess", "e2e4", "d7d5"), ["q", "e4", "d5"], "a quantum move goes onto empty squares only"),
        (game_of("chess"), ["move", "e5"], "no unfinished board has a white piece on e5"),
        (game_of("epr", cards=CARDS), ["number", "1"], "choose two cards first"),
        (game_of("five-coins", "reveal 1 = 0"), ["link", "1"], "coin 1 has been revealed"),
        (game_of("five-coins", tricks=0), ["spin"], "heads has no trick left"),
    ],
)
def test_a_click_that_is_not_legal_is_explained(five_coins, game, clicks, reason):
    try:
        said = history_of(game).position.why_not_clicks(clicks[0], clicks[1:])
    except Illegal as fault:
        said = fault.cause
    assert reason in said


@pytest.mark.parametrize(
    ("game", "ending"),
    [
        (game_of("q3t", *(f"measure {s} = black" for s in "23471")), "Black wins. Black has 2 lines: 1-2-3 and 1-4-7."),
        (
            game_of("qic-qac-qoe", *ONE_SQUARE_LEFT, "measure 3 = o"),
            "A draw. Every square has been read. Neither side has a line.",
        ),
        (
            game_of("chess", "e2e4", "f7f6", "d1h5", "q a7a6", "h5e8"),
            "White wins. The black king was taken on every board.",
        ),
        (game_of("chess", "capitulate"), "Black wins. White gave up."),
        (game_of("chess", resigned="black"), "White wins. Black resigned."),
    ],
)
def test_a_game_ends_on_its_reason(game, ending):
    assert history_of(game).ending() == [ending]


def test_a_seat_that_wins_after_its_player_resigned_is_a_stand_ins_win(cli):
    game = {
        "rules": "epr",
        "players": 3,
        "cards": CARDS,
        "resigned": ["player 1"],
        "moves": ["look 1 3 mark = ++", "answer"],
    }
    history = history_of(game_of("epr", *game["moves"], players=3, cards=CARDS, resigned=game["resigned"]))
    assert history.verdict == "player 1"
    assert history.ending()[0].startswith("Player 1's stand-in wins. ")
    assert history.why_over().endswith("Player 1 had resigned, so the win is a stand-in's.")
    assert history.view().lines[0] == "Player 1's stand-in took the last pair, and wins."
    assert "stand-in" in history.explain()
    qhw.run([game | {"name": "one"}, game | {"name": "two"}], shots=5)
    cli("report", "latest", "--out", "r.html", "--each-game", "pages")
    assert "stand-in wins (2 games)" in Path("r.html").read_text()
    assert "stand-in wins." in Path("pages/one.html").read_text()

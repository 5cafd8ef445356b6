"""What the page is told of a position."""

import json

import pytest

import qhw
from qhw.live.view import GameView
from qhw.program.parts import Game
from qhw.serve.offers import describe_offers
from qhw.serve.positions import describe_position


def described(rules, moves, *, seat=None, hidden=(), waiting=False, **keys):
    if rules in ("q3t", "qic-qac-qoe"):
        keys["finish"] = False
    view = GameView(Game(rules, "game", "", keys, tuple(moves)), hidden=hidden, seat=seat, waiting=waiting)
    return json.loads(json.dumps(describe_position(view._history)))


def test_every_variant_on_the_first_page_can_be_played():
    assert [game["rules"] for game in describe_offers()] == ["q3t", "qic-qac-qoe", "epr", "chess"]
    for game in describe_offers():
        for settings in [variant["settings"] for variant in game["variants"]] or [{}]:
            view = qhw.Game(game["rules"], seed=1, **settings).view()
            assert [each["move"] for each in describe_position(view._history)["legal"]] == view.legal_moves() != []


@pytest.mark.parametrize(("colour", "relation"), [("white", "alike"), ("black", "opposite")])
def test_entangled_squares_are_linked(colour, relation):
    position = described("q3t", [f"measure 5 = {colour}", "cnot 1 5", "measure 9 = black"])
    (group,) = position["board"]["groups"]
    assert group == {"members": ["1", "5"], "entangled": True, "links": [{"ends": ["1", "5"], "relation": relation}]}
    assert {"move": "cnot 2 9", "verb": "cnot", "squares": ["2", "9"]} in position["legal"]
    assert [square["name"] for square in position["board"]["squares"] if square["last"]] == ["9"]


def test_known_squares_stay_known_while_an_outcome_is_awaited():
    squares = described("q3t", ["measure 5 = black", "measure 1"], waiting=True)["board"]["squares"]
    assert [square["mark"] for square in squares[:5]] == ["?", None, None, None, "B"]


def test_a_certain_square_is_not_yet_locked_and_a_teleport_is_drawn():
    position = described("qic-qac-qoe", ["zh 0", "teleport 0 4 = o"], first_square=0)
    first, second, _, _, centre, *_ = position["board"]["squares"]
    assert (first["name"], first["mark"], second["ket"]) == ("0", "O", "|+⟩")
    assert (centre["mark"], centre["certain"]) == (None, "X")
    assert position["circuit"]["svg"].count(">M<") == 2


def test_hidden_facts_make_no_difference_to_the_description():
    moves = ["measure 5 = black", "cnot 1 5"]
    one, other = (described("q3t", moves, hidden=["phases"], phases=signs * 9) for signs in "+-")
    assert one == other
    deals = ["pair a", "zero", "pair a", "one"], ["zero", "pair a", "plus", "pair a"]
    one, other = (described("epr", ["look 1 2 number = 00"], seat="player 1", cards=deal) for deal in deals)
    assert one == other


def test_the_card_table_remembers_looks_and_shows_the_faces_at_the_end():
    moves = ["LOOK 1, 3 number = 11", "look 3 1 mark = --", "answer"]
    board = described("epr", moves, cards="pair a, zero, pair a, one")["board"]
    assert board["looks"] == [
        {"move": 1, "cards": ["1", "3"], "basis": "number", "signs": ["1", "1"]},
        {"move": 2, "cards": ["3", "1"], "basis": "mark", "signs": ["-", "-"]},
    ]
    assert [card["face"] for card in board["cards"]] == ["pair a", "zero", "pair a", "one"]


def test_chess_gives_each_piece_its_chance():
    position = described("chess", ["q e2e4", "q g8h6f5"])
    uncertain = {(each["square"], each["piece"]) for each in position["board"]["pieces"] if each["chance"] == 0.5}
    assert uncertain == {("e2", "P"), ("e4", "P"), ("g8", "n"), ("f5", "n")}
    assert [board["label"] for board in position["board"]["boards"]] == ["1/4"] * 4
    assert {"move": "e4f5", "verb": "move", "squares": ["e4", "f5"]} in position["legal"]
    assert {"move": "q g1f3e5", "verb": "q", "squares": ["g1", "f3", "e5"]} in position["legal"]
    assert {"move": "capitulate", "verb": "capitulate", "squares": []} in position["legal"]

"""A move is listed exactly when the game still compiles with it."""

from collections import OrderedDict, defaultdict
from dataclasses import replace
from itertools import product
from random import Random

import pytest

import qhw
from qhw import limits
from qhw.app.generating import generate_games
from qhw.app.loading import load
from qhw.games import compile_game, history_of, rules_named
from qhw.games.chess.board import square_name
from qhw.games.chess.notation import Move
from qhw.games.chess.superposition import play
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from tests.support import chess, chess_position, epr, q3t, qqq

OPTIONS = Options(needs_circuit=False)
NUMBERS = range(10)
ONE, TWO = [f"{a}" for a in NUMBERS], [f"{a} {b}" for a, b in product(NUMBERS, repeat=2)]
GRID = [f"{verb} {a}" for verb in ("measure", "h", "zh") for a in ONE]
GRID += [f"{verb} {pair}" for verb in ("cnot", "swap", "teleport") for pair in TWO]
EPR = ["answer", "pass", *(f"extra {pair}" for pair in TWO)]
EPR += [f"look {pair} {basis}" for pair in TWO for basis in ("number", "mark")]
CANDIDATES = {"q3t": GRID, "qic-qac-qoe": GRID, "epr": EPR}
NAMED_CHESS_MOVES = "castle left", "castle right", "capitulate", "tie"


def game_of(document):
    return load([document], OPTIONS).accepted(skip_invalid=False)[0].game


def listed(game):
    """In Q3T an open outcome changes what is legal. A move must then suit every way that goes on."""
    rules, ways = rules_named(game.rules), [game]
    if game.rules == "q3t" and "final" not in game.settings:
        live = rules.with_live_keys(game)
        ways = [
            rules.record(live, part, word)
            for part in compile_game(live, OPTIONS).parts
            for word in part.on_record.words()
        ]
    lists = [history.position.legal_moves() for history in map(history_of, ways) if history.to_move]
    assert all(len(set(moves)) == len(moves) for moves in lists)
    return set.intersection(*map(set, lists)) if lists else set()


def compiles(game, move):
    try:
        compile_game(replace(game, moves=(*game.moves, move)), OPTIONS)
    except Illegal:
        return False
    return True


def assert_listed_as_brute_force_finds(game):
    assert listed(game) == {move for move in CANDIDATES[game.rules] if compiles(game, move)}, game


@pytest.mark.parametrize("outcomes", ["recorded", "open"])
@pytest.mark.parametrize(
    ("rules", "keys"),
    [("q3t", {}), ("q3t", {"hadamard": True, "first_square": 0}), ("qic-qac-qoe", {}), ("epr", {"cards": 5})],
)
def test_after_random_histories(rules, keys, outcomes):
    for game in generate_games(rules, 6, "1-14", 1, outcomes=outcomes, keys=keys).games:
        assert_listed_as_brute_force_finds(game)


@pytest.mark.parametrize(
    "document",
    [
        q3t(),
        q3t("measure 1", "measure 2", "measure 3"),  # over in two branches of eight
        q3t("measure 1 = w", "measure 2 = w", "measure 3 = w"),
        q3t("measure 5", "measure 2", "cnot 1 5 if move 1 = white"),  # 5 is grey in one branch only
        q3t("measure 1 = w", "measure 2 = w", "measure 5 = b", "measure 3", "cnot 9 5 if move 4 = black"),
        q3t("measure 1", "measure 2", size=2),
        qqq(*["sigmaz 1", "hadamard 1"] * 19),
        qqq(*["h 1"] * 20),
        qqq(*(f"measure {square}" for square in range(1, 9))),
        epr("look 1 2 mark", "look 2 1 number"),
        epr("look 1 3 mark", "answer"),
        epr("look 1 3 mark", "answer", cards=["pair a", "pair b", "pair a", "pair b"]),
    ],
)
def test_after_guards_and_at_the_end(document):
    assert_listed_as_brute_force_finds(game_of(document))


@pytest.mark.parametrize("document", [q3t("measure 1", final="BWB/WBB/WBW"), qqq(final="OXO/XOX/XOX")])
def test_nothing_follows_a_recorded_closing_readout(document):
    assert not listed(game_of(document))


@pytest.mark.parametrize(
    ("document", "move"), [(q3t(), "cnot 1 2"), (qqq("h 1"), "measure 1 = x"), (epr(), "look 1 3 mark = +-")]
)
def test_an_illegal_history_is_refused(document, move):
    with pytest.raises(qhw.InputError, match="move"):
        qhw.Game(**document | {"moves": [*document["moves"], move]})


@pytest.mark.parametrize("moves", [[], ["look 1 2 mark"], ["look 1 2 mark", "answer"], ["look 1 2 mark", "pass"]])
def test_the_epr_list_does_not_betray_the_deal(moves):
    deals = ["pair a", "one", "pair a", "plus"], ["zero", "one", "pair a", "pair a"], ["pair a", "pair b"] * 2
    first, *others = (history_of(game_of(epr(*moves, cards=cards))).legal_moves() for cards in deals)
    assert first
    assert others == [first, first]


def playable_chess_moves(game):
    """Try every pair of squares, and every second leg after a first that is playable alone."""
    branches = chess_position(game.moves).branches

    def playable(moves):
        for move in moves:
            try:
                play(branches, move, len(game.moves) + 1)
            except Illegal:
                continue
            yield move

    pairs = list(product(range(64), repeat=2))
    found = list(playable([*map(Move, NAMED_CHESS_MOVES), *(Move(verb, p) for verb in ("move", "q") for p in pairs)]))
    found += playable([Move("q", (*move.path, end)) for move in found if move.verb == "q" for end in range(64)])
    return {move.text() for move in found}


@pytest.mark.parametrize(
    "moves",
    [
        "",
        "q e2e4, q g8h6f5",
        "q e2e4, q g8h6f5, e4f5",  # an open collapse
        "g1f3, b7b5, e2e3, b5b4, q f1e2, b4b3, h2h4, b3a2, h4h5, h7h6",  # castling on one board
        "a2a4, h7h6, a4a5, h6h5, a5a6, h5h4, a6b7, h4h3",  # promotion
        "e2e3, q f7f6, d1h5, a7a6, h5e8",  # won on one board
        "e2e4, tie",
    ],
)
def test_chess(moves):
    game = game_of(chess(*moves.split(", ")))
    legal = listed(game)
    assert legal == playable_chess_moves(game)
    # The spelling is checked through the whole compiler, on a sample.
    rng = Random(1)
    others = [square_name(rng.randrange(64)) + square_name(rng.randrange(64)) for _ in range(20)]
    for move in [*rng.sample(sorted(legal), min(len(legal), 20)), *others, *NAMED_CHESS_MOVES]:
        assert compiles(game, move) == (move in legal), move


def test_chess_leaves_out_moves_that_would_pass_the_limit_on_boards(monkeypatch):
    game = game_of(chess("q e2e4", "q g8h6f5"))
    unlimited = listed(game)
    monkeypatch.setattr(limits, "CHESS_BOARDS", 6)
    monkeypatch.setattr("qhw.games.history._MEMORY", defaultdict(OrderedDict))  # positions keep their legal moves
    assert "q a2a3" in unlimited - listed(game)
    assert listed(game) == {move for move in unlimited if compiles(game, move)}

"""`qhw.Game`, as a notebook would use it."""

import copy
import gc
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from random import Random

import pytest
import yaml
from qiskit_aer import AerSimulator

import qhw
from tests.support import chess

# White takes the king on a quarter of the boards. If White then gives up, Black has the rest.
KING_TAKEN_ON_A_QUARTER = ["e2e4", "f7f6", "d1h5", "q e8f7", "a2a3", "q e8f7", "h5e8", "a7a6"]


@pytest.mark.parametrize(
    ("rules", "keys"),
    [("q3t", {}), ("q3t", {"hadamard": True, "phases": "random"}), ("qic-qac-qoe", {}), ("epr", {"cards": 4})],
)
def test_a_game_is_played_to_its_end_and_saved_as_an_ordinary_file(rules, keys):
    game, rng = qhw.Game(rules, seed=1, **keys), Random(1)
    while game.to_move:
        assert game.verdict == "unfinished"
        game.play(game.hint("bayes" if rules == "epr" else "random", rng))
        assert game.why().endswith(".")
    game.save("g.yaml")
    (exact,) = qhw.exact("g.yaml")
    assert (exact.boards, exact.verdicts) == ({game.board: 1}, {game.verdict: 1})
    assert (game.odds, game.legal_moves()) == ({game.verdict: 1}, [])
    with pytest.raises(qhw.InputError, match="the game is over"):
        game.play("pass")


def test_a_move_returns_its_outcome_and_a_seed_repeats_it():
    first, second = ([qhw.Game(seed=seed).play("measure 5") for seed in range(6)] for _ in range(2))
    assert first == second
    assert set(first) == {"measure 5 = white", "measure 5 = black"}


def test_the_odds_and_the_circuit_are_those_of_the_history():
    moves = ["measure 5 = white", "cnot 1 5"]
    game = qhw.Game("q3t", moves=moves)
    assert game.odds == qhw.exact({"rules": "q3t", "moves": moves})[0].verdicts
    assert game.circuit.count_ops() == {"h": 9, "barrier": 2, "measure": 1, "cx": 1}
    assert (game.board, game.to_move, game.sides) == (".../.../...", "white", ("white", "black"))


def test_only_an_undo_past_an_outcome_is_marked():
    game = qhw.Game(moves=["measure 5 = white", "cnot 1 5"])
    assert (game.undo(), game.undone) == ("cnot 1 5", ())
    assert (game.undo(), game.undone, game.moves) == ("measure 5 = white", ("move 1, measure 5 = white",), ())
    with pytest.raises(qhw.InputError, match="no move to undo"):
        game.undo()
    game.save("g.yaml")
    assert yaml.safe_load(Path("g.yaml").read_text())["undone"] == ["move 1, measure 5 = white"]
    assert qhw.check("g.yaml") == ["game"]


def test_an_undo_that_probed_a_secret_is_marked_and_gives_nothing_away():
    def marks(last):
        cards = ["pair a", "zero", "pair a", "one"]
        game = qhw.Game("epr", cards=cards, moves=["look 1 2 number = 00", "answer", last])
        game.undo()
        return game.undone

    assert marks("extra 1 4") == marks("pass") == ("move 3, pass",)
    game = qhw.Game(hadamard=True, phases="random", moves=["h 1"])
    game.undo()
    assert game.undone == ("move 1, h 1",)


def test_a_game_that_has_shown_its_secrets_cannot_be_undone():
    game = qhw.Game("epr", cards=4, seed=1)
    while game.to_move:
        game.play(game.hint())
    assert "pair a" in game.keys["cards"]
    with pytest.raises(qhw.InputError, match="has been shown"):
        game.undo()


def test_a_saved_game_is_a_snapshot_that_keeps_its_secrets(cli):
    game = qhw.Game("epr", cards=4, seed=1)
    game.play("look 1 2 mark")
    game.save("g.yaml")
    text = Path("g.yaml").read_text()
    assert "cards: hidden" in text
    twins = [qhw.Game.load("g.yaml"), copy.deepcopy(game)]
    for each in game, *twins:
        while each.to_move:
            each.play(each.hint())
    assert [twin.keys for twin in twins] == [game.keys] * 2
    assert Path("g.yaml").read_text() == text
    assert len(qhw.Game.load("g.yaml").moves) == 1
    cli("play", "g.yaml", "--computer", "all")
    assert qhw.Game.load("g.yaml").keys == game.keys


def test_a_view_is_a_read_only_snapshot_without_the_deal():
    game = qhw.Game("epr", cards=["minus", "one", "pair z", "pair z"])
    view = pickle.loads(pickle.dumps(game.view()))
    game.play("look 1 2 number")
    assert (view.seat, view.moves, view.keys["cards"], game.view(2).seat) == ("player 1", (), "hidden", "player 2")
    assert b"pair z" not in pickle.dumps(view)
    assert not hasattr(view, "play")
    with pytest.raises(AttributeError):
        view.board = ""


def test_hardware_needs_yes_and_each_outcome_is_one_job(acme):
    with pytest.raises(qhw.InputError, match="pass yes=True"):
        qhw.Game(backend="acme_one")
    game = qhw.Game(backend="acme_one", yes=True)
    game.play("measure 5")
    game.play("cnot 1 5")
    game.save("g.yaml")
    loaded = qhw.Game.load("g.yaml")
    with pytest.raises(qhw.InputError, match="pass yes=True"):
        loaded.play("measure 1")
    assert (len(loaded.moves), len(acme.jobs)) == (2, 1)


def test_a_timeout_leaves_the_move_open_and_its_job_is_not_sent_again(ibm):
    game = qhw.Game(backend="ibm_hanoi", yes=True, timeout=0.05)
    ibm.hold = True
    with pytest.raises(qhw.NotFinished, match=r"game\.decide\(\)"):
        game.play("measure 5")
    assert (game.moves, game.to_move, game.legal_moves()) == (("measure 5",), None, [])
    with pytest.raises(qhw.InputError, match="until its outcome"):
        game.undo()
    game.save("g.yaml")
    ibm.hold = False
    loaded = qhw.Game.load("g.yaml", yes=True)
    loaded.decide()
    assert (loaded.to_move, len(ibm.jobs)) == ("black", 1)


def test_a_banked_game_needs_no_job_and_says_where_each_outcome_came_from(acme):
    qhw.bank("q3t", games=1, backend="acme_one", yes=True)
    game = qhw.Game(bank=True)
    game.play("measure 5")
    assert (list(game.origins), len(acme.jobs)) == ([1], 1)
    assert re.match("banked beforehand .*, on acme_one, job .*, qubit", game.origins[1])


def test_an_outcome_that_was_drawn_before_a_crash_is_not_paid_for_again(cli, acme, typing, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("qhw.live.game.LiveGame.accept", crash)
        typing("measure 5")
        cli("play", "g.yaml", "--backend", "acme_one", "--yes", code=3)
    game = qhw.Game.load("g.yaml", yes=True)
    game.decide()
    assert (game.to_move, len(acme.jobs)) == ("black", 1)


@pytest.mark.parametrize(
    ("rules", "moves"),
    [
        ("q3t", ["measure 1 = white", "measure 2 = white", "measure 3", "measure 4"]),
        ("chess", ["e2e4", "q f7f6", "d1h5", "a7a6", "h5e8", "a6a5"]),
    ],
)
def test_a_written_history_stops_where_its_open_outcomes_end_it(rules, moves):
    games = [qhw.Game(rules, moves=moves, seed=seed) for seed in range(8)]
    assert {(len(game.moves), game.verdict) for game in games} == {
        (len(moves) - 1, "white"),
        (len(moves), "unfinished"),
    }


def test_a_qiskit_backend_can_decide_a_game():
    game = qhw.Game(backend=AerSimulator(), yes=True)
    gc.collect()
    assert game.play("measure 5").startswith("measure 5 = ")
    assert "aer" in game.origins[1]


def test_a_tie_needs_consent():
    game = qhw.Game("chess")
    assert "tie" not in game.legal_moves()
    with pytest.raises(qhw.InputError, match="agreed=True"):
        game.play("TIE")
    game.play("tie", agreed=True)
    assert game.verdict == "draw"


def test_undecided_chess_draws_its_winner_by_the_weights():
    game = qhw.Game("chess", moves=KING_TAKEN_ON_A_QUARTER, seed=1)
    assert game.odds == {"white": Fraction(1, 4), "unfinished": Fraction(3, 4)}
    winners = []
    for _ in range(24):
        game.play("capitulate")
        winners.append(game.verdict)
        game.save("g.yaml")
        assert qhw.exact("g.yaml")[0].verdicts == game.odds == {game.verdict: 1}
        game.undo()
    assert 1 <= winners.count("white") <= 11
    assert winners.count("white") + winners.count("black") == 24
    assert game.undone[-1] == f"move 9, capitulate, verdict {winners[-1]}"


@pytest.mark.parametrize(
    ("moves", "said"),
    [(KING_TAKEN_ON_A_QUARTER, "some are still playing"), (["capitulate"], "it can only be black")],
)
def test_a_recorded_verdict_must_be_possible(moves, said):
    with pytest.raises(qhw.InputError, match=said):
        qhw.check(chess(*moves) | {"verdict": "white"})


@pytest.mark.parametrize("rules", ["q3t", "qic-qac-qoe", "epr", "chess"])
def test_a_notebook_gets_a_picture_in_which_a_name_stays_text(rules):
    html = qhw.Game(rules, name="<script>")._repr_html_()
    assert "<svg" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_a_game_may_move_between_threads():
    game = qhw.Game()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(game.play, "measure 1").result().startswith("measure 1 = ")


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: qhw.Game("go"), "unknown rules"),
        (lambda: qhw.Game(Path("g.yaml")), "use Game.load"),
        (lambda: qhw.Game(sise=4), 'did you mean "size"'),
        (lambda: qhw.Game(size=object()), "size: must be"),
        (lambda: qhw.Game(backend="fake_nowhere"), "unknown backend"),
        (lambda: qhw.Game(history="ignore"), "not a setting of a live game"),
        (lambda: qhw.Game(moves="measure 5"), "a list of texts"),
        (lambda: qhw.Game(moves=["cnot 1 5"]), "must have a colour"),
        (lambda: qhw.Game().play(5), "a move is a text"),
        (lambda: qhw.Game().play("measure 5 = white"), "leave the outcome out"),
        (lambda: qhw.Game().view("red"), "is no side"),
        (lambda: qhw.Game().hint("clever"), "is no strategy"),
        (lambda: qhw.Game(size=4).hint("optimal"), "only the plain game"),
        (lambda: qhw.Game().save("g.json"), "must end in .yaml"),
        (lambda: qhw.Game.load("absent.yaml"), "absent.yaml"),
    ],
)
def test_a_wrong_argument_is_an_input_error(call, said):
    with pytest.raises(qhw.InputError, match=said):
        call()

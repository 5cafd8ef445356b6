"""Stepping through a game file with `qhw replay`."""

import re
import sys
from collections import Counter
from random import Random

import pytest

import qhw
from qhw.app.playing import read_one_game
from qhw.execution.watcher import Watcher
from qhw.games import history_of
from qhw.live.replay import draw_open_outcomes
from tests.support import CIRCUITS, assert_fits, q3t


def test_a_replay_shows_each_move_with_its_side_and_its_effect(cli, write):
    file = write(q3t("measure 5 = white", "cnot 1 5", "measure 1 = black", final="BWW/WBW/WWB"))
    shown = cli("replay", file, "--state").out
    assert re.findall(r"^\d\. .*", shown, re.MULTILINE) == [
        "1. white: measure 5 = white",
        "2. black: cnot 1 5",
        "3. white: measure 1 = black",
    ]
    assert re.search(r"\(\|WW⟩ \+ \|BB⟩\)/√2.*also fixed 5 as black.*Black wins", shown, re.DOTALL)


@pytest.mark.parametrize("game", sorted(CIRCUITS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_can_be_played_on_and_replayed(cli, game):
    if game.stem.startswith("paper"):  # their guards wait on open outcomes
        assert "move 1 leaves an outcome open" in cli("replay", game, code=2).err
        return
    held = qhw.Game.load(game, seed=1)
    held.decide()
    held.save("g.yaml")
    assert held.why() in cli("replay", "g.yaml").out


def test_a_replay_in_a_terminal_goes_back_and_forth(cli, typing, write, monkeypatch):
    typing("", "", "back", "state", "9", "2", "")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("replay", write(q3t("measure 5 = white", "cnot 1 5"))).out
    assert re.findall(r"(\d)/2> ", shown) == [*"0121112"]
    assert "5: |W⟩" in shown


def test_a_replay_needs_one_game(cli, write):
    file = write([q3t("measure 1 = white", name="a"), q3t("measure 2 = white", name="b")])
    assert [view.board for view in qhw.replay(q3t("measure 1 = white"))] == [".../.../...", "W../.../..."]
    assert "choose one with --game" in cli("replay", file, code=2).err
    assert "has no game" in cli("replay", file, "--game", "c", code=2).err
    assert "measure 2 = white" in cli("replay", file, "--game", "b").out


@pytest.mark.parametrize("name", ["paper-table-1", "second-chance", "epr-true-pair", "chess-half-king"])
def test_open_outcomes_are_drawn_with_their_ideal_chances(name):
    game, rng = read_one_game(CIRCUITS / f"{name}.yaml", Watcher()), Random(1)
    (exact,) = qhw.exact(CIRCUITS / f"{name}.yaml")
    drawn = [history_of(draw_open_outcomes(game, rng)) for _ in range(150)]
    assert not any(each.is_undecided for each in drawn)
    if game.rules == "chess":
        assert_fits(Counter(each.verdict for each in drawn), exact.verdicts)
    else:
        assert_fits(Counter(each.rules.board(each) for each in drawn), exact.boards)

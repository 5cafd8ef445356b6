"""The commands at the prompt of a live game."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support import chess, q3t

BY_HAND = "play", "g.yaml", "--computer", "none", "--seed", 1
COMMANDS = "rules", "moves", "hint", "why", "state", "circuit", "history", "help"


def saved():
    return yaml.safe_load(Path("g.yaml").read_text())


def test_the_commands_describe_the_position_and_change_nothing(cli, typing, write):
    typing(*COMMANDS)
    file = write(q3t("measure 5 = white", "cnot 1 5", size=4), "g.yaml")
    shown = cli("play", file, code=3).out
    for expected in (
        "A line of 4 in your colour wins",
        "measure 1, measure 2, ",
        "You can still complete 3 lines through ",
        "it will come out the same as square 1",
        "1 5: (|WW⟩ + |BB⟩)/√2",
        "square 16: ┤ H ├",
        "  2. cnot 1 5",
    ):
        assert expected in shown
    assert yaml.safe_load(Path("g-played.yaml").read_text())["moves"] == ["measure 5 = white", "cnot 1 5"]


def test_a_hint_in_plain_q3t_is_a_best_move(cli, typing, write, solved):
    typing("hint")
    file = write(q3t("measure 1 = black", "measure 2 = black", "measure 4 = white", "measure 5 = white", finish=False))
    hint = re.search("would play: (.*)", cli("play", file, code=3).out)[1]
    assert hint in cli("solve", file, "--json").json["best_moves"]


@pytest.mark.parametrize(
    ("flags", "move"),
    [
        (["--rules", "qic-qac-qoe"], "teleport 1 2"),
        (["--rules", "qic-qac-qoe", "--blind"], "measure 1"),
        (["--rules", "chess"], "q e2e4"),
        (["--rules", "epr"], "look 1 2 mark"),
        (["--set", "hadamard=true", "--set", "phases=random"], "h 1"),
    ],
)
def test_every_command_works_in_every_game_and_keeps_its_secrets(cli, typing, flags, move):
    typing(*COMMANDS, move, *COMMANDS, "undo")
    outcome = cli(*BY_HAND, *flags, code=3)
    assert "Not legal" not in outcome.err
    assert f"Undone: {move}" in outcome.out
    assert saved()["moves"] == []
    if "hidden" in saved().values():
        assert not re.search(r"pair [a-d]\b|[+-]{9}|┤ [ZX] ├", outcome.out)
        assert "stands for gates that are hidden" in outcome.out


def test_undo_takes_back_the_computers_reply_and_marks_the_file(cli, typing):
    typing("undo", "measure 5", "undo", "history")
    outcome = cli("play", "g.yaml", "--strategy", "classical", "--seed", 1, code=3)
    assert "You have no move to undo" in outcome.err
    assert saved()["moves"] == []
    assert [mark.partition(" =")[0] for mark in saved()["undone"]] == ["move 2, measure 1", "move 1, measure 5"]
    cli("play", "g.yaml", "--computer", "all")
    assert "Undone after it was seen: move 2" in cli("replay", "g.yaml").out


def test_from_memory_hides_the_groups_and_the_odds_until_it_is_switched_off(cli, typing):
    aids = "Entangled group|If all were read|1a|⟩"
    typing("measure 5", "cnot 1 5", "state")
    assert not re.search(aids, cli(*BY_HAND, "--from-memory", code=3).out)
    assert not re.search(aids, cli(*BY_HAND, code=3).out)
    assert "Entangled group a" in cli(*BY_HAND, "--no-from-memory", code=3).out


def test_a_mistyped_command_is_recognised(cli, typing):
    typing("histroy")
    assert 'did you mean the command "history"' in cli(*BY_HAND, code=3).err


def test_a_tie_needs_the_other_players_yes(cli, typing):
    typing("tie", "no", "e2e4", "tie", "y")
    shown = cli(*BY_HAND, "--rules", "chess").out
    assert re.search("black declines.*white agrees.*A draw", shown, re.DOTALL)
    assert saved()["moves"] == ["e2e4", "tie"]


@pytest.mark.parametrize(("moves", "accepts"), [((), False), (("e2e4", "d7d5", "e4d5", "a7a6"), True)])
def test_the_computer_takes_a_draw_only_when_it_is_behind(cli, typing, write, moves, accepts):
    typing("tie")
    shown = cli("play", write(chess(*moves)), "--computer", "black", code=0 if accepts else 3).out
    assert ("black agrees" if accepts else "black declines") in shown


def test_the_winner_of_undecided_chess_comes_from_the_device(cli, ibm, typing, write):
    typing("capitulate")
    file = write(chess("e2e4", "f7f6", "d1h5", "q e8f7", "a2a3", "q e8f7", "h5e8", "a7a6"), "g.yaml")
    shown = cli("play", file, "--computer", "none", "--backend", "ibm_hanoi", "--yes").out
    verdict = yaml.safe_load(Path("g-played.yaml").read_text())["verdict"]
    assert f"{verdict.title()} wins." in shown
    assert len(ibm.jobs) == 1

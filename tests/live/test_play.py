import re
import signal
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pexpect
import pytest
import yaml

import qhw
from qhw.games import history_of, rules_named
from qhw.program.parts import Game
from qhw.store.store import Store
from tests.support import KINGSTON, ROOT, SMALL_DEVICE, command, q3t

BY_HAND = "play", "g.yaml", "--computer", "none", "--seed", 1


def saved(name="g.yaml"):
    return yaml.safe_load(Path(name).read_text())


def test_a_game_in_a_terminal_is_killed_and_resumed_without_deciding_twice(ibm):
    def start(*flags):
        program, *arguments = command("play", "g.yaml", *flags)
        terminal = pexpect.spawn(program, arguments, timeout=120, encoding="utf-8")
        terminal.expect("up to . jobs. Each replays the history")
        terminal.expect_exact("Spend it? [y/N]")
        terminal.sendline("y")
        return terminal

    def play(move):
        terminal.expect("(white|black)> ")
        terminal.sendline(move)

    terminal = start("--backend", "ibm_hanoi", "--computer", "none")
    play("cnot 1 5")
    terminal.expect("Not legal: the target must have a colour")
    play("measure 5")
    terminal.expect(r"decides: (measure 5 = (white|black))")
    first = terminal.match[1]
    play("cnot 1 5")
    terminal.expect("Entangled group a: 1")
    ibm.on_accept = lambda job: terminal.kill(signal.SIGKILL)
    play("measure 1")
    terminal.expect(pexpect.EOF)
    assert (saved()["moves"], len(ibm.jobs)) == ([first, "cnot 1 5", "measure 1"], 2)

    ibm.on_accept = lambda job: None
    terminal = start()
    terminal.expect("decides: measure 1")
    assert len(ibm.jobs) == 2
    squares = iter("2346789")
    while terminal.expect(["(white|black)> ", pexpect.EOF]) == 0:
        terminal.sendline(f"measure {next(squares)}")
    assert terminal.wait() == 0
    assert saved()["moves"][0] == first
    assert len(ibm.jobs) == sum(" = " in move for move in saved()["moves"])
    assert list(qhw.exact("g.yaml")[0].verdicts) in (["white"], ["black"], ["draw"])


def test_the_first_possible_shot_decides_and_the_others_are_counted(cli, ibm, write, typing):
    def readings(bits, qubits):
        bits[:] = 0, 0, 0
        bits[:3], bits[3] = (0, 0, 1), (0, 1, 1)
        return bits

    ibm.tamper = readings
    original = write("# mine\nrules: q3t\nmoves: [measure 5 = white, cnot 1 5]\n", "g.yaml")
    typing("measure 1 = white", "measure 1")
    outcome = cli("play", original, "--computer", "none", "--config", ROOT / "configs/hardware.yaml", "--yes", code=3)
    assert "leave the outcome out" in outcome.err
    assert "decides: measure 1 = black (3 impossible shots passed over)" in outcome.out
    assert ibm.seconds_used == 2
    assert Path(original).read_text().startswith("# mine")
    assert saved("g-played.yaml")["moves"][-1] == "measure 1 = black"


def test_a_game_keeps_to_one_budget(cli, ibm):
    outcome = cli("play", "g.yaml", "--computer", "all", *SMALL_DEVICE, "--max-qpu-seconds", 5, code=2)
    assert "covers only 2 jobs" in outcome.err
    assert "qhw play g.yaml --max-qpu-seconds" in outcome.err
    assert len(ibm.jobs) == 2
    cli("play", "g.yaml", "--yes", "--max-qpu-seconds", 30)
    assert len(ibm.jobs) == sum(" = " in move for move in saved()["moves"])


def test_blind_takes_one_job_at_the_end(cli, ibm, typing):
    typing("zh 1", "h 2", *(f"measure {square}" for square in range(1, 10)))
    shown = cli(*BY_HAND, "--rules", "qic-qac-qoe", "--blind", *KINGSTON, "--shots", 50).out
    # Until the job runs, a measured square shows as "?". The ninth measurement ends the game, and starts the job.
    rows = re.findall(r"^ (\S)  (\S)  (\S) $", shown.partition("Run 20")[0], re.MULTILINE)
    boards = ["".join(rows[top] + rows[top + 1] + rows[top + 2]) for top in range(0, len(rows), 3)]
    assert boards == ["123456789"] * 2 + ["?" * measured + "123456789"[measured:] for measured in range(9)]
    assert len(ibm.jobs) == 1
    (board,) = qhw.exact("g.yaml")[0].boards
    assert board.startswith("XO")


@pytest.mark.parametrize(
    "flags",
    [
        ["--strategy", "random", "--set", "hadamard=true", "--set", "phases=random"],
        ["--set", "size=4", "--set", "line=3", "--backend", "fake_kingston"],
        ["--rules", "qic-qac-qoe", "--strategy", "random", "--backend", "fake_kingston"],
        ["--rules", "qic-qac-qoe"],
        ["--rules", "epr", "--set", "players=3", "--backend", "fake_kingston"],
    ],
)
def test_the_computer_plays_a_whole_game_into_an_ordinary_file(cli, flags):
    cli("play", "g.yaml", "--computer", "all", "--seed", 2, *flags)
    (game,) = qhw.exact("g.yaml")
    assert len(game.boards) == 1
    assert "unfinished" not in game.verdicts


@pytest.mark.parametrize(
    ("flags", "moves", "secret"),
    [
        (["--set", "hadamard=true", "--set", "phases=random"], ["measure 1"], r"[+-]{9}"),
        (["--rules", "epr"], ["look 1 2 mark", "pass"], "pair a"),
    ],
)
def test_what_is_hidden_stays_out_of_the_file_and_the_terminal(cli, typing, flags, moves, secret):
    typing(*moves)
    outcome = cli(*BY_HAND, *flags, code=3)
    assert len(saved()["moves"]) == len(moves)
    assert not re.search(secret, outcome.out + outcome.err + Path("g.yaml").read_text())
    assert "is hidden while this game is being played" in cli("check", "g.yaml", code=2).err
    cli("play", "g.yaml", "--computer", "all")
    assert re.search(secret, Path("g.yaml").read_text())


def test_a_missed_extra_answer_looks_like_a_pass(cli, typing):
    typing("look 1 2 number", "answer", "extra 1 4")
    cli(*BY_HAND, "--rules", "epr", "--set", "cards=pair a,zero,pair a,one", code=3)
    assert saved()["moves"][1:] == ["answer", "pass"]


def test_the_epr_computer_goes_by_what_it_has_seen_and_not_by_the_deal():
    rules = rules_named("epr")
    history = "look 1 2 number = 01", "pass", "look 3 4 number = 00", "look 3 4 mark = ++", "pass"
    deals = ["pair a", "one", "pair a", "plus"], ["zero", "one", "pair a", "pair a"]
    games = [Game("epr", "", "", {"cards": cards}, history) for cards in deals]
    for seed in range(5):
        first, second = (rules.computer_move(history_of(game), "bayes", Random(seed)) for game in games)
        assert first == second
        assert first.startswith("look 3 4")
    assert rules.computer_move(history_of(replace(games[0], moves=history[:1])), "bayes", Random(0)) == "pass"


def test_a_chess_collapse_is_decided_by_the_backend(cli, ibm, typing):
    typing("q e2e4", "e2e4", "q g8h6f5", "e4f5")
    outcome = cli(*BY_HAND, "--rules", "chess", *KINGSTON, code=3)
    assert "it is black's move" in outcome.err
    assert "♙ 50%" in outcome.out
    assert saved()["moves"][-1] in ("e4f5 = f5 black knight", "e4f5 = f5 white pawn")
    assert len(ibm.jobs) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--set", "size=4", "--strategy", "optimal"], "only the plain game is solved"),
        (["--set", "colour=red"], 'unknown key "colour"'),
        (["--rules", "chess", "--strategy", "optimal"], "is not search, glance or random"),
        (["--blind"], "cannot be played blind"),
        (["--backend", "fake_nowhere"], "unknown backend"),
    ],
)
def test_a_game_that_cannot_be_played_leaves_no_file(cli, flags, said):
    assert said in cli("play", "g.yaml", *flags, code=2).err
    assert not Path("g.yaml").exists()


def test_keys_cannot_change_in_a_game_that_has_begun(cli, write):
    assert "--set is for a new game" in cli("play", write(q3t("measure 1 = white")), "--set", "size=4", code=2).err


LIVE_COMMANDS = ("play", "--computer", "all"), ("match", "--white", "random", "--black", "random", "--games", 2)


@pytest.mark.parametrize("arguments", LIVE_COMMANDS)
def test_games_begun_in_the_same_second_get_their_own_names(cli, monkeypatch, arguments):
    monkeypatch.setattr("qhw.files.writing.datetime", SimpleNamespace(now=lambda: datetime(2030, 1, 2)))
    cli(*arguments)
    cli(*arguments)
    assert len(list(Path().glob("*-20300102-000000-*"))) == 2


@pytest.mark.parametrize("arguments", [(*LIVE_COMMANDS[0], "g.yaml"), (*LIVE_COMMANDS[1], "--out", "g.yaml")])
def test_a_second_process_cannot_play_into_the_same_place(cli, ibm, arguments):
    with Store() as store, store.claimed(Path("g.yaml").absolute()):
        assert "another qhw process is at work on" in cli(*arguments, *KINGSTON, code=3).err
    assert not ibm.jobs
    assert not Path("g.yaml").exists()


def test_a_game_that_changes_backend_names_each_and_keeps_its_bill(cli, ibm, typing):
    typing("measure 5")
    cli(*BY_HAND, *SMALL_DEVICE, code=3)
    shown = cli("play", "g.yaml", "--computer", "all", "--backend", "ideal").out
    assert re.search(r"on ibm_hanoi \(1 job\) and simulated on ideal \(\d jobs\), 2.0 s of QPU", shown)

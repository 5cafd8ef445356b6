import re
from contextlib import suppress
from functools import cache

import pytest

import qhw
from tests.support import CASE_FILES, CIRCUITS, KINGSTON, SECOND_CHANCE, assert_fits, case_game, legal_cases, q3t


def opened(game):
    return game | {"moves": [re.sub(r"^((?:(?! if ).)*?) = .*", r"\1", move) for move in game["moves"]]}


@cache
def opened_cases(file):
    """The cases that are still legal with every outcome open, each with the answer that it then has."""
    found = []
    for case in legal_cases(file):
        with suppress(qhw.InputError):
            qhw.check(opened(case["game"]))
            found.append(case)
    answers = (qhw.exact(opened(case["game"]))[0] for case in found)
    return [
        case | {"boards": each.boards, "verdicts": each.verdicts} for case, each in zip(found, answers, strict=True)
    ]


@pytest.mark.parametrize("history", ["steer", "postselect", "ignore"])
@pytest.mark.parametrize("feed_forward", [False, True])
@pytest.mark.parametrize("simulator", ["stim", "aer"])
def test_every_case_runs_to_its_answer(simulator, feed_forward, history):
    files = CASE_FILES if simulator == "aer" and not feed_forward else CASE_FILES[:-1]
    chosen = [case for file in files for case in (opened_cases if history == "ignore" else legal_cases)(file)]
    games = [case["game"] | {"name": str(index)} for index, case in enumerate(chosen)]
    shots = 16_384 if simulator == "stim" else 200
    result = qhw.run(games, simulator=simulator, feed_forward=feed_forward, history=history, shots=shots, seed=7)
    assert result.simulator == simulator
    for case, game in zip(chosen, result.games, strict=True):
        label = case["game"]["name"]
        assert (game.shots, game.impossible) == (shots, 0), label
        assert sum(game.boards.values()) == sum(game.verdicts.values()) == game.kept, label
        assert game.filtered.boards == game.boards, label
        # Post-selection may keep nothing only where the record is so long that few shots would match it.
        recorded = max(len(part.recorded) for part in game._program.parts)
        if game.kept or history != "postselect" or shots / 2**recorded > 20:
            assert_fits(game.boards, case["boards"], label)
            assert_fits(game.verdicts, case["verdicts"], label)


def test_nine_recorded_keeps_every_shot_steered_and_one_in_512_post_selected():
    game = case_game("nine-recorded")
    steered = qhw.run(game, seed=1).games[0]
    assert (steered.kept, steered.steered, dict(steered.boards)) == (4096, 9, {"WBW/WBB/BWW": 4096})
    selected = qhw.run(game, seed=1, history="postselect", shots=512_000).games[0]
    assert selected.steered == 0
    assert selected.kept == pytest.approx(1000, abs=130)


def test_a_run_that_keeps_no_shot_says_why_and_what_to_do(cli, write):
    outcome = cli("run", write(case_game("nine-recorded")), "--history", "postselect", "--shots", 4, "--seed", 1)
    assert "only 1 in 512" in outcome.err
    assert "--history steer" in outcome.err


def test_a_shot_whose_game_ended_before_a_record_is_not_kept(cli):
    game = qhw.run(case_game("recorded-after-open"), seed=1, shots=40_000).games[0]
    assert game.kept == pytest.approx(30_000, abs=400)
    assert f"Not kept: {40_000 - game.kept:,} shots" in cli("show", "latest").out


def test_the_json_document(cli):
    document = cli("run", SECOND_CHANCE, "--json", "--seed", 5).json
    assert {key: document[key] for key in ("format", "backend", "history", "seed", "origin")} == {
        "format": 1,
        "backend": "ideal",
        "history": "steer",
        "seed": 5,
        "origin": "simulated",
    }
    (game,) = document["games"]
    assert [game[key] for key in ("name", "rules", "source")] == ["second-chance", "q3t", str(SECOND_CHANCE)]
    assert [game[key] for key in ("shots", "checks", "steered", "impossible", "kept")] == [4096, 1, 1, 0, 4096]
    assert game["filtered"] == {"boards": game["boards"], "verdicts": {"unfinished": 4096}}
    assert cli("show", document["run"][:11], "--json").json == cli("collect", "latest", "--json").json == document


@pytest.mark.parametrize("simulator", ["stim", "aer"])
def test_a_seed_repeats_a_run_and_another_does_not(simulator):
    def boards(seed):
        return qhw.run(q3t(), backend="fake_kingston", simulator=simulator, shots=100, seed=seed).games[0].boards

    assert boards(5) == boards(5)
    assert len(boards(5).keys() & boards(6).keys()) < 50


def test_shots_span_chunks_and_repeats():
    (game,) = qhw.run(q3t(), shots=70_000, repeats=2, seed=1).games
    assert game.shots == 140_000
    assert_fits(game.boards, qhw.exact(q3t())[0].boards)


@pytest.mark.parametrize("feed_forward", ["--feed-forward", "--no-feed-forward"])
@pytest.mark.parametrize("backend", [("--seed", 3), KINGSTON])
def test_the_papers_figures(cli, ibm, backend, feed_forward):
    document = cli("run", *sorted(CIRCUITS.glob("paper-*.yaml")), *backend, feed_forward, "--json").json
    table_1, table_2, two_squares = document["games"]

    def mean(game, mark):
        return sum(board.count(mark) * count for board, count in game["boards"].items()) / 4096

    assert [game["kept"] for game in document["games"]] == [4096] * 3
    assert [mean(two_squares, "B"), mean(table_1, "B"), mean(table_2, "W")] == pytest.approx([1.25, 1.875, 2], abs=0.06)
    assert [table_1["verdicts"][side] / 4096 for side in ("black", "white")] == pytest.approx([0.25, 0.125], abs=0.025)
    assert ("theory" in " ".join(table_1["notes"])) == (feed_forward == "--no-feed-forward")
    for job in ibm.jobs.values():
        assert ("if_else" in ibm.circuits(job)[0].count_ops()) == (feed_forward == "--feed-forward")


def test_guards_that_would_read_a_grey_square_before_an_h_run_as_branches():
    game = q3t("measure 5", "h 1 if move 1 = white", "h 1", hadamard=True, finish=False)
    (result,) = qhw.run(game, feed_forward=True, seed=1).games
    assert "cannot read in an `if`" in result.notes[0]
    assert_fits(result.boards, {".../.W./...": "1/2", "W../.B./...": "1/2"})

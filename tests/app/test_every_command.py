"""Every example, and so every rule set, through every command that takes games or runs."""

import json
from pathlib import Path

import pytest

import qhw
from tests.support import CIRCUITS, KINGSTON, chess, epr, q3t

EXAMPLES = sorted(CIRCUITS.glob("*.yaml"))


@pytest.mark.parametrize("game", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_goes_through_every_command(cli, game):
    assert cli("check", game).out == "1 game valid\n"
    assert game.stem in cli("exact", game).out
    for backend in "ideal", "fake_kingston":
        assert cli("compile", game, "--backend", backend, "--out", "out", "--format", "text").out.startswith("out/")
    assert cli("estimate", game, "--backend", "fake_kingston", "--json").json["jobs"] == 1
    shown = cli("run", game, "--backend", "fake_kingston", "--shots", 300, "--verify", "--seed", 1).out
    assert "with the noise of fake_kingston, seed 1" in shown
    assert "PREDICTED" not in shown
    assert "PREDICTED" in cli("show", "latest", "--predicted").out
    # A simulated run is true to its calibration. One in twenty is rejected even so, but hardly ever this firmly.
    (compared,) = cli("compare", "latest", "--json").json["runs"]
    fit = compared["batch"]["fit_to_prediction"]
    assert fit["p_value"] > 0.001
    assert 0.25 < compared["batch"]["noise_ratio"] < 4
    finding = "more than chance" if fit["rejected"] else "is as noisy as its calibration predicts, to within chance"
    assert finding in cli("compare", "latest").out.splitlines()[-1]
    cli("report", "latest", "--out", "r.html")
    assert game.stem in Path("r.html").read_text()
    cli("export", "latest", "--out", "shots.jsonl", "--per", "shot")

    if not game.stem.startswith("paper"):  # their guards make several circuits
        raw = [json.loads(line)["raw"] for line in Path("shots.jsonl").read_text().splitlines()]
        Path("counts.json").write_text(json.dumps({word: raw.count(word) for word in set(raw)}))
        (ran,) = qhw.show("latest").games
        (imported,) = qhw.reconcile(game, "counts.json", verify=True).games
        assert (imported.boards, imported.impossible) == (ran.boards, ran.impossible)


def test_all_the_examples_share_one_job_and_one_report(cli, ibm):
    assert "Impossible shots: 0.0%" in cli("run", CIRCUITS, *KINGSTON, "--shots", 200).out
    (job,) = ibm.jobs.values()
    assert len(ibm.circuits(job)) < len(EXAMPLES) / 2
    cli("report", "latest", "--out", "r.html")
    assert all(game.stem in Path("r.html").read_text() for game in EXAMPLES)


def test_a_board_with_too_many_outcomes_is_sampled_and_says_so(cli, write):
    file = write(q3t("measure 61 = white", "cnot 1 61", size=11, line=5))
    (exact,) = cli("exact", file, "--json").json["games"]
    assert exact["boards"] is None
    assert "more than" in exact["reason"]
    (game,) = cli("run", file, "--backend", "fake_kingston", "--shots", 1000, "--seed", 1, "--json").json["games"]
    assert game["ideal"]["sampled"]
    assert 0 < game["impossible"] < 100
    assert "ideal, sampled" in cli("show", "latest").out
    assert "ideal, sampled" in cli("compare", "latest").out


@pytest.mark.parametrize(("stuck", "mark", "finding"), [(False, 0, "yes"), (True, 0.5, "not shown")])
def test_a_true_pair_shows_entanglement_only_if_it_agrees_in_both_bases(cli, ibm, stuck, mark, finding):
    def lose_coherence(bits, qubits):
        bits[::2, 3] ^= stuck
        return bits

    ibm.tamper = lose_coherence
    (game,) = cli("run", CIRCUITS / "epr-true-pair.yaml", *KINGSTON, "--shots", 400, "--json").json["games"]
    (pair,) = game["tables"]["pairs"]
    assert (pair["number disagreed"], pair["mark disagreed"], pair["entangled"]) == (0, mark, finding)


def test_a_long_epr_game_is_shown_look_by_look(cli, write):
    file = write(epr(*["look 1 4 number", "pass"] * 30))
    assert cli("exact", file, "--json").json["games"][0]["boards"] is None
    looks = cli("run", file, "--seed", 1, "--json").json["games"][0]["tables"]["looks"]
    assert [look["00 ++"] for look in looks] == pytest.approx([0.25] * 30, abs=0.03)


def test_chess_falls_back_to_aer_and_stim_is_refused(cli):
    game = CIRCUITS / "chess-collapse.yaml"
    shown = cli("run", game, "--seed", 1).out
    assert "simulated on sparse state vectors" in shown
    assert "compiled in" in shown
    assert "only Clifford circuits" in cli("run", game, "--simulator", "stim", code=2).err


def test_settled_chess_needs_no_job_and_is_labelled_computed(cli, ibm, write):
    assert "computed, not measured" in cli("run", write(chess("e2e4", "e7e5")), "--backend", "ibm_kingston").out
    assert "Computed, not measured" in cli("compare", "latest").out
    cli("report", "latest", "--out", "r.html")
    assert not ibm.jobs


def test_estimate_warns_when_noise_would_drown_the_result(cli, write):
    file = write(epr(*["look 1 3 mark", "pass"] * 100))
    assert "noise would drown the result" in cli("estimate", file, "--backend", "fake_kingston").err

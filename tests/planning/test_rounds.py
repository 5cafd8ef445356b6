"""Playing a circuit's games several times in one execution."""

from pathlib import Path

import numpy as np
import pytest

import qhw
from qhw.store.store import Store
from tests.support import (
    ALL_NINE,
    AUTHORS_SAMPLE,
    CIRCUITS,
    SECOND_CHANCE,
    SMALL_DEVICE,
    assert_fits,
    benchmark_games,
    case_game,
    legal_cases,
    q3t,
    qqq,
)

ON_THE_STAND_IN = {"backend": "ibm_hanoi", "yes": True, "seed": 1}
OF_EVERY_KIND = [
    SECOND_CHANCE,
    case_game("teleport-half-a-pair"),
    legal_cases("strategies")[0]["game"],
    CIRCUITS / "epr-true-pair.yaml",
    CIRCUITS / "chess-half-king.yaml",
    qqq("h 2", "cnot 1 2", "measure 2", finish=False),  # square 1 is never measured
]


@pytest.mark.parametrize("settings", [{}, {"feed_forward": True, "verify": True}, {"twirl": True, "mitigate": True}])
def test_rounds_change_no_answer_and_give_exactly_the_shots(ibm, settings):
    result = qhw.run(OF_EVERY_KIND, rounds=3, shots=301, **ON_THE_STAND_IN, **settings)
    for game, exact in zip(result.games, qhw.exact(OF_EVERY_KIND), strict=True):
        assert (game.shots, game.impossible) == (301, 0)
        assert_fits(game.boards, exact.boards, game.name)
    (job,) = ibm.jobs.values()
    assert job["params"]["quantum_program"]["shots"] <= 101


def test_certify_works_in_rounds(ibm):
    result = qhw.certify([SECOND_CHANCE, AUTHORS_SAMPLE], rounds=4, shots=200, **ON_THE_STAND_IN)
    assert {(state.shots, state.fidelity.value) for game in result.games for state in game.states} == {(200, 1)}


def test_rounds_are_independent_and_need_no_reset_for_plain_q3t(cli, ibm, write):
    game = q3t("measure 5", "cnot 1 5", "measure 5", finish=False)
    cli("run", write(game), "--backend", "ibm_miami", "--yes", "--rounds", 8, "--shots", 4000)
    (circuit,) = ibm.circuits(*ibm.jobs.values())
    assert "reset" not in circuit.count_ops()
    with Store() as store:
        bits = store.shots(store.plan("latest").run, (0, 0, 0, 0), width=3)
    assert not (bits.sum(axis=1) % 2).any()
    neighbours = np.corrcoef(bits[:-1], bits[1:], rowvar=False)[:3, 3:]
    assert np.abs(neighbours).max() < 0.06


def test_a_game_that_needs_a_reset_is_refused_rounds_on_a_device_without(cli, write):
    flags = write(qqq("h 1")), "--backend", "fake_miami"
    assert "cannot reset a qubit" in cli("estimate", *flags, "--rounds", 4, code=2).err
    assert cli("estimate", *flags, "--rounds", "auto", "--json").json["rounds"] == 1


def test_many_shots_are_stored_in_whole_chunks(ibm, monkeypatch):
    monkeypatch.setattr("qhw.program.bits.CHUNK_SHOTS", 16)
    (game,) = qhw.run(SECOND_CHANCE, rounds=3, twirl=True, shots=1000, **ON_THE_STAND_IN).games
    assert (game.shots, game.impossible) == (1000, 0)


def test_estimate_says_what_rounds_would_save(cli, write):
    flags = write(benchmark_games(30)), "--backend", "fake_kingston", "--shots", 20_000
    one = cli("estimate", *flags, "--json").json
    auto = cli("estimate", *flags, "--rounds", "auto", "--json").json
    assert one["with_rounds"] == {"rounds": auto["rounds"], "qpu_seconds": auto["qpu_seconds"]}
    assert (one["rounds"], auto["with_rounds"]) == (1, None)
    assert auto["qpu_seconds"] <= one["qpu_seconds"] / 2
    assert "--rounds auto" in cli("estimate", *flags).out


def test_the_estimate_is_what_the_stand_in_bills(ibm):
    estimate = qhw.estimate(ALL_NINE, backend="ibm_kingston", rounds=16, shots=1_600_000)
    qhw.run(ALL_NINE, backend="ibm_kingston", rounds=16, shots=16, yes=True)
    (job,) = ibm.jobs.values()
    assert estimate.qpu_seconds == pytest.approx(1.7 + 100_000 * job["_execution_seconds"], rel=0.03)


def test_if_blocks_limit_the_rounds(cli):
    flags = AUTHORS_SAMPLE, CIRCUITS / "paper-table-2.yaml", "--backend", "fake_kingston", "--feed-forward", "--twirl"
    assert "broadcasts" in cli("estimate", *flags, "--rounds", 256, code=2).err


def test_the_prediction_has_the_errors_of_the_resets():
    game = qqq(*(f"h {square}" for square in range(1, 10)))
    settings = {"backend": "fake_kingston", "shots": 100_000, "seed": 1, "pack": 1}
    one, many = (qhw.run(game, rounds=rounds, **settings).games[0].impossible for rounds in (1, 16))
    assert many > 1.5 * one
    assert (
        qhw.estimate(game, rounds=16, **settings).expected_error > 1.5 * qhw.estimate(game, **settings).expected_error
    )


@pytest.mark.parametrize(("first_bad_round", "borne"), [(5, 4), (99, 8)])
def test_compare_finds_errors_that_grow_by_the_round(cli, ibm, first_bad_round, borne):
    def leak(bits, qubits):
        round_of_bit = np.arange(bits.shape[1]) // 3 + 1
        return bits ^ (ibm.rng.random(bits.shape) < 0.01 + 0.03 * np.maximum(round_of_bit - first_bad_round + 1, 0))

    ibm.tamper = leak
    cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--rounds", 8, "--shots", 8000)
    rounds = cli("compare", "latest", "--json").json["runs"][0]["rounds"]
    assert (len(rounds["impossible"]), rounds["borne"], rounds["rises"]) == (8, borne, borne < 8)
    assert rounds["impossible"][0]["value"] == pytest.approx(0.03, abs=0.012)
    said = "bore 4 rounds of 8" if borne < 8 else "bore all 8 rounds"
    assert said in cli("compare", "latest").out
    cli("report", "latest", "--out", "r.html")
    assert said in Path("r.html").read_text()


@pytest.mark.parametrize("rounds", [16, "auto"])
def test_with_rounds_packing_keeps_to_better_qubits(rounds):
    def estimate(**settings):
        return qhw.estimate(benchmark_games()[:30], backend="fake_kingston", shots=50_000, **settings)

    dense, frugal = estimate(rounds=3), estimate(rounds=rounds)
    assert frugal.circuits > dense.circuits
    assert frugal.expected_error < 0.95 * dense.expected_error
    assert frugal.qpu_seconds < dense.qpu_seconds


def test_rounds_that_could_not_be_tested_do_not_read_as_borne():
    run = qhw.run(SECOND_CHANCE, backend="fake_hanoi", rounds=4, shots=8, noise_scale=0).run
    rounds = qhw.compare(run)["runs"][0]["rounds"]
    assert (rounds["p_value"], rounds["rises"], rounds["borne"]) == (None, None, None)

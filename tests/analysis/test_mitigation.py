"""Undoing readout errors, and twirling them even, on a stand-in whose lopsided readout no calibration mentions."""

import csv
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import qhw
from qhw.analysis.mitigation import invert, nearest_distribution
from qhw.devices.snapshots import snapshot
from qhw.planning.sent_circuits import count_patterns, flipped_bits
from tests.support import (
    AUTHORS_SAMPLE,
    CIRCUITS,
    SECOND_CHANCE,
    SMALL_DEVICE,
    assert_fits,
    case_game,
    epr,
    legal_cases,
    q3t,
    qqq,
)

CHESS = CIRCUITS / "chess-entangled-queen.yaml"
ON_THE_STAND_IN = {"backend": "ibm_hanoi", "yes": True, "seed": 1, "max_qpu_seconds": 500}


def distance(shares, exact):
    total = sum(shares.values())
    return sum(abs(shares.get(board, 0) / total - exact.get(board, 0)) for board in {*shares, *exact}) / 2


@pytest.mark.parametrize(
    "game",
    [
        CHESS,
        CIRCUITS / "paper-two-squares.yaml",
        q3t("measure 5 = black", "cnot 1 5", "measure 1", "cnot 2 1", "measure 2", "measure 9", finish=False),
        qqq("zh 2", "cnot 1 2", "teleport 2 3", "measure 1", "measure 3", finish=False),
    ],
    ids=["chess", "guards", "q3t", "qic-qac-qoe"],
)
def test_mitigation_removes_four_fifths_of_the_distance(ibm, game):
    ibm.decay_error = 0.15
    (result,) = qhw.run(game, mitigate=True, shots=30_000, **ON_THE_STAND_IN).games
    exact = qhw.exact(game)[0].boards
    assert len(ibm.jobs) == 1
    assert distance(result.mitigated.boards, exact) < 0.2 * distance(result.boards, exact)
    assert sum(result.mitigated.boards.values()) == pytest.approx(1)


@pytest.mark.parametrize("listed_bits", [14, 0], ids=["exact", "sampled"])
def test_intervals_cover_with_the_errors_of_the_calibration_circuits(monkeypatch, listed_bits):
    monkeypatch.setattr("qhw.analysis.mitigation.MOST_LISTED_BITS", listed_bits)
    # Only readout errs on this device, and so badly that the calibration circuits' own noise matters.
    device = snapshot("fake_manila")
    qubits = tuple(qubit._replace(readout_errors=(0.05, 0.25)) for qubit in device.qubits)
    lopsided = replace(device, qubits=qubits, gates=tuple(gate._replace(error=0) for gate in device.gates))
    monkeypatch.setattr("qhw.planning.calibrations.snapshot", lambda name: lopsided)
    game, covered = q3t("measure 1", "measure 2", "measure 3", finish=False), []
    for seed in range(120):
        (result,) = qhw.run(game, backend="fake_manila", mitigate=True, shots=600, seed=seed, idle_noise=False).games
        covered += [
            each.low <= 1 / 8 <= each.high for name, each in result.mitigated.verdicts.items() if name != "unfinished"
        ]
    assert 0.91 < np.mean(covered) < 0.99


def test_sampled_flips_agree_with_the_exact_inverse(monkeypatch):
    rng = np.random.default_rng(1)
    raw, errors = rng.random((20_000, 3)) < [0.2, 0.5, 0.7], {0: (0.02, 0.2), 2: (0.1, 0.05)}

    def chances():
        (weighted,) = invert([raw], errors, used=[0, 1, 2], rng=rng)
        return np.bincount(weighted.bits @ [1, 2, 4], weighted.weights) / len(raw)

    exact = chances()
    assert exact[1::2].sum() == pytest.approx((raw[:, 0].mean() - 0.02) / 0.78)
    monkeypatch.setattr("qhw.analysis.mitigation.MOST_LISTED_BITS", 0)
    assert chances() == pytest.approx(exact, abs=0.006)


def test_memory_grows_neither_with_the_shots_nor_as_two_to_the_bits():
    def peak(shots):
        run = qhw.run(q3t(size=7), backend="fake_kingston", shots=shots, seed=1).run
        tracemalloc.start()
        (game,) = qhw.show(run, mitigate=True).games
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert game.mitigated.verdicts["white"].low < game.ideal["white"] + 0.01
        return most

    few, many = peak(2**17), peak(2**18)
    assert many < 1.2 * few < 300e6


def test_the_nearest_distribution_has_no_negative_chance():
    assert nearest_distribution(np.array([0.7, 0.4, -0.1])) == pytest.approx([0.65, 0.35, 0])


def test_the_circuits_are_estimated_and_measure_as_the_games_do(cli, ibm):
    history = CIRCUITS / "paper-table-2.yaml"
    plain, mitigated = (qhw.estimate(history, backend="ibm_kingston", mitigate=on) for on in (False, True))
    assert (plain.circuits, plain.qpu_seconds, mitigated.circuits, mitigated.qpu_seconds) == (1, 3, 5, 5)
    qhw.run(history, backend="ibm_kingston", mitigate=True, shots=10, yes=True)
    game, *calibration = (
        {(inst.name, circuit.find_bit(inst.qubits[0]).index) for inst in circuit.data if inst.clbits}
        for circuit in ibm.circuits(*ibm.jobs.values())
    )
    assert set().union(*calibration) == game
    assert {name for name, _ in game} == {"measure", "measure_2"}


def test_mitigated_figures_stand_beside_the_raw_ones_everywhere(cli, ibm, write):
    ibm.decay_error = 0.2
    shown = cli(
        "run",
        write(q3t("measure 1", "measure 2", "measure 3", finish=False)),
        *SMALL_DEVICE,
        "--mitigate",
        "--shots",
        2000,
    ).out
    assert "mitigated" in shown
    assert "gate errors" in shown
    (game,) = cli("show", "latest", "--json").json["games"]
    assert game["verdicts"]["black"] / game["kept"] < 0.08
    assert game["mitigated"]["source"] == "measured"
    assert game["mitigated"]["verdicts"]["black"]["value"] == pytest.approx(1 / 8, abs=0.03)
    (run,) = cli("compare", "latest", "--json").json["runs"]
    assert run["games"][0]["mitigated"] == game["mitigated"]
    assert [each["measured"][1] for each in run["readout"]["qubits"]] == pytest.approx([0.2] * 3, abs=0.03)
    assert "Readout errors, as measured" in cli("compare", "latest").out
    cli("report", "latest", "--out", "r.html")
    assert "mitigated" in Path("r.html").read_text()
    for per, column in ("game", "black_mitigated"), ("board", "mitigated"):
        cli("export", "latest", "--out", "t.csv", "--per", per)
        assert max(float(row[column]) for row in csv.DictReader(Path("t.csv").read_text().splitlines())) > 0.1


def test_measured_errors_explain_a_gap_that_readout_causes_and_no_other(ibm):
    def explained():
        run = qhw.run(SECOND_CHANCE, mitigate=True, shots=8000, **ON_THE_STAND_IN).run
        return qhw.compare(run)["runs"][0]["readout"]["gap"]["explained"]

    def break_the_game(bits, qubits):
        if len(qubits) == 3:
            bits[::5, 1] ^= True
        return bits

    ibm.decay_error = 0.2
    assert explained() == pytest.approx(1, abs=0.15)
    ibm.decay_error, ibm.tamper = 0, break_the_game
    assert explained() < 0.1


def test_a_stored_run_is_mitigated_from_its_published_calibration_and_says_so(cli):
    raw = cli("run", CHESS, "--backend", "fake_torino", "--shots", 50_000, "--seed", 1, "--json").json["games"][0]
    assert raw["mitigated"] is None
    (game,) = cli("show", "latest", "--mitigate", "--json").json["games"]
    exact = qhw.exact(CHESS)[0].boards
    assert (game["boards"], game["mitigated"]["source"]) == (raw["boards"], "published")
    assert distance(game["mitigated"]["boards"], exact) < 0.7 * distance(game["boards"], exact)
    assert "published calibration" in cli("show", "latest", "--mitigate").out
    assert "published calibration" in cli("compare", "latest", "--mitigate").out


def test_what_cannot_be_mended_is_said(cli, ibm, write):
    assert (
        "an `if` acted on"
        in cli("run", AUTHORS_SAMPLE, "--backend", "fake_kingston", "--mitigate", "--feed-forward").out
    )
    ibm.tamper = lambda bits, qubits: bits & False
    assert "err too often" in cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--mitigate", "--shots", 50).out
    cli("reconcile", SECOND_CHANCE, write('{"000": 5}', "counts.json"))
    assert "no calibration" in cli("show", "latest", "--mitigate", code=2).err


@pytest.mark.parametrize("width", [1, 2, 5, 16, 17])
def test_any_three_twirled_bits_meet_in_every_way_equally_often(width):
    variants = count_patterns([width])
    patterns = [flipped_bits(variant, variants, width) for variant in range(variants)]
    for bits in combinations(range(width), size := min(width, 3)):
        ways = [tuple(pattern >> bit & 1 for bit in bits) for pattern in patterns]
        assert {ways.count(way) for way in ways} == {variants // 2**size}


def test_with_twirling_filtered_boards_fit_the_exact_answer(ibm):
    ibm.decay_error = 0.1
    game = q3t("measure 5 = white", "cnot 1 5", "measure 1", "measure 2", "cnot 3 2", "measure 3", finish=False)
    exact = qhw.exact(game)[0].boards
    plain, twirled = (qhw.run(game, twirl=on, shots=8000, **ON_THE_STAND_IN).games[0] for on in (False, True))
    assert twirled.shots == 8000
    assert_fits(twirled.filtered.boards, exact)
    with pytest.raises(AssertionError):
        assert_fits(plain.filtered.boards, exact)


def test_twirling_changes_no_answer(ibm):
    games = [
        case_game("teleport-half-a-pair"),
        legal_cases("strategies")[0]["game"],
        CHESS,
        epr("look 1 3 mark", "look 1 3 number"),
    ]
    result = qhw.run(games, twirl=True, feed_forward=True, verify=True, shots=333, **ON_THE_STAND_IN)
    for game, exact in zip(result.games, qhw.exact(games), strict=True):
        assert (game.shots, game.impossible) == (333, 0)
        assert_fits(game.boards, exact.boards)


def test_a_simulated_twirl_is_even():
    def black(**settings):
        game = q3t("measure 1", finish=False)
        (result,) = qhw.run(game, backend="fake_manila", shots=10**6, seed=1, **settings).games
        return Fraction(result.boards["B../.../..."], result.shots)

    assert black() < 0.496
    assert black(twirl=True) == pytest.approx(0.5, abs=0.0015)

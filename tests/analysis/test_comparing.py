"""The statistics themselves, on devices whose faults are known."""

from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

import qhw
from qhw._util.intervals import across_repeats
from qhw.analysis import statistics
from qhw.execution import simulated_run
from qhw.planning.simulating import run_simulator
from qhw.program.ops import used_qubits
from qhw.store.store import Store
from tests.support import (
    ALL_NINE,
    AUTHORS_SAMPLE,
    KINGSTON,
    SECOND_CHANCE,
    benchmark_games,
    chess,
    q3t,
)

NOISY = {"backend": "fake_kingston", "seed": 1}


def compared(games, **settings):
    return qhw.compare(qhw.submit(games, **settings))["runs"][0]


@pytest.fixture
def misreading(monkeypatch):
    """Make runs on a device whose readings are worse than the calibration that is stored with them."""

    def worsen(factor, qubits=None):
        def worse(simulator):
            device = simulator.device
            chosen = range(len(device.qubits)) if qubits is None else qubits
            gates = [
                gate._replace(error=factor * gate.error)
                if gate.name == "measure_2" and gate.qubits[0] in chosen
                else gate
                for gate in device.gates
            ]
            figures = [
                qubit._replace(readout_errors=tuple(factor * each for each in qubit.readout_errors))
                if number in chosen
                else qubit
                for number, qubit in enumerate(device.qubits)
            ]
            return replace(simulator, device=replace(device, gates=tuple(gates), qubits=tuple(figures)))

        monkeypatch.setattr(simulated_run, "run_simulator", lambda plan: worse(run_simulator(plan)))

    return worsen


def test_on_ideal_intervals_cover_and_the_test_rejects_at_its_rate():
    # 200 shots over 256 boards are as sparse as counts get.
    run = compared([q3t("measure 5 = white", "cnot 1 5")] * 500, shots=200, seed=1)
    rows = [row for game in run["games"] for row in game["verdicts"].values()]
    assert mean(row["observed"]["low"] <= row["exact"] <= row["observed"]["high"] for row in rows) == pytest.approx(
        0.95, abs=0.02
    )
    assert 0.02 < mean(game["fit_to_exact"]["p_value"] <= 0.05 for game in run["games"]) < 0.07
    assert not any(game["fit_to_exact"]["rejected"] for game in run["games"])
    assert run["sentence"] == (
        "The noiseless simulator is ideal, to within chance. "
        "But a classical device, with no coherence at all, would give "
        "the same shots for these games; to tell the two apart, use `qhw.certify(GAMES)`."
    )
    assert run["uncertainty"] == "shot noise only"


def test_a_device_true_to_its_calibration_is_rejected_at_no_more_than_the_stated_rate():
    run = compared([q3t("measure 5", "cnot 1 5", "measure 1", finish=False)] * 250, **NOISY)
    assert 0.008 < mean(game["fit_to_prediction"]["p_value"] <= 0.05 for game in run["games"]) < 0.07
    assert "as noisy as its calibration predicts, to within chance" in run["sentence"]
    assert run["batch"]["noise_ratio"] == pytest.approx(1, abs=0.03)
    assert run["batch"]["fit_to_exact"]["rejected"]
    assert run["blame"]["avoid_qubits"] == []


def test_joined_p_values_keep_their_level():
    rng = np.random.default_rng(1)
    batches = rng.random((1000, 30)).tolist()
    assert mean(statistics.combine_p_values(batch) <= 0.05 for batch in batches) == pytest.approx(0.05, abs=0.02)
    assert mean(any(statistics.holm(batch)) for batch in batches) == pytest.approx(0.05, abs=0.02)


def test_a_distance_stands_beside_its_floor():
    distance = compared(q3t(), seed=1)["games"][0]["distances"]["observed"]
    assert distance["perfect_total_variation"] == pytest.approx(0.14, abs=0.005)
    assert distance["total_variation"] == pytest.approx(0.14, abs=0.015)
    by_hand = statistics.distance(np.array([90.0, 10, 0]), np.array([0.5, 0, 0.5]), np.random.default_rng(1), draws=1)
    assert by_hand[:2] == pytest.approx((0.5, 0.45))


def test_doubled_readout_error_is_rejected_and_named(misreading):
    misreading(2)
    run = compared([q3t("measure 1")] * 5, verify=True, **NOISY)
    assert run["batch"]["fit_to_prediction"]["rejected"]
    assert "twice as noisy as its calibration predicts" in run["sentence"]


def test_a_device_stuck_at_zero_breaks_no_check_and_is_rejected(cli, ibm):
    ibm.tamper = lambda bits, qubits: bits & False
    cli("run", SECOND_CHANCE, *KINGSTON, "--shots", 200)
    (run,) = cli("compare", "latest", "--json").json["runs"]
    assert run["games"][0]["impossible"]["observed"]["value"] == 0
    assert run["batch"]["fit_to_exact"]["rejected"]
    assert run["batch"]["fit_to_prediction"]["rejected"]
    assert "biased towards 0" in cli("compare", "latest").out


@pytest.mark.parametrize("which", [0, 20, 45, -1])
def test_blame_ranks_first_the_qubit_that_is_ten_times_worse(cli, misreading, which):
    games, settings = benchmark_games(24), NOISY | {"verify": True}
    with Store() as store:
        plan = store.plan(qhw.submit(games, shots=1, **settings))
    qubit = used_qubits(op for slots in plan.circuits for slot in slots for op in slot.ops if op.bit is not None)[which]
    misreading(10, [qubit])
    blame = compared(games, **settings)["blame"]
    assert blame["suspects"][0]["qubits"] == [qubit]
    assert qubit in blame["avoid_qubits"]
    assert len(blame["avoid_qubits"]) <= 2


@pytest.mark.parametrize("chance", [0.1, 0.5])
def test_blame_is_sure_of_a_badly_broken_qubit(cli, ibm, chance):
    def flip(bits, qubits):
        bits[: int(1000 * chance), -1] ^= True
        broken.append(qubits[-1])
        return bits

    ibm.tamper, broken = flip, []
    cli("run", SECOND_CHANCE, *KINGSTON, "--shots", 1000)
    blame = qhw.compare()["runs"][0]["blame"]
    assert blame["suspects"][0]["excess"] > 5 * blame["suspects"][0]["sigma"]
    assert broken[0] in blame["avoid_qubits"]


def test_filtering_a_noisy_game_does_not_shift_the_batch(misreading):
    misreading(10)
    verdicts = compared([ALL_NINE, SECOND_CHANCE], **NOISY)["batch"]["verdicts"]
    assert verdicts["unfinished"]["filtered"]["value"] == pytest.approx(0.5, abs=0.001)


def test_blame_says_what_the_checks_cannot_tell(cli, write, misreading):
    misreading(10)
    qhw.submit([SECOND_CHANCE, q3t("measure 1", name="bare")], **NOISY)
    shown = cli("compare", "latest").out
    for said in "cannot tell apart", "No check covers 9 qubits", "cannot show an error: bare", "avoid_qubits: [":
        assert said in shown


def test_with_repeats_an_interval_takes_in_their_spread(cli, ibm):
    assert across_repeats([(100, 1000)] * 3) == across_repeats([(300, 3000)])
    assert across_repeats([(50, 1000), (100, 1000), (150, 1000)]) == pytest.approx((0, 0.2242), abs=1e-4)
    spoilt = iter([100, 150, 200])

    def drift(bits, qubits):
        bits[: next(spoilt), -1] ^= True
        return bits

    ibm.tamper = drift
    cli("run", SECOND_CHANCE, *KINGSTON, "--shots", 1000, "--repeats", 3)
    (run,) = qhw.compare()["runs"]
    assert run["batch"]["impossible"]["observed"] == pytest.approx(
        {"value": 0.15, "low": 0.0258, "high": 0.2742}, abs=1e-4
    )
    assert "spread between 3 repeats" in run["uncertainty"]


def test_runs_are_matched_by_content_and_their_differences_listed(cli):
    respelt = q3t("Measure 5: W", "CX 1 5", "measure 1", finish=False, name="respelt")
    runs = (
        qhw.submit([SECOND_CHANCE, ALL_NINE], **NOISY),
        qhw.submit([AUTHORS_SAMPLE, respelt], backend="fake_almaden", seed=1, pack=1, history="postselect"),
    )
    across = qhw.compare(*runs)["across"]
    (shared,) = across["games"]
    assert shared["names"] == ["second-chance", "respelt"]
    assert shared["p_value"] < 0.001
    assert {"backend", "qubits", "pack", "history"} <= set(across["differences"])
    assert "verify" not in across["differences"]
    assert "more than shot noise" in cli("compare", *runs).out


def test_a_batch_keeps_rule_sets_apart_and_leaves_out_what_was_computed():
    run = compared([ALL_NINE, chess("q e2e4", "capitulate"), chess("capitulate")], seed=1)
    exact = {name: row["exact"] for name, row in run["batch"]["verdicts"].items()}
    assert exact == {"q3t white": 0.5, "q3t black": 0.5, "chess white": 1}
    assert run["games"][2]["verdicts"]["black"]["observed"] is None


def test_blame_pools_a_move_under_one_name_however_it_is_spelt():
    games = [q3t("measure 5", "cnot 1 5", f"{verb} 1", finish=False) for verb in ("measure", "Measure")]
    games += [q3t(f"{verb} 5", hadamard=True, finish=False) for verb in ("h", "Hadamard")]
    blame = qhw.compare(qhw.submit(games, backend="fake_kingston", verify=True, shots=100))["runs"][0]["blame"]
    assert {"h 5", "Hadamard 5", "Measure 1"} <= {move["text"] for move in blame["moves"]}
    assert {kind["text"] for kind in blame["kinds_of_move"]} == {"measure", "h"}

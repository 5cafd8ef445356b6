from dataclasses import replace
from math import exp, sqrt

import numpy as np
import pytest

import qhw
from qhw.analysis.reconcile import Shots, Tally
from qhw.app.loading import load
from qhw.backends.simulation import Sampling, Simulator
from qhw.config import Config
from qhw.devices.device import Device, Gate, Qubit
from qhw.games.compiled import Options
from qhw.planning.planner import new_plan
from qhw.program.ops import Op
from tests.support import ALL_NINE, AUTHORS_SAMPLE, CIRCUITS, KINGSTON, SECOND_CHANCE, case_game, legal_cases, q3t


@pytest.mark.parametrize(
    ("game", "feed_forward"),
    [
        (SECOND_CHANCE, False),
        (ALL_NINE, False),
        (AUTHORS_SAMPLE, False),
        (case_game("teleport-half-a-pair"), True),
        (CIRCUITS / "paper-table-2.yaml", True),
        (CIRCUITS / "epr-true-pair.yaml", False),
    ],
)
@pytest.mark.parametrize("loud_gates", [False, True])
def test_stim_and_aer_agree_on_the_impossible_share(game, feed_forward, loud_gates, monkeypatch):
    def share(simulator, shots):
        settings = {"backend": "fake_kingston", "feed_forward": feed_forward, "seed": 2}
        return qhw.run(game, simulator=simulator, shots=shots, **settings).games[0].impossible / shots

    def with_loud_gates(device, *arguments, **keywords):
        gates = (gate if gate.name.startswith("measure") else gate._replace(error=0.03) for gate in device.gates)
        return Simulator(replace(device, gates=tuple(gates)), *arguments, **keywords)

    # The real gates err too seldom beside the readout for a few thousand shots to miss them.
    if loud_gates:
        monkeypatch.setattr("qhw.planning.simulating.Simulator", with_loud_gates)
    shots = 1_000 if loud_gates else 2_500
    stim, aer = share("stim", 200_000), share("aer", shots)
    tolerance = 3.5 * sqrt(stim * (1 - stim) / shots)
    assert tolerance < (0.4 if loud_gates else 0.8) * stim
    assert aer == pytest.approx(stim, abs=tolerance)


def test_a_flipped_reading_is_never_repaired():
    (program,) = load([SECOND_CHANCE], Options()).programs
    # Square 5 at move 1, and then squares 1 and 5. The second shot is steered, and both have a misread square.
    raw = np.array([[0, 0, 1], [1, 1, 1], [1, 0, 1]], dtype=bool)
    tally = Tally.of(program, [Shots(0, 0, raw)], history="steer")
    assert tally.total("impossible") == 2
    assert tally.boards == {b"W../.B./...": 1, b"B../.W./...": 1, b"W../.W./...": 1}
    assert tally.filtered_boards == {b"W../.W./...": 1}


def test_a_device_stuck_at_zero_draws_a_warning(cli, ibm):
    ibm.tamper = lambda bits, qubits: bits & False
    outcome = cli("run", SECOND_CHANCE, *KINGSTON, "--shots", 200, "--json")
    assert outcome.json["games"][0]["impossible"] == 0
    assert "stuck at 0" in outcome.err
    assert "stuck at 0" in outcome.json["games"][0]["warnings"][0]


def test_a_game_without_a_check_never_shows_zero_percent(cli, write):
    file = write(q3t("measure 1"))
    assert "cannot show an error" in cli("run", file, "--backend", "fake_kingston").out
    (add_repeat_measurements,) = cli("run", file, "--backend", "fake_kingston", "--verify", "--seed", 1, "--json").json[
        "games"
    ]
    assert add_repeat_measurements["checks"] == 9
    assert add_repeat_measurements["impossible"] > 50


def test_verify_never_changes_a_board():
    (program,) = load([q3t("measure 1", finish=False)], Options()).programs
    (program,) = new_plan([program], Config(verify=True)).programs
    tally = Tally.of(program, [Shots(0, 0, np.array([[0, 1]], dtype=bool))], history="steer")
    assert (tally.boards, tally.total("impossible")) == ({b"W../.../...": 1}, 1)


def slow_device(*, t1=None, t2=None, readout_errors=(0.0, 0.0)):
    """Two qubits with perfect, instant gates, and readings that take a second."""
    gates = [Gate(name, (qubit,), 0.0, float(name == "measure")) for name in ("x", "h", "measure") for qubit in (0, 1)]
    return Device("slow", "", (), 0.0, (Qubit(t1, t2, readout_errors, None),) * 2, (*gates, Gate("cz", (0, 1))))


@pytest.mark.parametrize("engine", ["stim", "aer", "sparse"])
@pytest.mark.parametrize(("idle_noise", "flips"), [(True, (1 - exp(-0.5)) / 2), (False, 0)])
def test_a_qubit_dephases_while_another_is_read(engine, idle_noise, flips):
    ops = (
        Op("h", (0,)),
        Op("cz", (0, 1)),
        Op("measure", (1,), bit=0),
        Op("cz", (0, 1)),
        Op("h", (0,)),
        Op("measure", (0,), bit=1),
    )
    bits = Simulator(slow_device(t1=1e9, t2=2.0), 1, engine, idle_noise).sample(Sampling(ops, 5000, ()))
    assert bits[:, 1].mean() == pytest.approx(flips, abs=0.02)


@pytest.mark.parametrize("engine", ["stim", "aer", "sparse"])
def test_a_qubit_waits_for_the_bit_of_its_if(engine):
    ops = Op("h", (0,)), Op("cz", (0, 1)), Op("measure", (1,), bit=0), Op("z", (0,), when=((0, 1),))
    ops += Op("h", (0,)), Op("measure", (0,), bit=1)
    device = slow_device(t1=1e9, t2=2.0)
    device.gate_table["z", (0,)] = Gate("z", (0,))
    assert Simulator(device, 1, engine).sample(Sampling(ops, 5000, ()))[:, 1].mean() == pytest.approx(0.197, abs=0.02)


@pytest.mark.parametrize("engine", ["stim", "aer", "sparse"])
def test_readout_is_lopsided_and_a_misread_bit_reaches_its_if(engine):
    simulator = Simulator(slow_device(readout_errors=(0.02, 0.2)), 1, engine)
    ops = Op("x", (1,)), Op("measure", (0,), bit=0), Op("measure", (1,), bit=1)
    assert simulator.sample(Sampling(ops, 20_000, ())).mean(axis=0) == pytest.approx([0.02, 0.8], abs=0.01)
    ops = Op("measure", (0,), bit=0), Op("x", (1,), when=((0, 1),)), Op("measure", (1,), bit=1)
    bits = simulator.sample(Sampling(ops, 20_000, ()))
    assert [bits[:, 0].mean(), bits[bits[:, 0], 1].mean()] == pytest.approx([0.11, 0.8], abs=0.03)


def test_idle_noise_has_a_switch():
    game = case_game("teleport-half-a-pair")
    on, off = (
        qhw.run(game, backend="fake_kingston", feed_forward=True, shots=300_000, seed=1, idle_noise=on)
        for on in (True, False)
    )
    assert on.games[0].impossible > 1.1 * off.games[0].impossible


def test_the_articles_chess_games_stay_readable_on_kingston():
    games = [case["game"] for case in legal_cases("chess") if case["game"]["name"].startswith("article-")]
    for game in qhw.run(games, backend="fake_kingston", seed=1, shots=1000).games:
        assert 0 < game.impossible < 250, game.name

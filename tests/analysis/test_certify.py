"""`certify` tells a quantum device from dice, and its bound never flatters."""

import csv
from itertools import product
from math import sqrt
from pathlib import Path
from random import Random

import numpy as np
import pytest
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Kraus, partial_trace, random_quantum_channel, state_fidelity

import qhw
from qhw.analysis.certificates import bound_fidelities
from qhw.analysis.reconcile import Shots
from qhw.app.loading import load
from qhw.games.compiled import Options
from qhw.program.ops import CLOSING, Op
from qhw.program.stabilizers import choose_bases, find_groups
from qhw.program.witnesses import Witness, make_witnesses
from tests.support import ALL_NINE, CIRCUITS, SECOND_CHANCE, SMALL_DEVICE, chess, epr, legal_cases, q3t, qqq

GATES = get_standard_gate_name_mapping()


def random_games(count, seed):
    """Of the three Clifford rule sets. A move is drawn until the game is legal with it."""
    rng = Random(seed)

    def squares(n, most=9):
        return " ".join(map(str, rng.sample(range(1, most + 1), n)))

    makers = [
        (q3t, lambda: [rng.choice([f"measure {squares(1)}", f"cnot {squares(2)}", f"cnot {squares(2)}"])]),
        (
            lambda *moves: q3t(*moves, hadamard=True),
            lambda: [rng.choice([f"measure {squares(1, 5)}", f"h {squares(1, 5)}", f"cnot {squares(2, 5)}"])],
        ),
        (
            qqq,
            lambda: [
                rng.choice(
                    [f"{rng.choice(['h', 'zh', 'h', 'measure'])} {squares(1, 6)}"]
                    + [f"{rng.choice(['cnot', 'cnot', 'cnot', 'swap', 'teleport'])} {squares(2, 6)}"] * 2
                )
            ],
        ),
        (epr, lambda: [f"look {squares(2, 4)} {rng.choice(['number', 'mark'])}", "pass"]),
    ]
    games = []
    for number in range(count):
        make, draw = makers[number % len(makers)]
        moves = []
        for _ in range(4 if make is epr else 16):
            if not load([make(*(longer := moves + draw()))], Options()).faults:
                moves = longer
        games.append(make(*moves))
    return games


def entangled(result):
    return [state for game in result.games for state in game.states if len(state.squares) > 1]


@pytest.mark.parametrize("feed_forward", [False, True])
def test_ideal_certifies_every_state_and_classical_none(feed_forward):
    games = random_games(40, 1) + [case["game"] for case in legal_cases("strategies")]
    settings = {"shots": 200, "seed": 1, "feed_forward": feed_forward}
    ideal, classical = (qhw.certify(games, backend=name, **settings) for name in ("ideal", "classical"))
    assert len(entangled(ideal)) == len(entangled(classical)) > 40
    assert {state.fidelity.value for game in ideal.games for state in game.states} == {1}
    assert all(game.certified for game in ideal.games)
    assert not any(state.certified for game in classical.games for state in game.states)


@pytest.mark.parametrize("dephased", [False, True])
def test_on_the_stand_in_only_a_coherent_device_is_certified(ibm, dephased):
    ibm.dephased = dephased
    result = qhw.certify(random_games(8, 2), backend="ibm_kingston", shots=200, yes=True)
    assert (result.origin, len(ibm.jobs)) == ("hardware", 1)
    assert len(entangled(result)) > 8
    assert {state.certified for state in entangled(result)} == {not dephased}
    assert dephased or all(game.certified for game in result.games)


def test_nine_squares_are_certified_on_kingston(cli):
    shown = cli("certify", ALL_NINE, "--backend", "fake_kingston", "--seed", 1).out
    assert "Before move 17, nine squares were entangled: fidelity at least 0.7" in shown
    assert "closes no loophole" in shown
    (game,) = cli("show", "latest", "--json").json["games"]
    state = game["states"][-1]
    assert (game["certified"], state["move"], state["squares"]) == (True, 17, list(range(1, 10)))
    assert 0.5 < state["fidelity"]["low"] < state["fidelity"]["value"] < 0.9


def test_a_classical_device_passes_run_and_fails_certify(cli):
    assert (
        cli("run", SECOND_CHANCE, "--backend", "classical", "--seed", 1, "--json").json["games"][0]["impossible"] == 0
    )
    (run,) = cli("compare", "latest", "--json").json["runs"]
    assert run["games"][0]["tests_coherence"] is False
    assert "is ideal" in run["sentence"]
    assert "qhw certify" in run["sentence"]
    (pair,) = entangled(qhw.certify(SECOND_CHANCE, backend="classical", seed=1))
    assert pair.chsh.value == pytest.approx(sqrt(2), abs=0.07)
    (pair,) = entangled(qhw.certify(SECOND_CHANCE))
    assert pair.chsh.value == pytest.approx(2 * sqrt(2))


def test_tests_coherence_says_whether_the_classical_device_gives_other_shots():
    games = [*random_games(24, 3), *(case["game"] for case in legal_cases("chess")[:12])]
    (run,) = qhw.compare(qhw.run(games, backend="classical", shots=3000, seed=1).run)["runs"]
    differs = [bool(game["fit_to_exact"]) and game["fit_to_exact"]["rejected"] for game in run["games"]]
    assert [game["tests_coherence"] for game in run["games"]] == differs
    assert 5 < sum(differs) < len(games) - 5


def test_groups_come_from_the_state_and_not_from_the_gates():
    def groups(*moves):
        return [state.squares for state in entangled(qhw.certify(qqq(*moves), shots=50))]

    assert groups("cnot 1 2") == []
    assert groups("h 2", "cnot 1 2") == [(1, 2)]
    assert groups("h 2", "cnot 1 2", "cnot 1 2") == []
    assert groups("h 2", "cnot 1 2", "swap 2 7") == [(1, 7)]
    assert groups("h 2", "cnot 1 2", "teleport 2 5") == [(1, 2), (1, 5)]
    assert groups("h 2", "h 3", "cnot 1 2", "cnot 1 3", "teleport 4 3") == []  # the reset of 3 leaves a mixture


def test_a_ring_of_five_needs_three_bases():
    ops = [Op("h", (q,)) for q in range(5)] + [Op("cz", (q, (q + 1) % 5)) for q in range(5)]
    (group,) = find_groups(ops)
    assert len(choose_bases(group)) == 3


def evolve(state, op, channels=None):
    state = state.evolve(GATES[op.gate], op.qubits)
    return state.evolve(channels[op.qubits], op.qubits) if channels else state


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_stays_under_the_true_fidelity(seed):
    rng, numbers = Random(seed), np.random.default_rng(seed)
    moves = ["h 2", "h 3", "h 4", "cnot 1 2", "cnot 2 3", "cnot 3 4"]
    moves += [rng.choice(["h {}", "zh {}", "cnot {} {}"]).format(*rng.sample(range(1, 5), 2)) for _ in range(6)]
    program = make_witnesses(load([qqq(*moves, "measure 1", finish=False)], Options()).programs[0])
    width, channels = len(program.parts[0].wires), {}
    for op in program.parts[0].ops:
        kraus = Kraus(random_quantum_channel(2 ** len(op.qubits), rank=2, seed=numbers)).data
        share = rng.uniform(0, 0.04)
        channels[op.qubits] = Kraus([sqrt(1 - share) * np.eye(len(kraus[0])), *(sqrt(share) * each for each in kraus)])
    noisy = ideal = DensityMatrix.from_label("0" * width)
    for op in (op for op in program.parts[0].ops if op.move != CLOSING):
        noisy, ideal = evolve(noisy, op, channels), evolve(ideal, op)

    chunks = []
    for number, part in enumerate(program.parts):
        turned = noisy
        for op in (op for op in part.ops if op.move == CLOSING and op.bit is None):
            turned = evolve(turned, op)
        qubits = [op.qubits[0] for op in part.ops if op.bit is not None]
        strings = np.array(list(product([False, True], repeat=len(qubits))))[:, ::-1]
        chunks.append(Shots(number, 0, numbers.choice(strings, 20_000, p=turned.probabilities(qubits).clip(0))))
    (test,) = bound_fidelities(program, chunks, level=0.001)
    others = [q for q, wire in enumerate(program.parts[0].wires) if wire not in Witness.of(program.parts[0]).wires]
    true = state_fidelity(partial_trace(noisy, others), partial_trace(ideal, others), validate=False)
    assert 1 - len(program.parts) * (1 - true) - 0.03 < test.fidelity.low <= true < 0.999


def test_false_certificates_are_rare_at_the_very_border():
    """The classical device has a fidelity of exactly 1/2 with each of these forty states."""
    games = [q3t("measure 1", "cnot 2 1")] * 4
    results = (qhw.certify(games, backend="classical", shots=100, seed=seed) for seed in range(40))
    assert sum(any(state.certified for game in each.games for state in game.states) for each in results) <= 4


def test_chess_has_nothing_to_test_and_needs_no_job(cli, ibm, write):
    (game,) = cli("certify", write(chess("q e2e4")), *SMALL_DEVICE, "--json").json["games"]
    assert (game["certified"], game["states"], ibm.jobs) == (None, [], {})
    assert "nothing to test" in game["reason"]


def test_a_certify_run_resumes_and_goes_through_show_report_and_export(cli, ibm):
    ibm.hold = True
    games = SECOND_CHANCE, CIRCUITS / "epr-true-pair.yaml", CIRCUITS / "chess-collapse.yaml"
    waiting = cli("certify", *games, *SMALL_DEVICE, "--shots", 100, "--timeout", 0, "--json", code=3).json
    assert [game["certified"] for game in waiting["games"]] == [None] * 3
    assert "PREDICTED" in cli("show", "latest", "--predicted").out
    ibm.hold = False
    assert [game["certified"] for game in cli("collect", "latest", "--json").json["games"]] == [True, True, None]
    assert "cards 1 and 3 were entangled" in cli("show", "latest", "--game", "epr-true-pair").out
    assert cli("compare", "latest", "--json").json["runs"] == [cli("show", "latest", "--json").json]
    cli("report", "latest", "--out", "r.html")
    assert "squares 1 and 5 were entangled" in Path("r.html").read_text()

    def exported(*flags):
        cli("export", "latest", "--out", "t.csv", *flags)
        return list(csv.DictReader(Path("t.csv").read_text().splitlines()))

    assert [row["certified"] for row in exported()] == ["True", "True", ""]
    assert [row["squares"] for row in exported("--per", "state")] == ["'5", "1 5", "1 3", "1 3"]
    assert [row["failed"] for row in exported("--per", "shot")] == ["False"] * 700


def test_a_certificates_layout_does_not_serve_a_run():
    certified = qhw.certify(SECOND_CHANCE, backend="fake_hanoi", shots=10)
    with pytest.raises(qhw.InputError, match="were to certify, and these are to play"):
        qhw.run(SECOND_CHANCE, backend="fake_hanoi", layout_from=certified.run)

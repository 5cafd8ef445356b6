"""Deferred circuits give the bits of the circuits that they were made from."""

import random
from pathlib import Path

import pytest

import qhw
from qhw.program.clifford import support_of
from qhw.program.deferring import defer_measurements, is_static
from qhw.program.gates import check_ops, is_clifford, to_cnots
from qhw.program.ops import Op, used_qubits
from qhw.program.parts import Part
from tests.random_circuits import outcome_chances, random_any, random_circuit, random_clifford
from tests.support import AUTHORS_SAMPLE, CIRCUITS, assert_fits, q3t

GUARDED = q3t("measure 1", "cnot 2 1 if move 1 = white", "measure 2")


def deferred(ops):
    return defer_measurements(Part(("a", "b", "c", "d"), tuple(ops), (), None, {}))


def test_conditional_paulis_leave_a_clifford_circuit_with_the_same_outcomes():
    rng = random.Random(1)
    for _ in range(100):
        ops = random_circuit(rng, qubits=3, conditional="xyz")
        part = deferred(ops)
        assert is_static(part.ops)
        assert is_clifford(part.ops)
        assert len(set(part.wires)) == len(part.wires)
        assert support_of(part.ops).hull == support_of(ops).hull, ops


def test_any_gate_under_any_condition_keeps_every_chance():
    rng = random.Random(2)
    circuits = [random_any(rng, qubits=3, length=12) for _ in range(40)]
    circuits += [random_clifford(rng, qubits=2, conditional=("h", "s", "sx", "cx", "cy", "reset")) for _ in range(20)]
    coins = [op for qubit in range(3) for op in (Op("h", (qubit,)), Op("measure", (qubit,), bit=qubit))]
    for _ in range(10):  # three bits, which change places as their qubits are used again
        whens = [tuple((bit, rng.randrange(2)) for bit in rng.sample(range(3), rng.randint(2, 3))) for _ in range(4)]
        turns = [Op("ry", (rng.randrange(2),), angles=(rng.random(),), when=when) for when in whens]
        circuits.append([*coins, *turns, Op("measure", (0,), bit=3), Op("measure", (1,), bit=4)])
    for ops in circuits:
        part = deferred(ops)
        check_ops(part.ops, qubits=len(part.wires))
        assert is_static(part.ops)
        assert outcome_chances(part.ops) == pytest.approx(outcome_chances(ops), abs=1e-9), ops


@pytest.mark.parametrize(("gates", "cnots"), [("x", 1), ("h", 1), ("hzh", 1), ("s", 2), ("hsh", 2), ("hh", 0)])
def test_a_run_of_conditional_gates_takes_the_control_once(gates, cnots):
    ops = [Op("h", (0,)), Op("measure", (0,), bit=0), *(Op(gate, (1,), when=((0, 1),)) for gate in gates)]
    assert sum(step.gate == "cx" for op in deferred(ops).ops for step in to_cnots(op)) == cnots


@pytest.mark.parametrize(
    ("after", "qubits"),
    [(Op("cx", (0, 1)), 2), (Op("cx", (1, 0)), 3), (Op("z", (0,)), 2), (Op("measure", (0,), bit=1), 3)],
)
def test_a_copy_is_made_only_of_an_outcome_that_would_be_lost(after, qubits):
    ops = [Op("h", (0,)), Op("h", (1,)), Op("measure", (0,), bit=0), after]
    assert not is_static(ops)
    assert len(used_qubits(deferred(ops).ops)) == qubits


def test_a_device_without_reset_or_if_names_the_setting_and_then_runs_every_rule_set(cli, ibm, write):
    games = [AUTHORS_SAMPLE, CIRCUITS / "epr-true-pair.yaml", CIRCUITS / "chess-collapse.yaml", write(GUARDED)]
    flags = *games, "--backend", "ibm_miami", "--feed-forward", "--shots", 200, "--pack", 1, "--yes"
    refusals = cli("run", *flags, code=2).err
    assert "cannot reset a qubit within a circuit, as this game needs; set deferred to true" in refusals
    assert "has no `if` blocks, as this game needs; set deferred to true or feed_forward to false" in refusals
    results = cli("run", *flags, "--deferred", "--json").json["games"]
    for game, result in zip(games, results, strict=True):
        assert (result["shots"], result["impossible"]) == (200, 0), game
        assert_fits(result["boards"], qhw.exact(game)[0].boards, game)
    ((_, job),) = ibm.jobs.items()
    for circuit in ibm.circuits(job):
        last = {qubit: item.name for item in circuit.data for qubit in item.qubits}
        assert list(last.values()).count("measure") == circuit.count_ops()["measure"] == circuit.num_clbits


def test_it_is_a_setting_of_studies_certificates_and_live_games(cli, write, typing, monkeypatch):
    study = {"games": [str(AUTHORS_SAMPLE)], "settings": {"shots": 50}, "vary": {"deferred": [False, True]}}
    assert "deferred=true" in cli("study", write(study, "study.yaml"), "--backend", "fake_fez").out
    quiet = "--backend", "fake_miami", "--noise-scale", 0, "--deferred"
    (game,) = cli("certify", AUTHORS_SAMPLE, *quiet, "--shots", 100, "--json").json["games"]
    assert game["states"]
    assert all(state["fidelity"]["value"] == 1 for state in game["states"])
    monkeypatch.setattr("qhw.live.decisions.CLASS_SIZE", 1)  # so that the bank is stocked for one game
    for name, more in ("replayed.yaml", ()), ("banked.yaml", ("--bank", "--yes")):
        typing("teleport 1 2", "measure 2", "quit")
        cli("play", name, "--rules", "qic-qac-qoe", "--computer", "none", *quiet, *more, code=3)
        assert "measure 2 = " in Path(name).read_text()


X, READ, READ_AGAIN = Op("x", (0,)), Op("measure", (0,), bit=0), Op("measure", (0,), bit=1)
DELAY, BARRIER = Op("delay", (0,), angles=(3e-4,)), Op("barrier", (0, 1))


@pytest.mark.parametrize("between", [[DELAY], [BARRIER], [Op("z", (0,)), BARRIER, DELAY]])
def test_a_copy_is_made_before_later_delays_and_barriers(between):
    assert deferred([X, READ, *between, READ_AGAIN]).ops[:-2] == (X, Op("cx", (0, 4)), *between)


def test_a_last_measurement_does_not_wait_for_the_delay_after_it():
    assert deferred([X, DELAY, READ, DELAY, BARRIER]).ops == (X, DELAY, READ)
    holding_up_another = [DELAY, BARRIER, Op("measure", (1,), bit=1)]
    assert deferred([X, READ, *holding_up_another]).ops[:3] == (X, DELAY, BARRIER)

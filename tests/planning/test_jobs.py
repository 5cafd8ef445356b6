"""What one job may hold, and how its circuits end."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from qiskit_ibm_runtime.fake_provider import FakeKingston
from qiskit_ibm_runtime.transpiler.passes import ConvertToMidCircuitMeasure

import qhw
from qhw.backends.ibm.billing import IBM_LIMITS
from qhw.planning.jobs import Load, split_into_jobs
from qhw.planning.sent_circuits import circuits_to_send, sent_widths
from qhw.program.ops import bit_count
from qhw.store.codec import decode_plan, encode_plan
from qhw.store.store import Store
from tests.memory_provider import DEVICE
from tests.support import AUTHORS_SAMPLE, CIRCUITS, SECOND_CHANCE, benchmark_games, q3t

ON_ACME = {"backend": DEVICE, "yes": True, "seed": 1, "max_qpu_seconds": 500}


def planned(games, **settings):
    run = qhw.run(games, backend="fake_kingston", noise_scale=0, seed=1, **settings).run
    with Store() as store:
        return store.plan(run)


@pytest.mark.parametrize(
    ("loads", "sizes"),
    [
        ([Load(4096, 0, 1e-4)] * 300, [300]),
        ([Load(4096, 0, 1e-4)] * 301, [151, 150]),
        ([Load(4096, 0, 1e-4, variants=64)] * 9, [3, 3, 3]),
        ([Load(4_000_000, 0, 1e-4)] * 5, [2, 2, 1]),
        ([Load(200_000, 0, 1e-4, bits=200)] * 5, [2, 2, 1]),
        ([Load(10, 30, 1e-4)] * 161, [54, 54, 53]),
        ([Load(10, 1300, 1e-4)] * 3, [1, 1, 1]),
    ],
)
def test_circuits_go_in_the_fewest_jobs_that_fit(loads, sizes):
    jobs = split_into_jobs(loads, IBM_LIMITS)
    assert [len(job.circuits) for job in jobs] == sizes
    assert sorted(circuit for job in jobs for circuit in job.circuits) == list(range(len(loads)))


@pytest.mark.parametrize("rounds", [1, 15, 16, 256, "auto"])
def test_twirling_and_mitigation_fit_one_job_whatever_the_rounds(rounds):
    plan = planned(CIRCUITS, twirl=True, mitigate=True, rounds=rounds)
    (job,) = plan.jobs
    widths = sent_widths(plan, job)
    assert len(widths) <= 300
    assert max(widths) <= 8192
    assert job.shots >= (64 if rounds == 16 else 8)


def test_rounds_play_all_the_patterns_in_few_variants():
    plan = planned(q3t(*(f"measure {square}" for square in range(1, 6)), finish=False), twirl=True, rounds=8)
    flips = []
    for ops in circuits_to_send(plan, plan.jobs[0]):
        last_gate = {}
        for op in ops:
            if op.bit is not None:
                flips.append((op.bit, last_gate.get(op.qubits) == "x"))
            last_gate[op.qubits] = op.gate
        flips[-40:] = [flipped for _, flipped in sorted(flips[-40:])]
    flips = np.reshape(flips, (2, 8, 5))
    assert (flips.sum(axis=0) == 1).all()  # each round by itself is even
    for bits in combinations(range(5), 3):
        assert np.bincount(flips[..., bits].reshape(-1, 3) @ [1, 2, 4]).tolist() == [2] * 8


@pytest.mark.parametrize(
    "settings", [{"rounds": 64}, {"twirl": True, "mitigate": True, "rounds": 6}, {"twirl": True, "mitigate": True}]
)
@pytest.mark.parametrize("command", [qhw.run, qhw.certify])
def test_small_limits_split_the_jobs_and_lose_no_shot(acme, command, settings):
    acme.limits = replace(acme.limits, circuits=24, circuit_bits=100, result_bits=5000)
    games = [SECOND_CHANCE, AUTHORS_SAMPLE, *benchmark_games(2)] if command is qhw.run else [SECOND_CHANCE]
    result = command(games, shots=100, **settings, **ON_ACME)
    for sent in (job.submission for job in acme.jobs.values()):
        widths = list(map(bit_count, sent.circuits))
        assert len(widths) <= 24
        assert max(widths) <= 100
        assert sent.shots * sum(widths) <= 5000
    if command is qhw.run:
        assert {(game.shots, game.impossible) for game in result.games} == {(100, 0)}
        assert len(acme.jobs) > 1 or "mitigate" not in settings
        assert qhw.estimate(games, backend=DEVICE, shots=100, seed=1, **settings).qpu_seconds == acme.seconds_used
    else:
        assert {(state.shots, state.fidelity.value) for game in result.games for state in game.states} == {(100, 1)}


def test_what_the_bits_limit_is_said_before_anything_is_sent(acme):
    estimate = qhw.estimate(q3t(size=6), backend="fake_kingston", rounds=256)
    assert estimate.rounds < 256
    assert f"so it would play {estimate.rounds}" in estimate.warnings[0]
    estimate = qhw.estimate(CIRCUITS, backend="fake_kingston", shots=2_000_000)
    assert estimate.jobs == 2
    assert "more repeats" in estimate.warnings[0]
    acme.limits = replace(acme.limits, result_bits=299)
    with pytest.raises(qhw.InputError, match="a job returns 299 bits at most"):
        qhw.run(SECOND_CHANCE, shots=100, **ON_ACME)
    assert not acme.jobs


def test_a_plan_stored_before_rounds_were_twirled_apart_flips_every_round_alike():
    stored = encode_plan(planned(SECOND_CHANCE, twirl=True, rounds=4))
    del stored["circuits"][0][0]["twirled_rounds"]
    plan = decode_plan(stored)
    for ops in circuits_to_send(plan, plan.jobs[0]):
        gates = [(op.gate, op.qubits) for op in ops]
        assert gates == gates[: len(gates) // 4] * 4


def test_measure_2_stands_only_where_ibms_own_pass_puts_it():
    games = [CIRCUITS, *benchmark_games(6)]
    convert, names = ConvertToMidCircuitMeasure(FakeKingston().target), set()
    for circuit in qhw.compile(games, backend="fake_kingston", verify=True).values():
        plain = circuit.copy_empty_like()
        for inst in circuit.data:
            plain.measure(inst.qubits, inst.clbits) if inst.clbits else plain.append(inst)
        ours, theirs = (
            {inst.clbits: inst.name for inst in each.data if inst.clbits} for each in (circuit, convert(plain))
        )
        assert all(theirs[bit] == "measure_2" for bit, name in ours.items() if name == "measure_2")
        names.update(ours.values())
    assert names == {"measure", "measure_2"}


def test_every_qubit_of_every_circuit_that_is_sent_ends_with_plain_measure():
    first = planned(CIRCUITS, twirl=True, mitigate=True, rounds=2, shots=8, feed_forward=True)
    # A released version ended qubits with `measure_2`, and its runs can still lend their layout.
    (circuit,) = (old := planned(SECOND_CHANCE, shots=8)).circuits
    ops = tuple(op._replace(gate="measure_2") if op.bit is not None else op for op in circuit[0].ops)
    with Store() as store:
        old = store.add(replace(old, run="", circuits=((replace(circuit[0], ops=ops),),)))
    for plan in first, planned(SECOND_CHANCE, shots=8, layout_from=old.run):
        for ops in circuits_to_send(plan, plan.jobs[0]):
            assert set({op.qubits: op.gate for op in ops if op.bit is not None}.values()) == {"measure"}

import time
from dataclasses import replace
from statistics import mean

import pytest
from qiskit_ibm_runtime import fake_provider

import qhw
from qhw.compiler.checking import validate_answer, validate_for_device
from qhw.compiler.chip import Chip
from qhw.compiler.placing import place
from qhw.devices.snapshots import snapshot, snapshot_names
from qhw.program.ops import CLOSING, Op, used_qubits
from qhw.store.store import Store
from tests.support import ALL_NINE, AUTHORS_SAMPLE, CIRCUITS, SECOND_CHANCE, benchmark_games, q3t, qqq


def planned(games, **settings):
    run = qhw.submit(games, **{"backend": "fake_kingston", "shots": 1} | settings)
    with Store() as store:
        return store.plan(run)


def slots(plan):
    return [slot for circuit in plan.circuits for slot in circuit]


@pytest.mark.parametrize("name", ["Kingston", "Miami", "Sherbrooke", "CairoV2", "AlmadenV2"])
def test_a_device_is_as_qiskits_target_has_it(name):
    target, device = getattr(fake_provider, f"Fake{name}")().target, snapshot(f"fake_{name.removesuffix('V2').lower()}")
    for gate in device.gates:
        figures = target[gate.name][gate.qubits]
        assert (gate.error, gate.seconds) == pytest.approx(
            (figures.error or 0, figures.duration or 0) if figures else (0, 0)
        )
    assert {frozenset(pair) for pair in device.couplers} == {frozenset(pair) for pair in target.build_coupling_map()}
    assert [q.t1_seconds or 0 for q in device.qubits] == pytest.approx([q.t1 or 0 for q in target.qubit_properties])
    assert [name in device.operations for name in ("if_else", "measure_2")] == [
        name in target for name in ("if_else", "measure_2")
    ]


def test_every_snapshot_runs_a_game_or_says_why_not():
    games = {
        9: [ALL_NINE, qqq("h 1", "cnot 2 1", "cnot 1 3", "cnot 3 2", "zh 4")],
        2: [SECOND_CHANCE],
        1: [q3t("measure 1", finish=False)],
    }
    for name in sorted(set(snapshot_names()) - {"fake_kyoto"}):
        fitting = next(each for size, each in games.items() if len(snapshot(name).qubits) >= size)
        assert qhw.compile(fitting, backend=name), name  # this holds each routing against device and answer
        assert qhw.run(fitting[-1], backend=name, shots=200, seed=1).games[0].impossible < 150, name
    with pytest.raises(qhw.InputError, match="does not fit on the 5 usable qubits of fake_manila"):
        qhw.run(ALL_NINE, backend="fake_manila")
    with pytest.raises(qhw.InputError, match="working couplers join 1 at most"):  # its calibration has them all dead
        qhw.run(SECOND_CHANCE, backend="fake_kyoto")


@pytest.mark.parametrize(
    ("backend", "feed_forward"), [("fake_kingston", False), ("fake_kingston", True), ("fake_brisbane", True)]
)
def test_packed_circuits_are_sound(backend, feed_forward):
    plan = planned(benchmark_games(100), backend=backend, feed_forward=feed_forward)
    for circuit in plan.circuits:
        qubits = [qubit for slot in circuit for qubit in used_qubits(slot.ops)]
        assert len(qubits) == len(set(qubits))
    for slot in slots(plan):
        part = plan.programs[slot.game].parts[0]
        assert validate_for_device(slot.ops, plan.device) is None
        assert validate_answer(slot.ops, part) is None
        assert len(used_qubits(slot.ops)) <= len(part.wires)
        assert not any(op.gate == "measure_2" and op.move == CLOSING for op in slot.ops)


@pytest.mark.parametrize("game", [AUTHORS_SAMPLE, CIRCUITS / "paper-table-2.yaml", CIRCUITS / "chess-collapse.yaml"])
def test_the_checks_catch_a_wrong_circuit(game):
    plan = planned(game, feed_forward=True)
    (slot,), part = slots(plan), plan.programs[0].parts[0]
    assert validate_answer([op for op in slot.ops if op.gate != "cz"], part)
    assert validate_answer([op for op in slot.ops if op.bit != part.width - 1], part)
    dead = replace(
        plan.device, gates=tuple(gate._replace(error=1.0) if gate.name == "cz" else gate for gate in plan.device.gates)
    )
    assert "no working cz" in validate_for_device(slot.ops, dead)


def test_auto_packs_a_dozen_games_within_its_bounds():
    estimate = qhw.estimate(benchmark_games(), backend="fake_kingston")
    assert 200 / estimate.circuits > 13
    assert estimate.expected_error <= 0.15
    assert max(estimate.fault_chances.values()) <= 0.3


def test_a_game_alone_errs_less_and_less_still_with_measure_2():
    errors = [
        qhw.estimate(benchmark_games(60), backend="fake_kingston", pack=1, measure_2=on).expected_error
        for on in (True, False)
    ]
    assert errors[0] < 0.095
    assert errors[0] < 0.96 * errors[1]


def logical_circuits(count):
    return [part.ops for program in planned(benchmark_games(count), backend="ideal").programs for part in program.parts]


def test_a_frugal_auto_takes_more_circuits_and_errs_less():
    device, circuits = snapshot("fake_kingston"), logical_circuits(100)
    usual, frugal = (place(circuits, Chip(device), "auto", frugal=flag) for flag in (False, True))
    usual_faults, frugal_faults = (
        mean(device.fault_chance(ops) for together in placed for ops in together) for placed in (usual, frugal)
    )
    assert 1.2 * len(usual) <= len(frugal) <= 2.2 * len(usual)
    assert frugal_faults < 0.9 * usual_faults


@pytest.mark.parametrize("lifetime", ["t1_seconds", "t2_seconds"])
def test_a_wire_that_waits_shuns_a_qubit_that_decays_and_one_that_does_not_wait_is_indifferent(lifetime):
    def qubits_of_bit_0(ops, device):
        ((placed,),) = place([ops], Chip(device), 1)
        return next(op.qubits for op in placed if op.bit == 0)

    waits = [Op("h", (0,)), Op("cx", (0, 1)), *(Op("measure", (1,), 1, bit=bit) for bit in (1, 2, 3))]
    waits.append(Op("measure", (0,), CLOSING, bit=0))
    for ops, should_move in (waits, True), ([waits[0], waits[-1]], False):
        device = snapshot("fake_kingston")
        (best,) = qubits_of_bit_0(ops, device)
        qubits = [each._replace(**{lifetime: 5e-6}) if n == best else each for n, each in enumerate(device.qubits)]
        assert (qubits_of_bit_0(ops, replace(device, qubits=tuple(qubits))) != (best,)) == should_move


def test_pack_is_a_number_of_games():
    assert [len(circuit) for circuit in planned(benchmark_games(10), pack=4).circuits] == [4, 4, 2]
    assert "Fewer than 50 games" in " ".join(planned(benchmark_games(30), pack=50).notes)


def test_a_swap_is_a_renaming():
    plan = planned(qqq("h 1", "swap 1 2", "swap 2 9"))
    assert not any(len(op.qubits) == 2 for op in slots(plan)[0].ops)
    assert "renaming" in plan.notes[0]


def test_placement_is_the_same_every_time():
    assert planned(benchmark_games(30)).circuits == planned(benchmark_games(30)).circuits


def test_avoided_qubits_stay_unused():
    first = used_qubits(slots(planned(ALL_NINE))[0].ops)
    assert not set(first) & set(used_qubits(slots(planned(ALL_NINE, avoid_qubits=first))[0].ops))


def test_layout_from_repeats_a_placement():
    games = benchmark_games(6)
    earlier = planned(games, avoid_qubits=list(range(100)), pack=3)
    again = planned(games[::-1], layout_from=earlier.run)
    assert {frozenset(slot.ops for slot in c) for c in again.circuits} == {
        frozenset(slot.ops for slot in c) for c in earlier.circuits
    }
    for settings, reason in ({"verify": True}, "no such circuit"), ({"backend": "fake_fez"}, "was on fake_kingston"):
        with pytest.raises(qhw.InputError, match=reason):
            planned(games, layout_from=earlier.run, **settings)


def test_a_board_that_nearly_fills_the_chip():
    moves = []
    for hub in (1, 41, 81):
        moves += [move for n in range(hub + 1, hub + 40) for move in (f"measure {n} = {n % 2}", f"cnot {hub} {n}")]
    assert qhw.compile(q3t(*moves, size=11), backend="fake_kingston")


def test_aer_runs_a_packed_batch_as_stim_does():
    def share(simulator, shots):
        games = qhw.run(benchmark_games(14), backend="fake_kingston", simulator=simulator, shots=shots, seed=1).games
        return mean(game.impossible / shots for game in games)

    expected = share("stim", 10_000)
    assert expected > 0.06  # or the margin below would let a noiseless Aer through
    assert share("aer", 150) == pytest.approx(expected, abs=0.03)


def test_dask_gives_the_same_counts_with_any_number_of_workers():
    from distributed import LocalCluster

    def boards(**settings):
        return [
            game.boards
            for game in qhw.run(benchmark_games(4), backend="fake_kingston", shots=70_000, seed=9, **settings).games
        ]

    local = boards()
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        for workers in (1, 2):
            cluster.scale(workers)
            cluster.wait_for_workers(workers)
            assert boards(scheduler=cluster.scheduler_address) == local


def test_a_cluster_that_is_lost_ends_the_command_and_the_run_finishes_here(cli, monkeypatch):
    from distributed import LocalCluster

    from qhw.cli.watching import TerminalWatcher

    def lose_the_workers(*_):
        cluster.scale(0)
        while cluster.scheduler.workers:
            time.sleep(0.05)

    monkeypatch.setattr("qhw._util.parallel._PATIENCE_SECONDS", 4)
    arguments = "run", ALL_NINE, "--backend", "fake_kingston", "--shots", 70_000, "--repeats", 40, "--seed", 1, "--json"
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        with monkeypatch.context() as patch:
            patch.setattr(TerminalWatcher, "progress", lose_the_workers)
            assert "no workers left" in cli(*arguments, "--scheduler", cluster.scheduler_address, code=1).err
        resumed = cli("collect", "latest", "--json")
    assert "simulating on this machine" in resumed.err
    assert resumed.json["games"] == cli(*arguments).json["games"]


def test_all_cores_give_what_one_does(write):
    import json
    import os

    from tests.support import spawn

    def games(cores):
        arguments = (
            "run",
            write(benchmark_games(), "all.yaml"),
            "--backend",
            "fake_kingston",
            "--seed",
            1,
            "--shots",
            64,
        )
        return json.loads(
            spawn(*arguments, "--json", preexec_fn=lambda: os.sched_setaffinity(0, cores)).communicate()[0]
        )["games"]

    if not hasattr(os, "sched_getaffinity"):
        pytest.skip("only Linux uses several cores")
    assert games(os.sched_getaffinity(0)) == games({min(os.sched_getaffinity(0))})

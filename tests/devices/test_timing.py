"""`if` blocks hold up the whole chip, and resets and initial states err."""

from copy import deepcopy
from dataclasses import replace

import pytest

import qhw
from qhw.backends.simulation import Sampling, Simulator
from qhw.devices.device import Device, Gate, Qubit
from qhw.devices.timing import FEED_FORWARD_SECONDS, merge, schedule, waits_side_by_side
from qhw.program.circuits import to_qiskit
from qhw.program.clifford import support_of
from qhw.program.gates import check_ops
from qhw.program.ops import Op
from tests.support import SECOND_CHANCE, qqq

TELEPORTS = qqq("cnot 1 9", "h 1", "cnot 1 9", "teleport 1 2", "teleport 2 3", "teleport 3 4", "h 4", "h 9", "h 8")


def device(*, readout_error=0.0, init_error=0.0):
    seconds = {"h": 0.0, "x": 1e-7, "measure": 2e-6, "reset": 0.0}
    gates = [
        Gate(name, (qubit,), readout_error if name == "measure" else 0.0, length)
        for name, length in seconds.items()
        for qubit in range(8)
    ]
    return Device("test", "", (), 0.0, (Qubit(None, None, (0.0, 0.0), None, init_error),) * 8, tuple(gates))


def corrected(a, b):
    return [Op("h", (b,)), Op("measure", (a,), bit=0), Op("x", (b,), when=((0, 1),)), Op("measure", (b,), bit=1)]


def test_adjacent_blocks_overlap_as_measurements_do():
    circuits = [corrected(2 * n, 2 * n + 1) for n in range(4)]
    block = FEED_FORWARD_SECONDS + 1e-7
    assert schedule(merge(circuits), device()).seconds == pytest.approx(2e-6 + block + 2e-6)
    for waits in waits_side_by_side(circuits, device()):
        assert sum(seconds for op_waits in waits for _, seconds in op_waits) == pytest.approx(block - 1e-7)


def test_a_game_with_fewer_stages_starts_late_and_does_not_wait_for_the_others():
    twice = [*corrected(2, 3), Op("measure", (3,), bit=2), Op("x", (2,), when=((2, 1),)), Op("measure", (2,), bit=3)]
    waits, _ = waits_side_by_side([corrected(0, 1), twice], device())
    alone = schedule(corrected(0, 1), device()).waits
    assert [seconds for each in waits for _, seconds in each] == pytest.approx([s for each in alone for _, s in each])


def test_merging_keeps_each_circuits_order_and_bits():
    merged = merge([corrected(0, 1), [Op("measure", (2,), bit=0)], corrected(3, 4)])
    assert [op for op in merged if op.qubits[0] < 2] == corrected(0, 1)
    assert [(op.bit, op.when) for op in merged if op.qubits[0] > 2] == [(None, ()), (3, ()), (None, ((3, 1),)), (4, ())]


def test_a_game_waits_for_its_neighbours_measurements_between_stages():
    late_gate = [*corrected(0, 1)[:-1], Op("x", (1,), when=((0, 0),))]
    late_gate.insert(3, Op("h", (1,)))
    measures_again = [*corrected(2, 3), Op("x", (2,), when=((1, 1),))]
    waits, _ = waits_side_by_side([late_gate, measures_again], device())
    assert schedule(late_gate, device()).waits[2] == []
    assert waits[2] == [(1, pytest.approx(2e-6))]


def test_alike_games_wait_no_longer_for_sharing_a_circuit():
    def estimate(**settings):
        return qhw.estimate([TELEPORTS] * 12, backend="fake_kingston", **settings)

    assert estimate(feed_forward=True, pack=12).expected_error < estimate(pack=12).expected_error + 0.02


@pytest.mark.parametrize("engine", ["stim", "aer"])
def test_a_reset_errs_as_a_measurement_does_and_a_start_as_init_error_says(engine):
    ops = Op("measure", (0,), bit=0), Op("reset", (0,)), Op("measure", (0,), bit=1)
    noisy = device(readout_error=0.2, init_error=0.05)
    assert Simulator(noisy, 1, engine).sample(Sampling(ops, 8000, ())).mean(axis=0) == pytest.approx([0.05, 0.2], 0.15)
    assert noisy.fault_chance(ops) == pytest.approx(1 - 0.95 * 0.8**3)


def test_placement_shuns_qubits_that_start_badly(ibm):
    def used():
        (circuit,) = qhw.compile(SECOND_CHANCE, backend="ibm_hanoi").values()
        return {circuit.find_bit(qubit).index for inst in circuit.data for qubit in inst.qubits}

    def spoil(properties):
        properties = deepcopy(properties)
        for qubit in best:
            figures = properties["qubits"][qubit]
            figures.append(figures[0] | {"name": "init_error", "unit": "", "value": 0.1})
        return properties

    best = used()
    ibm.calibration_changes = spoil
    assert not used() & best


@pytest.mark.parametrize("engine", ["stim", "aer", "sparse"])
def test_a_delay_is_a_wait_and_a_barrier_makes_other_qubits_share_it(engine):
    flips = Op("x", (0,)), Op("x", (1,)), Op("x", (2,)), Op("barrier", (0, 1))
    reads = [Op("measure", (qubit,), bit=qubit) for qubit in range(3)]
    ops = (*flips, Op("delay", (0,), angles=(1e-3,)), Op("barrier", (0, 1)), *reads)
    check_ops(ops, on_device=True)
    assert support_of(ops) == support_of([*flips[:3], *reads])
    mortal = replace(device(), qubits=(Qubit(1e-5, 1e-5, (0.0, 0.0), None),) * 8)
    assert schedule(ops, mortal).waits[:3] == [[(0, pytest.approx(1e-3))], [(1, pytest.approx(1e-3))], []]
    assert mortal.fault_chance(ops) == 0
    first, second, third = Simulator(mortal, 1, engine).sample(Sampling(ops, 200, ())).mean(axis=0)
    assert max(first, second) < 0.6 < third
    assert Simulator(None, 1, engine).sample(Sampling(ops, 10, ())).all()
    assert [each.params for each in to_qiskit(ops, qubits=3, dt=4e-9).data if each.name == "delay"] == [[250_000]]

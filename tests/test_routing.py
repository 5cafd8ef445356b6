"""Routing and native gates, against brute force and Qiskit's operators."""

from math import pi
from random import Random

import pytest
from qiskit.quantum_info import Operator

from qhw.compiler.chip import Chip
from qhw.compiler.layouts import layouts_of, routed_ops
from qhw.compiler.native import to_native_gates
from qhw.compiler.placing import place
from qhw.devices.snapshots import snapshot
from qhw.program.circuits import to_qiskit
from qhw.program.ops import Op, used_qubits
from tests.random_circuits import outcome_chances, random_circuit

# Heavy hex with cz, a square lattice, one-way ecr, a mix of cx and ecr, and u gates.
DEVICES = ["fake_kingston", "fake_miami", "fake_sherbrooke", "fake_cairo", "fake_almaden"]


def random_cnots(rng, wires):
    """CNOTs that join all the wires."""
    pairs = [rng.sample([wire, rng.randrange(wire)], 2) for wire in range(1, wires)]
    pairs += [rng.sample(range(wires), 2) for _ in range(rng.randint(0, 8))]
    return [Op("cx", tuple(pair)) for pair in rng.sample(pairs, len(pairs))]


@pytest.mark.parametrize("name", ["fake_kingston", "fake_miami"])
def test_every_layout_computes_the_same_parities_on_coupled_qubits(name):
    chip, rng = Chip(snapshot(name)), Random(1)
    for wires in [*range(2, 11)] * 3:
        cnots = random_cnots(rng, wires)
        probes = [Op("measure", (wire,), bit=wire) for wire in range(wires)]
        expected = [{wire} for wire in range(wires)]  # the inputs whose XOR each wire holds
        for op in cnots:
            expected[op.qubits[1]] ^= expected[op.qubits[0]]
        layouts = layouts_of(cnots + probes, chip)
        assert layouts
        for layout in layouts:
            held, found, gates = {qubit: {wire} for wire, qubit in enumerate(layout.route.starts)}, [], 0
            for _, qubits, _ in routed_ops(cnots + probes, layout.route):
                if len(qubits) == 2:
                    assert qubits in chip.device.couplers
                    held[qubits[1]] = held[qubits[1]] ^ held[qubits[0]]
                    gates += 1
                else:
                    found.append(held[qubits[0]])
            assert found == expected
            assert gates == layout.route.gates == sum(layout.uses.edges)
            assert sorted(held) == sorted(layout.home)


def test_a_chain_needs_no_swap_and_a_triangle_one_gate_more():
    def fewest_gates(*pairs):
        layouts = layouts_of([Op("cx", pair) for pair in pairs], Chip(snapshot("fake_kingston")))
        return min(layout.route.gates for layout in layouts)

    assert fewest_gates((0, 1), (2, 1), (2, 3), (4, 3), (0, 1)) == 5
    assert fewest_gates((0, 1), (1, 2), (0, 2)) == 4


@pytest.mark.parametrize("name", DEVICES)
def test_native_gates_in_a_block_are_the_same_unitary(name):
    """In an `if` block nothing is known of the state, so no phase may be dropped."""
    device, rng = snapshot(name), Random(2)
    for _ in range(25):
        pair = rng.choice(sorted(device.couplers))
        ops = []
        for gate in rng.choices(["h", "x", "z", "sdg", "ry", "rz", "cx", "cx"], k=8):
            angles = (rng.choice([pi / 2, pi, -pi / 2, rng.uniform(-4, 4)]),) if gate in ("ry", "rz") else ()
            ops.append(Op(gate, tuple(rng.sample(pair, 2 if gate == "cx" else 1)), angles=angles, when=((0, 1),)))
        native = to_native_gates(ops, device)
        assert all((op.gate, op.qubits) in device.gate_table and op.when == ((0, 1),) for op in native)
        plain = ([op._replace(qubits=tuple(map(pair.index, op.qubits)), when=()) for op in c] for c in (ops, native))
        before, after = (Operator(to_qiskit(circuit, qubits=2)) for circuit in plain)
        assert before.equiv(after)


def test_one_qubit_gates_merge_into_the_fewest_pulses():
    def native(*gates):
        ops = [*(Op(gate, (0,)) for gate in gates), Op("measure", (0,), bit=0)]
        return [op.gate for op in to_native_gates(ops, snapshot("fake_kingston"))[:-1]]

    assert native("h") == native("z", "h", "sdg") == ["sx"]
    assert native("h", "z", "h") == ["x"]
    assert native("h", "h") == native("z") == []


@pytest.mark.parametrize("name", DEVICES)
def test_placed_circuits_give_the_outcomes_of_the_logical_ones(name):
    device, rng = snapshot(name), Random(3)
    circuits = [
        random_circuit(rng, qubits=rng.randint(2, 5), conditional=("x", "z", "h", "cx"), rotations=True)
        for _ in range(12)
    ]
    shared = place(circuits, Chip(device), 2)
    for together in shared:
        qubits = [qubit for ops in together for qubit in used_qubits(ops)]
        assert len(qubits) == len(set(qubits))
    for logical, placed in zip(circuits, (ops for together in shared for ops in together), strict=True):
        assert outcome_chances(placed) == pytest.approx(outcome_chances(logical))
        assert all(device.gate(op).error < 1 for op in placed if op.gate != "reset")

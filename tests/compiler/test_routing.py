"""Routing and native gates, against brute force and Qiskit's operators."""

from math import pi
from random import Random

import numpy as np
import pytest
import rustworkx as rx
from qiskit.quantum_info import Operator

from qhw.compiler import routing
from qhw.compiler.chip import Chip
from qhw.compiler.groups import routed_ops, split_into_groups
from qhw.compiler.native import to_native_gates
from qhw.compiler.placing import place
from qhw.compiler.routing import find_routes
from qhw.compiler.sites import count_usage
from qhw.compiler.topology import Embedder, canonical_shape
from qhw.devices.device import scale_noise
from qhw.devices.snapshots import snapshot
from qhw.devices.timing import schedule
from qhw.program.circuits import to_qiskit
from qhw.program.ops import CLOSING, Op, used_qubits
from tests.random_circuits import outcome_chances, random_circuit

# Heavy hex with cz, a square lattice, one-way ecr, a mix of cx and ecr, and u gates.
DEVICES = ["fake_kingston", "fake_miami", "fake_sherbrooke", "fake_cairo", "fake_almaden"]


def random_cnots(rng, wires):
    """CNOTs that join all the wires."""
    pairs = [rng.sample([wire, rng.randrange(wire)], 2) for wire in range(1, wires)]
    pairs += [rng.sample(range(wires), 2) for _ in range(rng.randint(0, 8))]
    return [Op("cx", tuple(pair)) for pair in rng.sample(pairs, len(pairs))]


def measured(ops):
    return [*ops, *(Op("measure", (wire,), CLOSING, bit=bit) for bit, wire in enumerate(used_qubits(ops)))]


def graph_of(edges):
    graph = rx.PyGraph()
    graph.extend_from_edge_list(list(edges))
    return graph


def random_shape(rng, nodes):
    return tuple(rng.randrange(node) for node in range(1, nodes))


@pytest.mark.parametrize("name", ["fake_kingston", "fake_miami"])
def test_every_route_computes_the_same_parities_on_coupled_qubits(name):
    chip, rng = Chip(snapshot(name)), Random(1)
    for wires in [*range(2, 16)] * 2:
        (group,) = split_into_groups(measured(random_cnots(rng, wires)))
        expected = [{wire} for wire in range(wires)]  # the inputs whose XOR each wire holds
        for control, target, _ in group.pattern:
            expected[target] ^= expected[control]
        routes = find_routes(group.pattern, chip.topology)
        assert routes
        for route in routes:
            held, found, gates = {node: {wire} for wire, node in enumerate(route.starts)}, {}, 0
            for index, nodes, _ in routed_ops(group.ops, route):
                if len(nodes) == 2:
                    assert route.shape[max(nodes) - 1] == min(nodes)
                    assert route.home[nodes[0]] in chip.topology.neighbours[route.home[nodes[1]]]
                    held[nodes[1]] = held[nodes[1]] ^ held[nodes[0]]
                    gates += 1
                else:
                    found[group.ops[index].qubits[0]] = held[nodes[0]]
            assert found == dict(enumerate(expected))
            assert gates == route.gates == sum(count_usage(group.ops, route, chip.durations).couplers)
            assert len(set(route.home)) == wires


def test_a_chain_needs_no_swap_and_a_triangle_one_gate_more():
    def fewest_gates(*pairs):
        (group,) = split_into_groups(measured([Op("cx", pair) for pair in pairs]))
        return min(route.gates for route in find_routes(group.pattern, Chip(snapshot("fake_kingston")).topology))

    assert fewest_gates((0, 1), (2, 1), (2, 3), (4, 3), (0, 1)) == 5
    assert fewest_gates((0, 1), (1, 2), (0, 2)) == 4


def test_two_trees_have_one_shape_exactly_if_they_are_isomorphic():
    rng = Random(4)
    trees = [random_shape(rng, 7) for _ in range(40)]
    graphs = [graph_of(enumerate(tree, 1)) for tree in trees]
    for tree, graph in zip(trees, graphs, strict=True):
        shape, old = canonical_shape(tree)
        assert all(graph.has_edge(old[child], old[parent]) for child, parent in enumerate(shape, 1))
        assert [canonical_shape(other)[0] == shape for other in trees] == [rx.is_isomorphic(graph, g) for g in graphs]


def test_the_embeddings_are_those_that_vf2_finds():
    topology, rng = Chip(snapshot("fake_hanoi")).topology, Random(5)
    chip = graph_of((a, b) for a, others in enumerate(topology.neighbours) for b in others if a < b)
    embedder = Embedder(topology, rank=np.zeros(len(topology.neighbours)))
    for shape in (random_shape(rng, nodes) for nodes in [*range(2, 9)] * 3):
        mappings = rx.vf2_mapping(chip, graph_of(enumerate(shape, 1)), subgraph=True, induced=False)
        assert sorted(embedder.embeddings(shape).tolist()) == sorted(sorted(m, key=m.__getitem__) for m in mappings)


def test_a_pattern_is_routed_once_whatever_its_squares_and_the_calibration(monkeypatch):
    searched = []
    monkeypatch.setattr(routing, "find_routes", lambda p, topology: searched.append(p) or find_routes(p, topology))
    routing._known_routes.cache_clear()
    triangle = [Op("cx", pair) for pair in ((0, 1), (1, 2), (0, 2))]
    renamed = [Op("h", (3,)), *(Op("cx", pair) for pair in ((8, 3), (3, 5), (8, 5)))]
    device = snapshot("fake_kingston")
    first = place([measured(triangle), measured(renamed)], Chip(device), 1)
    place([measured(renamed)], Chip(scale_noise(device, 0.9)), 1)
    assert place([measured(triangle), measured(renamed)], Chip(device), 1) == first
    assert len(searched) == 1
    place([measured(triangle)], Chip(device, avoid=[40]), 1)
    assert len(searched) == 2


def test_the_estimate_of_idle_time_is_near_the_schedule():
    chip, rng = Chip(snapshot("fake_kingston"), measure_2=False), Random(6)
    for _ in range(10):
        ops = random_cnots(rng, 5)
        for bit in range(3):
            ops.insert(rng.randrange(len(ops)), Op("measure", (rng.randrange(5),), 1, bit=5 + bit))
        (group,) = split_into_groups(measured(ops))
        route = find_routes(group.pattern, chip.topology)[0]
        on_chip = [
            group.ops[index]._replace(qubits=tuple(route.home[node] for node in nodes))
            for index, nodes, _ in routed_ops(group.ops, route)
        ]
        waits = [wait for each in schedule(to_native_gates(on_chip, chip.device), chip.device).waits for wait in each]
        expected = [sum(seconds for qubit, seconds in waits if qubit == home) for home in route.home]
        assert count_usage(group.ops, route, chip.durations).idle == pytest.approx(expected, rel=0.1, abs=4e-7)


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

"""Each gate against Qiskit's own operator, through every stage. An op that qhw does not know is never guessed at."""

from collections import Counter
from dataclasses import replace
from math import nan, pi
from random import Random

import numpy as np
import pytest
import stim
from qiskit import qasm3
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Operator, Statevector, partial_trace

from qhw.backends import aer_sampler, sparse_sampler, stim_sampler
from qhw.backends.noise import Noise
from qhw.compiler.checking import validate_answer
from qhw.compiler.chip import Chip
from qhw.compiler.placing import place
from qhw.devices.snapshots import snapshot
from qhw.games import compile_game, rules_named
from qhw.games.compiled import Compiled, Options
from qhw.games.position import Illegal
from qhw.games.states import name_groups
from qhw.program.affine import Affine
from qhw.program.bits import from_words, to_words
from qhw.program.circuits import instruction, to_qiskit
from qhw.program.clifford import affine_support, stim_line, support_of
from qhw.program.coherence import needs_coherence
from qhw.program.corrections import correct_word, track_pauli_frame
from qhw.program.gates import GATES, BadOp, check_ops, is_clifford, matrix, to_cnots
from qhw.program.kets import Observer
from qhw.program.ops import Op, bit_count, used_qubits
from qhw.program.parts import Game, Measurement, Part, Program
from qhw.program.tables import ListedSupport
from qhw.program.witnesses import Witness, make_witnesses
from qhw.report.draw.circuits import circuit_drawing
from tests.random_circuits import CLIFFORD_GATES, outcome_chances, random_any, random_clifford
from tests.support import assert_fits

MEASURED = Op("measure", (0,), bit=0)
ANY_CONDITION = (*CLIFFORD_GATES, "reset")
UNITARY = [name for name, gate in GATES.items() if gate.matrix and name != "delay"]
NEVER_CLIFFORD = ("t", "tdg", "ch", "cs", "csdg", "csx", "ccx", "ccz", "cswap", "rccx", "rcccx", "c3sx")


def op_of(name, angles=(0.3, -1.1, 2.0, 0.7)):
    return Op(name, tuple(range(GATES[name].qubits)), angles=angles[: GATES[name].angles])


def operator_of(ops, qubits):
    return Operator(to_qiskit(ops, qubits=qubits))


def part_of(ops, support=None):
    wires = tuple(f"wire {qubit}" for qubit in range(max(used_qubits(ops)) + 1))
    return Part(wires, tuple(ops), (Measurement(1, "1"),) * bit_count(ops), support or support_of(ops), {})


@pytest.mark.parametrize("name", UNITARY)
def test_a_gate_is_what_qiskit_means_by_its_name(name):
    op = op_of(name)
    assert Operator(matrix(name, op.angles)).reverse_qargs().equiv(Operator(instruction(op)))
    assert (GATES[name].qubits, GATES[name].angles) == (instruction(op).num_qubits, len(instruction(op).params))
    assert operator_of(list(to_cnots(op)), 4).equiv(operator_of([op], 4))
    assert all(len(step.qubits) == 1 or step.gate == "cx" for step in to_cnots(op))
    turned = op_of(name, (pi, -pi, 2 * pi, pi / 2))
    assert is_clifford([turned]) == (name not in NEVER_CLIFFORD)
    assert not (op.angles and is_clifford([op]))
    if name not in NEVER_CLIFFORD:
        in_stim = stim.Circuit(stim_line(turned)).to_tableau().to_unitary_matrix(endian="little")
        assert Operator(in_stim).equiv(Operator(instruction(turned)), atol=1e-6)


def test_every_standard_gate_is_in_the_table():
    assert set(get_standard_gate_name_mapping()) - set(GATES) <= {"delay", "global_phase"}


@pytest.mark.parametrize("seed", range(40))
def test_the_support_of_any_circuit_is_that_of_its_state_vectors(seed):
    ops = random_any(Random(seed), qubits=4)
    support, expected, width = support_of(ops), outcome_chances(ops), bit_count(ops)
    every = from_words(range(2**width), width=width)
    assert np.flatnonzero(support.possible(every)).tolist() == sorted(expected)
    rows, chances = support.outcomes(most=2**width)
    assert dict(zip(to_words(rows), chances, strict=True)) == pytest.approx(expected, abs=1e-12)
    assert support.hull == Affine.spanning(width, min(expected), (word ^ min(expected) for word in expected))
    odd = sum(chance for word, chance in expected.items() if (word & 0b1011).bit_count() % 2)
    assert support.chance_of_odd(0b1011) == pytest.approx(odd)


@pytest.mark.parametrize("seed", range(30))
def test_the_support_and_the_simulators_agree_with_a_state_vector(seed):
    ops = random_clifford(Random(seed), qubits=3, conditional=ANY_CONDITION)
    check_ops(ops, qubits=3)
    expected, width = outcome_chances(ops), bit_count(ops)
    possible = support_of(ops).possible(from_words(range(2**width), width=width))
    assert np.flatnonzero(possible).tolist() == sorted(expected)
    for sampler in [stim_sampler, sparse_sampler, aer_sampler][: 3 if seed < 6 else 2]:
        shots = sampler.sample(ops, [Noise()] * len(ops), shots=300, rng=np.random.default_rng(seed))
        assert_fits(Counter(to_words(shots)), expected, sampler.__name__)


@pytest.mark.parametrize("device", ["fake_kingston", "fake_sherbrooke", "fake_almaden"])
def test_a_routed_circuit_gives_the_same_outcomes_and_passes_its_check(device):
    rng = Random(device)
    circuits = [random_clifford(rng, qubits=rng.randint(2, 4), conditional=ANY_CONDITION) for _ in range(10)]
    circuits += [random_any(rng, qubits=4, length=10) for _ in range(5)]
    for logical, (placed,) in zip(circuits, place(circuits, Chip(snapshot(device), measure_2=False), 1), strict=True):
        assert outcome_chances(placed) == pytest.approx(outcome_chances(logical))
        assert validate_answer(placed, part_of(logical)) is None
        check_ops(placed, on_device=True)


def test_openqasm_names_each_gate():
    text = qasm3.dumps(to_qiskit([op_of(name) for name in CLIFFORD_GATES], qubits=2))
    assert [line.split()[0] for line in text.splitlines() if " q[0]" in line] == list(CLIFFORD_GATES)


def test_a_drawing_shows_each_condition_and_every_angle():
    ops = [Op("measure", (0,), bit=1), Op("measure", (1,), bit=0), Op("z", (0,), when=((0, 1),))]
    ops.append(Op("u2", (0,), angles=(np.pi, np.pi / 2), when=((1, 1), (0, 0))))
    labels = [getattr(shape, "text", "") for shape in circuit_drawing(ops, "ab", name="c", title="c").shapes]
    assert {"m1", "m2", "if m2=1", "if m1=1, m2=0", "180°, 90°"} <= set(labels)


def test_no_two_gates_are_drawn_alike():
    drawn = {str(circuit_drawing([op_of(name)], "abcd", name="c", title="c").svg()) for name in UNITARY}
    assert len(drawn) == len(UNITARY)
    with pytest.raises(BadOp, match="magic"):
        circuit_drawing([Op("magic", (0, 1))], "ab", name="c", title="c")


@pytest.mark.parametrize("seed", range(40))
def test_kets_are_the_state_with_its_phases(seed):
    """The first bit is known, and may control any gate. The second is not, and leaves the state mixed."""
    rng = Random(seed)
    gates = [op for op in random_clifford(rng, qubits=3, length=24) if GATES[op.gate].matrix]
    gates = [op._replace(when=((0, rng.getrandbits(1)),)) if rng.random() < 0.3 else op for op in gates]
    unseen = Op(rng.choice("xyz"), (rng.randrange(3),), when=((1, rng.getrandbits(1)),))
    gates.insert(rng.randrange(len(gates)), unseen)
    coins = [op for bit in (0, 1) for op in (Op("h", (3 + bit,)), Op("measure", (3 + bit,), bit=bit))]
    expected = 0
    for bits in {0: 1, 1: 0}, {0: 1, 1: 1}:
        played = [op._replace(when=()) for op in gates if all(bits[bit] == value for bit, value in op.when)]
        played += [Op("x", (3 + bit,)) for bit in bits if bits[bit]]
        expected += DensityMatrix(to_qiskit(played, qubits=5)).data / 2
    found = np.ones((32, 32), dtype=complex)
    for group in Observer([*coins, *gates], {0: 1}, qubits=5).groups():
        terms = ["".join(str(word >> qubit & 1) for qubit in group.qubits) for word in range(32)]
        vectors = [np.array([ket.get(term, 0) for term in terms]) for ket in group.kets]
        found *= sum(np.outer(vector, vector.conj()) for vector in vectors) / group.possible_states
    assert np.allclose(found, expected)


def test_a_ket_is_written_with_its_imaginary_parts():
    ops = [Op("h", (0,)), Op("cy", (0, 1)), Op("sx", (2,))]
    groups = name_groups(Observer(ops, {}, qubits=3).groups(), "abc")
    assert list(map(str, groups)) == ["(|00⟩ + i|11⟩)/√2", "(|0⟩ - i|1⟩)/√2"]
    with pytest.raises(BadOp, match="not known"):
        Observer([Op("h", (0,)), MEASURED, Op("h", (1,), when=((0, 1),))], {}, qubits=2)


@pytest.mark.parametrize("seed", range(30))
def test_a_pauli_frame_passes_through_every_gate(seed):
    """The corrections fall between a circuit and its inverse, so that every one of them shows in the outcome."""
    rng, inverses = Random(seed), {"s": "sdg", "sdg": "s", "sx": "sxdg", "sxdg": "sx"}
    gates = [op for op in random_clifford(rng, qubits=3) if GATES[op.gate].matrix]
    ops = [Op("h", (3,)), Op("measure", (3,), bit=3), *gates]
    for op in gates[::-1]:
        if rng.random() < 0.3:
            ops.append(Op(rng.choice("xyz"), (rng.randrange(3),), when=((3, 1),)))
        ops.append(op._replace(gate=inverses.get(op.gate, op.gate)))
    ops += [Op("measure", (qubit,), bit=qubit) for qubit in range(3)]
    static, corrections = track_pauli_frame(ops)
    corrected = {correct_word(word, corrections): chance for word, chance in outcome_chances(static).items()}
    assert corrected == pytest.approx(outcome_chances(ops))


def test_only_a_pauli_gate_before_clifford_gates_is_done_in_software():
    correction, rotation = Op("x", (1,), when=((0, 1),)), Op("ry", (1,), angles=(0.3,))
    assert track_pauli_frame([MEASURED, rotation, correction, Op("measure", (1,), bit=1)])[1] == ((1, 0b1),)
    with pytest.raises(BadOp, match="moved past"):
        track_pauli_frame([MEASURED, correction, rotation])
    for op in correction._replace(gate="h"), correction._replace(when=((0, 0),)):
        with pytest.raises(BadOp, match="in software"):
            track_pauli_frame([MEASURED, op])


@pytest.mark.parametrize("seed", range(15))
def test_the_checks_of_a_certificate_single_out_the_state(seed):
    gates = [op for op in random_clifford(Random(seed), qubits=3, length=30) if GATES[op.gate].matrix]
    ops = [*gates, *(Op("measure", (qubit,), 99, qubit) for qubit in range(3))]
    state = Statevector(to_qiskit(gates, qubits=3))
    found = {}
    for part in make_witnesses(Program(Game("", "", "", {}, ()), "", (part_of(ops),))).parts:
        witness = Witness.of(part)
        for mask, parity in witness.checks:
            letters = "".join(letter if mask >> place & 1 else "_" for place, letter in enumerate(witness.basis))
            found.setdefault(tuple(witness.wires), []).append(stim.PauliString(letters) * (-1) ** parity)
    assert found
    for wires, stabilizers in found.items():
        claimed = stim.Tableau.from_stabilizers(stabilizers, allow_redundant=True).to_state_vector(endian="little")
        others = [qubit for qubit in range(3) if f"wire {qubit}" not in wires]
        assert np.allclose(partial_trace(state, others).data, np.outer(claimed, claimed.conj()), atol=1e-6)


def test_a_state_that_depends_on_an_outcome_is_not_certified():
    ops = [Op("h", (0,), 1), Op("measure", (0,), 2, 0), Op("h", (1,), 3, when=((0, 1),)), Op("measure", (1,), 4, 1)]
    program = make_witnesses(Program(Game("", "", "", {}, ()), "", (part_of(ops),)))
    assert [Witness.of(part).move for part in program.parts] == [2]
    assert "conditional gate" in program.notes[0]


@pytest.mark.parametrize(
    ("gates", "needed"), [("sx sx", True), ("sxdg s h", True), ("h s h", False), ("y sx s", False), ("h y h", True)]
)
def test_any_gate_that_makes_a_superposition_can_need_coherence(gates, needed):
    assert needs_coherence(part_of([*(Op(gate, (0,)) for gate in gates.split()), MEASURED])) == needed


@pytest.mark.parametrize(("gate", "row"), [("cy", 0b11), ("cz", 0b01), ("swap", 0b10)])
def test_a_classical_device_can_play_each_gate_on_two_qubits(gate, row):
    ops = [Op("ry", (0,), angles=(pi / 3,)), Op(gate, (0, 1)), MEASURED, Op("measure", (1,), bit=1)]
    assert not needs_coherence(part_of(ops, ListedSupport(2, (0, row), (0.75, 0.25))))


@pytest.mark.parametrize("by_hand", [True, False], ids=["listed outcomes", "support_of"])
@pytest.mark.parametrize(
    ("op", "said"),
    [
        (Op("magic", (0, 1), angles=(1, 2, 3)), '"magic" is not one that a game may use'),
        (Op("measure_2", (1,), bit=1), '"measure_2" is not one that a game may use'),
        (Op("h", (0, 1)), "acts on 1 qubit, and was given 2"),
        (Op("cz", (0,)), "acts on 2 qubits, and was given 1"),
        (Op("cx", (1, 1)), "one qubit twice"),
        (Op("h", (2,)), "on qubit 2"),
        (Op("h", (-1,)), "on qubit -1"),
        (Op("h", ("1",)), "not an int"),
        (Op("ry", (0,)), "takes 1 angle, and was given 0"),
        (Op("h", (0,), angles=(0.1,)), "takes 0 angles"),
        (Op("ry", (0,), angles=(nan,)), "not a finite number"),
        (Op("measure", (1,)), "needs a bit of its own"),
        (Op("measure", (1,), bit=0), "needs a bit of its own"),
        (Op("measure", (1,), bit=2), "never written"),
        (Op("x", (1,), bit=1), "measures nothing"),
        (Op("measure", (1,), bit=1, when=((0, 1),)), "cannot have a condition"),
        (Op("x", (1,), when=((1, 1),)), "not been measured yet"),
        (Op("x", (1,), when=((0, 2),)), "a bit is 0 or 1"),
        (Op("x", (1,), when=((0, 0), (0, 1))), "one bit twice"),
    ],
)
def test_a_bad_op_is_refused_with_its_move(monkeypatch, op, said, by_hand):
    def compile_badly(game, options):
        ops, sound = (MEASURED, op._replace(move=3)), part_of([Op("id", (1,)), MEASURED])
        return Compiled((replace(sound, ops=ops, support=sound.support if by_hand else support_of(ops)),), 0)

    monkeypatch.setattr(rules_named("q3t"), "compile", compile_badly)
    with pytest.raises(Illegal, match=said) as refusal:
        compile_game(Game("q3t", "", "", {}, ()), Options())
    assert refusal.value.move == 3


def test_a_gate_that_is_not_clifford_is_never_taken_for_one():
    with pytest.raises(BadOp, match="magic"):
        is_clifford([Op("magic", (0, 1, 2))])
    with pytest.raises(BadOp, match="not Clifford"):
        affine_support([Op("ry", (0,), angles=(1e-4,)), MEASURED])
    with pytest.raises(BadOp, match="magic"):
        place([[Op("magic", (0, 1), angles=(1, 2, 3)), MEASURED]], Chip(snapshot("fake_almaden")), 1)

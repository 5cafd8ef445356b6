"""Any circuit as a game: its exact boards, its runs, and the results of its author's own job."""

import random
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3, transpile
from qiskit.circuit.classical import expr
from qiskit.circuit.library import PauliEvolutionGate, PermutationGate, UnitaryGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_clifford, random_unitary
from qiskit.synthesis import SuzukiTrotter
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qhw
from qhw.program.circuits import to_qiskit
from qhw.program.ops import Op, bit_count
from qhw.store.bundle_checks import validate_run
from qhw.store.bundles import read_bundle
from qhw.store.store import Store
from tests.random_circuits import outcome_chances, random_any
from tests.support import assert_fits, cases

HEAD = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
TELEPORT = f"""{HEAD}bit[3] c;
ry(1) $147;
h $148;
cx $148, $149;
cx $147, $148;
h $147;
c[0] = measure_2 $147;
c[1] = measure $148;
barrier $147, $149, $3;
delay[250dt] $149;
if (c[1]) x $149;
if (c[0]) z $149;
ry(-1) $149;
c[2] = measure $149;
"""


def game(qasm, **keys):
    return {"rules": "circuit", "qasm": qasm, **keys}


def compiled(source, **settings):
    (circuit,) = qhw.compile(source, **settings).values()
    return circuit


def boards(source):
    return {board: float(chance) for board, chance in qhw.exact(source)[0].boards.items()}


def random_games(count):
    """Circuits in Qiskit's own OpenQASM, each with its chances by the reference."""
    rng = random.Random(22)
    for number in range(count):
        ops = [op for op in random_any(rng, qubits=3, length=10) if not (op.when and op.gate == "reset")]
        chances = {f"{word:0{bit_count(ops)}b}": chance for word, chance in outcome_chances(ops).items()}
        circuit = to_qiskit(ops, qubits=3)
        circuit.name = f"random-{number}"
        yield (circuit if number % 2 else game(qasm3.dumps(circuit), name=circuit.name)), chances


def test_the_cases_have_their_exact_boards(write):
    for case in cases("circuits"):
        assert boards(write(case["qasm"], "case.qasm")) == pytest.approx(case["boards"], abs=1e-11), case["name"]


def test_random_circuits_agree_with_the_reference_however_they_are_run(ibm):
    sources, references = zip(*random_games(16), strict=True)
    for source, chances in zip(sources, references, strict=True):
        assert boards(source) == pytest.approx(chances, abs=1e-9)
    on_ibm = {"pack": 1, "yes": True}
    for count, settings in [
        (16, {}),
        (16, {"deferred": True}),
        (5, {"backend": "ibm_kingston", **on_ibm}),
        (5, {"backend": "ibm_miami", "deferred": True, **on_ibm}),
    ]:
        result = qhw.run(sources[:count], shots=400, seed=1, **settings)
        for played, chances in zip(result.games, references[:count], strict=True):
            assert played.impossible == 0
            assert_fits(played.boards, chances, (played.name, settings))


def test_a_board_is_the_bits_in_qiskits_order_whether_written_twice_or_never():
    qasm = """OPENQASM 2.0; include "qelib1.inc"; qreg q[3]; creg a[2]; creg b[3];
        x q[0]; h q[2];
        measure q[0] -> b[2]; measure q[2] -> a[1]; measure q[0] -> a[0];
        if (a == 3) x q[0];
        if (b == 5) x q[1];
        measure q[1] -> a[0]; measure q[0] -> b[0];"""
    assert qhw.exact(game(qasm))[0].boards == {"10010": Fraction(1, 2), "10100": Fraction(1, 2)}
    (played,) = qhw.run(game(qasm), shots=50, verify=True).games
    assert (set(played.boards), played.impossible) == ({"10010", "10100"}, 0)
    assert "Nothing is measured into b[1], so every board has 0 there." in played.notes
    assert set(qhw.run(game(f"{HEAD}bit[2] c; qubit q; h q;"), shots=5).games[0].boards) == {"00"}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("c == 5", lambda c: c == 5),
        ("c != 2", lambda c: c != 2),
        ("c >= 3", lambda c: c >= 3),
        ("6 > uint[4](c)", lambda c: c < 6),
        ("int[4](c) == 1", lambda c: c == 1),
        ("c == 9", lambda c: False),
        ("c == 100", lambda c: False),
        ("c[1] == 1", lambda c: c & 2),
        ("c[1:2] == 1", lambda c: c >> 1 == 1),
        ("c", bool),
        ("c[0] && !c[2] || c[1]", lambda c: c in (1, 2, 3, 6, 7)),
        ("c[0] ^ c[1] ^ c[2] ^ c[3]", lambda c: c.bit_count() % 2),
    ],
)
def test_a_condition_and_its_else(condition, holds):
    qasm = f"""{HEAD}bit[4] c; bit[2] d; qubit[3] q; qubit[2] r; h q; c[0:2] = measure q;
        if ({condition}) x r[0]; else x r[1];
        d = measure r;"""
    assert boards(game(qasm)) == {f"{'01' if holds(c) else '10'}{c:04b}": 1 / 8 for c in range(8)}


def test_a_quantum_circuit_may_hold_whatever_qiskit_can_define():
    circuit = QuantumCircuit(QuantumRegister(2, "in"), QuantumRegister(2, "x"), name="mine")
    circuit.initialize([0.6, 0, 0.8j, 0], [2, 0])
    circuit.append(UnitaryGate(random_unitary(4, seed=1)), [1, 3])
    circuit.append(random_clifford(2, seed=1), [0, 1])
    circuit.append(PermutationGate([2, 0, 1]), [0, 1, 2])
    circuit.mcx([0, 1, 2], 3, ctrl_state=5)
    expected = {
        str(board): chance for board, chance in Statevector(circuit).probabilities_dict().items() if chance > 1e-12
    }
    circuit.measure_all()
    assert boards(circuit) == pytest.approx(expected, abs=1e-9)
    assert [each.name for each in qhw.exact([circuit, QuantumCircuit(1, 1)])] == ["mine", "game-2"]
    with circuit.for_loop(range(2)):
        circuit.x(0)
    with pytest.raises(qhw.InputError, match=r'circuit "mine", instruction 11 \(for_loop\): a device runs no loops'):
        qhw.run(circuit)


def test_physical_qubits_are_sent_as_written_and_may_be_deferred_there(ibm):
    for deferred in False, True:
        result = qhw.run(game(TELEPORT), backend="ibm_kingston", shots=64, deferred=deferred, yes=True)
        assert (set(result.games[0].boards), result.games[0].impossible) == ({"000", "001", "010", "011"}, 0)
    written, deferred = (ibm.circuits(job)[0] for job in ibm.jobs.values())

    def steps(circuit):
        return [
            (item.name, *(circuit.find_bit(q).index for q in item.qubits), *item.params[:1]) for item in circuit.data
        ]

    assert [step for step in steps(written) if step[0] not in ("rz", "sx", "if_else", "cz")] == [
        ("measure_2", 147),
        ("measure", 148),
        ("barrier", 147, 149),
        ("delay", 149, 250),
        ("measure", 149),
    ]
    assert {step[1] for step in steps(written)} == {step[1] for step in steps(deferred)} == {147, 148, 149}
    assert "if_else" not in deferred.count_ops()


def test_a_deferred_control_reaches_a_distant_target_and_leaves_the_qubits_between_alone():
    qasm = f"""{HEAD}bit[4] c; h $0; x $2; c[0] = measure $0; if (c[0]) x $4;
        reset $0; c[1] = measure $0; c[2] = measure $2; c[3] = measure $4;"""
    (played,) = qhw.run(game(qasm), backend="fake_kingston", noise_scale=0, deferred=True, shots=50).games
    assert set(played.boards) == {"0100", "1101"}


def test_native_gates_are_not_merged_and_a_delay_decays():
    def lost(qubits, body):
        qasm = f"{HEAD}bit c; {qubits} x $9; {body} c = measure $9;".replace("$9", "q" if qubits else "$9")
        (played,) = qhw.run(game(qasm), backend="fake_kingston", shots=2000, seed=1).games
        return played.impossible / 2000, compiled(game(qasm), backend="fake_kingston").count_ops()["x"]

    assert lost("", "x $9; x $9;")[1] == lost("qubit q;", "barrier $9; x $9; barrier $9; x $9;")[1] == 3
    for qubits in "", "qubit q;":
        assert lost(qubits, "")[0] < 0.05 < 0.5 < lost(qubits, "delay[1ms] $9;")[0] + 0.1


def test_a_transpiled_circuit_keeps_its_layout_and_its_schedule():
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.delay(800, 1)
    circuit.measure([0, 1], [0, 1])
    backend = FakeManilaV2()
    scheduled = transpile(circuit, backend, initial_layout=[3, 2], scheduling_method="alap", seed_transpiler=1)
    sent = compiled(scheduled, backend="fake_manila")
    assert [sent.find_bit(item.qubits[0]).index for item in sent.data if item.name == "measure"] in ([3, 2], [2, 3])
    assert (800, "dt") in [(item.params[0], item.operation.unit) for item in sent.data if item.name == "delay"]


@pytest.mark.parametrize(
    ("line", "flags", "cause"),
    [
        ("cz $0, $5;", (), "no coupler of fake_kingston joins qubits 0 and 5"),
        ("x $156;", (), "fake_kingston has no qubit 156"),
        ("x $7;", ("--avoid-qubits", 7), "it is written on qubit 7, which avoid_qubits excludes"),
        ("cz $112, $113;", (), "fake_kingston has no working cz on qubits"),
        ("c = measure_2 $1;", ("--backend", "fake_manila"), "fake_manila has no working measure_2"),
        (
            "reset $1;",
            ("--backend", "fake_miami"),
            "fake_miami cannot reset a qubit within a circuit, as this game needs; set deferred",
        ),
        (
            "if (c) x $1;",
            ("--backend", "fake_miami"),
            "fake_miami has no `if` blocks, as this game needs; set deferred",
        ),
    ],
)
def test_what_the_device_cannot_do_is_refused_by_its_line(cli, write, line, flags, cause):
    path = write(f"{HEAD}bit c;\nc = measure $1;\n{line}\nc = measure $1;\n", "mine.qasm")
    assert f"mine.qasm:5: {cause}" in cli("estimate", path, "--backend", "fake_kingston", *flags, code=2).err


def test_the_result_of_the_authors_own_job_is_read_with_its_registers():
    first, output = ClassicalRegister(2, "first"), ClassicalRegister(2, "output")
    circuit = QuantumCircuit(QuantumRegister(2), first, output)
    circuit.ry(1, 0)
    circuit.measure(0, output[1])
    with circuit.if_test(expr.logic_not(output[1])):
        circuit.x(1)
    circuit.measure(1, output[1])
    circuit.measure(0, first[1])
    result = AerSimulator(seed_simulator=1).run(circuit, shots=100).result()
    counts = {board.replace(" ", ""): count for board, count in result.get_counts().items()}
    sampled = SamplerV2(seed=1).run([circuit], shots=100).result()
    for given, expected in (
        (result, counts),
        (result.get_counts(), counts),
        (sampled, sampled[0].join_data().get_counts()),
    ):
        (played,) = qhw.reconcile(circuit, given).games
        assert (played.boards, played.impossible, played.checks) == (expected, 0, 1)
    (played,) = qhw.reconcile(circuit, {"10 00": 5, "10 10": 2}).games
    assert (played.boards, played.impossible) == ({"1000": 5, "1010": 2}, 2)
    with pytest.raises(qhw.InputError, match="bit 0 is 1 in 2 shots, and the circuit measures nothing into it"):
        qhw.reconcile(circuit, {"10 00": 5, "10 01": 2})
    (played,) = qhw.reconcile(circuit, AerSimulator(seed_simulator=1).run(compiled(circuit), shots=100).result()).games
    assert (set(played.boards), played.impossible, played.checks) == ({"1000", "0010"}, 0, 2)


@pytest.mark.parametrize("settings", [{}, {"deferred": True}, {"verify": True}])
def test_a_compiled_circuit_keeps_the_authors_bits_where_one_is_written_twice_and_one_never(settings):
    qasm = f"""{HEAD}qubit[2] q; bit[3] c;
        x q[0]; c[0] = measure q[0]; if (c[0]) x q; c[0] = measure q[0]; c[2] = measure q[1];"""
    counts = AerSimulator().run(compiled(game(qasm), **settings), shots=10).result().get_counts()
    assert counts == {"1100": 10}
    for given, checks in (counts, 3), ({"100": 10}, 2):
        (played,) = qhw.reconcile(game(qasm), given, **settings).games
        assert (played.boards, played.impossible, played.checks) == ({"100": 10}, 0, checks)
    with pytest.raises(qhw.InputError, match="have 2 bits, and the circuit 3, or 4 as qhw compiles it"):
        qhw.reconcile(game(qasm), {"10": 10})


def test_a_condition_that_never_holds_is_warned_of_in_python_too(caplog):
    circuit = QuantumCircuit(1, 1, name="early")
    with circuit.if_test((0, 1)):
        circuit.x(0)
    circuit.measure(0, 0)
    assert boards(circuit) == {"0": 1}
    assert '"early", instruction 1 (if_else): this condition can never hold' in caplog.text


def test_a_circuit_is_plotted_by_its_boards():
    circuit = game(f"{HEAD}qubit q; bit c; x q; c = measure q;")
    for result in qhw.exact(circuit)[0], qhw.run(circuit, shots=5):
        assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == ["1"]


def test_with_one_possible_board_the_predicted_distance_is_the_impossible_share(cli, write):
    cli(
        "run", write(f"{HEAD}bit c; x $12; delay[200us] $12; c = measure $12;", "t1.qasm"), "--backend", "fake_kingston"
    )
    (compared,) = cli("compare", "latest", "--json").json["runs"][0]["games"]
    assert compared["distances"]["predicted"]["total_variation"] == pytest.approx(compared["impossible"]["predicted"])


def test_a_stored_circuit_needs_no_file_and_goes_through_every_output(cli, write):
    path = write(TELEPORT.replace("bit[3]", "// <b>mine</b>\nbit[3]"), "teleport.qasm")
    assert "named itself" in cli("run", ".", code=2).err
    shown = cli("run", path, "--backend", "fake_kingston", "--shots", 500, "--mitigate", "--twirl", "--rounds", 2).out
    assert "unfinished" not in shown
    study = write({"games": [str(path)], "settings": {"shots": 20}, "vary": {"deferred": [False, True]}}, "study.yaml")
    run = cli("runs", "--json").json["runs"][0]["run"]
    assert "deferred=true" in cli("study", study).out
    cli("compile", path, "--backend", "fake_kingston", "--out", "sent")
    assert boards("sent/teleport.qasm") == pytest.approx(boards(path))
    assert "c[0] = measure_2 $147;" in Path("sent/teleport.qasm").read_text()
    Path(path).unlink()
    (compared,) = cli("compare", run, "--json").json["runs"][0]["games"]
    assert (compared["qubits"], compared["verdicts"]) == ([147, 148, 149], {})
    assert compared["boards"]["000"]["exact"] == 0.25
    page = qhw.report(run, out="page.html").read_text()
    assert "The commonest board is 0" in page
    assert "&lt;b&gt;mine" in page
    shots, games = (qhw.export(run, out=f"{per}.csv", per=per).read_text() for per in ("shot", "game"))
    assert len(shots.splitlines()) == 501
    assert "unfinished" not in shots + games + page + cli("show", run, "--json").out
    (shared,) = read_bundle(qhw.export(run, out="run.qhw").read_bytes())
    validate_run(shared)
    assert "c[2] = measure $149;" in repr(shared)


def test_a_certificate_is_made_on_the_written_qubits():
    bell = game(f"{HEAD}bit[2] c; h $10; cx $10, $11; barrier $10, $11; c[0] = measure $10; c[1] = measure $11;")
    assert qhw.certify(bell, backend="fake_kingston", shots=500, seed=1).games[0].states[0].certified
    with pytest.raises(qhw.InputError, match="on qubit 10, which avoid_qubits"):
        qhw.certify(bell, backend="fake_kingston", avoid_qubits=[10])


def test_a_circuit_cannot_be_played(cli, write):
    path = write(TELEPORT, "teleport.qasm")
    for command in ("play", path), ("play", "--rules", "circuit"), ("replay", path):
        assert "a circuit has no moves" in cli(*command, code=2).err
    assert Path(path).read_text() == TELEPORT


WAIT = "x $5; barrier $5, $7; delay[300us] $7; barrier $5, $7; c = measure $5;"


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        (WAIT, {}),
        (WAIT, {"deferred": True}),
        (WAIT, {"twirl": True, "rounds": 2, "mitigate": True}),
        (WAIT.replace("barrier $5, $7;", "barrier $5, $3; barrier $3, $7; barrier $5, $3;"), {}),
        ("x $5; c = measure $5; if (c) z $5; delay[300us] $7; if (c) z $5; c = measure $5;", {}),
    ],
)
def test_a_qubit_that_only_waits_holds_up_those_tied_to_it(body, settings):
    written = game(f"{HEAD}bit c; {body}")
    (played,) = qhw.run(written, backend="fake_kingston", shots=500, seed=1, **settings).games
    assert played.boards["1"] < 0.15 * played.shots
    assert "delay" in compiled(written, backend="fake_kingston", **settings).count_ops()


def test_a_waiting_qubit_must_be_on_the_device_only_if_it_holds_up_another():
    with pytest.raises(qhw.InputError, match="has no qubit 200"):
        compiled(game(f"{HEAD}bit c; {WAIT.replace('$7', '$200')}"), backend="fake_kingston")
    idle = "x $5; barrier $5, $200; delay[1us] $201; barrier $5, $200; c = measure $5;"
    sent = compiled(game(f"{HEAD}bit c; {idle}"), backend="fake_kingston")
    assert {sent.find_bit(qubit).index for item in sent.data for qubit in item.qubits} == {5}


@pytest.mark.parametrize(("waiting", "warnings"), [("q[1]", 1), ("q[0]", 0), ("q", 0)])
def test_a_barrier_that_cannot_pass_on_a_delay_is_warned_of(waiting, warnings):
    qasm = f"{HEAD}qubit[200] q; bit c; x q[0]; barrier q; delay[1us] {waiting}; barrier q; c = measure q[0];"
    (played,) = qhw.run(game(qasm), backend="fake_manila", shots=10).games
    assert ["physical qubits" in warning for warning in played.warnings] == [True] * warnings


def test_placement_prices_a_written_delay():
    qasm = f"{HEAD}qubit q; bit[2] c; sx q; delay[20us] q; sx q; c[0] = measure q; delay[10us] q; c[1] = measure q;"
    (played,) = qhw.run(game(qasm), backend="fake_kingston", deferred=True, shots=1000, seed=1).games
    assert played.impossible < 130


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_a_small_evolution_has_its_exact_matrix_unless_it_names_a_formula():
    for synthesis in None, SuzukiTrotter():
        circuit = QuantumCircuit(2)
        circuit.append(PauliEvolutionGate(SparsePauliOp(["XI", "ZI"]), 1.5, synthesis=synthesis), [0, 1])
        expected = Statevector(circuit.decompose() if synthesis else circuit).probabilities()[2]
        circuit.measure_all()
        assert float(qhw.exact(circuit)[0].boards["10"]) == pytest.approx(expected)


def test_a_qubit_that_only_waits_is_sent_and_its_start_is_no_fault(ibm):
    run = qhw.run(game(f"{HEAD}bit c; {WAIT}"), backend="ibm_kingston", shots=10, yes=True).run
    ((_, job),) = ibm.jobs.items()
    assert "delay" in ibm.circuits(job)[0].count_ops()
    with Store() as store:
        device = store.plan(run).device
    device = replace(device, qubits=tuple(qubit._replace(init_error=0.1) for qubit in device.qubits))
    assert device.fault_chance([Op("delay", (7,), angles=(1e-6,))]) == 0

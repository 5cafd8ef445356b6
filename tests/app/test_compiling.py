import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3, qpy

import qhw
from tests.support import AUTHORS_SAMPLE, CIRCUITS, SECOND_CHANCE, case_game, chess, q3t


def steps(circuit):
    return [(each.name, *(circuit.find_bit(qubit).index for qubit in each.qubits)) for each in circuit.data]


def test_nine_qubits_with_readings_in_mid_circuit():
    (circuit,) = qhw.compile(SECOND_CHANCE).values()
    assert circuit.num_qubits == 9
    assert steps(circuit)[9:] == [("measure", 4), ("cx", 0, 4), ("measure", 0), ("measure", 4)]


def test_the_closing_readout_takes_only_unknown_squares_and_none_after_the_end():
    assert steps(*qhw.compile(q3t("measure 5")).values())[10:] == [("measure", q) for q in (0, 1, 2, 3, 5, 6, 7, 8)]
    assert next(iter(qhw.compile(case_game("two-lines-draw")).values())).num_clbits == 11


@pytest.mark.parametrize("feed_forward", [False, True])
def test_a_teleport_adds_a_qubit_and_its_corrections(cli, feed_forward):
    cli("compile", AUTHORS_SAMPLE, "--out", "out", "--feed-forward", feed_forward)
    circuit = qasm3.load("out/authors-sample.qasm")
    assert (circuit.num_qubits, circuit.count_ops().get("if_else", 0)) == (10, 2 * feed_forward)
    bits = json.loads(Path("out/authors-sample.bits.json").read_text())["bits"]
    assert {bit["square"]: bit["correction"] for bit in bits if bit["correction"]} == (
        {} if feed_forward else {"4": [2]}
    )


@pytest.mark.parametrize("backend", ["ideal", "fake_kingston"])
def test_every_format(cli, backend):
    for form in ("qasm", "qpy", "text", "png"):
        cli("compile", AUTHORS_SAMPLE, "--out", "out", "--format", form, "--backend", backend, "--feed-forward")
    with Path("out/authors-sample.qpy").open("rb") as file:
        assert qpy.load(file)[0].num_qubits == (10 if backend == "ideal" else 156)
    assert Path("out/authors-sample.qasm").read_text().count("= measure") == 10
    assert "If" in Path("out/authors-sample.txt").read_text()
    assert Path("out/authors-sample.png").read_bytes().startswith(b"\x89PNG")


def test_a_drawing_names_squares_and_moves_in_order(cli):
    cli("compile", SECOND_CHANCE, "--out", ".", "--format", "text")
    text = Path("second-chance.txt").read_text()
    assert "square 9:" in text
    assert text.index("move 1") < text.index("move 2") < text.index("move 3")


def test_a_name_cannot_steer_a_file_out_of_the_folder(cli, write, tmp_path):
    names = ["../../up", "/etc/absolute", "..", "a\\b", "CON", "Twin", "twin", "x\x1b[31m", "é" * 200]
    cli("compile", write([q3t(name=name) for name in names]), "--out", "deep/out")
    written = list(tmp_path.rglob("*.qasm"))
    assert {path.parent for path in written} == {tmp_path / "deep" / "out"}
    assert len({path.name.casefold() for path in written}) == len(names)


def test_an_out_that_is_a_file_is_refused(cli, write):
    assert "cannot be written" in cli("compile", SECOND_CHANCE, "--out", write("", "taken"), code=2).err


def test_the_examples_openqasm_is_current(cli, tmp_path):
    cli("compile", CIRCUITS, "--out", "fresh", "--feed-forward")
    committed = {path.name: path.read_text() for path in CIRCUITS.iterdir() if path.suffix != ".yaml"}
    assert {path.name: path.read_text() for path in (tmp_path / "fresh").iterdir()} == committed, "run `make circuits`"


def test_a_long_chess_game_whose_superpositions_have_collapsed_stays_narrow():
    there_and_back = ["q g1f3", "q g8f6", "g1f3", "g8f6", "f3g1", "f6g8"] * 100
    (circuit,) = qhw.compile(chess(*there_and_back, "q e2e4")).values()
    assert (circuit.num_qubits, dict(circuit.count_ops())) == (2, {"ry": 2, "cx": 1, "measure": 2})


def test_random_tables_are_prepared_exactly():
    from fractions import Fraction

    from qiskit.quantum_info import Statevector

    from qhw.program.circuits import to_qiskit
    from qhw.program.preparation import prepare_sparse

    rng = np.random.default_rng(1)
    for width, rows in (3, 3), (6, 5), (7, 40), (8, 200):
        weights = dict(
            zip(rng.choice(2**width, rows, replace=False).tolist(), rng.integers(1, 9, rows).tolist(), strict=True)
        )
        table = {row: Fraction(weight, sum(weights.values())) for row, weight in weights.items()}
        chances = Statevector(to_qiskit(prepare_sparse(table, width=width), qubits=width)).probabilities()
        assert chances == pytest.approx([float(table.get(row, 0)) for row in range(2**width)], abs=1e-9)

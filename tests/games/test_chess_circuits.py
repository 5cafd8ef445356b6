"""Circuits for games with few boards on many squares."""

from fractions import Fraction
from itertools import cycle, pairwise
from random import Random

import pytest
from qiskit.quantum_info import Statevector

import qhw
from qhw import limits
from qhw.program.circuits import to_qiskit
from qhw.program.preparation import _prepare_by_merging, prepare_sparse
from tests.support import assert_fits, chess

TOUR = "b1 c3 b5 a3 c4 e3 g4 h6 f5 d4 b3 a5 c6 e5 d3 f4 h5 g3 e4 c5 a4"


def hops(squares):
    return [f"q {start}{end}" for start, end in pairwise(squares.split())]


def alternating(white, black):
    return chess(*(move for turn in zip(white, black, strict=False) for move in turn))


def hopping_knight(count):
    return alternating(hops(TOUR)[:count], cycle(["b8a6", "a6b8"]))


TWO_KNIGHTS = alternating(hops("b1 a3 b5 c3 a4 c5 b3 d4 c6 b4 d3"), hops("g8 h6 g4 f6 h5 f4 g6 h4 f5 g3 e4"))


@pytest.mark.parametrize(
    ("game", "boards", "cnots"), [(hopping_knight(12), 13, 23), (hopping_knight(20), 21, 39), (TWO_KNIGHTS, 121, 38)]
)
def test_a_hop_costs_two_cnots(game, boards, cnots):
    assert len(qhw.exact(game)[0].boards) == boards
    (circuit,) = qhw.compile(game).values()
    assert circuit.count_ops()["cx"] <= cnots


def test_a_hopping_knight_runs():
    (exact,) = qhw.exact(hopping_knight(12))
    assert sorted(exact.boards.values()) == [Fraction(1, 2**power) for power in (12, *range(12, 0, -1))]
    assert_fits(qhw.run(hopping_knight(12), seed=1).games[0].boards, exact.boards)
    (logical,) = qhw.compile(hopping_knight(12)).values()
    (placed,) = qhw.compile(hopping_knight(12), backend="fake_kingston").values()
    assert (logical.num_nonlocal_gates(), placed.count_ops()["cz"]) == (23, 24)


def test_past_the_limit_on_gates_the_qubits_number_the_boards(monkeypatch):
    monkeypatch.setattr(limits, "CHESS_GATES", 5)
    (exact,), (circuit,) = qhw.exact(hopping_knight(12)), qhw.compile(hopping_knight(12)).values()
    (game,) = qhw.run(hopping_knight(12), seed=1).games
    assert (len(exact.boards), circuit.num_qubits, game.checks) == (13, 4, 0)
    assert any("no checks" in note for note in game.notes)
    assert_fits(game.boards, exact.boards)
    (verified,) = qhw.run(hopping_knight(12), seed=1, verify=True).games
    assert verified.checks == 4
    assert_fits(verified.boards, exact.boards)


@pytest.mark.parametrize(("width", "rows"), [(1, 2), (4, 1), (5, 32), (8, 5), (10, 14), (11, 30), (7, 20), (14, 24)])
def test_merging_prepares_any_table_exactly(width, rows):
    rng = Random(rows)
    weights = {row: rng.randint(1, 9) for row in rng.sample(range(2**width), rows)}
    chances = Statevector(to_qiskit(_prepare_by_merging(weights, most_gates=4000), qubits=width)).probabilities()
    assert chances == pytest.approx([weights.get(row, 0) / sum(weights.values()) for row in range(2**width)], abs=1e-9)


def test_two_boards_that_differ_on_many_squares_take_half_the_depth():
    table = {0b010011010110: Fraction(3, 4), 0b101100101001: Fraction(1, 4)}
    circuit = to_qiskit(prepare_sparse(table, width=12), qubits=12)
    assert (circuit.count_ops()["cx"], circuit.depth(lambda gate: gate.name == "cx")) == (11, 6)
    assert Statevector(circuit).probabilities()[list(table)] == pytest.approx([3 / 4, 1 / 4])

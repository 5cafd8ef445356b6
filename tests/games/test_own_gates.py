"""Games of one's own that are not Clifford, through the whole pipeline."""

from dataclasses import dataclass, replace
from functools import cache
from math import cos
from random import Random
from typing import ClassVar

import numpy as np
import pytest
from qiskit import qasm3
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.classical import expr
from qiskit.quantum_info import DensityMatrix, partial_trace

import qhw
from qhw.program.bits import from_words, to_words
from qhw.program.circuits import append, record_ops, to_qiskit
from qhw.program.clifford import circuit_support
from qhw.program.coherence import needs_coherence
from qhw.program.gates import GATES, BadOp
from qhw.program.ops import Op
from qhw.program.parts import Part
from qhw.program.vector_kets import known_groups
from tests.random_circuits import outcome_chances, random_any
from tests.support import ROOT, assert_fits

PLUGIN = "--plugin", ROOT / "games/five_coins.py"


@dataclass(frozen=True)
class Script(qhw.Position):
    """Move N plays the ops `MOVES[N]`, and the board is every outcome so far. "echo" turns by the last of them."""

    width: int
    seen: tuple = ()

    def to_move(self):
        return "a"

    def legal_moves(self):
        return [*MOVES, "echo"]

    def qubits(self):
        return list(map(str, range(self.width)))

    def gates(self, move, circuit):
        circuit.add_bits([type(circuit.clbits[0])() for _ in range(3)])
        append(circuit, MOVES.get(move) or [Op("ry", (1,), angles=(1.0 + self.seen[-1],)), Op("measure", (1,), bit=0)])

    def after(self, move, outcome):
        return replace(self, seen=self.seen + outcome)

    def verdict(self):
        return None

    def cells(self, seat):
        return [["".join(map(str, self.seen))]]


class ScriptRules(qhw.Rules):
    name, sides = "script", ("a", "b")
    keys: ClassVar = {"width": 4}

    def start(self, keys):
        return Script(keys["width"])


def chain(width):
    return [Op("ry", (0,), angles=(1.0,)), *(Op("cx", (qubit, qubit + 1)) for qubit in range(width - 1))]


SEEDS = 12, 3, 17, 11, 21, 25, 31, 34  # the first three have no reset under a condition, which IBM refuses
MOVES = {f"r{seed}": [op._replace(move=0) for op in random_any(Random(seed), qubits=4, length=12)] for seed in SEEDS}
MOVES |= {f"chain{n}": [*chain(n), *(Op("measure", (qubit,), bit=qubit) for qubit in range(n))] for n in (20, 21)}
MOVES["toss"] = [Op("ry", (0,), angles=(1.2,)), Op("measure", (0,), bit=0)]
MOVES["fork"] = [Op("h", (0,)), Op("measure", (0,), bit=0), Op("h", (1,), when=((0, 1),))]
MOVES["read"] = [Op("measure", (1,), bit=0)]


@pytest.fixture(autouse=True)
def _registered():
    qhw.register(ScriptRules)


def script(*moves, **keys):
    return {"rules": "script", "name": moves[0][:9], **keys, "moves": list(moves)}


@cache
def boards_of(move):
    width = sum(op.bit is not None for op in MOVES[move])
    return {f"{word:0{width}b}"[::-1]: chance for word, chance in outcome_chances(MOVES[move]).items()}


def test_random_circuits_with_resets_and_conditions_agree_with_the_reference(ibm):
    games = [script(f"r{seed}") for seed in SEEDS]
    assert any(len(op.when) > 1 and len(op.qubits) > 1 for game in games for op in MOVES[game["name"]])
    for found in qhw.exact(games):
        assert found.boards == pytest.approx(boards_of(found.name), abs=1e-12)
    ideal = qhw.run(games, shots=600, seed=1).games
    routed = qhw.run(games[:3], backend="ibm_kingston", yes=True, seed=1, shots=200, verify=True, twirl=True).games
    for found in (*ideal, *routed):
        assert not found.impossible
        assert_fits(found.boards, boards_of(found.name), found.name)


@pytest.mark.parametrize("history", ["steer", "postselect"])
def test_open_outcomes_that_choose_gates_keep_their_true_weights(history):
    """A biased coin chooses a later move's angle. A fair one chooses a gate, and a record then makes it unfair."""
    zero = cos(0.6) ** 2
    echoed = {"00": zero * cos(0.5) ** 2, "01": zero * (1 - cos(0.5) ** 2), "10": (1 - zero) * cos(1) ** 2}
    echoed["11"] = 1 - sum(echoed.values())
    games = [script("toss", "echo"), script("fork", "read = 0")]
    run = qhw.run(games, shots=3000, seed=1, history=history)
    for exact, found, boards in zip(qhw.exact(games), run.games, [echoed, {"00": 2 / 3, "10": 1 / 3}], strict=True):
        assert exact.boards == pytest.approx(boards)
        assert_fits(found.boards, boards)
    assert qhw.estimate(games, shots=3000, history=history).kept_shots == {"toss": 1500, "fork": 2250}


def test_twenty_qubits_may_be_entangled_and_no_more():
    (found,) = qhw.run(script("chain20", width=20), shots=200, seed=1).games
    assert_fits(found.boards, {"0" * 20: cos(0.5) ** 2, "1" * 20: 1 - cos(0.5) ** 2})
    with pytest.raises(qhw.InputError, match=r"move 1.*entangles 21 qubits, and the limit is 20"):
        qhw.exact(script("chain21", width=21))


def test_a_long_record_is_played_and_solved_though_its_outcomes_are_too_many_to_run(monkeypatch):
    monkeypatch.setattr("qhw.limits.OUTCOMES", 1000)
    game = qhw.Game("script", moves=["toss = 1"] * 24, seed=1)
    game.play("toss")
    assert qhw.exact(script(*game.moves))[0].boards == {game.board: 1}
    with pytest.raises(qhw.InputError, match="limit of 1,000 outcomes"):
        qhw.run(script(*game.moves))


def test_the_example_has_a_move_that_is_not_clifford(cli, write, typing):
    moves = "tilt 1", "link 1 2", "reveal 1", "tilt 4", "reveal 2", "reveal 4 = 1", "reveal 3", "reveal 5"
    path = write({"rules": "five-coins", "moves": list(moves)})
    (exact,) = cli("exact", path, *PLUGIN, "--json").json["games"]
    assert exact["boards"] == {"HTHTT": "3/8", "HTTT.": "3/8", "THHTT": "1/8", "THTT.": "1/8"}
    device = "--backend", "fake_hanoi", "--seed", 1, "--shots", 1200, "--rounds", 2, "--twirl", "--mitigate"
    (noisy,) = cli("run", path, *device, "--json").json["games"]
    assert 0 < noisy["impossible"] < 120
    assert 240 < noisy["kept"] < 380
    assert noisy["mitigated"]["boards"]["HTHTT"] == pytest.approx(3 / 8, abs=0.08)
    assert "predicted" in cli("compare", "latest").out
    assert "60°" in qhw.report("latest", out="r.html").read_text()
    cli("export", "latest", "--out", "r.qhw")
    cli("delete", "latest", "--yes")
    cli("import", "r.qhw")
    assert cli("show", "latest", "--json").json["games"][0]["boards"] == noisy["boards"]
    assert "ry(pi/3)" in qasm3.dumps(*qhw.compile(path).values())
    assert "not Clifford" in cli("certify", path).out
    assert "will still take a job" in cli("bank", "--rules", "five-coins", "--games", 1).err
    assert "cannot serve this game" in cli("bank", "--rules", "qic-qac-qoe", "--set", "bias=0.7", code=2).err
    typing("tilt 1", "link 1 2", "reveal 2", "state", "quit")
    played = cli("play", "p.yaml", "--rules", "five-coins", "--computer", "none", "--bank", code=3).out
    assert "1 2: 0.866|HT⟩ + 0.5|TH⟩" in played
    assert "reveal 2 = " in played
    tilted = qhw.Game("five-coins", moves=["tilt 1"])._history
    assert [cell["ket"] for cell in tilted.rules.describe_board(tilted)["rows"][0][:3]] == ["25% T", "|T⟩", "|+⟩"]


def test_a_condition_may_read_several_bits_and_a_gate_is_known_by_more_than_its_name():
    def move(circuit):
        circuit.measure([0, 1], [1, 0])
        with circuit.if_test(expr.logic_or(*circuit.clbits[:2])) as otherwise:
            circuit.t(2)
        with otherwise, circuit.if_test((0, 0)):
            circuit.h(2)

    ops = record_ops(move, qubits=3)[2:]
    played = [[op.gate for op in ops if all(word >> bit & 1 == v for bit, v in op.when)] for word in range(4)]
    assert played == [["h"], ["t"], ["t"], ["t"]]
    with pytest.raises(BadOp, match="same move has measured"):
        record_ops(lambda circuit: circuit.if_test((0, 1), to_qiskit([], qubits=1), [0], []), qubits=1)
    with pytest.raises(BadOp, match="no value"):
        record_ops(lambda circuit: circuit.rx(Parameter("a"), 0), qubits=1)
    with pytest.raises(BadOp, match="not one that a game may use"):
        record_ops(lambda circuit: circuit.append(Gate("t", 1, []), [0]), qubits=1)


@pytest.mark.parametrize("seed", range(25))
def test_the_groups_and_kets_of_any_state_are_its_finest_factors(seed):
    rng = Random(seed)
    ops = [op._replace(when=()) for op in random_any(rng, qubits=5, length=7) if op.bit is None]
    ops += [Op("cz", (3, 4)), Op("cz", (3, 4))]  # which joins them in the circuit, and not in the state
    expected, found = DensityMatrix(to_qiskit(ops, qubits=5)), np.ones((32, 32), dtype=complex)
    for group in known_groups(ops, {}, qubits=5):
        terms = ["".join(str(word >> qubit & 1) for qubit in group.qubits) for word in range(32)]
        vectors = [np.array([ket.get(term, 0) for term in terms]) for ket in group.kets]
        found *= sum(weight * np.outer(v, v.conj()) for v, weight in zip(vectors, group.weights, strict=True))
        if group.possible_states == 1:
            alone = (partial_trace(expected, sorted({*range(5)} - {qubit})) for qubit in group.qubits)
            assert all((state.purity().real < 1 - 1e-9) == group.entangled for state in alone)
    assert np.allclose(found, expected.data, atol=1e-6)


def test_a_ring_is_one_group_though_no_two_of_its_qubits_are_correlated():
    ops = [*(Op("h", (q,)) for q in range(5)), *(Op("cz", (q, (q + 1) % 5)) for q in range(5)), Op("t", (0,))]
    assert [(group.qubits, group.entangled) for group in known_groups(ops, {}, qubits=5)] == [((0, 1, 2, 3, 4), True)]


def test_steering_keeps_every_chance_and_every_impossible_shot():
    """Bits 0 and 1 are a Bell pair, and bit 2 is a biased coin that bit 0 flips."""
    ops = [Op("h", (0,)), Op("cx", (0, 1)), Op("ry", (2,), angles=(1.0,)), Op("cx", (0, 2))]
    support = circuit_support([*ops, *(Op("measure", (qubit,), bit=qubit) for qubit in range(3))])
    shots = from_words(range(8), width=3)
    chances = support.chances_of(shots)
    support.steer(shots, targets=((0, 1), (2, 0)))
    assert to_words(shots) == [7, 1, 5, 3, 3, 5, 1, 7]
    assert support.chances_of(shots) == pytest.approx(chances)
    assert (support.free_bits([0, 1, 2]), support.check_count) == ({0}, 1)


@pytest.mark.parametrize(
    ("gates", "needed"), [("h t h", True), ("h t", False), ("h t reset ry", False), ("ry ry", True)]
)
def test_a_circuit_needs_coherence_if_its_gates_interfere(gates, needed):
    ops = [*(Op(gate, (0,), angles=(1.0,) * GATES[gate].angles) for gate in gates.split()), Op("measure", (0,), bit=0)]
    assert needs_coherence(Part(("a",), tuple(ops), (), circuit_support(ops), {})) == needed

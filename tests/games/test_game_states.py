"""The kets of a live game, held against Qiskit's density matrices, and what a seat's view may hold."""

import pickle
import re
from dataclasses import replace
from fractions import Fraction
from itertools import product
from random import Random

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Operator

import qhw
from qhw.games import compile_game, history_of, rules_named
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from qhw.live.moves import add_move
from qhw.live.view import GameView, picture_of
from qhw.program.kets import MAYBE_Z, Observer
from qhw.program.ops import Op
from qhw.program.parts import Game


def game_of(rules, *moves, **keys):
    return Game(rules, "g", "g", {**keys, **rules_named(rules).live_keys}, moves)


def random_positions(game, rng, *, moves):
    """Play at random, with outcomes drawn from the support and not by a backend."""
    for _ in range(moves):
        legal = history_of(game).legal_moves()
        if not legal:
            return
        verb = rng.choice(sorted({move.split()[0] for move in legal}))
        game = add_move(history_of(game), rng.choice([move for move in legal if move.split()[0] == verb])).game
        if history_of(game).is_undecided:
            (part,) = compile_game(game, Options()).parts
            shot = part.on_record.offset
            for direction in part.on_record.directions:
                shot ^= direction * rng.getrandbits(1)
            game = rules_named(game.rules).record(game, part, shot)
        yield game


def part_of(game):
    return compile_game(game, Options(feed_forward=True)).parts[0]


def density_of(groups, qubits):
    """The density matrix that the groups claim, with qubit 0 as the lowest bit."""
    matrix = np.ones((2**qubits, 2**qubits))
    for group in groups:
        terms = ["".join(str(word >> qubit & 1) for qubit in group.qubits) for word in range(2**qubits)]
        vectors = [np.array([ket.get(term, 0) for term in terms]) for ket in group.kets]
        matrix *= sum(np.outer(vector, vector) for vector in vectors) / group.possible_states
    return matrix


@pytest.mark.parametrize("seed", range(60))
def test_kets_agree_with_a_density_matrix(seed, monkeypatch):
    monkeypatch.setattr("qhw.program.kets.MOST_KETS", 16)
    rng, qubits = Random(seed), 4
    state, ops, known = DensityMatrix.from_int(0, 2**qubits), [], {}
    for gate in rng.choices(
        ["h", "cx", "z", "x", "swap", MAYBE_Z, "reset", "measure"], [8, 10, 2, 2, 1, 1, 1, 2], k=16
    ):
        targets = rng.sample(range(qubits), 2 if gate in ("cx", "swap") else 1)
        ops.append(Op(gate, tuple(targets), bit=len(ops) if gate == "measure" else None))
        if gate == "measure" and rng.random() < 0.5:
            state.seed(seed)
            outcome, state = state.measure(targets)
            known[ops[-1].bit] = int(outcome)
        elif gate in ("measure", MAYBE_Z):
            state = (state + state.evolve(Operator.from_label("Z"), targets)) / 2
        else:
            circuit = QuantumCircuit(qubits)
            getattr(circuit, gate)(*targets)
            state = state.evolve(circuit)
    groups = Observer(ops, known, qubits=qubits).groups()
    assert np.allclose(density_of(groups, qubits), state.data)


@pytest.mark.parametrize(
    ("game", "line"),
    [
        (game_of("q3t", "measure 5 = black", "cnot 1 5"), "1 5: (|WB⟩ + |BW⟩)/√2"),
        (game_of("q3t", "measure 5 = white", "cnot 1 5", phases="-++++++++"), "1 5: (|WW⟩ - |BB⟩)/√2"),
        (game_of("q3t", "measure 5 = white", "cnot 1 5", "h 1", hadamard=True), "1 5: (|WW⟩ + |WB⟩ + |BW⟩ - |BB⟩)/2"),
        (game_of("qic-qac-qoe", "cnot 1 2"), "each of 1, 2, 3, 4, 5, 6, 7, 8 and 9: (|O⟩ + |X⟩)/√2"),
        (game_of("qic-qac-qoe", "h 2", "cnot 1 2", "teleport 2 3 = x"), "1 3: (|OO⟩ + |XX⟩)/√2"),
        (game_of("qic-qac-qoe", "h 2", "h 3", "cnot 1 2", "cnot 1 3", "teleport 4 1 = o"), "2 3: |OO⟩ or |XX⟩"),
        (game_of("epr", cards=["pair a", "minus", "pair a", "zero"]), "1 3: (|00⟩ + |11⟩)/√2"),
        (game_of("epr", cards=["pair a", "minus", "pair a", "zero"]), "2: (|0⟩ - |1⟩)/√2"),
    ],
)
def test_a_state_is_written_as_kets(game, line):
    assert line in str(GameView(game).state).splitlines()


def test_a_group_may_have_far_too_many_squares_for_a_state_vector():
    squares = range(2, 41)
    moves = [move for square in squares for move in (f"measure {square} = white", f"cnot 1 {square}")]
    first, *_ = GameView(game_of("q3t", *moves, size=7)).state.groups
    assert first.kets == ({"W" * 40: pytest.approx(0.5**0.5), "B" * 40: pytest.approx(0.5**0.5)},)
    turned = GameView(game_of("q3t", *moves[:14], *(f"h {n}" for n in range(1, 9)), size=7, hadamard=True))
    assert str(turned.state.groups[0]).startswith("the state with the stabilizers +X")


def test_the_board_tells_entanglement_from_correlation():
    def lines(*moves):
        return picture_of(GameView(game_of("qic-qac-qoe", *moves))).lines

    assert "Correlated group a: 2 and 3 alike" in lines("h 2", "h 3", "cnot 1 2", "cnot 1 3", "teleport 4 1 = o")
    assert "Entangled in a way that no two colours show in full: 1 and 2" in lines("h 2", "cnot 1 2", "h 1")


def test_chess_is_its_boards_with_their_weights():
    view = GameView(game_of("chess", "q e2e4", "q g8h6f5", "e4f5 = f5 black knight"))
    assert [each.weight for each in view.state.boards] == [Fraction(1, 3)] * 3
    assert {each.board: each.weight for each in view.state.boards} == qhw.exact(
        {"rules": "chess", "moves": list(view.moves)}
    )[0].boards


def told(view):
    """All that a view says, and all that it holds."""
    hint = view.hint() if view.to_move else None
    said = view.keys, view.moves, view.board, view.odds, str(view.state), view.why(), hint, view.legal_moves()
    return said, picture_of(view), [each.operation.name for each in view.circuit.data], repr(vars(view))


@pytest.mark.parametrize("seed", range(6))
def test_a_view_is_the_same_whatever_the_hidden_phases(seed):
    rng = Random(seed)
    start = game_of("q3t", hadamard=True, phases="".join(rng.choices("+-", k=9)), line=3)
    compared = 0
    for game in random_positions(start, rng, moves=10):
        if not history_of(game).to_move:
            break
        seen = told(GameView(game, hidden=["phases"], seat="white"))
        for square in rng.sample(range(9), 4):
            phases = list(game.settings["phases"])
            phases[square] = "+" if phases[square] == "-" else "-"
            twin = replace(game, settings=game.settings | {"phases": "".join(phases)})
            try:
                looks_the_same = part_of(twin).on_record == part_of(game).on_record
            except Illegal:
                continue
            if looks_the_same:
                compared += 1
                assert told(GameView(twin, hidden=["phases"], seat="white")) == seen
    assert compared


def test_a_phase_that_a_hadamard_has_shown_is_known():
    view = GameView(game_of("q3t", "h 1", "h 1", hadamard=True, phases="--+++++++"), hidden=["phases"])
    assert [len(group.kets) for group in view.state.groups] == [1] + [2] * 8
    assert str(view.state.groups[0]) == "(|W⟩ - |B⟩)/√2"


@pytest.mark.parametrize("seed", range(4))
def test_a_view_is_the_same_whatever_the_cards(seed):
    def public_facts(game):
        part_of(game)  # raises if the deal rules a look out
        return [(played.move, played.right) for played in history_of(game).position.log]

    rng, compared = Random(seed), 0
    deals = [
        ["pair a" if card in pair else single for card in range(4)]
        for pair, single in product([(0, 1), (0, 2), (1, 3), (2, 3)], ["zero", "plus"])
    ]
    for game in random_positions(game_of("epr", cards=deals[seed]), rng, moves=6):
        for cards in deals:
            twin = replace(game, settings={"cards": cards})
            try:
                looks_the_same = twin != game and history_of(game).to_move and public_facts(twin) == public_facts(game)
            except Illegal:
                continue
            if looks_the_same:
                compared += 1
                assert told(GameView(twin, seat="player 1")) == told(GameView(game, seat="player 1"))
    assert compared


def test_only_its_own_seat_sees_a_missed_extra_answer():
    game = game_of("epr", "look 1 2 number = 00", "answer", "extra 1 4", cards=["pair a", "zero", "pair a", "one"])
    declined = replace(game, moves=(*game.moves[:2], "pass"))
    assert GameView(game, seat="player 2").moves[-1] == "extra 1 4"
    for seat in "player 1", None:
        assert told(GameView(game, seat=seat)) == told(GameView(declined, seat=seat))
    assert b"extra" not in pickle.dumps(GameView(game, seat="player 1"))


PAWN_RUN = "a2a4", "h7h6", "a4a5", "h6h5", "a5a6", "h5h4", "a6b7", "h4h3"


@pytest.mark.parametrize(
    ("game", "sentence"),
    [
        (game_of("q3t", "measure 5 = black", "cnot 1 5"), "it will come out opposite to square 1"),
        (game_of("q3t", "measure 5 = black", "cnot 1 5", "measure 1 = black"), "also fixed 5 as white"),
        (game_of("q3t", "measure 5 = black", "cnot 1 5", "measure 1 = black", "cnot 2 5"), "was white.*the same as"),
        (game_of("q3t", "h 1", "h 1", hadamard=True), "was white, and the Hadamard made it grey"),
        (game_of("q3t", "measure 5 = black", "cnot 1 5", "h 5", hadamard=True), "is entangled, so"),
        (game_of("q3t", "measure 5 = black", "cnot 1 5 if move 1 = white"), "skipped"),
        (game_of("qic-qac-qoe", "cnot 1 2"), "left the state as it was"),
        (game_of("qic-qac-qoe", "h 2", "cnot 1 2"), "entangled squares 1 and 2"),
        (game_of("qic-qac-qoe", "zh 2", "h 2", "cnot 1 2"), "kicked a phase back onto its control, square 1"),
        (game_of("qic-qac-qoe", "sigmaz 2", "hadamard 2"), r"took square 2 from \(.*to \|X⟩"),
        (game_of("chess", "q e2e4", "d7d5", "e4d5 = d5 white pawn"), r"\(1/2 of the weight\), and took the black pawn"),
        (game_of("chess", "q e2e4", "d7d5", "e4d5 = d5 black pawn"), "and tried to take the black pawn; two pieces"),
        (game_of("chess", "e2e4", "q d7d5", "e4d5"), r"to d5 on the boards that allowed it \(1/2.*took the black pawn"),
        (
            game_of("chess", "e2e4", "f7f6", "d1h5", "q e8f7", "h5f7", "e8f7 = f7 black king"),
            r"black king\. That dropped boards that White had won, from 1/2 of the weight to 0\.",
        ),
        (game_of("chess", *PAWN_RUN, "b7a8"), "and took the black rook and was promoted to a queen"),
        (game_of("chess", *PAWN_RUN[:-1], "b8c6", "q b7b8"), "half stayed on b7, and was promoted to a queen"),
        (game_of("chess", "q e2e4", "q g8h6f5", "e4f5 = f5 black knight"), "f5 collapsed to the black knight"),
    ],
)
def test_why_says_what_the_last_move_did(game, sentence):
    assert re.search(sentence, GameView(game).why())


def refusal_of(game, move):
    try:
        add_move(history_of(game), move)
    except Illegal as fault:
        return fault.reason
    return ""


MOVE = r"(measure|cnot|h|zh|swap|teleport|sigmaz|look|extra|answer|pass|q|castle|[a-h][1-8][a-h][1-8])\b"
MISTAKES = (
    *("measure", "measure 1 2", "cnot 1", "cnot", "h 1", "hh 1", "swap 1", "teleport", "sigmaz 1", "xyz", "mesure 1"),
    *("look", "look 1 2", "extra", "extra 1", "answer 1", "pass 1", "anser", "pas", "look 1 2 colour"),
    *("e1g1", "e8g8", "a1a3a5", "g1f3e5", "Qd1d3", "Nxf3", "1-0", "e4 e5", "z9", "O-O"),
)


@pytest.mark.parametrize(
    "start",
    [
        game_of("q3t"),
        game_of("q3t", hadamard=True),
        game_of("qic-qac-qoe"),
        game_of("epr", cards=["pair a", "pair b", "pair a", "pair b"]),
        game_of("chess"),
        game_of("chess", "e2e4", "e7e5", "g1f3", "g8f6", "f1c4", "f8c5"),
    ],
    ids=lambda game: game.rules,
)
def test_hints_and_errors_name_only_legal_moves(start):
    games = [start] if start.rules == "chess" else [start, *random_positions(start, Random(1), moves=7)]
    named = 0
    for game in games:
        legal = history_of(game).legal_moves()
        for strategy in [each for each in rules_named(game.rules).strategy_names if each != "optimal"] or [None]:
            assert not legal or GameView(game).hint(strategy) in legal
        for mistake in MISTAKES:
            advice = refusal_of(game, mistake).removeprefix(f'unknown move "{mistake.split()[0]}"')
            assert "expected" not in advice or "unknown basis" in advice
            for quote in re.findall('"([^"]+)"', advice):
                if re.match(MOVE, quote) and "A B" not in quote:
                    named += 1
                    assert any(f"{move} ".startswith(f"{quote} ") for move in legal), (mistake, advice)
    assert named

"""The bank's states: that a shot of one decides a game just as a run of its whole history would."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import permutations, product
from random import Random

import pytest
import stim

from qhw.games import compile_game, rules_named
from qhw.games.bank_states import circuit_for, ghz_state, standardise
from qhw.games.compiled import Options
from qhw.live import forecast
from qhw.live.needs import history_key
from qhw.live.recipes import _measured_groups, find_recipe
from qhw.program.clifford import stim_line, support_of
from qhw.program.parts import Game
from qhw.program.tables import ListedSupport
from tests.random_circuits import outcome_chances, random_clifford

CARDS = ["pair a", "one", "pair a", "minus", "plus", "zero"]
KING_TAKEN_ON_SOME_BOARDS = "e2e4", "f7f6", "d1h5", "q e8f7", "a2a3", "q e8f7", "h5e8", "a7a6"
STARTS = {
    "q3t": Game("q3t", "", "", {"finish": False}, ()),
    "hadamards": Game("q3t", "", "", {"finish": False, "hadamard": True, "phases": "+--+-++-+"}, ()),
    "qic-qac-qoe": Game("qic-qac-qoe", "", "", {"finish": False}, ()),
    "epr": Game("epr", "", "", {"cards": CARDS}, ()),
    "chess": Game("chess", "", "", {}, ()),
}


def waiting(start, *moves):
    return replace(STARTS[start], moves=moves)


def moments(start, games):
    rng = Random(1)
    return [each for _ in range(games) for each in forecast.moments_of_decision(forecast.random_game(start, rng))]


def chances_of(support, space):
    if isinstance(support, ListedSupport):
        return dict(zip(support.rows, support.chances, strict=True))
    words = [space.offset]
    for direction in space.directions:
        words += [word ^ direction for word in words]
    return dict.fromkeys(words, Fraction(1, len(words)))


def by_whole_history(game):
    (part,) = compile_game(game, Options()).parts
    endings = Counter()
    for word, chance in chances_of(part.support, part.on_record).items():
        endings[history_key(rules_named(game.rules).record(game, part, word))] += chance
    return endings


def by_bank(game):
    recipe, endings = find_recipe(game), Counter()
    supports = [circuit_for(state).support for state in recipe.states]
    for drawn in product(*(chances_of(support, support.hull).items() for support in supports)):
        chance = Fraction(1)
        for _, each in drawn:
            chance *= each
        endings[history_key(recipe.record(tuple(word for word, _ in drawn)))] += chance
    return endings


@pytest.mark.parametrize(
    ("start", "games"), [("q3t", 4), ("hadamards", 4), ("qic-qac-qoe", 8), ("epr", 1), ("chess", 2)]
)
def test_the_bank_gives_every_ending_exactly_the_chance_that_the_whole_history_does(start, games):
    met = moments(STARTS[start], games)
    assert len(met) >= 5
    for game in met:
        assert by_bank(game) == by_whole_history(game), game.moves


@pytest.mark.parametrize(
    "game",
    [
        waiting("q3t", "measure 1", "measure 2 = black", "cnot 3 2", "measure 3"),  # a written history, left open
        waiting("qic-qac-qoe", "h 2", "cnot 1 2", "teleport 3 2 = x", "measure 1"),  # half of a pair is thrown away
        waiting("qic-qac-qoe", *["h 9"] * 17, "zh 2", "cnot 1 2", "teleport 1 3"),  # the closing readout follows it
        waiting("epr", "look 1 3 mark", "look 1 3 number"),
        waiting("chess", *KING_TAKEN_ON_SOME_BOARDS, "capitulate"),  # the winner is drawn
    ],
)
def test_several_open_outcomes_and_mixed_states(game):
    assert len(by_bank(game)) > 1
    assert by_bank(game) == by_whole_history(game)


def test_plain_q3t_meets_only_the_nine_ghz_states_and_epr_five():
    for start, count in ("q3t", 9), ("epr", 5):
        known = set(forecast.forecast(STARTS[start], games=1))
        assert len(known) == count
        assert {state for game in moments(STARTS[start], 6) for state in find_recipe(game).states} <= known
    moves = [move for square in range(2, 10) for move in (f"measure {square} = black", f"cnot 1 {square}")]
    assert find_recipe(waiting("q3t", *moves, "measure 4")).states == (ghz_state(9, measured=9),)


def test_a_ghz_state_is_a_chain_of_cnots():
    ops = circuit_for(ghz_state(5, measured=5)).ops
    assert [op.gate for op in ops] == ["h", *["cx"] * 4, *["measure"] * 5]
    assert max(Counter(qubit for op in ops if op.gate == "cx" for qubit in op.qubits).values()) == 2


def random_stabilizers(rng):
    simulator, qubits = stim.TableauSimulator(), range(rng.randint(2, 6))
    simulator.set_num_qubits(len(qubits))
    for _ in range(20):
        rng.choice([simulator.h, simulator.s])(rng.choice(qubits))
        simulator.cx(*rng.sample(qubits, 2))
    return tuple(str(each)[1:] for each in simulator.canonical_stabilizers())


def test_a_states_circuit_prepares_the_very_state_that_it_names():
    states = {state for game in moments(STARTS["hadamards"], 4) for state in find_recipe(game).states}
    for seed in range(40):
        generators = random_stabilizers(Random(seed))
        states.add(standardise(generators, (True,) * len(generators))[0])
    assert len(states) > 20
    for state in states:
        simulator = stim.TableauSimulator()
        simulator.do(stim.Circuit("\n".join(stim_line(op) for op in circuit_for(state).ops if op.bit is None)))
        for generator in state.partition(",")[0].split()[1:]:
            assert simulator.peek_observable_expectation(stim.PauliString(generator)), state


def test_a_state_has_one_name_whatever_its_qubits_are_called():
    generators, measured = ("XZII", "ZXZI", "IZXX", "IIZZ"), (False, True, False, False)
    names = {
        standardise(tuple("".join(each[q] for q in order) for each in generators), tuple(measured[q] for q in order))[0]
        for order in permutations(range(4))
    }
    assert len(names) == 1
    assert standardise(generators, (True, False, False, False))[0] not in names


def test_hidden_phases_do_not_show_in_the_state():
    moves = "measure 2 = white", "cnot 1 2", "h 1", "measure 1"
    games = [Game("q3t", "", "", {"finish": False, "hadamard": True, "phases": sign * 9}, moves) for sign in "+-"]
    assert find_recipe(games[0]).states == find_recipe(games[1]).states


@pytest.mark.parametrize("seed", range(30))
def test_banked_states_give_the_outcomes_of_any_clifford_gates(seed):
    """Each group's shots are those of the whole circuit, but for the Pauli frame."""
    ops = random_clifford(Random(seed), qubits=4, length=30, conditional="xyz")
    ops = [op._replace(when=((op.when[0][0], 1),)) if op.when else op for op in ops if op.gate != "reset"]
    space = support_of(ops).hull
    groups = _measured_groups(ops, range(space.width))
    assert sorted(bit for _, bits in groups for bit in bits) == list(range(space.width))
    for state, bits in groups:
        banked, ours = outcome_chances(circuit_for(state).ops), chances_of(None, space.select(bits))
        frame = min(banked) ^ min(ours)
        assert {word ^ frame: chance for word, chance in banked.items()} == pytest.approx(ours)

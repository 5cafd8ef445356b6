"""Affine spaces, supports and Pauli frames, against brute force and state vectors."""

from collections import Counter
from functools import reduce
from operator import xor
from random import Random

import pytest

from qhw.program.affine import Affine
from qhw.program.bits import from_words, to_words
from qhw.program.clifford import support_of
from qhw.program.corrections import correct, correct_word, track_pauli_frame
from qhw.program.ops import Op, bit_count
from tests.random_circuits import outcome_chances, random_circuit


def span(offset, vectors):
    words = {offset}
    for vector in vectors:
        words |= {word ^ vector for word in words}
    return words


def members(space):
    return span(space.offset, space.directions)


def is_odd(word):
    return bin(word).count("1") % 2


def random_spaces(count=150):
    """Each with its members, found by brute force, and a source of randomness."""
    for seed in range(count):
        rng = Random(seed)
        width = rng.randint(1, 7)
        offset, *vectors = (rng.getrandbits(width) for _ in range(rng.randint(1, 6)))
        yield Affine.spanning(width, offset, vectors), span(offset, vectors), rng


def test_a_space_has_its_members_and_one_form():
    for space, words, rng in random_spaces():
        assert members(space) == words
        assert len(words) == 2 ** len(space.directions)
        shuffled = rng.sample(sorted(words), len(words))
        assert Affine.spanning(space.width, shuffled[0], [word ^ shuffled[0] for word in shuffled]) == space


def test_the_checks_define_the_space_and_are_the_shortest_that_do():
    def length(mask):
        return len(bin(mask)[2:].rstrip("0"))

    for space, words, _ in random_spaces():
        every = range(2**space.width)
        assert {word for word in every if not any(is_odd((word ^ space.offset) & c) for c in space.checks)} == words
        assert Affine.satisfying(space.width, max(words), space.checks) == space
        shortest = []  # the greedy choice is the least, since independent sets form a matroid
        for mask in sorted(span(0, space.checks) - {0}, key=length):
            if mask not in span(0, shortest):
                shortest.append(mask)
        assert sorted(map(length, space.checks)) == list(map(length, shortest))


def test_a_parity_is_fixed_or_a_coin():
    for space, words, _ in random_spaces(60):
        for mask in range(2**space.width):
            seen = {is_odd(word & mask) for word in words}
            assert space.parity(mask) == (seen.pop() if len(seen) == 1 else None)


def test_fixing_and_selecting_bits():
    for space, words, rng in random_spaces():
        bits = rng.choices(range(space.width), k=rng.randint(0, 4))
        fixed = tuple((bit, rng.getrandbits(1)) for bit in bits)
        given = space.given(fixed)
        assert (members(given) if given else set()) == {w for w in words if all(w >> b & 1 == v for b, v in fixed)}
        assert members(space.select(bits)) == {sum((w >> b & 1) << n for n, b in enumerate(bits)) for w in words}


def test_a_flip_changes_its_bit_and_no_earlier_one():
    for space, words, rng in random_spaces():
        bits = rng.sample(range(space.width), space.width)
        flips, differences = space.flips(bits), {word ^ space.offset for word in words}
        for index, bit in enumerate(bits):
            earlier = reduce(xor, (1 << other for other in bits[:index]), 0)
            fitting = {each for each in differences if each >> bit & 1 and not each & earlier}
            assert flips[bit] in fitting if fitting else bit not in flips


@pytest.mark.parametrize("seed", range(25))
def test_a_support_is_what_the_state_vector_gives(seed):
    ops = random_circuit(Random(seed), qubits=3, conditional=("x", "z", "h", "cx"))
    support, expected, width = support_of(ops), outcome_chances(ops), bit_count(ops)
    chances = {
        word: 0.5 ** (len(case.when) + len(case.space.directions))
        for case in support.cases
        for word in members(case.space)
    }
    assert chances == pytest.approx(expected)
    assert support.possible(from_words(range(2**width), width=width)).tolist() == [
        word in expected for word in range(2**width)
    ]
    for mask in range(0, 2**width, 5):
        assert support.chance_of_odd(mask) == pytest.approx(sum(p for w, p in expected.items() if is_odd(w & mask)))


@pytest.mark.parametrize("seed", range(40))
def test_a_pauli_frame_gives_what_the_conditional_gates_would(seed):
    """The corrections fall between a circuit and its inverse, so that every one of them shows in the outcome."""
    rng = Random(seed)
    gates = [op for op in random_circuit(rng, qubits=3, length=24) if op.bit is None and op.gate != "reset"]
    ops = [Op("h", (3,)), Op("measure", (3,), bit=3), Op("h", (3,)), Op("measure", (3,), bit=4), *gates]
    for gate in gates[::-1]:
        if rng.random() < 0.3:
            ops.append(Op(rng.choice("xz"), (rng.randrange(4),), when=((rng.choice([3, 4]), 1),)))
        ops.append(gate)
    ops += [Op(rng.choice(["reset", "z"]), (3,)), Op("measure", (3,), bit=5), Op("x", (0,), when=((5, 1),))]
    ops += [Op("measure", (qubit,), bit=qubit) for qubit in range(3)]
    static, corrections = track_pauli_frame(ops)
    assert not any(op.when for op in static)
    raw, corrected = outcome_chances(static), Counter()
    for word, chance in raw.items():
        corrected[correct_word(word, corrections)] += chance
    assert corrected == pytest.approx(outcome_chances(ops))
    shots = from_words(raw, width=bit_count(ops))
    correct(shots, corrections)
    assert to_words(shots) == [correct_word(word, corrections) for word in raw]

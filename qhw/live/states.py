"""Which states a decision measures, in a form that many games share.

A game's known outcomes only change the signs of its stabilizers, which is a Pauli frame and is carried in software. So
a state is its unsigned stabilizers, with its qubits in a standard order. Plain Q3T then has nine: the GHZ states.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import stim

from qhw.games import compile_game, host_named
from qhw.games.rules import Options
from qhw.live.needs import open_bits
from qhw.live.state_circuits import State, circuit_for, stabilizer_state, weighted_state
from qhw.program.clifford import is_feedback, pauli_of
from qhw.program.ops import Op, connected_groups, used_qubits
from qhw.program.parts import Game, Part
from qhw.program.stabilizers import find_groups
from qhw.program.support import AffineSupport, TableSupport

_MOST_QUBITS_ORDERED = 12  # ordering lists all 2**n stabilizers


class Recipe(NamedTuple):
    """How to decide a game: take one possible shot of each of the `states`, and pass them to `record`.

    The `decoys` are what it would have needed with other hidden facts. The bank must hold those too, or whether the
    players have to wait for a job would give the facts away.
    """

    states: tuple[State, ...]
    record: Callable[[tuple[int, ...]], Game]
    decoys: tuple[State, ...] = ()

    @property
    def stock(self) -> Counter[State]:
        """How many shots of each state the bank must hold."""
        return Counter(self.states) | Counter(self.decoys)


def find_recipe(game: Game) -> Recipe | None:
    """Return the recipe for a game's open outcomes, or None if only a run of its whole history can decide them."""
    if game.rules == "chess":
        return _recipe_by_weights(game)
    part, *others = compile_game(game, Options(feed_forward=True)).parts
    if others or not isinstance(part.support, AffineSupport) or any(map(_branches, part.ops)):
        return None
    return _recipe_by_groups(game, part)


def _branches(op: Op) -> bool:
    """Whether the op has a condition that a Pauli frame cannot carry."""
    return bool(op.when) and not is_feedback(op)


def ghz_state(qubits: int, *, measured: int) -> State:
    pairs = ("I" * place + "ZZ" + "I" * (qubits - place - 2) for place in range(qubits - 1))
    return standardise(("X" * qubits, *pairs), tuple(qubit < measured for qubit in range(qubits)))[0]


@cache
def look_states() -> tuple[State, ...]:
    """All that EPR can measure, whatever the deal: a coin, a pair, half of one in either basis, and a certain card."""
    others = standardise(("XZ", "ZX"), (True, False))[0], standardise(("Z",), (True,))[0]
    return ghz_state(1, measured=1), ghz_state(2, measured=2), ghz_state(2, measured=1), *others


def _recipe_by_weights(game: Game) -> Recipe:
    """A chess circuit only loads computed weights, so its state is the weights of the ways that the move can fall."""
    (part,) = compile_game(game, Options(needs_circuit=False, decides=True)).parts
    assert isinstance(part.support, TableSupport)
    chances = dict(zip(part.support.rows, part.support.chances, strict=True))
    likeliest_first = sorted(chances, key=lambda key: -chances[key])
    state = weighted_state([chances[key] for key in likeliest_first])
    return Recipe((state,), lambda shots: host_named(game.rules).record(game, part, likeliest_first[shots[0]]))


def _recipe_by_groups(game: Game, part: Part) -> Recipe | None:
    space = part.on_record
    states, bits_of_groups, frames = [], [], []
    for state, bits in _measured_groups(part.ops, open_bits(part)):
        ours, banked = space.select(bits), circuit_for(state).support.hull
        if ours.directions != banked.directions:  # the state depends on an outcome that the game does not record
            return None
        states.append(state)
        bits_of_groups.append(bits)
        frames.append(ours.offset ^ banked.offset)

    @lru_cache(maxsize=16)
    def record(shots: tuple[int, ...]) -> Game:
        values = [
            (bit, (shot ^ frame) >> place & 1)
            for shot, frame, bits in zip(shots, frames, bits_of_groups, strict=True)
            for place, bit in enumerate(bits)
        ]
        outcome = space.given(tuple(values))
        assert outcome is not None, "the groups are independent, and each one's shot is possible"
        return host_named(game.rules).record(game, part, outcome.offset)

    decoys = 2 * look_states() if game.rules == "epr" else ()  # a look takes two cards; hidden phases change no state
    return Recipe(tuple(states), record, decoys) if states else None


def _measured_groups(ops: Sequence[Op], bits: Sequence[int]) -> list[tuple[State, list[int]]]:
    """Each entangled group that the bits are measured from, and its bits in the order of that state's qubits."""
    history, bit_of = _defer_measurements(ops, bits)
    found = []
    for positions in connected_groups(history, through_bits=False):
        joined = [history[position] for position in positions]
        if bit_of.keys().isdisjoint(used_qubits(joined)):
            continue
        for group in find_groups(joined):
            measured = tuple(wire in bit_of for wire in group.qubits)
            if any(measured):
                state, order = standardise(tuple(str(each)[1:] for each in group.stabilizers), measured)
                found.append((state, [bit_of[group.qubits[place]] for place in order if measured[place]]))
    return found


def _defer_measurements(ops: Sequence[Op], bits: Sequence[int]) -> tuple[list[Op], dict[int, int]]:
    """Rewrite a circuit so that the `bits` could be measured at its end. Also give the bit that each such wire holds.

    A qubit gets a new wire when it is reset, so that what it was entangled with stays in a pure state, and when it is
    used again after one of these measurements. Gates after the last of them cannot matter, and are left out.
    """
    wanted = set(bits)
    last = max((position for position, op in enumerate(ops) if op.bit in wanted), default=-1)
    history: list[Op] = []
    wire_of: dict[int, int] = {}
    holder: dict[int, int] = {}  # the wire of each wanted bit
    wires = 0

    def wire(qubit: int) -> int:
        nonlocal wires
        old = wire_of.get(qubit)
        if old is None or old in holder.values():
            wire_of[qubit], wires = wires, wires + 1
            history.append(Op("id", (wire_of[qubit],)) if old is None else Op("cx", (old, wire_of[qubit])))
        return wire_of[qubit]  # the identity gives a wire without gates its place in the circuit

    for op in ops[: last + 1]:
        if op.gate == "reset":
            wire_of.pop(op.qubits[0], None)
        elif op.bit is not None and op.bit in wanted:
            holder[op.bit] = wire(op.qubits[0])
        elif not op.when:
            history.append(op._replace(qubits=tuple(map(wire, op.qubits))))
        elif (source := op.when[0][0]) in wanted:  # a teleport's correction; on a known bit it is part of the frame
            history.append(Op(f"c{pauli_of(op)}".lower(), (holder[source], wire(op.qubits[0]))))
    return history, {held_by: bit for bit, held_by in holder.items()}


@lru_cache(maxsize=4096)
def standardise(stabilizers: tuple[str, ...], measured: tuple[bool, ...]) -> tuple[State, tuple[int, ...]]:
    """Name a state whatever its qubits' numbers. Also give the order of qubits that the name assumes."""
    generators = [stim.PauliString(text) for text in stabilizers]
    order = _order_qubits(generators, measured)
    renamed = [stim.PauliString([generator[qubit] for qubit in order]) for generator in generators]
    reduced = stim.Tableau.from_stabilizers(renamed).to_stabilizers(canonicalize=True)
    return stabilizer_state([str(each)[1:] for each in reduced], measured=sum(measured)), tuple(order)


def _order_qubits(generators: Sequence[stim.PauliString], measured: Sequence[bool]) -> list[int]:
    """Put the measured qubits first, and break ties by the part that each qubit plays in the stabilizer group.

    Where that leaves a tie between qubits that are not alike, one state has two names. That costs shots, and no more.
    """
    left = sorted(range(len(measured)), key=lambda qubit: not measured[qubit])
    if len(left) > _MOST_QUBITS_ORDERED:
        return left
    group = np.zeros((1, len(left)), dtype=np.int64)  # Stim numbers I, X, Y and Z so that XOR multiplies them
    for generator in generators:
        group = np.concatenate([group, group ^ np.array(list(generator))])
    labels = np.count_nonzero(group, axis=1)  # of each stabilizer: its weight, and its letters on the qubits so far
    order = []
    while left:
        roles = {qubit: (not measured[qubit], np.sort(4 * labels + group[:, qubit]).tolist()) for qubit in left}
        order.append(min(roles, key=roles.__getitem__))
        left.remove(order[-1])
        labels = 4 * labels + group[:, order[-1]]
    return order

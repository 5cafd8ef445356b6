"""Which states a decision measures, in a form that many games share.

A game's known outcomes only change the signs of its stabilizers, which is a Pauli frame and is carried in software. So
a state is its unsigned stabilizers, with its qubits in a standard order. Plain Q3T then has nine: the GHZ states.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from qhw.games import compile_game, rules_named
from qhw.games.bank_states import StateName, circuit_for, standardise, weighted_state
from qhw.games.compiled import Options
from qhw.live.needs import open_bits
from qhw.program.clifford import is_steerable, pauli_of
from qhw.program.ops import Op, connected_groups, used_qubits
from qhw.program.parts import Game, Part
from qhw.program.stabilizers import find_groups
from qhw.program.tables import ListedSupport


class Recipe(NamedTuple):
    """How to decide a game: take one possible shot of each of the `states`, and pass them to `record`.

    The `decoys` are what it would have needed with other hidden facts. The bank must hold those too, or whether the
    players have to wait for a job would give the facts away.
    """

    states: tuple[StateName, ...]
    record: Callable[[tuple[int, ...]], Game]
    decoys: tuple[StateName, ...] = ()

    @property
    def stock(self) -> Counter[StateName]:
        """How many shots of each state the bank must hold."""
        return Counter(self.states) | Counter(self.decoys)


def find_recipe(game: Game) -> Recipe | None:
    """Return the recipe for a game's open outcomes, or None if only a run of its whole history can decide them."""
    part, *others = compile_game(game, Options(feed_forward=True, needs_circuit=False, decides=True)).parts
    decoys = rules_named(game.rules).bank_decoys()
    if others or decoys is None:
        return None
    if isinstance(part.support, ListedSupport):
        return _recipe_by_weights(game, part, part.support)
    return _recipe_by_groups(game, part, tuple(decoys)) if is_steerable(part.ops) else None


def _recipe_by_weights(game: Game, part: Part, table: ListedSupport) -> Recipe:
    """A circuit that only loads computed weights has for its state the weights of the ways that the move can fall."""
    chances = dict(zip(table.rows, table.chances, strict=True))
    likeliest_first = sorted(chances, key=lambda key: -chances[key])
    state = weighted_state([chances[key] for key in likeliest_first])
    return Recipe((state,), lambda shots: rules_named(game.rules).record(game, part, likeliest_first[shots[0]]))


def _recipe_by_groups(game: Game, part: Part, decoys: tuple[StateName, ...]) -> Recipe | None:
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
        return rules_named(game.rules).record(game, part, outcome.offset)

    return Recipe(tuple(states), record, decoys) if states else None


def _measured_groups(ops: Sequence[Op], bits: Sequence[int]) -> list[tuple[StateName, list[int]]]:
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

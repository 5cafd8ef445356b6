"""The circuit pass of `certify`: from a game's circuit to circuits that test the states it passes through.

Each runs the history up to a move, turns one group's qubits into a basis of its stabilizers, and measures them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from qhw.program.clifford import pauli_of, support_of
from qhw.program.gates import is_clifford
from qhw.program.ops import CLOSING, Op, compact, connected_groups, used_qubits
from qhw.program.parts import Measurement, Part, Program
from qhw.program.stabilizers import choose_bases, find_groups
from qhw.program.tables import ListedSupport

_INTO_Z_BASIS = {"X": ("h",), "Y": ("sdg", "h"), "Z": ()}
_LOADED = "its circuit only loads computed weights, and passes through no state of the game"
_NOT_CLIFFORD = "its circuit is not Clifford, and a certificate tests stabilizers, which only a Clifford circuit has"
_FORKED = "what follows a conditional gate, other than a Pauli gate on one bit, is not the same state in every shot"


class Witness(NamedTuple):
    """What one circuit tests. It is stored as its part's `key`."""

    state: int  # counts the game's states from 0; a state's circuits share it
    move: int  # the one that would measure the state, or CLOSING
    branch: int | None  # from 1, where guards make several circuits
    wires: Sequence[str]  # such as "square 5"
    basis: str  # X, Y or Z for each wire
    checks: Sequence[Sequence[int]]  # for each stabilizer: a mask of bits, and the parity that they must have

    @classmethod
    def of(cls, part: Part) -> "Witness":
        return cls(**part.key)


class _State(NamedTuple):
    move: int
    history: tuple[Op, ...]
    qubits: tuple[int, ...]


def is_certifiable(program: Program) -> bool:
    """Only a Clifford circuit has stabilizers to test."""
    return all(not isinstance(part.support, ListedSupport) and is_clifford(part.ops) for part in program.parts)


def make_witnesses(program: Program) -> Program:
    """The program that certifies a game. If the game has nothing to test it has no parts, and a note says why."""
    if not is_certifiable(program):
        is_loaded = any(isinstance(part.support, ListedSupport) for part in program.parts)
        return _untestable(program, _LOADED if is_loaded else _NOT_CLIFFORD)
    parts: list[Part] = []
    seen: set[_State] = set()  # the branches of a guarded game share their early states
    for branch, part in enumerate(program.parts, 1):
        for state, bases in _states_of(part):
            if state not in seen:
                about = Witness(len(seen), state.move, branch if len(program.parts) > 1 else None, (), "", ())
                parts += [_witness_part(part, state, about._replace(basis=basis)) for basis in bases]
                seen.add(state)
    forks = any(_forks(op) for part in program.parts for op in part.ops)
    if not parts:
        return _untestable(program, _FORKED if forks else "it measures nothing that is in a superposition")
    return replace(program, parts=tuple(parts), notes=(f"Not tested: {_FORKED}.",) if forks else (), purpose="certify")


def _forks(op: Op) -> bool:
    """Whether the op leads to several states. A Pauli gate on one bit changes only signs, which the checks follow."""
    return bool(op.when) and (len(op.when) > 1 or not pauli_of(op))


def _untestable(program: Program, reason: str) -> Program:
    return replace(program, parts=(), notes=(reason,), purpose="certify")


def _states_of(part: Part) -> Iterator[tuple[_State, list[str]]]:
    """Each group in superposition that a move measures some of, as it is before that move, and its bases."""
    for move in dict.fromkeys(op.move for op in part.ops if op.bit is not None):
        start = next(position for position, op in enumerate(part.ops) if op.move == move)
        measured = {op.qubits[0] for op in part.ops if op.move == move and op.bit is not None}
        earlier = part.ops[:start]
        # Qubits that no gate or condition joins to the group cannot change it, so they are left out.
        for positions in connected_groups(earlier, through_bits=True):
            history = tuple(earlier[position] for position in positions)
            if measured.isdisjoint(used_qubits(history)) or any(map(_forks, history)):
                continue
            for group in find_groups(history):
                if group.is_in_superposition and not measured.isdisjoint(group.qubits):
                    yield _State(move, history, group.qubits), choose_bases(group)


def _witness_part(game: Part, state: _State, about: Witness) -> Part:
    ops = list(state.history)
    for offset, (qubit, basis) in enumerate(zip(state.qubits, about.basis, strict=True)):
        ops += [Op(gate, (qubit,), CLOSING) for gate in _INTO_Z_BASIS[basis]]
        ops.append(Op("measure", (qubit,), CLOSING, game.width + offset))
    physical = used_qubits(ops)
    wires = tuple(game.wires[qubit] for qubit in physical)
    ops, _ = compact(ops)
    if game.pinned:
        wires, ops = game.wires, [op._replace(qubits=tuple(physical[qubit] for qubit in op.qubits)) for op in ops]
    support = support_of(ops)
    space, first_new_bit = support.hull, support.hull.width - len(state.qubits)
    # A check on the group's own bits is a stabilizer. Any earlier bits in it give that stabilizer's sign.
    checks = [(check, space.parity(check) or 0) for check in space.checks if check >> first_new_bit]
    about = about._replace(wires=[game.wires[qubit] for qubit in state.qubits], checks=checks)
    measurements = (Measurement(op.move, wires[op.qubits[0]]) for op in ops if op.bit is not None)
    return Part(wires, tuple(ops), tuple(measurements), support, about._asdict(), pinned=game.pinned)

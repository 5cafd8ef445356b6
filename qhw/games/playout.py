"""Playing a game at random, with outcomes drawn as a noiseless device would draw them."""

from collections.abc import Sequence
from random import Random

import stim

from qhw.games.history import History
from qhw.program.clifford import circuit_support, is_applied, stim_line
from qhw.program.gates import is_clifford
from qhw.program.ops import Op, bit_count, shifted
from qhw.program.vector_kets import known_groups


class Playout:
    """One random game. A rule set may subclass this, to choose moves that suit it better."""

    def __init__(self, start: History, rng: Random, *, record: bool) -> None:
        """`start` has no moves. With `record`, each move is written with its outcome."""
        self.start, self.position, self.rng, self.record = start, start.position, rng, record
        self.state = stim.TableauSimulator(seed=0)
        self.is_clifford = True  # while it is, `state` follows the game; after that, its ops and bits do
        self._moves: list[tuple[Sequence[Op], int]] = []  # the ops of each, and how many bits came before it
        self._bits: list[int] = []
        self._largest, self._may_have_grown = 1, False
        self._run(start.ops)

    def play_move(self, *, entangle: bool) -> str | None:
        """Play a legal move and return it in its usual spelling, or return None if the game cannot go on.

        With `entangle`, prefer a move that leads to a larger entangled group.
        """
        position = self.position
        if position.verdict():
            return None
        preferred = self.entangling_moves(self._largest_group()) if entangle else ()
        move = self.rng.choice(preferred) if preferred else self.choose_move()
        outcome = self.outcome_of(move, position.read(move, qubits=len(self.start.qubits)).ops)
        self.position = position.after(move, outcome)
        return position.write(move, outcome) if self.record else move

    def choose_move(self) -> str:
        """Draw a kind of move, and then one of that kind. Drawn from one list, nearly all would be gates on two."""
        legal = self.position.legal_moves()
        kind = self.rng.choice(list(dict.fromkeys(map(self.start.rules.move_kind, legal))))
        return self.rng.choice([move for move in legal if self.start.rules.move_kind(move) == kind])

    def entangling_moves(self, group: set[int]) -> Sequence[str]:
        """List the legal moves that may add a qubit to the group."""
        entries = (self.position.read(move, qubits=len(self.start.qubits)) for move in self.position.legal_moves())
        return [each.move for each in entries if any(len(op.qubits) > 1 and set(op.qubits) - group for op in each.ops)]

    def entangled(self) -> int:
        """Return the size of the largest entangled group that the game's circuit holds, or 1 if it has none.

        A caller that wants this figure must ask after every move, because a measurement can end a group.
        """
        if self._may_have_grown:
            self._largest, self._may_have_grown = max(self._largest, len(self._largest_group())), False
        return self._largest

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        """Return the least and the most that `entangled` can be after so many moves from the start."""
        return 1, len(self.start.qubits)

    def most_moves(self) -> int | None:
        """Return how long a game can be, or None if no bound is known."""
        return None

    def outcome_of(self, move: str, ops: Sequence[Op]) -> tuple[int, ...]:
        """Apply a move's ops to the state, and return what they measured."""
        return self._run(ops)

    def _run(self, ops: Sequence[Op]) -> tuple[int, ...]:
        self._moves.append((ops, len(self._bits)))
        self.is_clifford = self.is_clifford and is_clifford(ops)
        outcome = self._run_in_stim(ops) if self.is_clifford else self._draw(ops)
        self._bits += outcome
        return outcome

    @property
    def _ops(self) -> list[Op]:
        return [op for ops, first in self._moves for op in shifted(ops, move=0, first_bit=first)]

    def _draw(self, ops: Sequence[Op]) -> tuple[int, ...]:
        self._may_have_grown |= any(len(op.qubits) > 1 for op in ops)
        if not bit_count(ops):
            return ()
        support = circuit_support(self._ops).given(tuple(enumerate(self._bits)))
        assert support, "each outcome so far was possible"
        drawn = support.select(range(len(self._bits), support.width)).draw(self.rng)
        return tuple(drawn >> bit & 1 for bit in range(bit_count(ops)))

    def _run_in_stim(self, ops: Sequence[Op]) -> tuple[int, ...]:
        bits: dict[int, int] = {}
        for op in ops:
            if op.bit is not None:
                bits[op.bit] = self._measure(*op.qubits)
            elif op.gate == "reset":
                if self._measure(*op.qubits):
                    self.state.x(*op.qubits)
            elif is_applied(op, bits):
                self.state.do(stim.Circuit(stim_line(op)))
                self._may_have_grown |= len(op.qubits) > 1
        return tuple(bits.values())

    def _measure(self, qubit: int) -> int:
        """Measure with our own generator, since Stim does not promise the same draws from a seed on every machine."""
        if certain := self.state.peek_z(qubit):
            return 0 if certain == 1 else 1
        outcome = self.rng.getrandbits(1)
        self.state.postselect_z(qubit, desired_value=bool(outcome))
        return outcome

    def _largest_group(self) -> set[int]:
        """Return the largest entangled group, which is empty if no two qubits are entangled.

        In reduced row echelon form, no stabilizer generator spans two parts of a product state. So the groups are the
        sets of qubits that the generators connect.
        """
        if not self.is_clifford:
            known = known_groups(self._ops, dict(enumerate(self._bits)), qubits=0)
            return max((set(group.qubits) for group in known if group.entangled), key=len, default=set())
        groups: list[set[int]] = []
        for generator in self.state.canonical_stabilizers():
            if generator.weight > 1:
                qubits = set(generator.pauli_indices())
                joined = qubits.union(*(group for group in groups if group & qubits))
                groups = [*(group for group in groups if not group & qubits), joined]
        return max(groups, key=len, default=set())

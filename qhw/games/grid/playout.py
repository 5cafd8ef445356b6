"""What random games of both tic-tac-toes share: a stabilizer state, and a way to grow its entangled groups."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import product
from random import Random

import stim

from qhw.games.grid.notation import Move, Notation
from qhw.games.playouts import Playout
from qhw.program.parts import Game


class GridPlayout(Playout):
    """Square i is qubit i of `state`."""

    notation: Notation

    def __init__(self, start: Game, rng: Random, *, record: bool) -> None:
        super().__init__(start, rng, record=record)
        self.state = stim.TableauSimulator(seed=0)
        self._largest = 1
        self._may_have_grown = False

    @abstractmethod
    def is_over(self) -> bool: ...

    @abstractmethod
    def choose_move(self) -> Move:
        """Draw a kind of move, and then its squares. Drawn from one list, nearly every move would be a gate on two."""

    @abstractmethod
    def entangling_moves(self, group: set[int]) -> Sequence[Move]:
        """List the legal moves that add a square to the group or, if there are none, that prepare one to be added."""

    @abstractmethod
    def apply(self, move: Move) -> int | None:
        """Play a move on the state, and return its outcome if it has one."""

    def play_move(self, *, entangle: bool) -> str | None:
        if self.is_over():
            return None
        preferred = self.entangling_moves(self._largest_group()) if entangle else ()
        move = self.rng.choice(preferred) if preferred else self.choose_move()
        outcome = self.apply(move)
        if move.verb == "cnot":
            self._may_have_grown = True
        return self.notation.text(move._replace(outcome=outcome) if self.record else move)

    def entangled(self) -> int:
        if self._may_have_grown:
            self._largest = max(self._largest, len(self._largest_group()))
            self._may_have_grown = False
        return self._largest

    def measure(self, qubit: int) -> int:
        """Measure with our own generator, since Stim does not promise the same draws from a seed on every machine."""
        if certain := self.state.peek_z(qubit):
            return 0 if certain == 1 else 1
        outcome = self.rng.getrandbits(1)
        self.state.postselect_z(qubit, desired_value=bool(outcome))
        return outcome

    def joining_cnots(self, group: set[int], controls: Iterable[int], targets: Iterable[int]) -> list[Move]:
        """List the CNOTs that tie another square to the group, or any two squares if there is no group yet.

        A CNOT entangles nothing if its control is |0> or |1>, or if its target is |+> or |->.
        """
        pairs = product(
            [control for control in controls if not self.state.peek_z(control)],
            [target for target in targets if not self.state.peek_x(target)],
        )
        return [
            Move(0, "cnot", (control, target))
            for control, target in pairs
            if control != target and (not group or (control in group) != (target in group))
        ]

    def _largest_group(self) -> set[int]:
        """Return the largest entangled group, which is empty if no two qubits are entangled.

        In reduced row echelon form, no stabilizer generator spans two parts of a product state. So the groups are the
        sets of qubits that the generators connect.
        """
        groups: list[set[int]] = []
        for generator in self.state.canonical_stabilizers():
            if generator.weight > 1:
                qubits = set(generator.pauli_indices())
                joined = qubits.union(*(group for group in groups if group & qubits))
                groups = [*(group for group in groups if not group & qubits), joined]
        return max(groups, key=len, default=set())

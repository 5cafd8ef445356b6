"""What random games of both tic-tac-toes share: a way to grow their entangled groups."""

from collections.abc import Iterable
from itertools import product

from qhw.games.grid.notation import GridMove
from qhw.games.grid.position import GridPosition
from qhw.games.playout import Playout


class GridPlayout(Playout):
    position: GridPosition

    def spell(self, verb: str, *squares: int) -> str:
        return self.position.notation.text(GridMove(0, verb, squares))

    def squares(self, *, read: bool) -> list[int]:
        return [square for square, mark in enumerate(self.position.marks) if (mark is not None) == read]

    def joining_cnots(self, group: set[int], controls: Iterable[int], targets: Iterable[int]) -> list[str]:
        """List the CNOTs that tie another square to the group, or any two squares if there is no group yet.

        A CNOT entangles nothing if its control is |0> or |1>, or if its target is |+> or |->.
        """
        pairs = product(
            [control for control in controls if not self.state.peek_z(control)],
            [target for target in targets if not self.state.peek_x(target)],
        )
        return [
            self.spell("cnot", control, target)
            for control, target in pairs
            if control != target and (not group or (control in group) != (target in group))
        ]

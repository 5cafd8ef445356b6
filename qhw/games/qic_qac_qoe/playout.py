"""Random games of Qic Qac Qoe."""

from random import Random

from qhw.games.grid.notation import Move
from qhw.games.grid.playout import GridPlayout
from qhw.games.qic_qac_qoe.history import MOVE_LIMIT, VERBS, read_history
from qhw.games.qic_qac_qoe.rules import ops_of_move
from qhw.program.clifford import is_applied
from qhw.program.parts import Game


class QicQacQoePlayout(GridPlayout):
    def __init__(self, start: Game, rng: Random, *, record: bool) -> None:
        super().__init__(start, rng, record=record)
        self.notation = read_history(start).notation
        self.free = list(range(9))
        self.moves_played = 0
        self.state.h(*self.free)

    def is_over(self) -> bool:
        return not self.free or self.moves_played == MOVE_LIMIT

    def choose_move(self) -> Move:
        verb = self.rng.choice([verb for verb, count in VERBS.items() if count <= len(self.free)])
        return Move(0, verb, tuple(self.rng.sample(self.free, VERBS[verb])))

    def entangling_moves(self, group: set[int]) -> list[Move]:
        cnots = self.joining_cnots(group, self.free, self.free)
        return cnots or [
            Move(0, verb, (square,)) for verb in ("h", "zh") for square in self.free if square not in group
        ]

    def apply(self, move: Move) -> int | None:
        bits: dict[int, int] = {}
        for op in ops_of_move(move, bit=0):
            if op.bit is not None:
                bits[op.bit] = self.measure(*op.qubits)
            elif op.gate == "reset":
                if self.measure(*op.qubits):
                    self.state.x(*op.qubits)
            elif is_applied(op, bits):
                getattr(self.state, op.gate)(*op.qubits)
        self.moves_played += 1
        if bits:
            self.free.remove(move.squares[0])
        return bits.get(0)

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # One move turns a square out of |+>, and then each CNOT onto it brings in its control.
        return 1, min(max(moves, 1), 9)

    def most_moves(self) -> int:
        return MOVE_LIMIT


PLAYOUT = QicQacQoePlayout

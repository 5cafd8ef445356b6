"""Random games of Q3T."""

from random import Random

from qhw.games.grid.board_key import lines
from qhw.games.grid.notation import Move
from qhw.games.grid.playout import GridPlayout
from qhw.games.q3t.history import read_history
from qhw.program.parts import Game


class Q3TPlayout(GridPlayout):
    def __init__(self, start: Game, rng: Random, *, record: bool) -> None:
        super().__init__(start, rng, record=record)
        self.history = read_history(start)
        self.notation = self.history.notation
        self.state.h(*self.history.squares)
        self.state.z(*(square for square, sign in enumerate(self.history.phases) if sign == "-"))
        self._find_colours()

    def is_over(self) -> bool:
        if not self.grey:
            return True
        runs = lines(self.history.keys.size, self.history.line)
        return any(side.issuperset(run) for side in self.sides if len(side) >= self.history.line for run in runs)

    def choose_move(self) -> Move:
        grey = self.rng.choice(self.grey)
        moves = [Move(0, "measure", (grey,))]
        if self.coloured:
            moves.append(Move(0, "cnot", (grey, self.rng.choice(self.coloured))))
        if self.history.keys.hadamard:
            moves.append(Move(0, "h", (self.rng.choice(self.history.squares),)))
        return self.rng.choice(moves)

    def entangling_moves(self, group: set[int]) -> list[Move]:
        cnots = self.joining_cnots(group, self.grey, self.coloured)
        return cnots or [Move(0, "measure", (square,)) for square in self.grey if square not in group]

    def apply(self, move: Move) -> int | None:
        outcome = None
        if move.verb == "measure":
            outcome = self.measure(*move.squares)
        elif move.verb == "cnot":
            self.state.cx(*move.squares)
        else:
            self.state.h(*move.squares)
        self._find_colours()
        return outcome

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # A square joins a group in two moves: one to give it a colour, and a CNOT.
        return 1, min(1 + moves // 2, len(self.history.squares))

    def most_moves(self) -> int | None:
        if self.history.keys.hadamard:
            return None
        # Each measurement ends one of the n groups. After the k-th, at most k squares have a colour for CNOTs to take.
        squares = len(self.history.squares)
        return squares + sum(range(squares))

    def _find_colours(self) -> None:
        signs = [self.state.peek_z(square) for square in self.history.squares]  # +1 is White, -1 Black and 0 grey
        self.grey = [square for square, sign in enumerate(signs) if not sign]
        self.coloured = [square for square, sign in enumerate(signs) if sign]
        self.sides = [{square for square in self.coloured if signs[square] == sign} for sign in (1, -1)]


PLAYOUT = Q3TPlayout

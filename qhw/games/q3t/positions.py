"""A position of plain Q3T: its colours, and its entangled groups with their parities."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from qhw.games.grid.board_key import BoardKey, lines
from qhw.games.grid.notation import Move

GREY = 2
"""A cell is 0 for White, 1 for Black, or else 2 * group + parity, with groups counted from 1."""


class Position(NamedTuple):
    """The board of a game without h. Grey squares of one group are alike if their parities are equal."""

    size: int
    line: int
    cells: tuple[int, ...]
    side: int  # to move
    just_read: tuple[int, ...] = ()  # by the last move, the measured square first

    @classmethod
    def start(cls, *, first: int, size: int = 3, line: int = 3) -> "Position":
        return cls(size, line, tuple(GREY + 2 * square for square in range(size**2)), first)

    @property
    def grey(self) -> list[int]:
        return [square for square, cell in enumerate(self.cells) if cell >= GREY]

    @property
    def verdict(self) -> int:
        return _judge(self.size, self.line, self.cells)

    def moves(self, *, quantum: bool = True) -> list[Move]:
        """List the legal moves. A side that is not `quantum` only measures."""
        grey = self.grey
        coloured = [square for square in range(len(self.cells)) if square not in grey]
        moves = [Move(0, "measure", (square,)) for square in grey]
        if quantum:
            moves += [Move(0, "cnot", (control, target)) for control in grey for target in coloured]
        return moves

    def after(self, moves: Iterable[Move]) -> "Position":
        """Return the position after these moves. Each measurement must have its outcome."""
        cells, side, read = list(self.cells), self.side, self.just_read
        for move in moves:
            first, last = move.squares[0], move.squares[-1]
            side, read = 1 - side, ()
            if move.outcome is None:
                # A CNOT: the target joins the control's group, with its old colour added to the parity.
                cells[last] ^= cells[first]
                continue
            measured = cells[first]
            read = first, *(s for s, cell in enumerate(cells) if cell // 2 == measured // 2 and s != first)
            for square in read:  # the XOR clears the group, and leaves the colour
                cells[square] ^= measured ^ move.outcome
        return self._replace(cells=tuple(cells), side=side, just_read=read)


@lru_cache(maxsize=2**14)  # the games of a match pass through the same positions again and again
def _judge(size: int, line: int, cells: tuple[int, ...]) -> int:
    runs = [{cells[square] for square in run} for run in lines(size, line)]
    key = BoardKey(size, line, by_count=False, last_record=0, paths=())
    return key.verdict(runs.count({0}), runs.count({1}), full=max(cells) < GREY)

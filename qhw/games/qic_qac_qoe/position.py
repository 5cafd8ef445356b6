"""A position of Qic Qac Qoe, and its moves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Annotated, Literal

from pydantic import BeforeValidator

from qhw.games.grid.board_key import BoardKey
from qhw.games.grid.notation import GridKeys, GridMove, Notation
from qhw.games.grid.position import GridPosition
from qhw.games.position import Illegal
from qhw.program.ops import Op

SIDES = ("o", "x")
MOVE_LIMIT = 20
ANCILLA = 9
VERBS = {"measure": 1, "h": 1, "zh": 1, "cnot": 2, "swap": 2, "teleport": 2}
"""Each move, with the number of squares that it takes."""

_GATES = {"h": ("h",), "zh": ("z", "h"), "cnot": ("cx",), "swap": ("swap",)}


class QicQacQoeKeys(GridKeys):
    first: Annotated[Literal["x", "o"], BeforeValidator(lambda value: str(value).casefold())] = "x"


@dataclass(frozen=True, eq=False)
class QicQacQoePosition(GridPosition):
    """A square has a mark once it is locked."""

    @classmethod
    def opening(cls, keys: QicQacQoeKeys) -> QicQacQoePosition:
        notation = Notation(VERBS | {"sigmaz": 1}, SIDES, 3, keys.first_square)
        return cls(
            notation, BoardKey(3, 3, by_count=True, last_record=0, paths=()), SIDES.index(keys.first), (None,) * 9
        )

    @property
    def free(self) -> list[int]:
        return [square for square, mark in enumerate(self.marks) if mark is None]

    @property
    def must_be_read(self) -> bool:
        return len(self.played) == MOVE_LIMIT

    def legal_moves(self) -> list[str]:
        free = [] if self.must_be_read else [self.notation.label(square) for square in self.free]
        return [" ".join([verb, *squares]) for verb, count in VERBS.items() for squares in permutations(free, count)]

    def parse(self, entry: str) -> GridMove:
        first, *others = join_pairs(self.notation.moves(entry.split("; ")))
        if others:
            raise Illegal("these are several moves")
        return first._replace(number=len(self.played) + 1)

    def objection(self, move: GridMove) -> str | None:
        if self.must_be_read or not self.free:
            cause = f"after {MOVE_LIMIT} moves" if self.must_be_read else "once all nine squares are locked"
            return f"the game is over {cause}"
        if move.guard:
            return "guards belong to the rules q3t"
        for square in move.squares:
            if self.marks[square] is not None:
                since = next(each.number for each in self.played if each.measures and each.squares[0] == square)
                return f"square {self.notation.label(square)} has been locked since move {since}"
        return None

    def setup_ops(self) -> list[Op]:
        return [Op("h", (square,)) for square in range(9)]

    def ops(self, move: GridMove) -> list[Op]:
        if move.verb == "measure":
            return [Op("measure", move.squares, bit=0)]
        if move.verb != "teleport":
            return [Op(gate, move.squares) for gate in _GATES[move.verb]]
        source, target = move.squares
        return [
            Op("reset", (target,)),
            Op("reset", (ANCILLA,)),
            Op("h", (ANCILLA,)),
            Op("cx", (ANCILLA, target)),
            Op("cx", (source, ANCILLA)),
            Op("h", (source,)),
            Op("measure", (source,), bit=0),
            Op("measure", (ANCILLA,), bit=1),
            Op("x", (target,), when=((1, 1),)),
            Op("z", (target,), when=((0, 1),)),
        ]

    def play(self, move: GridMove) -> QicQacQoePosition:
        marks = list(self.marks)
        if move.measures:
            marks[move.squares[0]] = move.outcome or 0
        return replace(self, marks=tuple(marks), played=(*self.played, move), is_open=self.is_open or move.is_open)


def join_pairs(moves: Sequence[GridMove]) -> list[GridMove]:
    """Join each `sigmaz` with the `hadamard` after it, which is how the original's logs write `zh`."""
    joined = []
    remaining = iter(moves)
    for move in remaining:
        if move.verb == "sigmaz":
            second = next(remaining, None)
            if second is None or second != move._replace(number=second.number, verb="h"):
                raise Illegal("sigmaz is half of a move: hadamard on the same square must follow it", move=move.number)
            move = move._replace(verb="zh")
        joined.append(move)
    return joined

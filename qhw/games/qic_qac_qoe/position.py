"""A position of Qic Qac Qoe, and its moves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import asin, pi, sqrt
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from qhw._util.text import nearest, quoted
from qhw.games.grid.board_key import BoardKey
from qhw.games.grid.gate_words import UNITARY, parse_angles, spell_gate, split_gate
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

ANGLES = (pi / 4, pi / 3, pi / 2, 2 * pi / 3, -pi / 3)
"""The short list that the browser and the computer choose from. A move that is typed may have any angle."""

_LISTED_OF_ANY = ("x", "y", "z", "s", "t", "rx", "ry", "rz", "cz", "ch", "ccx")


def _parse_gates(written: object) -> tuple[str, ...]:
    entries = written if isinstance(written, list | tuple) else [written]
    names = [name for entry in entries for name in re.findall(r"[^\s,\[\]]+", str(entry).casefold())]
    if names == ["any"]:
        return tuple(UNITARY)
    for name in names:
        if name not in UNITARY and name not in VERBS:
            hint = (
                f'did you mean "{near}"?' if (near := nearest(name, ["any", *UNITARY])) else "write any, or [t, ry, cz]"
            )
            raise ValueError(f"names {quoted(name)}, which is none of Qiskit's standard gates; {hint}")
    return tuple(name for name in dict.fromkeys(names) if name in UNITARY)


class QicQacQoeKeys(GridKeys):
    first: Annotated[Literal["x", "o"], BeforeValidator(lambda value: str(value).casefold())] = Field(
        default="x",
        title="Who opens",
    )
    gates: Annotated[tuple[str, ...], BeforeValidator(_parse_gates)] = Field(
        default=(), title="More gates", description="any, or t, ry, cz", examples=["any"]
    )
    bias: float = Field(default=0.5, ge=0, le=1, title="Bias (chance of X, 0 to 1)")


@dataclass(frozen=True, eq=False)
class QicQacQoePosition(GridPosition):
    """A square has a mark once it is locked."""

    bias: float = 0.5  # each square's chance of X at the start

    @classmethod
    def opening(cls, keys: QicQacQoeKeys) -> QicQacQoePosition:
        notation = Notation(VERBS | {"sigmaz": 1}, SIDES, 3, keys.first_square, keys.gates)
        key = BoardKey(3, 3, by_count=True, last_record=0, paths=())
        return cls(notation, key, SIDES.index(keys.first), (None,) * 9, bias=keys.bias)

    @property
    def gates_allowed(self) -> list[str]:
        """The gates that are moves beside the usual ones."""
        return [name for name in self.notation.gates or () if name not in ("h", "cx", "swap")]

    @property
    def shows_chances(self) -> bool:
        return bool(self.notation.gates) or self.bias != 0.5

    @property
    def free(self) -> list[int]:
        return [square for square, mark in enumerate(self.marks) if mark is None]

    @property
    def must_be_read(self) -> bool:
        return len(self.played) == MOVE_LIMIT

    def legal_moves(self) -> list[str]:
        """With `gates: any` there is no end to them, so only the common gates are listed."""
        free = [] if self.must_be_read else [self.notation.label(square) for square in self.free]
        names = _LISTED_OF_ANY if self.notation.gates == tuple(UNITARY) else self.gates_allowed
        verbs = VERBS | {verb: UNITARY[name].qubits for name in names for verb in spellings(name)}
        return [" ".join([verb, *squares]) for verb, count in verbs.items() for squares in permutations(free, count)]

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
        if self.bias == 0.5:
            return [Op("h", (square,)) for square in range(9)]
        return [Op("ry", (square,), angles=(2 * asin(sqrt(self.bias)),)) for square in range(9)]

    def ops(self, move: GridMove) -> list[Op]:
        if move.verb == "measure":
            return [Op("measure", move.squares, bit=0)]
        if move.verb in _GATES:
            return [Op(gate, move.squares) for gate in _GATES[move.verb]]
        if move.verb != "teleport":
            name, angles, _ = split_gate(move.verb)
            return [Op(name, move.squares, angles=parse_angles(name, angles))]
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


def spellings(gate: str) -> list[str]:
    """The gate with each of the `ANGLES`. Where it takes several, the others are 0."""
    count = UNITARY[gate].angles
    return [spell_gate(gate, (angle, 0.0, 0.0, 0.0)[:count]) for angle in ANGLES] if count else [gate]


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

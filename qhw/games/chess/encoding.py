"""Which qubits hold what is uncertain in a chess position, and the circuit that samples them.

Each uncertain thing is a field of bits: an open collapse, a square, or a result that the kings do not tell. Usually
each bit is a qubit, so that noise shows as an impossible board. Where that circuit is too large, the qubits hold the
number of a row of bits.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from qhw import limits
from qhw.games.chess.board import EMPTY, Placement, square_name
from qhw.games.chess.notation import Move
from qhw.games.chess.superposition import Branch, Draw
from qhw.games.compiled import UNFINISHED, Options
from qhw.program.ops import CLOSING, Op, widest_group
from qhw.program.parts import Measurement, Part
from qhw.program.preparation import prepare_dense, prepare_sparse
from qhw.program.tables import ListedSupport

RESULT = "result"
SQUARES = tuple(map(square_name, range(64)))
_BY_KINGS = {"Kk": UNFINISHED, "K": "white", "k": "black", "": UNFINISHED}


class Field(NamedTuple):
    """The bits that encode one uncertain thing.

    If it may be empty, the first bit says whether it is occupied. If it has several values, the next bits give the
    value's index in binary. Stored runs hold a field as a list in this order: do not reorder it.
    """

    name: str
    first_bit: int
    may_be_empty: bool
    values: Sequence[str]

    @classmethod
    def holding(cls, name: str, first_bit: int, values: Iterable[str]) -> "Field":
        distinct = set(values)
        return cls(name, first_bit, EMPTY in distinct, sorted(distinct - {EMPTY}))

    @property
    def width(self) -> int:
        index_bits = (len(self.values) - 1).bit_length()
        return index_bits + 1 if self.may_be_empty else index_bits

    def labels(self) -> list[str]:
        return [self.name, *(f"{self.name} (which)" for _ in range(self.width - 1))]

    def write(self, value: str) -> int:
        """Encode a value, at the field's place in a shot."""
        if value == EMPTY:
            return 0
        code = self.values.index(value)
        if self.may_be_empty:
            code = code << 1 | 1
        return code << self.first_bit

    def read(self, word: int) -> str:
        """Decode the field's value from a shot."""
        code = (word >> self.first_bit) % (1 << self.width)
        if self.may_be_empty:
            if not code & 1:
                return EMPTY
            code >>= 1
        return self.values[min(code, len(self.values) - 1)]  # noise can give an index that is too high


class World(NamedTuple):
    """One board of one branch, with its probability in the whole game."""

    draws: Mapping[Draw, str]
    board: Placement
    result: str
    chance: Fraction


def worlds_of(branches: Sequence[Branch]) -> list[World]:
    worlds = []
    for branch in branches:
        unit = branch.chance / sum(branch.boards.values())
        worlds += [World(branch.draws, *entry, unit * weight) for entry, weight in branch.boards.items()]
    return worlds


def outcomes_of(branches: Sequence[Branch]) -> list[World]:
    """One world for each way that the collapses and the lot can fall, with the pieces that are then certain."""
    outcomes = []
    for branch in branches:
        by_result, is_playing = defaultdict(list), branch.is_playing
        for world in worlds_of([branch]):
            by_result[UNFINISHED if is_playing else world.result].append(world)
        for result, worlds in by_result.items():
            squares = zip(*(world.board for world in worlds), strict=True)
            certain = "".join(pieces[0] if len(set(pieces)) == 1 else EMPTY for pieces in squares)
            outcomes.append(World(branch.draws, certain, result, sum((each.chance for each in worlds), Fraction())))
    return outcomes


def compile_worlds(worlds: Sequence[World], moves: Sequence[Move], options: Options) -> Part:
    """Encode each world as a row of bits, and build a circuit that samples the rows."""
    # Collapses come first, and then squares in the order of play. With causes before their effects, each rotation
    # depends on few other qubits.
    columns: dict[str, Sequence[str]] = {
        draw_name(draw): [world.draws.get(draw, EMPTY) for world in worlds]
        for draw in sorted({draw for world in worlds for draw in world.draws})
    }
    pieces = list(zip(*(world.board for world in worlds), strict=True))
    played = [square for move in moves if move.path for square in (move.path[0], move.path[-1])]
    columns |= {SQUARES[square]: pieces[square] for square in [*played, *range(64)]}
    by_kings = {_kings(world.board): world.result for world in worlds}
    if any(by_kings[_kings(world.board)] != world.result for world in worlds):
        columns[RESULT] = [world.result for world in worlds]

    fields: list[Field] = []
    for name, values in columns.items():
        if len(set(values)) > 1:
            fields.append(Field.holding(name, sum(field.width for field in fields), values))
    table: dict[int, Fraction] = defaultdict(Fraction)  # worlds that differ only in a forgotten draw share a row
    for index, world in enumerate(worlds):
        table[sum(field.write(columns[field.name][index]) for field in fields)] += world.chance
    assert sum(table.values()) == 1

    key = {"board": worlds[0].board, "fields": fields, "by_kings": _BY_KINGS | by_kings}
    labels = [label for field in fields for label in field.labels()]
    if not options.needs_circuit:
        return _part(labels, [], table, key)
    if not (options.decides or options.narrow):
        gates = prepare_sparse(table, width=len(labels))
        if gates is not None and widest_group(gates) <= limits.STATE_VECTOR_QUBITS:
            return _part(labels, gates, table, key)
    rows, chances = zip(*_fill_to_power_of_two(table), strict=True)
    numbered, width = dict(enumerate(chances)), (len(rows) - 1).bit_length()
    labels = [f"{'outcome' if options.decides else 'board'} number, bit {bit}" for bit in range(width)]
    return _part(labels, prepare_dense(numbered, width=width), numbered, key | {"rows": [f"{row:x}" for row in rows]})


def _fill_to_power_of_two(table: Mapping[int, Fraction]) -> list[tuple[int, Fraction]]:
    """Split the heaviest rows in half until every number is used. A few unused ones would be a check that flatters."""
    heap = sorted((-chance, row) for row, chance in table.items())
    while len(heap).bit_count() > 1:
        half = heap[0][0] / 2, heap[0][1]
        heapq.heapreplace(heap, half)
        heapq.heappush(heap, half)
    return [(row, -chance) for chance, row in sorted(heap)]


def _part(labels: Sequence[str], gates: Sequence[Op], table: Mapping[int, Fraction], key: dict[str, Any]) -> Part:
    ops = (*gates, *(Op("measure", (bit,), CLOSING, bit) for bit in range(len(labels))))
    support = ListedSupport(len(labels), tuple(table), tuple(table.values()))
    return Part(tuple(labels), ops, tuple(Measurement(CLOSING, label) for label in labels), support, key)


def draw_name(draw: Draw) -> str:
    """Name the field that holds an open collapse. The name is stored with the part."""
    return f"collapse on {square_name(draw[1])} at move {draw[0]}"


def fields_of(part: Part) -> Iterator[Field]:
    return (Field(*stored) for stored in part.key["fields"])


def field_values(part: Part, shot: int) -> dict[str, str]:
    """Decode one shot into the value of each field."""
    if rows := part.key.get("rows"):
        shot = int(rows[shot % len(rows)], 16)  # `verify` adds bits after the number's
    return {field.name: field.read(shot) for field in fields_of(part)}


def decode(part: Part, shot: int) -> tuple[Placement, str]:
    """Decode one shot into its board and its verdict."""
    values = field_values(part, shot)
    board = "".join(map(values.get, SQUARES, part.key["board"]))
    return board, values.get(RESULT) or part.key["by_kings"][_kings(board)]


def _kings(board: Placement) -> str:
    return "".join(king for king in "Kk" if king in board)

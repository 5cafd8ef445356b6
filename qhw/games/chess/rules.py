"""The circuit of a chess history: qubits for what is still uncertain at its end, and for nothing else."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from qhw.files.validation import validate_keys
from qhw.games.chess.board import EMPTY, SIDES, Placement, from_fen, owner, piece_name, square_name, to_fen
from qhw.games.chess.ending import ChessKeys, keep_verdict
from qhw.games.chess.fields import Field
from qhw.games.chess.history import read_history
from qhw.games.chess.legal_moves import legal_moves
from qhw.games.chess.notation import ChessSyntax, Move, parse_moves
from qhw.games.chess.preparation import preparation
from qhw.games.chess.superposition import Branch, Draw, branches_of
from qhw.games.pictures import Cell, Picture, Sheet, in_rows
from qhw.games.rules import UNFINISHED, Compiled, Exact, Judgement, Options, Rules
from qhw.program.bits import Bits, to_words
from qhw.program.ops import CLOSING, Op
from qhw.program.parts import Game, Measurement, Part
from qhw.program.support import TableSupport, row_keys

_SQUARES = {square_name(square): square for square in range(64)}
_GLYPHS = dict(zip("KQRBNPkqrbnp.", "♔♕♖♗♘♙♚♛♜♝♞♟.", strict=True))
_RESULT = "result"
_BY_KINGS = {"Kk": UNFINISHED, "K": "white", "k": "black", "": UNFINISHED}


class Chess(Rules):
    """Truly Quantum Chess, whose state is a set of ordinary boards with weights."""

    name = "chess"
    verdicts = (*SIDES, "draw", UNFINISHED)
    syntax = ChessSyntax()

    def compile(self, game: Game, options: Options) -> Compiled:
        keys = validate_keys(ChessKeys, game.settings, other_keys=("name",))
        written, branches = read_history(game.moves)
        if options.history == "ignore":
            branches = branches_of([move._replace(collapses=()) for move in written])
        else:
            branches = keep_verdict(branches, keys.verdict)
        part = _part(branches, written, with_gates=options.needs_circuit)
        note = "The weights of the boards were compiled in as rotations, so there is nothing to steer."
        content = [*written, keys.verdict] if keys.verdict else written
        return Compiled((part,), content, (note,) if part.width else ())

    def move_kinds(self, game: Game) -> list[str]:
        in_full = [written.meaning for written in parse_moves(game.moves) if isinstance(written.meaning, Move)]
        # Only algebraic notation needs the boards. A stored "Qd1-d3" ran as a quantum move, and is not judged again.
        moves = in_full if len(in_full) == len(game.moves) else read_history(game.moves).moves
        return [move.kind for move in moves]

    def legal_moves(self, game: Game) -> list[str]:
        """The limit on gates is not checked here, because a game beyond it is legal, and only cannot be run."""
        validate_keys(ChessKeys, game.settings, other_keys=("name",))
        moves, branches = read_history(game.moves)
        return [move.text() for move in legal_moves(branches, len(moves) + 1)]

    def judge(self, part: Part, bits: Bits) -> Judgement:
        words, index, _ = _distinct(bits)
        boards, verdicts = zip(*(_decode(part, word) for word in words), strict=True)
        return Judgement(
            np.array([to_fen(board).encode() for board in boards])[index],
            np.array([self.verdicts.index(verdict) for verdict in verdicts])[index],
            np.ones(len(bits), dtype=np.bool_),
        )

    def exact(self, parts: Sequence[Part]) -> Exact:
        (part,) = parts
        assert isinstance(part.support, TableSupport)
        boards: dict[str, Fraction] = {}
        verdicts: dict[str, Fraction] = {}
        for row, chance in zip(part.support.rows, part.support.chances, strict=True):
            board, verdict = _decode(part, row)
            boards[to_fen(board)] = boards.get(to_fen(board), Fraction()) + chance
            verdicts[verdict] = verdicts.get(verdict, Fraction()) + chance
        return Exact(dict(sorted(boards.items())), dict(sorted(verdicts.items())))

    def picture(self, part: Part, board: str) -> Picture:
        return self.overview(part, {board: 1.0})._replace(caption="")

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture:
        boards = {from_fen(fen): share / sum(shares.values()) for fen, share in shares.items()}
        cells = []
        for square in range(64):
            chances: dict[str, float] = {}
            for board, share in boards.items():
                chances[board[square]] = chances.get(board[square], 0) + share
            piece = max(chances, key=lambda piece: (piece != EMPTY, chances[piece]))
            cells.append(Cell(_GLYPHS[piece], owner(piece), share=chances[piece] if len(chances) > 1 else None))
        caption = "Each square's likeliest piece, with its chance"
        return Picture(in_rows(cells, 8)[::-1], caption, [*"87654321"], [*"abcdefgh"], chequered=True)

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        counts: Counter[str] = Counter({"shots": len(bits)})
        words, _, repeats = _distinct(bits)
        for field in _fields(part):
            for word, times in zip(words, repeats, strict=True):
                counts[f"{field.name}={field.read(word)}"] += times
        return counts

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        rows: list[dict[str, str | int | float]] = [
            {"square": name, "piece": piece_name(piece), "chance": counts.get(f"{name}={piece}", 0) / counts["shots"]}
            for name, _, _, pieces in _fields(part)
            if name != _RESULT
            for piece in pieces
        ]
        remark = "The chances of a collapse add up to less than 100% if some branches never meet it."
        has_collapse = any(row["square"] not in _SQUARES for row in rows)
        return [Sheet("pieces", rows, remark if has_collapse else "")] if rows else []


RULES = Chess()


def draw_name(draw: Draw) -> str:
    """Name the field that holds an open collapse. The name is stored with the part."""
    return f"collapse on {square_name(draw[1])} at move {draw[0]}"


def field_values(part: Part, word: int) -> dict[str, str]:
    """Decode one shot into the value of each field."""
    return {field.name: field.read(word) for field in _fields(part)}


def _fields(part: Part) -> Iterator[Field]:
    return (Field(*stored) for stored in part.key["fields"])


def _kings(board: Placement) -> str:
    return "".join(king for king in "Kk" if king in board)


class _World(NamedTuple):
    """One board of one branch, with its probability in the whole game."""

    draws: Mapping[Draw, str]
    board: Placement
    result: str
    chance: Fraction


def _part(branches: list[Branch], moves: Sequence[Move], *, with_gates: bool) -> Part:
    """Encode each possible ending as a row of bits, and build a circuit that samples the rows."""
    worlds = []
    for branch in branches:
        total = sum(branch.boards.values())
        for (board, result), weight in branch.boards.items():
            worlds.append(_World(branch.draws, board, result, branch.chance * Fraction(weight, total)))

    # Collapses come first, and then squares in the order of play. With causes before their effects, each rotation
    # depends on few other qubits.
    columns = {
        draw_name(draw): [world.draws.get(draw, EMPTY) for world in worlds]
        for draw in sorted({draw for branch in branches for draw in branch.draws})
    }
    played = [square for move in moves if move.path for square in (move.path[0], move.path[-1])]
    for square in dict.fromkeys([*played, *range(64)]):
        columns[square_name(square)] = [world.board[square] for world in worlds]
    by_kings = {_kings(world.board): world.result for world in worlds}
    if any(by_kings[_kings(world.board)] != world.result for world in worlds):
        columns[_RESULT] = [world.result for world in worlds]

    fields: list[Field] = []
    for name, values in columns.items():
        if len(set(values)) > 1:
            fields.append(Field.holding(name, sum(field.width for field in fields), values))
    # Worlds that differ only in a forgotten draw share a row.
    table: dict[int, Fraction] = defaultdict(Fraction)
    for index, world in enumerate(worlds):
        table[sum(field.write(columns[field.name][index]) for field in fields)] += world.chance
    assert sum(table.values()) == 1

    measurements = tuple(Measurement(CLOSING, label) for field in fields for label in field.labels())
    width = len(measurements)
    gates = preparation(table, width=width) if with_gates else []
    ops = (*gates, *(Op("measure", (bit,), CLOSING, bit) for bit in range(width)))
    key = {"board": worlds[0].board, "fields": fields, "by_kings": _BY_KINGS | by_kings}
    wires = tuple(measurement.square for measurement in measurements)
    return Part(wires, ops, measurements, TableSupport(width, tuple(table), tuple(table.values())), key)


def _decode(part: Part, word: int) -> tuple[Placement, str]:
    """Decode one shot into its board and its verdict."""
    values = field_values(part, word)
    board = "".join(values.get(name, piece) for name, piece in zip(_SQUARES, part.key["board"], strict=True))
    return board, values.get(_RESULT) or part.key["by_kings"][_kings(board)]


def _distinct(bits: Bits) -> tuple[list[int], np.ndarray, list[int]]:
    """Return the distinct shots, the index of each shot among them, and how often each occurred."""
    keys = row_keys(bits) if bits.shape[1] else np.zeros(len(bits))
    _, first, index, repeats = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return to_words(bits[first]), index, repeats.tolist()

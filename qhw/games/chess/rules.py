"""The circuit of a chess history: qubits for what is still uncertain at its end, and for nothing else."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from qhw.files.validation import validate_keys
from qhw.games.chess.board import EMPTY, SIDES, from_fen, owner, piece_name, to_fen
from qhw.games.chess.encoding import (
    RESULT,
    SQUARES,
    compile_worlds,
    decode,
    field_values,
    fields_of,
    outcomes_of,
    worlds_of,
)
from qhw.games.chess.ending import ChessKeys, describe_lot, keep_verdict
from qhw.games.chess.history import read_history
from qhw.games.chess.legal_moves import legal_moves
from qhw.games.chess.notation import ChessSyntax, Move, parse_moves
from qhw.games.chess.superposition import branches_of
from qhw.games.pictures import Cell, Picture, Sheet, in_rows
from qhw.games.rules import UNFINISHED, Compiled, Exact, Judgement, Options, Rules
from qhw.program.bits import Bits, to_words
from qhw.program.parts import Game, Part
from qhw.program.support import TableSupport, row_keys

_GLYPHS = dict(zip("KQRBNPkqrbnp.", "♔♕♖♗♘♙♚♛♜♝♞♟.", strict=True))
_DECIDES = "This circuit decided one outcome of a live game, so a board shows only the pieces that are then certain."
_NUMBERED = (
    "A qubit for each uncertain square would make too large a circuit, so the qubits hold the number of a board. Every "
    "number is possible, so this circuit has no checks, and noise cannot be told from chance in a single shot."
)


class Chess(Rules):
    """Truly Quantum Chess, whose state is a set of ordinary boards with weights."""

    name = "chess"
    verdicts = (*SIDES, "draw", UNFINISHED)
    syntax = ChessSyntax()

    def compile(self, game: Game, options: Options) -> Compiled:
        keys = validate_keys(ChessKeys, game.settings, other_keys=("name",))
        written, branches = read_history(game.moves)
        notes = []
        if options.history == "ignore":
            branches = branches_of([move._replace(collapses=()) for move in written])
        elif keys.verdict:
            notes += describe_lot(branches, keys.verdict)
            branches = keep_verdict(branches, keys.verdict)
        part = compile_worlds(outcomes_of(branches) if options.decides else worlds_of(branches), written, options)
        if part.width:
            notes.append("The weights of the boards were compiled in as rotations, so there is nothing to steer.")
            notes += [_DECIDES] if options.decides else [_NUMBERED] if "rows" in part.key else []
        return Compiled((part,), [*written, keys.verdict] if keys.verdict else written, tuple(notes))

    def move_kinds(self, game: Game) -> list[str]:
        in_full = [written.meaning for written in parse_moves(game.moves) if isinstance(written.meaning, Move)]
        # Only algebraic notation needs the boards. A stored "Qd1-d3" ran as a quantum move, and is not judged again.
        moves = in_full if len(in_full) == len(game.moves) else read_history(game.moves).moves
        return [move.kind for move in moves]

    def legal_moves(self, game: Game) -> list[str]:
        validate_keys(ChessKeys, game.settings, other_keys=("name",))
        moves, branches = read_history(game.moves)
        return [move.text() for move in legal_moves(branches, len(moves) + 1)]

    def judge(self, part: Part, bits: Bits) -> Judgement:
        words, index, _ = _distinct(bits)
        boards, verdicts = zip(*(decode(part, word) for word in words), strict=True)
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
            board, verdict = decode(part, row)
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
        for word, times in zip(words, repeats, strict=True):
            for name, value in field_values(part, word).items():
                counts[f"{name}={value}"] += times
        return counts

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        rows: list[dict[str, str | int | float]] = [
            {"square": name, "piece": piece_name(piece), "chance": counts.get(f"{name}={piece}", 0) / counts["shots"]}
            for name, _, _, pieces in fields_of(part)
            if name != RESULT
            for piece in pieces
        ]
        remark = "The chances of a collapse add up to less than 100% if some branches never meet it."
        has_collapse = any(row["square"] not in SQUARES for row in rows)
        return [Sheet("pieces", rows, remark if has_collapse else "")] if rows else []


RULES = Chess()


def _distinct(bits: Bits) -> tuple[list[int], np.ndarray, list[int]]:
    """Return the distinct shots, the index of each shot among them, and how often each occurred."""
    keys = row_keys(bits) if bits.shape[1] else np.zeros(len(bits))
    _, first, index, repeats = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return to_words(bits[first]), index, repeats.tolist()

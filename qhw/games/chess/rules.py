"""The rule set chess."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement
from operator import itemgetter
from random import Random
from typing import Any, ClassVar

import numpy as np

from qhw import limits
from qhw._util.text import counted, percent
from qhw.games.bank_states import StateName, weighted_state
from qhw.games.chess.board import EMPTY, SIDES, Placement, from_fen, owner, piece_name, square_name, to_fen
from qhw.games.chess.encoding import (
    RESULT,
    SQUARES,
    compile_worlds,
    decode,
    draw_name,
    field_values,
    fields_of,
    outcomes_of,
    worlds_of,
)
from qhw.games.chess.ending import ChessKeys, chances_of, describe_lot, keep_verdict
from qhw.games.chess.notation import ChessSyntax, Move, parse_move, parse_moves
from qhw.games.chess.playout import ChessPlayout
from qhw.games.chess.position import ChessPosition
from qhw.games.chess.strategies import STRATEGIES
from qhw.games.chess.wording import PAWNS, justify
from qhw.games.compiled import UNFINISHED, Compiled, Exact, ExactChance, Judgement, Options
from qhw.games.hints import Hint
from qhw.games.history import History
from qhw.games.pictures import Cell, Picture, Sheet, View, in_rows
from qhw.games.position import Illegal
from qhw.games.rules import Rules
from qhw.games.states import State, WeightedBoard
from qhw.program.bits import Bits, distinct_words
from qhw.program.ops import Op
from qhw.program.parts import Game, Part
from qhw.program.tables import ListedSupport

_CASTLING = {"castle left": ((4, 2), (0, 3)), "castle right": ((4, 6), (7, 5))}
_MOST_SEPARATE_BOARDS = 24  # in a browser
_CELLS = {piece: Cell(glyph, owner(piece)) for piece, glyph in zip("KQRBNPkqrbnp.", "♔♕♖♗♘♙♚♛♜♝♞♟.", strict=True)}
_DECIDES = "This circuit decided one outcome of a live game, so a board shows only the pieces that are then certain."
_NUMBERED = (
    "A qubit for each uncertain square would make too large a circuit, so the qubits hold the number of a board. Every "
    "number is possible, so this circuit has no checks, and noise cannot be told from chance in a single shot."
)


class Chess(Rules):
    """Truly Quantum Chess, whose state is a set of ordinary boards with weights."""

    name = "chess"
    title = "Truly Quantum Chess"
    summary = (
        "After a quantum move, a piece has both moved and stayed.",
        "Where two pieces meet on one square, a measurement picks one.",
        "There is no check. Take the king to win.",
    )
    description = (
        "The position is a set of ordinary boards, each with a weight. A percentage is the chance that the piece is "
        "there.",
        "An ordinary move is played on every board that allows it, and the others stay as they are. A quantum move "
        "takes one piece one or two steps onto empty squares, and splits each board that allows it in half: moved and "
        "stayed.",
        "Where boards have different pieces on one square, the backend draws one of them. Boards with another piece "
        "there are dropped.",
        "Taking the king wins that board. There is no check, mate or en passant, and a pawn becomes a queen. Once "
        "every board has ended, the backend draws the winner by their weights.",
    )
    preview = ("e2e4", "d7d5", "q g1f3e5", "q d8d6h6")
    sides = SIDES
    keys = ChessKeys
    syntax = ChessSyntax()
    odds_title = "Odds, by the boards' weights"
    offers = ("tie",)
    resignations = ("capitulate",)
    ending_keys = ("verdict",)
    strategies = STRATEGIES
    strengths: ClassVar = {"random": "Beginner", "glance": "Easy", "search": "Strong"}
    playout = ChessPlayout
    seats_computer = False
    is_slow = True

    def start(self, keys: ChessKeys) -> ChessPosition:
        return ChessPosition()

    # Running whole games

    def compile(self, game: Game, options: Options) -> Compiled:
        verdict, notes = self.read_keys(game.settings).verdict, []
        parse_moves(game.moves)  # which names every misspelt move at once
        position = self._position_after(game.moves)
        branches, written = position.branches, position.moves
        if options.history == "ignore":
            branches = self._position_after([move._replace(collapses=()).text() for move in written]).branches
        elif verdict:
            notes += describe_lot(branches, verdict)
            branches = keep_verdict(branches, verdict)
        part = compile_worlds(outcomes_of(branches) if options.decides else worlds_of(branches), written, options)
        if part.width:
            notes.append("The weights of the boards were compiled in as rotations, so there is nothing to steer.")
            notes += [_DECIDES] if options.decides else [_NUMBERED] if "rows" in part.key else []
        return Compiled((part,), [*written, verdict] if verdict else written, tuple(notes))

    def _position_after(self, moves: Sequence[str]) -> ChessPosition:
        return _position_of(History.of(self, Game(self.name, "", "", {}, tuple(moves))))

    def move_kinds(self, game: Game) -> list[str]:
        in_full = [written.meaning for written in parse_moves(game.moves) if isinstance(written.meaning, Move)]
        # Only algebraic notation needs the boards. A stored "Qd1-d3" ran as a quantum move, and is not judged again.
        moves = in_full if len(in_full) == len(game.moves) else self._position_after(game.moves).moves
        return [move.kind for move in moves]

    def judge(self, part: Part, bits: Bits) -> Judgement:
        words, index, _ = distinct_words(bits)
        boards, verdicts = zip(*(decode(part, word) for word in words), strict=True)
        return Judgement(
            np.array([to_fen(board).encode() for board in boards])[index],
            np.array([self.verdicts.index(verdict) for verdict in verdicts])[index],
            np.ones(len(bits), dtype=np.bool_),
        )

    def exact(self, parts: Sequence[Part]) -> Exact:
        (part,) = parts
        assert isinstance(part.support, ListedSupport)
        boards: dict[str, Fraction] = {}
        verdicts: dict[str, Fraction] = {}
        for row, chance in zip(part.support.rows, part.support.chances, strict=True):
            board, verdict = decode(part, row)
            boards[to_fen(board)] = boards.get(to_fen(board), Fraction()) + chance
            verdicts[verdict] = verdicts.get(verdict, Fraction()) + chance
        return Exact(dict(sorted(boards.items())), dict(sorted(verdicts.items())))

    def picture(self, part: Part, board: str) -> Picture:
        return _picture_of(from_fen(board))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture:
        boards = {from_fen(fen): share / sum(shares.values()) for fen, share in shares.items()}
        return _likeliest_pieces(boards)._replace(caption="Each square's likeliest piece, with its chance")

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        counts: Counter[str] = Counter({"shots": len(bits)})
        words, _, repeats = distinct_words(bits)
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

    # Live play

    def conclude(self, history: History) -> History:
        if "verdict" not in history.game.settings:
            return history
        position, verdict = _position_of(history), self.read_keys(history.game.settings).verdict
        return replace(history, position=replace(position, branches=keep_verdict(position.branches, verdict)))

    def record(self, game: Game, part: Part, shot: int) -> Game:
        position, values = self._position_after(game.moves), field_values(part, shot)
        moves = list(position.moves)
        for number, square in sorted({draw for branch in position.branches for draw in branch.draws}):
            if (piece := values.get(draw_name((number, square)), EMPTY)) != EMPTY:
                move = moves[number - 1]
                moves[number - 1] = move._replace(collapses=(*move.collapses, (square, piece)))
        texts = tuple(move.text() for move in moves)
        try:
            results = self._position_after(texts).results
        except Illegal as fault:  # a written history, which this shot ended before its last move
            texts = texts[: fault.move - 1]
            results = self._position_after(texts).results
        if len(results) == 1 or UNFINISHED in results:
            return replace(game, moves=texts)
        # The shot is one board, drawn by its weight, so the shot that decides a last collapse names the winner too.
        return replace(game, moves=texts, settings=game.settings | {"verdict": decode(part, shot)[1]})

    def last_move_tells(self, history: History) -> bool:
        return bool(_position_of(history).moves[-1].collapses) or "verdict" in history.game.settings

    def bank_rates(self, position: ChessPosition) -> tuple[dict[StateName, float], bool]:
        """A quantum move halves a board's weight, and a collapse rescales what is left. Random play is too slow."""
        splits: list[tuple[int, ...]] = [
            (whole - share, share) for whole in (*range(2, 17), 32) for share in range(1, whole // 2 + 1)
        ]
        for ways, whole in (3, 16), (4, 8):
            splits += [each for each in combinations_with_replacement(range(whole, 0, -1), ways) if sum(each) == whole]
        return {weighted_state([Fraction(share, sum(shares)) for share in shares]): 2 for shares in splits}, False

    def computer_accepts(self, position: ChessPosition, offer: str) -> bool:
        """It takes a draw if it is behind in material, on the boards that a draw would end."""
        lead = Fraction()
        for (board, result), weight in position.weights.items():
            if result == UNFINISHED:
                pawns = [(owner(piece), PAWNS[piece.lower()]) for piece in board if piece != EMPTY]
                lead += weight * sum(-worth if whose == position.side else worth for whose, worth in pawns)
        return lead < 0

    def chance_to_win(self, history: History, move: str) -> float:
        position = _position_of(history)
        if move[2:] not in position.enemy_kings:  # only an ordinary move onto the king can end a board
            return 0
        after = position.after(move, None)
        return float(chances_of(after.branches).get(position.to_move(), 0)) if after.verdict() else 0

    def advise(self, history: History, rng: Random) -> Hint:
        position, move = _position_of(history), self.computer_move(history, "search", rng)
        return Hint(move, justify(position.weights, position.resolve(parse_move(move)), position.side))

    # What the players are shown

    def view(self, history: History, *, aids: bool) -> View:
        position, boards = _position_of(history), _boards(history)
        picture = _likeliest_pieces({board: float(weight) for board, weight in sorted(boards.items())})
        odds = ", ".join(
            f"{name} {percent(float(odds))}" for name, odds in sorted(chances_of(position.branches).items())
        )
        lines = [f"{counted(len(boards), 'board')}: {odds}"]
        if not position.verdict():
            return View(picture, lines if aids else [])
        if position.is_undecided():
            return View(picture, ["The game is over on every board, and the winner is yet to be drawn.", *lines])
        return View(picture, history.ending())

    def describe_board(self, history: History) -> dict[str, Any]:
        """Describe the chance of each piece on each square, and the heaviest of the separate boards."""
        position, boards = _position_of(history), history.state.boards
        pieces = [
            {"square": square_name(square), "piece": piece, "chance": chance}
            for square, chances in enumerate(_piece_chances({b: float(w) for b, w in _boards(history).items()}))
            for piece, chance in chances.items()
            if piece != EMPTY
        ]
        return {
            "kind": "chess",
            "pieces": sorted(pieces, key=itemgetter("chance"), reverse=True),
            "last": [square_name(square) for move in position.moves[-1:] for square in move.path],
            "paths": [path for move in position.moves[-1:] for path in _paths(move, 1 - position.side)],
            "collapsed": [square_name(square) for move in position.moves[-1:] for square, _ in move.collapses],
            "castles": {verb: _paths(Move(verb), position.side) for verb in _CASTLING},
            "has_ended_boards": len(position.results) > 1,
            "boards": [
                {"placement": from_fen(each.board), "weight": float(each.weight), "label": each.label}
                for each in boards[:_MOST_SEPARATE_BOARDS]
            ],
            "board_count": len(boards),
            "most_boards": limits.CHESS_BOARDS,
        }

    def board(self, history: History) -> str:
        boards = _boards(history)
        return to_fen(max(boards, key=boards.__getitem__))

    def odds(self, history: History) -> Mapping[str, ExactChance]:
        return self.in_order(chances_of(_position_of(history).branches))

    def state(self, history: History) -> State:
        heaviest_first = sorted(_position_of(history).weights.items(), key=lambda entry: -entry[1])
        return State(
            boards=tuple(
                WeightedBoard(to_fen(board), weight, result, _picture_of(board))
                for (board, result), weight in heaviest_first
            )
        )

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        position = _position_of(history)
        part = compile_worlds(worlds_of(position.branches), position.moves, Options())
        return part.ops, part.wires

    def explain(self, history: History) -> str:
        assert history.last
        return history.last.before.explain(*history.last.entry[:2])

    def why_over(self, history: History) -> str:
        position = _position_of(history)
        if self.lot(history):
            return " ".join(describe_lot(self._position_after(history.game.moves).branches, history.verdict))
        if position.moves[-1].verb == "tie":
            return "The players agreed to it."
        loser = SIDES[history.verdict == "white"]
        if position.moves[-1].verb == "capitulate":
            return f"{loser.capitalize()} gave up."
        return f"The {loser} king was taken{' on every board' if len(position.weights) > 1 else ''}."

    def lot(self, history: History) -> Mapping[str, ExactChance]:
        if "verdict" not in history.game.settings:
            return {}
        chances = chances_of(self._position_after(history.game.moves).branches)
        return self.in_order(chances) if len(chances) > 1 else {}

    def move_help(self, position: ChessPosition) -> str:
        return (
            "two squares run together, FROMTO, or algebraic notation; q FROMTO or q FROMVIATO, which move on half the "
            "boards; castle left or right; capitulate; or tie, which offers a draw"
        )


def _position_of(history: History) -> ChessPosition:
    assert isinstance(history.position, ChessPosition)
    return history.position


def _paths(move: Move, side: int) -> list[list[str]]:
    """The squares that each piece passes in a move. In castling, the king's come first."""
    castling = [(start + 56 * side, end + 56 * side) for start, end in _CASTLING.get(move.verb, ())]
    return [list(map(square_name, path)) for path in ([move.path] if move.path else castling)]


def _boards(history: History) -> dict[Placement, Fraction]:
    boards: dict[Placement, Fraction] = defaultdict(Fraction)
    for (board, _), weight in _position_of(history).weights.items():
        boards[board] += weight
    return boards


def _piece_chances(boards: Mapping[Placement, float]) -> list[dict[str, float]]:
    """For each square, the chance of each piece that may stand there, and of its being empty."""
    squares = []
    for pieces in zip(*boards, strict=True):
        chances: dict[str, float] = dict.fromkeys(pieces, 0)
        for piece, share in zip(pieces, boards.values(), strict=True) if len(chances) > 1 else [(pieces[0], 1.0)]:
            chances[piece] += share
        squares.append(chances)
    return squares


def _likeliest_pieces(boards: Mapping[Placement, float]) -> Picture:
    cells = []
    for chances in _piece_chances(boards):
        piece = max(chances, key=lambda piece: (piece != EMPTY, chances[piece]))
        cells.append(_CELLS[piece]._replace(share=chances[piece] if len(chances) > 1 else None))
    return _chessboard(cells)


def _picture_of(board: Placement) -> Picture:
    return _chessboard([_CELLS[piece] for piece in board])


def _chessboard(cells: Sequence[Cell]) -> Picture:
    return Picture(in_rows(cells, 8)[::-1], "", [*"87654321"], [*"abcdefgh"], chequered=True)

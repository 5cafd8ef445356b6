"""A position of Truly Quantum Chess, and its moves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from qhw import limits
from qhw.games.chess.board import SIDES, Placement, owner, paths_from, piece_name, square_name, square_number
from qhw.games.chess.encoding import SQUARES
from qhw.games.chess.ending import results_of
from qhw.games.chess.notation import Collapses, Move, WrittenMove, parse_move
from qhw.games.chess.resolving import resolve
from qhw.games.chess.superposition import OPENING, Branch, board_after, normalise, play, unfinished_boards, weights_of
from qhw.games.chess.wording import explain_lost_results, explain_move
from qhw.games.compiled import UNFINISHED
from qhw.games.pictures import in_rows
from qhw.games.position import Entry, Illegal, Position
from qhw.games.words import choice
from qhw.program.ops import Op


@dataclass(frozen=True, eq=False)
class ChessPosition(Position):
    """Weighted boards, for each way that the open collapses can fall. An outcome here is a move's collapses.

    Moves have no gates: a circuit prepares the boards of the last position.
    """

    branches: list[Branch] = field(default_factory=lambda: [OPENING])
    moves: tuple[Move, ...] = ()

    takes_open_outcomes = True

    @property
    def side(self) -> int:
        return len(self.moves) % 2

    @cached_property
    def results(self) -> set[str]:
        return results_of(self.branches)

    @cached_property
    def weights(self) -> dict[tuple[Placement, str], Fraction]:
        return weights_of(self.branches)

    @cached_property
    def enemy_kings(self) -> set[str]:
        """The squares on which the side to move may find the other's king."""
        return {square_name(board.index("kK"[self.side])) for board in unfinished_boards(self.branches)}

    def to_move(self) -> str:
        return SIDES[self.side]

    def verdict(self) -> str | None:
        """Until the lot is drawn, one of the results stands in for it."""
        return None if UNFINISHED in self.results else min(self.results)

    def is_undecided(self) -> bool:
        return len(self.branches) > 1 or (len(self.results) > 1 and UNFINISHED not in self.results)

    def qubits(self) -> Sequence[str]:
        return ()

    def setup_ops(self) -> Sequence[Op]:
        return ()

    def cells(self, seat: str | None) -> list[Sequence[str]]:
        """The heaviest board."""
        board, _ = max(self.weights, key=self.weights.__getitem__)
        return in_rows(board, 8)[::-1]

    def legal_moves(self) -> list[str]:
        return [move.text() for move in self._legal]

    @cached_property
    def _legal(self) -> list[Move]:
        """What some unfinished board allows, in every branch that is still playing."""
        by_branch = [_moves_in(branch, self.side) for branch in self.branches if branch.is_playing]
        moves = sorted(set.intersection(*by_branch), key=lambda move: (move.verb, move.path)) if by_branch else []
        # A move at most doubles the boards, and its collapses at most double those again, or four times for castling.
        if len(self.branches) > 1 and 8 * sum(len(each.boards) for each in self.branches) > limits.CHESS_BOARDS_IN_ALL:
            return [move for move in moves if self.allows(move)]
        return [m for m in moves if m.verb != "q" or all(_has_room(each, m, self.side) for each in self.branches)]

    def allows(self, move: Move) -> bool:
        try:
            self.play(move)
        except Illegal:
            return False
        return True

    def clicks(self, move: str) -> tuple[str, Sequence[str]]:
        squares = re.findall(r"[a-h][1-8]", move)
        return "q" if move.startswith("q ") else "move" if squares else move, squares

    def resolve(self, written: WrittenMove) -> Move:
        return resolve(written, unfinished_boards(self.branches), side=self.side)

    def read(self, entry: str, *, qubits: int) -> Entry:
        move = self.resolve(parse_move(entry))
        return Entry(move._replace(collapses=()).text(), move.collapses or None)

    def write(self, move: str, outcome: Collapses) -> str:  # type: ignore[override]
        return self.resolve(parse_move(move))._replace(collapses=outcome).text()

    def after(self, move: str, outcome: Collapses | None) -> ChessPosition:  # type: ignore[override]
        return self.play(self.resolve(parse_move(move))._replace(collapses=outcome or ()))

    def play(self, move: Move) -> ChessPosition:
        """Return the position after a move and its collapses. Raises Illegal."""
        return ChessPosition(normalise(play(self.branches, move, len(self.moves) + 1)), (*self.moves, move))

    def explain(self, text: str, outcome: Collapses | None) -> str:  # type: ignore[override]
        move = self.resolve(parse_move(text))._replace(collapses=outcome or ())
        sentence = explain_move(self.weights, move, self.side)
        return sentence + explain_lost_results(self.weights, self.play(move).weights) if outcome else sentence

    def why_not_clicks(self, button: str, cells: Sequence[str]) -> str:
        """The rules' own refusal of the move that the clicks make. Moving the king two squares or more is castling."""
        move = Move(button, tuple(square_number(choice(cell, SQUARES, what="square")) for cell in cells))
        boards, home = unfinished_boards(self.branches), 4 + 56 * self.side
        castling = [(home, home + files) for files in (-4, -2, 2, 3)]
        own = [board for board in boards if move.path and owner(board[move.path[0]]) == self.side]
        if own and len(move.path) == 1:
            paths = (path for board in own for path in paths_from(board, move.path[0], quantum=button == "q"))
            if not (path := next(paths, None)):
                where = "no empty square to go to" if button == "q" else "nowhere to go"
                return f"the {piece_name(own[0][move.path[0]])} on {cells[0]} has {where}"
            move = Move(button, path)  # it can only be refused for splitting too many boards
        elif own and own[0][move.path[0]] in "Kk" and button == "move" and move.path in castling:
            move = Move("castle left" if move.path[1] < home else "castle right")
        self.play(move)
        return "that cannot be played now"


def castling_moves(board: Placement, side: int) -> list[Move]:
    return [move for move in (Move("castle left"), Move("castle right")) if board_after(board, move, side)]


def _moves_in(branch: Branch, side: int) -> set[Move]:
    moves = {Move("capitulate"), Move("tie")}
    for board in unfinished_boards([branch]):
        moves.update(castling_moves(board, side), _moves_on(board, side, "move"), _moves_on(board, side, "q"))
    return moves


def _moves_on(board: Placement, side: int, verb: str) -> list[Move]:
    own = (start for start, piece in enumerate(board) if owner(piece) == side)
    return [Move(verb, path) for start in own for path in paths_from(board, start, quantum=verb == "q")]


def _has_room(branch: Branch, move: Move, side: int) -> bool:
    """Whether the boards that a quantum move adds are within the limit."""
    room = limits.CHESS_BOARDS - len(branch.boards)
    if room >= len(branch.boards) or not branch.is_playing:
        return True
    for board, result in branch.boards:
        if (new := board_after(board, move, side)) and (new, result) not in branch.boards:
            room -= 1
            if room < 0:
                return False
    return True

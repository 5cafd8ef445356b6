"""Random chess games, kept small enough to simulate with noise. Nobody capitulates or agrees to a tie."""

from qhw.games.chess.board import owner, paths_from
from qhw.games.chess.entanglement import entangled_groups, uncertain_squares
from qhw.games.chess.notation import Move
from qhw.games.chess.position import ChessPosition, castling_moves
from qhw.games.chess.superposition import Branch, unfinished_boards
from qhw.games.playout import Playout
from qhw.games.position import Illegal

MOST_UNCERTAIN_SQUARES = 12
_MOST_BOARDS = 32
_QUANTUM_SHARE = 0.4
_TRIES = 100  # to find a move, before the game is given up


class ChessPlayout(Playout):
    position: ChessPosition
    _group: list[int] | None = None  # the largest, once it has been found for this position

    def play_move(self, *, entangle: bool) -> str | None:
        if self.position.verdict():
            return None
        for attempt in range(_TRIES):
            move = self._choose_move(entangle=entangle and attempt < _TRIES // 2)
            if move is None:
                continue
            try:
                after = self.position.play(move)
            except Illegal:  # another branch of the open collapses does not allow it
                continue
            if self.record and len(after.branches) > 1:
                move = self._record_collapses(move, after.branches)
                after = self.position.play(move)
            boards = sum(len(branch.boards) for branch in after.branches)
            if boards <= _MOST_BOARDS and len(uncertain_squares(after.branches)) <= MOST_UNCERTAIN_SQUARES:
                self.position, self._group = after, None
                return move.text()
        return None

    def entangled(self) -> int:
        """The circuit prepares only the last position, so groups that ended earlier do not count."""
        return max(len(self._entangled_squares()), 1)

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # A move changes two squares. Castling changes four, but takes several moves to make possible.
        return 1, min(max(2 * moves, 1), MOST_UNCERTAIN_SQUARES)

    def _entangled_squares(self) -> list[int]:
        if self._group is None:
            self._group = max(entangled_groups(self.position.branches), key=len, default=[])
        return self._group

    def _choose_move(self, *, entangle: bool) -> Move | None:
        """Draw a board, a piece and a path. Return None if that piece cannot move."""
        side = self.position.side
        boards = unfinished_boards(self.position.branches)
        board = self.rng.choice(boards)
        starts = [square for square, piece in enumerate(board) if owner(piece) == side]
        quantum = self.rng.random() < _QUANTUM_SHARE
        if entangle:
            group = self._entangled_squares()
            if not group:  # a knight makes the best start, because it is never blocked
                quantum, starts = True, [square for square in starts if board[square] in "Nn"]
            elif any(owner(each[square]) == side for each in boards for square in group):
                quantum, starts = True, [square for square in starts if square in group]
            else:  # a quantum move of this side would start a second group
                quantum = False
        if not starts:
            return None
        start = self.rng.choice(starts)
        moves = [Move("q" if quantum else "move", path) for path in paths_from(board, start, quantum=quantum)]
        if entangle and quantum:
            moves = [move for move in moves if move.path[-1] not in self._entangled_squares()]
        if board[start] in "Kk" and not quantum:
            moves += castling_moves(board, side)
        return self.rng.choice(moves) if moves else None

    def _record_collapses(self, move: Move, branches: list[Branch]) -> Move:
        (drawn,) = self.rng.choices(branches, [float(branch.chance) for branch in branches])
        played = len(self.position.moves)
        collapses = ((square, piece) for (number, square), piece in drawn.draws.items() if number > played)
        return move._replace(collapses=tuple(sorted(collapses)))

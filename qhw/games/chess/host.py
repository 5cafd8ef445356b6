"""Playing chess live, between two people."""

from collections.abc import Sequence
from dataclasses import replace

from qhw._util.advice import option
from qhw._util.text import counted, percent
from qhw.games.chess.board import EMPTY, SIDES
from qhw.games.chess.history import read_history
from qhw.games.chess.notation import parse_moves
from qhw.games.chess.rules import RULES, Chess, draw_name, field_values
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.rules import UNFINISHED, Illegal, Options
from qhw.program.parts import Game, Part


class ChessHost(Host):
    def __init__(self, rules: Chess) -> None:
        self.rules = rules

    def move_help(self, game: Game) -> str:
        return (
            '"e2e4" or "Nf3"; "q e2e4" or "q g8h6f5", which move on half the boards; "castle left", "castle right", '
            '"capitulate" or "tie"'
        )

    def sides(self, game: Game) -> Sequence[str]:
        return SIDES

    def view(self, game: Game, *, hidden: Sequence[str]) -> View:
        parts = self.rules.compile(game, Options(needs_circuit=False)).parts
        exact = self.rules.exact(parts)
        assert exact.boards
        assert exact.verdicts
        picture = self.rules.overview(parts[0], {board: float(chance) for board, chance in exact.boards.items()})
        odds = ", ".join(f"{verdict} {percent(float(chance))}" for verdict, chance in exact.verdicts.items())
        lines = [f"{counted(len(exact.boards), 'board')}: {odds}"]
        if UNFINISHED in exact.verdicts:
            return View(picture._replace(caption=""), lines, SIDES[len(game.moves) % 2])
        if len(exact.verdicts) > 1:
            lines.append(f"To let the backend pick the winner, run the game's file with {option('shots', 1)}.")
        return View(picture._replace(caption=""), ["The game is over on every board.", *lines], None)

    def spell_last_move(self, game: Game) -> str:
        if parse_moves(game.moves)[-1].collapses:
            raise Illegal(OUTCOME_IS_NOT_YOURS)
        return read_history(game.moves).moves[-1].text()

    def is_undecided(self, game: Game) -> bool:
        return len(read_history(game.moves).branches) > 1

    def record(self, game: Game, part: Part, shot: int) -> Game:
        moves, branches = read_history(game.moves)
        values = field_values(part, shot)
        for number, square in sorted({draw for branch in branches for draw in branch.draws}):
            piece = values.get(draw_name((number, square)), EMPTY)
            if piece != EMPTY:
                move = moves[number - 1]
                moves[number - 1] = move._replace(collapses=(*move.collapses, (square, piece)))
        return replace(game, moves=tuple(move.text() for move in moves))


HOST = ChessHost(RULES)

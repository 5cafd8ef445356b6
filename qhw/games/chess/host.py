"""Playing chess live."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random

from qhw._util.text import counted, percent
from qhw.files.validation import validate_keys
from qhw.games.chess.board import EMPTY, SIDES, Placement, owner, to_fen
from qhw.games.chess.encoding import draw_name, field_values
from qhw.games.chess.ending import ChessKeys, describe_lot, keep_verdict, results_of
from qhw.games.chess.explaining import RULES_HELP, explain_last_move
from qhw.games.chess.history import read_history
from qhw.games.chess.notation import parse_moves
from qhw.games.chess.rules import RULES, Chess
from qhw.games.chess.strategies import STRATEGIES
from qhw.games.chess.superposition import Branch
from qhw.games.hosts import OUTCOME_IS_NOT_YOURS, Host, View
from qhw.games.rules import UNFINISHED, Illegal, Options
from qhw.games.states import State, WeightedBoard
from qhw.program.bits import from_words
from qhw.program.parts import Game, Part

_PAWNS = {"p": 1, "n": 3, "b": 3, "r": 5, "q": 9, "k": 0}


class ChessHost(Host):
    rules: Chess
    strategies = tuple(STRATEGIES)
    seats_computer = False
    is_slow = True
    ending_keys = ("verdict",)
    offers = ("tie",)
    move_pattern = r"(q )?[a-h][1-8][a-h][1-8]|[KQRBN][a-h][1-8]|castle"

    def move_help(self, game: Game) -> str:
        return (
            "two squares run together, FROMTO, or algebraic notation; q FROMTO or q FROMVIATO, which move on half the "
            "boards; castle left or right; capitulate; or tie, which offers a draw"
        )

    def rules_help(self, game: Game) -> list[str]:
        return list(RULES_HELP)

    def explain_last_move(self, game: Game, *, hidden: Sequence[str]) -> str:
        return " ".join([explain_last_move(game.moves), *self._lot(game)])

    def _lot(self, game: Game) -> list[str]:
        return (
            describe_lot(read_history(game.moves).branches, self._verdict(game)) if "verdict" in game.settings else []
        )

    def sides(self, game: Game) -> Sequence[str]:
        return SIDES

    def _view(self, game: Game, *, hidden: Sequence[str], aids: bool = True) -> View:
        part = self._part_without_gates(game)
        exact = self.rules.exact([part])
        assert exact.boards
        assert exact.verdicts
        picture = self.rules.overview(part, {board: float(chance) for board, chance in exact.boards.items()})
        picture = picture._replace(caption="")
        odds = ", ".join(f"{verdict} {percent(float(chance))}" for verdict, chance in exact.verdicts.items())
        lines = [f"{counted(len(exact.boards), 'board')}: {odds}"]
        if UNFINISHED in exact.verdicts:
            return View(picture, lines if aids else [], SIDES[len(game.moves) % 2])
        if len(exact.verdicts) > 1:
            return View(picture, ["The game is over on every board, and the winner is yet to be drawn.", *lines], None)
        (verdict,) = exact.verdicts
        return View(picture, ["A draw." if verdict == "draw" else f"{verdict.title()} wins.", *self._lot(game)], None)

    def _to_move(self, game: Game) -> str | None:
        return SIDES[len(game.moves) % 2] if UNFINISHED in results_of(_branches(game)) else None

    def board(self, game: Game) -> str:
        weights: dict[Placement, Fraction] = defaultdict(Fraction)
        for (board, _), weight in _weights(game).items():
            weights[board] += weight
        return to_fen(max(weights, key=weights.__getitem__))

    def _verdict(self, game: Game) -> str:
        results = results_of(_branches(game))
        return results.pop() if len(results) == 1 else UNFINISHED

    def odds(self, game: Game, *, hidden: Sequence[str]) -> Mapping[str, Fraction]:
        odds: dict[str, Fraction] = defaultdict(Fraction)
        for (_, result), weight in _weights(game).items():
            odds[result] += weight
        return self.rules.in_order(odds)

    def state(self, game: Game, *, hidden: Sequence[str]) -> State:
        part = self._part_without_gates(game)
        boards = [
            WeightedBoard(to_fen(board), weight, result, self.rules.picture(part, to_fen(board)))
            for (board, result), weight in _weights(game).items()
        ]
        return State(boards=tuple(sorted(boards, key=lambda each: -each.weight)))

    def spell_last_move(self, game: Game) -> str:
        if parse_moves(game.moves)[-1].collapses:
            raise Illegal(OUTCOME_IS_NOT_YOURS)
        return read_history(game.moves).moves[-1].text()

    def _is_undecided(self, game: Game) -> bool:
        branches = _branches(game)
        results = results_of(branches)
        return len(branches) > 1 or (len(results) > 1 and UNFINISHED not in results)

    def record(self, game: Game, part: Part, shot: int) -> Game:
        written, branches = read_history(game.moves)
        moves, values = list(written), field_values(part, shot)
        for number, square in sorted({draw for branch in branches for draw in branch.draws}):
            piece = values.get(draw_name((number, square)), EMPTY)
            if piece != EMPTY:
                move = moves[number - 1]
                moves[number - 1] = move._replace(collapses=(*move.collapses, (square, piece)))
        recorded = replace(game, moves=tuple(move.text() for move in moves))
        try:
            results = results_of(read_history(recorded.moves).branches)
        except Illegal as fault:  # a written history, which this shot ended before its last move
            recorded = replace(recorded, moves=recorded.moves[: fault.move - 1])
            results = results_of(read_history(recorded.moves).branches)
        if len(results) == 1 or UNFINISHED in results:
            return recorded
        # The shot is one board, drawn by its weight, so the shot that decides a last collapse names the winner too.
        (verdict,) = self.rules.judge(part, from_words([shot], width=part.width)).verdicts
        return replace(recorded, settings=game.settings | {"verdict": self.rules.verdicts[verdict]})

    def last_move_tells(self, game: Game, *, hidden: Sequence[str]) -> bool:
        return bool(parse_moves(game.moves)[-1].collapses) or "verdict" in game.settings

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        return STRATEGIES[strategy](_branches(game), len(game.moves) + 1, rng).text()

    def computer_accepts(self, game: Game, offer: str) -> bool:
        """It takes a draw if it is behind in material, on the boards that a draw would end."""
        side = 1 - len(game.moves) % 2
        lead = Fraction()
        for (board, result), weight in _weights(game).items():
            if result == UNFINISHED:
                pawns = [(owner(piece), _PAWNS[piece.lower()]) for piece in board if piece != EMPTY]
                lead += weight * sum(worth if whose == side else -worth for whose, worth in pawns)
        return lead < 0

    def _part_without_gates(self, game: Game) -> Part:
        return self.rules.compile(game, Options(needs_circuit=False)).parts[0]


HOST = ChessHost(RULES)


def _branches(game: Game) -> list[Branch]:
    keys = validate_keys(ChessKeys, game.settings, other_keys=("name",))
    return keep_verdict(read_history(game.moves).branches, keys.verdict)


def _weights(game: Game) -> dict[tuple[Placement, str], Fraction]:
    """Return the probability of each board with its result."""
    weights: dict[tuple[Placement, str], Fraction] = defaultdict(Fraction)
    for branch in _branches(game):
        unit = branch.chance / sum(branch.boards.values())
        for entry, weight in branch.boards.items():
            weights[entry] += unit * weight
    return weights

"""Playing Qic Qac Qoe live."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random

from qhw.games.caching import cached_by_history
from qhw.games.grid.host import GridHost
from qhw.games.grid.notation import Move, Notation
from qhw.games.qic_qac_qoe.explaining import RULES_HELP, explain_move
from qhw.games.qic_qac_qoe.history import SIDES, read_history
from qhw.games.qic_qac_qoe.rules import RULES
from qhw.games.rules import Options
from qhw.program.ops import Op
from qhw.program.parts import Game

_history_of = cached_by_history(read_history)


class QicQacQoeHost(GridHost):
    strategies = ("greedy", "random")
    can_play_blind = True
    is_slow = True  # `greedy` works out the odds after every legal move

    def moves(self, game: Game) -> tuple[Notation, Sequence[Move]]:
        history = _history_of(game)
        return history.notation, history.moves

    def move_help(self, game: Game) -> str:
        return '"measure S", "h S" (+ to O), "zh S" (+ to X), "cnot C T", "swap A B" or "teleport FROM TO"'

    def rules_help(self, game: Game) -> list[str]:
        return list(RULES_HELP)

    def explain_last_move(self, game: Game, *, hidden: Sequence[str]) -> str:
        history = _history_of(game)
        if history.is_over and len(history.locked) < 9:  # the closing readout has left no state to speak of
            return f"The last move was {history.notation.text(history.moves[-1])}, and then every square was read."
        unread = replace(game, settings={key: value for key, value in game.settings.items() if key != "final"})
        before, after = (self.state(each, hidden=hidden) for each in (self.before_last_move(game), unread))
        return explain_move(history.moves[-1], history.notation, before, after)

    def before_last_move(self, game: Game) -> Game:
        """The original's logs write `zh` as two entries."""
        last = _history_of(game).moves[-1]
        return super().before_last_move(replace(game, moves=game.moves[: last.number]))

    def last_move_tells(self, game: Game, *, hidden: Sequence[str]) -> bool:
        history = _history_of(game)
        return history.moves[-1].outcome is not None or bool(history.final)

    def circuit(self, game: Game, *, hidden: Sequence[str]) -> tuple[Sequence[Op], Sequence[str]]:
        """A teleport's corrections are shown as gates, as in a textbook."""
        settings = game.settings | {"finish": bool(game.settings.get("final"))}
        (part,) = self.rules.compile(replace(game, settings=settings), Options(feed_forward=True)).parts
        return part.ops, part.wires

    def sides(self, game: Game) -> Sequence[str]:
        return SIDES if _history_of(game).keys.first == SIDES[0] else SIDES[::-1]

    def most_decisions(self, game: Game) -> int:
        return 9  # every decision locks a square at least

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        """`greedy` takes the move with the best odds. Among equal moves it measures, which makes a mark safe."""
        side = self.next_side(game)
        (opponent,) = set(SIDES) - {side}
        moves = self.rules.legal_moves(game)
        rng.shuffle(moves)

        def worth(move: str) -> tuple[Fraction, bool]:
            after = replace(game, moves=(*game.moves, move))
            odds = self.odds(after, hidden=()) or {}
            lead = odds.get(side, Fraction()) - odds.get(opponent, Fraction())
            return lead, move.startswith("measure")

        return moves[0] if strategy == "random" else max(moves, key=worth)


HOST = QicQacQoeHost(RULES)

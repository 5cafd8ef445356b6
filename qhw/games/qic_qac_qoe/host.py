"""Playing Qic Qac Qoe live."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random

from qhw.games.grid.host import GridHost
from qhw.games.grid.notation import Move, Notation
from qhw.games.qic_qac_qoe.history import SIDES, read_history
from qhw.games.qic_qac_qoe.rules import RULES
from qhw.program.parts import Game


class QicQacQoeHost(GridHost):
    strategies = ("greedy", "random")
    can_play_blind = True

    def moves(self, game: Game) -> tuple[Notation, Sequence[Move]]:
        history = read_history(game)
        return history.notation, history.moves

    def move_help(self, game: Game) -> str:
        return '"measure 5", "h 5" (+ to O), "zh 5" (+ to X), "cnot 1 5", "swap 1 5" or "teleport 1 5"'

    def sides(self, game: Game) -> Sequence[str]:
        return SIDES if read_history(game).keys.first == SIDES[0] else SIDES[::-1]

    def most_decisions(self, game: Game) -> int:
        return 9  # every decision locks a square at least

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        """`greedy` takes the move with the best odds. Among equal moves it measures, which makes a mark safe."""
        history = read_history(game)
        side = self.sides(game)[len(history.moves) % 2]
        (opponent,) = set(SIDES) - {side}
        moves = self.rules.legal_moves(game)
        rng.shuffle(moves)

        def worth(move: str) -> tuple[Fraction, bool]:
            after = replace(game, moves=(*game.moves, move))
            odds = self.odds(self.part(after, finish=True))
            lead = odds.get(side, Fraction()) - odds.get(opponent, Fraction())
            return lead, move.startswith("measure")

        return moves[0] if strategy == "random" else max(moves, key=worth)


HOST = QicQacQoeHost(RULES)

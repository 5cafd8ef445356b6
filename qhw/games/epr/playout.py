"""Random EPR pair games."""

from random import Random

from qhw.games.epr.history import EIGENSTATES, SIGNS, Move, read_table
from qhw.games.playouts import Playout
from qhw.program.parts import Game


class EprPlayout(Playout):
    def __init__(self, start: Game, rng: Random, *, record: bool) -> None:
        super().__init__(start, rng, record=record)
        self.table = read_table(start)

    def play_move(self, *, entangle: bool) -> str | None:
        table = self.table
        if table.winner is not None:
            return None
        if table.looks:
            cards = table.looks[0].cards
        else:
            cards = tuple(self.rng.sample([card for card in range(len(table.cards)) if card not in table.taken], 2))
        moves = [*(Move("look", cards, basis) for basis in SIGNS), Move("extra", cards), Move("answer"), Move("pass")]
        move = self.rng.choice([move for move in moves if table.allows(move)])
        if move.verb == "look" and self.record:
            move = move._replace(outcome=self.draw_outcome(move))
        table.play(move)
        return move.text()

    def entangled(self) -> int:
        return 2  # every deal has a pair, and no move entangles more

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        return 2, 2

    def draw_outcome(self, look: Move) -> tuple[int, ...]:
        first, second = look.cards
        if self.table.partner.get(first) == second:
            shared = self.rng.getrandbits(1)
            return shared, shared
        certain = EIGENSTATES[look.basis]
        kinds = (self.table.cards[card] for card in look.cards)
        return tuple(certain.index(kind) if kind in certain else self.rng.getrandbits(1) for kind in kinds)


PLAYOUT = EprPlayout

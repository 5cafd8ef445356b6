"""Random EPR pair games."""

from collections.abc import Sequence

from qhw.games.epr.position import EIGENSTATES, SIGNS, CardMove, EprPosition
from qhw.games.playout import Playout
from qhw.program.ops import Op


class EprPlayout(Playout):
    position: EprPosition

    def choose_move(self) -> str:
        position = self.position
        left = [card for card in range(len(position.cards)) if card not in position.taken]
        cards = position.looks[0].cards if position.looks else tuple(self.rng.sample(left, 2))
        moves = [CardMove("look", cards, basis) for basis in SIGNS]
        moves += [CardMove("extra", cards), CardMove("answer"), CardMove("pass")]
        return self.rng.choice([move for move in moves if not position.objection(move)]).text()

    def entangling_moves(self, group: set[int]) -> Sequence[str]:
        return ()

    def entangled(self) -> int:
        return 2  # every deal has a pair, and no move entangles more

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        return 2, 2

    def outcome_of(self, move: str, ops: Sequence[Op]) -> tuple[int, ...]:
        """Every look finds the cards as they were dealt, so no state need be followed."""
        look, position = self.position.parse(move), self.position
        if look.verb != "look" or not self.record:
            return ()
        if position.partner.get(look.cards[0]) == look.cards[1]:
            return (self.rng.getrandbits(1),) * 2
        certain, kinds = EIGENSTATES[look.basis], (position.cards[card] for card in look.cards)
        return tuple(certain.index(kind) if kind in certain else self.rng.getrandbits(1) for kind in kinds)

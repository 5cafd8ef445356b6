"""What a rule set must provide to have games generated."""

from abc import ABC, abstractmethod
from random import Random

from qhw.program.parts import Game


class Playout(ABC):
    """One game being played at random, with outcomes drawn as a noiseless device would draw them.

    It keeps its state from move to move. Asking `Rules.legal_moves` at each move would replay the whole history.
    """

    def __init__(self, start: Game, rng: Random, *, record: bool) -> None:
        """`start` has valid keys and no moves. With `record`, each move is written with its outcome."""
        self.rng, self.record = rng, record

    @abstractmethod
    def play_move(self, *, entangle: bool) -> str | None:
        """Play a legal move and return it in its usual spelling, or return None if the game cannot go on.

        With `entangle`, prefer a move that leads to a larger entangled group.
        """

    @abstractmethod
    def entangled(self) -> int:
        """Return the size of the largest entangled group that the game's circuit holds, or 1 if it has none.

        A group is a set of squares or cards whose state is no product of smaller parts. A caller that wants this
        figure must ask after every move, because a measurement can end a group.
        """

    @abstractmethod
    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        """Return the least and the most that `entangled` can be after so many moves from the start."""

    def most_moves(self) -> int | None:
        """Return how long a game can be, or None if the rules set no bound."""
        return None

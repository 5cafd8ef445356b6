"""What a rule set must provide to be played live."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, ClassVar, NamedTuple

from qhw.games.pictures import Picture
from qhw.program.parts import Game, Part

HIDDEN = "hidden"
OUTCOME_IS_NOT_YOURS = "the backend decides how a move falls, so leave the outcome out"


class View(NamedTuple):
    """The game as every player may see it."""

    picture: Picture
    lines: Sequence[str]
    side: str | None  # to move; None once the game is over
    private: bool = False  # the other players should not see this move being typed


class Host(ABC):
    """Runs live games of one rule set.

    A live game is an ordinary history, in which each outcome is recorded as soon as a shot has decided it.
    """

    strategies: ClassVar[tuple[str, ...]] = ()  # of the computer; the first is its default
    can_play_blind: ClassVar[bool] = False
    live_keys: ClassVar[Mapping[str, Any]] = {}  # what every live game sets, whatever the user asked for

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Complete the keys that the user set, drawing what is random. Also return the names of the hidden keys."""
        return dict(settings), ()

    @abstractmethod
    def move_help(self, game: Game) -> str:
        """Explain in a line how moves are written."""

    @abstractmethod
    def sides(self, game: Game) -> Sequence[str]:
        """Name the sides, in the order of play."""

    def most_decisions(self, game: Game) -> int | None:
        """Return how many times a whole game can need the backend, or None if the rules set no bound."""
        return None

    @abstractmethod
    def view(self, game: Game, *, hidden: Sequence[str]) -> View:
        """Describe the position without giving away the `hidden` keys."""

    @abstractmethod
    def spell_last_move(self, game: Game) -> str:
        """Return the last move in its usual spelling. Raises Illegal if a player may not enter it."""

    @abstractmethod
    def is_undecided(self, game: Game) -> bool:
        """Whether the history has an outcome that only a shot can give."""

    @abstractmethod
    def record(self, game: Game, part: Part, shot: int) -> Game:
        """Return the game with its open outcomes filled in from one possible shot of `part`."""

    def validate_strategy(self, game: Game, strategy: str) -> str | None:
        """Return the reason why the computer cannot use this strategy in this game, or None if it can."""
        return None

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        """Choose a move for the side whose turn it is."""
        raise NotImplementedError("this game has no strategies")

    def public(self, game: Game, *, hidden: Sequence[str]) -> Game:
        """Return the game with its secrets masked, as it may be written down while it is still being played."""
        return replace(game, settings={key: HIDDEN if key in hidden else value for key, value in game.settings.items()})

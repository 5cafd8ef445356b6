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
    """A live game is an ordinary history, in which each outcome is recorded as soon as a shot has decided it."""

    strategies: ClassVar[tuple[str, ...]] = ()  # of the computer; the first is its default
    can_play_blind: ClassVar[bool] = False

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        """A game's keys, from those that the user set, and which of them are hidden from the players."""
        return dict(settings), ()

    @abstractmethod
    def move_help(self, game: Game) -> str: ...

    @abstractmethod
    def sides(self, game: Game) -> Sequence[str]:
        """In the order of play."""

    def most_decisions(self, game: Game) -> int | None:
        """How many times a whole game can need the backend, where the rules bound that."""
        return None

    @abstractmethod
    def view(self, game: Game, *, hidden: Sequence[str]) -> View: ...

    @abstractmethod
    def spelt(self, game: Game) -> str:
        """The last move of a legal history in its usual spelling. Raises Illegal if a player may not enter it."""

    @abstractmethod
    def is_undecided(self, game: Game) -> bool:
        """Whether the history has an outcome that only a shot can give."""

    @abstractmethod
    def record(self, game: Game, part: Part, shot: int) -> Game:
        """The game with its open outcomes as one possible shot of `part` read them."""

    def validate_strategy(self, game: Game, strategy: str) -> str | None:
        """Why the computer cannot play this game that way."""
        return None

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        raise NotImplementedError("this game has no strategies")

    def public(self, game: Game, *, hidden: Sequence[str]) -> Game:
        """The game as it may be written down while it is still being played."""
        return replace(game, settings={key: HIDDEN if key in hidden else value for key, value in game.settings.items()})

"""What a rule set must provide to be played live."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, ClassVar, NamedTuple

from qhw.games.pictures import Picture
from qhw.program.parts import Game, Part


class View(NamedTuple):
    """The game as every player may see it."""

    picture: Picture
    lines: Sequence[str]
    side: str | None  # to move; None once the game is over


class Host(ABC):
    """A live game is an ordinary history, in which each outcome is recorded as soon as a shot has decided it."""

    move_help: ClassVar[str]
    has_computer: ClassVar[bool] = True
    can_play_blind: ClassVar[bool] = False

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        """A new game's keys, from those that the user set, and which of them are hidden from the players."""
        return dict(settings), ()

    @abstractmethod
    def sides(self, game: Game) -> Sequence[str]: ...

    @abstractmethod
    def most_decisions(self, game: Game) -> int | None:
        """How many times a whole game can need the backend, where the rules bound that."""

    @abstractmethod
    def view(self, game: Game, *, hidden: Sequence[str]) -> View: ...

    @abstractmethod
    def play(self, game: Game, move: str) -> Game:
        """The game with one more move, in its usual spelling and with its outcome open. Raises Illegal."""

    @abstractmethod
    def is_undecided(self, game: Game) -> bool:
        """Whether the history has an outcome that only a shot can give."""

    @abstractmethod
    def record(self, game: Game, part: Part, shot: int) -> Game:
        """The game with its open outcomes as one possible shot of `part` read them."""

    def computer_move(self, game: Game, rng: Random) -> str:
        raise NotImplementedError

    def public(self, game: Game, *, hidden: Sequence[str]) -> Game:
        """The game as it may be written down while it is still being played."""
        return replace(game, settings={k: "hidden" if k in hidden else v for k, v in game.settings.items()})

    def whisper(self, game: Game) -> str:
        """What only the player who made the last move learns."""
        return ""

"""What a rule set must provide to be played live."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import Any, ClassVar, NamedTuple

from qhw.games.labels import resigned_of
from qhw.games.pictures import Picture
from qhw.games.rules import UNFINISHED, Options, Rules
from qhw.games.states import State, name_groups, observer_of
from qhw.program.ops import Op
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

    A live game is an ordinary history, in which each outcome is recorded as soon as a shot has decided it. `hidden`
    names the keys of the game that the players may not know, and a method that takes it must not give them away.

    The methods that are not abstract suit a game with a Clifford circuit, no secrets and no computer player.
    """

    strategies: ClassVar[tuple[str, ...]] = ()  # of the computer; the first is its default
    seats_computer: ClassVar[bool] = True  # whether the computer takes a side without being asked
    either_side_opens: ClassVar[bool] = False  # by the key `first`
    can_play_blind: ClassVar[bool] = False
    is_slow: ClassVar[bool] = False  # whether a move, or the computer's, can take a second with the usual keys
    live_keys: ClassVar[Mapping[str, Any]] = {}  # what every live game sets, whatever the user asked for
    ending_keys: ClassVar[tuple[str, ...]] = ()  # those that record how the closing readout fell
    secret_keys: ClassVar[tuple[str, ...]] = ()  # hidden from a seat even where the user wrote them down
    secrets_help: ClassVar[str] = ""  # a paragraph for a game with secrets, if the rules' own help has none
    offers: ClassVar[tuple[str, ...]] = ()  # moves that need the other side's consent
    move_pattern: ClassVar[str] = "(?!)"  # matches the start of a move, to find the moves that a message quotes

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    # Setting up

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Complete the keys that the user set, drawing what is random. Also return the names of the hidden keys."""
        return dict(settings), ()

    def with_live_keys(self, game: Game) -> Game:
        """Return the game as it is played live. One that records its ending is over, and keeps the keys for that."""
        if any(game.settings.get(key) for key in self.ending_keys):
            return game
        return replace(game, settings={**game.settings, **self.live_keys})

    @abstractmethod
    def sides(self, game: Game) -> Sequence[str]:
        """Name the sides, in the order of play."""

    def most_decisions(self, game: Game) -> int | None:
        """Return how many times a whole game can need the backend, or None if the rules set no bound."""
        return None

    def likely_decisions(self, game: Game) -> range | None:
        """Where there is no bound, return how many nine in ten games between computers need, if that can be told."""
        return None

    # Moves and their outcomes

    @abstractmethod
    def spell_last_move(self, game: Game) -> str:
        """Return the last move in its usual spelling. Raises Illegal if a player may not enter it."""

    @abstractmethod
    def _is_undecided(self, game: Game) -> bool:
        """Whether the history has an outcome that only a shot can give."""

    @abstractmethod
    def record(self, game: Game, part: Part, shot: int) -> Game:
        """Return the game with its open outcomes filled in from one possible shot of `part`."""

    def before_last_move(self, game: Game) -> Game:
        """Return the game as it stood one move ago."""
        settings = {key: value for key, value in game.settings.items() if key not in self.ending_keys}
        return replace(game, settings=settings, moves=game.moves[:-1])

    def last_move_tells(self, game: Game, *, hidden: Sequence[str]) -> bool:
        """Whether the last move may have shown the players an outcome or a secret, which an undo cannot take back."""
        return "=" in game.moves[-1] or any(key in game.settings for key in self.ending_keys)

    # The position

    def last_side_left(self, game: Game) -> str | None:
        """Name the side that has won because all the others resigned."""
        left = [side for side in self.sides(game) if side not in resigned_of(game)] if resigned_of(game) else []
        return left[0] if len(left) == 1 else None

    def is_undecided(self, game: Game) -> bool:
        return not self.last_side_left(game) and self._is_undecided(game)

    def to_move(self, game: Game) -> str | None:
        return None if self.last_side_left(game) else self._to_move(game)

    def verdict(self, game: Game) -> str:
        return self.last_side_left(game) or self._verdict(game)

    def view(self, game: Game, *, hidden: Sequence[str], aids: bool = True) -> View:
        view = self._view(game, hidden=hidden, aids=aids)
        if winner := self.last_side_left(game):
            return View(view.picture, [f"{resigned_of(game)[-1].title()} resigned, so {winner} wins."], None)
        return view

    @abstractmethod
    def _view(self, game: Game, *, hidden: Sequence[str], aids: bool = True) -> View:
        """Describe the position. The `aids` are the groups and the odds, which a player could work out from memory."""

    def _to_move(self, game: Game) -> str | None:
        """Name the side whose turn it is, or return None if no move is left."""
        return self._view(game, hidden=(), aids=False).side

    def board(self, game: Game) -> str:
        """Write the likeliest board as `exact` does."""
        boards = self.rules.exact([self.part(game)]).boards or {"": Fraction(1)}
        return max(boards, key=boards.__getitem__)

    def _verdict(self, game: Game) -> str:
        """Return the verdict, which is "unfinished" until the last outcome has been decided."""
        verdicts = self.rules.exact([self.part(game)]).verdicts or {}
        return next(iter(verdicts)) if len(verdicts) == 1 else UNFINISHED

    def odds(self, game: Game, *, hidden: Sequence[str]) -> Mapping[str, Fraction] | None:
        """Return each verdict's probability if all were read now, or None if that is secret or too large to compute."""
        verdicts = self.rules.exact([self.part(game)]).verdicts
        return self.rules.in_order(verdicts) if verdicts else None

    def state(self, game: Game, *, hidden: Sequence[str]) -> State:
        """Return the quantum state, as far as the players may know it."""
        part = self.part(game)
        return State(name_groups(observer_of(part, part.ops).groups(), part.wires))

    def circuit(self, game: Game, *, hidden: Sequence[str]) -> tuple[Sequence[Op], Sequence[str]]:
        """Return the circuit so far, and the names of its wires. A gate whose name ends in "?" stands for a secret."""
        part = self.part(game)
        return part.ops, part.wires

    def part(self, game: Game) -> Part:
        """Compile the game as it stands, with its corrections as gates."""
        return self.rules.compile(game, Options(feed_forward=True)).parts[0]

    # Words for a learner

    @abstractmethod
    def move_help(self, game: Game) -> str:
        """Explain in a line how moves are written. It has letters in place of squares, and so names no move."""

    def rules_help(self, game: Game) -> list[str]:
        """Explain the rules of this very game, in a few short paragraphs."""
        return [self.rules.__doc__ or self.rules.name]

    def explain_last_move(self, game: Game, *, hidden: Sequence[str]) -> str:
        """Say in a sentence what the last move did."""
        return f"The last move was {game.moves[-1]}."

    # The computer

    def validate_strategy(self, game: Game, strategy: str) -> str | None:
        """Return the reason why the computer cannot use this strategy in this game, or None if it can."""
        return None

    def hint_strategy(self, game: Game) -> str | None:
        """Name the best strategy for this game, or return None if there are none."""
        return next(iter(self.strategies), None)

    def computer_move(self, game: Game, strategy: str, rng: Random) -> str:
        """Choose a move for the side whose turn it is."""
        raise NotImplementedError("this game has no strategies")

    def computer_accepts(self, game: Game, offer: str) -> bool:
        """Whether the computer agrees to one of the `offers`, made by the side whose turn it is."""
        return False

    def idle_move(self, game: Game, rng: Random) -> str:
        """Pick a legal move without judging it, as an example, or as a hint in a game that has no strategies."""
        return rng.choice([move for move in self.rules.legal_moves(game) if move not in self.offers])

    # Secrets

    def public(self, game: Game, *, hidden: Sequence[str]) -> Game:
        """Return the game with its secrets masked, as it may be written down while it is still being played."""
        return replace(game, settings={key: HIDDEN if key in hidden else value for key, value in game.settings.items()})

    def disguise(self, game: Game, *, hidden: Sequence[str], seat: str | None) -> Game:
        """Return a legal game that `seat`, or an onlooker, cannot tell from this one, and that holds no secret.

        Each hidden key gets a stand-in value, which is chosen from what the seat has seen and from nothing else. So
        whatever is worked out from the result is safe to show.
        """
        return game

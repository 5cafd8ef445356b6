"""The games of a match or a tournament. Each plays on by itself until it needs an outcome decided."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from qhw._util.text import quoted
from qhw.games.history import History
from qhw.games.position import Illegal, Position
from qhw.live.moves import add_move
from qhw.live.needs import DecidedMove
from qhw.live.own_strategy import OwnStrategy, StrategyFailed
from qhw.live.view import GameView
from qhw.program.parts import Game

COLOURS = ("white", "black")
"""The two seats, in every rule set. White has the side that usually opens."""

Player = str | OwnStrategy
"""A text names one of the computer's strategies."""


class Forfeit(NamedTuple):
    """A game that was lost for want of a legal move."""

    game: int  # its number, as in its file's name
    colour: str
    strategy: str
    move: int  # the number of the move that was due
    reason: str


@dataclass(frozen=True)
class Setting:
    """What all the games of a match or a tournament have in common."""

    sample: History  # one of them, as it was dealt
    colour_of: Mapping[str, str]  # for each of the rules' own sides
    max_moves: int
    seed: int


class ContestGame(ABC):
    """A game in a match. `winner` is a colour or "draw" once it has ended, and until then it is playing or waiting."""

    def __init__(self, setting: Setting, number: int, start: History, players: tuple[Player, Player]) -> None:
        self.setting, self.number, self.start, self.game = setting, number, start, start.game
        self.players = dict(zip(COLOURS, players, strict=True))
        self.is_waiting = False  # for the open outcome of `game`
        self.winner: str | None = None
        self.forfeit: Forfeit | None = None
        self.was_stopped = False  # by the limit on moves, which makes a draw
        self.banked: list[DecidedMove] = []

    def strategy(self, colour: str) -> str:
        player = self.players[colour]
        return player if isinstance(player, str) else player.name

    def record(self, decided: Game) -> None:
        self.game, self.is_waiting = replace(self.game, settings=decided.settings, moves=decided.moves), False

    @abstractmethod
    def play_on(self, rng: Random, notes: dict[str, Any]) -> None:
        """Play until the game is waiting or has ended.

        A game whose moves may not repeat adds them to the round's `notes`. If they are there already, it follows them.
        """

    def _stop(self) -> None:
        self.winner, self.was_stopped = "draw", True


def new_contest_game(setting: Setting, number: int, start: History, white: Player, black: Player) -> ContestGame:
    is_replayed = isinstance(white, str) and isinstance(black, str) and start.rules.replays_strategies(start.position)
    return (_ReplayedGame if is_replayed else _NotedGame)(setting, number, start, (white, black))


class _ReplayedGame(ContestGame):
    """A game between quick strategies that are sure to repeat their moves. It follows the bare position."""

    @cached_property
    def position(self) -> Position:
        return self.start.position

    def record(self, decided: Game) -> None:
        super().record(decided)
        self._follow(decided.moves[-1])

    def play_on(self, rng: Random, notes: dict[str, Any]) -> None:
        while not (self.is_waiting or self.winner):
            if verdict := self.position.verdict():
                self.winner = self.setting.colour_of.get(verdict, "draw")
            elif len(self.game.moves) >= self.setting.max_moves:
                self._stop()
            else:
                strategy = self.strategy(self.setting.colour_of[self.position.to_move()])
                move = self.start.rules.strategies[strategy](self.position, rng)
                self.game = replace(self.game, moves=(*self.game.moves, move))
                self._follow(move)

    def _follow(self, move: str) -> None:
        entry = self.position.read(move, qubits=len(self.start.qubits))
        self.is_waiting = entry.outcome is None
        if not self.is_waiting:
            self.position = self.position.after(entry.move, entry.outcome)


class _NotedGame(ContestGame):
    """A game between any strategies, whose moves are noted so that they need not repeat."""

    def play_on(self, rng: Random, notes: dict[str, Any]) -> None:
        if self.is_waiting or self.winner:
            return
        if note := notes.get(str(self.number)):
            self.game = replace(self.game, moves=(*self.game.moves, *note["moves"]))
            self.is_waiting, self.winner, self.was_stopped = note["waiting"], note["winner"], note["stopped"]
            self.forfeit = Forfeit(*note["forfeit"]) if note["forfeit"] else None
            return
        earlier = len(self.game.moves)
        while not (self.is_waiting or self.winner):
            self._take_turn()
        notes[str(self.number)] = {
            "moves": self.game.moves[earlier:],
            "waiting": self.is_waiting,
            "winner": self.winner,
            "stopped": self.was_stopped,
            "forfeit": self.forfeit,
        }

    def _take_turn(self) -> None:
        history = History.of(self.start.rules, self.game, self.start.hidden)
        side = history.to_move
        if side is None:
            self.winner = self.setting.colour_of.get(history.verdict, "draw")
            return
        if len(self.game.moves) >= self.setting.max_moves:
            self._stop()
            return
        colour, due = self.setting.colour_of[side], len(self.game.moves) + 1
        seed = f"{self.setting.seed} game {self.number} move {due}"
        try:
            history = play_turn(history, self.players[colour], seed=seed)
        except StrategyFailed as failure:
            self.forfeit = Forfeit(self.number, colour, self.strategy(colour), due, str(failure))
            self.winner = COLOURS[1 - COLOURS.index(colour)]
        else:
            self.game, self.is_waiting = history.game, history.is_undecided


def play_turn(history: History, player: Player, *, seed: str) -> History:
    """Return the history after the player's move. Raises StrategyFailed if it gives none, or an illegal one."""
    if isinstance(player, str):
        move = history.rules.computer_move(history, player, Random(seed))
    else:
        move = player.choose(GameView(history.game, hidden=history.hidden, seat=history.to_move), seed)
    try:
        return add_move(history, move)
    except Illegal as fault:
        raise StrategyFailed(f"played {quoted(move)}, which is not legal: {fault.reason}") from None

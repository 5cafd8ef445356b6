"""One game between two strategies, which plays on by itself until it needs an outcome decided."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from qhw._util.text import quoted
from qhw.games import host_named
from qhw.games.grid.board_key import PLAYING
from qhw.games.grid.notation import Move
from qhw.games.q3t.history import History, read_history
from qhw.games.q3t.positions import Position
from qhw.games.q3t.rules import RULES as Q3T
from qhw.games.q3t.strategies import STRATEGIES
from qhw.games.rules import Illegal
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

    sample: Game  # one of them, as it was dealt
    colour_of: Mapping[str, str]  # for each of the rules' own sides
    max_moves: int
    seed: int

    @cached_property
    def q3t_without_h(self) -> History | None:
        history = read_history(self.sample) if self.sample.rules == Q3T.name else None
        return history if history and not history.keys.hadamard else None


class Board(ABC):
    """A game in a match. `winner` is a colour or "draw" once it has ended, and until then it is playing or waiting."""

    def __init__(self, setting: Setting, number: int, game: Game, players: tuple[Player, Player]) -> None:
        self.setting, self.number, self.game = setting, number, game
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

        A board whose moves may not repeat adds them to the round's `notes`. If they are there already, it follows them.
        """

    def _stop(self) -> None:
        self.winner, self.was_stopped = "draw", True


def new_board(setting: Setting, number: int, game: Game, hidden: tuple[str, ...], *players: Player) -> Board:
    white, black = players
    if setting.q3t_without_h and isinstance(white, str) and isinstance(black, str):
        return _PositionBoard(setting, number, game, (white, black), setting.q3t_without_h)
    return _HostedBoard(setting, number, game, (white, black), hidden)


class _PositionBoard(Board):
    """Q3T between the computer's strategies. It follows the position move by move, and compiles nothing."""

    def __init__(self, setting: Setting, number: int, game: Game, players: tuple[str, str], start: History) -> None:
        super().__init__(setting, number, game, players)
        self._notation = start.notation
        self._position = Position.start(first=COLOURS.index(start.keys.first), size=start.keys.size, line=start.line)

    def record(self, decided: Game) -> None:
        super().record(decided)
        self._position = self._position.after(self._notation.moves(decided.moves[-1:]))

    def play_on(self, rng: Random, notes: dict[str, Any]) -> None:
        while not (self.is_waiting or self.winner):
            if self._position.verdict != PLAYING:
                self.winner = Q3T.verdicts[self._position.verdict]
            elif len(self.game.moves) >= self.setting.max_moves:
                self._stop()
            else:
                self._play(STRATEGIES[self.strategy(COLOURS[self._position.side])](self._position, rng))

    def _play(self, move: Move) -> None:
        self.game = replace(self.game, moves=(*self.game.moves, self._notation.text(move)))
        if move.is_open:
            self.is_waiting = True
        else:
            self._position = self._position.after([move])


class _HostedBoard(Board):
    """A game of any rule set, between any strategies."""

    def __init__(
        self, setting: Setting, number: int, game: Game, players: tuple[Player, Player], hidden: tuple[str, ...]
    ) -> None:
        super().__init__(setting, number, game, players)
        self._host, self._hidden = host_named(game.rules), hidden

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
        side = self._host.to_move(self.game)
        if side is None:
            self.winner = self.setting.colour_of.get(self._host.verdict(self.game), "draw")
            return
        if len(self.game.moves) >= self.setting.max_moves:
            self._stop()
            return
        colour, due = self.setting.colour_of[side], len(self.game.moves) + 1
        seed = f"{self.setting.seed} game {self.number} move {due}"
        try:
            self.game = play_turn(self.game, self.players[colour], side=side, hidden=self._hidden, seed=seed)
        except StrategyFailed as failure:
            self.forfeit = Forfeit(self.number, colour, self.strategy(colour), due, str(failure))
            self.winner = COLOURS[1 - COLOURS.index(colour)]
        else:
            self.is_waiting = self._host.is_undecided(self.game)


def play_turn(game: Game, player: Player, *, side: str, hidden: tuple[str, ...], seed: str) -> Game:
    """Return the game after the player's move. Raises StrategyFailed if it gives none, or an illegal one."""
    if isinstance(player, str):
        move = host_named(game.rules).computer_move(game, player, Random(seed))
    else:
        move = player.choose(GameView(game, hidden=hidden, seat=side), seed)
    try:
        return add_move(game, move)
    except Illegal as fault:
        raise StrategyFailed(f"played {quoted(move)}, which is not legal: {fault.reason}") from None

"""A table is a live game with seats. It lives in the store alone, so any thread or process can act on it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import game_text
from qhw.games import history_of
from qhw.live.game import LiveGame
from qhw.live.needs import DecidedMove, Need, bank_comments
from qhw.program.parts import Game
from qhw.serve.refusals import Conflict
from qhw.serve.room import Room
from qhw.store.series import Series
from qhw.store.store import Store

Mode = Literal["computer", "shared", "invite", "replay"]
Result = Literal["agreed", "refused", "withdrawn", "lapsed"]
UNDO, HINTS, DRAW, REMATCH = "undo", "hints", "draw", "rematch"  # what can be proposed
_worker = threading.local()


@dataclass
class Seating:
    """What a table has beyond its game. It is stored in the game's state."""

    id: str
    number: int  # in its room. It picks the seed, so two tables with one number would have one deal
    mode: Mode
    heavy: bool  # whether a move can take long to compute
    creator_token: str
    watch_token: str
    seats: dict[str, list[str]]  # the sides that each token holds
    proposal: str | None = None  # what waits for consent: UNDO, HINTS, REMATCH, or the move that offers a draw
    agreed: list[str] = field(default_factory=list)  # the sides that want the proposal, its maker first
    hints_agreed: bool = False
    fruitless_runs: int = 0
    undecided_moves: dict[str, list[str]] = field(default_factory=dict)  # taken back for want of an outcome, by number
    upload: dict[str, Any] | None = None  # a file's own settings and moves
    note: str | None = None  # what everybody at the table should know of how it was made
    keys: dict[str, Any] | None = None  # as they were asked for, before any deal
    answer: dict[str, Any] | None = None  # what became of the last proposal, until the next move
    rematch_agreed: bool = False
    rematch: dict[str, Any] | None = None  # the next table's `id`, and its `tokens` by those of this one
    removed: bool = False  # by the host

    def awaited(self, computers: Sequence[str]) -> list[str]:
        """List the sides whose consent the proposal still needs. The computer plays for one that has resigned."""
        seated = (side for sides in self.seats.values() for side in sides)
        return [side for side in seated if self.proposal and side not in (*self.agreed, *computers)]

    def settle(self, result: Result, by: str | None = None) -> None:
        """Close the proposal, and note what became of it. With none open, forget the last one's answer."""
        kind, asked_by = self.proposal_kind, self.agreed[:1]
        self.answer = {"kind": kind, "asked_by": asked_by[0], "result": result, "by": by} if kind else None
        self.proposal, self.agreed = None, []

    @property
    def proposal_kind(self) -> str | None:
        return self.proposal if self.proposal in (None, UNDO, HINTS, REMATCH) else DRAW

    @property
    def allows_hints(self) -> bool:
        """Only players with links of their own have anybody to ask."""
        return self.hints_agreed or self.mode != "invite"


@dataclass(frozen=True)
class Snapshot:
    """A table between two actions. It holds the game's secrets and every token, so it is never sent as it is."""

    seating: Seating
    game: Game
    sides: tuple[str, ...]
    turn: str | None
    verdict: str | None  # None until the game is over
    secrets: tuple[str, ...]  # the keys that are still hidden
    need: Need | None
    computers: tuple[str, ...]
    strategy: str | None
    can_undo: bool
    outcomes: list[DecidedMove]

    @property
    def is_over(self) -> bool:
        return self.verdict is not None

    @property
    def computer_to_move(self) -> bool:
        return self.turn in self.computers

    @property
    def whole_game(self) -> Game:
        """The game to run as a whole. For an uploaded file it is the file's, and not the way that it fell here."""
        upload = self.seating.upload
        return replace(self.game, settings=upload["settings"], moves=tuple(upload["moves"])) if upload else self.game

    def file_text(self) -> str:
        """Write the game's file, as every player may see it."""
        game = self.whole_game if self.is_over else history_of(self.game, self.secrets).public()
        return game_text(game) + bank_comments(self.outcomes, discreet=bool(self.secrets))


def load_tables(room: Room) -> list[Snapshot]:
    """Return the room's tables as they were last saved."""
    with Store() as store:
        runner = Runner(store, Watcher())
        found = [
            take_snapshot(LiveGame(runner, each, None))
            for each in Series.starting_with(store, room.table_series_id(""))
        ]
    return sorted(found, key=lambda table: table.seating.number)


def load_table(room: Room, table_id: str) -> tuple[LiveGame, Seating]:
    """Load a table with the room's settings of today. Saving the game saves the seating too."""
    store = _own_store()
    series = Series.load(store, room.table_series_id(table_id))
    if series is None:
        raise Conflict("This table has been deleted from the store.")
    seating = Seating(**series.state["table"])
    series.state |= {"table": vars(seating), "bank": room.bank}
    series.config = room.settings | {"seed": series.config["seed"]}
    live = LiveGame(Runner(store, Watcher()), series, None)
    live.fruitless_runs = seating.fruitless_runs
    return live, seating


def _own_store() -> Store:
    """Each worker keeps its connection, since opening the store costs a tenth of a move."""
    if not hasattr(_worker, "store"):
        _worker.store = Store()
    store: Store = _worker.store
    return store


def take_snapshot(live: LiveGame) -> Snapshot:
    assert live.state.table
    seating, game, history = Seating(**live.state.table), live.game, live.history
    over = seating.mode == "replay" or history.is_over
    waiting = not over and live.awaits_backend()
    turn = None if over or waiting else history.to_move
    hidden = () if over else tuple(live.state.hidden)
    return Snapshot(
        seating=seating,
        game=game,
        sides=tuple(history.sides),
        turn=turn,
        verdict=history.verdict if over else None,
        secrets=hidden,
        need=live.need() if waiting else None,
        computers=tuple(live.state.computers),
        strategy=live.state.strategy,
        can_undo=bool(game.moves) and not (over and (live.state.hidden or history.last_side_left)),
        outcomes=live.outcomes,
    )

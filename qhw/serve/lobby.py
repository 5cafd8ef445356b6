"""The tables of a running server: who holds which seat, and what each table does next.

All of this runs on the event loop. Whatever computes or touches the store is handed to a worker.
"""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any

from qhw import limits
from qhw._util.timeouts import scaled
from qhw.errors import InputError, QhwError
from qhw.games.labels import resigned_of
from qhw.serve import actions, tables
from qhw.serve.dispatcher import Dispatcher
from qhw.serve.offers import describe_offers
from qhw.serve.positions import Json, describe_seat
from qhw.serve.problems import RETRY_SECONDS, Problem
from qhw.serve.refusals import Forbidden, TooMany
from qhw.serve.reports import Reports
from qhw.serve.room import Room, close_room, has_job_out
from qhw.serve.tables import Snapshot
from qhw.serve.workers import Worker, Workers

_LOG = logging.getLogger("qhw")
_COMPUTER_PAUSE_SECONDS = 1.5  # before each of its moves, so that the one before can be seen
_ABSENCE_SECONDS = 8  # after which a silent page counts as closed


class OpenTable:
    """A table's latest snapshot, and the means to wait for the next."""

    def __init__(self, snapshot: Snapshot, worker: Worker) -> None:
        self.id, self.snapshot, self.worker = snapshot.seating.id, snapshot, worker
        self.version = time.time_ns() // 1000  # so that a restarted server never repeats a version
        self.position_version = self.version  # that of the last change to the game itself
        self.problem: Problem | None = None  # why it cannot go on
        self.acting = asyncio.Lock()
        self.thinking = (
            asyncio.Lock()
        )  # held for a hint, a step or a rematch, so that one table cannot fill the workers
        self.moved_at = time.monotonic()
        self._pages: dict[str, tuple[list[str], float]] = {}  # the seats of each, and when it will count as closed
        self._changed = asyncio.Event()
        self._positions: dict[str | None, asyncio.Future[Json]] = {}

    @property
    def status(self) -> str:
        if self.snapshot.is_over:
            return "over"
        if self.problem:
            return "stopped"
        return "waiting" if self.snapshot.need else "playing"

    @property
    def can_undo(self) -> bool:
        """While a job is out, its shots must decide the move that it was sent for."""
        return self.snapshot.can_undo and self.status != "waiting"

    def seats_of(self, token: str) -> list[str]:
        """The sides that a token holds. If one resigns and the game goes on, the computer takes its seat."""
        resigned = () if self.snapshot.is_over else resigned_of(self.snapshot.game)
        return [side for side in self.snapshot.seating.seats.get(token, []) if side not in resigned]

    def viewpoint(self, seats: list[str]) -> str | None:
        """Whose secrets these seats may see. A shared screen shows what every player may see."""
        return seats[0] if len(seats) == 1 and self.snapshot.secrets else None

    def note_page(self, page: str, seats: list[str] | None) -> list[list[str]]:
        """Note that a page is open with these seats, or has closed for None. Return the seats of every open page."""
        now = time.monotonic()
        self._pages = {key: (held, until) for key, (held, until) in self._pages.items() if key != page and until > now}
        if seats is not None:
            self._pages[page] = seats, now + _ABSENCE_SECONDS
        return [held for held, _ in self._pages.values()]

    def update(self, snapshot: Snapshot, position: Json | None) -> None:
        has_moved = snapshot.game != self.snapshot.game
        self.snapshot = snapshot
        self.announce()
        if has_moved:
            self.position_version, self._positions, self.problem = self.version, {}, None
            self.moved_at = time.monotonic()
        if position:
            self._positions[None] = described = asyncio.Future[Json]()
            described.set_result(position)

    def stop(self, problem: Problem | None) -> None:
        if problem != self.problem:
            self.problem = problem
            self.announce()

    def announce(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait_for_change(self, after: int, seconds: float) -> None:
        if after == self.version:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), seconds)

    async def position(self, seats: list[str]) -> Json:
        """Describe the position once for all who see it alike."""
        seat = self.viewpoint(seats)
        task = self._positions.get(seat)
        if task is None or (task.done() and task.exception()):
            task = asyncio.create_task(self.worker.run(describe_seat, self.snapshot, seat))
            self._positions[seat] = task
        return await asyncio.shield(task)


class Lobby:
    """Holds a room's tables while its server runs."""

    def __init__(self, room: Room, workers: Workers, addresses: Sequence[str]) -> None:
        self.room, self.workers, self.addresses = room, workers, addresses
        self.on_hardware, self.backend = room.on_hardware, room.config.backend
        self.dispatcher = Dispatcher(room, on_change=self._announce, on_served=self._take_up)
        self.reports = Reports(room, self.dispatcher, workers.reports, self._announce)
        self.offers = describe_offers()
        self.tables: dict[str, OpenTable] = {}
        self._id_of_token: dict[str, str] = {}
        self._numbers: set[int] = set()  # of the tables, and of those that are being made
        self._removed: dict[int, list[str]] = {}  # the tokens of each table that the host has removed, by its number
        self._tasks: set[asyncio.Task[None]] = set()
        for snapshot in tables.load_tables(room):
            self._add(snapshot)

    def start(self) -> None:
        """Let every table go on where it was."""
        self._spawn(self.dispatcher.run())
        for worker in (*self.workers.lanes, self.workers.background):
            self._spawn(worker.run(_warm_up))
        for table in self.tables.values():
            if table.snapshot.need and has_job_out(self.room, table.snapshot.need):
                self.dispatcher.add(table.id, table.snapshot.need)  # it is paid for, whatever the backend is now
            self._spawn(self._carry_on(table))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for part in (self.reports, self.workers, self.dispatcher):
            part.close()
        if not any(table.snapshot.need for table in self.tables.values()):
            close_room(self.room)

    def knows(self, token: str) -> bool:
        return token in self._id_of_token or token == self.room.host_token

    def admit(self, table_id: str, token: str) -> tuple[OpenTable, list[str]]:
        """Return a table and the sides that the token holds there. The host may watch any table."""
        table = self.tables.get(table_id)
        if table is None or not (token == self.room.host_token or self._id_of_token.get(token) == table_id):
            if any(token in tokens for tokens in self._removed.values()):
                raise Forbidden("The host has removed this table.")
            raise Forbidden("This link does not open that table. Check that it is whole, with the part after the #.")
        return table, table.seats_of(token)

    async def create(self, make: Callable[..., Snapshot], *arguments: object, heavy: bool) -> OpenTable:
        """Add the table that `make` stores."""
        if len(self._numbers) >= limits.TABLES:
            raise TooMany(f"This room is full: it holds {limits.TABLES} tables at most. The host can open another.")
        number = max([*self._numbers, *self._removed], default=0) + 1
        self._numbers.add(number)
        try:
            snapshot = await self.workers.for_table(number, heavy=heavy).run(make, self.room, number, *arguments)
        except InputError:  # after any other failure the table may be in the store, so its number stays taken
            self._numbers.remove(number)
            raise
        table = self._add(snapshot)
        self._spawn(self._carry_on(table))
        return table

    async def act(
        self,
        table: OpenTable,
        action: Callable[..., Snapshot],
        *arguments: object,
        check: Callable[[OpenTable], None] | None = None,
    ) -> None:
        """Carry out a player's action. `check` may refuse it, once nothing else is acting at the table."""
        async with table.acting:
            if check:
                check(table)
            try:
                await self._update(table, action, *arguments)
            except InputError:
                raise
            except Exception:  # the move may have been saved before the failure
                self._take_up(table.id)
                raise
        self._spawn(self._carry_on(table))

    async def remove(self, table: OpenTable) -> None:
        """Close a table's links. Its game stays in the store, and its reports keep theirs."""
        async with table.acting:
            if table.id in self.tables:
                self._add(await table.worker.run(actions.remove, self.room, table.id))
                self.dispatcher.drop(table.id)
                table.announce()

    def take_up_stopped_tables(self) -> None:
        for table in self.tables.values():
            if table.problem and table.id not in self.dispatcher.waiting:
                self._take_up(table.id)

    def _take_up(self, table_id: str) -> None:
        """Go on from what the store holds, which may be ahead of the table's snapshot."""
        if table := self.tables.get(table_id):
            table.stop(None)
            self._spawn(self._carry_on(table, reload=True))

    async def _carry_on(self, table: OpenTable, *, reload: bool = False) -> None:
        """Record outcomes and make the computer's moves, until the table waits for a person or for a device."""
        while pause := await self._advance(table, reload=reload):
            reload = False
            await asyncio.sleep(pause)  # during which a player may act

    async def _advance(self, table: OpenTable, *, reload: bool) -> float:
        """Take the steps that are due. Return the seconds until the computer's next move, or 0 if it has none."""
        async with table.acting:
            is_with_dispatcher = table.id in self.dispatcher.waiting and not self.on_hardware
            if table.problem or is_with_dispatcher or table.id not in self.tables:
                return 0
            try:
                while reload or table.snapshot.computer_to_move or (table.snapshot.need and not self.on_hardware):
                    pause = table.moved_at + _COMPUTER_PAUSE_SECONDS - time.monotonic()
                    if table.snapshot.computer_to_move and pause > 0 and not reload:
                        return pause
                    await self._update(table, actions.advance)
                    reload = False
            except Exception as error:
                if not isinstance(error, QhwError):
                    _LOG.exception("a table has failed")
                self._stop(table, problem := Problem.of_error(error))
                if problem.may_pass:  # a simulator may need a device's calibration
                    asyncio.get_running_loop().call_later(scaled(RETRY_SECONDS), self._take_up, table.id)
                return 0
            if table.snapshot.need:
                self.dispatcher.add(table.id, table.snapshot.need)
                self._stop(table, self.dispatcher.problem_of(table.id))
            return 0

    async def _update(self, table: OpenTable, action: Callable[..., Snapshot], *arguments: object) -> None:
        table.update(*await table.worker.run(_act_and_describe, action, self.room, table.id, *arguments))
        if self.dispatcher.waiting.get(table.id) != table.snapshot.need:
            self.dispatcher.drop(table.id)

    def _announce(self, table_ids: Iterable[str]) -> None:
        for table in filter(None, map(self.tables.get, table_ids)):
            if table.id in self.dispatcher.waiting:
                self._stop(table, self.dispatcher.problem_of(table.id))
            table.announce()

    def _stop(self, table: OpenTable, problem: Problem | None) -> None:
        if problem and all(each.problem != problem for each in self.tables.values()):
            _LOG.warning("a table has stopped. %s %s", problem.message, problem.advice)
        table.stop(problem)

    def _add(self, snapshot: Snapshot) -> OpenTable:
        """Seat a table as it is stored. Of one that is removed, only the number is kept, so that no deal repeats."""
        seating, tokens = snapshot.seating, [*snapshot.seating.seats, snapshot.seating.watch_token]
        table = OpenTable(snapshot, self.workers.for_table(seating.number, heavy=seating.heavy))
        if seating.removed:
            self._removed[seating.number] = tokens
            self._numbers.discard(seating.number)
            self.tables.pop(seating.id, None)
        else:
            self.tables[seating.id] = table
            self._numbers.add(seating.number)
            self._id_of_token |= dict.fromkeys(tokens, seating.id)
        return table

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the event loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)


def _warm_up() -> None:
    """Have a new worker load what it will need, so that the first table does not wait for that."""
    describe_offers()
    gc.freeze()  # so that no later collection walks all the modules again


def _act_and_describe(action: Callable[..., Snapshot], *arguments: object) -> tuple[Snapshot, Json | None]:
    """Where all the seats see one position, a page is about to ask for it, and this saves a trip to the worker."""
    snapshot, position = action(*arguments), None
    if not (snapshot.secrets or snapshot.need):
        with suppress(Exception):  # the action stands, and the page that asks will hear of this failure
            position = describe_seat(snapshot, None)
    return snapshot, position

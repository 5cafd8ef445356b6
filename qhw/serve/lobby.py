"""The tables of a running server: who holds which seat, who is told of a change, and the loop that decides outcomes.

All of this runs on the event loop. Whatever computes or touches the store is handed to a worker.
"""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from qhw import limits
from qhw._util.timeouts import scaled
from qhw.errors import InputError, QhwError
from qhw.serve import tables, views
from qhw.serve.refusals import Conflict, Forbidden, TooMany
from qhw.serve.reports import Reports
from qhw.serve.room import Room, close_room
from qhw.serve.tables import Snapshot
from qhw.serve.treasurer import Treasurer
from qhw.serve.views import Json
from qhw.serve.workers import Processes, Thread

_LOG = logging.getLogger("qhw")
_HEAVY_PROCESSES = 4
_GATHER_SECONDS = 2
_RETRY_SECONDS = 30
# The cause of a failure can name the host's account and files, so players get only these.
_OUT_OF_BUDGET = "The QPU budget does not cover this outcome. The game is saved, and the host can let it go on."
_TOO_LARGE = "The backend cannot decide this position. The game is saved, and the host's page says why."
_FAILED = "The backend has failed. The game is saved, and the host's page says what is wrong."


class Table:
    """A table's latest snapshot, and the means to wait for the next."""

    def __init__(self, snapshot: Snapshot, worker: Thread | Processes) -> None:
        self.id, self.snapshot, self.worker = snapshot.seating.id, snapshot, worker
        self.version = time.time_ns() // 1000  # so that a restarted server never repeats a version
        self.position_version = self.version  # that of the last change to the game itself
        self.queued = False  # for the room's decider
        self.stopped: str | None = None  # why it cannot go on
        self.acting = asyncio.Lock()
        self.thinking = asyncio.Lock()  # held for a hint or a step, so that one table cannot fill the workers
        self._changed = asyncio.Event()
        self._positions: dict[str | None, asyncio.Task[Json]] = {}

    @property
    def status(self) -> str:
        if self.snapshot.is_over:
            return "over"
        if self.stopped:
            return "stopped"
        return "waiting" if self.snapshot.need else "playing"

    def update(self, snapshot: Snapshot) -> None:
        has_moved = snapshot.game != self.snapshot.game
        self.snapshot, self.stopped = snapshot, None
        self.announce()
        if has_moved:
            self.position_version, self._positions = self.version, {}

    def stop(self, reason: str | None) -> None:
        if reason != self.stopped:
            self.stopped = reason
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
        """Describe the position once for all who see it alike. A shared screen shows what every player may see."""
        seat = seats[0] if len(seats) == 1 and self.snapshot.secrets else None
        task = self._positions.get(seat)
        if task is None or (task.done() and task.exception()):
            task = asyncio.create_task(self.worker.run(views.describe_seat, self.snapshot, seat))
            self._positions[seat] = task
        return await asyncio.shield(task)


class Lobby:
    """Holds a room's tables while its server runs."""

    def __init__(self, room: Room) -> None:
        self.room, self.on_hardware = room, room.on_hardware
        self.job: Json = {"job": None, "queue": None}  # the one that tables are waiting for
        self.problem: str | None = None  # why the decider has stopped, for the host
        self.processes, self._thread, self._spending_thread = Processes(_HEAVY_PROCESSES), Thread(), Thread()
        self._treasurer = Treasurer(room, self._hear_of_job)
        self.reports = Reports(room, self._treasurer, self._spending_thread)
        self.tables: dict[str, Table] = {}
        self._table_of_token: dict[str, Table] = {}
        for snapshot in tables.load_tables(room):
            self._add(snapshot)
        last_number = max((table.snapshot.seating.number for table in self.tables.values()), default=0)
        self._numbers = itertools.count(last_number + 1)
        self._being_made = 0
        self._served: list[Table] = []  # by the job that is out
        self._has_needs = asyncio.Event()
        self._retry_failed = False
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        """Let every table go on where it was."""
        self._loop = asyncio.get_running_loop()
        self._spawn(self._decide_for_ever())
        for table in self.tables.values():
            self._spawn(self._carry_on(table))

    def close(self) -> None:
        self._treasurer.closing = True
        for task in self._tasks:
            task.cancel()
        for part in (self.reports, self.processes, self._thread, self._spending_thread):
            part.close()
        if not any(table.snapshot.need for table in self.tables.values()):
            close_room(self.room)

    def knows(self, token: str) -> bool:
        return token in self._table_of_token or token == self.room.host_token

    def admit(self, table_id: str, token: str) -> tuple[Table, list[str]]:
        """Return a table and the sides that the token holds there. The host may watch any table."""
        table = self.tables.get(table_id) if token == self.room.host_token else self._table_of_token.get(token)
        if table is None or table.id != table_id:
            raise Forbidden("This link does not open that table.")
        return table, table.snapshot.seating.seats.get(token, [])

    async def create(self, make: Callable[..., Snapshot], *arguments: object, heavy: bool) -> Table:
        """Add the table that `make` stores."""
        if len(self.tables) + self._being_made >= limits.TABLES:
            raise TooMany(f"This room is full: it holds {limits.TABLES} tables at most.")
        self._being_made += 1
        try:
            worker = self.processes if heavy else self._thread
            table = self._add(await worker.run(make, self.room, next(self._numbers), *arguments))
        finally:
            self._being_made -= 1
        self._spawn(self._carry_on(table))
        return table

    async def act(
        self, table: Table, action: Callable[..., Snapshot], *arguments: object, version: int | None = None
    ) -> None:
        """Carry out a player's action. With a `version`, refuse it if the game has moved on since."""
        async with table.acting:
            if version is not None and not table.position_version <= version <= table.version:
                raise Conflict("The game has moved on since you last saw it.")
            try:
                table.update(await table.worker.run(action, self.room, table.id, *arguments))
            except InputError:
                raise
            except Exception:  # the move may have been saved before the failure
                self._spawn(self._carry_on(table, reload=True))
                raise
        if not table.snapshot.is_over:
            self.reports.forget(table.id)
        self._spawn(self._carry_on(table))

    def retry(self) -> None:
        """Try every stopped table again, and send the jobs that failed once more."""
        self._retry_failed = True
        for table in self.tables.values():
            if table.stopped:
                table.stop(None)
                self._spawn(self._carry_on(table, reload=True))
        self._has_needs.set()

    def job_of(self, table: Table) -> Json:
        return self.job if table in self._served else {"job": None, "queue": None}

    async def _carry_on(self, table: Table, *, reload: bool = False) -> None:
        """Record outcomes and make the computer's moves, until the table waits for a person or for the decider."""
        async with table.acting:
            try:
                while True:
                    if reload or table.snapshot.computer_to_move:
                        action, reload = tables.advance, False
                    elif table.snapshot.need and table.snapshot.seating.heavy and not self.on_hardware:
                        action = tables.simulate_outcome  # sharing saves nothing here, and would hold the others up
                    else:
                        break
                    table.update(await table.worker.run(action, self.room, table.id))
            except Exception as error:
                self._report_problem(error)
                table.stop(_TOO_LARGE if isinstance(error, InputError) else _FAILED)
                return
            if table.snapshot.need:
                table.queued = True
                self._has_needs.set()

    async def _decide_for_ever(self) -> None:
        """Put all that the tables are waiting for into one job, and what they need meanwhile into the next."""
        while True:
            await self._has_needs.wait()
            await self._gather_needs()
            self._has_needs.clear()
            needs = {each.id: each.snapshot.need for each in self.tables.values() if each.queued and each.snapshot.need}
            retry_failed, self._retry_failed = self._retry_failed, False
            self._served = [self.tables[table_id] for table_id in needs]
            try:
                refused = await self._spending_thread.run(self._treasurer.decide, needs, retry_failed)
            except Exception as error:
                self._report_problem(error)
                for table in self._served:
                    table.stop(_OUT_OF_BUDGET if isinstance(error, InputError) else _FAILED)
                self._loop.call_later(_RETRY_SECONDS, self._has_needs.set)  # asking again sends no job twice
            else:
                if not any(table.stopped and not table.queued for table in self.tables.values()):
                    self.problem = None
                for table in self._served:
                    table.queued = False
                    if table.id in refused:
                        table.stop(refused[table.id])
                    else:
                        self._spawn(self._carry_on(table, reload=True))
            self._served, self.job = [], {"job": None, "queue": None}

    async def _gather_needs(self) -> None:
        """Pause before a job is sent to a device, so that tables which move together share it."""
        if self.on_hardware:
            await asyncio.sleep(scaled(_GATHER_SECONDS))

    def _hear_of_job(self, job: Json) -> None:
        """This alone is called from another thread."""

        def pass_on() -> None:
            if job != self.job:
                self.job = job
                for table in self._served:
                    table.announce()

        self._loop.call_soon_threadsafe(pass_on)

    def _report_problem(self, error: Exception) -> None:
        if str(error) != self.problem:
            self.problem = str(error)
            _LOG.warning("a table has stopped: %s", error, exc_info=not isinstance(error, QhwError))

    def _add(self, snapshot: Snapshot) -> Table:
        seating = snapshot.seating
        table = self.tables[seating.id] = Table(snapshot, self.processes if seating.heavy else self._thread)
        self._table_of_token |= dict.fromkeys([*seating.seats, seating.watch_token], table)
        return table

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the event loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)

"""The tables of a running server: who holds which seat, and what each table does next.

All of this runs on the event loop. Whatever computes or touches the store is handed to a worker.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from qhw import limits
from qhw.errors import InputError, QhwError
from qhw.serve import actions, tables, views
from qhw.serve.dispatcher import Dispatcher
from qhw.serve.open_table import Table
from qhw.serve.refusals import Forbidden, TooMany
from qhw.serve.reports import Reports
from qhw.serve.room import Room, close_room, has_job_out
from qhw.serve.tables import Snapshot
from qhw.serve.treasurer import FAILED, Stop
from qhw.serve.workers import Workers

_LOG = logging.getLogger("qhw")
_TOO_LARGE = "The backend cannot decide this position. The game is saved, and the host's page says why."


class Lobby:
    """Holds a room's tables while its server runs."""

    def __init__(self, room: Room, workers: Workers, addresses: Sequence[str]) -> None:
        self.room, self.workers, self.addresses = room, workers, addresses
        self.on_hardware, self.backend = room.on_hardware, room.config.backend
        self.dispatcher = Dispatcher(room, on_decided=self._take_up, on_stopped=self._stop)
        self.reports = Reports(room, self.dispatcher, workers.reports)
        self.tables: dict[str, Table] = {}
        self._table_of_token: dict[str, Table] = {}
        self._numbers: set[int] = set()  # of the tables, and of those that are being made
        self._problem: str | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        for snapshot in tables.load_tables(room):
            self._add(snapshot)

    @property
    def problem(self) -> str | None:
        """Why tables have stopped, in words for the host alone."""
        return self._problem if any(table.stopped for table in self.tables.values()) else None

    def start(self) -> None:
        """Let every table go on where it was."""
        self._spawn(self.dispatcher.run())
        for worker in (*self.workers.lanes, self.workers.background):
            self._spawn(worker.run(views.warm_up))
        for table in self.tables.values():
            if table.snapshot.need and has_job_out(self.room, table.snapshot.need):
                self.dispatcher.add(table)  # even if the room is now on a simulator, for that job is paid for
            self._spawn(self._carry_on(table))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for part in (self.reports, self.workers, self.dispatcher):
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
        return table, table.seats_of(token)

    async def create(self, make: Callable[..., Snapshot], *arguments: object, heavy: bool) -> Table:
        """Add the table that `make` stores."""
        if len(self._numbers) >= limits.TABLES:
            raise TooMany(f"This room is full: it holds {limits.TABLES} tables at most. The host can open another.")
        number = max(self._numbers, default=0) + 1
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
        table: Table,
        action: Callable[..., Snapshot],
        *arguments: object,
        check: Callable[[Table], None] | None = None,
    ) -> None:
        """Carry out a player's action. `check` may refuse it, once nothing else is acting at the table."""
        async with table.acting:
            if check:
                check(table)
            try:
                table.update(await table.worker.run(action, self.room, table.id, *arguments))
            except InputError:
                raise
            except Exception:  # the move may have been saved before the failure
                self._take_up(table)
                raise
        self._spawn(self._carry_on(table))

    def retry(self) -> None:
        """Try every stopped table again, and send the jobs that failed once more."""
        for table in self.tables.values():
            if table.stopped:
                self._take_up(table)
        self.dispatcher.retry()

    def _take_up(self, table: Table) -> None:
        """Go on from what the store holds, which may be ahead of the table's snapshot."""
        table.stop(None)
        self._spawn(self._carry_on(table, reload=True))

    async def _carry_on(self, table: Table, *, reload: bool = False) -> None:
        """Record outcomes and make the computer's moves, until the table waits for a person or for a device."""
        async with table.acting:
            if not table.snapshot.need:
                self.dispatcher.waiting.discard(table)
            if table.stopped or (table in self.dispatcher.waiting and not self.on_hardware):
                return
            try:
                while reload or table.snapshot.computer_to_move or (table.snapshot.need and not self.on_hardware):
                    table.update(await table.worker.run(actions.advance, self.room, table.id))
                    reload = False
            except Exception as error:
                self._stop(table, Stop(_TOO_LARGE if isinstance(error, InputError) else FAILED, error))
                return
            if table.snapshot.need:
                self.dispatcher.add(table)

    def _stop(self, table: Table, stop: Stop) -> None:
        if (error := stop.error) and str(error) != self.problem:
            self._problem = str(error)
            _LOG.warning("a table has stopped: %s", error, exc_info=None if isinstance(error, QhwError) else error)
        table.stop(stop.message)

    def _add(self, snapshot: Snapshot) -> Table:
        seating = snapshot.seating
        table = self.tables[seating.id] = Table(snapshot, self.workers.for_table(seating.number, heavy=seating.heavy))
        self._numbers.add(seating.number)
        self._table_of_token |= dict.fromkeys([*seating.seats, seating.watch_token], table)
        return table

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the event loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)

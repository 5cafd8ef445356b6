"""The loop that puts whatever the tables are waiting for into one job on a device. It runs on the event loop."""

import asyncio
from collections.abc import Callable

from qhw._util.timeouts import scaled
from qhw.serve.open_table import Table
from qhw.serve.room import Room
from qhw.serve.treasurer import FAILED, QueuedJob, Stop, Treasurer
from qhw.serve.views import Json
from qhw.serve.workers import Thread

_GATHER_SECONDS = 2
_RETRY_SECONDS = 30


class Dispatcher:
    """Keeps one job out at a time. What the tables need meanwhile goes into the next.

    `on_decided` hears of each table whose outcome is now in the store, and `on_stopped` of each that gets none.
    """

    def __init__(
        self, room: Room, *, on_decided: Callable[[Table], None], on_stopped: Callable[[Table, Stop], None]
    ) -> None:
        self.treasurer, self.spending_thread = Treasurer(room, self._hear_of_job), Thread()
        self.waiting: set[Table] = set()
        self.job: QueuedJob | None = None
        self._on_decided, self._on_stopped = on_decided, on_stopped
        self._has_needs = asyncio.Event()
        self._retry_failed = False
        self._retry_timer: asyncio.TimerHandle | None = None

    def add(self, table: Table) -> None:
        self.waiting.add(table)
        self._has_needs.set()

    def retry(self) -> None:
        """Let a job that failed be sent, and paid for, once more."""
        self._retry_failed = True
        self._has_needs.set()

    def describe_wait(self, table: Table | None = None) -> Json:
        """Say how far the job that is out has got, and whether it `serves` this table or the next job will."""
        if self.job is None:
            return {"job": None, "place": None, "serves": False}
        return {"job": self.job.id, "place": self.job.place, "serves": table is None or table.id in self.job.serves}

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        while True:
            await self._has_needs.wait()
            await self._gather_needs()
            self._has_needs.clear()
            await self._decide()
            self._announce(None)

    def close(self) -> None:
        self.treasurer.closing = True
        self.spending_thread.close()

    async def _gather_needs(self) -> None:
        """Pause before a job is sent, so that tables which move together share it."""
        await asyncio.sleep(scaled(_GATHER_SECONDS))

    async def _decide(self) -> None:
        self.waiting = {table for table in self.waiting if table.snapshot.need}  # the bank may have served some
        served = sorted(self.waiting, key=lambda table: table.snapshot.seating.number)
        needs = {table.id: table.snapshot.need for table in served}
        retry_failed, self._retry_failed = self._retry_failed, False
        try:
            stops = await self.spending_thread.run(self.treasurer.decide, needs, retry_failed)
        except Exception as error:
            stops = dict.fromkeys(needs, Stop(FAILED, error))
        for table in served:
            if table.snapshot.need != needs[table.id]:
                continue  # the move has been taken back, or a side has resigned
            stop = stops.get(table.id)
            if not (stop and stop.error):
                self.waiting.discard(table)
            if stop:
                self._on_stopped(table, stop)
            else:
                self._on_decided(table)
        if self._retry_timer:
            self._retry_timer.cancel()
        if self.waiting:  # asking again sends no job twice
            self._retry_timer = self._loop.call_later(_RETRY_SECONDS, self._has_needs.set)

    def _hear_of_job(self, job: QueuedJob) -> None:
        """This alone is called from the spending thread."""
        self._loop.call_soon_threadsafe(self._announce, job)

    def _announce(self, job: QueuedJob | None) -> None:
        if job != self.job:
            self.job = job
            for table in self.waiting:
                if job and table.id in job.serves:
                    table.stop(None)  # as when a service can be reached again
                table.announce()

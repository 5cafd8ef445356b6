"""A table as a running server holds it. It is used on the event loop alone."""

import asyncio
import time
from contextlib import suppress

from qhw.games.labels import resigned_of
from qhw.serve import views
from qhw.serve.tables import Snapshot
from qhw.serve.views import Json
from qhw.serve.workers import Worker


class Table:
    """A table's latest snapshot, and the means to wait for the next."""

    def __init__(self, snapshot: Snapshot, worker: Worker) -> None:
        self.id, self.snapshot, self.worker = snapshot.seating.id, snapshot, worker
        self.version = time.time_ns() // 1000  # so that a restarted server never repeats a version
        self.position_version = self.version  # that of the last change to the game itself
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

    @property
    def can_undo(self) -> bool:
        """While a job is out, its shots must decide the move that it was sent for."""
        return self.snapshot.can_undo and self.status != "waiting"

    def seats_of(self, token: str) -> list[str]:
        """The sides that a token holds. If one resigns and the game goes on, the computer takes its seat."""
        resigned = () if self.snapshot.is_over else resigned_of(self.snapshot.game)
        return [side for side in self.snapshot.seating.seats.get(token, []) if side not in resigned]

    def update(self, snapshot: Snapshot) -> None:
        has_moved = snapshot.game != self.snapshot.game
        self.snapshot = snapshot
        self.announce()
        if has_moved:
            self.position_version, self._positions, self.stopped = self.version, {}, None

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

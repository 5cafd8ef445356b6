"""Where the server's computing is done, so that its event loop only ever passes messages."""

import asyncio
import multiprocessing
import os
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, Protocol, TypeVar

from qhw._util.advice import Spelling, adopt_spelling, current_spelling
from qhw._util.lifelines import follow_parent, spawning
from qhw._util.parallel import core_count
from qhw.errors import BackendError

Result = TypeVar("Result")

_MOST_LANES = 4
_BACKGROUND_PROCESSES = 4
_BACKGROUND_NICENESS = 10


class Worker(Protocol):
    async def run(self, work: Callable[..., Result], *arguments: object) -> Result: ...

    def close(self) -> None: ...


class Thread:
    """Runs calls one after another. Unlike an executor's thread, it lets the process end while it waits for a job."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        future: Future[Result] = Future()
        self._calls.put((partial(work, *arguments), future))
        return await asyncio.wrap_future(future)

    def close(self, *, wait_seconds: float = 2) -> None:
        self._calls.put(None)
        self._thread.join(wait_seconds)

    def _work(self) -> None:
        for call, future in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)


class Processes:
    """Runs calls in other processes, each of which starts when it is first needed.

    Those in the `background` give way to all others when the cores are busy.
    """

    def __init__(self, most: int, *, background: bool = False) -> None:
        self._most, self._background = most, background
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self._most, context, _start_worker, (self._background, current_spelling()))
        pool = self._pool
        try:
            with spawning():
                future = pool.submit(work, *arguments)
            return await asyncio.wrap_future(future)
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool = None
            raise BackendError("a worker process was killed, perhaps for want of memory") from None

    def close(self) -> None:
        """Stop at once. A worker writes to the store only in transactions, so nothing is left half done."""
        if self._pool:
            for process in list(self._pool._processes.values()):  # Python 3.14 has terminate_workers for this
                process.terminate()
            self._pool.shutdown(cancel_futures=True)


class Workers:
    """A server's processes.

    Each quick table keeps to one of the `lanes`, whose caches then hold its position. Whatever can take long goes to
    the `background`, where it holds no lane up.
    """

    def __init__(self, new_worker: Callable[..., Worker] = Processes) -> None:
        self.lanes = [new_worker(1) for _ in range(min(core_count(), _MOST_LANES))]
        self.background = new_worker(_BACKGROUND_PROCESSES, background=True)
        self.reports = new_worker(1, background=True)

    def for_table(self, number: int, *, heavy: bool) -> Worker:
        return self.background if heavy else self.lanes[number % len(self.lanes)]

    def close(self) -> None:
        for worker in (*self.lanes, self.background, self.reports):
            worker.close()


def _start_worker(background: bool, spelling: Spelling) -> None:
    follow_parent()
    adopt_spelling(spelling)
    if background and sys.platform != "win32":
        os.nice(_BACKGROUND_NICENESS)

"""Where the server's slow work runs, so that its event loop only ever passes messages."""

import asyncio
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, TypeVar

from qhw.errors import BackendError

Result = TypeVar("Result")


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
    """Runs calls that would hold Python's global lock for long. A process starts when it is first needed."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        if self._pool is None:
            self._pool = ProcessPoolExecutor(self._most, multiprocessing.get_context("spawn"), _follow_parent)
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(work, *arguments))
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


def _follow_parent() -> None:
    """Leave Ctrl-C to the server, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def end_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()

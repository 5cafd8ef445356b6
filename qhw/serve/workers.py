"""Where the server's computing is done, so that its event loop only ever passes messages."""

import asyncio
import operator
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, Protocol, TypeVar

from qhw._util.parallel import after_steps, core_count
from qhw._util.pool import Pool, explain_lost_workers

Result = TypeVar("Result")

_MOST_LANES = 4
_BACKGROUND_PROCESSES = 4
_CALLS_AHEAD = 64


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
        self._background = background
        self._pools: dict[int, Pool] = {}
        # The one that was used last comes first, since its caches are warm. A lone process queues its own calls.
        self._idle = asyncio.LifoQueue[int]()
        for number in range(most) if most > 1 else [0] * _CALLS_AHEAD:
            self._idle.put_nowait(number)

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        number = await self._idle.get()
        try:
            with explain_lost_workers():
                result: Result = await self._run_in(number, after_steps(partial(work, *arguments)))
            return result
        finally:
            self._idle.put_nowait(number)

    def close(self) -> None:
        """Stop at once. A worker writes to the store only in transactions, so nothing is left half done."""
        for pool in self._pools.values():
            pool.close(kill=True)

    async def _run_in(self, number: int, call: Callable[[], Any]) -> Any:
        if number not in self._pools:
            self._pools[number] = Pool(operator.call, 1, nice=self._background)
            self._pools[number].start()
        pool = self._pools[number]
        try:
            # Shielded, because loky cannot close a pool that holds a cancelled call.
            return await asyncio.shield(asyncio.wrap_future(pool.submit(call)))
        except BrokenProcessPool:
            if self._pools.get(number) is pool:
                self._pools.pop(number).close(kill=True)
            raise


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

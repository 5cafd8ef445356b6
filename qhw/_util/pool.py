"""The pool of worker processes.

It is loky's, which unlike the standard library's can kill busy workers, sends what a notebook has defined, and never
imports the user's script, so that needs no `__main__` guard.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

from loky import ProcessPoolExecutor, process_executor

from qhw._util.advice import Spelling, adopt_spelling, current_spelling
from qhw.errors import BackendError

# The state of a worker.
_work: Callable[[Any], Any]


class Pool:
    """Workers that call `work` on each task. They leave Ctrl-C to this process, and end with it even if it is killed.

    Forked workers start at once and inherit the work, but a fork needs Linux and no threads. Others start afresh, and
    are sent the work once. Those that are `nice` give way when the cores are busy.
    """

    def __init__(self, work: Callable[[Any], Any], workers: int, *, fork: bool = False, nice: bool = False) -> None:
        self._fork, self._lifeline = fork, multiprocessing.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            workers,
            context=multiprocessing.get_context("fork") if fork else None,
            initializer=_start_worker,
            initargs=(work, current_spelling(), nice, *self._lifeline[: 2 if fork else 1]),
        )

    def start(self) -> None:
        with _interrupts_deferred(self._fork):
            self._executor.submit(int)  # the first task starts every worker

    def submit(self, task: object) -> Future[Any]:
        future: Future[Any] = self._executor.submit(_work_on, task)
        return future

    def close(self, *, kill: bool) -> None:
        self._executor.shutdown(kill_workers=kill)
        for end in self._lifeline:
            end.close()


@contextmanager
def explain_lost_workers() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool as error:
        raise BackendError("a worker process was killed, perhaps for want of memory") from error


@contextmanager
def _interrupts_deferred(fork: bool) -> Iterator[None]:
    """Hold Ctrl-C back while workers start. They inherit the block, which shields them until they can ignore it."""
    if sys.platform == "win32":
        yield
        return
    pressed: list[int] = []
    if fork:  # a library's own thread may still take the signal, and Python drops it in the hooks around a fork
        handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    else:
        resource_tracker.ensure_running()  # the first worker would start it, and that lifts the block
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if fork:
            signal.signal(signal.SIGINT, handler)
    if pressed:
        signal.raise_signal(signal.SIGINT)


def _start_worker(
    work: Callable[[Any], Any], spelling: Spelling, nice: bool, lifeline: Connection, far_end: Connection | None = None
) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if far_end:  # a fork has copied it
        far_end.close()
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    adopt_spelling(spelling)
    if nice and sys.platform != "win32":
        os.nice(10)
    gc.freeze()  # loky collects garbage after the first task, which would copy all that a fork shares
    process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")  # or it would replace a worker whose caches have filled


def _end_with_parent(lifeline: Connection) -> None:
    """A worker that outlived its parent could hold a run's lock for ever. Nothing is sent, so the wait ends with it."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _work_on(task: object) -> object:
    return _work(task)

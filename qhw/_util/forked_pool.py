"""Worker processes made by a fork. They start at once and inherit their tasks, but need Linux and no threads."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from qhw._util.lifelines import follow_parent, signal_blocked

Submit = Callable[[range], Future[list[Any]]]
"""Starts the tasks with these numbers."""

# The state of a worker.
_inherited: tuple[Callable[[Any], Any], Sequence[Any]]
_is_working = _is_dismissed = False


def can_fork() -> bool:
    """Whether a fork is safe. A lock that another thread held would stay locked in the child for ever."""
    is_alone = threading.active_count() == 1 and threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and is_alone


@contextmanager
def forked_pool(work: Callable[[Any], Any], tasks: Sequence[Any], *, workers: int) -> Iterator[Submit]:
    """A pool for one map. On leaving, its workers drop whatever they have not finished."""
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, initializer=_inherit, initargs=(work, tasks))
    others, children = set(multiprocessing.active_children()), set()
    try:
        # A worker inherits the block on SIGUSR1, and lifts it once it has a handler. Until then the signal would kill.
        with _interrupts_deferred(), signal_blocked(signal.SIGUSR1):
            pool.submit(int)  # the first task forks every worker
            children = set(multiprocessing.active_children()) - others
        yield lambda numbers: pool.submit(_work_on_inherited, numbers)
    finally:
        for child in children:
            if child.pid and child.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(child.pid, signal.SIGUSR1)
        pool.shutdown(cancel_futures=True)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in the hooks around a fork."""
    pressed: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        signal.raise_signal(signal.SIGINT)


def _inherit(work: Callable[[Any], Any], tasks: Sequence[Any]) -> None:
    global _inherited
    _inherited = work, tasks
    follow_parent()
    signal.signal(signal.SIGUSR1, _dismiss)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})


def _dismiss(*_: object) -> None:
    """Drop the task in hand and those to come. To kill a worker instead might cut a reply short, and hang the pool."""
    global _is_dismissed
    _is_dismissed = True
    if _is_working:
        raise KeyboardInterrupt


def _work_on_inherited(numbers: Sequence[int]) -> list[Any]:
    global _is_working
    work, tasks = _inherited
    try:
        _is_working = True
        return [] if _is_dismissed else [work(tasks[number]) for number in numbers]
    finally:
        _is_working = False

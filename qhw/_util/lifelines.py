"""Tying a worker process to its parent."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker


def follow_parent(wait_for_its_end: Callable[[], object] | None = None) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed.

    A worker that outlived its parent could hold a run's lock for ever. Only a process that `multiprocessing` did not
    start needs `wait_for_its_end`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if wait_for_its_end is None:
        parent = multiprocessing.parent_process()
        assert parent
        wait_for_its_end = parent.join

    def end_with_parent() -> None:
        wait_for_its_end()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def signal_blocked(number: int) -> Iterator[None]:
    """Hold a signal back from this thread, and from the processes that it starts. Windows has no way to."""
    if sys.platform == "win32":
        yield
        return
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {number})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


@contextmanager
def spawning() -> Iterator[None]:
    """Keep Ctrl-C from the workers that are spawned in the block, which cannot ignore it until they have started."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # the first worker would start it, and that lifts the block
    with signal_blocked(signal.SIGINT):
        yield

"""Tying a worker process to its parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable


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

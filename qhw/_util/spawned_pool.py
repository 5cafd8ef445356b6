"""Worker processes that start afresh, for notebooks, servers, macOS and Windows.

They are loky's, which unlike the standard library's never import the user's script, so it needs no `__main__` guard.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from loky import ProcessPoolExecutor
from loky.backend.reduction import dumps

from qhw._util import advice
from qhw._util.forked_pool import Submit
from qhw._util.lifelines import follow_parent, spawning

# The state of a worker.
_work: Callable[[Any], Any]


def pickle_work(work: Callable[[Any], Any]) -> bytes | None:
    """The work as it is sent to each worker, or None if it holds what cannot be sent, such as an open database."""
    try:
        return bytes(dumps(work))
    except (TypeError, pickle.PicklingError):
        return None


@contextmanager
def spawned_pool(pickled_work: bytes, tasks: Sequence[Any], *, workers: int) -> Iterator[Submit]:
    """A pool for one map, so that stopping it disturbs no other thread's."""
    lifeline, held_end = Pipe(duplex=False)
    pool = ProcessPoolExecutor(
        workers, initializer=_start, initargs=(pickled_work, advice.current_spelling(), lifeline)
    )
    is_finished = False
    try:
        with spawning():
            pool.submit(int)  # the first task starts every worker
        yield lambda numbers: pool.submit(_work_on, [tasks[number] for number in numbers])
        is_finished = True
    finally:
        pool.shutdown(kill_workers=not is_finished)
        lifeline.close()
        held_end.close()


def _start(pickled_work: bytes, spelling: advice.Spelling, lifeline: Connection) -> None:
    global _work
    follow_parent(partial(_wait_until_cut, lifeline))
    _work = pickle.loads(pickled_work)
    advice.adopt_spelling(spelling)


def _wait_until_cut(lifeline: Connection) -> None:
    """Nothing is ever sent, so this returns only when the parent is gone."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()


def _work_on(tasks: Sequence[Any]) -> list[Any]:
    return list(map(_work, tasks))

"""One ordered map, over this process, the machine's cores, or a Dask cluster."""

import multiprocessing
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from qhw._util.forked_pool import Submit, can_fork, forked_pool
from qhw._util.text import quoted
from qhw.errors import BackendError, InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORTH_A_FORK_SECONDS = 0.3
_WORTH_A_SPAWN_SECONDS = 1.5  # of work for each worker, which must first start Python and import qhw
_MOST_SPAWNED = 60  # Windows cannot wait on more
_BUNDLE_SECONDS = 0.05
_PATIENCE_SECONDS = 10
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")


def local_map(work: Callable[[Task], Outcome], tasks: Sequence[Task], *, seconds_each: float) -> Iterator[Outcome]:
    """Map in order, on every core where that pays, going by a rough guess of the time that a task takes.

    The tasks and the outcomes must be fit to pickle. Closing the iterator stops the workers.
    """
    workers = _worker_count(len(tasks), seconds_each)
    pool = _pool(work, tasks, workers) if workers > 1 else None
    if pool is None:
        yield from map(work, tasks)
        return
    try:
        with pool as submit:
            for future in _in_order(submit, _bundles(len(tasks), seconds_each), ahead=4 * workers):
                yield from future.result()
    except BrokenProcessPool:
        raise BackendError("a worker process was killed, perhaps for want of memory") from None


def cluster_map(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], *, seconds_each: float, address: str
) -> Iterator[Outcome]:
    """Map in order on a Dask cluster. Raises BackendError if the cluster fails or loses all its workers."""
    with dask_client(address) as client:
        submit = partial(client.get_executor(pure=False).submit, _work_on_sent)
        ahead = 4 * sum(client.nthreads().values())
        bundles = [(work, tasks[numbers.start : numbers.stop]) for numbers in _bundles(len(tasks), seconds_each)]
        try:
            for future in _in_order(submit, bundles, ahead=max(ahead, 1)):
                _wait_while_workers_remain(future, client)
                yield from future.result()
        except Exception as error:  # a lost worker, a lost scheduler, or workers without this version of qhw
            raise BackendError(f"the Dask cluster failed: {type(error).__name__}: {error}") from error


def dask_client(address: str) -> Any:
    """Connect to a scheduler that has workers. Raises InputError if that cannot be done."""
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"scheduler: {quoted(address)} is no address; it is written tcp://HOST:PORT")
    try:
        from distributed import Client
    except ImportError:
        raise InputError('scheduler: Dask is not installed; run pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"scheduler: no Dask scheduler answers at {quoted(address)}: {error}") from None
    if not client.nthreads():
        client.close()
        raise InputError(f"scheduler: the Dask scheduler at {quoted(address)} has no workers")
    return client


def core_count() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _wait_while_workers_remain(future: Future[Any], client: Any) -> None:
    """Dask itself would wait for new workers for ever."""
    polls_without_workers = 0
    while not wait([future], _PATIENCE_SECONDS / 5).done:
        polls_without_workers = 0 if client.nthreads() else polls_without_workers + 1
        if polls_without_workers == 5:
            raise ConnectionError("it has no workers left")


def _pool(work: Callable[[Any], Any], tasks: Sequence[Any], workers: int) -> AbstractContextManager[Submit] | None:
    """Forked workers where that is safe, or else spawned ones, or None if the work cannot be sent to those."""
    if can_fork():
        return forked_pool(work, tasks, workers=workers)
    from qhw._util.spawned_pool import pickle_work, spawned_pool  # on first use, as most commands never need loky

    pickled_work = pickle_work(work)
    return spawned_pool(pickled_work, tasks, workers=workers) if pickled_work else None


def _worker_count(tasks: int, seconds_each: float) -> int:
    seconds = tasks * seconds_each
    if seconds < _WORTH_A_FORK_SECONDS or _is_worker():
        return 1
    cores = core_count()
    if can_fork():
        return min(cores, tasks)
    return int(min(cores, tasks, seconds / _WORTH_A_SPAWN_SECONDS, _MOST_SPAWNED))


def _is_worker() -> bool:
    """Whether this process belongs to a pool, ours or the user's, which is using the cores already."""
    return multiprocessing.parent_process() is not None


def _bundles(tasks: int, seconds_each: float) -> list[range]:
    """The tasks' numbers, in runs that are long enough to be worth a message."""
    size = max(1, round(_BUNDLE_SECONDS / max(seconds_each, 1e-4)))
    return [range(start, min(start + size, tasks)) for start in range(0, tasks, size)]


def _in_order(
    submit: Callable[[Task], Future[list[Any]]], bundles: Sequence[Task], *, ahead: int
) -> Iterator[Future[list[Any]]]:
    """Unlike `Executor.map`, this runs only a little ahead of its reader, so memory stays flat."""
    waiting: deque[Future[list[Any]]] = deque()
    for bundle in bundles:
        waiting.append(submit(bundle))
        if len(waiting) >= ahead:
            yield waiting.popleft()
    yield from waiting


def _work_on_sent(bundle: tuple[Callable[[Task], Outcome], Sequence[Task]]) -> list[Outcome]:
    return list(map(*bundle))

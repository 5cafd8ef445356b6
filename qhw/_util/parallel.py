"""One ordered map, over this process, the machine's cores, or a Dask cluster."""

import multiprocessing
import os
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from qhw._util.text import quoted
from qhw.errors import BackendError, InputError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORTH_A_POOL_SECONDS = 0.3
_BUNDLE_SECONDS = 0.05
_PATIENCE_SECONDS = 10
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")

# The state of a forked worker.
_inherited: tuple[Callable[[Any], Any], Sequence[Any]]
_is_working = _is_dismissed = False


def local_map(work: Callable[[Task], Outcome], tasks: Sequence[Task], *, seconds_each: float) -> Iterator[Outcome]:
    """Use every core where that pays, going by a rough guess of the time that a task takes."""
    cores = _forkable_cores()
    if cores < 2 or len(tasks) < 2 or len(tasks) * seconds_each < _WORTH_A_POOL_SECONDS:
        yield from map(work, tasks)
        return
    context = multiprocessing.get_context("fork")
    # Forked workers inherit the tasks, so only their numbers are sent.
    pool = ProcessPoolExecutor(min(cores, len(tasks)), context, initializer=_inherit, initargs=(work, tasks))
    others, workers = set(multiprocessing.active_children()), set()
    try:
        with _interrupts_deferred(), _dismissals_blocked():
            pool.submit(int)  # the first task forks every worker
            workers = set(multiprocessing.active_children()) - others
        for future in _in_order(pool, _work_on_inherited, _bundles(range(len(tasks)), seconds_each), ahead=4 * cores):
            yield from future.result()
    except BrokenProcessPool:
        raise BackendError("a worker process was killed, perhaps for want of memory") from None
    finally:
        for worker in workers:
            if worker.pid and worker.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGUSR1)
        pool.shutdown(cancel_futures=True)


def cluster_map(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], *, seconds_each: float, address: str
) -> Iterator[Outcome]:
    with dask_client(address) as client:
        executor = client.get_executor(pure=False)
        ahead = 4 * sum(client.nthreads().values())
        bundles = [(work, bundle) for bundle in _bundles(tasks, seconds_each)]
        try:
            for future in _in_order(executor, _work_on_sent, bundles, ahead=max(ahead, 1)):
                idle = 0
                while not wait([future], _PATIENCE_SECONDS / 5).done:  # Dask would wait for new workers for ever
                    if (idle := 0 if client.nthreads() else idle + 1) == 5:
                        raise ConnectionError("it has no workers left")
                yield from future.result()
        except Exception as error:  # a lost worker, a lost scheduler, or workers without this version of qhw
            raise BackendError(f"the Dask cluster failed: {type(error).__name__}: {error}") from error


def dask_client(address: str) -> Any:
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


def _forkable_cores() -> int:
    """Only a fork is cheap, and needs no `__main__` guard in a user's script. It is safe on Linux, without threads."""
    alone = threading.active_count() == 1 and threading.current_thread() is threading.main_thread()
    if sys.platform != "linux" or not alone or multiprocessing.current_process().daemon:
        return 1
    return len(os.sched_getaffinity(0))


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


@contextmanager
def _dismissals_blocked() -> Iterator[None]:
    """A worker inherits the block, and lifts it once it has a handler. Without one, the signal would kill it."""
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _bundles(tasks: Sequence[Task], seconds_each: float) -> list[Sequence[Task]]:
    size = max(1, round(_BUNDLE_SECONDS / max(seconds_each, 1e-4)))
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def _in_order(
    executor: Executor, work: Callable[[Task], list[Outcome]], bundles: Sequence[Task], *, ahead: int
) -> Iterator[Future[list[Outcome]]]:
    """Unlike `Executor.map`, this runs only a little ahead of its reader, so memory stays flat."""
    waiting: deque[Future[list[Outcome]]] = deque()
    for bundle in bundles:
        waiting.append(executor.submit(work, bundle))
        if len(waiting) >= ahead:
            yield waiting.popleft()
    yield from waiting


def _inherit(work: Callable[[Any], Any], tasks: Sequence[Any]) -> None:
    global _inherited
    _inherited = work, tasks
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    signal.signal(signal.SIGUSR1, _dismiss)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})


def _dismiss(*_: object) -> None:
    """Drop the task in hand and those to come. To kill a worker instead might cut a reply short, and hang the pool."""
    global _is_dismissed
    _is_dismissed = True
    if _is_working:
        raise KeyboardInterrupt


def _leave_with_parent() -> None:
    """A worker that outlived a killed parent would hold the run's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work_on_inherited(numbers: Sequence[int]) -> list[Any]:
    global _is_working
    work, tasks = _inherited
    try:
        _is_working = True
        return [] if _is_dismissed else [work(tasks[number]) for number in numbers]
    finally:
        _is_working = False


def _work_on_sent(bundle: tuple[Callable[[Task], Outcome], Sequence[Task]]) -> list[Outcome]:
    return list(map(*bundle))

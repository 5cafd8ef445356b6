"""One ordered map, over this process, the machine's cores, or a Dask cluster."""

import multiprocessing
import os
import pickle
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from qhw._util.text import quoted
from qhw.errors import BackendError, InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORTH_A_FORK_SECONDS = 0.3
_WORTH_A_SPAWN_SECONDS = 1.5  # of work for each worker, which must first start Python and import qhw
_MOST_SPAWNED = 60  # Windows cannot wait on more
_BUNDLE_SECONDS = 0.05
_PATIENCE_SECONDS = 10
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}")

_steps: list[bytes] = []
_steps_done: set[bytes] = set()  # in a worker
_steps_lock = threading.Lock()  # Dask's workers have several threads


def run_in_every_worker(step: Callable[[], object]) -> None:
    """Have every worker process, present or future and of any kind, call `step` once before its next task.

    The step is pickled now, with cloudpickle, and is not called here. A forked worker calls it too, although it has
    inherited whatever this process has done.
    """
    import cloudpickle

    _steps.append(cloudpickle.dumps((os.urandom(8), step)))  # a step that is recorded again is called again


def after_steps(work: Callable[..., Result]) -> Callable[..., Result]:
    """Pack work for a worker that was not forked. It is unpacked there only after the steps, which it may need."""
    import cloudpickle

    return _Packed(tuple(_steps), cloudpickle.dumps(work))


@dataclass(eq=False)
class _Packed:
    steps: tuple[bytes, ...]
    work: bytes

    def __call__(self, *arguments: object) -> Any:
        return self._unpacked(*arguments)

    @cached_property
    def _unpacked(self) -> Any:
        _run_steps(self.steps)
        return pickle.loads(self.work)


def _run_steps(steps: Sequence[bytes]) -> None:
    with _steps_lock:
        for step in steps:
            if step not in _steps_done:
                pickle.loads(step)[1]()
                _steps_done.add(step)


def local_map(work: Callable[[Task], Result], tasks: Sequence[Task], *, seconds_each: float) -> Iterator[Result]:
    """Map in order, on every core where that pays, going by a rough guess of the time that a task takes.

    The tasks and the results must be fit to pickle. Closing the iterator stops the workers.
    """
    workers, fork = _worker_count(len(tasks), seconds_each), _can_fork()
    bundles = _bundles(len(tasks), seconds_each)
    sent = _work_to_send(work, tasks, fork=fork) if workers > 1 else None
    if sent is None:
        yield from map(work, tasks)
        return
    from qhw._util.pool import Pool, explain_lost_workers  # on first use, as most commands never need loky

    pool, is_finished = Pool(sent, workers, fork=fork), False
    try:
        with explain_lost_workers():
            pool.start()
            messages: Sequence[object] = bundles if fork else [tasks[bundle] for bundle in bundles]
            for future in _in_order(pool.submit, messages, ahead=4 * workers):
                yield from future.result()
        is_finished = True
    finally:
        pool.close(kill=not is_finished)


def cluster_map(
    work: Callable[[Task], Result], tasks: Sequence[Task], *, seconds_each: float, address: str
) -> Iterator[Result]:
    """Map in order on a Dask cluster. Raises BackendError if the cluster fails or loses all its workers."""
    with dask_client(address) as client:
        submit = partial(client.get_executor(pure=False).submit, after_steps(partial(_map_list, work)))
        ahead = 4 * sum(client.nthreads().values())
        bundles = [tasks[bundle] for bundle in _bundles(len(tasks), seconds_each)]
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


def _can_fork() -> bool:
    """Whether a fork is safe. A lock that another thread held would stay locked in the child for ever."""
    is_alone = threading.active_count() == 1 and threading.current_thread() is threading.main_thread()
    return sys.platform == "linux" and is_alone


def _work_to_send(work: Callable[[Any], Any], tasks: Sequence[Any], *, fork: bool) -> Callable[[Any], Any] | None:
    """What a worker does with a bundle, or None if the work holds what cannot be sent, such as an open database."""
    if fork:

        def work_on_inherited(bundle: slice) -> list[Any]:
            _run_steps(tuple(_steps))
            return _map_list(work, tasks[bundle])

        return work_on_inherited
    try:
        return after_steps(partial(_map_list, work))
    except (TypeError, pickle.PicklingError):
        return None


def _worker_count(tasks: int, seconds_each: float) -> int:
    seconds = tasks * seconds_each
    if seconds < _WORTH_A_FORK_SECONDS or _is_worker():
        return 1
    cores = core_count()
    if _can_fork():
        return min(cores, tasks)
    return int(min(cores, tasks, seconds / _WORTH_A_SPAWN_SECONDS, _MOST_SPAWNED))


def _is_worker() -> bool:
    """Whether this process belongs to a pool, ours or the user's, which is using the cores already."""
    return multiprocessing.parent_process() is not None


def _bundles(tasks: int, seconds_each: float) -> list[slice]:
    """The tasks, in runs that are long enough to be worth a message."""
    size = max(1, round(_BUNDLE_SECONDS / max(seconds_each, 1e-4)))
    return [slice(start, start + size) for start in range(0, tasks, size)]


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


def _map_list(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    return list(map(work, tasks))

"""Running a plan's jobs on a simulator, from wherever they stopped."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from qhw._util.parallel import dask_client
from qhw._util.timeouts import Deadline
from qhw.backends.simulation import Piece, Sampling, Simulator
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Chunk, Plan
from qhw.planning.simulating import run_simulator, sampling_of
from qhw.program.bits import chunk_sizes, pack
from qhw.program.ops import bit_count
from qhw.store.store import Store

_SAVE_EVERY_SECONDS = 1.0
_LEAST_WORK_SECONDS = 0.3  # this much is simulated however short the timeout, so that each `collect` makes progress
_LOCAL_ROUND_SECONDS, _CLUSTER_ROUND_SECONDS = 4.0, 3600.0


class _Due(NamedTuple):
    """Shots that the store still lacks."""

    job: int
    chunk: Chunk
    task: Sampling


class _GrowingChunks:
    """Gathers simulated shots in memory, and writes them out when asked. Until then a stored chunk may be short."""

    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run
        self.stored = store.shot_counts(run)
        self._unsaved: dict[Chunk, tuple[int, bytes]] = {}  # all of a chunk's shots so far

    def extend(self, chunk: Chunk, shots: int, packed: bytes, *, bits: int) -> None:
        """Add packed shots, of so many bits each, to the end of a chunk."""
        count, earlier = self._unsaved.get(chunk, (0, b""))
        if not count and chunk in self.stored:
            count, earlier = self.stored[chunk], pack(self._store.shots(self._run, chunk, width=bits))
        self._unsaved[chunk] = count + shots, earlier + packed

    def save(self, *, completing: int | None = None) -> None:
        """Store what was added, and mark a job as collected: all of that, or none of it."""
        if self._unsaved or completing is not None:
            rows = [(chunk, count, packed) for chunk, (count, packed) in self._unsaved.items()]
            self._store.add_shots(self._run, rows, completing=completing)
            self.stored.update((chunk, count) for chunk, count, _ in rows)
            self._unsaved.clear()


def simulate(plan: Plan, store: Store, watcher: Watcher, deadline: Deadline) -> None:
    """Simulate until the run is done, cancelled or out of time."""
    simulator = run_simulator(plan)
    with store.run_locked(plan.run, deadline):
        chunks, collected = _GrowingChunks(store, plan.run), store.collected(plan.run)
        shots_due = {job: 0 for job in range(len(plan.jobs)) if job not in collected}
        due = [each for job in shots_due for each in _due_in(plan, job, chunks, simulator)]
        for each in due:
            shots_due[each.job] += each.task.shots
        for job, shots in shots_due.items():
            if not shots:
                chunks.save(completing=job)

        done, total, saved_at = 0, sum(shots_due.values()), time.monotonic()
        try:
            with closing(_simulate_pieces(simulator, due, _scheduler(plan, watcher), deadline)) as pieces:
                for (job, chunk, task), packed in pieces:
                    chunks.extend(chunk, task.shots, packed, bits=bit_count(task.ops))
                    shots_due[job] -= task.shots
                    done += task.shots
                    if not shots_due[job] or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                        chunks.save(completing=None if shots_due[job] else job)
                        saved_at = time.monotonic()
                        if store.is_cancelled(plan.run):
                            return
                    watcher.progress("simulating", done, total)
        finally:
            chunks.save()


def _due_in(plan: Plan, number: int, chunks: _GrowingChunks, simulator: Simulator) -> Iterator[_Due]:
    """A job's missing shots. The slots of a packed circuit share no qubit or bit, so each is simulated alone."""
    job = plan.jobs[number]
    for slot in plan.slots_of(job):
        for index, shots in enumerate(chunk_sizes(slot.shots[job.repeat])):
            chunk = slot.chunk(job.repeat, index)
            if (stored := chunks.stored.get(chunk, 0)) < shots:
                task = sampling_of(plan, slot, simulator, shots=shots - stored, stream=tuple(chunk))
                yield _Due(number, chunk, task._replace(start=stored))


def _simulate_pieces(
    simulator: Simulator, due: Iterable[_Due], scheduler: str | None, deadline: Deadline
) -> Generator[tuple[_Due, bytes], None, None]:
    """Each piece with its packed shots, until the deadline.

    They are cut and handed out in rounds, since cutting all of a long run's pieces would itself outlast a timeout.
    """
    round_seconds = _CLUSTER_ROUND_SECONDS if scheduler else _LOCAL_ROUND_SECONDS
    worked = 0.0
    uncut = ((each, piece) for each in due for piece in simulator.split(each.task))
    while pairs := _next_round(uncut, round_seconds, deadline):
        with closing(simulator.run([piece for _, piece in pairs], scheduler=scheduler)) as results:
            for (each, piece), packed in zip(pairs, results, strict=True):
                yield each._replace(task=piece.task), packed
                worked += piece.seconds
                if worked >= _LEAST_WORK_SECONDS and not deadline.left:
                    return


def _next_round(pairs: Iterator[tuple[_Due, Piece]], seconds: float, deadline: Deadline) -> list[tuple[_Due, Piece]]:
    taken = []
    for each, piece in pairs:
        taken.append((each, piece))
        seconds -= piece.seconds
        if seconds <= 0 or not deadline.left:
            break
    return taken


def _scheduler(plan: Plan, watcher: Watcher) -> str | None:
    """The Dask scheduler, if it answers. Otherwise the run goes on locally, where its seed gives the same counts."""
    address: str | None = plan.config.scheduler
    try:
        if address:
            dask_client(address).close()
    except InputError as error:
        watcher.warn(f"{error}; simulating on this machine")
        return None
    return address

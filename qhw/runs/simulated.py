"""Running a plan's jobs on a simulator, from wherever they stopped."""

import time
from collections.abc import Iterator

from qhw.backends.ibm.patience import Deadline
from qhw.backends.simulation import Sampling, Simulator
from qhw.errors import InputError
from qhw.parallel import dask_client
from qhw.program.bits import chunk_sizes
from qhw.runs.plan import Chunk, Job, Plan
from qhw.runs.store import Store
from qhw.runs.watcher import Watcher

_SAVE_EVERY_SECONDS = 1.0


def simulate(plan: Plan, store: Store, watcher: Watcher, deadline: Deadline) -> None:
    simulator = Simulator(plan.device, plan.config["seed"], plan.config["simulator"], plan.config["idle_noise"])
    with store.run_locked(plan.run, deadline):
        stored, collected = store.stored_chunks(plan.run), store.collected(plan.run)
        due = {
            number: [(chunk, task) for chunk, task in _tasks(plan, job) if chunk not in stored]
            for number, job in enumerate(plan.jobs)
            if number not in collected
        }
        tasks = [task for pairs in due.values() for _, task in pairs]
        results = enumerate(simulator.run(tasks, scheduler=_scheduler(plan, watcher)), 1)
        for number, pairs in due.items():
            unsaved, saved_at = [], time.monotonic()
            for (chunk, task), (done, packed) in zip(pairs, results, strict=False):
                unsaved.append((chunk, task.shots, packed))
                watcher.progress("simulating", done, len(tasks))
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    store.add_shots(plan.run, unsaved, completing=None)
                    unsaved, saved_at = [], time.monotonic()
                    if done < len(tasks) and (not deadline.left or store.is_cancelled(plan.run)):
                        return
            store.add_shots(plan.run, unsaved, completing=number)


def _scheduler(plan: Plan, watcher: Watcher) -> str | None:
    """A run must not be stranded by a cluster that has gone, since its seed gives the same counts anywhere."""
    address: str | None = plan.config["scheduler"]
    try:
        if address:
            dask_client(address).close()
    except InputError as error:
        watcher.warn(f"{error}; simulating on this machine")
        return None
    return address


def _tasks(plan: Plan, job: Job) -> Iterator[tuple[Chunk, Sampling]]:
    """The slots of a packed circuit share no qubit and no bit, so each is simulated on its own."""
    for slot in plan.slots_of(job):
        for number, shots in enumerate(chunk_sizes(slot.shots[job.repeat])):
            chunk = Chunk(slot.game, slot.part, job.repeat, number)
            yield chunk, Sampling(slot.ops, shots, tuple(chunk), plan.waits_of(slot))

"""A slot's stored shots. A Qiskit backend may have given more than were asked for, or fewer."""

from collections.abc import Iterator

from qhw.backends.registry import QISKIT
from qhw.planning.plan import Chunk, Job, Plan, Slot
from qhw.program.bits import Bits, chunk_sizes
from qhw.program.ops import bit_count
from qhw.store.store import Store


def read_slot(store: Store, plan: Plan, job: Job, slot: Slot) -> Iterator[Bits]:
    """The shots that count, in chunks. All circuits of a job run equally often, so more than those may be stored."""
    share = slot.shots[job.repeat]
    if share and (surplus := _surplus(store, plan, job, slot)):
        share = max(round(share * (1 + surplus / _asked(plan, job, slot))), 1)
    for number, shots in enumerate(chunk_sizes(share)):
        yield store.shots(plan.run, Chunk(slot.game, slot.part, job.repeat, number), width=bit_count(slot.ops))[:shots]


def surpluses(store: Store, plan: Plan) -> list[int]:
    """For each slot of each collected job, how many more shots came than were asked for."""
    jobs = [plan.jobs[number] for number in store.collected(plan.run)] if plan.provider == QISKIT.name else []
    return [_surplus(store, plan, job, slot) for job in jobs for slot in plan.slots_of(job)]


def _surplus(store: Store, plan: Plan, job: Job, slot: Slot) -> int:
    if plan.provider != QISKIT.name:
        return 0
    query = "SELECT total(count) FROM shots WHERE run = ? AND game = ? AND part = ? AND repeat = ?"
    ((stored,),) = store.database.query(query, plan.run, slot.game, slot.part, job.repeat)
    return int(stored) - _asked(plan, job, slot)


def _asked(plan: Plan, job: Job, slot: Slot) -> int:
    return job.shots * plan.variants * slot.rounds

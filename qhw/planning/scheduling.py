"""From placed circuits to jobs: their rounds, their twirling, and the circuits that measure readout errors."""

from dataclasses import replace
from math import ceil

from qhw.backends.provider import Limits
from qhw.planning.budget import with_time_limits
from qhw.planning.jobs import bill_for, load_of, loads_of, repeat_jobs, split_into_jobs
from qhw.planning.plan import READOUT, Circuit, Job, Plan, Slot
from qhw.planning.readout_circuits import readout_circuits
from qhw.planning.refusals import refuse
from qhw.planning.rounds import ops_between_rounds
from qhw.planning.twirling import count_variants
from qhw.program.ops import bit_count, broadcasts

_AUTO_ROUNDS = (1, 2, 4, 8, 16, 32)
_READOUT_SHOTS = 4096
"""Readout circuits have no rounds, since a reset would add its own error. They are sent often enough for this many."""


def schedule_jobs(plan: Plan, limits: Limits) -> Plan:
    """Give a plan with placed circuits its jobs. For `rounds: auto`, take the fewest that give the lowest bill."""
    wanted = plan.config.rounds
    if wanted == 1 or not plan.circuits:
        return _with_jobs(plan, limits)
    assert plan.device
    between = {slot: ops_between_rounds(slot.ops, plan.device) for slot in plan.slots}
    if None in between.values():
        if wanted == "auto":
            return _with_jobs(plan, limits)
        reason = f"{plan.device.name} cannot reset a qubit, as this game needs between rounds; set rounds to 1"
        refuse(plan, ((slot, reason) for slot, ops in between.items() if ops is None))

    def with_rounds(rounds: int) -> Plan:
        if rounds == 1:
            return _with_jobs(plan, limits)
        circuits = tuple(
            tuple(replace(slot, rounds=rounds, between_rounds=between[slot] or ()) for slot in circuit)
            for circuit in plan.circuits
        )
        return _with_jobs(replace(plan, circuits=circuits), limits)

    if wanted != "auto":
        return with_rounds(min(wanted, plan.config.shots))
    fewest_variants = 2 if plan.config.twirl else 1
    most = min(limits.broadcasts // max(_most_broadcasts(plan) * fewest_variants, 1), plan.config.shots)
    return min((with_rounds(n) for n in _AUTO_ROUNDS if n <= max(most, 1)), key=lambda each: each.seconds)


def _with_jobs(plan: Plan, limits: Limits) -> Plan:
    config, device = plan.config, plan.device
    assert device
    if config.twirl:
        most = limits.broadcasts // max(_most_broadcasts(plan), 1)
        plan = replace(plan, variants=count_variants((bit_count(slot.ops) for slot in plan.slots), most=most))
    loads = [load_of(circuit, device, variants=plan.variants) for circuit in plan.circuits]
    if copies := readout_copies(plan):
        jobs = split_into_jobs(loads, config, limits, reserved=4 * copies)
        plan, jobs = add_readout_circuits(plan, jobs, limits)
    else:
        jobs = split_into_jobs(loads, config, limits)
    jobs = with_time_limits(repeat_jobs(jobs, config.repeats), limits, budget=config.max_qpu_seconds)
    return replace(plan, jobs=tuple(jobs))


def readout_copies(plan: Plan) -> int:
    """How often a job holds each circuit that measures readout errors. Without `mitigate` it has none."""
    if not (plan.config.mitigate and plan.purpose == "play" and plan.circuits):
        return 0
    executions = ceil(max(max(slot.shots) for slot in plan.circuits[0]) / (plan.rounds * plan.variants))
    return min(plan.rounds, ceil(_READOUT_SHOTS / (executions * plan.variants)))


def add_readout_circuits(plan: Plan, jobs: list[Job], limits: Limits) -> tuple[Plan, list[Job]]:
    """Each job measures its own qubits, because readout errors drift from one job to the next."""
    assert plan.device
    circuits: list[Circuit] = list(plan.circuits)
    extended = []
    for job in jobs:
        first, shots = len(circuits), (job.shots * plan.variants,) * plan.config.repeats
        for ops in readout_circuits(plan.slots_of(job), plan.device) * readout_copies(plan):
            circuits.append((Slot(READOUT, len(circuits), shots, ops),))
        extended.append(replace(job, circuits=(*job.circuits, *range(first, len(circuits)))))
    plan = replace(plan, circuits=tuple(circuits))
    return plan, [replace(job, seconds=bill_for(loads_of(plan, job), limits)) for job in extended]


def _most_broadcasts(plan: Plan) -> int:
    """Those of one variant of the circuit that has most."""
    return max((sum(slot.rounds * broadcasts(slot.ops) for slot in circuit) for circuit in plan.circuits), default=0)

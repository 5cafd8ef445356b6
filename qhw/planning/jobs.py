"""Splitting device circuits into the fewest jobs that a provider accepts, and what they will be billed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import ceil
from typing import NamedTuple

from qhw.backends.provider import Limits
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.timing import merge, schedule
from qhw.planning.plan import Circuit, Job, Plan
from qhw.planning.rounds import repeat_rounds
from qhw.program.ops import broadcasts

_HERON_DELAY_SECONDS = 250e-6
_TYPICAL_CIRCUIT_SECONDS = 20e-6


class Load(NamedTuple):
    """What one of a plan's circuits asks of a job."""

    shots: int
    broadcasts: int  # in all its rounds and variants
    seconds_each: float  # one execution, and the device's rest before the next
    rounds: int = 1
    variants: int = 1

    @property
    def executions(self) -> int:
        """Of each variant."""
        return ceil(self.shots / (self.rounds * self.variants))


def load_of(circuit: Circuit, device: Device, *, variants: int = 1) -> Load:
    """The X gates of twirling are left out of the time, for they take a hundredth as long as a measurement."""
    played = [repeat_rounds(slot.ops, slot.between_rounds, slot.rounds) for slot in circuit]
    if bits_sent := sum(map(broadcasts, played)):
        length = schedule(merge(played), device).seconds
    else:
        length = max(schedule(ops, device).seconds for ops in played)
    shots = max(max(slot.shots) for slot in circuit)
    return Load(shots, bits_sent * variants, device.rep_delay_seconds + length, circuit[0].rounds, variants)


def loads_of(plan: Plan, job: Job) -> list[Load]:
    assert plan.device
    return [load_of(plan.circuits[index], plan.device, variants=plan.variants) for index in job.circuits]


def bill_for(loads: Sequence[Load], limits: Limits, *, executions: int | None = None) -> float:
    """The bill of one job. Its circuits all run as often as the one that needs most, unless `executions` is given."""
    executions = executions or max(load.executions for load in loads)
    each = sum(load.variants * (load.seconds_each + limits.execution_overhead_seconds) for load in loads)
    return limits.bill(executions * each)


def typical_bill(executions: int, device: Device | None, limits: Limits) -> float:
    """The bill of a job whose circuits are not known yet, on a Heron device if none is given."""
    delay = device.rep_delay_seconds if device else _HERON_DELAY_SECONDS
    return bill_for([Load(executions, 0, delay + _TYPICAL_CIRCUIT_SECONDS)], limits)


def split_into_jobs(loads: Sequence[Load], config: Config, limits: Limits, *, reserved: int = 0) -> list[Job]:
    """The jobs of one repeat, each with its estimated bill, no time limit yet, and room for `reserved` circuits."""
    # IBM refuses decoupling in a job that has an `if`, so such circuits then go in jobs of their own.
    decoupled = [config.dynamical_decoupling and not load.broadcasts for load in loads]
    jobs = []
    for kind in sorted(set(decoupled)):
        alike = [index for index, each in enumerate(decoupled) if each == kind]
        for circuits in _fewest_bins(alike, loads, limits, reserved):
            members = [loads[index] for index in circuits]
            executions = max(load.executions for load in members)
            jobs.append(Job(tuple(sorted(circuits)), 0, executions, bill_for(members, limits), decoupled=kind))
    return jobs


def repeat_jobs(jobs: Sequence[Job], repeats: int) -> list[Job]:
    return [replace(job, repeat=repeat) for repeat in range(repeats) for job in jobs]


def _fewest_bins(circuits: list[int], loads: Sequence[Load], limits: Limits, reserved: int) -> list[list[int]]:
    """Deal the circuits out, most broadcasts first, to as few jobs as the two limits allow."""
    variants = loads[circuits[0]].variants
    sent = limits.executions // max(loads[index].executions for index in circuits)
    room = max(1, min(sent, limits.circuits or sent) // variants - reserved)
    all_broadcasts = sum(loads[index].broadcasts for index in circuits)
    least = max(ceil(len(circuits) / room), ceil(all_broadcasts / limits.broadcasts))
    for number in count(min(least, len(circuits))):
        bins: list[list[int]] = [[] for _ in range(number)]
        totals = [0] * number
        for index in sorted(circuits, key=lambda index: -loads[index].broadcasts):
            lightest = min((b for b in range(number) if len(bins[b]) < room), key=lambda b: (totals[b], len(bins[b])))
            bins[lightest].append(index)
            totals[lightest] += loads[index].broadcasts
        if max(totals) <= limits.broadcasts or number == len(circuits):
            break
    return bins

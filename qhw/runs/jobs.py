"""Splitting device circuits into the fewest jobs that IBM accepts, and what they will cost."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import ceil, floor
from typing import NamedTuple

from qhw.compiler.device import Device
from qhw.compiler.timing import schedule
from qhw.config import Config
from qhw.program.ops import broadcasts
from qhw.runs.plan import Circuit, Job

MOST_EXECUTIONS = 10_000_000
MOST_BROADCASTS = 2_400
MOST_SECONDS = 3 * 3600
SAFE_SHARE = 0.9  # of a budget, because a job that overruns its limit is paid for and lost
_JOB_SECONDS = 2.0
_HERON_DELAY_SECONDS = 250e-6
_LEAST_CIRCUIT_SECONDS = 100e-6  # IBM's rule of thumb of 350 microseconds an execution, less Heron's delay


class Load(NamedTuple):
    """What one circuit asks of a job."""

    shots: int
    broadcasts: int
    seconds_each: float


def load_of(circuit: Circuit, device: Device) -> Load:
    length = max(schedule(slot.ops, device).seconds for slot in circuit)
    return Load(
        shots=max(max(slot.shots) for slot in circuit),
        broadcasts=sum(broadcasts(slot.ops) for slot in circuit),
        seconds_each=device.rep_delay_seconds + max(length, _LEAST_CIRCUIT_SECONDS),
    )


def seconds_for(executions: int, device: Device | None) -> float:
    """For a job of short circuits, on a Heron device if none is given."""
    delay = device.rep_delay_seconds if device else _HERON_DELAY_SECONDS
    return _JOB_SECONDS + executions * (delay + _LEAST_CIRCUIT_SECONDS)


def jobs_for(loads: Sequence[Load], config: Config) -> list[Job]:
    # IBM refuses decoupling in a job that has an `if`, so such circuits then go in jobs of their own.
    decoupled = [config.dynamical_decoupling and not load.broadcasts for load in loads]
    jobs = []
    for kind in sorted(set(decoupled)):
        for circuits in _fewest_bins([index for index, each in enumerate(decoupled) if each == kind], loads):
            shots = max(loads[index].shots for index in circuits)
            seconds = _JOB_SECONDS + shots * sum(loads[index].seconds_each for index in circuits)
            jobs.append(Job(tuple(sorted(circuits)), 0, shots, seconds, decoupled=kind))
    repeated = [replace(job, repeat=repeat) for repeat in range(config.repeats) for job in jobs]
    return with_limits(repeated, budget=config.max_qpu_seconds)


def with_limits(jobs: Sequence[Job], *, budget: float) -> list[Job]:
    """IBM stops a job at its limit and keeps the time, so be generous, but only as far as the budget goes."""
    spare = budget / max(sum(job.seconds for job in jobs), _JOB_SECONDS)
    return [
        replace(
            job, max_seconds=max(ceil(job.seconds), floor(min(spare * job.seconds, 2 * job.seconds + 10, MOST_SECONDS)))
        )
        for job in jobs
    ]


def shots_that_fit(loads: Sequence[Load], config: Config, *, seconds: float) -> int:
    """With a tenth to spare where there is room."""

    def cost(shots: int) -> float:
        return sum(job.seconds for job in jobs_for([load._replace(shots=shots) for load in loads], config))

    choices = range(1, min(config.shots, MOST_EXECUTIONS) + 1)
    return bisect_right(choices, SAFE_SHARE * seconds, key=cost) or bisect_right(choices, seconds, key=cost)


def _fewest_bins(circuits: list[int], loads: Sequence[Load]) -> list[list[int]]:
    """Deal the circuits out, most broadcasts first, to as few jobs as the two limits allow."""
    room = max(1, MOST_EXECUTIONS // max(loads[index].shots for index in circuits))
    least = max(ceil(len(circuits) / room), ceil(sum(loads[index].broadcasts for index in circuits) / MOST_BROADCASTS))
    for number in count(min(least, len(circuits))):
        bins: list[list[int]] = [[] for _ in range(number)]
        totals = [0] * number
        for index in sorted(circuits, key=lambda index: -loads[index].broadcasts):
            lightest = min((b for b in range(number) if len(bins[b]) < room), key=lambda b: (totals[b], len(bins[b])))
            bins[lightest].append(index)
            totals[lightest] += loads[index].broadcasts
        if max(totals) <= MOST_BROADCASTS or number == len(circuits):
            break
    return bins

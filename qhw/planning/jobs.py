"""Splitting device circuits into the fewest jobs that a provider accepts, with their bills and time limits.

A provider stops a job at its limit, bills it, and returns nothing. So every limit needs slack over the estimate, and
the limits together must stay within the budget.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Literal, NamedTuple

import numpy as np

from qhw.backends.provider import Limits, Quota
from qhw.devices.device import Device
from qhw.devices.timing import merge, schedule
from qhw.planning.plan import Circuit, Job, Plan
from qhw.planning.sent_circuits import join_rounds
from qhw.program.ops import broadcasts

_HERON_DELAY_SECONDS = 250e-6
_TYPICAL_CIRCUIT_SECONDS = 20e-6


class Load(NamedTuple):
    """What one of a plan's circuits asks of a job."""

    shots: int
    broadcasts: int  # in all its rounds and variants
    seconds_each: float  # one execution, and the device's rest before the next
    bits: int = 0  # in one execution
    rounds: int = 1
    variants: int = 1  # or more, if it is split

    @property
    def executions(self) -> int:
        """Of each variant."""
        return ceil(self.shots / (self.rounds * self.variants))


def load_of(circuit: Circuit, device: Device, *, variants: int = 1) -> Load:
    """The X gates of twirling are left out of the time, for they take a hundredth as long as a measurement."""
    played = [join_rounds([slot.ops] * slot.rounds, slot.between_rounds) for slot in circuit]
    if bits_sent := sum(map(broadcasts, played)):
        length = schedule(merge(played), device).seconds
    else:
        length = max(schedule(ops, device).seconds for ops in played)
    variants = circuit[0].sendings(variants)
    shots, bits = max(max(slot.shots) for slot in circuit), sum(slot.sent_width for slot in circuit)
    return Load(shots, bits_sent * variants, device.rep_delay_seconds + length, bits, circuit[0].rounds, variants)


def loads_of(plan: Plan, job: Job) -> list[Load]:
    device = plan.device_of_job(job)
    return [load_of(circuit, device, variants=plan.variants) for circuit in plan.circuits_of(job)]


def bill_for(
    loads: Sequence[Load], limits: Limits, device: str, *, executions: int | None = None, besides: float = 0
) -> float:
    """The bill of one job. Its circuits all run as often as the one that needs most, unless `executions` is given."""
    executions = executions or max(load.executions for load in loads)
    each = sum(load.variants * (load.seconds_each + limits.execution_overhead_seconds) for load in loads)
    return limits.bill(executions * each + besides, device)


def typical_bill(executions: int, device: Device | None, limits: Limits) -> float:
    """The bill of a job whose circuits are not known yet, on a Heron device if none is given."""
    name, delay = (device.name, device.rep_delay_seconds) if device else ("", _HERON_DELAY_SECONDS)
    return bill_for([Load(executions, 0, delay + _TYPICAL_CIRCUIT_SECONDS)], limits, name)


def share_of_job(loads: Sequence[Load], limits: Limits, *, executions: int) -> float:
    """How full they make a job, by the limit that they come nearest to. Above 1, they do not fit."""
    return float((sum(map(_size, loads), np.zeros(3)) / _capacity(limits, executions)).max())


def split_into_jobs(loads: Sequence[Load], limits: Limits, *, reserved: Sequence[Load] = ()) -> list[Job]:
    """The jobs of one repeat, with no bill or time limit yet. Each keeps room for the `reserved` circuits."""
    room = _capacity(limits, max(load.executions for load in loads)) - sum(map(_size, reserved))
    dealt = _deal(np.array([_size(load) for load in loads]), np.maximum(room, 1))
    return [Job(tuple(circuits), 0, max(loads[index].executions for index in circuits)) for circuits in dealt]


def _size(load: Load) -> np.ndarray:
    """The circuits that are sent, their broadcasts, and their bits in one execution of each."""
    return np.array([load.variants, load.broadcasts, load.variants * load.bits], dtype=float)


def _capacity(limits: Limits, executions: int) -> np.ndarray:
    """The same three figures for a full job."""
    circuits = limits.executions // executions
    most = min(circuits, limits.circuits or circuits), limits.broadcasts, limits.result_bits // executions
    return np.array([max(each, 1) for each in most], dtype=float)


def _deal(sizes: np.ndarray, room: np.ndarray) -> list[list[int]]:
    """Give each circuit, the largest first, to the emptiest job. One that does not fit there starts another."""
    room[0] = max(room[0] // sizes[0, 0], 1) * sizes[0, 0]  # a circuit's variants stay together
    fewest = min(ceil((sizes.sum(axis=0) / room).max()), len(sizes))
    jobs: list[list[int]] = [[] for _ in range(fewest)]
    totals, by_fullness = np.zeros_like(sizes), [(0.0, number) for number in range(fewest)]
    for index in np.argsort(-(sizes / room).max(axis=1), kind="stable").tolist():
        number = by_fullness[0][1]
        if jobs[number] and (totals[number] + sizes[index] > room).any():
            number = len(jobs)
            jobs.append([])
        else:
            heapq.heappop(by_fullness)
        jobs[number].append(index)
        totals[number] += sizes[index]
        heapq.heappush(by_fullness, ((totals[number] / room).max(), number))
    return [sorted(members) for members in jobs]


def least_limit(bill: float) -> int:
    """The lowest limit that a job may be sent with: a tenth over its estimated bill, and so a second at least."""
    return ceil(bill) + ceil(bill / 10)


def with_time_limits(
    jobs: Sequence[Job], limits: Limits, *, budget: float, least: Sequence[int] | None = None
) -> list[Job]:
    """Give each job its least limit, and a share of what the budget has beyond those, up to twice its bill and 10 s.

    Where the least limits alone pass the budget, the caller has to refuse the jobs.
    """
    least = least or [least_limit(job.seconds) for job in jobs]
    generosity = max(budget / max(sum(least), 1), 1)
    limited = []
    for job, lowest in zip(jobs, least, strict=True):
        highest = min(2 * job.seconds + 10, limits.job_seconds)
        limited.append(replace(job, max_seconds=max(lowest, floor(min(generosity * lowest, highest)))))
    return limited


@dataclass(frozen=True)
class Allowance:
    """What may be spent: the user's `max_qpu_seconds`, and what is left of the instance's quota."""

    budget: float
    quota: Quota

    def covers(self, bills: Sequence[float]) -> bool:
        return self.shortfall(bills) is None

    def quota_is_short(self, bills: Sequence[float]) -> bool:
        """Whether the bills pass the quota, so that no higher budget would help."""
        return self.quota.seconds_left is not None and self.quota.seconds_left < sum(bills)

    def lacking(self, bills: Sequence[float]) -> Literal["quota", "budget"]:
        """The kind of error for bills that are not covered."""
        return "quota" if self.quota_is_short(bills) else "budget"

    def shortfall(self, bills: Sequence[float], *, least: Sequence[int] | None = None) -> str | None:
        """Say what jobs with these bills need and do not have, if anything."""
        seconds, with_slack = sum(bills), sum(least or map(least_limit, bills))
        if self.quota_is_short(bills):
            return f"about {seconds:g} s of QPU time, and the instance has {self.quota} of its quota left"
        if with_slack > self.budget:
            return (
                f"about {seconds:g} s of QPU time, or {with_slack} s with the slack that keeps a job from being "
                f"stopped at its limit, and max_qpu_seconds is {self.budget:g}"
            )
        return None

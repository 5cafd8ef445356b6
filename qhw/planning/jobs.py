"""Splitting device circuits into the fewest jobs that a provider accepts, and what they will be billed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import ceil
from typing import NamedTuple

from qhw.backends.provider import Limits
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.timing import schedule
from qhw.planning.plan import Circuit, Job, merge_slots
from qhw.program.ops import broadcasts

_HERON_DELAY_SECONDS = 250e-6
_TYPICAL_CIRCUIT_SECONDS = 20e-6


class Load(NamedTuple):
    """What one circuit asks of a job."""

    shots: int
    broadcasts: int
    seconds_each: float  # the circuit, and the device's rest before the next shot


def load_of(circuit: Circuit, device: Device) -> Load:
    bits_sent = sum(broadcasts(slot.ops) for slot in circuit)
    if bits_sent:
        length = schedule(merge_slots(circuit), device).seconds
    else:
        length = max(schedule(slot.ops, device).seconds for slot in circuit)
    return Load(max(max(slot.shots) for slot in circuit), bits_sent, device.rep_delay_seconds + length)


def bill_for(loads: Sequence[Load], limits: Limits) -> float:
    """The bill of one job with these circuits. They all take the shots of the one that needs most."""
    shots = max(load.shots for load in loads)
    return limits.bill(shots * sum(load.seconds_each + limits.execution_overhead_seconds for load in loads))


def typical_bill(executions: int, device: Device | None, limits: Limits) -> float:
    """The bill of a job whose circuits are not known yet, on a Heron device if none is given."""
    delay = device.rep_delay_seconds if device else _HERON_DELAY_SECONDS
    return bill_for([Load(executions, 0, delay + _TYPICAL_CIRCUIT_SECONDS)], limits)


def split_into_jobs(loads: Sequence[Load], config: Config, limits: Limits) -> list[Job]:
    """The jobs of all repeats, each with its estimated bill and no time limit yet."""
    # IBM refuses decoupling in a job that has an `if`, so such circuits then go in jobs of their own.
    decoupled = [config.dynamical_decoupling and not load.broadcasts for load in loads]
    jobs = []
    for kind in sorted(set(decoupled)):
        for circuits in _fewest_bins([index for index, each in enumerate(decoupled) if each == kind], loads, limits):
            members = [loads[index] for index in circuits]
            shots = max(load.shots for load in members)
            jobs.append(Job(tuple(sorted(circuits)), 0, shots, bill_for(members, limits), decoupled=kind))
    return [replace(job, repeat=repeat) for repeat in range(config.repeats) for job in jobs]


def _fewest_bins(circuits: list[int], loads: Sequence[Load], limits: Limits) -> list[list[int]]:
    """Deal the circuits out, most broadcasts first, to as few jobs as the two limits allow."""
    room = max(1, limits.executions // max(loads[index].shots for index in circuits))
    room = min(room, limits.circuits or room)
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

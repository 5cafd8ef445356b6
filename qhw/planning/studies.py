"""Making a study fair. Its arms run in the same jobs, so drift falls on them alike.

The jobs belong to a carrier: a plan whose games and circuits are those of its arms, one arm after another. A carrier
is sent and resumed like any run. Each arm keeps jobs of its own, which stand for its parts of the carrier's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count, groupby
from math import ceil
from typing import NamedTuple

from qhw.backends.provider import Limits
from qhw.backends.qiskit_backend.handles import is_qiskit_backend
from qhw.planning.jobs import Load, bill_for, load_of, loads_of, share_of_job, split_into_jobs
from qhw.planning.plan import READOUT, Chunk, Circuit, Job, Plan, renumbered
from qhw.planning.scheduling import add_readout_circuits, readout_loads


def chip_of(backend: str) -> str:
    """A device and its snapshot, such as ibm_fez and fake_fez, are one chip."""
    if is_qiskit_backend(backend):
        return backend.partition("@")[0]
    return backend.partition("_")[2] or backend


class Sharing(NamedTuple):
    """A carrier, and the arms that it carries. Jobs that go together have the same number as their `shared`."""

    carrier: Plan
    arms: list[Plan]


class _Member(NamedTuple):
    """A circuit of games, and the arm that it belongs to."""

    arm: int
    circuit: int
    load: Load


def group_by_carrier(arms: Sequence[Plan]) -> list[list[Plan]]:
    """The arms that one carrier can hold: those on one device, with the same options and number of variants."""
    groups = defaultdict(list)
    for arm in arms:
        options = arm.variants, arm.device and arm.device.rep_delay_seconds, arm.config.scheduler_timing
        groups[arm.provider, (arm.instance or {}).get("crn"), arm.backend, options].append(arm)
    return list(groups.values())


def share_jobs(arms: Sequence[Plan], limits: Limits, *, first_number: int) -> Sharing:
    """Deal the arms' circuits out to the fewest jobs. They have their bills, and no time limits yet."""
    batches = list(_split_into_batches(arms, limits))
    with_readout = [_take_part(arm, number, batches, limits) for number, arm in enumerate(arms)]
    arms = [arm for arm, _ in with_readout]
    first_circuits = [0, *accumulate(len(arm.circuits) for arm in arms)]
    loads = [{batch: loads_of(arm, job) for batch, job in jobs.items()} for arm, jobs in with_readout]

    carrier_jobs: list[Job] = []
    arm_jobs: list[list[Job]] = [[] for _ in arms]
    numbers = count(first_number)
    for repeat in range(max(arm.config.repeats for arm in arms)):
        for batch in range(len(batches)):
            parts = {
                number: jobs[batch]
                for number, (arm, jobs) in enumerate(with_readout)
                if batch in jobs and repeat < arm.config.repeats
            }
            if not parts:
                continue
            bill = bill_for([load for number in parts for load in loads[number][batch]], limits, arms[0].backend)
            whole = replace(next(iter(parts.values())), repeat=repeat, shared=next(numbers), max_seconds=0)
            circuits = [[first_circuits[number] + index for index in part.circuits] for number, part in parts.items()]
            carrier_jobs.append(replace(whole, circuits=_interleave(circuits), seconds=bill))
            # On a backend that states no durations, every circuit counts the same.
            times = {number: sum(load.seconds_each or 1 for load in loads[number][batch]) for number in parts}
            for number, part in parts.items():
                share = times[number] / sum(times.values())
                arm_jobs[number].append(replace(whole, circuits=part.circuits, seconds=bill * share))

    carrier = replace(
        arms[0],
        programs=tuple(program for arm in arms for program in arm.programs),
        circuits=tuple(_renumber_circuits(arms)),
        jobs=tuple(carrier_jobs),
        notes=(),
        study=None,
    )
    return Sharing(carrier, [replace(arm, jobs=tuple(jobs)) for arm, jobs in zip(arms, arm_jobs, strict=True)])


def locate_chunk(carrier: Plan, chunk: Chunk) -> tuple[str, Chunk]:
    """The run that a chunk of a carrier's shots belongs to, and its place in that run."""
    for arm in carrier.carries:
        if chunk.game == READOUT:
            if chunk.part < arm.circuits:
                return arm.run, chunk
            chunk = chunk._replace(part=chunk.part - arm.circuits)
        else:
            if chunk.game < arm.games:
                return arm.run, chunk
            chunk = chunk._replace(game=chunk.game - arm.games)
    raise AssertionError("a carrier has no circuits but those of its arms")


def _split_into_batches(arms: Sequence[Plan], limits: Limits) -> Iterator[tuple[Job, list[_Member]]]:
    """The jobs of one repeat. A job has one number of executions for all its circuits."""
    alike: dict[int, list[_Member]] = defaultdict(list)
    for number, arm in enumerate(arms):
        assert arm.device
        executions = ceil(arm.config.shots / (arm.rounds * arm.slots[0].sendings(arm.variants)))
        for job in (job for job in arm.jobs if job.repeat == 0):
            for index in (index for index in job.circuits if arm.circuits[index][0].game != READOUT):
                load = load_of(arm.circuits[index], arm.device, variants=arm.variants)
                alike[executions].append(_Member(number, index, load))
    readouts = [readout_loads(arm, limits) for arm in arms]
    for executions, members in alike.items():
        # Each arm in a job brings its own readout circuits, so only as many arms share as leave half of it for games.
        teams: list[tuple[list[_Member], list[Load]]] = []
        for number, own in groupby(members, key=lambda member: member.arm):
            if not teams or share_of_job(teams[-1][1] + readouts[number], limits, executions=executions) > 0.5:
                teams.append(([], []))
            teams[-1][0].extend(own)
            teams[-1][1].extend(readouts[number])
        for team, reserved in teams:
            # Circuits are dealt out in turn, so every job gets some of each arm.
            loads = [member.load for member in team]
            for job in split_into_jobs(loads, limits, reserved=reserved):
                yield job, [team[index] for index in job.circuits]


def _take_part(
    arm: Plan, number: int, batches: Sequence[tuple[Job, list[_Member]]], limits: Limits
) -> tuple[Plan, dict[int, Job]]:
    """The arm's part of each batch that it is in, with readout circuits made anew for those parts."""
    parts = {}
    for batch, (job, members) in enumerate(batches):
        if circuits := sorted(member.circuit for member in members if member.arm == number):
            parts[batch] = replace(job, circuits=tuple(circuits))
    arm = replace(arm, circuits=tuple(circuit for circuit in arm.circuits if circuit[0].game != READOUT))
    arm, jobs = add_readout_circuits(arm, list(parts.values()), limits)
    return arm, dict(zip(parts, jobs, strict=True))


def _interleave(arms: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Spread each arm's circuits evenly through the job. The order is A B B A, so that no arm always goes first."""
    places = []
    for number, circuits in enumerate(arms):
        for position, circuit in enumerate(circuits):
            turn = number if position % 2 == 0 else -number
            places.append(((position + 0.5) / len(circuits), turn, circuit))
    return tuple(circuit for *_, circuit in sorted(places))


def _renumber_circuits(arms: Sequence[Plan]) -> Iterator[Circuit]:
    games = circuits = 0
    for arm in arms:
        for circuit in arm.circuits:
            yield renumbered(circuit, circuits=circuits, games=games)
        games += len(arm.programs)
        circuits += len(arm.circuits)

"""Cutting a run into instalments, so that it can be paid for over several days. Its user knows them as its parts.

The plan's first `released` jobs may be sent, and never change again. The others wait. A game is placed for good when
its first repeat is released, and its later repeats keep those qubits. Until then its circuits only stand for what it
will cost.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil

from qhw._util.advice import option
from qhw._util.text import quoted
from qhw.backends.provider import Limits
from qhw.compiler.checking import validate_for_device
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.planning.calibrations import Calibrations
from qhw.planning.jobs import Allowance, least_limit, with_time_limits
from qhw.planning.plan import READOUT, Job, Plan, Refusal, renumbered
from qhw.planning.planner import place_again, validate_routing
from qhw.planning.scheduling import schedule_jobs


@dataclass(frozen=True)
class Spend:
    """What one instalment may cost. `overrun` is how much dearer than its estimate the run's last job was."""

    allowance: Allowance
    overrun: float = 1.0

    def bills(self, jobs: Iterable[Job]) -> list[float]:
        return [ceil(round(job.seconds * self.overrun, 6)) for job in jobs]

    def covers(self, jobs: Iterable[Job]) -> bool:
        return self.allowance.covers(self.bills(jobs))

    def require(self, jobs: Iterable[Job], *, what: str) -> None:
        """Raise InputError unless the jobs are covered."""
        if self.allowance.covers(bills := self.bills(jobs)):
            return
        need = f"{what} would take about {sum(bills):g} s of QPU time"
        if self.allowance.quota_is_short(bills):
            raise InputError(f"{need}, and the quota has {self.allowance.quota} to spare", kind="quota")
        enough = option("spend", sum(map(least_limit, bills)))
        raise InputError(f"{need}. With slack, so that no job is stopped at its limit: {enough}", kind="budget")


def release_next(plan: Plan, calibrations: Calibrations, limits: Limits, spend: Spend) -> Plan:
    """Release as much of what waits as fits: further repeats of the games that are placed, or else new games."""
    assert plan.released is not None
    sent, waiting = plan.jobs[: plan.released], plan.jobs[plan.released :]
    placed = 1 + max((index for job in sent for index in job.circuits), default=-1)
    repeats = [job for job in waiting if job.circuits[0] < placed]
    faults = [_fault(plan, job, calibrations.current) for job in repeats]
    ready = [job for job, fault in zip(repeats, faults, strict=True) if not fault]
    unplaced: Sequence[Job] = waiting[len(repeats) :]
    if unplaced and not any(spend.covers([job]) for job in ready):
        plan, ready, unplaced = _place_more_games(plan, placed, calibrations, limits, spend)
        repeats += ready
    elif not ready:
        raise InputError(f"the repeats that wait keep their qubits, and for now {faults[0]}")
    spend.require([min(ready, key=lambda job: job.seconds)], what="the next repeat")

    chosen: list[Job] = []
    for job in ready:
        if spend.covers([*chosen, job]):
            chosen.append(job)
            repeats.remove(job)
    least = list(map(least_limit, spend.bills(chosen)))
    chosen = with_time_limits(chosen, limits, budget=spend.allowance.budget, least=least)
    return replace(plan, jobs=(*sent, *chosen, *repeats, *unplaced), released=len(sent) + len(chosen))


def _fault(plan: Plan, job: Job, device: Device) -> str | None:
    return next(filter(None, (validate_for_device(slot.ops, device) for slot in plan.slots_of(job))), None)


def _place_more_games(
    plan: Plan, placed: int, calibrations: Calibrations, limits: Limits, spend: Spend
) -> tuple[Plan, list[Job], list[Job]]:
    """Give the plan new circuits after its first `placed`. Returns it, the jobs of those games, and the rest's."""
    games = sorted({slot.game for circuit in plan.circuits[placed:] for slot in circuit} - {READOUT})
    instalment = _most_that_fit(plan, games, calibrations, limits, spend)
    assert instalment.device
    validate_routing(instalment, instalment.slots, instalment.device)
    taken = {slot.game for slot in instalment.slots}
    # The rest are divided as this instalment was, so that their estimate has each further job's overhead.
    circuits_a_job = max(map(instalment.circuits_sent, instalment.jobs))
    rest = _keep_games(plan, set(games) - taken, replace(limits, circuits=circuits_a_job))
    plan, jobs = _append(replace(plan, circuits=plan.circuits[:placed]), instalment)
    plan, other_jobs = _append(plan, rest)
    if placed:
        plan = replace(plan, later_devices=plan.later_devices | dict.fromkeys(taken, instalment.device))
    return plan, jobs, other_jobs


def _most_that_fit(plan: Plan, games: Sequence[int], calibrations: Calibrations, limits: Limits, spend: Spend) -> Plan:
    """A plan of as many of the first games as can have one repeat."""
    first = cache(lambda count: place_again(plan, games[:count], calibrations, limits))

    def one_repeat(count: int) -> list[Job]:
        return [job for job in first(count).jobs if job.repeat == 0]

    def is_too_many(count: int) -> bool:
        try:
            return not spend.covers(one_repeat(count))
        except Refusal:  # the games before one that cannot run today still can
            return True

    spend.require(one_repeat(1), what=f"game {quoted(plan.programs[games[0]].game.name)} alone")
    fits = 1
    while fits < len(games) and not is_too_many(more := min(4 * fits, len(games))):
        fits = more
    return first(fits + bisect_right(range(fits + 1, min(4 * fits, len(games))), False, key=is_too_many))


def _keep_games(plan: Plan, games: Collection[int], limits: Limits) -> Plan:
    circuits = (tuple(slot for slot in circuit if slot.game in games) for circuit in plan.circuits)
    config = plan.config.model_copy(update={"rounds": plan.rounds})
    return schedule_jobs(replace(plan, config=config, circuits=tuple(filter(None, circuits)), jobs=()), limits)


def _append(plan: Plan, other: Plan) -> tuple[Plan, list[Job]]:
    """The plan with the other's circuits after its own, and the other's jobs with their circuits' new numbers."""
    start = len(plan.circuits)
    circuits = (renumbered(circuit, circuits=start) for circuit in other.circuits)
    jobs = [replace(job, circuits=tuple(start + index for index in job.circuits)) for job in other.jobs]
    return replace(plan, circuits=(*plan.circuits, *circuits)), jobs

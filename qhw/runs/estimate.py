"""What a plan would cost, and whether that is allowed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from qhw.config import Config
from qhw.runs.jobs import load_of, shots_that_fit
from qhw.runs.plan import Job, Plan
from qhw.text import counted, percent, quoted

_DROWNED = 0.5


@dataclass(frozen=True)
class Estimate:
    """For a snapshot, `qpu_seconds` is what its device would charge; simulating it is free."""

    backend: str
    hardware: bool
    jobs: int
    circuits: int
    shots: int
    qpu_seconds: float
    fault_chances: Mapping[str, float]  # for each game: that any gate or reading errs in a shot
    instance: Mapping[str, str] | None
    queue: int | None
    qpu_seconds_left: float | None
    refusal: str | None  # why a run on hardware would be refused
    warnings: Sequence[str]

    @property
    def expected_error(self) -> float:
        return sum(self.fault_chances.values()) / max(len(self.fault_chances), 1)

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self), "expected_error": self.expected_error}


def estimate_of(
    plan: Plan, *, queue: int | None = None, seconds_left: float | None = None, jobs: Sequence[Job] | None = None
) -> Estimate:
    """Of the whole plan, or of some of its `jobs`."""
    chosen = (plan.jobs if jobs is None else jobs) if plan.device else ()
    faults = {program.game.name: plan.fault_chance(game) or 0.0 for game, program in enumerate(plan.programs)}
    warnings = [
        f"{quoted(name)}: {percent(fault)} of its shots would have a fault, so noise would drown the result"
        for name, fault in faults.items()
        if fault > _DROWNED
    ]
    seconds = sum(job.seconds for job in chosen)
    return Estimate(
        backend=plan.backend,
        hardware=plan.origin == "hardware",
        jobs=len(chosen),
        circuits=sum(len(job.circuits) for job in chosen) if plan.device else len(plan.circuits),
        shots=plan.config["shots"],
        qpu_seconds=round(seconds, 2),
        fault_chances=faults,
        instance=plan.instance,
        queue=queue,
        qpu_seconds_left=seconds_left,
        refusal=_refusal(plan, seconds, seconds_left),
        warnings=warnings,
    )


def spendable(*, budget: float, seconds_left: float | None) -> float:
    return budget if seconds_left is None else min(budget, seconds_left)


def quota_forbids(seconds: float, *, budget: float, seconds_left: float | None) -> bool:
    """Whether this much passes the quota left, and that is the tighter of the two bounds."""
    return seconds_left is not None and seconds_left < min(budget, seconds)


def shortfall(seconds: float, *, budget: float, seconds_left: float | None) -> str | None:
    """What stands in the way of spending this much, if anything does."""
    if quota_forbids(seconds, budget=budget, seconds_left=seconds_left):
        return f"about {seconds:.1f} s of QPU time, and the instance has {seconds_left:g} s of its quota left"
    return f"about {seconds:.1f} s of QPU time, and max_qpu_seconds is {budget:g}" if seconds > budget else None


def _refusal(plan: Plan, seconds: float, seconds_left: float | None) -> str | None:
    budget = plan.config["max_qpu_seconds"]
    if plan.device is None or not (need := shortfall(seconds, budget=budget, seconds_left=seconds_left)):
        return None
    loads = [load_of(circuit, plan.device) for circuit in plan.circuits]
    allowed = spendable(budget=budget, seconds_left=seconds_left)
    shots = shots_that_fit(loads, Config(**plan.config), seconds=allowed)
    way_out = f"{counted(shots, 'shot')} would fit: --shots {shots}" if shots else "no number of shots would fit"
    return f"the run needs {need}; {way_out}"

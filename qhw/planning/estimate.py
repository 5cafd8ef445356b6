"""What a plan would cost, and whether that is allowed."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from math import ceil
from typing import Any

from qhw._util.advice import option
from qhw._util.text import counted, percent, printable, roughly
from qhw.backends.provider import Limits, Quota
from qhw.errors import Kind
from qhw.planning.copies import probe_shots
from qhw.planning.jobs import Allowance, Load, bill_for, least_limit, loads_of
from qhw.planning.plan import Job, Plan
from qhw.planning.sent_circuits import with_decoupling
from qhw.planning.warnings import all_warnings

_LEAST_GAIN = 0.05  # of the expected error; less is within what a probe can tell


@dataclass(frozen=True)
class Estimate:
    """What a run would cost. For a snapshot it is what its device would charge, though simulating it is free.

    Attributes:
        backend: The device or simulator, with `least_busy` resolved.
        hardware: Whether the run would spend QPU time.
        jobs, circuits: How many would be sent.
        shots: For each game, in each repeat.
        qpu_seconds: The estimated bill.
        fault_chances: For each game, the chance that anything errs in a shot. `expected_error` is their mean.
        instance, queue: The instance that would pay, and the jobs that wait for the device.
        qpu_seconds_left: The instance's quota, or None if that is unknown.
        qpu_seconds_left_approximate: Whether the quota was converted from IBM's resource units.
        refusal: Why a run on hardware would be refused, if it would.
        refusal_kind: The `kind` of that error: "budget" or "quota".
        warnings: What the user should know before the run.
        rounds: How often one execution would play its games.
        with_rounds: For a run of one round, the `rounds` and `qpu_seconds` of `rounds: auto`, if that costs less.
        with_copies: For a few games without copies, the `copies` and `qpu_seconds` of three copies, or of two.
        kept_shots: For each game, how many of its `shots` a perfect device would keep after post-selection.
        decoupling: Where precession has been measured: `expected_error` as it would be with dynamical decoupling
            (`error_with`) and without (`error_without`), and whether it `helps`.
        first_part: With `spend`, the `games`, `jobs` and `qpu_seconds` that would be sent now.
        probe: The id of the probe or other run whose measured figures the estimate rests on, if any.
        suspects: The qubits which that run found much worse than published.
    """

    backend: str
    hardware: bool
    jobs: int
    circuits: int
    shots: int
    qpu_seconds: float
    fault_chances: Mapping[str, float] = field(repr=False)
    instance: Mapping[str, str] | None
    queue: int | None
    qpu_seconds_left: float | None
    refusal: str | None
    warnings: Sequence[str] = field(repr=False)
    qpu_seconds_left_approximate: bool = False
    rounds: int = 1
    with_rounds: Mapping[str, float] | None = None
    kept_shots: Mapping[str, float] = field(default_factory=dict, repr=False)
    probe: str | None = None
    suspects: Sequence[int] = ()
    with_copies: Mapping[str, float] | None = None
    refusal_kind: Kind | None = None
    decoupling: Mapping[str, float] | None = None
    first_part: Mapping[str, float] | None = None

    @property
    def expected_error(self) -> float:
        return sum(self.fault_chances.values()) / max(len(self.fault_chances), 1)

    @property
    def quota(self) -> Quota:
        return Quota(self.qpu_seconds_left, self.qpu_seconds_left_approximate)

    @property
    def post_selected(self) -> dict[str, float]:
        """The `kept_shots` of the games that lose some."""
        return {name: kept for name, kept in self.kept_shots.items() if kept < self.shots}

    def kept_phrase(self) -> str:
        """Say how many shots are kept, if any game is post-selected."""
        if not (games := self.post_selected):
            return ""
        least, most = min(games.values()), max(games.values())
        span = roughly(least) if roughly(least) == roughly(most) else f"{roughly(least)} to {roughly(most)}"
        which = "" if len(self.kept_shots) == 1 else f", in {len(games):,} of the {len(self.kept_shots):,} games"
        return f"about {span} of {counted(self.shots, 'shot')}{which}"

    @property
    def decoupling_advice(self) -> str | None:
        if not self.decoupling:
            return None
        verdict = "would help" if self.decoupling["helps"] else "would not help"
        echoed, plain = percent(self.decoupling["error_with"]), percent(self.decoupling["error_without"])
        setting = option("dynamical_decoupling", True)
        return f"{setting} {verdict}: {echoed} of the shots err with it, and {plain} without"

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self), "expected_error": self.expected_error}

    def _repr_html_(self) -> str:
        figures = {
            "games": f"{len(self.fault_chances):,}",
            "jobs": f"{self.jobs:,}",
            "circuits": f"{self.circuits:,}",
            "shots a game": f"{self.shots:,}",
            "QPU time": f"{self.qpu_seconds:g} s",
            "shots with a fault": percent(self.expected_error),
        }
        if kept := self.kept_phrase():
            figures["kept"] = kept
        if self.first_part:
            figures["first part"] = f"{self.first_part['qpu_seconds']:g} s"
        if self.qpu_seconds_left is not None:
            figures["QPU time left"] = str(self.quota)
        if self.queue is not None:
            figures["jobs waiting"] = f"{self.queue:,}"
        if self.probe:
            figures["by the figures of"] = self.probe
        sentences = [f"Warning: {warning}" for warning in dict.fromkeys(self.warnings)]
        if len(sentences) > 5:
            sentences[5:] = [f"And {len(sentences) - 5:,} more."]
        if advice := self.decoupling_advice:
            sentences.insert(0, f"{advice}.")
        if self.refusal:
            sentences.insert(0, f"A run on the device would be refused: {self.refusal}")
        where = f"on {self.backend}" if self.hardware else f"for {self.backend}, which is free to simulate"
        headers = "".join(f"<th>{name}</th>" for name in figures)
        cells = "".join(f"<td>{escape(figure)}</td>" for figure in figures.values())
        remarks = "".join(f"<p>{escape(printable(sentence))}</p>" for sentence in sentences)
        remarks = re.sub(r"`(qhw[ .][^`<]*|if)`", r"<code>\1</code>", remarks)
        # These classes keep MathJax, in its versions 2 and 3, from reading a name such as $x$ as a formula.
        return (
            f'<div class="qhw tex2jax_ignore mathjax_ignore"><p><b>Estimate</b> {escape(printable(where))}</p>'
            f"<table><thead><tr>{headers}</tr></thead><tbody><tr>{cells}</tr></tbody></table>{remarks}</div>"
        )


def estimate_of(
    plan: Plan,
    limits: Limits,
    *,
    queue: int | None = None,
    quota: Quota | None = None,
    jobs: Sequence[Job] | None = None,
) -> Estimate:
    """Of the whole plan, or of some of its `jobs`."""
    quota = quota or Quota()
    chosen = (plan.jobs if jobs is None else jobs) if plan.device else ()
    games = [(game, program) for game, program in enumerate(plan.programs) if program.purpose != "probe"]
    faults = {program.game.name: plan.fault_chance(game) or 0.0 for game, program in games}
    allowance = Allowance(plan.config.max_qpu_seconds, quota)
    refusal = _refusal(plan, limits, allowance)
    measured = plan.measured if plan.measured and not plan.measured.is_misordered else None
    return Estimate(
        backend=plan.backend,
        hardware=plan.origin == "hardware",
        jobs=len(chosen),
        circuits=sum(map(plan.circuits_sent, chosen)) if plan.device else len(plan.circuits),
        shots=plan.config.shots,
        qpu_seconds=sum((job.seconds for job in chosen), 0.0),
        fault_chances=faults,
        instance=plan.instance,
        queue=queue,
        qpu_seconds_left=quota.seconds_left,
        refusal=refusal,
        refusal_kind=allowance.lacking([job.seconds for job in plan.jobs]) if refusal else None,
        warnings=list(all_warnings(plan, limits, faults, quota)),
        qpu_seconds_left_approximate=quota.approximate,
        rounds=plan.rounds,
        kept_shots=plan.kept_shots(),
        decoupling=_weigh_decoupling(plan),
        probe=measured.run if measured else None,
        suspects=list(measured.suspects) if measured else [],
    )


def _weigh_decoupling(plan: Plan) -> dict[str, float] | None:
    """Pulses have errors of their own, so they help only where qubits precess enough."""
    device = plan.device
    if not (device and plan.slots and (device.precesses or (device.measured and device.measured.has_precession))):
        return None

    def expected_error(*, wanted: bool) -> float:
        changed = with_decoupling(plan, wanted=wanted)
        return sum(changed.fault_chance(game) or 0.0 for game in range(len(plan.programs))) / len(plan.programs)

    plain, echoed = expected_error(wanted=False), expected_error(wanted=True)
    return {"helps": echoed < (1 - _LEAST_GAIN) * plain, "error_without": plain, "error_with": echoed}


def _refusal(plan: Plan, limits: Limits, allowance: Allowance) -> str | None:
    bills = [job.seconds for job in plan.jobs]
    if plan.device is None or not (need := allowance.shortfall(bills)):
        return None
    config = plan.config
    first_repeat = [job for job in plan.jobs if job.repeat == 0]
    loads = [_loads_and_probe(plan, job, limits) for job in first_repeat]

    def is_too_many(shots: int) -> bool:
        executions = ceil(shots / (plan.rounds * plan.sendings(plan.circuits[0])))
        bills = [bill_for(each, limits, plan.backend, executions=executions, besides=probe) for each, probe in loads]
        return not allowance.covers(bills * config.repeats)

    shots = bisect_right(range(1, min(config.shots, limits.executions) + 1), False, key=is_too_many)
    ways_out = [
        f"{counted(shots, 'shot')} would fit: {option('shots', shots)}" if shots else "no number of shots would fit"
    ]
    one_repeat = [job.seconds for job in first_repeat]
    if repeats := max(n for n in range(config.repeats) if allowance.covers(one_repeat * n)):
        ways_out.append(f"{counted(repeats, 'repeat')} would fit: {option('repeats', repeats)}")
    if not allowance.quota_is_short(bills):
        ways_out.append(f"to allow it as it is: {option('max_qpu_seconds', sum(map(least_limit, bills)))}")
    return f"the run needs {need}; {'; '.join(ways_out)}"


def _loads_and_probe(plan: Plan, job: Job, limits: Limits) -> tuple[list[Load], float]:
    """What grows with a job's shots, and the most seconds that the probe of its copies takes, which do not."""
    games: list[Load] = []
    tests: list[Load] = []
    for circuit, load in zip(plan.circuits_of(job), loads_of(plan, job), strict=True):
        (tests if plan.has_copies and circuit[0].test else games).append(load)
    seconds_each = sum(load.seconds_each + limits.execution_overhead_seconds for load in tests)
    return games, seconds_each * max(job.shots, probe_shots(plan.device))

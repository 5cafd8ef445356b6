"""Taking all of a study's arms from their settings to collected, with one estimate, one budget and one question."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import inf
from typing import NamedTuple

from qhw._util.advice import Call, option
from qhw._util.parallel import dask_client
from qhw._util.text import counted, one_of
from qhw._util.timeouts import Deadline
from qhw.backends.provider import Limits, Quota
from qhw.backends.registry import LEAST_BUSY, SNAPSHOT_LIMITS
from qhw.compiler.placing import DoesNotFit
from qhw.config import Config
from qhw.errors import BackendError, InputError, Kind, NotFinished
from qhw.execution.device_run import DeviceRun
from qhw.execution.runner import Runner
from qhw.execution.sending import add_estimates
from qhw.execution.simulated_run import simulate
from qhw.execution.watcher import describe_stops, resumable, resume_line
from qhw.planning.estimate import Estimate
from qhw.planning.jobs import Allowance, least_limit, with_time_limits
from qhw.planning.plan import Arm, Plan, Setting
from qhw.planning.same_qubits import adapt_placement, join_reset_games, models_for, placement_key, placement_order
from qhw.planning.sent_circuits import gets_pulses, with_decoupling
from qhw.planning.simulating import run_simulator, sampling_of
from qhw.planning.studies import group_by_carrier, share_jobs
from qhw.planning.warnings import shot_warnings
from qhw.program.parts import Program
from qhw.store.keys import Key
from qhw.store.studies import EarlierStudy, add_study, find_study, load_arms

_MOST_WARNINGS = 3  # for each arm, which may have one for every game


class ArmRequest(NamedTuple):
    """An arm as the study's file asks for it."""

    arm: Arm
    programs: Sequence[Program]
    config: Config


class StudyPlan(NamedTuple):
    arms: list[Plan]
    carriers: list[Plan]  # these hold the jobs of the arms that run on hardware
    estimate: Estimate  # of the hardware; or if there is none, of what the simulated devices would charge


def plan_study(runner: Runner, requests: Sequence[ArmRequest], *, price_simulations: bool = False) -> StudyPlan:
    """Place the arms, and share out their jobs. Pricing simulated arms takes time, so it has to be asked for."""
    arms, estimates = _place_arms(runner, requests)
    _refuse_idle_settings(arms)
    on_hardware = [arm for arm in arms if arm.provider and arm.jobs]
    priced = on_hardware
    if price_simulations and not on_hardware:
        priced = [arm for arm in arms if arm.device and arm.jobs]
    carriers: list[Plan] = []
    for group in group_by_carrier(priced):
        first_number = sum(len(carrier.jobs) for carrier in carriers)
        sharing = share_jobs(group, _limits_of(runner, group[0]), first_number=first_number)
        carriers.append(sharing.carrier)
        if on_hardware:
            for arm in sharing.arms:
                arms[arm.arm.number] = arm

    budget = requests[0].config.max_qpu_seconds
    counted = [estimates[arm.arm.number] for arm in priced or arms]
    refusal, refusal_kind = _refusal(carriers, counted, budget)
    estimate = replace(
        add_estimates(counted),
        jobs=sum(len(carrier.jobs) for carrier in carriers),
        circuits=sum(carrier.circuits_sent(job) for carrier in carriers for job in carrier.jobs),
        qpu_seconds=sum((carrier.seconds for carrier in carriers), 0.0),
        fault_chances={arm.arm.name: estimates[arm.arm.number].expected_error for arm in priced},
        refusal=refusal,
        refusal_kind=refusal_kind,
        warnings=list(_warnings(arms, estimates)),
    )
    return StudyPlan(arms, _limit_times(runner, carriers, budget) if on_hardware else [], estimate)


def idle_settings(one: Plan, other: Plan, settings: tuple[Mapping[str, Setting], Mapping[str, Setting]]) -> list[str]:
    """The `settings` in which two runs differ, if they have the same circuits and options all the same.

    A gap between such runs is luck or drift. Nobody would take it for the effect of a label, so that is not listed.
    """
    keys = [key for key, value in settings[0].items() if value != settings[1].get(key) and key not in ("label", "run")]
    if not keys or one.origin == "imported" or ("seed" in keys and one.origin == "simulated"):
        return []
    is_alike = all(ours == theirs for ours, theirs in zip(_what_runs(one), _what_runs(other), strict=True))
    return keys if is_alike else []


def _what_runs(plan: Plan) -> Iterator[object]:
    """All that bears on the shots but the seed. The cheapest comes first, since most arms differ at once."""
    yield plan.origin, plan.provider, plan.variants
    plain = with_decoupling(plan, wanted=False)
    yield plain.circuits
    yield (pulsed := list(gets_pulses(plan)))
    if plan.provider:
        yield plan.backend, plan.instance, plan.device and plan.device.rep_delay_seconds
        return
    plan = plan if any(pulsed) else plain
    simulator = run_simulator(plan)
    for slot in plan.slots:
        yield simulator.engine_for(task := sampling_of(plan, slot, simulator, shots=0, stream=()))
        noise = simulator.noise(task)
        yield [each._replace(decays=tuple(decay for decay in each.decays if any(decay.paulis()))) for each in noise]


def _refuse_idle_settings(arms: Sequence[Plan]) -> None:
    for one, other in combinations(arms, 2):
        if keys := idle_settings(one, other, (one.arm.settings, other.arm.settings)):
            why = "".join(f" {note}" for note in other.notes if note not in one.notes)
            raise InputError(
                f'vary: {one_of(keys, "and")} would change nothing, for the arms "{one.arm.name}" and '
                f'"{other.arm.name}" would run the same circuits with the same options.{why} '
                "To see how much two equal arms differ, vary label"
            )


def _place_arms(runner: Runner, requests: Sequence[ArmRequest]) -> tuple[list[Plan], list[Estimate]]:
    planned: dict[int, tuple[Plan, Estimate]] = {}
    placements: dict[Hashable, list[Plan]] = defaultdict(list)
    least_busy = LEAST_BUSY  # chosen once, or the arms might land on different devices
    for arm, programs, config in sorted(requests, key=lambda request: placement_order(request.config)):
        runner.watcher.progress("placing arms", len(planned), len(requests))
        own_seed = config.seed
        if "seed" not in arm.settings:  # it shares a game's shots among its branches, which is to be done alike
            config = config.model_copy(update={"seed": requests[0].config.seed})
        wants_least_busy = config.backend == LEAST_BUSY
        if wants_least_busy:
            config = config.model_copy(update={"backend": least_busy})
        found = _place_like_another(runner, programs, config, placements[placement_key(config)])
        if found is None:
            if config.deferred and "deferred" in arm.settings:
                programs = join_reset_games(programs)
            try:
                found = runner.plan(programs, config)
            except InputError as error:
                raise InputError(f"arm {arm.name}: {error}") from None
            if wants_least_busy:
                least_busy = found[0].backend
                config = config.model_copy(update={"backend": least_busy})
        plan, estimate = found
        if plan.device and not config.layout_from:
            placements[placement_key(config)].append(plan)
        plan = replace(plan, study=arm, config=plan.config.model_copy(update={"seed": own_seed}))
        planned[arm.number] = plan, estimate
    runner.watcher.progress("placing arms", len(requests), len(requests))
    in_order = [planned[number] for number in sorted(planned)]
    return [plan for plan, _ in in_order], [estimate for _, estimate in in_order]


def _place_like_another(
    runner: Runner, programs: Sequence[Program], config: Config, placements: Sequence[Plan]
) -> tuple[Plan, Estimate] | None:
    for model in models_for(config, placements):
        with suppress(InputError, DoesNotFit):  # a qubit may not work in this arm's calibration
            return runner.plan(programs, config, earlier=adapt_placement(model, programs, config))
    return None


def _limits_of(runner: Runner, plan: Plan) -> Limits:
    return runner.provider_of(plan, Deadline()).limits if plan.provider else SNAPSHOT_LIMITS


def _limit_times(runner: Runner, carriers: Sequence[Plan], budget: float) -> list[Plan]:
    """Share the budget between the carriers by what they need, and each one's part between its jobs."""
    needs = [sum(least_limit(job.seconds) for job in carrier.jobs) for carrier in carriers]
    limited = []
    for carrier, need in zip(carriers, needs, strict=True):
        limits = _limits_of(runner, carrier)
        if any(least_limit(job.seconds) > limits.job_seconds for job in carrier.jobs):
            raise InputError(f"a job would pass the time that {carrier.backend} allows; take fewer shots or games")
        jobs = with_time_limits(carrier.jobs, limits, budget=budget * need / max(sum(needs), 1))
        limited.append(replace(carrier, jobs=tuple(jobs)))
    return limited


def _refusal(carriers: Sequence[Plan], estimates: Sequence[Estimate], budget: float) -> tuple[str | None, Kind | None]:
    for estimate in estimates:
        own = [job.seconds for carrier in carriers if carrier.instance == estimate.instance for job in carrier.jobs]
        if need := Allowance(inf, estimate.quota).shortfall(own):
            return f"the study needs {need}; take fewer shots, games or arms", "quota"
    bills = [job.seconds for carrier in carriers for job in carrier.jobs]
    if need := Allowance(budget, Quota()).shortfall(bills):
        enough = option("max_qpu_seconds", sum(map(least_limit, bills)))
        return f"the study needs {need}; take fewer shots, games or arms, or allow it as it is: {enough}", "budget"
    return None, None


def _warnings(arms: Sequence[Plan], estimates: Sequence[Estimate]) -> Iterator[str]:
    for arm, estimate in zip(arms, estimates, strict=True):
        for warning in estimate.warnings[:_MOST_WARNINGS]:
            yield f"arm {arm.arm.name}: {warning}"
        if len(estimate.warnings) > _MOST_WARNINGS:
            yield f"arm {arm.arm.name}: and {len(estimate.warnings) - _MOST_WARNINGS} more warnings"


def start_study(
    runner: Runner, plan: StudyPlan, *, fingerprint: str, earlier: EarlierStudy | None, key: Key | None = None
) -> list[Plan]:
    """Ask the user if the study costs anything, then store its arms. Nothing is sent yet.

    `earlier` is what the store had under the fingerprint before planning. If another process has begun the same study
    since, its arms are returned instead. No lock is held at the question, which may never be answered.
    """
    store = runner.store
    if plan.carriers:
        runner.approve(plan.estimate)
    elif scheduler := plan.arms[0].config.scheduler:
        dask_client(scheduler).close()
    with store.transaction():
        if key:
            begun = key.find(store)
        else:
            latest = find_study(store, fingerprint)
            begun = latest.id if latest and latest != earlier and not latest.is_cancelled else None
        arms = load_arms(store, begun) if begun else add_study(store, plan.arms, plan.carriers, fingerprint=fingerprint)
        if key and not begun:
            key.bind(store, arms[0].arm.study)
    if begun:
        runner.watcher.tell(f"Another process has begun this study as {begun}, so it is not run again.")
    elif plan.carriers:
        runner.watcher.tell(f"{arms[0].arm.study} is stored, with {counted(len(arms), 'arm')}.")
    for arm in arms:
        for warning in shot_warnings(arm):
            runner.watcher.warn(f"arm {arm.arm.name}: {warning}")
    return arms


def finish_study(
    runner: Runner, arms: Sequence[Plan], *, retry_failed: bool = False, budget: float | None = None
) -> None:
    """Send, simulate and collect whatever the arms lack. Raises unless all of them then are done.

    `budget` is for all the jobs that are sent again, in place of the study's own `max_qpu_seconds`.
    """
    command = Call("collect", arms[0].arm.study)
    own = [arm for arm in arms if not runner.store.is_received(arm.run)]
    senders = _senders_of(runner, own)
    with resumable(command, has_jobs=any(arm.provider for arm in own), stored="study"):
        _advance(runner, senders, retry_failed, arms[0].config.max_qpu_seconds if budget is None else budget)

    if waiting := [arm for arm in own if runner.ledger(arm).awaited(collecting=True)]:
        message = f"the timeout passed with {len(waiting)} of {counted(len(arms), 'arm')} unfinished"
        raise NotFinished(f"{message}\n{resume_line(command, stored='study')}")
    if stops := [f"{plan.backend}: {line}" for plan in senders for line in describe_stops(plan, runner.ledger(plan))]:
        retry = f"To send again only what failed: {command.with_options(retry_failed=True)}"
        raise BackendError("\n".join([*dict.fromkeys(stops), retry]), kind="job")


def _senders_of(runner: Runner, arms: Sequence[Plan]) -> list[Plan]:
    """The plans whose jobs have to be run: each carrier once, and the arms that have none."""
    senders = {}
    for arm in arms:
        carrier = runner.store.carrier_id(arm.run)
        if carrier not in senders:
            senders[carrier or arm.run] = runner.store.sender_of(arm)
    return list(senders.values())


def _advance(runner: Runner, senders: Sequence[Plan], retry_failed: bool, budget: float) -> None:
    deadline = runner.start_deadline()
    unfinished = []
    for plan in senders:
        if runner.ledger(plan).state == "done":
            runner.refresh(plan)  # its bill may have come in
        else:
            unfinished.append(plan)
    runs = [runner.device_run(plan, deadline) for plan in unfinished if plan.provider]
    if retry_failed:
        runner.allow_retries(runs, deadline, budget)
        for plan in unfinished:
            runner.store.set_cancelled(plan.run, False)

    # Every job joins its queue before any is waited for, and one device's failure does not hold up the others.
    failures: dict[str, BackendError] = {}

    def advance(run: DeviceRun, *, wait: bool) -> None:
        try:
            run.advance(deadline, wait=wait)
        except BackendError as failure:
            failures[run.plan.run] = failure

    for run in runs:
        advance(run, wait=False)
    worked = False
    for plan in unfinished:
        if not plan.provider and runner.ledger(plan).state == "unsent" and (deadline.left or not worked):
            simulate(plan, runner.store, runner.watcher, deadline)
            worked = True
    for run in runs:
        ledger = runner.ledger(run.plan)
        if run.plan.run not in failures or ledger.in_state("ready"):
            advance(run, wait=True)
    if failures:
        raise next(iter(failures.values()))

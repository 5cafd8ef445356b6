"""From programs and a config to a plan, for a simulator or a live device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

import numpy as np

from qhw._util.advice import option
from qhw._util.text import one_of
from qhw.backends import simulation
from qhw.backends.engines import AUTO_RULES
from qhw.backends.provider import Limits, Provider
from qhw.backends.registry import LEAST_BUSY
from qhw.compiler.checking import validate_answer, validate_for_device
from qhw.config import Config
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.planning.calibrations import Calibrations, Recall, live_calibrations
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.jobs import least_limit
from qhw.planning.passes import apply_passes, narrow
from qhw.planning.placement import place_on_device
from qhw.planning.plan import Circuit, Job, Plan, Refusal, Slot, refuse
from qhw.planning.probes import perfect_device, schedule_probe
from qhw.planning.scheduling import schedule_jobs
from qhw.planning.sent_circuits import gets_pulses, sent_widths, with_decoupling
from qhw.program.ops import bit_count, has_conditions
from qhw.program.parts import Program
from qhw.version import __version__

_FRUGAL_ROUNDS = 4
_DEVICE_KEYS = (
    "avoid_qubits",
    "layout_from",
    "copies",
    "dynamical_decoupling",
    "rep_delay_us",
    "rounds",
    "twirl",
    "noise_scale",
)
_LIBRARIES = ("numpy", "stim", "qiskit", "qiskit-aer", "qiskit-ibm-runtime")


def new_plan(programs: Sequence[Program], config: Config) -> Plan:
    """A simulated plan with a seed, and nothing to run yet."""
    return Plan(
        run="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        origin="simulated",
        backend=config.backend,
        config=config.model_copy(update={"seed": config.seed_or_drawn()}),
        versions=dict(installed_versions()),
        programs=tuple(apply_passes(programs, config)),
        circuits=(),
        jobs=(),
        auto_rule=max(AUTO_RULES),
    )


@cache
def installed_versions() -> dict[str, str]:
    """Looking these up reads files, which a server would otherwise do for every outcome."""
    return {"qhw": __version__} | {name: version(name) for name in _LIBRARIES}


def plan_run(
    programs: Sequence[Program],
    config: Config,
    calibrations: Calibrations | None,
    limits: Limits,
    *,
    earlier: Plan | None,
    provider: str | None = None,
) -> Plan:
    """Plan a run on the ideal simulator, on a simulation of a device or, given its provider, on the device itself.

    A game that is too wide for the device or the simulator takes its narrow form, if its rules have one.
    """
    while True:
        try:
            return _fill(replace(new_plan(programs, config), provider=provider), calibrations, limits, earlier=earlier)
        except Refusal as refusal:
            narrowed = {game: each for game in refusal.too_wide if (each := narrow(programs[game], config))}
            if not narrowed:
                raise
            programs = [narrowed.get(game, program) for game, program in enumerate(programs)]


def _fill(plan: Plan, calibrations: Calibrations | None, limits: Limits, *, earlier: Plan | None) -> Plan:
    """Give a new plan its circuits, jobs and notes."""
    config = plan.config
    slots = [slot for game in range(len(plan.programs)) for slot in _slots(plan, game)]
    if calibrations is None and plan.purpose == "probe":
        calibrations = Calibrations(perfect_device(plan.backend))
    if calibrations is None:
        circuits: list[Circuit] = [(slot,) for slot in slots]
        jobs = [Job(tuple(range(len(slots))), repeat, config.shots) for repeat in range(config.repeats) if slots]
        plan = replace(plan, circuits=tuple(circuits), jobs=tuple(jobs), notes=tuple(_notes_without_device(plan)))
        return _validate_for_simulator(plan)
    if plan.provider and config.noise_scale != 1:
        raise InputError(
            f"noise_scale: qhw can scale only the noise that it simulates; add {option('simulate', True)} "
            "to simulate this backend from its calibration"
        )
    plan = _fit_to_device(plan, slots, calibrations, limits, earlier=earlier)
    plan = replace(plan, notes=(*_notes_on_calibrations(plan, calibrations), *plan.notes, *_notes_on_device(plan)))
    if plan.provider:
        return _validate_for_hardware(plan, calibrations.device, limits)
    return _validate_for_simulator(plan)


def place_again(plan: Plan, games: Iterable[int], calibrations: Calibrations, limits: Limits) -> Plan:
    """The plan with only these games' circuits, placed afresh. It keeps its rounds and its twirled variants."""
    config = plan.config.model_copy(update={"rounds": plan.rounds})
    slots = [slot for game in games for slot in _slots(plan, game)]
    blank = replace(plan, config=config, later_devices={})
    return _fit_to_device(blank, slots, calibrations, limits, earlier=plan if config.layout_from else None)


def _fit_to_device(
    plan: Plan, slots: list[Slot], calibrations: Calibrations, limits: Limits, *, earlier: Plan | None
) -> Plan:
    device = calibrations.device.with_rep_delay(plan.config.rep_delay_us)
    plan = replace(plan, backend=device.name, device=device)
    if plan.purpose == "probe":
        plan = schedule_probe(plan, limits)
    else:
        plan = _place_and_schedule(plan, slots, calibrations, limits, earlier=earlier)
    _validate_broadcasts(plan, limits)
    return with_decoupling(plan, wanted=True) if plan.config.dynamical_decoupling else plan


def _place_and_schedule(
    plan: Plan, slots: list[Slot], calibrations: Calibrations, limits: Limits, *, earlier: Plan | None
) -> Plan:
    """Rounds make executions cheap, and part of that gain is spent on better qubits."""
    config = plan.config

    def scheduled(*, frugal: bool) -> Plan:
        circuits = place_on_device(plan, slots, calibrations, earlier=earlier, frugal=frugal)
        return schedule_jobs(replace(plan, circuits=tuple(circuits), notes=_notes_on_packing(circuits, config)), limits)

    if config.rounds != "auto":
        return scheduled(frugal=min(config.rounds, config.shots) >= _FRUGAL_ROUNDS)
    dense = scheduled(frugal=False)
    if dense.rounds >= _FRUGAL_ROUNDS and config.pack == "auto" and not earlier:
        return scheduled(frugal=True)
    return dense


def validate_routing(plan: Plan, slots: Iterable[Slot], device: Device) -> None:
    def objection(slot: Slot) -> str | None:
        return validate_for_device(slot.ops, device) or validate_answer(slot.ops, plan.part_of(slot))

    refuse(plan, ((slot, objection(slot)) for slot in slots))


def _slots(plan: Plan, game: int) -> list[Slot]:
    """Parts share a game's shots by a draw, not by rounding, so that the counts scatter as those of one circuit do."""
    config, parts = plan.config, plan.programs[game].parts
    shares = [[config.shots] * config.repeats]
    if plan.purpose != "play":  # its parts are separate circuits, and not branches of one game
        shares *= len(parts)
    elif len(parts) > 1:
        rng = np.random.default_rng([plan.seed, game])
        shares = rng.multinomial(config.shots, [float(part.weight) for part in parts], config.repeats).T.tolist()
    return [
        Slot(game, index, tuple(shots), part.ops)
        for index, (part, shots) in enumerate(zip(parts, shares, strict=True))
        if part.width and any(shots)
    ]


def _validate_broadcasts(plan: Plan, limits: Limits) -> None:
    for circuit in plan.circuits:
        needed = plan.sendings(circuit) * sum(slot.sent_broadcasts for slot in circuit)
        if needed > limits.broadcasts:
            reason = f"the `if` blocks of its circuit need {needed:,} broadcasts, and a job has {limits.broadcasts:,}"
            if plan.rounds > 1 or plan.variants > 1:
                reason += "; take fewer rounds, a lower pack, or no twirl"
            refuse(plan, ((slot, reason) for slot in circuit if has_conditions(slot.ops)))


def _validate_for_hardware(plan: Plan, device: Device, limits: Limits) -> Plan:
    if any(job.shots * plan.circuits_sent(job) > limits.executions for job in plan.jobs):
        raise InputError(f"shots: a job holds {limits.executions:,} executions at most; take fewer, and set repeats")
    if any(job.shots * sum(sent_widths(plan, job)) > limits.result_bits for job in plan.jobs):
        raise InputError(f"shots: a job returns {limits.result_bits:,} bits at most; take fewer, and set repeats")
    if any(least_limit(job.seconds) > limits.job_seconds for job in plan.jobs):
        raise InputError("a job would pass IBM's limit of three hours of QPU time; take fewer shots or games")
    validate_routing(plan, plan.slots, device)
    return replace(plan, origin="hardware")


def _validate_for_simulator(plan: Plan) -> Plan:
    refuse(plan, ((slot, simulation.validate_for_simulator(slot.ops, plan.config.simulator)) for slot in plan.slots))
    return plan


def renaming_notes(programs: Iterable[Program]) -> list[str]:
    ops = (op for program in programs for part in program.parts if not part.pinned for op in part.ops)
    if any(op.gate == "swap" and not op.when for op in ops):
        return ["Each swap is a renaming of qubits, not a gate."]
    return []


def _notes_without_device(plan: Plan) -> Iterator[str]:
    for key in _DEVICE_KEYS:
        if getattr(plan.config, key) != Config.model_fields[key].default:
            yield f"The {plan.backend} simulator has no physical qubits, so {key} does nothing."


def _notes_on_calibrations(plan: Plan, calibrations: Calibrations) -> Iterator[str]:
    config = plan.config
    if config.calibration or config.simulate:
        yield f"The calibration is that of {calibrations.current.calibrated}."
    yield from calibrations.notes
    if calibrations.others and not config.layout_from and plan.purpose != "probe":
        days = sorted({device.calibrated for device in (calibrations.current, *calibrations.others)})
        yield f"Placed by {len(calibrations.others) + 1} calibrations, of {one_of(days, 'and')}."
    if config.noise_scale != 1:
        yield f"The simulated errors are {config.noise_scale:g} times the calibration's; predictions are not scaled."


def _notes_on_packing(circuits: Sequence[Circuit], config: Config) -> tuple[str, ...]:
    if config.pack == "auto" or config.layout_from:
        return ()
    not_full = sum(len(circuit) < config.pack * config.copies for circuit in circuits)
    # The last circuit takes what is left.
    return (f"Fewer than {config.pack} games fitted side by side on the chip.",) if not_full > 1 else ()


def _notes_on_device(plan: Plan) -> Iterator[str]:
    config = plan.config
    yield from renaming_notes(plan.programs)
    if config.dynamical_decoupling and plan.slots and not plan.slots[0].decoupled:
        yield f"{plan.backend} has no delay or states no durations, so qhw cannot time any dynamical decoupling."
    elif config.dynamical_decoupling and not any(gets_pulses(plan)):
        yield "No qubit in superposition waits long enough to gain from dynamical decoupling, so it adds no pulse."
    if plan.device and (usual := plan.device.usual_rep_delay_seconds) and usual != plan.device.rep_delay_seconds:
        rest = f"{config.rep_delay_us:g} µs between executions, in place of its usual {usual * 1e6:g}"
        caveat = "" if plan.provider else " That changes the bill, and is not simulated."
        yield f"The device rests for {rest}.{caveat}"
    if config.copies > 1 and any(part.pinned for program in plan.programs for part in program.parts):
        yield "A circuit that names its physical qubits has no copies."
    if plan.rounds > 1:
        yield f"Each execution plays its games for {plan.rounds} rounds."
        if config.deferred:
            yield "Measurements are deferred only to the end of each round."
    elif config.rounds == "auto" and plan.circuits:
        yield "More rounds than one would not lower the bill here, or need a reset that the device lacks."
    if config.twirl and plan.slots:
        apart = plan.variants * plan.slots[0].twirled_rounds // 2
        if any(bit_count(slot.ops) > apart for slot in plan.slots):
            yield f"Twirling has {apart} patterns here, so measurements that far apart are flipped together."


def plan_on_hardware(
    programs: Sequence[Program],
    config: Config,
    provider: Provider,
    *,
    provider_name: str,
    earlier: Plan | None,
    recall: Recall,
) -> tuple[Plan, Estimate]:
    quota = provider.quota()

    def on(name: str, queue: int | None) -> tuple[Plan, Estimate]:
        calibrations = recall(live_calibrations(provider, name, config))
        if config.simulate:
            plan = plan_run(programs, config, calibrations, provider.limits, earlier=earlier)
        else:
            plan = plan_run(programs, config, calibrations, provider.limits, earlier=earlier, provider=provider_name)
            plan = replace(plan, instance=provider.instance._asdict())
        return plan, estimate_of(plan, provider.limits, queue=queue, quota=quota)

    if config.backend != LEAST_BUSY:
        return on(config.backend, provider.queue(config.backend))
    queues = [(queue, name) for name in provider.device_names() if (queue := provider.queue(name)) is not None]
    too_dear, reasons = [], ["least_busy: no device that is online can run these games"]
    for queue, name in sorted(queues):
        try:
            plan, estimate = on(name, queue)
        except InputError as refusal:
            reasons.append(str(refusal))
            continue
        if not estimate.refusal:
            return plan, estimate
        too_dear.append((plan, estimate))
    if not too_dear:
        raise InputError("\n".join(reasons))
    return min(too_dear, key=lambda each: each[1].qpu_seconds)

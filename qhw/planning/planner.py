"""From programs and a config to a plan."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from qhw._util.text import counted, quoted
from qhw.backends import simulation
from qhw.backends.provider import Limits
from qhw.compiler.checking import validate_answer, validate_for_device
from qhw.compiler.chip import Chip
from qhw.compiler.packing import DoesNotFit
from qhw.compiler.placing import place
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.timing import has_conditions
from qhw.errors import InputError
from qhw.planning.budget import least_limit, with_time_limits
from qhw.planning.jobs import load_of, split_into_jobs
from qhw.planning.plan import Circuit, Job, Plan, Slot
from qhw.program.ops import broadcasts, used_qubits
from qhw.program.parts import Program, add_repeat_measurements
from qhw.version import __version__

_LIBRARIES = ("numpy", "stim", "qiskit", "qiskit-aer", "qiskit-ibm-runtime")
_MISSING = {
    "reset": "cannot reset a qubit within a circuit, as this game needs; choose another device",
    "if_else": "has no `if` blocks; set feed_forward to false, or choose another device",
}


def new_plan(programs: Sequence[Program], config: Config) -> Plan:
    """A simulated plan with a seed, and nothing to run yet."""
    return Plan(
        run="",
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        origin="simulated",
        backend=config.backend,
        config=config.model_copy(update={"seed": config.seed_or_drawn()}),
        versions={"qhw": __version__} | {name: version(name) for name in _LIBRARIES},
        programs=tuple(
            replace(p, parts=tuple(map(add_repeat_measurements, p.parts))) if config.verify else p for p in programs
        ),
        circuits=(),
        jobs=(),
        may_use_sparse=True,
    )


def plan_run(
    programs: Sequence[Program],
    config: Config,
    device: Device | None,
    limits: Limits,
    *,
    earlier: Plan | None,
    provider: str | None = None,
) -> Plan:
    """Plan a run on the ideal simulator, on a simulation of a device or, given its provider, on the device itself."""
    plan = replace(new_plan(programs, config), provider=provider)
    slots = [slot for game in range(len(programs)) for slot in _slots(plan, game, config)]
    if device is None:
        circuits: list[Circuit] = [(slot,) for slot in slots]
        jobs = [Job(tuple(range(len(slots))), repeat, config.shots) for repeat in range(config.repeats) if slots]
        notes = (
            f"The ideal simulator has no physical qubits, so {key} does nothing."
            for key in ("avoid_qubits", "layout_from")
            if getattr(config, key)
        )
        plan = replace(plan, circuits=tuple(circuits), jobs=tuple(jobs), notes=tuple(notes))
        return _checked_for_simulator(plan, config)
    circuits = place_on_device(plan, slots, config, device, earlier=earlier)
    jobs = split_into_jobs([load_of(circuit, device) for circuit in circuits], config, limits)
    jobs = with_time_limits(jobs, limits, budget=config.max_qpu_seconds)
    plan = replace(plan, backend=device.name, device=device, circuits=tuple(circuits), jobs=tuple(jobs))
    plan = replace(plan, notes=_notes(plan, config))
    if provider:
        return _checked_for_hardware(plan, device, config, limits)
    return _checked_for_simulator(plan, config)


def place_on_device(
    plan: Plan, slots: list[Slot], config: Config, device: Device, *, earlier: Plan | None
) -> list[Circuit]:
    _refuse(
        plan, ((slot, f"{device.name} {_MISSING[feature]}") for slot in slots for feature in device.lacks(slot.ops)[:1])
    )
    if strays := [qubit for qubit in config.avoid_qubits if qubit >= len(device.qubits)]:
        raise InputError(
            f"avoid_qubits: {device.name} has no qubit {strays[0]}; its qubits end at {len(device.qubits) - 1}"
        )
    if earlier:
        return _as_before(plan, slots, config, device, earlier)
    chip = Chip(device, avoid=config.avoid_qubits, measure_2=config.measure_2)
    if not config.dynamical_decoupling:
        return _place_slots(plan, slots, config, chip)
    # IBM refuses decoupling for a circuit with an `if`, so a game with one must not share a circuit with the others.
    static = [slot for slot in slots if not has_conditions(slot.ops)]
    dynamic = [slot for slot in slots if has_conditions(slot.ops)]
    return _place_slots(plan, static, config, chip) + _place_slots(plan, dynamic, config, chip)


def _place_slots(plan: Plan, slots: list[Slot], config: Config, chip: Chip) -> list[Circuit]:
    try:
        placed = place([slot.ops for slot in slots], chip, config.pack)
    except DoesNotFit as misfit:
        room = f"{counted(len(chip.usable), 'usable qubit')} of {chip.device.name}"
        room += f", of which working couplers join {chip.largest_piece} at most" * (
            chip.largest_piece < len(chip.usable)
        )
        raise InputError(_about(plan, slots[misfit.circuit], f"it does not fit on the {room}")) from None
    waiting = iter(slots)
    return [tuple(replace(next(waiting), ops=ops) for ops in together) for together in placed]


def validate_routing(plan: Plan, slots: Iterable[Slot], device: Device, limits: Limits) -> None:
    def objection(slot: Slot) -> str | None:
        if (needed := broadcasts(slot.ops)) > limits.broadcasts:
            return f"its `if` blocks need {needed:,} broadcasts, and a job has {limits.broadcasts:,}"
        return validate_for_device(slot.ops, device) or validate_answer(
            slot.ops, plan.programs[slot.game].parts[slot.part]
        )

    _refuse(plan, ((slot, objection(slot)) for slot in slots))


def _slots(plan: Plan, game: int, config: Config) -> list[Slot]:
    """Parts share a game's shots by a draw, not by rounding, so that the counts scatter as those of one circuit do."""
    parts = plan.programs[game].parts
    shares = [[config.shots] * config.repeats]
    if len(parts) > 1:
        rng = np.random.default_rng([plan.seed, game])
        shares = rng.multinomial(config.shots, [float(part.weight) for part in parts], config.repeats).T.tolist()
    return [
        Slot(game, index, tuple(shots), part.ops)
        for index, (part, shots) in enumerate(zip(parts, shares, strict=True))
        if part.width and any(shots)
    ]


def _as_before(plan: Plan, slots: list[Slot], config: Config, device: Device, earlier: Plan) -> list[Circuit]:
    """The same ops on the same qubits, beside the same neighbours."""
    if earlier.device is None or earlier.device.name.partition("_")[2] != device.name.partition("_")[2]:
        raise InputError(f"layout_from: run {earlier.run} was on {earlier.backend}, and this one is for {device.name}")
    known: dict[object, list[tuple[int, Slot]]] = {}
    for number, circuit in enumerate(earlier.circuits):
        for old in circuit:
            known.setdefault(earlier.programs[old.game].parts[old.part].ops, []).append((number, old))
    absent = (
        f"layout_from: run {earlier.run} has no such circuit; the moves, history, verify and feed_forward must match"
    )
    _refuse(plan, ((slot, absent) for slot in slots if slot.ops not in known))
    uses: Counter[object] = Counter()
    circuits: dict[tuple[int, int], list[Slot]] = {}
    for slot in slots:
        copy, index = divmod(uses[slot.ops], len(known[slot.ops]))
        uses[slot.ops] += 1
        number, old = known[slot.ops][index]
        circuits.setdefault((copy, number), []).append(replace(slot, ops=old.ops))
    placed = [slot for circuit in circuits.values() for slot in circuit]
    clash = "layout_from puts it on a qubit that avoid_qubits excludes"
    _refuse(plan, ((slot, clash) for slot in placed if set(config.avoid_qubits) & set(used_qubits(slot.ops))))
    _refuse(plan, ((slot, validate_for_device(slot.ops, device)) for slot in placed))
    return [tuple(circuit) for circuit in circuits.values()]


def _checked_for_hardware(plan: Plan, device: Device, config: Config, limits: Limits) -> Plan:
    if plan.circuits and config.shots > limits.executions:
        raise InputError(f"shots: a job holds {limits.executions:,} at most; take fewer, and set repeats")
    if any(least_limit(job.seconds) > limits.job_seconds for job in plan.jobs):
        raise InputError("a job would pass IBM's limit of three hours of QPU time; take fewer shots or games")
    validate_routing(plan, (slot for circuit in plan.circuits for slot in circuit), device, limits)
    return replace(plan, origin="hardware")


def _checked_for_simulator(plan: Plan, config: Config) -> Plan:
    slots = (slot for circuit in plan.circuits for slot in circuit)
    _refuse(plan, ((slot, simulation.validate_for_simulator(slot.ops, config.simulator)) for slot in slots))
    return plan


def renaming_notes(programs: Iterable[Program]) -> list[str]:
    swaps = any(op.gate == "swap" for program in programs for part in program.parts for op in part.ops)
    return ["Each swap is a renaming of qubits, not a gate."] * swaps


def _notes(plan: Plan, config: Config) -> tuple[str, ...]:
    notes = {
        "Dynamical decoupling is not simulated.": config.dynamical_decoupling and not plan.provider,
        "Circuits with `if` blocks run without dynamical decoupling, which IBM refuses for them.": (
            config.dynamical_decoupling and not all(job.decoupled for job in plan.jobs)
        ),
        f"Fewer than {config.pack} games fitted side by side on the chip.": config.pack != "auto"
        and not config.layout_from
        and sum(len(circuit) < config.pack for circuit in plan.circuits) > len({job.decoupled for job in plan.jobs}),
    }
    return (*renaming_notes(plan.programs), *(note for note, holds in notes.items() if holds))


def _about(plan: Plan, slot: Slot, reason: str) -> str:
    game = plan.programs[slot.game].game
    return f"{game.source}: game {quoted(game.name)}: {reason}"


def _refuse(plan: Plan, objections: Iterable[tuple[Slot, str | None]]) -> None:
    if faults := dict.fromkeys(_about(plan, slot, reason) for slot, reason in objections if reason):
        raise InputError("\n".join(faults))

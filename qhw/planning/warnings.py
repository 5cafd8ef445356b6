"""What the user should know of a plan before it runs. None of it stops the run."""

from collections.abc import Iterable, Iterator, Mapping

from qhw._util.advice import Call, option
from qhw._util.text import counted, one_of, percent, quoted, roughly
from qhw.backends.provider import Limits, Quota
from qhw.backends.simulation import simulation_seconds
from qhw.games.compiled import is_deciding
from qhw.planning.plan import Plan
from qhw.planning.sent_circuits import sent_widths
from qhw.program.ops import used_qubits
from qhw.program.tables import TableSupport

_DROWNED = 0.5
_FEW_KEPT, _SMALL_SHARE = 100, 0.05
_SLOW_SIMULATION_SECONDS = 60


def all_warnings(plan: Plan, limits: Limits, faults: Mapping[str, float], quota: Quota) -> Iterator[str]:
    """`faults` has each game's chance of a fault, by its name."""
    if plan.measured and plan.measured.is_misordered:
        yield bit_order_warning(plan.backend, plan.measured.run)
    yield from named_probe_warnings(plan, range(len(plan.programs)))
    for name, fault in faults.items():
        if fault > _DROWNED:
            yield f"{quoted(name)}: {percent(fault)} of its shots would have a fault, so noise would drown the result"
    if plan.instance and plan.instance["pricing"] == "free" and quota.seconds_left is None:
        yield "IBM does not say how much of the quota is left, so qhw cannot check that this run fits in it"
    yield from _size_warnings(plan, limits)
    yield from shot_warnings(plan)


def shot_warnings(plan: Plan) -> list[str]:
    """The warnings that hold on a simulator too."""
    return [*_few_kept_warnings(plan), *_slow_simulation_warnings(plan)]


def bit_order_warning(backend: str, shown_by: str) -> str:
    return (
        f"run {shown_by} showed that the bits from {backend} come in a wrong order, so no result from it can be "
        f"trusted and its qubits are not to blame; once that is mended, `{Call('probe', backend=backend)}` will tell"
    )


def way_round(check: str) -> str:
    """The settings with which a run does without what a check found not to work."""
    one_round, deferred = option("rounds", 1), option("deferred", True)
    return {
        "measure_2": option("measure_2", False),
        "reset": f"{deferred} and {one_round}",
        "if_else": f"{option('feed_forward', False)}, or {deferred} for a circuit that has its own `if`",
        "rounds": one_round,
    }[check]


def probe_warnings(plan: Plan, game: int) -> Iterator[str]:
    """Where a game relies on something that the probe of its own day found not to work."""
    device = plan.device_of(game)
    if not (device and (measured := device.measured) and (measured.failed or measured.suspects)):
        return
    ops = [op for slot in plan.slots_by_game[game] for op in (*slot.ops, *slot.between_rounds)]
    used = {"if_else" if op.when else op.gate for op in ops} | ({"rounds"} if ops and plan.rounds > 1 else set())
    for check in measured.failed:
        if check in used:
            yield f"it needs {check}, which failed in probe {measured.run}; use {way_round(check)}"
    if suspects := [f"qubit {qubit}" for qubit in used_qubits(ops) if qubit in measured.suspects]:
        yield f"it runs on {one_of(suspects, 'and')}, which run {measured.run} found much worse than published"


def named_probe_warnings(plan: Plan, games: Iterable[int]) -> Iterator[str]:
    for game in games:
        yield from (f"{quoted(plan.programs[game].game.name)}: {warning}" for warning in probe_warnings(plan, game))


def _size_warnings(plan: Plan, limits: Limits) -> Iterator[str]:
    if not (plan.device and plan.slots):
        return
    asked = plan.config.rounds
    if asked != "auto" and plan.rounds < min(asked, plan.config.shots):
        yield f"{asked} rounds would give a game more bits than a circuit may have, so it would play {plan.rounds}"
    largest = max(
        job.shots * max(sent_widths(plan, job), default=0) * plan.slots[0].sendings(plan.variants) for job in plan.jobs
    )
    if len(plan.jobs) > plan.config.repeats and largest > limits.result_bits / 2:
        yield "so many shots limit the games that one result can hold; fewer shots with more repeats may cost less"


def _few_kept_warnings(plan: Plan) -> Iterator[str]:
    config = plan.config
    for game, (name, kept) in enumerate(plan.kept_shots().items()):
        if kept >= config.shots or is_deciding(plan.programs[game].parts[0]):
            continue
        if (gain := _gain_by_misreading(plan, game)) > 2:
            yield (
                f"{quoted(name)}: the kept shots will be mostly noise: a perfect device would keep about "
                f"{roughly(kept)} of {config.shots:,}, and misreadings add about {roughly(kept * (gain - 1))}. "
                "More shots will not help; record likelier outcomes, or leave them open"
            )
        elif kept * config.repeats < _FEW_KEPT or kept < _SMALL_SHARE * config.shots:
            ways = f"{option('history', 'steer')}, " if config.history == "postselect" else ""
            yield (
                f"{quoted(name)}: few shots will be kept, about {roughly(kept)} of {config.shots:,}, because outcomes "
                f"are post-selected; try {ways}more shots, or fewer recorded outcomes"
            )


def _gain_by_misreading(plan: Plan, game: int) -> float:
    """How many times as many shots readout errors let through post-selection. Only unlikely outcomes gain."""
    device, scale, ideal, noisy = plan.device_of(game), plan.config.noise_scale, 0.0, 0.0
    for slot in plan.slots_by_game[game]:
        part = plan.part_of(slot)
        if device and isinstance(part.support, TableSupport):
            errors = {op.bit: min(scale * device.fault_chance([op]), 0.5) for op in slot.ops if op.bit is not None}
            ideal += part.support.chance_of(part.selected)
            noisy += part.support.chance_of_reading(part.selected, errors)
    return noisy / ideal if ideal else 1


def _slow_simulation_warnings(plan: Plan) -> list[str]:
    if plan.origin != "simulated" or plan.provider:
        return []
    slots, engine = plan.slots, plan.config.simulator
    seconds = sum(simulation_seconds(slot.ops, plan.device, sum(slot.shots), engine=engine) for slot in slots)
    if seconds <= _SLOW_SIMULATION_SECONDS:
        return []
    return [
        f"the simulation would take roughly {counted(round(seconds / 60), 'minute')} on one core; "
        "take fewer shots, or stop it at any time and resume it later"
    ]

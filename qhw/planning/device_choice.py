"""Planning a run for a live device: the one that is named, or the least busy that can take it."""

from collections.abc import Sequence
from dataclasses import replace

from qhw.backends.provider import Provider
from qhw.backends.registry import LEAST_BUSY
from qhw.config import Config
from qhw.errors import InputError
from qhw.planning.calibrations import live_calibrations
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.plan import Plan
from qhw.planning.planner import plan_run
from qhw.program.parts import Program


def plan_on_hardware(
    programs: Sequence[Program], config: Config, provider: Provider, *, provider_name: str, earlier: Plan | None
) -> tuple[Plan, Estimate]:
    quota = provider.quota()

    def on(name: str, queue: int | None) -> tuple[Plan, Estimate]:
        calibrations = live_calibrations(provider, name, config)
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
    return min(too_dear, key=lambda option: option[1].qpu_seconds)

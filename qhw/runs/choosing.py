"""Planning a run for a live device: the one that is named, or the least busy that can take it."""

from collections.abc import Sequence
from dataclasses import replace

from qhw.backends.ibm.service import Service
from qhw.config import Config
from qhw.errors import InputError
from qhw.program.parts import Program
from qhw.runs.estimate import Estimate, estimate_of
from qhw.runs.plan import Plan
from qhw.runs.planner import plan_run


def plan_on_hardware(
    programs: Sequence[Program], config: Config, service: Service, *, earlier: Plan | None
) -> tuple[Plan, Estimate]:
    quota = service.quota()

    def on(name: str, queue: int | None) -> tuple[Plan, Estimate]:
        plan = plan_run(programs, config, service.device(name), service.limits, earlier=earlier)
        plan = replace(plan, instance=service.instance._asdict())
        return plan, estimate_of(plan, service.limits, queue=queue, quota=quota)

    if config.backend != "least_busy":
        return on(config.backend, service.queue(config.backend))
    queues = [(queue, name) for name in service.device_names() if (queue := service.queue(name)) is not None]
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

"""Planning a run on a user's own Qiskit backend. Importing this module imports Qiskit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from qhw.backends.qiskit_backend.service import QiskitProvider
from qhw.backends.registry import QISKIT
from qhw.config import Config
from qhw.devices.device import Device
from qhw.planning.device_choice import plan_on_hardware
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Program


def plan_on_qiskit_backend(
    programs: Sequence[Program], config: Config, provider: QiskitProvider, *, earlier: Plan | None
) -> tuple[Plan, Estimate]:
    """Plan as for any device, with the settings that the backend can honour, and say what qhw cannot know of it."""
    settings: dict[str, object] = {"backend": provider.title, "dynamical_decoupling": False}
    if config.pack == "auto" and provider.is_simulator and not config.simulate:
        settings["pack"] = 1  # a state vector of a packed circuit would not fit in memory
    plan, estimate = plan_on_hardware(
        programs, config.model_copy(update=settings), provider, provider_name=QISKIT.name, earlier=earlier
    )
    plan = replace(plan, notes=(*plan.notes, *_notes(config, provider.device(provider.title))))
    if config.simulate:
        return plan, estimate
    provider.validate(plan.backend, [slot.ops for slot in plan.slots])  # to refuse now what cannot be translated
    estimate = replace(estimate, instance=None)
    if provider.is_simulator:
        return replace(plan, origin="simulated"), replace(estimate, hardware=False)
    unpriced = f"qhw cannot tell what {plan.backend} charges, so qpu_seconds is no price and max_qpu_seconds no limit"
    return plan, replace(estimate, warnings=[*estimate.warnings, unpriced])


def _notes(config: Config, device: Device) -> Iterator[str]:
    if config.dynamical_decoupling:
        yield "qhw adds no dynamical decoupling on a Qiskit backend."
    if not any(gate.error for gate in device.gates):
        yield f"{device.name} states no error rates, so qhw's prediction of it has no gate or readout errors."

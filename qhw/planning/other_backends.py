"""Planning a run on a user's own Qiskit backend. Importing this module imports Qiskit."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from math import inf

from qhw._util.text import quoted
from qhw.backends.qiskit_backend import vendors
from qhw.backends.qiskit_backend.service import QiskitProvider
from qhw.backends.registry import QISKIT, origin_of
from qhw.config import Config
from qhw.errors import InputError
from qhw.planning.calibrations import Recall
from qhw.planning.estimate import Estimate
from qhw.planning.passes import DEFERRED_NOTE
from qhw.planning.plan import Plan
from qhw.planning.planner import new_plan, plan_on_hardware
from qhw.planning.sent_circuits import circuits_to_send
from qhw.program.deferring import is_static
from qhw.program.ops import used_qubits
from qhw.program.parts import Program

_SIMULATED_QUBITS = 4


def plan_on_qiskit_backend(
    programs: Sequence[Program], config: Config, provider: QiskitProvider, *, earlier: Plan | None, recall: Recall
) -> tuple[Plan, Estimate]:
    """Plan as for any device, with the settings that the backend can honour, and say what qhw cannot know of it."""
    origin = origin_of(config)
    settings: dict[str, object] = {}
    provider = copy(provider)  # its limits are narrowed for this run alone
    if config.pack == "auto" and origin == "simulated" and not config.simulate:
        settings["pack"] = 1  # a state vector of a packed circuit would not fit in memory
    if origin == "simulated" and not config.simulate:
        # Aer fails at a delay on a qubit whose T2 is over twice its T1, as IBM's fake backends have some.
        qubits = enumerate(provider.device(provider.title).qubits)
        odd = [number for number, qubit in qubits if (qubit.t2_seconds or 0) > 2 * (qubit.t1_seconds or inf)]
        provider.limits = replace(provider.limits, circuit_qubits=_SIMULATED_QUBITS, no_delay_on=odd)
    if vendors.measures_only_at_the_end(provider.backend):
        _validate_deferral(programs, config, provider)
        settings["rounds"] = 1
    is_dynamic = not all(is_static(part.ops) for program in programs for part in program.parts)
    if provider.takes_dynamic_circuits_alone and is_dynamic and not config.mitigate and config.copies == 1:
        # Then each of the backend's jobs is stored, and sent again, by itself. But each would need readout circuits.
        provider.limits = replace(provider.limits, circuits=1)
    plan, estimate = plan_on_hardware(
        programs,
        config.model_copy(update=settings),
        provider,
        provider_name=QISKIT.name,
        earlier=earlier,
        recall=recall,
    )
    stored_config = plan.config.model_copy(update={"backend": provider.title})
    plan = replace(plan, config=stored_config, notes=(*plan.notes, *_notes(provider)))
    if config.simulate:
        return plan, estimate
    sent = [circuits_to_send(plan, job) for job in plan.jobs if job.repeat == 0]
    provider.validate(plan.backend, [ops for circuits in sent for ops in circuits])  # to refuse before the user agrees
    warnings = list(estimate.warnings)
    if (calls := config.repeats * sum(len(provider.run_inputs(circuits)) for circuits in sent)) > len(plan.jobs):
        warnings.append(f"{plan.backend} cannot take a job's circuits at once, so it gets {calls:,} jobs in all")
    if origin == "hardware":
        warnings.append(
            f"qhw cannot tell what {plan.backend} charges, so qpu_seconds is no price and max_qpu_seconds no limit"
        )
    estimate = replace(estimate, instance=None, hardware=origin == "hardware", warnings=warnings)
    return replace(plan, origin=origin), estimate


def _validate_deferral(programs: Sequence[Program], config: Config, provider: QiskitProvider) -> None:
    cause = f"{provider.title} measures only at the end of a circuit"
    if config.rounds not in (1, "auto"):
        raise InputError(f"rounds: {cause}, so it plays one round")
    qubits = len(provider.device(provider.title).qubits)
    for program in new_plan(programs, config).programs:
        place = f"{program.game.source}: game {quoted(program.game.name)}"
        needed = max((len(used_qubits(part.ops)) for part in program.parts), default=0)
        if DEFERRED_NOTE in program.notes and needed > qubits:
            raise InputError(f"{place}: {cause}, so the game needs {needed} qubits, and there are {qubits}")


def _notes(provider: QiskitProvider) -> Iterator[str]:
    if not any(gate.error for gate in provider.device(provider.title).gates):
        yield f"{provider.title} states no error rates, so qhw's prediction of it has no gate or readout errors."

"""A plan's slots as work for a simulator. A simulated run and a prediction both start here."""

from dataclasses import replace

from qhw.backends.engines import AUTO_RULES
from qhw.backends.simulation import Sampling, Simulator
from qhw.devices.device import Device, scale_noise
from qhw.planning.plan import Plan, Slot

IDEAL, CLASSICAL = "ideal", "classical"
"""The simulators that have no device. The second loses all coherence after every gate."""


def simulator_for(
    plan: Plan, *, device: Device | None = None, engine: str = "auto", noise_scale: float = 1
) -> Simulator:
    """`device` is a calibration to use in place of the one that the plan was placed with."""
    device = device or plan.device
    if device and noise_scale != 1:
        device = scale_noise(device, noise_scale)
    if device and plan.variants > 1:
        device = twirled_device(device)
    return Simulator(device, plan.seed, engine, plan.config.idle_noise, dephased=plan.backend == CLASSICAL)


def run_simulator(plan: Plan) -> Simulator:
    """The simulator of a simulated run's own shots. A prediction takes no notice of these settings."""
    engine = AUTO_RULES[plan.auto_rule] if plan.config.simulator == "auto" else plan.config.simulator
    return simulator_for(plan, engine=engine, noise_scale=plan.config.noise_scale)


def engines_of(plan: Plan, simulator: Simulator) -> set[str]:
    """The engines that the plan's circuits go to."""
    slots = (slot for circuit in plan.circuits for slot in circuit)
    return {simulator.engine_for(sampling_of(plan, slot, simulator, shots=0, stream=())) for slot in slots}


def sampling_of(plan: Plan, slot: Slot, simulator: Simulator, *, shots: int, stream: tuple[int, ...]) -> Sampling:
    """A slot is simulated for one round, with the errors of the resets between rounds as errors of its start."""
    stream = tuple(number % 2**32 for number in stream)  # a seed has no negative parts, and READOUT is negative
    reset_errors = plan.reset_errors(slot, simulator.device)
    ops, waits = plan.played(slot)
    return Sampling(ops, shots, stream, waits, start_errors=reset_errors)


def twirled_device(device: Device) -> Device:
    """Twirling gives 0 and 1 the mean of their readout errors, and half the shots the error of an X gate."""
    qubits = []
    for number, qubit in enumerate(device.qubits):
        error = min(sum(qubit.readout_errors) / 2 + device.gate(device.x_gate(number)).error / 2, 0.5)
        qubits.append(qubit._replace(readout_errors=(error, error)))
    return replace(device, qubits=tuple(qubits))

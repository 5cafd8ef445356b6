"""A probe as a run: a program with no game, and two jobs that test the whole chip."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import replace
from math import fsum

from qhw._util.text import counted, quoted, suggestion
from qhw.backends.provider import Limits
from qhw.devices.device import UNDATED, Device, Gate, Qubit
from qhw.errors import InputError
from qhw.planning.jobs import bill_for, load_of, with_time_limits
from qhw.planning.placement import validate_avoided
from qhw.planning.plan import Job, Plan, Slot
from qhw.planning.probe_circuits import Scope, dynamic_tests, plain_tests, readout_tests, whole_chip
from qhw.program.ops import used_qubits
from qhw.program.parts import Game, Program

SKIPPABLE = ("measure_2", "reset", "if_else", "rounds", "delay")

_MOST_SHOTS = 1024
_MOST_SECONDS = 10
"""Of the estimate. Each of the two bills may be rounded up a second further, and a probe may cost 12."""


def probe_program(skip: Collection[str] = ()) -> Program:
    for name in skip:
        if name not in SKIPPABLE:
            raise InputError(f"skip: a probe has no test of {quoted(name)}; {suggestion(str(name), SKIPPABLE)}")
    names = sorted(set(skip))
    return Program(Game("probe", "probe", "", {"skip": names}, ()), " ".join(["probe", *names]), (), purpose="probe")


def perfect_device(name: str) -> Device:
    """A row of eight qubits, to probe a simulator that has no chip."""
    gates = [Gate(gate, (qubit,)) for gate in ("rz", "sx", "x", "measure", "reset") for qubit in range(8)]
    gates += [Gate("cz", (qubit, qubit + 1)) for qubit in range(7)]
    qubits = tuple(Qubit(None, None, (0.0, 0.0), (qubit, 0)) for qubit in range(8))
    return Device(name, UNDATED, tuple(sorted({"if_else", *(gate.name for gate in gates)})), 0.0, qubits, tuple(gates))


def schedule_probe(plan: Plan, limits: Limits) -> Plan:
    """Both jobs test readout, which the other tests rest on. So if one is refused, the other's results still stand."""
    config, device = plan.config, plan.device
    assert device
    validate_avoided(config, device)
    skip = {*plan.programs[0].game.settings["skip"], *(() if config.measure_2 else ["measure_2"])}
    scope = whole_chip(device, avoid=config.avoid_qubits, skip=skip)
    if not scope.readout:
        raise InputError(f"{device.name} has no working qubit left to probe")
    readout, plain, dynamic = (
        list(tests(scope, device, limits)) for tests in (readout_tests, plain_tests, dynamic_tests)
    )
    groups = [readout + plain, readout + dynamic] if dynamic else [readout + plain]
    loads = [[load_of((replace(slot, shots=(1,)),), device) for slot in slots] for slots in groups]

    def bills(shots: int) -> list[float]:
        return [bill_for(each, limits, device.name, executions=shots) for each in loads]

    choices = range(1, min(config.shots, _MOST_SHOTS) + 1)
    shots = max(bisect_right(choices, False, key=lambda shots: fsum(bills(shots)) > _MOST_SECONDS), 1)
    slots: list[Slot] = []
    jobs = []
    for group, bill in zip(groups, bills(shots), strict=True):
        places = range(len(slots), len(slots) + len(group))
        slots += [replace(slot, part=n, shots=(shots * slot.rounds,)) for n, slot in zip(places, group, strict=True)]
        jobs.append(Job(tuple(places), 0, shots, bill))
    plan = replace(
        plan,
        config=config.model_copy(update={"shots": shots}),
        circuits=tuple((slot,) for slot in slots),
        jobs=tuple(with_time_limits(jobs, limits, budget=config.max_qpu_seconds)),
    )
    return replace(plan, notes=tuple(_omissions(plan, scope, device)))


def _omissions(plan: Plan, scope: Scope, device: Device) -> Iterator[str]:
    if dead := len(set(range(len(device.qubits))) - {*scope.readout, *plan.config.avoid_qubits}):
        yield f"Not probed: {counted(dead, 'qubit')} that the calibration gives as dead."
    tested = sum(len(used_qubits(slot.ops)) // 2 for (slot,) in plan.circuits if slot.test == "coupler")
    if tested < len(scope.couplers):
        yield f"So many qubits are coupled that only {tested:,} of the {len(scope.couplers):,} couplers are probed."

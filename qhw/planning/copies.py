"""The probe that goes with `copies`: the tests of a job's own qubits, sent in that job.

All the circuits of a job run equally often, and a test needs far fewer shots than a game. So a game's circuit is split:
it is sent several times, with a share of its shots each time.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from math import ceil

from qhw.backends.provider import Limits
from qhw.devices.device import Device
from qhw.planning.plan import Plan, Slot
from qhw.planning.probe_circuits import dynamic_tests, plain_tests, readout_tests, scope_of

_TEST_SECONDS = 0.1  # of rest, for each test: 400 shots on a Heron chip
_FEWEST_SHOTS, _MOST_SHOTS = 100, 400
_MOST_SENDINGS = 4  # of a test
_USUAL_TESTS = 14
_MOST_CIRCUITS = 128  # that splitting may make, for IBM bills a very large job as several


def probe_shots(device: Device | None) -> int:
    """How many shots each test should have. A few hundred show a rogue qubit."""
    if not (device and device.rep_delay_seconds):
        return _MOST_SHOTS
    return min(max(round(_TEST_SECONDS / device.rep_delay_seconds), _FEWEST_SHOTS), _MOST_SHOTS)


def probe_executions(shots: int, device: Device | None) -> int:
    """What the tests add to a job of so many shots, whose circuits are not known yet."""
    return _USUAL_TESTS * min(probe_shots(device), _MOST_SENDINGS * shots)


def split_for_probe(plan: Plan, limits: Limits, *, readout_circuits: int) -> Plan:
    """Split the games' circuits until they run no more often than a test needs, or as far as one job has room."""
    if not plan.has_copies:
        return plan
    assert plan.device
    circuits = plan.circuits
    if limits.circuit_qubits < len(plan.device.qubits):  # then a simulator's copies go one after another
        circuits = tuple((slot,) for slot in plan.slots)
    executions = ceil(max(max(slot.shots) for slot in plan.slots) / (plan.rounds * plan.variants))
    room = min(_MOST_CIRCUITS, limits.most_circuits // 2) // (len(circuits) + readout_circuits)
    if bits := sum(slot.sent_broadcasts for slot in plan.slots):
        room = min(room, limits.broadcasts // bits)
    splits = max(min(ceil(executions / probe_shots(plan.device)), room // plan.variants), 1)
    return replace(plan, circuits=tuple(tuple(replace(slot, splits=splits) for slot in each) for each in circuits))


def tests_for(slots: Iterable[Slot], plan: Plan, limits: Limits, *, executions: int) -> list[Slot]:
    """The tests of a job with these slots, which have no place yet. In a job of few shots they are sent repeatedly."""
    if not (plan.device and plan.has_copies):
        return []
    scope = scope_of([op for slot in slots for op in (*slot.ops, *slot.between_rounds)], plan.device)
    kinds = readout_tests, plain_tests, dynamic_tests
    tests = chain.from_iterable(kind(scope, plan.device, limits) for kind in kinds)
    splits = min(ceil(probe_shots(plan.device) / 2 / executions), _MOST_SENDINGS)
    return [replace(test, shots=(executions * splits,) * plan.config.repeats, splits=splits) for test in tests]

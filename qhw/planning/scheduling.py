"""From placed circuits to jobs: their rounds, their twirling, and the circuits that measure readout errors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import ceil, gcd
from typing import NamedTuple

from qhw.backends.provider import Limits
from qhw.devices.device import Device
from qhw.planning.copies import split_for_probe, tests_for
from qhw.planning.jobs import Load, bill_for, load_of, split_into_jobs, with_time_limits
from qhw.planning.plan import READOUT, Circuit, Job, Plan, Slot, refuse
from qhw.planning.sent_circuits import MOST_PATTERNS, count_patterns, ops_between_rounds
from qhw.program.ops import CLOSING, Op, bit_count

_AUTO_ROUNDS = (1, 2, 4, 8, 16, 32)
_FEWEST_PATTERNS = 8
"""Twirling gives up patterns to save a job, but goes no lower than this."""
_READOUT_SHOTS = 4096
"""Readout circuits have no rounds, since a reset would add its own error. They are sent often enough for this many."""


def schedule_jobs(plan: Plan, limits: Limits) -> Plan:
    """Give a plan with placed circuits its jobs. For `rounds: auto`, take the fewest that give the lowest bill."""
    wanted = plan.config.rounds
    if not plan.circuits:
        return plan
    if wanted == 1:
        return _with_jobs(plan, limits)
    assert plan.device
    between = {slot: ops_between_rounds(slot.ops, plan.device) for slot in plan.slots}
    if None in between.values():
        if wanted == "auto":
            return _with_jobs(plan, limits)
        reason = f"{plan.device.name} cannot reset a qubit, as this game needs between rounds; set rounds to 1"
        refuse(plan, ((slot, reason) for slot, ops in between.items() if ops is None))

    def with_rounds(rounds: int) -> Plan:
        if rounds == 1:
            return _with_jobs(plan, limits)
        circuits = tuple(
            tuple(replace(slot, rounds=rounds, between_rounds=between[slot] or ()) for slot in circuit)
            for circuit in plan.circuits
        )
        return _with_jobs(replace(plan, circuits=circuits), limits)

    widest = max(bit_count(slot.ops) + sum(op.gate != "reset" for op in ops or ()) for slot, ops in between.items())
    most = max(min(limits.circuit_bits // widest, plan.config.shots), 1)
    if wanted != "auto":
        return with_rounds(min(wanted, most))
    fewest_variants = 2 if plan.config.twirl else 1
    most = min(limits.broadcasts // max(_most_broadcasts(plan) * fewest_variants, 1), most)
    return min((with_rounds(n) for n in _AUTO_ROUNDS if n <= max(most, 1)), key=lambda each: each.seconds)


def _with_jobs(plan: Plan, limits: Limits) -> Plan:
    config, device = plan.config, plan.device
    assert device
    plan = _within_bit_limits(plan, limits)
    if config.twirl:
        plan = _twirled(plan, limits)
    readouts = len(_readout_kinds(plan, plan.slots)) * _wanted_readout_copies(plan)
    plan = split_for_probe(plan, limits, readout_circuits=readouts)
    loads = [load_of(circuit, device, variants=plan.variants) for circuit in plan.circuits]
    jobs = split_into_jobs(loads, limits, reserved=readout_loads(plan, limits))
    plan, jobs = add_readout_circuits(plan, jobs, limits)
    loads += [load_of(circuit, device, variants=plan.variants) for circuit in plan.circuits[len(loads) :]]
    jobs = [replace(job, seconds=bill_for([loads[i] for i in job.circuits], limits, device.name)) for job in jobs]
    jobs = [replace(job, repeat=repeat) for repeat in range(config.repeats) for job in jobs]
    return replace(plan, jobs=tuple(with_time_limits(jobs, limits, budget=config.max_qpu_seconds)))


def _within_bit_limits(plan: Plan, limits: Limits) -> Plan:
    """Part the games of any circuit that has too many bits, in one execution or in all. They keep their qubits."""
    executions = _executions(plan) + (MOST_PATTERNS if plan.config.twirl else 0)  # variants round them up
    copies = _wanted_readout_copies(plan)

    def fits(slots: Sequence[Slot]) -> bool:
        bits = sum(slot.sent_width for slot in slots)
        readout_bits = copies * sum(map(bit_count, _readout_kinds(plan, slots)))
        return bits <= limits.circuit_bits and executions * (bits + readout_bits) <= limits.result_bits

    def parted(circuit: Circuit) -> Iterator[Circuit]:
        start = 0
        for end in range(1, len(circuit)):
            if not fits(circuit[start : end + 1]):
                yield circuit[start:end]
                start = end
        yield circuit[start:]

    circuits = tuple(piece for whole in plan.circuits for piece in ([whole] if fits(whole) else parted(whole)))
    if len(circuits) == len(plan.circuits):
        return plan
    note = "Fewer games share a circuit than fit on the chip, so that no result has more bits than a job may return."
    return replace(plan, circuits=circuits, notes=(*plan.notes, note))


def _twirled(plan: Plan, limits: Limits) -> Plan:
    """Let the rounds play as many of the patterns as they can, and send the fewest variants that play the rest."""
    patterns = count_patterns(bit_count(slot.ops) for slot in plan.slots)
    twirled_rounds = gcd(plan.rounds, patterns // 2)  # two variants at least, so that every round is twirled evenly
    variants = patterns // twirled_rounds
    kinds, room = len(_readout_kinds(plan, plan.slots)), limits.most_circuits
    circuits = len(plan.circuits) + kinds * _wanted_readout_copies(plan)
    in_one_job = max(room // circuits, _FEWEST_PATTERNS // twirled_rounds)
    most = min(in_one_job, room // (1 + kinds), limits.broadcasts // max(_most_broadcasts(plan), 1), _executions(plan))
    while variants > max(most, 2):
        variants //= 2
    if plan.variants > 1:  # all of a run's instalments have the same
        variants = plan.variants
    twirled = tuple(tuple(replace(slot, twirled_rounds=twirled_rounds) for slot in each) for each in plan.circuits)
    return replace(plan, circuits=twirled, variants=variants)


def readout_loads(plan: Plan, limits: Limits) -> list[Load]:
    """The most that the circuits which test the device can ask of one of the plan's jobs."""
    sendings = _sendings(plan)
    readouts = _readout_kinds(plan, plan.slots) * _readout_copies(plan, limits)
    tests = tests_for(plan.slots, plan, limits, executions=ceil(_executions(plan) / sendings))
    loads = [Load(1, 0, 0, bit_count(ops), variants=sendings) for ops in readouts]
    return loads + [Load(1, 0, 0, test.sent_width, variants=test.splits) for test in tests]


def add_readout_circuits(plan: Plan, jobs: list[Job], limits: Limits) -> tuple[Plan, list[Job]]:
    """Each job tests its own qubits, because their errors drift from one job to the next."""
    if not ((copies := _readout_copies(plan, limits)) or plan.has_copies):
        return plan, jobs
    circuits: list[Circuit] = list(plan.circuits)
    extended = []
    for job in jobs:
        first, slots = len(circuits), list(plan.slots_of(job))
        shots = (job.shots * _sendings(plan),) * plan.config.repeats
        tests = [Slot(READOUT, 0, shots, ops, splits=slots[0].splits) for ops in _readout_kinds(plan, slots) * copies]
        tests += tests_for(slots, plan, limits, executions=job.shots)
        circuits += [(replace(test, part=place),) for place, test in enumerate(tests, first)]
        extended.append(replace(job, circuits=(*job.circuits, *range(first, len(circuits)))))
    return replace(plan, circuits=tuple(circuits)), extended


def _sendings(plan: Plan) -> int:
    return plan.slots[0].sendings(plan.variants)


def _readout_kinds(plan: Plan, slots: Sequence[Slot]) -> list[tuple[Op, ...]]:
    """The readout circuits for these slots, one copy of each. Without `mitigate` there are none."""
    if plan.device and plan.config.mitigate and plan.purpose == "play":
        return _readout_circuits(slots, plan.device)
    return []


def _wanted_readout_copies(plan: Plan) -> int:
    return min(plan.rounds, ceil(_READOUT_SHOTS / _executions(plan)))


def _readout_copies(plan: Plan, limits: Limits) -> int:
    """How often a job holds each readout circuit. Copies leave room for the games, or for a third of a job of them."""
    if not (kinds := len(_readout_kinds(plan, plan.slots))):
        return 0
    room = limits.most_circuits // _sendings(plan)
    games = sum(circuit[0].game != READOUT for circuit in plan.circuits)
    return max(min(_wanted_readout_copies(plan), (room - min(games, ceil(room / 3))) // kinds), 1)


def _executions(plan: Plan) -> int:
    """The most that any circuit needs, over all its variants."""
    return ceil(max(max(slot.shots) for slot in plan.slots) / plan.rounds)


def _most_broadcasts(plan: Plan) -> int:
    """Those of one variant of the circuit that has most."""
    return max(sum(slot.sent_broadcasts for slot in circuit) for circuit in plan.circuits)


class Readout(NamedTuple):
    """One kind of measurement on one qubit. `measure_2` has errors of its own."""

    qubit: int
    gate: str


def _readout_circuits(slots: Iterable[Slot], device: Device) -> list[tuple[Op, ...]]:
    """Two circuits, or four if some qubit is measured in both ways. Qubits are prepared in 0 and 1 by turns."""
    gates_on: dict[int, list[str]] = defaultdict(list)
    for qubit, gate in sorted({(op.qubits[0], op.gate) for slot in slots for op in slot.ops if op.bit is not None}):
        gates_on[qubit].append(gate)
    circuits = []
    for gates in zip_longest(*gates_on.values()):
        readouts = [Readout(qubit, gate) for qubit, gate in zip(gates_on, gates, strict=True) if gate]
        for first in (0, 1):
            flips = [device.x_gate(readout.qubit) for readout in readouts[first::2]]
            # A qubit must end with plain `measure`, so one follows each `measure_2`. Its outcome is not used.
            closing = [Readout(qubit, "measure") for qubit, gate in readouts if gate != "measure"]
            measurements = [Op(gate, (qubit,), CLOSING, bit) for bit, (qubit, gate) in enumerate(readouts + closing)]
            circuits.append((*flips, *measurements))
    return circuits


def prepared_values(slot: Slot) -> Iterator[tuple[int, Readout, int]]:
    """For each qubit of such a circuit: the bit of its first measurement, that measurement, and the value prepared."""
    flipped = {op.qubits[0] for op in slot.ops if op.bit is None}
    measured = set()
    for op in slot.ops:
        if op.bit is not None and (qubit := op.qubits[0]) not in measured:
            measured.add(qubit)
            yield op.bit, Readout(qubit, op.gate), int(qubit in flipped)

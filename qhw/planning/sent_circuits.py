"""From a plan's circuits to those that are sent, with their rounds, twirling and echoes; and back again.

Rounds play a circuit's games several times in one execution, so that the device rests less often. A reset errs as a
measurement does, so one is left out wherever the qubit's value cannot change the next round.

Twirling makes readout errors even between 0 and 1. A pattern puts an X before some of a game's measurements, and those
bits are flipped back. Patterns change from round to round, and a circuit is sent in as many variants as it takes to
play them all.

A slot's shots are stored as if it had neither. Shot s was round `s % rounds` of its execution.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from qhw.devices.device import Device
from qhw.devices.echo import add_echoes
from qhw.devices.timing import merge
from qhw.planning.plan import READOUT, Chunk, Circuit, Job, Plan, Slot, echoed_qubits
from qhw.program.bits import Bits, from_words, in_chunks, mask_of, word_parity
from qhw.program.clifford import support_of
from qhw.program.gates import is_clifford
from qhw.program.ops import Op, bit_count, has_conditions, shift_bits, used_qubits

MOST_PATTERNS = 64


def circuits_to_send(plan: Plan, job: Job) -> list[list[Op]]:
    """Each of the job's circuits, in each of its variants. Echoes come last, for all else changes the waits."""
    device = plan.device_of_job(job)
    sent = []
    for circuit in plan.circuits_of(job):
        for variant in range(plan.sendings(circuit)):
            slots = []
            for slot in circuit:
                rounds = [twirl(slot.ops, flips, device) for flips in _flips(plan, slot, variant)]
                slots.append(join_rounds(rounds, slot.between_rounds))
            sent.append(add_echoes(merge(slots), echoed_qubits(circuit), device))
    return sent


def with_decoupling(plan: Plan, *, wanted: bool) -> Plan:
    """The plan with or without echoes in its games. They change neither its qubits nor its bill."""
    device = plan.device
    decoupled = bool(wanted and device and device.delay_step_seconds and any(gate.seconds for gate in device.gates))
    circuits = (
        tuple(replace(slot, decoupled=decoupled and slot.game != READOUT) for slot in circuit)
        for circuit in plan.circuits
    )
    return replace(plan, circuits=tuple(circuits))


def gets_pulses(plan: Plan) -> Iterator[bool]:
    """For each circuit, whether decoupling changes it. Rounds add waits, but a simulation plays one at a time."""
    for circuit in plan.circuits:
        rounds = min(plan.rounds, 2) if plan.provider else 1
        if plan.device and (qubits := echoed_qubits(circuit)):
            ops = merge([join_rounds([slot.ops] * rounds, slot.between_rounds) for slot in circuit])
            yield add_echoes(ops, qubits, plan.device) != ops
        else:
            yield False


def sent_widths(plan: Plan, job: Job) -> list[int]:
    """The number of bits in each circuit that is sent."""
    return [sum(slot.sent_width for slot in each) for each in plan.circuits_of(job) for _ in range(plan.sendings(each))]


def split_shots(plan: Plan, job: Job, results: Sequence[Iterator[Bits]]) -> Iterator[tuple[Chunk, Bits]]:
    """Deal the shots of the circuits that were sent out to their slots, in chunks."""
    remaining = iter(results)
    for circuit in plan.circuits_of(job):
        yield from _split_circuit(plan, circuit, job.repeat, list(islice(remaining, plan.sendings(circuit))))


def _split_circuit(
    plan: Plan, circuit: Circuit, repeat: int, variants: Sequence[Iterator[Bits]]
) -> Iterator[tuple[Chunk, Bits]]:
    for number, by_variant in enumerate(zip(*variants, strict=True)):
        start = 0
        for slot in circuit:
            width = bit_count(slot.ops)
            flips = np.stack([from_words(_flips(plan, slot, variant), width=width) for variant in range(len(variants))])
            columns = slice(start, start + slot.rounds * width)
            # Variants take turns, so that however many of the shots are counted, they are twirled evenly.
            shots = np.stack([bits[:, columns].reshape(-1, slot.rounds, width) for bits in by_variant], axis=1)
            shots = (shots ^ flips).reshape(-1, width)
            first_chunk = number * len(variants) * slot.rounds
            for chunk, bits in enumerate(in_chunks(shots), first_chunk):
                yield slot.chunk(repeat, chunk), bits
            start += slot.sent_width


def _flips(plan: Plan, slot: Slot, variant: int) -> list[int]:
    """The bits that each round flips. A round that has a pattern in one variant has its complement in another."""
    if slot.test:
        return [0] * slot.rounds
    patterns, first = plan.variants * slot.twirled_rounds, variant % plan.variants * slot.twirled_rounds
    # The seed picks the first pattern, for a live game uses only the first possible shot.
    numbers = ((first + turn) ^ plan.seed % patterns for turn in range(slot.twirled_rounds))
    flips = [flipped_bits(number, patterns, bit_count(slot.ops)) for number in numbers]
    return flips * (slot.rounds // slot.twirled_rounds)


def ops_between_rounds(ops: Sequence[Op], device: Device) -> tuple[Op, ...] | None:
    """What makes a placed circuit's qubits ready for another round, or None if that needs a reset the device lacks.

    A measurement among them has no bit yet. It only collapses a qubit that the game left in superposition.
    """
    last_op = {qubit: op for op in ops for qubit in op.qubits}
    any_start = qubits_that_may_start_flipped(ops)
    between = []
    for qubit in used_qubits(ops):
        if qubit in any_start:
            if last_op[qubit].bit is None:
                between.append(Op("measure", (qubit,)))
        elif "reset" in device.operations:
            between.append(Op("reset", (qubit,)))
        else:
            return None
    return tuple(between)


def join_rounds(rounds: Sequence[Sequence[Op]], between: Sequence[Op]) -> list[Op]:
    """One circuit that plays them in turn. Each round's bits follow the round before, and unused bits come last."""
    width = bit_count(rounds[0])
    joined, unused_bit = list(rounds[0]), len(rounds) * width
    for number, ops in enumerate(rounds[1:], 1):
        for op in between:
            if op.gate == "reset":
                joined.append(op)
            else:
                joined.append(op._replace(bit=unused_bit))
                unused_bit += 1
        joined += [shift_bits(op, number * width) for op in ops]
    return joined


def qubits_that_may_start_flipped(ops: Sequence[Op]) -> set[int]:
    """Start every qubit with a coin toss. One whose coin enters no check cannot be told from one that starts in |0>."""
    if has_conditions(ops) or not is_clifford(ops):
        return set()
    coin_of = {qubit: bit for bit, qubit in enumerate(used_qubits(ops), bit_count(ops))}
    tosses = [op for qubit, bit in coin_of.items() for op in (Op("h", (qubit,)), Op("measure", (qubit,), bit=bit))]
    checks = support_of([*tosses, *ops]).hull.checks
    return {qubit for qubit, bit in coin_of.items() if not any(check >> bit & 1 for check in checks)}


def count_patterns(widths: Iterable[int]) -> int:
    """How many patterns flip every bit of the widest game in a way of its own: a power of two, and two at least."""
    return min(2 << (max(widths, default=1) - 1).bit_length(), MOST_PATTERNS)


def flipped_bits(pattern: int, patterns: int, width: int) -> int:
    """The mask of the bits that a pattern flips.

    The first half of the patterns are the rows of a Hadamard matrix, and the second half their complements. Over them
    all, any three bits that are flipped in ways of their own meet in all eight ways equally often.
    """
    half = patterns // 2
    if not half:
        return 0
    return mask_of(bit for bit in range(width) if word_parity(pattern, half + bit % half))


def twirl(ops: Sequence[Op], flips: int, device: Device) -> list[Op]:
    """Put an X before each measurement in the mask, and another after it if the qubit's state is needed again."""
    if not flips:
        return list(ops)
    twirled: list[Op] = []
    needed_again: set[int] = set()
    for op in reversed(ops):
        if op.when:  # the controller sees the bits as they were measured, before they are flipped back
            op = op._replace(when=tuple((bit, value ^ (flips >> bit & 1)) for bit, value in op.when))
        if op.bit is not None and flips >> op.bit & 1:
            flip = device.x_gate(op.qubits[0])._replace(move=op.move)
            twirled += [flip, op, flip] if op.qubits[0] in needed_again else [op, flip]
        else:
            twirled.append(op)
        if op.gate == "reset":
            needed_again.discard(op.qubits[0])
        else:
            needed_again.update(op.qubits)
    return twirled[::-1]

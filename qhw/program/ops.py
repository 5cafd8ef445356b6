"""A circuit as plain data, which outlives Qiskit's file formats."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

Fixed = tuple[tuple[int, int], ...]
"""Bits and the values that they must all have."""

SETUP = 0
CLOSING = -1
"""The `move` of ops before the first move, and after the last."""

TIMING_OPS = ("delay", "barrier")
"""They say when other ops run, and do nothing to the state. A delay's one angle is its length in seconds."""


class Op(NamedTuple):
    """One gate, measurement, reset, delay or barrier, under Qiskit's name for it."""

    gate: str
    qubits: tuple[int, ...]
    move: int = SETUP  # the move of the game that it belongs to, counted from 1
    bit: int | None = None  # where a measurement puts its outcome
    angles: tuple[float, ...] = ()
    when: Fixed = ()  # its condition: it is applied only if these bits have these values


def bit_count(ops: Iterable[Op]) -> int:
    """How many measurements there are. Each has a bit of its own."""
    return len([op for op in ops if op.bit is not None])


def used_qubits(ops: Iterable[Op]) -> list[int]:
    """The qubits that any op acts on, in rising order."""
    return sorted({qubit for op in ops for qubit in op.qubits})


def has_conditions(ops: Sequence[Op]) -> bool:
    """Whether the circuit has an `if` block."""
    return any(op.when for op in ops)


def broadcasts(ops: Iterable[Op]) -> int:
    """How many bits the device's controller must send round, for all the `if` blocks."""
    return sum(len(when) for when, _ in groupby(ops, key=lambda op: op.when))


def connected_groups(ops: Sequence[Op], *, through_bits: bool) -> list[list[int]]:
    """The ops' positions, split by the groups of qubits that gates join, and conditions too if `through_bits`."""
    group = {qubit: {qubit} for qubit in used_qubits(ops)}
    measured_qubit = {op.bit: op.qubits[0] for op in ops if op.bit is not None}
    acting = [(position, op) for position, op in enumerate(ops) if op.gate != "barrier"]
    for _, op in acting:
        others = op.qubits[1:]
        if through_bits:
            others += tuple(measured_qubit[bit] for bit, _ in op.when)
        for other in others:
            joined = group[op.qubits[0]] | group[other]
            group.update(dict.fromkeys(joined, joined))
    positions: dict[int, list[int]] = {}
    for position, op in acting:
        positions.setdefault(id(group[op.qubits[0]]), []).append(position)
    return list(positions.values())


def widest_group(ops: Sequence[Op]) -> int:
    """The most qubits that gates and conditions join, and so the most that one state vector must hold."""
    groups = connected_groups(ops, through_bits=True)
    return max((len(used_qubits(ops[position] for position in group)) for group in groups), default=0)


def light_cones(ops: Sequence[Op]) -> list[Op]:
    """The circuit with each measurement as early as it can be, and without the ops that no outcome depends on."""
    ops = [op for op in ops if op.gate not in TIMING_OPS]
    return [ops[position] for position in light_cone_order(ops)]


def light_cone_order(ops: Sequence[Op]) -> list[int]:
    """The positions of the ops that come before some measurement, in that order."""
    latest: dict[int, int] = {}  # by qubit, the position of its last op so far
    writer = {op.bit: position for position, op in enumerate(ops) if op.bit is not None}
    needs = []
    for position, op in enumerate(ops):
        needs.append([latest[qubit] for qubit in op.qubits if qubit in latest] + [writer[bit] for bit, _ in op.when])
        latest.update(dict.fromkeys(op.qubits, position))
    taken: dict[int, None] = {}
    for measurement in writer.values():
        cone, pending = set(), [measurement]
        while pending:
            if (position := pending.pop()) not in taken and position not in cone:
                cone.add(position)
                pending += needs[position]
        taken |= dict.fromkeys(sorted(cone))
    return list(taken)


def compact(ops: Sequence[Op]) -> tuple[list[Op], list[int]]:
    """The circuit on qubits and bits counted from 0, and the old number of each new bit."""
    qubits = {old: new for new, old in enumerate(used_qubits(ops))}
    old_bits = [op.bit for op in ops if op.bit is not None]
    bits = {old: new for new, old in enumerate(old_bits)}
    renumbered = [
        Op(
            gate,
            tuple([qubits[qubit] for qubit in operands]),
            move,
            None if bit is None else bits[bit],
            angles,
            when and tuple((bits[source], value) for source, value in when),
        )
        for gate, operands, move, bit, angles, when in ops
    ]
    return renumbered, old_bits


def shift_bits(op: Op, offset: int) -> Op:
    """The op with the bit that it writes, and those that it reads, so many places later."""
    if op.when:
        op = op._replace(when=tuple((bit + offset, value) for bit, value in op.when))
    return op if op.bit is None else op._replace(bit=op.bit + offset)


def shifted(ops: Iterable[Op], *, move: int, first_bit: int) -> list[Op]:
    """A move's ops, whose bits count from 0, as they stand in a whole game. One that names its move keeps that."""
    return [
        Op(
            gate,
            qubits,
            own_move or move,
            None if bit is None else first_bit + bit,
            angles,
            when and tuple((first_bit + source, value) for source, value in when),
        )
        for gate, qubits, own_move, bit, angles, when in ops
    ]

"""Rounds: playing a circuit's games several times in one execution, so that the device rests less often.

A reset errs as a measurement does, so one is left out wherever the qubit's value cannot change the next round.
"""

from collections.abc import Sequence

from qhw.devices.device import Device
from qhw.devices.timing import has_conditions
from qhw.program.clifford import support_of
from qhw.program.gates import is_clifford
from qhw.program.ops import Op, bit_count, used_qubits


def ops_between_rounds(ops: Sequence[Op], device: Device) -> tuple[Op, ...] | None:
    """What makes a placed circuit's qubits ready for another round, or None if that needs a reset the device lacks.

    A measurement among them has no bit yet. It only collapses a qubit that the game left in superposition.
    """
    last_op = {qubit: op for op in ops for qubit in op.qubits}
    any_start = _qubits_that_may_start_flipped(ops)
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
        joined += [_shift_bits(op, number * width) for op in ops]
    return joined


def _shift_bits(op: Op, offset: int) -> Op:
    if op.bit is not None:
        return op._replace(bit=op.bit + offset)
    return op._replace(when=tuple((bit + offset, value) for bit, value in op.when)) if op.when else op


def _qubits_that_may_start_flipped(ops: Sequence[Op]) -> set[int]:
    """Start every qubit with a coin toss. One whose coin enters no check cannot be told from one that starts in |0>."""
    if has_conditions(ops) or not is_clifford(ops):
        return set()
    coin_of = {qubit: bit for bit, qubit in enumerate(used_qubits(ops), bit_count(ops))}
    tosses = [op for qubit, bit in coin_of.items() for op in (Op("h", (qubit,)), Op("measure", (qubit,), bit=bit))]
    checks = support_of([*tosses, *ops]).hull.checks
    return {qubit for qubit, bit in coin_of.items() if not any(check >> bit & 1 for check in checks)}

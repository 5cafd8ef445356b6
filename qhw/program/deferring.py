"""The principle of deferred measurement: the same bits from a circuit that measures only at its end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from qhw.program.ops import Op
from qhw.program.parts import Part

_DIAGONAL = ("z", "rz", "cz")


def is_static(ops: Sequence[Op]) -> bool:
    """Whether the circuit has no reset and no condition, and leaves each qubit alone once it has measured it."""
    measured: set[int] = set()
    for op in ops:
        if op.when or op.gate == "reset" or measured.intersection(op.qubits):
            return False
        if op.bit is not None:
            measured.update(op.qubits)
    return True


def defer_measurements(part: Part) -> Part:
    """Move every measurement to the end. The bits keep their meaning. The part must have no conditions.

    A measured qubit whose value is about to change is first copied onto a fresh qubit by a CNOT, and the copy is
    measured in its place. A reset leaves its qubit behind, and goes on with a fresh one.
    """
    wires, copies = list(part.wires), Counter[int]()
    holder = list(range(len(wires)))  # the qubit that now stands for each of the game's
    gates: list[Op] = []
    measurements: dict[int | None, Op] = {}  # by bit
    waiting: dict[int, Op] = {}  # by qubit: the measurement whose outcome it still holds

    def fresh_qubit(wire: int) -> int:
        copies[wire] += 1
        wires.append(f"stand-in {copies[wire]} for {part.wires[wire]}")
        return len(wires) - 1

    for op in part.ops:
        assert not op.when
        if op.gate == "reset":
            holder[op.qubits[0]] = fresh_qubit(op.qubits[0])
            continue
        for wire in _disturbed_by(op):
            if earlier := waiting.pop(holder[wire], None):
                copy = fresh_qubit(wire)
                gates.append(Op("cx", (holder[wire], copy), op.move))
                measurements[earlier.bit] = earlier._replace(qubits=(copy,))
        op = op._replace(qubits=tuple(holder[wire] for wire in op.qubits))
        if op.bit is None:
            gates.append(op)
        else:
            measurements[op.bit] = waiting[op.qubits[0]] = op
    return replace(part, wires=tuple(wires), ops=(*gates, *measurements.values()))


def _disturbed_by(op: Op) -> tuple[int, ...]:
    """The qubits on which an earlier measurement cannot wait until after the op."""
    if op.gate in _DIAGONAL:
        return ()
    return op.qubits[1:] if op.gate == "cx" else op.qubits

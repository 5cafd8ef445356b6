"""Ops as Qiskit circuits. Importing this module imports Qiskit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3
from qiskit.circuit import Barrier, Clbit, Delay, Gate, Instruction
from qiskit.circuit.classical import expr, types
from qiskit.circuit.library import get_standard_gate_name_mapping

from qhw.program.conditions import Cases, cases_of
from qhw.program.gates import GAME_GATES, BadOp, type_of
from qhw.program.ops import CLOSING, SETUP, Fixed, Op, bit_count

REGISTER = "c"
_STANDARD = get_standard_gate_name_mapping()


def instruction(op: Op, dt: float | None = None) -> Instruction:
    """The op's Qiskit instruction, without its qubits and its condition. A delay is in units of `dt`, if given."""
    if op.gate == "delay":
        return Delay(round(op.angles[0] / dt), "dt") if dt else Delay(round(op.angles[0] * 1e9, 6), "ns")
    if op.gate == "barrier":
        return Barrier(len(op.qubits))
    if op.gate == "measure_2":
        return Instruction(op.gate, 1, 1, [])
    if op.gate.endswith("?"):  # a box in place of gates that the players may not see
        return Gate(op.gate, len(op.qubits), [])
    standard = _STANDARD[op.gate]
    return standard.base_class(*op.angles) if type_of(op).angles else standard


def condition(circuit: QuantumCircuit, when: Fixed) -> Any:
    """The argument of `if_test` that asks for the bits to have these values."""
    if len(when) == 1:
        return circuit.clbits[when[0][0]], bool(when[0][1])
    terms = (expr.lift(circuit.clbits[bit]) if value else expr.logic_not(circuit.clbits[bit]) for bit, value in when)
    return reduce(expr.logic_and, terms)


def to_qiskit(ops: Sequence[Op], *, qubits: int, dt: float | None = None) -> QuantumCircuit:
    """The ops as a circuit on so many qubits, with all its bits in one classical register."""
    circuit = QuantumCircuit(QuantumRegister(qubits, "q"))
    if width := bit_count(ops):
        circuit.add_register(ClassicalRegister(width, REGISTER))
    append(circuit, ops, dt)
    return circuit


def with_bits_at(circuit: QuantumCircuit, places: Sequence[int], *, width: int) -> QuantumCircuit:
    """The circuit with its bits at these places, in a register of at least that width."""
    moved = QuantumCircuit(*circuit.qregs, ClassicalRegister(max(width, max(places, default=0) + 1), REGISTER))
    return moved.compose(circuit, clbits=list(places) or None)


def to_qasm(circuit: QuantumCircuit) -> str:
    defcals = {"measure_2": qasm3.DefcalInstruction("measure_2", 0, 1, types.Bool())}
    return str(qasm3.dumps(circuit, implicit_defcals=defcals if "measure_2" in circuit.count_ops() else None))


def labelled_circuit(ops: Sequence[Op], wires: Mapping[int, str]) -> QuantumCircuit:
    """A circuit to draw, on named wires. A barrier precedes each move, or Qiskit would draw late moves too early."""
    circuit = QuantumCircuit(*(QuantumRegister(1, name) for name in wires.values()))
    if width := bit_count(ops):
        circuit.add_register(ClassicalRegister(width, REGISTER))
    row = {qubit: index for index, qubit in enumerate(wires)}
    for move, group in groupby(ops, key=lambda op: op.move):
        if move != SETUP:
            circuit.barrier(label="end" if move == CLOSING else f"move {move}")
        append(circuit, (op._replace(qubits=tuple(row[qubit] for qubit in op.qubits)) for op in group))
    return circuit


def append(circuit: QuantumCircuit, ops: Iterable[Op], dt: float | None = None) -> None:
    """Add the ops to the circuit. Consecutive ops with the same condition share one `if` block."""
    for when, block in groupby(ops, key=lambda op: op.when):
        if when:
            with circuit.if_test(condition(circuit, when)):
                for op in block:
                    circuit.append(instruction(op, dt), op.qubits)
        else:
            for op in block:
                circuit.append(instruction(op, dt), op.qubits, () if op.bit is None else (op.bit,), copy=False)


def record_ops(add_gates: Callable[[QuantumCircuit], object], *, qubits: int) -> list[Op]:
    """Let a function fill an empty circuit, and return its ops. Each measurement gets a new bit, counted from 0.

    A gate that is not in the table is replaced by its definition. Raises BadOp where that is not enough.
    """
    circuit, ops = QuantumCircuit(qubits, qubits), list[Op]()
    add_gates(circuit)
    bit_in: dict[Clbit, int] = {}

    def cases(op: Op, test: Any) -> Cases:
        try:
            false, true = cases_of(test, bit_in)
        except ValueError as fault:
            raise BadOp(op, f"is refused: {fault}") from None
        if () in (*false, *true):
            raise BadOp(op, "must test bits that the same move has measured, as in if_test((0, 1))")
        return false, true

    def unroll(block: QuantumCircuit, wires: Sequence[int], clbits: Sequence[Clbit], when: Fixed) -> None:
        for item in block.data:
            op = Op(item.name, tuple(wires[block.find_bit(qubit).index] for qubit in item.qubits), when=when)
            own = [clbits[block.find_bit(clbit).index] for clbit in item.clbits]
            if op.gate == "measure":
                if when:
                    raise BadOp(op, "cannot have a condition")
                bit_in[own[0]] = bit_count(ops)
                ops.append(op._replace(bit=bit_in[own[0]]))
            elif op.gate in GAME_GATES and isinstance(item.operation, _STANDARD[op.gate].base_class):
                if item.is_parameterized():
                    raise BadOp(op, "has a parameter with no value")
                ops.append(op._replace(angles=tuple(map(float, item.params))))
            elif op.gate == "if_else":
                for body, ways in zip(item.operation.blocks, cases(op, item.operation.condition)[::-1], strict=False):
                    # An `if` within an `if` asks for both. Of several ways to hold, a shot meets one at most.
                    for both in ({*when, *way} for way in ways):
                        if len(dict(both)) == len(both):
                            unroll(body, op.qubits, own, tuple(sorted(both)))
            elif getattr(item.operation, "definition", None) is not None:
                try:
                    unroll(item.operation.definition, op.qubits, own, when)
                except BadOp as fault:
                    raise BadOp(op, fault.reason) from None
            elif op.gate not in ("barrier", "global_phase"):
                raise BadOp(op, "is not one that a game may use")

    unroll(circuit, range(qubits), circuit.clbits, ())
    return ops

"""A Qiskit circuit as a flat list of ops, and as OpenQASM that reads back as those. Importing this imports Qiskit."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import isfinite
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Instruction, ParameterExpression
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator
from qiskit.synthesis import LieTrotter
from qiskit.transpiler.passes import HighLevelSynthesis

from qhw import limits
from qhw._util.text import one_of, quoted
from qhw.devices.device import TIME_UNITS
from qhw.games.compiled import USUAL_DT_SECONDS, Statement
from qhw.program.conditions import cases_of
from qhw.program.gates import GATES, matrix
from qhw.program.ops import Fixed, Op

LINE = "line_"
"""The name of the instruction that a reader puts before each statement. Its parameter is the statement's line."""

NO_LOOPS = "a device runs no loops; write the gates out"
NO_SWITCH = "a device has no `switch`; write an `if` for each case"
NO_STORE = "only a measurement may write a bit"
TOO_LONG = f"with its gates written out, the circuit passes the limit of {limits.CIRCUIT_OPS:,} operations"
TOO_WIDE = f"the circuit passes the limit of {limits.CIRCUIT_QUBITS:,} qubits, or that of {limits.READINGS:,} bits"
TOO_DEEP = "this is nested too deeply, or defined by itself"
_REFUSED = {
    **dict.fromkeys(("for_loop", "while_loop", "break_loop", "continue_loop"), NO_LOOPS),
    "switch_case": NO_SWITCH,
    "store": NO_STORE,
}
_NEVER_HOLDS = "this condition can never hold; is its number too large, or has its bit not been measured yet?"
_ALIASES = {"reset_2": "reset"}
_MOST_EXACTLY_EVOLVED = 4  # qubits. Their matrix takes about 100 CNOTs, and each qubit more four times as many
_WORK_PER_OP = 10  # instructions to look at, since definitions and the marks of lines give no op


class CircuitFault(Exception):
    """What is wrong at a line of OpenQASM, or at an instruction of a circuit, counted from 1. 0 is the whole."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line, reason)
        self.line, self.reason = line, reason


@dataclass
class FlatCircuit:
    """Each measurement has a bit of its own, in order of time. `targets` gives the circuit's bit that each writes."""

    qubits: list[str]  # their names
    registers: list[tuple[str, int]]  # the names and sizes of the classical ones, from bit 0
    is_physical: bool
    statements: list[Statement] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)  # likely mistakes, each with its line


def mark_line(line: float) -> Instruction:
    return Instruction(LINE, 0, 0, [line])


def flatten(circuit: QuantumCircuit) -> FlatCircuit:
    """Write out definitions and conditions. A circuit with a layout is on physical qubits. Raises CircuitFault."""
    if circuit.num_qubits > limits.CIRCUIT_QUBITS or circuit.num_clbits > limits.READINGS:
        raise CircuitFault(0, TOO_WIDE)
    flattener, is_marked = _Flattener(circuit), any(item.name == LINE for item in circuit.data[:1])
    for number, item in enumerate(circuit.data, 1):
        if not is_marked:
            flattener.line = number
        try:
            flattener.add(item, [circuit.find_bit(qubit).index for qubit in item.qubits], item.clbits, None)
        except RecursionError:
            raise CircuitFault(flattener.line, TOO_DEEP) from None
        except (ArithmeticError, QiskitError, ValueError) as error:
            raise CircuitFault(flattener.line, getattr(error, "message", str(error))) from None
    return flattener.flat


class _Flattener:
    """Its methods raise ValueError for a fault at `line`. A `when` of None stands for no `if` at all."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        self.circuit, self.line, self.work = circuit, 0, 0
        self.measured: dict[Clbit, int] = {}
        registers = [(register.name, len(register)) for register in circuit.cregs if len(register)]
        if [bit for register in circuit.cregs for bit in register] != circuit.clbits:
            registers = [("c", circuit.num_clbits)]
        names = [f"${index}" for index in range(circuit.num_qubits)] if circuit.layout else _qubit_names(circuit)
        self.flat = FlatCircuit(names, registers, is_physical=bool(circuit.layout))

    def add(self, item: CircuitInstruction, qubits: Sequence[int], clbits: Sequence[Clbit], when: Fixed | None) -> None:
        self.work += 1
        if len(self.flat.statements) >= limits.CIRCUIT_OPS + (item.name == LINE) or (
            self.work > _WORK_PER_OP * limits.CIRCUIT_OPS
        ):
            raise ValueError(TOO_LONG)
        name, operation = _ALIASES.get(item.name, item.name), item.operation
        op = Op(name, tuple(qubits), when=when or ())
        if name == LINE:
            self.line = int(item.params[0])
        elif item.is_standard_gate() and name in GATES:
            self._append(op._replace(angles=_angles(item.params)))
        elif exact := _exact_evolution(operation):
            self._add_body(exact, qubits, clbits, when)
        elif getattr(operation, "definition", None) is not None:
            self._add_defined(op, operation, clbits, when)
        elif name in _REFUSED:
            raise ValueError(_REFUSED[name])
        elif name in ("if_else", "box"):
            self._add_blocks(operation, qubits, clbits, when)
        elif name == "barrier":
            self._append(op)
        elif name == "delay":
            self._add_delay(op, operation)
        elif name in ("measure", "measure_2", "reset") and len(clbits) == (name != "reset"):
            self._add_measurement(op, clbits, when)
        elif _has_standard_shape(op, operation):  # as an opaque `ecr` has
            self._append(op._replace(angles=_angles(item.params)))
        else:
            self._add_body(_synthesize(operation), qubits, clbits, when)

    def _append(self, op: Op, *, in_dt: bool = False) -> None:
        self.flat.statements.append(Statement(op, self.line, in_dt))

    def _add_body(
        self, body: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[Clbit], when: Fixed | None
    ) -> None:
        for item in body.data:
            own_qubits = [qubits[body.find_bit(qubit).index] for qubit in item.qubits]
            self.add(item, own_qubits, [clbits[body.find_bit(bit).index] for bit in item.clbits], when)

    def _add_defined(self, op: Op, gate: Instruction, clbits: Sequence[Clbit], when: Fixed | None) -> None:
        """OpenQASM must define a gate such as `ecr`. It is the standard one only if it has that one's matrix."""
        steps, start, line = self.flat.statements, len(self.flat.statements), self.line
        self._add_body(gate.definition, op.qubits, clbits, when)
        self.line = line
        if _has_standard_shape(op, gate) and all(GATES[step.op.gate].matrix for step in steps[start:]):
            angles = _angles(gate.params)
            if Operator(gate).reverse_qargs().equiv(matrix(op.gate, angles), rtol=0, atol=1e-12):
                steps[start:] = [Statement(op._replace(angles=angles), line)]

    def _add_blocks(self, operation: Any, qubits: Sequence[int], clbits: Sequence[Clbit], when: Fixed | None) -> None:
        if operation.name == "box":
            if operation.duration is not None:
                raise ValueError("qhw cannot keep the duration of a box; use `delay`")
            return self._add_body(operation.body, qubits, clbits, when)
        if when is not None:
            raise ValueError("a device cannot nest one condition in another; join them with &&")
        false, true = cases_of(operation.condition, self.measured)
        if not true:
            self.flat.warnings.append((self.line, _NEVER_HOLDS))
        elif not false and len(operation.blocks) > 1:
            self.flat.warnings.append((self.line, "this condition always holds, so its `else` never runs"))
        for body, ways in zip(operation.blocks, (true, false), strict=False):
            start = len(self.flat.statements)
            for way in ways or [()]:
                self._add_body(body, qubits, clbits, way)
            if not ways:  # it can never run, and was read only for its faults
                del self.flat.statements[start:]
        return None

    def _add_delay(self, op: Op, delay: Any) -> None:
        if delay.unit not in (*TIME_UNITS, "dt"):
            raise ValueError("a delay must have a fixed duration")
        (duration,) = _angles(delay.params)
        seconds = float(f"{duration * TIME_UNITS.get(delay.unit, USUAL_DT_SECONDS):.12g}")
        if not 0 <= seconds <= limits.DELAY_SECONDS:
            raise ValueError(f"a delay must be from 0 to {limits.DELAY_SECONDS} s")
        self._append(op._replace(angles=(seconds,)), in_dt=delay.unit == "dt")

    def _add_measurement(self, op: Op, clbits: Sequence[Clbit], when: Fixed | None) -> None:
        if when is not None:
            raise ValueError(f"a device cannot {op.gate.removesuffix('_2')} a qubit under a condition")
        for clbit in clbits:
            op = op._replace(bit=len(self.flat.targets))
            self.measured[clbit] = len(self.flat.targets)
            self.flat.targets.append(self.circuit.find_bit(clbit).index)
        if len(self.flat.targets) > limits.READINGS:
            raise ValueError(f"the circuit passes the limit of {limits.READINGS:,} measurements")
        self._append(op)


def _qubit_names(circuit: QuantumCircuit) -> list[str]:
    if [qubit for register in circuit.qregs for qubit in register] != circuit.qubits:
        return [f"q[{index}]" for index in range(circuit.num_qubits)]
    return [f"{register.name}[{index}]" for register in circuit.qregs for index in range(len(register))]


def _angles(parameters: Sequence[Any]) -> tuple[float, ...]:
    for each in parameters:
        if isinstance(each, ParameterExpression) and each.parameters:
            names = one_of(sorted(quoted(parameter.name) for parameter in each.parameters), "and")
            raise ValueError(f"unbound parameter {names}; give it a value")
    angles = tuple(map(float, parameters))
    if not all(map(isfinite, angles)):
        raise ValueError("an angle must be a finite number")
    return angles


def _has_standard_shape(op: Op, operation: Any) -> bool:
    gate = GATES.get(op.gate)
    return bool(gate and gate.matrix and (gate.qubits, gate.angles) == (len(op.qubits), len(operation.params)))


def _exact_evolution(gate: Any) -> QuantumCircuit | None:
    """The gates of a small evolution, if Qiskit's default of one Trotter step would get it wrong."""
    if not isinstance(gate, PauliEvolutionGate) or gate.num_qubits > _MOST_EXACTLY_EVOLVED or gate.is_parameterized():
        return None
    if not isinstance(gate.synthesis, LieTrotter) or gate.synthesis.reps > 1:
        return None
    with warnings.catch_warnings(action="ignore"):  # SciPy's, about Qiskit's choice of sparse format
        exact = Operator(gate)
    return None if exact.equiv(Operator(gate.definition), rtol=0, atol=1e-12) else UnitaryGate(exact).definition


def _synthesize(operation: Any) -> QuantumCircuit:
    """The gates of what has no definition, as a Clifford or a permutation has none."""
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    circuit.append(operation, circuit.qubits, circuit.clbits)
    circuit = HighLevelSynthesis(qubits_initially_zero=False)(circuit)
    if operation.name in circuit.count_ops():
        raise ValueError(f"{quoted(operation.name)} is no standard gate, and has no definition")
    return circuit


def write_qasm(flat: FlatCircuit) -> str:
    """Qiskit's own writer would define gates anew, and move the bits that are in no register."""
    qubit_registers = [] if flat.is_physical else _registers_of(flat.qubits)
    names = _identifiers([name for name, _ in (*flat.registers, *qubit_registers)])
    declared = [(name, size) for name, (_, size) in zip(names, (*flat.registers, *qubit_registers), strict=True)]
    classical, quantum = declared[: len(flat.registers)], declared[len(flat.registers) :]
    bits, qubits = ([f"{name}[{i}]" for name, size in each for i in range(size)] for each in (classical, quantum))
    qubits = qubits or flat.qubits

    def statement(step: Statement) -> str:
        gate, operands, _, bit, angles, _ = step.op
        if gate == "delay":
            gate += f"[{angles[0] / USUAL_DT_SECONDS:.0f}dt]" if step.in_dt else f"[{angles[0]!r}s]"
        elif angles:
            gate += f"({', '.join(map(repr, angles))})"
        target = "" if bit is None else f"{bits[flat.targets[bit]]} = "
        return f"{target}{gate} {', '.join(qubits[qubit] for qubit in operands)};"

    def lines() -> Iterator[str]:
        yield from ("OPENQASM 3.0;", 'include "stdgates.inc";')
        yield from (f"bit[{size}] {name};" for name, size in classical)
        yield from (f"qubit[{size}] {name};" for name, size in quantum)
        for when, steps in groupby(flat.statements, key=lambda step: step.op.when):
            if when:
                test = " && ".join("!" * (1 - value) + bits[flat.targets[bit]] for bit, value in when)
                yield from (f"if ({test}) {{", *(f"  {statement(step)}" for step in steps), "}")
            else:
                yield from map(statement, steps)

    return "\n".join(lines()) + "\n"


def _registers_of(qubits: Sequence[str]) -> list[tuple[str, int]]:
    return [(name, len(list(group))) for name, group in groupby(qubits, key=lambda qubit: qubit.rpartition("[")[0])]


def _identifiers(names: Sequence[str]) -> list[str]:
    """The names as OpenQASM 3 allows them, each once."""
    from openqasm3.parser import qasm3Lexer

    taken = {*GATES, "pi", "tau", "euler", "U", "true", "false", "pragma", "dt", "ns", "us", "ms", "im"}
    taken |= {word.strip("'") for word in qasm3Lexer.literalNames}
    identifiers = []
    for name in names:
        name = re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)
        while name in taken:
            name += "_"
        taken.add(name)
        identifiers.append(name)
    return identifiers

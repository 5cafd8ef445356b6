"""OpenQASM 3, through Qiskit's importer.

That importer is extended to keep lines and limits, and to read what Qiskit and qhw write but it does not: conditions
on several bits and `measure_2`. It also gains the constants and functions that handwritten files use.
"""

# ruff: noqa: N802 - a visitor names its methods after the nodes

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from antlr4 import CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from openqasm3 import ast
from openqasm3.parser import QASM3ParsingError, QASMNodeVisitor, qasm3Lexer, qasm3Parser
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Clbit, Gate, Instruction
from qiskit.circuit.classical import expr
from qiskit.circuit.classical.types import Bool
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit_qasm3_import import ConversionError, types
from qiskit_qasm3_import.converter import _STDGATES, ConvertVisitor
from qiskit_qasm3_import.data import Scope, Symbol
from qiskit_qasm3_import.expression import ValueResolver
from qiskit_qasm3_import.state import GateScope, State, physical_qubit_index

from qhw import limits
from qhw._util.text import counted, quoted
from qhw.games.circuit.flattening import (
    NO_LOOPS,
    NO_STORE,
    NO_SWITCH,
    TOO_DEEP,
    TOO_LONG,
    TOO_WIDE,
    CircuitFault,
    FlatCircuit,
    flatten,
    mark_line,
)
from qhw.program.conditions import TOO_INTRICATE
from qhw.program.gates import GATES

_INCLUDES = ("stdgates.inc", "qelib1.inc")
_STANDARD_GATES = _STDGATES | {
    name: (gate.base_class, len(gate.params), gate.num_qubits)
    for name, gate in get_standard_gate_name_mapping().items()
    if name in GATES and isinstance(gate, Gate)
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "pow", "floor")},
    "arcsin": math.asin,
    "arccos": math.acos,
    "arctan": math.atan,
    "ceiling": math.ceil,
    "mod": math.fmod,
}
_OPERATORS = {
    "&&": expr.logic_and,
    "||": expr.logic_or,
    "&": expr.bit_and,
    "|": expr.bit_or,
    "^": expr.bit_xor,
    "==": expr.equal,
    "!=": expr.not_equal,
    "<": expr.less,
    "<=": expr.less_equal,
    ">": expr.greater,
    ">=": expr.greater_equal,
}
_REFUSED: dict[type, str] = {
    ast.ForInLoop: NO_LOOPS,
    ast.WhileLoop: NO_LOOPS,
    ast.SwitchStatement: NO_SWITCH,
    ast.SubroutineDefinition: "Qiskit reads no subroutines; define a `gate`, or write the statements out",
    ast.ExternDeclaration: "qhw runs no external functions",
    **dict.fromkeys(
        (ast.CalibrationGrammarDeclaration, ast.CalibrationDefinition, ast.CalibrationStatement), "qhw runs no pulses"
    ),
    ast.ClassicalAssignment: NO_STORE,
}
_MOST_MODIFIED_QUBITS = {"ctrl": limits.STATE_VECTOR_QUBITS, "negctrl": limits.STATE_VECTOR_QUBITS, "pow": 4}
_WORK_PER_OP = 30  # nodes to visit and operands to list


def read_qasm3(text: str) -> FlatCircuit:
    """Read a text without comments. Raises CircuitFault."""
    tokens = CommonTokenStream(_strict(qasm3Lexer(InputStream(text))))
    tokens.fill()
    ends = [token.line for token in tokens.tokens if token.type == qasm3Lexer.SEMICOLON]
    if len(ends) > limits.CIRCUIT_OPS:
        raise CircuitFault(ends[limits.CIRCUIT_OPS], TOO_LONG)
    parser = _strict(qasm3Parser(tokens))
    parser._interp.predictionMode = PredictionMode.SLL  # several times as fast, and enough for this grammar
    try:
        program = QASMNodeVisitor().visitProgram(parser.program())
    except RecursionError:
        raise CircuitFault(parser.getCurrentToken().line, TOO_DEEP) from None
    except (QASM3ParsingError, ValueError) as error:
        raise CircuitFault(getattr(error, "line", None) or 0, _without_place(error)) from None
    converter = _Converter()
    flat = flatten(converter.convert(program).circuit)
    flat.warnings += converter.warnings  # only now has it read the bodies of the gates
    return flat


class _SyntaxFaults(ErrorListener):  # type: ignore[misc]
    def syntaxError(self, recognizer: Any, token: Any, line: int, *_: Any) -> None:
        if token is None:
            raise CircuitFault(line, "this line has a character that is no part of OpenQASM")
        before = recognizer.getTokenStream().tokens[max(token.tokenIndex - 1, 0)]
        if before.line < line and before.text not in ";{}":
            raise CircuitFault(
                before.line, f"this statement is not finished; is a ; missing after {quoted(before.text)}?"
            )
        raise CircuitFault(line, f"this is not OpenQASM: {quoted(token.text)} cannot stand here")


def _strict(recognizer: Any) -> Any:
    recognizer.removeErrorListeners()
    recognizer.addErrorListener(_SyntaxFaults())
    return recognizer


def _without_place(error: Exception) -> str:
    """Both libraries put the line and the column before the message."""
    message = getattr(error, "message", str(error))
    return message.partition(": ")[2] if isinstance(error, ConversionError | QASM3ParsingError) else message


class _DefinedGate(Gate):  # type: ignore[misc]
    """A file's own gate. Its body is read when it is needed, so that nested definitions cost nothing until then."""

    def __init__(self, name: str, qubits: int, read_body: Callable[..., QuantumCircuit], *angles: Any) -> None:
        super().__init__(name, qubits, list(angles))
        self._read_body = read_body

    def _define(self) -> None:
        self.definition = self._read_body(*self.params)


class _Values(ValueResolver):  # type: ignore[misc]
    def __init__(self, context: State, strict: bool, warnings: list[tuple[int, str]]) -> None:
        super().__init__(context, strict)
        self.values: dict[int, Any] = {}  # by the id of each node that it has visited
        self._warnings = warnings

    def visit(self, node: ast.QASMNode, context: None = None) -> Any:
        self.values[id(node)], _ = found = super().visit(node)
        return found

    def visit_Identifier(self, node: ast.Identifier) -> Any:
        if (physical_qubit_index(node.name) or 0) >= limits.CIRCUIT_QUBITS:
            raise ValueError(TOO_WIDE)
        value, kind = super().visit_Identifier(node)
        if isinstance(value, ast.IODeclaration) and value.span:
            raise ValueError(f"unbound parameter {quoted(node.name)}, of line {value.span.start_line}; give it a value")
        return value, kind

    def visit_FunctionCall(self, node: ast.FunctionCall) -> Any:
        if node.name.name not in _FUNCTIONS:
            raise ValueError(f"unknown function {quoted(node.name.name)}")
        return _FUNCTIONS[node.name.name](*(self.visit(each)[0] for each in node.arguments)), types.Float(const=True)

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> Any:
        if node.op.name == "**":
            return math.pow(self.visit(node.lhs)[0], self.visit(node.rhs)[0]), types.Float(const=True)
        value, kind = super().visit_BinaryExpression(node)
        if node.op.name == "/" and isinstance(kind, types.Int | types.Uint) and node.span:
            top, bottom = self.values[id(node.lhs)], self.values[id(node.rhs)]
            if top % bottom:
                reason = f"{top}/{bottom} is {value}, since OpenQASM 3 drops the remainder of integers"
                self._warnings.append((node.span.start_line, f"{reason}; to keep it, write {top}.0/{bottom}"))
        return value, kind


class _Converter(ConvertVisitor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[tuple[int, str]] = []
        self._work = 0

    def visit(self, node: ast.QASMNode, context: State) -> State:
        if isinstance(node, ast.Program):
            return super().visit(node, context)
        line = node.span.start_line if node.span else 0
        try:
            self._spend(context.circuit.num_qubits + 1 if getattr(node, "qubits", None) == [] else 1)
            if type(node) in _REFUSED:
                raise ValueError(_REFUSED[type(node)])
            if context.scope is not Scope.GATE:
                context.circuit.append(mark_line(line))
            start = len(context.circuit.data)
            super().visit(node, context)
            if isinstance(node, ast.QuantumMeasurementStatement | ast.ClassicalDeclaration):
                measured = [item.qubits for item in context.circuit.data[start:]]
                if len(set(measured)) == 1 < len(measured):
                    self.warnings.append((line, f"one qubit is measured {len(measured)} times, into a whole register"))
            if context.circuit.num_qubits > limits.CIRCUIT_QUBITS or context.circuit.num_clbits > limits.READINGS:
                raise ValueError(TOO_WIDE)
        except RecursionError:
            raise CircuitFault(line, TOO_DEEP) from None
        except AttributeError:  # the importer's own fault, as it tries to say just this
            raise CircuitFault(line, "this statement has a name or a value of the wrong kind") from None
        except (ArithmeticError, ConversionError, LookupError, QiskitError, TypeError, ValueError) as error:
            raise CircuitFault(line, _without_place(error)) from None
        return context

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _WORK_PER_OP * limits.CIRCUIT_OPS:
            raise ValueError(TOO_LONG)

    def _resolve_generic(self, node: ast.Expression, context: State, strict: bool) -> Any:
        values = _Values(context, strict, self.warnings)
        value, kind = values.resolve(node)
        self._spend(len(values.values) + (len(value) if isinstance(kind, types.QubitArray | types.BitArray) else 0))
        return value, kind

    def _resolve_constant_int(self, node: ast.Expression, context: State) -> int:
        """These are the sizes of registers, and numbers of controls."""
        value: int = super()._resolve_constant_int(node, context)
        if not 0 <= value <= limits.READINGS:
            raise ValueError(TOO_WIDE if value > 0 else "a size cannot be negative")
        return value

    def _resolve_condition(self, node: ast.Expression, context: State) -> expr.Expr:
        def lift(node: ast.Expression, *, may_be_signed: bool = False) -> expr.Expr:
            match node:
                case ast.UnaryExpression(op=op, expression=operand) if op.name in "!~":
                    return (expr.logic_not if op.name == "!" else expr.bit_not)(lift(operand))
                case ast.BinaryExpression(op=op, lhs=left, rhs=right) if op.name in _OPERATORS:
                    sides = (lift(side, may_be_signed=op.name in ("==", "!=")) for side in (left, right))
                    return _OPERATORS[op.name](*_of_one_type(*sides))
                case ast.Cast(type=ast.BoolType(), argument=operand):
                    return _as_bool(lift(operand))
                case ast.Cast(type=kind, argument=operand) if isinstance(kind, ast.UintType) or may_be_signed:
                    return lift(operand)
            value, kind = self._resolve_generic(node, context, strict=True)
            if isinstance(kind, types.BitArray) and not isinstance(value, ClassicalRegister):
                value = ClassicalRegister(name=context.unique_name("slice"), bits=value)
                context.circuit.add_register(value)
            if not isinstance(value, int | Clbit | ClassicalRegister):
                raise ValueError(TOO_INTRICATE)
            return expr.lift(value)

        return _as_bool(lift(node))

    def _apply_gate_modifier(self, modifier: ast.QuantumGateModifier, gate: Gate, context: State) -> Gate:
        """Qiskit works a modified gate out at once, so its cost is charged first."""
        kind = modifier.modifier.name
        controls = 0
        if kind.endswith("ctrl"):
            controls = self._resolve_constant_int(modifier.argument, context) if modifier.argument else 1
        if gate.num_qubits + controls > _MOST_MODIFIED_QUBITS.get(kind, limits.CIRCUIT_QUBITS):
            raise ValueError(f"with `{kind}`, a gate may act on {_MOST_MODIFIED_QUBITS[kind]} qubits at most")
        pending = [gate]
        while pending:
            inner = pending.pop()
            self._spend(_WORK_PER_OP * (1 + controls) ** 2 // 4)
            if inner.name not in GATES or isinstance(inner, _DefinedGate):
                pending += [item.operation for item in inner.definition or ()]
        return super()._apply_gate_modifier(modifier, gate, context)

    def visit_Include(self, node: ast.Include, context: State) -> None:
        if node.filename not in _INCLUDES:
            raise ValueError(f'qhw includes no file but "stdgates.inc"; paste in what {quoted(node.filename)} defines')

    def visit_Pragma(self, node: ast.Pragma, context: State) -> None:
        """The standard lets a reader ignore them."""

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition, context: State) -> None:
        def read_body(*angles: Any) -> QuantumCircuit:
            with GateScope(context) as inner:
                body = inner.circuit = QuantumCircuit(len(node.qubits))
                for name, angle in zip(node.arguments, angles, strict=True):
                    inner.symbol_table.insert(Symbol(name.name, angle, types.Float(const=True), Scope.GATE, node))
                for name, qubit in zip(node.qubits, body.qubits, strict=True):
                    inner.symbol_table.insert(Symbol(name.name, qubit, types.Qubit(), Scope.GATE, node))
                for statement in node.body:
                    self.visit(statement, inner)
            return body

        build = partial(_DefinedGate, node.name.name, len(node.qubits), read_body)
        self._define_gate(node.name.name, build, len(node.arguments), len(node.qubits), node, context)

    def visit_QuantumGate(self, node: ast.QuantumGate, context: State) -> None:
        name = node.name.name
        if name not in context.symbol_table and name in _STANDARD_GATES:
            build, angles, qubits = _STANDARD_GATES[name]
            context.symbol_table.insert(Symbol(name, build, types.Gate(angles, qubits), Scope.GLOBAL, node))
        kind = getattr(context.symbol_table.get(name, node), "type", None)
        if isinstance(kind, types.Gate) and name != "U" and len(node.arguments) != kind.n_classical:
            raise ValueError(f"{quoted(name)} takes {counted(kind.n_classical, 'angle')}, not {len(node.arguments)}")
        super().visit_QuantumGate(node, context)

    def visit_QuantumMeasurementStatement(self, node: ast.QuantumMeasurementStatement, context: State) -> None:
        call = node.measure
        if not isinstance(call, ast.QuantumCallExpression):
            super().visit_QuantumMeasurementStatement(node, context)
        elif call.name.name == "measure_2" and node.target:
            qubits = [self._resolve_qarg(qubit, context) for qubit in call.qubits]
            context.circuit.append(
                Instruction("measure_2", 1, 1, []), qubits, [self._resolve_carg(node.target, context)]
            )
        else:
            raise ValueError(f"unknown measurement {quoted(call.name.name)}")

    def visit_ConstantDeclaration(self, node: ast.ConstantDeclaration, context: State) -> None:
        value, kind = self._resolve_generic(node.init_expression, context, strict=True)
        if isinstance(node.type, ast.FloatType | ast.AngleType):
            value, kind = float(value), types.Float(const=True)
        elif isinstance(node.type, ast.IntType | ast.UintType):
            value, kind = int(float(value)), types.Int(const=True)
        context.symbol_table.insert(Symbol(node.identifier.name, value, kind, context.scope, node))

    def visit_ClassicalDeclaration(self, node: ast.ClassicalDeclaration, context: State) -> None:
        if isinstance(node.type, ast.BitType):
            start = None if getattr(node.init_expression, "value", None) == 0 else node.init_expression
            super().visit_ClassicalDeclaration(ast.ClassicalDeclaration(node.type, node.identifier, start), context)
        elif node.init_expression and not isinstance(node.init_expression, ast.QuantumMeasurement):
            self.visit_ConstantDeclaration(node, context)  # nothing may assign to it
        else:
            raise ValueError("a circuit may declare only bits, qubits and constants")

    def visit_IODeclaration(self, node: ast.IODeclaration, context: State) -> None:
        if node.io_identifier is ast.IOKeyword.output:
            self.visit_ClassicalDeclaration(ast.ClassicalDeclaration(node.type, node.identifier, None), context)
        else:
            context.symbol_table.insert(Symbol(node.identifier.name, node, types.Float(const=True), Scope.GLOBAL, node))


def _as_bool(node: expr.Expr) -> expr.Expr:
    return node if node.type == Bool() else expr.cast(node, Bool())


def _of_one_type(*operands: expr.Expr) -> Sequence[expr.Expr]:
    """Qiskit will not compare a bit with the number 1."""
    if all(each.type != Bool() for each in operands):
        return operands
    return [expr.lift(bool(each.value)) if getattr(each, "value", None) in (0, 1) else each for each in operands]

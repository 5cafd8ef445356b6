"""The condition of an `if` in the form that an op and a device take: some bits, and the values that they must all have.

Any other condition becomes several of those, of which at most one holds in a shot.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

from qiskit.circuit import Clbit
from qiskit.circuit.classical import expr, types

from qhw import limits
from qhw.program.ops import Fixed

Cases = tuple[list[Fixed], list[Fixed]]
"""The ways in which a condition is false, and those in which it is true."""

TOO_INTRICATE = "a condition may only combine measured bits, and compare a register with a number"
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


def cases_of(condition: Any, measured: Mapping[Clbit, int]) -> Cases:
    """`measured` gives the measurement that last wrote each bit. The others are 0. Raises ValueError."""

    def compare(bits: Sequence[Clbit], value: int, holds: Callable[[int, int], int]) -> Cases:
        """The highest bit that differs from the value's settles any comparison."""
        cases: Cases = [], []
        if value >> len(bits):
            return _constant(holds(0, 1))
        same: Fixed = ()
        for place, clbit in reversed(list(enumerate(bits))):
            wanted = value >> place & 1
            if clbit in measured:
                cases[holds(1 - wanted, wanted)].append(((measured[clbit], 1 - wanted), *same))
                same = ((measured[clbit], wanted), *same)
            elif wanted:
                cases[holds(0, 1)].append(same)
                return cases
        cases[holds(0, 0)].append(same)
        return cases

    def follow(node: expr.Expr) -> Cases:
        match node:
            case expr.Value(value=value):
                return _constant(bool(value))
            case expr.Cast(operand=operand) if node.type.kind is types.Bool:
                return follow(operand)
            case expr.Unary(op=op, operand=operand) if node.type.kind is types.Bool and op.name.endswith("_NOT"):
                return follow(operand)[::-1]
            case expr.Binary(op=op, left=left, right=right) if op.name in _OPERATORS and node.type.kind is types.Bool:
                holds, left, right = _OPERATORS[op.name], _unwidened(left), _unwidened(right)
                if left.type.kind is types.Bool:
                    return _combine(follow(left), follow(right), holds)
                if isinstance(right, expr.Value):
                    return compare(_bits_of(left), right.value, holds)
                if isinstance(left, expr.Value):
                    return compare(_bits_of(right), left.value, lambda a, b: holds(b, a))
        return compare(_bits_of(node), 0, operator.ne)

    if not isinstance(condition, tuple):
        return follow(condition)
    return compare(_bits_of(expr.lift(condition[0])), int(condition[1]), operator.eq)


def _constant(truth: int) -> Cases:
    return ([], [()]) if truth else ([()], [])


def _unwidened(node: expr.Expr) -> expr.Expr:
    """Qiskit casts the narrower side of a comparison, which changes no value."""
    is_widened = isinstance(node, expr.Cast) and node.type.kind is node.operand.type.kind is types.Uint
    return node.operand if is_widened and node.type.width >= node.operand.type.width else node


def _bits_of(node: expr.Expr) -> list[Clbit]:
    match node:
        case expr.Var(var=Clbit() as bit):
            return [bit]
        case expr.Var(var=register, standalone=False):
            return list(register)
        case expr.Index(target=target, index=expr.Value(value=index)):
            return _bits_of(target)[index : index + 1]
    raise ValueError(TOO_INTRICATE)


def _combine(left: Cases, right: Cases, holds: Callable[[int, int], int]) -> Cases:
    cases: Cases = [], []
    for value, ways in enumerate(left):
        if holds(value, 0) == holds(value, 1):
            cases[holds(value, 0)].extend(ways)
            continue
        for other, other_ways in enumerate(right):
            both = (sorted({*a, *b}) for a, b in product(ways, other_ways))
            cases[holds(value, other)].extend(tuple(way) for way in both if len(dict(way)) == len(way))
    if max(map(len, cases)) > limits.CONDITION_CASES:
        raise ValueError(f"the bits of this condition can fall in more than the limit of {limits.CONDITION_CASES} ways")
    return cases

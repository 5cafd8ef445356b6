"""A gate as a move writes it: its name in Qiskit, with any angles in brackets, as in "ry(pi/3)"."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

from qhw import limits
from qhw._util.text import counted, quoted
from qhw.games.position import Illegal
from qhw.program.gates import GAME_GATES

UNITARY = {name: gate for name, gate in GAME_GATES.items() if gate.matrix}

_LARGEST_ANGLE = 1e6
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS = {"sqrt": math.sqrt, "asin": math.asin, "acos": math.acos, "atan": math.atan}


def split_gate(move: str) -> tuple[str, str, str]:
    """Cut a move into its first word, what stands in brackets after that, and the rest."""
    found = re.match(r"\s*([a-z]\w*)\s*(?:\((.*)\))?(.*)", move.casefold(), re.DOTALL)
    return (found[1], found[2] or "", found[3]) if found else ("", "", move)


def spell_gate(name: str, angles: Sequence[float]) -> str:
    """Write a gate in its usual spelling, which has no spaces."""
    return f"{name}({','.join(map(_angle_text, angles))})" if angles else name


@lru_cache(maxsize=4096)
def parse_angles(name: str, text: str) -> tuple[float, ...]:
    """Work out a gate's angles, in radians. Raises Illegal."""
    gate = UNITARY[name]
    written = text.split(",") if text.strip() else []
    if len(written) != gate.angles:
        example = " ".join([spell_gate(name, [math.pi / 3] * gate.angles), *map(str, range(1, gate.qubits + 1))])
        wanted = f"{counted(gate.angles, 'angle')} in brackets" if gate.angles else "no angle"
        raise Illegal(f'{name} takes {wanted}, as in "{example}"')
    return tuple(map(_parse_angle, written))


def _parse_angle(text: str) -> float:
    formula = text.strip().replace("π", "pi").replace("\u2212", "-")
    if re.search(r"/[-+\s]*+[\d._]++(e[-+]?\d++)?\s*+pi", formula):
        raise Illegal(f"{quoted(text.strip())} can be read in two ways; write 1/2*pi or 1/(2pi), whichever you mean")
    formula = re.sub(r"(?<=[\d.])\s*(?=pi)", "*", formula)
    try:
        angle = _evaluate(ast.parse(formula, mode="eval").body) if len(formula) <= limits.TEXT_LENGTH else math.nan
    except (SyntaxError, ValueError, ArithmeticError):
        angle = math.nan
    if not abs(angle) <= _LARGEST_ANGLE:
        raise Illegal(f"{quoted(text.strip())} is no angle; write it in radians, as in 0.5, pi/3 or -3*pi/4")
    return angle


def _evaluate(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Name("pi"):
            return math.pi
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(argument))
    raise ValueError


def _angle_text(angle: float) -> str:
    half_turns = Fraction(angle / math.pi).limit_denominator(360)
    if not angle or abs(half_turns * math.pi - angle) > 1e-13 * min(abs(angle), 1):
        return f"{angle + 0.0:.15g}"
    factor = {1: "", -1: "-"}.get(half_turns.numerator, f"{half_turns.numerator}*")
    return f"{factor}pi" + (f"/{half_turns.denominator}" if half_turns.denominator > 1 else "")

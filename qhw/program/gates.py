"""What each gate is, without the second that importing Qiskit takes. A gate that is not in `GATES` is refused."""

import cmath
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import cos, inf, isfinite, pi, sin
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw._util.text import counted, one_of, quoted
from qhw.program.ops import Op

Matrix = NDArray[np.complex128]


class GateType(NamedTuple):
    """A gate, a measurement or a reset."""

    symbol: str  # in a drawing, on its last qubit
    stim: str | None  # a rotation has no name in Stim, though it is Clifford where its angles are quarter turns
    matrix: Callable[..., Matrix] | None = None  # from its angles; up to a phase, with the first qubit as the high bit
    qubits: int = 1
    angles: int = 0
    controls: int = 0  # how many of its first qubits are controls
    as_cnots: tuple[tuple[str, tuple[int, ...]], ...] = ()  # `cx` and one-qubit gates that make it, on its operands
    measures: bool = False
    device_only: bool = False  # the compiler writes it, and a game may not


def _u(theta: float, phi: float, lam: float) -> Matrix:
    c, s = cos(theta / 2), sin(theta / 2)
    return np.array([[c, -cmath.exp(1j * lam) * s], [cmath.exp(1j * phi) * s, cmath.exp(1j * (phi + lam)) * c]])


def _fixed(rows: object) -> Callable[[], Matrix]:
    return np.array(rows, dtype=np.complex128).copy


def _controlled(symbol: str, rows: list[list[complex]], before: str = "", after: str = "") -> GateType:
    """A controlled Pauli gate. It is a CNOT whose target is turned by the gates `before` and `after`."""
    unitary = np.kron(np.diag([1, 0]), np.eye(2)) + np.kron(np.diag([0, 1]), rows)
    steps = ((before, (1,)), ("cx", (0, 1)), (after, (1,))) if before else ()
    return GateType(symbol, f"C{symbol}", _fixed(unitary), qubits=2, controls=1, as_cnots=steps)


_ECR = np.array([[0, 0, 1, 1j], [0, 0, 1j, 1], [1, -1j, 0, 0], [-1j, 1, 0, 0]]) / np.sqrt(2)
_THREE_CNOTS = ("cx", (0, 1)), ("cx", (1, 0)), ("cx", (0, 1))

GATES = {
    "id": GateType("I", "I", partial(_u, 0, 0, 0)),
    "h": GateType("H", "H", partial(_u, pi / 2, 0, pi)),
    "x": GateType("X", "X", partial(_u, pi, 0, pi)),
    "y": GateType("Y", "Y", partial(_u, pi, pi / 2, pi / 2)),
    "z": GateType("Z", "Z", partial(_u, 0, 0, pi)),
    "s": GateType("S", "S", partial(_u, 0, 0, pi / 2)),
    "sdg": GateType("S†", "S_DAG", partial(_u, 0, 0, -pi / 2)),
    "sx": GateType("√X", "SQRT_X", partial(_u, pi / 2, -pi / 2, pi / 2)),
    "sxdg": GateType("√X†", "SQRT_X_DAG", partial(_u, pi / 2, pi / 2, -pi / 2)),
    "ry": GateType("Ry", None, partial(_u, phi=0, lam=0), angles=1),
    "cx": _controlled("X", [[0, 1], [1, 0]]),
    "cy": _controlled("Y", [[0, -1j], [1j, 0]], "sdg", "s"),
    "cz": _controlled("Z", [[1, 0], [0, -1]], "h", "h"),
    "swap": GateType("SWAP", "SWAP", _fixed(np.eye(4)[[0, 2, 1, 3]]), qubits=2, as_cnots=_THREE_CNOTS),
    "reset": GateType("|0>", "R"),
    "measure": GateType("M", "M", measures=True),
    "rz": GateType("Rz", None, partial(_u, 0, 0), angles=1, device_only=True),
    "u1": GateType("U1", None, partial(_u, 0, 0), angles=1, device_only=True),
    "u2": GateType("U2", None, partial(_u, pi / 2), angles=2, device_only=True),
    "u3": GateType("U3", None, _u, angles=3, device_only=True),
    "ecr": GateType("ECR", None, _fixed(_ECR), qubits=2, device_only=True),
    "measure_2": GateType("M", "M", measures=True, device_only=True),
}
"""By Qiskit's names."""

GAME_GATES = {name: gate for name, gate in GATES.items() if not gate.device_only}
NOT_CLIFFORD = "is not a Clifford gate, so qhw cannot work out the outcomes of the game"


class BadOp(ValueError):
    """An op that qhw cannot run, or cannot use as was asked."""

    def __init__(self, op: Op, reason: str) -> None:
        super().__init__(op, reason)
        self.op, self.reason = op, reason

    def __str__(self) -> str:
        return f"the gate {quoted(self.op.gate)} {self.reason}"


def type_of(op: Op) -> GateType:
    """The op's entry in the table. Raises BadOp if it has none."""
    if op.gate not in GATES:
        raise _unknown(op)
    return GATES[op.gate]


def _unknown(op: Op) -> BadOp:
    return BadOp(op, f"is not one that a game may use; those are {one_of(GAME_GATES, 'and')}")


def matrix(gate: str, angles: tuple[float, ...] = ()) -> Matrix:
    """The gate's unitary, up to a phase, with its first qubit as the high bit."""
    unitary = GATES[gate].matrix
    assert unitary, f"{gate} is not unitary"
    return unitary(*angles)


def is_clifford(ops: Iterable[Op]) -> bool:
    """Whether Stim can run the circuit. Raises BadOp for an unknown gate."""
    angles: set[float] = set()
    for op in ops:
        if op.gate not in GATES:
            raise _unknown(op)
        if op.angles:
            angles.update(op.angles)
    return all(abs(angle / (pi / 2) - round(angle / (pi / 2))) < 1e-9 for angle in angles)


def to_cnots(op: Op) -> Iterator[Op]:
    """The op as `cx` and ops on one qubit, which is all that the router knows."""
    gate = type_of(op)
    if gate.as_cnots:
        for name, operands in gate.as_cnots:
            yield op._replace(gate=name, qubits=tuple(op.qubits[operand] for operand in operands))
    elif gate.qubits == 1 or op.gate == "cx":
        yield op
    else:
        raise BadOp(op, "cannot be routed")


def check_ops(ops: Iterable[Op], *, qubits: float = inf, on_device: bool = False) -> None:
    """Raise BadOp for the first op that is malformed, in a circuit on so many qubits.

    Each measurement must have a bit of its own, counted from 0 with no gap. A condition may read only earlier bits.
    """
    known = GATES if on_device else GAME_GATES
    measured: dict[int, Op] = {}
    for op in ops:
        name, operands, _, bit, angles, when = op
        gate = known.get(name)
        if gate is None:
            raise _unknown(op)
        if len(operands) != gate.qubits:
            raise BadOp(op, f"acts on {counted(gate.qubits, 'qubit')}, and was given {len(operands)}")
        for qubit in operands:
            if type(qubit) is not int:
                raise BadOp(op, f"was given {qubit!r} for a qubit, which is not an int")
            if not 0 <= qubit < qubits:
                raise BadOp(op, f"is on qubit {qubit}, which the circuit does not have")
        if gate.qubits > 1 and len(set(operands)) < gate.qubits:
            raise BadOp(op, "was given one qubit twice")
        if len(angles) != gate.angles:
            raise BadOp(op, f"takes {counted(gate.angles, 'angle')}, and was given {len(angles)}")
        if angles and not all(isinstance(angle, int | float) and isfinite(angle) for angle in angles):
            raise BadOp(op, "has an angle that is not a finite number")
        if when and (reason := _condition_fault(op, measured)):
            raise BadOp(op, reason)
        if gate.measures:
            if type(bit) is not int or bit < 0 or bit in measured:
                raise BadOp(op, f"needs a bit of its own, and was given {bit!r}")
            measured[bit] = op
        elif bit is not None:
            raise BadOp(op, "measures nothing, and was given a bit")
    if (last := max(measured, default=-1)) >= len(measured):
        raise BadOp(measured[last], f"writes bit {last}, and some bit before that is never written")


def _condition_fault(op: Op, measured: dict[int, Op]) -> str | None:
    if GATES[op.gate].measures:
        return "cannot have a condition"
    for bit, value in op.when:
        if bit not in measured:
            return f"depends on bit {bit!r}, which has not been measured yet"
        if value not in (0, 1):
            return f"asks for bit {bit} to be {value!r}, and a bit is 0 or 1"
    return "names one bit twice in its condition" if len(dict(op.when)) < len(op.when) else None

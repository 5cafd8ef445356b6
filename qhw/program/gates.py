"""What each gate is. A gate that is not in `GATES` is refused.

Importing Qiskit takes a second, so the common gates are written out here. The others are taken from it when first used.
"""

import cmath
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from math import cos, inf, isfinite, pi, sin
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw._util.text import counted, quoted
from qhw.program.ops import Op

if TYPE_CHECKING:
    from qiskit.circuit import Gate

Matrix = NDArray[np.complex128]


class GateType(NamedTuple):
    """A gate, a measurement or a reset."""

    symbol: str  # in a drawing, on its last qubit
    stim: str | None  # a gate without a name in Stim may still be Clifford, as a rotation by a quarter turn is
    matrix: Callable[..., Matrix] | None = None  # from its angles; up to a phase, with the first qubit as the high bit
    qubits: int = 1
    angles: int = 0
    controls: int = 0  # how many of its first qubits are controls
    as_cnots: Callable[..., Iterable[Op]] | None = None  # from its angles: `cx` and one-qubit gates that make it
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
    steps = (Op(before, (1,)), Op("cx", (0, 1)), Op(after, (1,))) if before else (Op("cx", (0, 1)),)
    return GateType(symbol, f"C{symbol}", _fixed(unitary), qubits=2, controls=1, as_cnots=lambda: steps)


def _from_qiskit(name: str, symbol: str, *, qubits: int = 2, angles: int = 0, controls: int = 0) -> GateType:
    def gate(*values: float) -> "Gate":
        from qiskit.circuit.library import get_standard_gate_name_mapping

        return get_standard_gate_name_mapping()[name].base_class(*values)

    def unitary(*values: float) -> Matrix:
        from qiskit.quantum_info import Operator

        return np.array(Operator(gate(*values)).reverse_qargs().data)

    @lru_cache(maxsize=256)
    def as_cnots(*values: float) -> list[Op]:
        body, steps = gate(*values).definition, list[Op]()
        for item in body.data:
            operands = tuple(body.find_bit(each).index for each in item.qubits)
            steps += to_cnots(Op(item.name, operands, angles=tuple(map(float, item.params))))
        return steps

    return GateType(symbol, None, unitary, qubits, angles, controls, as_cnots)


_ECR = np.array([[0, 0, 1, 1j], [0, 0, 1j, 1], [1, -1j, 0, 0], [-1j, 1, 0, 0]]) / np.sqrt(2)
_ECR_STEPS = Op("s", (0,)), Op("sx", (1,)), Op("cx", (0, 1)), Op("x", (0,))
_SWAP_STEPS = Op("cx", (0, 1)), Op("cx", (1, 0)), Op("cx", (0, 1))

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
    "t": GateType("T", None, partial(_u, 0, 0, pi / 4)),
    "tdg": GateType("T†", None, partial(_u, 0, 0, -pi / 4)),
    "rx": GateType("Rx", None, partial(_u, phi=-pi / 2, lam=pi / 2), angles=1),
    "ry": GateType("Ry", None, partial(_u, phi=0, lam=0), angles=1),
    "rz": GateType("Rz", None, partial(_u, 0, 0), angles=1),
    "p": GateType("P", None, partial(_u, 0, 0), angles=1),
    "r": GateType("R", None, lambda theta, phi: _u(theta, phi - pi / 2, pi / 2 - phi), angles=2),
    "u": GateType("U", None, _u, angles=3),
    "u1": GateType("U1", None, partial(_u, 0, 0), angles=1),
    "u2": GateType("U2", None, partial(_u, pi / 2), angles=2),
    "u3": GateType("U3", None, _u, angles=3),
    "cx": _controlled("X", [[0, 1], [1, 0]]),
    "cy": _controlled("Y", [[0, -1j], [1j, 0]], "sdg", "s"),
    "cz": _controlled("Z", [[1, 0], [0, -1]], "h", "h"),
    "swap": GateType("SWAP", "SWAP", _fixed(np.eye(4)[[0, 2, 1, 3]]), qubits=2, as_cnots=lambda: _SWAP_STEPS),
    "ecr": GateType("ECR", None, _fixed(_ECR), qubits=2, as_cnots=lambda: _ECR_STEPS),
    "ch": _from_qiskit("ch", "H", controls=1),
    "cs": _from_qiskit("cs", "S", controls=1),
    "csdg": _from_qiskit("csdg", "S†", controls=1),
    "csx": _from_qiskit("csx", "√X", controls=1),
    "cp": _from_qiskit("cp", "P", angles=1, controls=1),
    "crx": _from_qiskit("crx", "Rx", angles=1, controls=1),
    "cry": _from_qiskit("cry", "Ry", angles=1, controls=1),
    "crz": _from_qiskit("crz", "Rz", angles=1, controls=1),
    "cu": _from_qiskit("cu", "U", angles=4, controls=1),
    "cu1": _from_qiskit("cu1", "U1", angles=1, controls=1),
    "cu3": _from_qiskit("cu3", "U3", angles=3, controls=1),
    "iswap": _from_qiskit("iswap", "iSw"),
    "dcx": _from_qiskit("dcx", "DCX"),
    "rxx": _from_qiskit("rxx", "Rxx", angles=1),
    "ryy": _from_qiskit("ryy", "Ryy", angles=1),
    "rzz": _from_qiskit("rzz", "Rzz", angles=1),
    "rzx": _from_qiskit("rzx", "Rzx", angles=1),
    "xx_plus_yy": _from_qiskit("xx_plus_yy", "X+Y", angles=2),
    "xx_minus_yy": _from_qiskit("xx_minus_yy", "X-Y", angles=2),
    "ccx": _from_qiskit("ccx", "X", qubits=3, controls=2),
    "ccz": _from_qiskit("ccz", "Z", qubits=3, controls=2),
    "cswap": _from_qiskit("cswap", "SWAP", qubits=3, controls=1),
    "rccx": _from_qiskit("rccx", "rX", qubits=3, controls=2),
    "rcccx": _from_qiskit("rcccx", "rX", qubits=4, controls=3),
    "c3sx": _from_qiskit("c3sx", "√X", qubits=4, controls=3),
    "reset": GateType("|0>", "R"),
    "measure": GateType("M", "M", measures=True),
    "delay": GateType("…", "I", lambda _: _u(0, 0, 0), angles=1, device_only=True),
    "barrier": GateType("░", "TICK", qubits=0, device_only=True),  # on any number of qubits
    "measure_2": GateType("M", "M", measures=True, device_only=True),
}
"""By Qiskit's names."""

GAME_GATES = {name: gate for name, gate in GATES.items() if not gate.device_only}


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
    return BadOp(op, "is not one that a game may use; those are Qiskit's standard gates, measure and reset")


@lru_cache(maxsize=4096)
def matrix(gate: str, angles: tuple[float, ...] = ()) -> Matrix:
    """The gate's unitary, up to a phase, with its first qubit as the high bit."""
    unitary = GATES[gate].matrix
    assert unitary, f"{gate} is not unitary"
    shared = unitary(*angles)
    shared.flags.writeable = False
    return shared


def is_clifford(ops: Iterable[Op]) -> bool:
    """Whether Stim can run the circuit. Raises BadOp for an unknown gate."""
    return all(_is_clifford(op.gate, op.angles) for op in ops if op.gate not in _NAMED_IN_STIM)


_NAMED_IN_STIM = {name for name, gate in GATES.items() if gate.stim}
_PAULIS = np.array([matrix(name) for name in "xyz"])


@lru_cache(maxsize=4096)
def _is_clifford(name: str, angles: tuple[float, ...]) -> bool:
    """A gate on several qubits counts only if all its steps do, so that it is still Clifford once it is routed."""
    gate = type_of(Op(name, ()))
    if gate.as_cnots:
        return is_clifford(gate.as_cnots(*angles))
    if not gate.matrix:
        return True
    unitary = matrix(name, angles)
    rotation = np.einsum("aij,bji->ab", unitary @ _PAULIS @ unitary.conj().T, _PAULIS).real / 2
    return bool(abs(rotation - rotation.round()).max() < 1e-9)


def to_cnots(op: Op) -> Iterator[Op]:
    """The op as `cx` and ops on one qubit, which is all that the router knows. Each keeps the op's condition."""
    as_cnots = type_of(op).as_cnots
    if as_cnots is None or op.gate == "cx":
        yield op
        return
    for step in as_cnots(*op.angles):
        yield op._replace(gate=step.gate, qubits=tuple(op.qubits[each] for each in step.qubits), angles=step.angles)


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
        if len(operands) != (gate.qubits or len(operands) or 1):
            raise BadOp(op, f"acts on {counted(gate.qubits, 'qubit')}, and was given {len(operands)}")
        for qubit in operands:
            if type(qubit) is not int:
                raise BadOp(op, f"was given {qubit!r} for a qubit, which is not an int")
            if not 0 <= qubit < qubits:
                raise BadOp(op, f"is on qubit {qubit}, which the circuit does not have")
        if len(operands) > 1 and len(set(operands)) < len(operands):
            raise BadOp(op, "was given one qubit twice")
        if len(angles) != gate.angles:
            raise BadOp(op, f"takes {counted(gate.angles, 'angle')}, and was given {len(angles)}")
        if angles and not all(isinstance(angle, int | float) and isfinite(angle) for angle in angles):
            raise BadOp(op, "has an angle that is not a finite number")
        if name == "delay" and angles[0] < 0:
            raise BadOp(op, "has a negative length")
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

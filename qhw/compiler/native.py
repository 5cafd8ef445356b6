"""From placed CNOTs and one-qubit gates to the gates that a device has."""

import cmath
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from math import atan2, pi, remainder
from typing import NamedTuple

import numpy as np

from qhw.devices.device import Device
from qhw.program.gates import Matrix, matrix
from qhw.program.ops import CLOSING, Fixed, Op, used_qubits

OneQubitGate = tuple[str, tuple[float, ...]]
"""A gate's name and its angles."""


class _Dressing(NamedTuple):
    """The one-qubit gates that turn a device's two-qubit gate into a CNOT."""

    before_control: tuple[OneQubitGate, ...] = ()
    after_control: tuple[OneQubitGate, ...] = ()
    before_target: tuple[OneQubitGate, ...] = ()
    after_target: tuple[OneQubitGate, ...] = ()


_H: OneQubitGate = "h", ()
_DRESSINGS = {
    "cx": _Dressing(),
    "cz": _Dressing(before_target=(_H,), after_target=(_H,)),
    "ecr": _Dressing(before_control=(("sdg", ()),), after_control=(("x", ()),), before_target=(("sxdg", ()),)),
}
_AS_U_GATES: dict[str, OneQubitGate] = {"sx": ("u2", (-pi / 2, pi / 2)), "x": ("u3", (pi, 0.0, pi))}


def to_native_gates(ops: Sequence[Op], device: Device) -> list[Op]:
    """Translate a placed circuit. It must start from |0...0>, and only its measured outcomes are preserved."""
    circuit = _NativeCircuit(device, (), starts_in_z_basis=True)
    for when, block in groupby(ops, key=lambda op: op.when):
        if when:
            circuit.add_block(list(block))
        else:
            for op in block:
                circuit.add(op)
    return circuit.ops


def translate_alone(ops: Sequence[Op], device: Device) -> list[Op]:
    """Translate CNOTs and one-qubit gates that share a condition, into native gates with the same matrix."""
    circuit = _NativeCircuit(device, (), starts_in_z_basis=False)
    circuit.add_block(list(ops))
    return circuit.ops


def named_for(device: Device, gate: str, angles: tuple[float, ...] = ()) -> OneQubitGate:
    """`rz`, `sx` or `x` as the device has it. The oldest have U gates instead."""
    return (gate, angles) if "sx" in device.operations else _AS_U_GATES.get(gate, ("u1", angles))


def choose_measurements(ops: Sequence[Op], prefers_measure_2: Callable[[Op], bool]) -> tuple[Op, ...]:
    """Use IBM's `measure_2` where it is preferred, but only in mid-circuit: a qubit ends with plain `measure`."""
    measured_later: set[int] = set()
    in_use: set[int] = set()  # gates and then a measurement are still to come
    chosen = []
    for op in reversed(ops):
        if op.bit is None:
            in_use.update(measured_later.intersection(op.qubits))
        else:
            is_mid_circuit = op.qubits[0] in in_use and op.move != CLOSING
            op = op._replace(gate="measure_2" if is_mid_circuit and prefers_measure_2(op) else "measure")
            measured_later.add(op.qubits[0])
        chosen.append(op)
    return tuple(reversed(chosen))


class _NativeCircuit:
    """A circuit being built. One-qubit gates are held back, and merged when something else needs their qubit."""

    def __init__(self, device: Device, when: Fixed, *, starts_in_z_basis: bool) -> None:
        self.device, self.when = device, when
        self.ops: list[Op] = []
        self.pending: dict[int, list[OneQubitGate]] = defaultdict(list)
        self.in_z_basis: dict[int, bool] = defaultdict(lambda: starts_in_z_basis)  # known to be in |0> or |1>

    def add(self, op: Op) -> None:
        if op.gate == "cx":
            self._add_cx(op)
        elif op.bit is not None or op.gate == "reset":
            self.flush(op.qubits[0], op.move, before_measurement=True)
            self.ops.append(op)
            self.in_z_basis[op.qubits[0]] = True
        elif op.gate == "delay":
            self.flush(op.qubits[0], op.move)
            self.ops += [op] if op.angles[0] else []
        else:
            (qubit,) = op.qubits
            self.pending[qubit].append((op.gate, op.angles))

    def add_block(self, ops: list[Op]) -> None:
        """Add ops that share a condition. No gate merges across the edges of their `if` block."""
        block = _NativeCircuit(self.device, ops[0].when, starts_in_z_basis=False)
        for op in ops:
            block.add(op)
        for qubit in used_qubits(ops):
            self.flush(qubit, ops[0].move)
            block.flush(qubit, ops[-1].move)
        self.ops += block.ops

    def flush(self, qubit: int, move: int, *, before_measurement: bool = False) -> None:
        """Write out the qubit's pending gates."""
        if gates := self.pending.pop(qubit, None):
            for gate, angles in _synthesize(tuple(gates), self.in_z_basis[qubit], before_measurement):
                gate, angles = named_for(self.device, gate, angles)
                self.ops.append(Op(gate, (qubit,), move, None, angles, self.when))
        self.in_z_basis[qubit] = False

    def _add_cx(self, op: Op) -> None:
        coupler = self.device.couplers[op.qubits]
        dressing = _DRESSINGS[coupler.name]
        control, target = op.qubits
        reversal: tuple[OneQubitGate, ...] = ()
        if coupler.name != "cz" and coupler.qubits != op.qubits:
            # The coupler works one way only. Hadamards on both sides exchange a CNOT's control and target.
            control, target, reversal = target, control, (_H,)
        for qubit, before, after in (
            (control, dressing.before_control, dressing.after_control),
            (target, dressing.before_target, dressing.after_target),
        ):
            self.pending[qubit] += reversal + before
            self.flush(qubit, op.move)
            self.pending[qubit] += after + reversal
        self.ops.append(Op(coupler.name, coupler.qubits, op.move, when=self.when))


@lru_cache(maxsize=4096)
def _synthesize(
    gates: tuple[OneQubitGate, ...], in_z_basis: bool, before_measurement: bool
) -> tuple[OneQubitGate, ...]:
    """The product of some gates as `rz`, `sx` and `x`, in the fewest pulses. `rz` is virtual, and needs no pulse."""
    product = np.eye(2, dtype=np.complex128)
    for gate in gates:
        product = matrix(*gate) @ product
    steps = _euler_steps(product)
    if in_z_basis:
        steps = steps[1:]  # on |0> or |1>, the first Z rotation is a global phase
    if before_measurement:
        steps = steps[:-1]  # a measurement or a reset cannot see the last one
    return tuple(step for step in steps if step != _rz(0.0))


def _euler_steps(unitary: Matrix) -> list[OneQubitGate]:
    """The unitary, up to a phase, as native gates. The first and the last are always `rz`."""
    (a, b), (c, d) = unitary.tolist()
    theta = _snap_to_quarter_turn(2 * atan2(abs(c), abs(a)))
    if theta == 0:
        return [_rz(cmath.phase(d / a))]
    if theta == pi:
        return [_rz(cmath.phase(b / c)), ("x", ()), _rz(0.0)]
    phi, lam = cmath.phase(c / a), cmath.phase(-b / a)
    if theta == pi / 2:
        return [_rz(lam - pi / 2), ("sx", ()), _rz(phi + pi / 2)]
    return [_rz(lam), ("sx", ()), _rz(theta + pi), ("sx", ()), _rz(phi + pi)]


def _rz(angle: float) -> OneQubitGate:
    return "rz", (_snap_to_quarter_turn(remainder(angle, 2 * pi)),)


def _snap_to_quarter_turn(angle: float) -> float:
    """Remove rounding error, so that a Clifford gate is still seen to be one."""
    quarters = round(angle / (pi / 2))
    return quarters * pi / 2 if abs(angle - quarters * pi / 2) < 1e-9 else angle

"""From placed CNOTs and one-qubit gates to the gates that a device has."""

import cmath
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from math import atan2, pi, remainder

import numpy as np

from qhw.devices.device import Device
from qhw.program.matrices import matrix
from qhw.program.ops import Fixed, Op

Turn = tuple[str, tuple[float, ...]]

_H: Turn = "h", ()
_AROUND_CX: dict[str, tuple[list[Turn], ...]] = {  # before and after on the control, then on the target
    "cx": ([], [], [], []),
    "cz": ([], [], [_H], [_H]),
    "ecr": ([("sdg", ())], [("x", ())], [("sxdg", ())], []),
}
_AS_U_GATES: dict[str, Turn] = {"sx": ("u2", (-pi / 2, pi / 2)), "x": ("u3", (pi, 0.0, pi))}


def to_native_gates(ops: Sequence[Op], device: Device) -> list[Op]:
    circuit = _Circuit(device, (), settled=True)
    for when, block in groupby(ops, key=lambda op: op.when):
        if when:
            circuit.add_block(list(block))
        else:
            for op in block:
                circuit.add(op)
    return circuit.ops


class _Circuit:
    """One-qubit gates wait here, and go out merged when something else needs their qubit."""

    def __init__(self, device: Device, when: Fixed, *, settled: bool) -> None:
        self.device, self.when = device, when
        self.ops: list[Op] = []
        self.waiting: dict[int, list[Turn]] = defaultdict(list)
        self.settled: dict[int, bool] = defaultdict(lambda: settled)  # in |0> or |1>, where a phase is nothing

    def add(self, op: Op) -> None:
        if op.gate == "cx":
            self._add_cx(op)
        elif op.bit is not None or op.gate == "reset":
            self.flush(op.qubits[0], op.move, before_reading=True)
            self.ops.append(op)
            self.settled[op.qubits[0]] = True
        else:
            self.waiting[op.qubits[0]].append((op.gate, op.angles))

    def add_block(self, ops: list[Op]) -> None:
        block = _Circuit(self.device, ops[0].when, settled=False)
        for op in ops:
            block.add(op)
        for qubit in sorted({qubit for op in ops for qubit in op.qubits}):
            self.flush(qubit, ops[0].move)
            block.flush(qubit, ops[-1].move)
        self.ops += block.ops

    def flush(self, qubit: int, move: int, *, before_reading: bool = False) -> None:
        if turns := self.waiting.pop(qubit, None):
            for gate, angles in _pulses(tuple(turns), self.settled[qubit], before_reading):
                if "sx" not in self.device.operations:
                    gate, angles = _AS_U_GATES.get(gate, ("u1", angles))
                self.ops.append(Op(gate, (qubit,), move, None, angles, self.when))
        self.settled[qubit] = False

    def _add_cx(self, op: Op) -> None:
        coupler = self.device.couplers[op.qubits]
        backwards = coupler.name != "cz" and coupler.qubits != op.qubits
        control, target = coupler.qubits if backwards else op.qubits
        frame, turns = [_H] * backwards, _AROUND_CX[coupler.name]
        for qubit, before, after in zip((control, target), turns[::2], turns[1::2], strict=True):
            self.waiting[qubit] += frame + before
            self.flush(qubit, op.move)
            self.waiting[qubit] = after + frame
        self.ops.append(Op(coupler.name, coupler.qubits, op.move, when=self.when))


@lru_cache(maxsize=4096)
def _pulses(turns: tuple[Turn, ...], after_settled: bool, before_reading: bool) -> tuple[Turn, ...]:
    """The product of some turns, in the fewest pulses. `rz` is no pulse, only a change of frame."""
    product = np.eye(2, dtype=np.complex128)
    for turn in turns:
        product = matrix(*turn) @ product
    (a, b), (c, d) = product.tolist()
    theta = _snapped(2 * atan2(abs(c), abs(a)))
    steps: list[float | str]
    if theta == 0:
        steps = [cmath.phase(d / a)]
    elif theta == pi:
        steps = [cmath.phase(b / c), "x", 0.0]
    else:
        phi, lam = cmath.phase(c / a), cmath.phase(-b / a)
        steps = [lam - pi / 2, "sx", phi + pi / 2] if theta == pi / 2 else [lam, "sx", theta + pi, "sx", phi + pi]
    steps = steps[after_settled : len(steps) - before_reading]
    pulses = ((s, ()) if isinstance(s, str) else ("rz", (_snapped(remainder(s, 2 * pi)),)) for s in steps)
    return tuple(pulse for pulse in pulses if pulse != ("rz", (0.0,)))


def _snapped(angle: float) -> float:
    quarters = round(angle / (pi / 2))
    return quarters * pi / 2 if abs(angle - quarters * pi / 2) < 1e-9 else angle

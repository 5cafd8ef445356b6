"""The phase that waiting qubits gather, and that X pulses unwind."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import cos, exp, pi, prod
from typing import NamedTuple

import numpy as np

from qhw.devices.device import Device
from qhw.devices.timing import Waits
from qhw.program.gates import matrix
from qhw.program.ops import TIMING_OPS, Op

_NO_ANGLE = 1e-9  # a smaller one is the rounding error of an echo


class Precession(NamedTuple):
    """A Z rotation of one of an op's qubits afterwards, in radians.

    Each shot draws one standard normal number for each qubit, and adds `spread` times that to the `angle`.
    """

    operand: int
    angle: float
    spread: float

    def phase_flip(self) -> float:
        """The chance of Z in the Pauli twirl of this rotation."""
        return (1 - cos(self.angle) * exp(-(self.spread**2) / 2)) / 2


def precessions(ops: Sequence[Op], waits: Waits, device: Device) -> Iterator[tuple[int, Precession]]:
    """The rotations that can show, each with the position of the op that it follows."""
    for position, operand, seconds in _phase_times(ops, waits) if device.precesses else ():
        qubit = device.qubits[ops[position].qubits[operand]]
        angle, spread = 2 * pi * qubit.precession_hz * seconds, 2 * pi * qubit.precession_spread_hz * seconds
        if max(abs(angle), abs(spread)) > _NO_ANGLE:
            yield position, Precession(operand, angle, spread)


def precession_fault_chance(ops: Sequence[Op], waits: Waits, device: Device) -> float:
    """The chance that precession flips a phase that matters. An X gate reverses what a qubit has gathered so far."""
    return 1 - prod(1 - each.phase_flip() for _, each in precessions(ops, waits, device))


def _phase_times(ops: Sequence[Op], waits: Waits) -> Iterator[tuple[int, int, float]]:
    """Add up each qubit's waits until an op mixes its 0 and 1. Give the op before that, the operand and the sum.

    An X turns the sum's sign, which is how an echo cancels it. Depolarising and relaxation both commute with a Z
    rotation, so nothing is lost by adding. A qubit that is in 0 or 1, or is about to be measured, has no phase to lose.
    """
    sums: dict[int, list[tuple[int, int, float]]] = {}  # for the qubits that may be in a superposition
    for position, (op, op_waits) in enumerate(zip(ops, waits, strict=True)):
        for operand, qubit in enumerate(() if op.gate in TIMING_OPS else op.qubits):
            earlier = sums.pop(qubit, [])
            if op.bit is not None or (op.gate == "reset" and not op.when):
                continue
            sign = -1 if op.gate == "reset" else _sign_of_z(op.gate, op.angles, operand)
            seconds = dict(op_waits).get(qubit, 0.0)
            if not sign:
                yield from earlier
                earlier = []
            elif not earlier:
                continue
            elif sign > 0 or not op.when:  # an X that only some shots get starts a new sum
                seconds += sign * earlier.pop()[2]
            sums[qubit] = [*earlier, (position, operand, seconds)]


@lru_cache(maxsize=4096)
def _sign_of_z(gate: str, angles: tuple[float, ...], operand: int) -> int:
    """1 if the gate keeps that qubit's value, -1 if it flips it, and otherwise 0."""
    unitary = matrix(gate, angles)
    after, before = np.nonzero(abs(unitary) > 1e-9)
    flips = (after ^ before) & (len(unitary) >> (operand + 1)) > 0
    return -1 if flips.all() else 0 if flips.any() else 1

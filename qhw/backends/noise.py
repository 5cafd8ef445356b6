"""The noise of each op, from a calibration. The Stim, Aer and sparse samplers all read this one description."""

from collections.abc import Sequence
from math import expm1
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.devices.device import Device
from qhw.devices.precession import Precession, precessions
from qhw.devices.timing import Waits, schedule
from qhw.program.bits import Bits
from qhw.program.clifford import is_feedback
from qhw.program.ops import Op, used_qubits

_MANY_T2 = 100.0
_NO_TIME = 1e-12  # seconds; a shorter wait is a rounding error
_NO_SHOTS = np.empty(0, dtype=np.int64)


class Decay(NamedTuple):
    """How long one of an op's qubits idles afterwards, in units of its T1 and of its T2."""

    operand: int
    over_t1: float
    over_t2: float

    @property
    def is_total(self) -> bool:
        """Whether no coherence at all is left."""
        return self.over_t2 >= _MANY_T2

    def paulis(self) -> tuple[float, float, float]:
        """The chances of X, Y and Z in the Pauli twirl of this relaxation."""
        flip = -expm1(-self.over_t1) / 4
        return flip, flip, max(-expm1(-self.over_t2) / 2 - flip, 0.0)


class Noise(NamedTuple):
    """Everything that can go wrong at one op."""

    pauli_error: float = 0.0  # the chance of a Pauli error on the op's qubits, all of them alike
    readout_errors: tuple[float, float] = (0.0, 0.0)  # of a 0, and of a 1; `apply_readout_errors` applies them
    decays: tuple[Decay, ...] = ()
    # Replaces `readout_errors` where a condition reads the bit, since the error must then happen within the circuit.
    early_readout_error: float = 0.0
    flips_before: tuple[tuple[int, float], ...] = ()  # operands that are first used here, and their chances of an X
    flip_after: float = 0.0  # the chance of an X on a qubit that has been reset
    precessions: tuple[Precession, ...] = ()


_NOISELESS = Noise()


def noise_of(
    ops: Sequence[Op],
    device: Device | None,
    *,
    idle: bool,
    waits: Waits | None = None,
    start_errors: Sequence[tuple[int, float]] = (),
) -> list[Noise]:
    """The noise of each op, which is none without a device.

    `waits` gives the idle times of a circuit that shares the chip with others' `if` blocks. By default it is timed
    alone. `start_errors` are qubits with a further chance of starting in |1>.
    """
    if device is None:
        return [_NOISELESS] * len(ops)
    if not idle:
        waits = [[]] * len(ops)
    elif waits is None:
        waits = schedule(ops, device).waits
    depended_on = {bit for op in ops for bit, _ in op.when}
    starts_wrong = {qubit: device.qubits[qubit].init_error for qubit in used_qubits(ops)}
    for qubit, error in start_errors:
        starts_wrong[qubit] = min(max(starts_wrong[qubit], error), 0.5)
    unused = {qubit for qubit, error in starts_wrong.items() if error}
    noises = []
    for op, op_waits in zip(ops, waits, strict=True):
        noise = _noise(op, device, op_waits)
        if op.bit in depended_on:
            noise = Noise(decays=noise.decays, early_readout_error=sum(noise.readout_errors) / 2)
        if not unused.isdisjoint(op.qubits):
            flips = tuple((index, starts_wrong[q]) for index, q in enumerate(op.qubits) if q in unused)
            noise = noise._replace(flips_before=flips)
            unused.difference_update(op.qubits)
        noises.append(noise)
    for position, precession in precessions(ops, waits, device):
        noises[position] = noises[position]._replace(precessions=(*noises[position].precessions, precession))
    return noises


def dephasing_noise(ops: Sequence[Op]) -> list[Noise]:
    """The noise of a classical device: after every gate its qubits keep their values, and lose all coherence."""
    return [
        Noise(decays=tuple(Decay(operand, 0.0, _MANY_T2) for operand in range(len(op.qubits))))
        if op.bit is None
        else _NOISELESS
        for op in ops
    ]


def readout_errors_of(op: Op, device: Device) -> tuple[float, float]:
    """The chances that a measurement gets a 0 wrong, and a 1. IBM publishes one error for both of `measure_2`."""
    if op.gate == "measure":
        return device.qubits[op.qubits[0]].readout_errors
    error = min(device.gate(op).error, 0.5)
    return error, error


def apply_readout_errors(bits: Bits, ops: Sequence[Op], noise: Sequence[Noise], rng: np.random.Generator) -> None:
    """Flip sampled bits in place.

    This is done after sampling, because readout errors are asymmetric, which Stim cannot express, and differ between
    `measure` and `measure_2` on one qubit, which Aer cannot.
    """
    for op, (of_zero, of_one) in zip(ops, (each.readout_errors for each in noise), strict=True):
        worse = max(of_zero, of_one)
        if op.bit is not None and worse:
            # Pick shots at the higher rate, and then thin them to the rate of the value that each one holds.
            column = bits[:, op.bit]
            hit = draw_shots(worse, len(bits), rng)
            column[hit] ^= rng.random(len(hit)) * worse < np.where(column[hit], of_one, of_zero)


def draw_shots(chance: float, shots: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The shots in which something of this chance happens, in no order."""
    count = rng.binomial(shots, chance) if chance else 0
    return rng.choice(shots, count, replace=False, shuffle=False) if count else _NO_SHOTS


def _noise(op: Op, device: Device, waits: Sequence[tuple[int, float]]) -> Noise:
    error = device.gate(op).error
    if not error and not waits and op.bit is None:  # as for every rz, which is most of a circuit
        return _NOISELESS
    decays: tuple[Decay, ...] = ()
    for qubit, seconds in waits:
        if seconds > _NO_TIME:
            t1, t2 = device.qubits[qubit].lifetimes
            decays += (Decay(op.qubits.index(qubit), seconds / t1, seconds / t2),)
    if op.bit is not None:
        return Noise(0.0, readout_errors_of(op, device), decays)
    if op.gate == "reset":
        return Noise(decays=decays, flip_after=min(error, 0.5))
    # A calibration gives the average infidelity, which is d / (d + 1) of the chance of a Pauli error.
    states = 2 ** len(op.qubits)
    pauli_error = min(error * (states + 1) / states, 1 - 1 / states**2)
    # A correction is applied in half the shots, and Stim cannot make its noise depend on a bit.
    return Noise(pauli_error / 2 if op.when and is_feedback(op) else pauli_error, decays=decays)

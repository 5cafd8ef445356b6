"""Any circuit on Aer, one connected group of qubits at a time. Importing this module imports Aer."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error, pauli_error, thermal_relaxation_error

from qhw import limits
from qhw.backends.engines import aer_method
from qhw.backends.noise import Decay, Noise
from qhw.errors import BackendError
from qhw.program.bits import Bits, from_words
from qhw.program.circuits import condition, instruction
from qhw.program.clifford import is_feedback
from qhw.program.gates import GATES, to_cnots
from qhw.program.ops import Op, bit_count, compact, connected_groups, used_qubits


def sample(ops: Sequence[Op], noise: Sequence[Noise], *, shots: int, rng: np.random.Generator) -> Bits:
    """Sample a circuit with each op's noise, a row for each shot. The caller applies `readout_errors`."""
    bits = np.empty((shots, bit_count(ops)), dtype=np.bool_, order="F")
    for positions in connected_groups(ops, through_bits=True):
        group, columns = compact([ops[index] for index in positions])
        if columns:
            group_noise = [noise[index] for index in positions]
            simulator = AerSimulator(method=aer_method(group, group_noise))
            # Aer seeds shot i with seed + i, so seeds must lie far apart.
            seed = int(rng.integers(2**62))
            result = simulator.run(_circuit(group, group_noise), shots=shots, memory=True, seed_simulator=seed).result()
            if not result.success:
                raise BackendError(f"Aer failed: {result.status}")
            bits[:, columns] = from_words((int(word, 16) for word in result.data(0)["memory"]), width=len(columns))
    return bits


def _circuit(ops: Sequence[Op], noise: Sequence[Noise]) -> QuantumCircuit:
    spare = len(used_qubits(ops))
    needs_spare = any(each.early_readout_error for each in noise)
    circuit = QuantumCircuit(spare + 1 if needs_spare else spare, bit_count(ops))
    for op, op_noise in zip(ops, noise, strict=True):
        error, _, decays, early_readout_error, flips_before, flip_after, precessions = op_noise
        for operand, chance in flips_before:
            circuit.append(_flip("X", chance), (op.qubits[operand],))
        states = 4 ** len(op.qubits)
        fault = depolarizing_error(error * states / (states - 1), len(op.qubits)) if error else None
        inside = not (op.when and is_feedback(op))  # the noise of a Pauli correction is its average over all shots
        with circuit.if_test(condition(circuit, op.when)) if op.when else nullcontext():
            if op.bit is None:
                for step in (op,) if GATES[op.gate].stim else to_cnots(op):  # Aer lacks several of the rarer gates
                    circuit.append(instruction(step), step.qubits)
            elif early_readout_error:  # measure a noisy copy, so that the bit is wrong and the qubit is not
                circuit.reset(spare)
                circuit.cx(op.qubits[0], spare)
                circuit.append(_flip("X", early_readout_error), (spare,))
                circuit.measure(spare, op.bit)
            else:
                circuit.measure(op.qubits[0], op.bit)
            if fault and inside:
                circuit.append(fault.to_instruction(), op.qubits)
        if fault and not inside:
            circuit.append(fault.to_instruction(), op.qubits)
        if flip_after:
            circuit.append(_flip("X", flip_after), op.qubits)
        for decay in decays:
            circuit.append(_decay(decay, qubits=spare), (op.qubits[decay.operand],))
        for precession in precessions:
            qubit = op.qubits[precession.operand]
            if spare <= limits.STATE_VECTOR_QUBITS:
                circuit.rz(precession.angle, qubit)
                precession = precession._replace(angle=0.0)
            # Aer's noise has no memory, so each rotation draws its spread afresh.
            circuit.append(_flip("Z", precession.phase_flip()), (qubit,))
    return circuit


def _flip(pauli: str, chance: float) -> object:
    return pauli_error([(pauli, chance), ("I", 1 - chance)]).to_instruction()


def _decay(decay: Decay, *, qubits: int) -> object:
    """True relaxation, unless the circuit is so wide that only Aer's stabilizer method can hold it."""
    if qubits <= limits.STATE_VECTOR_QUBITS and decay.over_t1:
        return thermal_relaxation_error(
            1 / decay.over_t1, min(1 / decay.over_t2, 2 / decay.over_t1), 1
        ).to_instruction()
    chances = decay.paulis()
    return pauli_error([*zip("XYZ", chances, strict=True), ("I", 1 - sum(chances))]).to_instruction()

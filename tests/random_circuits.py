"""Random circuits, and their exact outcomes by Qiskit's gate matrices. Nothing here uses qhw's own algebra."""

from collections import Counter
from functools import cache

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator

from qhw.program.ops import CLOSING, Op

_STANDARD = get_standard_gate_name_mapping()
CLIFFORD_GATES = ("id", "h", "x", "y", "z", "s", "sdg", "sx", "sxdg", "cx", "cy", "cz", "swap")


def random_circuit(rng, *, qubits, length=16, conditional=(), rotations=False):
    """Gates, up to three mid-circuit measurements, resets, and the `conditional` gates. Every qubit ends measured."""
    gates = ["h", "h", "x", "z", "cx", "cx", "cx", "swap", "measure", "measure", "reset"]
    if rotations:
        gates += ["ry", "ry"]
    ops, bits = [], 0
    for move in range(1, length + 1):
        gate, when = rng.choice(gates), ()
        if bits and conditional and rng.random() < 0.3:
            gate, when = rng.choice(conditional), ((rng.randrange(bits), 1),)
        on = tuple(rng.sample(range(qubits), 2 if gate in ("cx", "swap") else 1))
        if gate != "measure":
            ops.append(Op(gate, on, move, angles=(rng.uniform(-3, 3),) if gate == "ry" else (), when=when))
        elif bits < 3:
            ops += [Op("h", on, move), Op(gate, on, move, bit=bits)]
            bits += 1
    return ops + [Op("measure", (qubit,), CLOSING, bit=bits + qubit) for qubit in range(qubits)]


def random_clifford(rng, *, qubits, length=20, conditional=()):
    """As `random_circuit`, from all the Clifford gates that a game may use. A condition is on one bit or two."""
    ops, bits = [], 0
    for move in range(1, length + 1):
        gate, when = rng.choice([*CLIFFORD_GATES, "h", "measure", "measure", "reset"]), ()
        if bits and conditional and rng.random() < 0.3:
            read = rng.sample(range(bits), min(bits, rng.choice([1, 1, 2])))
            gate, when = rng.choice(conditional), tuple((bit, rng.choice([0, 1, 1])) for bit in read)
        on = tuple(rng.sample(range(qubits), _STANDARD[gate].num_qubits))
        if gate != "measure":
            ops.append(Op(gate, on, move, when=when))
        elif bits < 3:
            ops.append(Op(gate, on, move, bit=bits))
            bits += 1
    return ops + [Op("measure", (qubit,), CLOSING, bit=bits + qubit) for qubit in range(qubits)]


def random_any(rng, *, qubits, length=16):
    """As `random_clifford`, from all of Qiskit's standard gates. Any of them, or a reset, may have a condition."""
    gates = [name for name, gate in _STANDARD.items() if 0 < gate.num_qubits <= qubits and hasattr(gate, "to_matrix")]
    ops, bits = [Op("ry", (0,), angles=(1.0,)), Op("h", (1,))], 0
    for move in range(1, length + 1):
        gate, when = rng.choice([*rng.sample(gates, 5), "h", "measure", "measure", "reset"]), ()
        if bits and gate != "measure" and rng.random() < 0.3:
            when = tuple((bit, rng.choice([0, 1, 1])) for bit in rng.sample(range(bits), rng.randint(1, bits)))
        on = tuple(rng.sample(range(qubits), _STANDARD[gate].num_qubits))
        if gate == "measure" and bits < 3:
            ops.append(Op(gate, on, move, bit=bits))
            bits += 1
        elif gate not in ("measure", "delay"):
            ops.append(Op(gate, on, move, angles=tuple(rng.uniform(-3, 3) for _ in _STANDARD[gate].params), when=when))
    return ops + [Op("measure", (qubit,), CLOSING, bit=bits + qubit) for qubit in range(qubits)]


def outcome_chances(ops):
    """The chance of each string of bits, by following every branch of the state vector."""
    axis = {qubit: index for index, qubit in enumerate({qubit for op in ops for qubit in op.qubits})}
    start = np.zeros((2,) * len(axis), dtype=complex)
    start.flat[0] = 1
    branches = [(0, start)]
    for op in ops:
        axes = [axis[qubit] for qubit in op.qubits]
        branches = [after for word, state in branches for after in _play(op, axes, word, state)]
    chances = Counter()
    for word, state in branches:
        chances[word] += np.vdot(state, state).real
    return dict(chances)


def _play(op, axes, word, state):
    if any(word >> bit & 1 != value for bit, value in op.when):
        yield word, state
    elif op.bit is None and op.gate != "reset":
        yield word, _apply(_unitary(op.gate, op.angles), axes, state)
    else:
        for outcome in (0, 1):
            kraus = np.zeros((2, 2))
            kraus[0 if op.gate == "reset" else outcome, outcome] = 1
            after = _apply(kraus, axes, state)
            if np.vdot(after, after).real > 1e-14:
                yield (word if op.bit is None else word | outcome << op.bit), after


@cache
def _unitary(gate, angles):
    return Operator(_STANDARD[gate].base_class(*angles)).reverse_qargs().data


def _apply(matrix, axes, state):
    front = np.moveaxis(state, axes, range(len(axes)))
    return np.moveaxis((matrix @ front.reshape(len(matrix), -1)).reshape(front.shape), range(len(axes)), axes)

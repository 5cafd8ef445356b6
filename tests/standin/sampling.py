"""Shots of a circuit, with no noise but the faults that a test has planted."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import rustworkx as rx
import stim
from qiskit.circuit import Clbit
from qiskit.circuit.classical import expr

from tests.standin.timing import with_waits

STIM_NAMES = {"id": "I", "x": "X", "sx": "SQRT_X", "cz": "CZ", "cx": "CX", "measure": "M", "reset": "R"}


class Step(NamedTuple):
    name: str
    qubits: list
    bit: int | None = None
    matrix: np.ndarray | None = None
    block: tuple | None = None  # of an `if`: its condition, the positions of the bits that it reads, and its steps


def sample(circuit, starts, shots, faults):
    """One row a shot. Parts that share no wire are simulated one at a time."""
    index = {wire: n for wires in (circuit.qubits, circuit.clbits) for n, wire in enumerate(wires)}
    graph, steps = rx.PyGraph(), []
    graph.add_nodes_from(range(circuit.num_qubits + circuit.num_clbits))
    for inst, waits in with_waits(circuit, starts):
        qubits = [index[qubit] for qubit in inst.qubits]
        for qubit, seconds in zip(qubits, waits, strict=True):
            if seconds > 1e-12 and (hertz := faults.detunings.get(qubit)):
                steps.append(Step("rz", [qubit], matrix=np.diag([1, np.exp(2j * math.pi * hertz * seconds)])))
        if inst.name not in faults.ignored:
            steps += steps_of(inst, qubits, index, faults.dephased)
            others = qubits[1:] + [circuit.num_qubits + index[bit] for bit in inst.clbits]
            graph.add_edges_from_no_data([(qubits[0], other) for other in others])
    part_of = {node: number for number, part in enumerate(rx.connected_components(graph)) for node in part}
    parts = defaultdict(list)
    for step in steps:
        parts[part_of[step.qubits[0]]].append(step)
    bits = np.zeros((shots, circuit.num_clbits), dtype=bool)
    for part in parts.values():
        if all(map(stim_name, part)):
            sample_on_stim(part, bits, faults.rng)
        else:
            StateVectors(bits, faults.rng).run(part)
    for step in steps:
        if step.bit is not None and (errors := faults.misreads.get(step.qubits[0])):
            bits[:, step.bit] ^= faults.rng.random(shots) < np.where(bits[:, step.bit], errors[1], errors[0])
    return bits


def steps_of(inst, qubits, index, dephased):
    if inst.name == "if_else":
        (body,) = inst.operation.blocks
        inner = []
        for each in body.data:
            inner += steps_of(each, [qubits[body.find_bit(q).index] for q in each.qubits], index, dephased)
        return [Step("if_else", qubits, block=(inst.operation.condition, index, inner))]
    if inst.name.startswith(("measure", "reset")):
        return [Step(inst.name.removesuffix("_2"), qubits, index[inst.clbits[0]] if inst.clbits else None)]
    if inst.name in ("barrier", "delay"):
        return []
    noise = [Step("dephase", [qubit]) for qubit in qubits] if dephased and len(qubits) == 2 else []
    return [Step(inst.name, qubits, matrix=inst.matrix), *noise]


def stim_name(step):
    """Stim's name for a step, or None if it has none."""
    if step.name == "rz":
        quarters = float(np.angle(step.matrix[1, 1] / step.matrix[0, 0])) / (math.pi / 2)
        return ("I", "S", "Z", "S_DAG")[round(quarters) % 4] if abs(quarters - round(quarters)) < 1e-9 else None
    return "Z_ERROR(0.5)" if step.name == "dephase" else STIM_NAMES.get(step.name)


def sample_on_stim(steps, bits, rng):
    wires = defaultdict(lambda: len(wires))
    lines = (f"{stim_name(step)} {' '.join(str(wires[qubit]) for qubit in step.qubits)}" for step in steps)
    sampler = stim.Circuit("\n".join(lines)).compile_sampler(seed=int(rng.integers(2**31)))
    bits[:, [step.bit for step in steps if step.bit is not None]] = sampler.sample(len(bits))


class Group(NamedTuple):
    """Qubits that may be entangled. Shots with the same past share one state."""

    qubits: list
    states: np.ndarray  # an axis for the states, and then one for each qubit
    of_shot: np.ndarray


class StateVectors:
    """All shots at once. Aer runs a dynamic circuit shot by shot, which takes it a minute for a whole chip."""

    def __init__(self, bits, rng):
        self.bits, self.rng, self.groups = bits, rng, {}

    def run(self, steps, chosen=None):
        """Apply the steps, in the chosen shots or in all."""
        for step in steps:
            if step.block:
                condition, index, inner = step.block
                self.run(inner, self.value(condition, index))
            elif step.name == "dephase":
                coins = self.rng.random(len(self.bits)) < 0.5
                self.apply(np.diag([1, -1]), step.qubits, coins if chosen is None else coins & chosen)
            elif step.name == "measure":
                self.bits[:, step.bit] = self.measure(*step.qubits)
            elif step.name == "reset":
                self.measure(*step.qubits)
                del self.groups[step.qubits[0]]
            else:
                self.apply(step.matrix, step.qubits, chosen)

    def value(self, condition, index):
        match condition:
            case Clbit():
                return self.bits[:, index[condition]]
            case (Clbit() as bit, wanted):
                return self.value(bit, index) == wanted
            case expr.Var():
                return self.value(condition.var, index)
            case expr.Unary(op=expr.Unary.Op.LOGIC_NOT):
                return ~self.value(condition.operand, index)
            case expr.Binary(op=expr.Binary.Op.LOGIC_AND):
                return self.value(condition.left, index) & self.value(condition.right, index)
        raise ValueError(f"the stand-in does not model the condition {condition}")

    def group(self, qubit):
        return self.groups.get(qubit) or Group([qubit], np.array([[1, 0j]]), np.zeros(len(self.bits), int))

    def keep(self, *fields):
        group = Group(*fields)
        self.groups |= dict.fromkeys(group.qubits, group)

    def apply(self, matrix, on, chosen):
        qubits, states, of_shot = self.group(on[0])
        if on[-1] not in qubits:
            other = self.group(on[-1])
            own, others, of_shot = distinct_pairs(of_shot, other.of_shot)
            qubits = qubits + other.qubits
            joined = states[own].reshape(len(own), -1, 1) * other.states[others].reshape(len(own), 1, -1)
            states = joined.reshape(-1, *[2] * len(qubits))
        rows = slice(None)
        if chosen is not None:
            own, applies, of_shot = distinct_pairs(of_shot, chosen)
            states, rows = states[own], applies == 1
        view = np.moveaxis(states, [1 + qubits.index(qubit) for qubit in reversed(on)], range(-len(on), 0))
        view[rows] = (view[rows].reshape(-1, len(matrix)) @ matrix.T).reshape(view[rows].shape)
        self.keep(qubits, states, of_shot)

    def measure(self, qubit):
        """Draw the outcomes, and take the qubit out of its group."""
        qubits, states, of_shot = self.group(qubit)
        states = np.moveaxis(states, 1 + qubits.index(qubit), 1)
        weights = (abs(states) ** 2).reshape(len(states), 2, -1).sum(axis=2)
        outcomes = self.rng.random(len(of_shot)) < (weights[:, 1] / weights.sum(axis=1))[of_shot]
        own, outcome, of_shot = distinct_pairs(of_shot, outcomes)
        rest = (states[own, outcome].T / np.sqrt(weights[own, outcome])).T
        self.keep([each for each in qubits if each != qubit], rest, of_shot)
        self.keep([qubit], np.eye(2, dtype=complex), outcomes.astype(int))
        return outcomes


def distinct_pairs(first, second):
    """The distinct pairs of two columns, as two columns, and which of them each row has."""
    base = int(second.max()) + 1
    pairs, of_row = np.unique(first * base + second, return_inverse=True)
    return pairs // base, pairs % base, of_row

"""What a device refuses, and noiseless shots of what it accepts."""

import json
import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import rustworkx as rx
import stim
from qiskit import QuantumCircuit
from qiskit.circuit import Measure
from qiskit_aer import AerSimulator
from qiskit_aer.noise import pauli_error


@cache
def snapshot(device, kind):
    if device == "ibm_phoenix":  # the client has no snapshot of it, so it gets a small chip with its short rest
        return snapshot("ibm_hanoi", kind) | {"backend_name": device, "default_rep_delay": 1}
    short = device.removeprefix("ibm_")
    folder = Path(find_spec("qiskit_ibm_runtime").origin).parent / "fake_provider/backends" / short
    return json.loads((folder / f"{kind}_{short}.json").read_text()) | {"backend_name": device}


def check(circuit, device, wires=None):
    """Raise ValueError for what the device would refuse; the client checks none of it."""
    conf = snapshot(device, "conf")
    native = set(conf["supported_instructions"]) - {"for_loop", "switch_case", "store"} | {"barrier"}
    for inst in circuit.data:
        at = [circuit.find_bit(qubit).index for qubit in inst.qubits]
        at = [wires[index] for index in at] if wires else at
        if inst.name not in native or max(at, default=0) >= conf["n_qubits"]:
            raise ValueError(f"{device} has no {inst.name} on {at}")
        if wires and inst.name.startswith(("measure", "reset", "if_else")):
            raise ValueError(f"{inst.name} inside a conditional")
        if inst.name in ("cz", "cx", "ecr") and at not in conf["coupling_map"]:
            raise ValueError(f"qubits {at} are not coupled")
        for block in getattr(inst.operation, "blocks", ()):
            check(block, device, at)


def length(circuit):
    """Seconds for one execution on Kingston. An `if` block holds up the whole chip, so blocks run one after another."""
    nanoseconds = {"cz": 68, "sx": 32, "x": 32, "measure_2": 1760, "measure": 2280, "reset": 2312}
    free, floor = {}, 0.0
    for inst in circuit.data:
        if inst.name == "if_else":
            floor = max(floor, *free.values(), 0) + 600e-9 + max(map(length, inst.operation.blocks))
        else:
            start = max(floor, *(free.get(qubit, 0) for qubit in inst.qubits))
            free |= dict.fromkeys(inst.qubits, start + nanoseconds.get(inst.name, 0) * 1e-9)
    return max(floor, *free.values(), 0)


def sample(circuit, shots, rng, *, dephased=False):
    """One row a shot. Parts that share no wire are simulated one at a time."""
    body = [inst for inst in circuit.data if inst.name not in ("barrier", "delay")]
    graph = rx.PyGraph()
    node = {wire: graph.add_node(wire) for wire in circuit.qubits + circuit.clbits}
    for inst in body:
        first, *rest = inst.qubits + inst.clbits
        graph.add_edges_from_no_data([(node[first], node[wire]) for wire in rest])
    bits = np.zeros((shots, circuit.num_clbits), dtype=bool)
    for part in rx.connected_components(graph):
        qubits = [qubit for qubit in circuit.qubits if node[qubit] in part]
        columns = [index for index, bit in enumerate(circuit.clbits) if node[bit] in part]
        if not (qubits and columns):
            continue
        small = QuantumCircuit(qubits, [circuit.clbits[index] for index in columns])
        for inst in body:
            if node[inst.qubits[0]] in part:
                small.append(inst.replace(operation=Measure()) if inst.name == "measure_2" else inst)
        sampler = sample_on_stim if all(map(stim_gate, small.data)) else sample_on_aer
        bits[:, columns] = sampler(small, shots, int(rng.integers(2**31)), dephased)
    return bits


def stim_gate(inst):
    """Stim's name for an instruction, or None if it has none."""
    if inst.name == "rz":
        quarters = float(inst.params[0]) / (math.pi / 2)
        return ("I", "S", "Z", "S_DAG")[round(quarters) % 4] if abs(quarters - round(quarters)) < 1e-9 else None
    return {"x": "X", "sx": "SQRT_X", "cz": "CZ", "cx": "CX", "measure": "M", "reset": "R"}.get(inst.name)


def sample_on_stim(circuit, shots, seed, dephased):
    lines, columns = [], []
    for inst in circuit.data:
        targets = " ".join(str(circuit.find_bit(qubit).index) for qubit in inst.qubits)
        lines.append(f"{stim_gate(inst)} {targets}")
        if dephased and len(inst.qubits) == 2:
            lines.append(f"Z_ERROR(0.5) {targets}")
        columns += [circuit.find_bit(bit).index for bit in inst.clbits]
    bits = np.zeros((shots, circuit.num_clbits), dtype=bool)
    bits[:, columns] = stim.Circuit("\n".join(lines)).compile_sampler(seed=seed).sample(shots)
    return bits


def sample_on_aer(circuit, shots, seed, dephased):
    noisy = circuit.copy_empty_like()
    for inst in circuit.data:
        noisy.append(inst)
        if dephased and inst.name in ("cz", "cx", "ecr"):
            for qubit in inst.qubits:
                noisy.append(pauli_error([("I", 0.5), ("Z", 0.5)]), [qubit])
    simulator = AerSimulator(method="statevector" if circuit.num_qubits < 12 else "automatic", max_parallel_threads=1)
    job = simulator.run(noisy, shots=shots, memory=True, seed_simulator=seed)
    words = [int(word, 16) for word in job.result().data(0)["memory"]]
    return [[word >> index & 1 for index in range(circuit.num_clbits)] for word in words]


def read_qubits(circuit):
    """The qubit that each bit was read from."""
    reads = (inst for inst in circuit.data if inst.name.startswith("measure"))
    by_bit = {circuit.find_bit(inst.clbits[0]).index: circuit.find_bit(inst.qubits[0]).index for inst in reads}
    return [by_bit[bit] for bit in range(circuit.num_clbits)]

"""The plain Qiskit way: the history gate for gate, Qiskit's transpiler, and the fastest Aer script that we found."""

import time
from collections.abc import Sequence
from math import inf, prod
from typing import Any

from qiskit import QuantumCircuit, generate_preset_pass_manager, qasm3
from qiskit.circuit import Clbit, Delay
from qiskit.transpiler import InstructionProperties, QubitProperties, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, RelaxationNoisePass
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider import FakeKingston

from qhw.devices.device import Device
from qhw.program.ops import Op


def plain_circuit(game: dict[str, Any]) -> QuantumCircuit:
    """The history, and then a measurement of every square that is not yet classical."""
    moves = [move.split(" = ")[0].split() for move in game["moves"]]
    circuit = QuantumCircuit(9 + any(move[0] == "teleport" for move in moves), 2 * len(moves) + 9)
    circuit.h(range(9))
    bits, classical, group = iter(circuit.clbits), set(), {qubit: {qubit} for qubit in range(9)}

    def read(qubit: int) -> Clbit:
        circuit.measure(qubit, bit := next(bits))
        classical.add(qubit)
        return bit

    for verb, *squares in moves:
        a, b = int(squares[0]) - 1, int(squares[-1]) - 1
        if verb == "measure":
            for qubit in sorted(group[a]) if game["rules"] == "q3t" else [a]:
                read(qubit)
                group[qubit] = {qubit}
        elif verb == "cnot":
            circuit.cx(a, b)
            classical.discard(b)
            group[b] = group[a]
            group[a].add(b)
        elif verb == "swap":
            circuit.swap(a, b)
        elif verb == "teleport":
            circuit.reset([b, 9])
            circuit.h(9)
            circuit.cx(9, b)
            circuit.cx(a, 9)
            circuit.h(a)
            for gate, bit in (circuit.x, read(9)), (circuit.z, read(a)):
                with circuit.if_test((bit, 1)):
                    gate(b)
        elif verb == "t":
            circuit.t(a)
        else:
            if verb == "zh":
                circuit.z(a)
            circuit.h(a)
    for qubit in sorted(set(range(9)) - classical):
        read(qubit)
    return circuit


def trimmed_aer_seconds(games: Sequence[dict[str, Any]], *, shots: int) -> float:
    """For each game, to raw counts. Imports are left out, and nothing is judged or stored."""
    start = time.perf_counter()
    backend = FakeKingston()
    passes = generate_preset_pass_manager(2, backend, seed_transpiler=1)
    for game in games:
        routed = passes.run(plain_circuit(game))
        _trimmed_aer(routed, backend.target).run(routed, shots=shots).result().get_counts()
    return (time.perf_counter() - start) / len(games)


def aer_seconds_a_shot(circuit: QuantumCircuit, *, shots: int) -> float:
    """For a circuit that is already placed, with Aer's own choice of method."""
    simulator = _trimmed_aer(circuit, FakeKingston().target)
    start = time.perf_counter()
    simulator.run(circuit, shots=shots).result().get_counts()
    return (time.perf_counter() - start) / shots


def calibrated_aer_counts(qasm: str, device: Device, *, shots: int) -> dict[str, int]:
    """For a circuit on physical qubits, with Aer's own model of a calibration: gates, readout and written delays."""
    circuit, target = qasm3.loads(qasm), target_of(device)
    t1s = [qubit.t1_seconds or inf for qubit in device.qubits]
    t2s = [min(qubit.t2_seconds or inf, 2 * t1) for qubit, t1 in zip(device.qubits, t1s, strict=True)]
    target.qubit_properties = [QubitProperties(t1, t2) for t1, t2 in zip(t1s, t2s, strict=True)]
    relaxed = RelaxationNoisePass(t1s, t2s, target.dt, op_types=Delay)(circuit)
    return dict(_trimmed_aer(circuit, target).run(relaxed, shots=shots, seed_simulator=1).result().get_counts())


def level_3(circuits: Sequence[QuantumCircuit], target: Target | None = None) -> list[QuantumCircuit]:
    """Qiskit's best placement, on Kingston's snapshot unless a target is given."""
    device = {"backend": FakeKingston()} if target is None else {"target": target}
    passes = generate_preset_pass_manager(3, seed_transpiler=1, **device)
    return [passes.run(circuit) for circuit in circuits]


def target_of(device: Device) -> Target:
    """The target of the device's snapshot in IBM's client, with the figures of this calibration."""
    name = f"Fake{device.name.removeprefix('fake_').title()}"
    target: Target = (getattr(fake_provider, name, None) or getattr(fake_provider, f"{name}V2"))().target
    for gate_name in target.operation_names:
        if gate_name in ("id", "sx", "x", "cx", "cz", "ecr", "measure", "measure_2"):
            for qubits in list(target[gate_name]):
                gate = device.gate(Op("sx" if gate_name == "id" else gate_name, qubits))  # IBM gives these one error
                target.update_instruction_properties(gate_name, qubits, InstructionProperties(gate.seconds, gate.error))
    return target


def fault_chances(circuits: Sequence[QuantumCircuit]) -> list[float]:
    """Of any gate or readout fault, by Qiskit's own picture of the device. Gates in `if` blocks count as free."""
    target = FakeKingston().target

    def success(circuit: QuantumCircuit) -> float:
        gates = (each for each in circuit.data if each.name != "if_else")
        figures = (target[each.name][tuple(circuit.find_bit(q).index for q in each.qubits)] for each in gates)
        return prod(1 - (figure.error or 0) for figure in figures if figure)

    return [1 - success(circuit) for circuit in circuits]


def _trimmed_aer(routed: QuantumCircuit, target: Target) -> AerSimulator:
    """Its noise model covers only the qubits in use."""
    used = {routed.find_bit(qubit).index for each in routed.data for qubit in each.qubits}
    part = Target(num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties)
    for name in sorted({"x", "sx", "cz", "cx", "ecr", "measure"} & target.operation_names):
        part.add_instruction(
            target.operation_from_name(name), {q: p for q, p in target[name].items() if set(q) <= used}
        )
    noise = NoiseModel(basis_gates=["x", "sx", "rz", "cz", "cx", "ecr"])
    for name, qubits, fault in basic_device_gate_errors(target=part):
        noise.add_quantum_error(fault, name, qubits)
    for qubits, fault in basic_device_readout_errors(target=part):
        noise.add_readout_error(fault, qubits)
    return AerSimulator(noise_model=noise)

"""A Qiskit `Target` as a `Device`, and a placed circuit in the target's own gates.

qhw's compiler and simulators know `rz`, `sx`, `x` and a CNOT-like gate. A target that has other gates is described in
those all the same, with the errors of its own. Just before a circuit is sent, Qiskit's transpiler translates them, a
small block at a time, and each block's matrix is checked. So the whole circuit keeps the answer that the routed one was
checked to have, however wide it is and whatever gates it ends up in.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, permutations
from math import isfinite, lcm
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate as QiskitGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator
from qiskit.transpiler import Target

from qhw._util.text import one_of
from qhw.devices.device import UNDATED, Device, Gate, Qubit
from qhw.errors import InputError
from qhw.program.circuits import append, condition, to_qiskit
from qhw.program.ops import TIMING_OPS, Op, used_qubits

_MOST_QUBITS_WITHOUT_A_MAP = 48
"""A simulator may offer thousands, all coupled to each other."""

_COUPLERS = ("cz", "ecr", "cx")
_VIRTUAL = ("id", "rz", "p", "u1", "z", "s", "sdg", "t", "tdg")  # they need no pulse, so say nothing of a pulse's error


def device_from_target(name: str, target: Any) -> Device:
    """An error or a duration that the target does not give counts as 0."""
    has_map = target.build_coupling_map() is not None
    count = target.num_qubits or _MOST_QUBITS_WITHOUT_A_MAP
    if not has_map:
        count = min(count, _MOST_QUBITS_WITHOUT_A_MAP)
    if "measure" not in target.operation_names:
        raise InputError(f"backend: {name} cannot measure a qubit")
    offered = list(_list_gates(target, count))

    gates = [gate for gate in offered if gate.name in ("measure", "reset")]
    gates += _one_qubit_gates([gate for gate in offered if len(gate.qubits) == 1 and gate not in gates])
    gates += _couplers([gate for gate in offered if len(gate.qubits) == 2])
    readout_errors = {gate.qubits[0]: gate.error for gate in gates if gate.name == "measure"}
    gates = [gate for gate in gates if readout_errors.keys() >= set(gate.qubits)]
    operations = {gate.name for gate in gates} | ({"if_else"} & set(target.operation_names))
    properties = target.qubit_properties or [None] * count
    delay_step = target.dt * lcm(target.pulse_alignment, target.acquire_alignment) if target.dt else 1e-9
    return Device(
        name=name,
        calibrated=UNDATED,
        operations=tuple(sorted(operations)),
        rep_delay_seconds=0.0,
        qubits=tuple(_qubit(properties[qubit], readout_errors.get(qubit, 0.0)) for qubit in range(count)),
        gates=tuple(gates),
        dt_seconds=target.dt,
        delay_step_seconds=delay_step if "delay" in target.operation_names else None,
    )


def _list_gates(target: Any, count: int) -> Iterator[Gate]:
    """Every gate, measurement and reset of one or two qubits, on each of the qubits that have it."""
    everywhere: dict[int, list[tuple[int, ...]]] = {
        1: [(qubit,) for qubit in range(count)],
        2: list(combinations(range(count), 2)),
    }
    has_global_coupler = False
    # In order of preference, since one two-qubit gate that works between all qubits is enough.
    for name in sorted(target.operation_names, key=lambda name: (name not in _COUPLERS, name)):
        operation = target.operation_from_name(name)
        is_gate = isinstance(operation, QiskitGate) and operation.num_qubits in (1, 2) and name != "swap"
        if not (is_gate or name in ("measure", "reset")):
            continue
        for qubits, properties in target[name].items():
            places = [qubits]
            if qubits is None:
                if operation.num_qubits == 2 and has_global_coupler:
                    continue
                has_global_coupler |= operation.num_qubits == 2
                places = everywhere[operation.num_qubits]
            error, seconds = min(_figure(properties, "error"), 1.0), _figure(properties, "duration")
            yield from (Gate(name, tuple(place), error, seconds) for place in places if max(place) < count)


def _one_qubit_gates(offered: list[Gate]) -> Iterator[Gate]:
    by_qubit: dict[tuple[int, ...], dict[str, Gate]] = {}
    for gate in offered:
        by_qubit.setdefault(gate.qubits, {})[gate.name] = gate
    for qubits, own in by_qubit.items():
        pulses = [gate for gate in own.values() if gate.name not in _VIRTUAL]
        if pulses:
            typical = own.get("sx") or max(pulses, key=lambda gate: gate.error)
            yield own.get("rz") or Gate("rz", qubits)
            yield typical._replace(name="sx")
            yield own.get("x") or typical._replace(name="x")


def _couplers(offered: list[Gate]) -> list[Gate]:
    """The target's own CNOT-like gates or, between qubits that have none, a CNOT with the error of their best gate."""
    known = [gate for gate in offered if gate.name in _COUPLERS]
    joined = {frozenset(gate.qubits) for gate in known}
    for gate in sorted(offered, key=lambda gate: gate.error):
        if frozenset(gate.qubits) not in joined:
            joined.add(frozenset(gate.qubits))
            known.append(gate._replace(name="cx"))
    return known


def _qubit(properties: Any, readout_error: float) -> Qubit:
    t1, t2 = _figure(properties, "t1") or None, _figure(properties, "t2") or None
    return Qubit(t1, t2, (readout_error, readout_error), position=None)


def _figure(properties: Any, name: str) -> float:
    value = getattr(properties, name, None)
    return float(value) if value is not None and isfinite(value) and value > 0 else 0.0


class Translator:
    """Translates circuits for one target, and remembers each block."""

    def __init__(self, name: str, target: Any, *, qubits: int) -> None:
        self._name, self._target, self._qubits = name, target, qubits
        self._gates_on: dict[tuple[int, ...], tuple[tuple[str, tuple[int, ...]], ...]] = {}
        self._translated: dict[object, QuantumCircuit] = {}

    def translate(self, ops: Sequence[Op]) -> QuantumCircuit:
        """Raises InputError if the backend's gates cannot make the circuit."""
        if self._is_native(ops):
            return to_qiskit(ops, qubits=self._qubits, dt=self._target.dt)
        circuit = to_qiskit(ops, qubits=self._qubits).copy_empty_like()
        for when, run in groupby(ops, key=lambda op: op.when):
            unconditional = [op._replace(when=()) for op in run]
            if when:
                with circuit.if_test(condition(circuit, when)):
                    self._append(circuit, unconditional)
            else:
                self._append(circuit, unconditional)
        return circuit

    def _is_native(self, ops: Sequence[Op]) -> bool:
        return all(
            gate == "barrier" or self._target.instruction_supported(gate, qubits, parameters=list(angles) or None)
            for gate, qubits, angles in {(op.gate, op.qubits, op.angles) for op in ops}
        )

    def _append(self, circuit: QuantumCircuit, ops: Sequence[Op]) -> None:
        for block in _split_into_blocks(ops):
            if self._is_native(block):
                append(circuit, block, self._target.dt)
                continue
            if block[0].gate == "delay":
                raise InputError(f"{self._name} has no delay on qubit {block[0].qubits[0]}")
            qubits = used_qubits(block)
            for each in (small := self._translate_block(block, tuple(qubits))).data:
                circuit.append(each.operation, [qubits[small.find_bit(qubit).index] for qubit in each.qubits])

    def _translate_block(self, block: list[Op], qubits: tuple[int, ...]) -> QuantumCircuit:
        local = tuple(Op(op.gate, tuple(map(qubits.index, op.qubits)), angles=op.angles) for op in block)
        gates = self._list_gates_on(qubits)
        if (local, gates) not in self._translated:
            wanted = to_qiskit(local, qubits=len(qubits))
            try:
                found = transpile(
                    wanted,
                    target=self._small_target(gates, len(qubits)),
                    initial_layout=list(range(len(qubits))),
                    routing_method="none",
                    optimization_level=1,
                    qubits_initially_zero=False,
                    seed_transpiler=0,
                )
                is_equal = Operator(found).equiv(Operator(wanted))
            except QiskitError:
                is_equal = False
            if not is_equal:
                names = one_of(sorted({op.gate for op in block}), "and")
                raise InputError(f"Qiskit cannot make {names} from the gates of {self._name} on qubits {list(qubits)}")
            self._translated[local, gates] = found
        return self._translated[local, gates]

    def _list_gates_on(self, qubits: tuple[int, ...]) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """The instructions that the target has on these qubits, which are renumbered from 0."""
        if qubits not in self._gates_on:
            places = [place for size in (1, 2) for place in permutations(range(len(qubits)), size)]
            self._gates_on[qubits] = tuple(
                (name, place)
                for name in sorted(self._target.operation_names)
                for place in places
                if not isinstance(self._target.operation_from_name(name), type)  # as control flow is
                and self._target.instruction_supported(name, tuple(qubits[index] for index in place))
            )
        return self._gates_on[qubits]

    def _small_target(self, gates: Sequence[tuple[str, tuple[int, ...]]], qubits: int) -> Target:
        target = Target(num_qubits=qubits)
        for name, group in groupby(gates, key=lambda gate: gate[0]):
            target.add_instruction(self._target.operation_from_name(name), {place: None for _, place in group}, name)
        return target


def _split_into_blocks(ops: Sequence[Op]) -> Iterator[list[Op]]:
    """Each two-qubit gate with the one-qubit gates that lead up to it. Any other op stands alone."""
    waiting: dict[int, list[Op]] = {}
    for op in ops:
        is_unitary = op.bit is None and op.gate not in ("reset", *TIMING_OPS)
        if is_unitary and len(op.qubits) == 1:
            waiting.setdefault(op.qubits[0], []).append(op)
            continue
        before = [each for qubit in op.qubits for each in waiting.pop(qubit, [])]
        if is_unitary:
            yield [*before, op]
        else:
            if before:
                yield before
            yield [op]
    yield from waiting.values()

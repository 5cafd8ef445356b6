"""A placed circuit in a backend's own gates.

Gates that the backend has pass through unchanged. Qiskit's transpiler translates the others, a small block at a time,
and each block's matrix is checked. So the whole circuit keeps the answer that the routed one was checked to have,
however wide it is and whatever gates it ends up in.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, permutations
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator
from qiskit.transpiler import Target

from qhw._util.text import one_of
from qhw.errors import InputError
from qhw.program.circuits import append, condition, to_qiskit
from qhw.program.ops import Op, used_qubits


class Translator:
    """Translates circuits for one target, and remembers each block."""

    def __init__(self, name: str, target: Any, *, qubits: int) -> None:
        self._name, self._target, self._qubits = name, target, qubits
        self._gates_on: dict[tuple[int, ...], tuple[tuple[str, tuple[int, ...]], ...]] = {}
        self._translated: dict[object, QuantumCircuit] = {}

    def translate(self, ops: Sequence[Op]) -> QuantumCircuit:
        """Raises InputError if the backend's gates cannot make the circuit."""
        if self._is_native(ops):
            return to_qiskit(ops, qubits=self._qubits)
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
            self._target.instruction_supported(gate, qubits, parameters=list(angles) or None)
            for gate, qubits, angles in {(op.gate, op.qubits, op.angles) for op in ops}
        )

    def _append(self, circuit: QuantumCircuit, ops: Sequence[Op]) -> None:
        for block in _split_into_blocks(ops):
            if self._is_native(block):
                append(circuit, block)
                continue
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
    """Each two-qubit gate with the one-qubit gates that lead up to it. A measurement or a reset stands alone."""
    waiting: dict[int, list[Op]] = {}
    for op in ops:
        is_unitary = op.bit is None and op.gate != "reset"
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

"""The principle of deferred measurement: the same bits from a circuit that measures only at its end.

A measured qubit whose value is about to change is first copied onto a fresh qubit by a CNOT, and the copy is measured
in its place. A reset leaves its qubit behind, and goes on with a fresh one. A condition becomes a control.

A control holds its value until it is measured, so a phase that depends only on controls is never seen. That is why a
gate may be controlled although its matrix is known only up to a phase, and why a Toffoli with relative phases will do.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial, reduce
from itertools import groupby
from math import atan2, hypot, isclose, pi

import numpy as np

from qhw.program.gates import GATES, matrix, to_cnots
from qhw.program.ops import TIMING_OPS, Fixed, Op
from qhw.program.parts import Part

_WITH_A_CONTROL = {"cx": "ccx", "cz": "ccz", "swap": "cswap"}


def is_static(ops: Sequence[Op]) -> bool:
    """Whether the circuit has no reset and no condition, and leaves each qubit alone once it has measured it."""
    measured: set[int] = set()
    for op in ops:
        if op.when or op.gate == "reset" or (op.gate not in TIMING_OPS and measured.intersection(op.qubits)):
            return False
        if op.bit is not None:
            measured.update(op.qubits)
    return True


def defer_measurements(part: Part) -> Part:
    """Move every measurement to the end. The bits keep their meaning, and fresh qubits follow the part's own."""
    circuit = _DeferredCircuit(part.wires)
    for (when, _), block in groupby(part.ops, key=lambda op: (op.when, op.move)):
        if when:
            circuit.add_block(list(block))
        else:
            for op in block:
                circuit.add(op)
    ops, added = (*circuit.gates_before_the_end(), *circuit.measurements.values()), len(circuit.wires) - len(part.wires)
    return replace(part, wires=tuple(circuit.wires), ops=ops, spare_wires=part.spare_wires + added)


class _DeferredCircuit:
    """A circuit being built. A wire is a qubit of the original, and its holder is the qubit that now stands for it."""

    def __init__(self, wires: Sequence[str]) -> None:
        self.wires = list(wires)
        self.gates: list[Op] = []  # with each measurement where it stood
        self.measurements: dict[int, Op] = {}  # by bit
        self._holders: dict[int, int] = {}  # a wire that is in |0> has none yet
        self._uses = Counter[int]()  # how many qubits each wire has taken
        self._bit_in: dict[int, int] = {}  # by qubit: the outcome that it still holds
        self._stood_at: dict[int, int] = {}  # by bit: its measurement's place in `gates`
        self._flags: list[int] = []  # qubits that work out the conditions on several bits
        self._flagged: Fixed = ()  # the condition that they hold now

    def add(self, op: Op) -> None:
        if op.gate == "reset":
            self._holders.pop(op.qubits[0], None)
            return
        for operand in _disturbed_operands(op.gate, op.angles):
            self._save_outcome(op.qubits[operand], op.move)
        op = op._replace(qubits=tuple(map(self._holder, op.qubits)))
        if op.bit is not None:
            self.measurements[op.bit], self._bit_in[op.qubits[0]] = op, op.bit
            self._stood_at[op.bit] = len(self.gates)
        self.gates.append(op)

    def gates_before_the_end(self) -> list[Op]:
        """The gates, without the delays and barriers that would only hold up measurements that came before them."""
        kept, busy = [], set[int]()
        for op in reversed(self.gates):
            is_after_reading = op.gate == "barrier" or (op.gate == "delay" and op.qubits[0] in self._bit_in)
            if not (is_after_reading and busy.isdisjoint(op.qubits)):
                busy.update(op.qubits)
                kept.append(op)
        return [op for op in reversed(kept) if op.bit is None]

    def add_block(self, ops: Sequence[Op]) -> None:
        """Add ops that share a condition and a move."""
        when, move, gates = ops[0].when, ops[0].move, []
        for op in ops:
            for wire in op.qubits:
                self._save_outcome(wire, move)
            qubits = tuple(map(self._holder, op.qubits))
            if op.gate == "reset":
                gates.append(Op("swap", (*qubits, self._fresh_qubit(op.qubits[0]))))
            else:
                gates.append(Op(op.gate, qubits, angles=op.angles))
        if len(when) == 1:
            added = self._as_ones(when, list(_controlled(gates, self._qubit_of(when[0][0]))))
        else:
            # The flags are cleared only when another condition needs them.
            added = [] if when == self._flagged else [*self._flagging(self._flagged)[::-1], *self._flagging(when)]
            added += _controlled(gates, self._flags[len(when) - 2])
            self._flagged = when
        self.gates += [op._replace(move=move) for op in added]

    def _flagging(self, when: Fixed) -> list[Op]:
        """The gates that set flag i if the first i + 2 bits have their values. Each is its own inverse."""
        while len(self._flags) < len(when) - 1:
            self._flags.append(len(self.wires))
            self.wires.append(f"condition {len(self._flags)}")
        qubits = [self._qubit_of(bit) for bit, _ in when]
        operands = zip([*qubits[:1], *self._flags], qubits[1:], self._flags, strict=False)
        return self._as_ones(when, [Op("rccx", each) for each in operands])

    def _as_ones(self, when: Fixed, ops: list[Op]) -> list[Op]:
        """The ops between X gates on the bits that must be 0."""
        flips = [Op("x", (self._qubit_of(bit),)) for bit, value in when if not value]
        return [*flips, *ops, *flips]

    def _save_outcome(self, wire: int, move: int) -> None:
        holder = self._holder(wire)
        if (bit := self._bit_in.pop(holder, None)) is not None:
            copy, place = self._fresh_qubit(wire), self._stood_at[bit]
            if any(op.gate in TIMING_OPS for op in self.gates[place:]):  # the value may decay, so copy it at once
                self.gates[place] = Op("cx", (holder, copy), self.gates[place].move)
            else:
                self.gates.append(Op("cx", (holder, copy), move))
            self.measurements[bit] = self.measurements[bit]._replace(qubits=(copy,))

    def _qubit_of(self, bit: int) -> int:
        return self.measurements[bit].qubits[0]

    def _holder(self, wire: int) -> int:
        if wire not in self._holders:
            self._holders[wire] = self._fresh_qubit(wire)
        return self._holders[wire]

    def _fresh_qubit(self, wire: int) -> int:
        """The wire's own qubit the first time, and then stand-ins."""
        self._uses[wire] += 1
        if self._uses[wire] == 1:
            return wire
        self.wires.append(f"stand-in {self._uses[wire] - 1} for {self.wires[wire]}")
        return len(self.wires) - 1


@lru_cache(maxsize=1024)
def _disturbed_operands(gate: str, angles: tuple[float, ...]) -> tuple[int, ...]:
    """The operands whose values the op can change, so that an earlier measurement cannot wait until after it."""
    if gate in TIMING_OPS:
        return ()
    if GATES[gate].measures:
        return (0,)
    unitary = matrix(gate, angles)
    changed = np.bitwise_or.reduce(np.bitwise_xor(*np.nonzero(np.abs(unitary) > 1e-12)))
    count = len(unitary).bit_length() - 1
    return tuple(operand for operand in range(count) if changed >> (count - 1 - operand) & 1)


def _controlled(ops: Sequence[Op], control: int) -> Iterator[Op]:
    """The ops under a control. A run of gates on one qubit takes the control once."""
    runs: dict[int, list[Op]] = defaultdict(list)
    for op in ops:
        for step in [op] if op.gate in (*_WITH_A_CONTROL, *TIMING_OPS) else to_cnots(op):
            if len(step.qubits) == 1 and step.gate not in TIMING_OPS:
                runs[step.qubits[0]].append(step)
                continue
            for qubit in step.qubits:
                yield from _controlled_run(runs.pop(qubit, []), control)
            yield step if step.gate in TIMING_OPS else Op(_WITH_A_CONTROL[step.gate], (control, *step.qubits))
    for run in runs.values():
        yield from _controlled_run(run, control)


def _controlled_run(run: Sequence[Op], control: int) -> list[Op]:
    """Gates on one qubit are one rotation. Under a control, a half turn takes one CNOT and any other takes two."""
    unitary = reduce(np.matmul, (matrix(op.gate, op.angles) for op in reversed(run)), np.eye(2, dtype=np.complex128))
    (a, b), _ = (unitary / np.sqrt(np.linalg.det(unitary))).tolist()
    x, y, z = -b.imag, -b.real, -a.imag  # the axis, times the sine of half the angle
    angle = 2 * atan2(hypot(x, y, z), a.real)
    near = partial(isclose, abs_tol=1e-12, rel_tol=0)
    if near(hypot(x, y, z), 0):
        return []
    (target,) = run[0].qubits
    for pauli, others in ("cx", (y, z)), ("cy", (x, z)), ("cz", (x, y)):
        if near(hypot(a.real, *others), 0):
            return [Op(pauli, (control, target))]
    theta, phi = atan2(hypot(x, y), z), atan2(y, x)
    return [
        Op("u", (target,), angles=(-theta, 0.0, -phi)),
        Op("cz", (control, target)) if near(angle, pi) else Op("crz", (control, target), angles=(angle,)),
        Op("u", (target,), angles=(theta, phi, 0.0)),
    ]

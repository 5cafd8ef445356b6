"""Checking that a routed circuit suits its device and gives the exact answer. IBM's Sampler checks neither."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from qhw import limits
from qhw.devices.device import Device
from qhw.program.affine import select
from qhw.program.clifford import support_of
from qhw.program.corrections import correct_word
from qhw.program.ops import Op, compact, connected_groups, used_qubits, widest_group
from qhw.program.parts import Part
from qhw.program.support import AffineSupport, Case, TableSupport

_MOST_CONDITION_BITS = 32


def validate_for_device(ops: Sequence[Op], device: Device) -> str | None:
    """Why the device cannot run the placed circuit, or None if it can."""
    for op in ops:
        if device.gate(op).error >= 1:
            return f"{device.name} has no working {op.gate} on qubits {list(op.qubits)}"
        if op.when and (op.bit is not None or op.gate == "reset" or len(op.when) > _MOST_CONDITION_BITS):
            return f"{device.name} cannot run this {op.gate} in an `if` block"
    if missing := device.lacks(ops):
        return f"{device.name} has no {missing[0]}"
    return None


def validate_answer(ops: Sequence[Op], part: Part) -> str | None:
    """Why the placed circuit is not shown to have the part's distribution of outcomes, or None if it has."""
    if sorted(op.bit for op in ops if op.bit is not None) != list(range(part.width)):
        return "its measurements are not those of the game"
    if isinstance(part.support, AffineSupport):
        same = _same_cases(ops, part, part.support)
    elif widest_group(ops) > limits.STATE_VECTOR_QUBITS:
        return f"it entangles more than {limits.STATE_VECTOR_QUBITS} qubits, the limit for checking such a circuit"
    else:
        same = _same_table(ops, part.support)
    return None if same else "it would not give the exact answer, which is a fault in qhw; please report it"


def _same_cases(ops: Sequence[Op], part: Part, expected: AffineSupport) -> bool:
    """Routing may split a support into other cases, so compare each pair of cases where their conditions overlap."""
    correct = partial(correct_word, corrections=part.corrections)
    routed = [Case(case.when, case.space.mapped(part.width, correct)) for case in support_of(ops).cases]

    def overlap(case: Case, other: Case) -> object:
        """The case's outcomes that meet the other's condition, and -log2 of the chance of each."""
        space = case.space.given(other.when)
        if space is None:
            return None
        return space, len(case.when) + len(case.space.directions)

    return all(overlap(a, b) == overlap(b, a) for a, b in product(routed, expected.cases))


def _same_table(ops: Sequence[Op], expected: TableSupport) -> bool:
    """A circuit that is not Clifford is measured only at its end, so each connected group has one state vector."""
    from qiskit.quantum_info import Statevector

    from qhw.program.circuits import to_qiskit

    chances = np.ones(len(expected.rows))
    for group in connected_groups(ops, through_bits=True):
        small, bits = compact([ops[position] for position in group])
        state = Statevector(to_qiskit([op for op in small if op.bit is None], qubits=len(used_qubits(small))))
        bit_of = {op.qubits[0]: bits[op.bit] for op in small if op.bit is not None}
        table = state.probabilities(list(bit_of))
        chances *= [table[select(row, list(bit_of.values()))] for row in expected.rows]
    return np.allclose(chances, [float(chance) for chance in expected.chances], rtol=0, atol=1e-7)

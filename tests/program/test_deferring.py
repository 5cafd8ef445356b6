"""Deferred circuits give the bits of the circuits that they were made from."""

import random

import pytest

from qhw.program.clifford import support_of
from qhw.program.deferring import defer_measurements, is_static
from qhw.program.ops import Op, bit_count, used_qubits
from qhw.program.parts import Part


def deferred(ops):
    return defer_measurements(Part(("a", "b", "c"), tuple(ops), (), support_of(ops), {}))


def test_random_circuits_keep_their_outcomes():
    rng = random.Random(1)
    for _ in range(300):
        ops = []
        for gate in rng.choices(["h", "h", "x", "z", "cx", "cx", "swap", "reset", "measure", "measure"], k=16):
            qubits = tuple(rng.sample(range(3), 2 if gate in ("cx", "swap") else 1))
            ops.append(Op(gate, qubits, bit=bit_count(ops) if gate == "measure" else None))
        part = deferred(ops)
        assert is_static(part.ops)
        assert len(set(part.wires)) == len(part.wires)
        assert support_of(part.ops).hull == part.support.hull, ops


@pytest.mark.parametrize(
    ("after", "qubits"),
    [(Op("cx", (0, 1)), 2), (Op("cx", (1, 0)), 3), (Op("z", (0,)), 2), (Op("measure", (0,), bit=1), 3)],
)
def test_a_copy_is_made_only_of_an_outcome_that_would_be_lost(after, qubits):
    ops = [Op("h", (0,)), Op("h", (1,)), Op("measure", (0,), bit=0), after]
    assert not is_static(ops)
    assert len(used_qubits(deferred(ops).ops)) == qubits

"""A gate that qhw does not know is an error, never a guess."""

from math import pi

import pytest

from qhw.program.clifford import is_clifford, stim_line
from qhw.program.corrections import track_pauli_frame
from qhw.program.ops import Op

MEASURED = Op("measure", (0,), bit=0)


@pytest.mark.parametrize("op", [Op("t", (0,)), Op("ccx", (0, 1, 2)), Op("cp", (0, 1), angles=(pi / 2,))])
def test_an_unknown_gate_is_not_called_clifford(op):
    with pytest.raises(ValueError, match=op.gate):
        is_clifford([Op("ry", (0,), angles=(0.3,)), op])


def test_a_devices_gates_are_known():
    ops = [Op(gate, (0, 1)) for gate in ("sx", "x", "cz", "ecr", "measure_2", "reset")]
    ops += [Op(gate, (0,), angles=(pi / 2,) * count) for gate, count in (("rz", 1), ("u1", 1), ("u2", 2), ("u3", 3))]
    assert is_clifford(ops)
    assert all(map(stim_line, ops))
    assert not is_clifford([*ops, Op("rz", (0,), angles=(pi / 4,))])


@pytest.mark.parametrize("pauli", ["x", "z"])
@pytest.mark.parametrize("gate", [Op("ry", (1,), angles=(0.3,)), Op("sx", (1,)), Op("cz", (2, 1))])
def test_a_correction_is_not_lost_across_a_gate(pauli, gate):
    with pytest.raises(ValueError, match=f"past {gate.gate}"):
        track_pauli_frame([MEASURED, Op(pauli, (1,), when=((0, 1),)), gate, Op("measure", (1,), bit=1)])


def test_a_gate_that_meets_no_correction_is_no_obstacle():
    ops = [MEASURED, Op("x", (1,), when=((0, 1),)), Op("ry", (2,), angles=(0.3,)), Op("measure", (1,), bit=1)]
    assert track_pauli_frame(ops)[1] == ((1, 0b1),)


@pytest.mark.parametrize("op", [Op("h", (1,), when=((0, 1),)), Op("x", (1,), when=((0, 0),))])
def test_other_conditions_cannot_be_done_in_software(op):
    with pytest.raises(ValueError, match="in software"):
        track_pauli_frame([MEASURED, op])

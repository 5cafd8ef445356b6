"""What a wait does to a qubit, in every engine, against the textbook's formulas and against Aer."""

from math import cos, exp, pi, sin
from random import Random

import numpy as np
import pytest

from qhw.backends import stim_sampler
from qhw.backends.noise import Decay, Noise
from qhw.backends.simulation import Sampling, Simulator
from qhw.devices.device import Device, Gate, Qubit
from qhw.program.ops import Op
from tests.backends.test_samplers import exact_chances
from tests.random_circuits import random_clifford

ENGINES = ["auto", "stim", "aer", "sparse"]
US = 1e-6


def chip(qubits, *, t1=None, t2=None, hz=0.0, spread=0.0):
    """Perfect gates that take no time."""
    names = "h", "x", "s", "sdg", "measure", "reset"
    gates = [Gate(name, (qubit,)) for name in names for qubit in range(qubits)]
    gates += [Gate("cx", (qubit, qubit + 1)) for qubit in range(qubits - 1)]
    return Device("test", "", (), 0.0, (Qubit(t1, t2, (0.0, 0.0), None, 0.0, hz, spread),) * qubits, tuple(gates))


def on(qubit, *steps):
    """A number is a delay in microseconds."""
    return [Op(s, (qubit,)) if isinstance(s, str) else Op("delay", (qubit,), angles=(s * US,)) for s in steps]


def sample(device, engine, ops, *, qubits=1, shots=20_000):
    first = sum(op.bit is not None for op in ops)
    task = Sampling((*ops, *(Op("measure", (q,), bit=first + q) for q in range(qubits))), shots, ())
    return Simulator(device, 1, engine).sample(task)[:, first:]


def ghz(qubits):
    return [Op("h", (0,)), *(Op("cx", (qubit, qubit + 1)) for qubit in range(qubits - 1))]


def about(chance):
    return pytest.approx(chance, abs=0.012)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_qubit_precesses_and_an_echo_leaves_only_its_t2(engine):
    device = chip(1, t2=100 * US, hz=20e3, spread=10e3)
    angle, spread, coherence = 2 * pi * 0.2, 2 * pi * 0.1, exp(-0.1)
    free = (1 - cos(angle) * exp(-(spread**2) / 2) * coherence) / 2
    assert sample(device, engine, on(0, "h", 10, "h")).mean() == about(free)
    assert sample(device, engine, on(0, "h", 2.5, "x", 5, "x", 2.5, "h")).mean() == about((1 - coherence) / 2)
    assert sample(device, engine, on(0, "h", 15, "x", 5, "h")).mean() == about(0.5 - (0.5 - free) * coherence)


@pytest.mark.parametrize("engine", ["auto", "aer"])
@pytest.mark.parametrize("hz", [15e3, -15e3])
def test_the_other_quadrature_shows_the_sign(engine, hz):
    share = sample(chip(1, hz=hz), engine, on(0, "h", 10, "sdg", "h")).mean()
    assert share == about((1 - sin(2 * pi * hz * 10 * US)) / 2)


def test_a_shot_keeps_its_frequency_from_one_wait_to_the_next():
    """Between the waits, H S S H is an X, but no one gate shows that."""
    ops = on(0, "h", 10, "h", "s", "s", "h", 10, "h")
    assert not sample(chip(1, hz=5e3, spread=30e3), "auto", ops).any()


def test_the_phases_of_entangled_qubits_add_up():
    ops = [*ghz(4), *(op for qubit in range(4) for op in on(qubit, 2, "h"))]
    odd = sample(chip(4, hz=20e3), "auto", ops, qubits=4).sum(axis=1) % 2
    assert odd.mean() == about(sin(4 * pi * 20e3 * 2 * US) ** 2)


def test_an_x_that_only_some_shots_get_is_an_echo_only_in_those():
    coin = [Op("h", (1,)), Op("measure", (1,), bit=0)]
    ops = [*coin, *on(0, "h", 5), Op("x", (0,), when=((0, 1),)), *on(0, 5, "h")]
    bits = sample(chip(2, hz=50e3), "auto", ops, qubits=2)
    assert [bits[bits[:, 1] == value, 0].mean() for value in (0, 1)] == [about(1), about(0)]


@pytest.mark.parametrize(
    ("ops", "engine"),
    [
        (on(0, "x", 10, "h"), "stim"),  # it has no phase to lose
        (on(0, "h", 10, "h"), "stim"),  # one check shows the one error
        (on(0, "h", 2.5, "x", 5, "x", 2.5, "s", "h"), "stim"),
        ([*ghz(2), *on(0, 10), *on(1, 10)], "stim"),  # no measurement sees a phase
        (on(0, "h", 10, "s", "h"), "sparse"),
        ([*ghz(2), *on(0, 10, "h"), *on(1, 10, "h")], "sparse"),
    ],
)
def test_stim_keeps_the_circuits_whose_precession_it_gets_right(ops, engine):
    task = Sampling((*ops, Op("measure", (0,), bit=0), Op("measure", (1,), bit=1)), 1, ())
    assert Simulator(chip(2, hz=20e3), 1).engine_for(task) == engine


@pytest.mark.parametrize("engine", ENGINES)
def test_only_a_one_relaxes(engine):
    device, left = chip(2, t1=100 * US, t2=150 * US), exp(-0.5)
    assert not sample(device, engine, on(0, "x", "x", 50)).any()
    assert sample(device, engine, on(0, "x", 50)).mean() == about(left)
    assert sample(device, engine, on(0, "x", 50, "x", 50)).mean() == about((1 - left) * left)
    bits = sample(device, engine, [*ghz(2), *on(0, 50), *on(1, 50)], qubits=2)
    assert [bits.mean(), bits.all(axis=1).mean()] == [about(left / 2), about(left**2 / 2)]


def test_relaxation_is_one_sided_beside_a_guard_and_where_both_of_a_pair_relax():
    device, lost = chip(2, t1=100 * US), 1 - exp(-0.5)
    guarded = [Op("measure", (1,), bit=0), Op("h", (1,), when=((0, 1),)), *on(0, "x", 50)]
    assert sample(device, "auto", guarded).mean() == about(1 - lost)
    unmade = [*ghz(2), *on(0, 50), *on(1, 50), Op("cx", (0, 1)), Op("h", (0,))]
    assert sample(device, "auto", unmade, qubits=2)[:, 1].mean() == about(lost * (1 - lost))


@pytest.mark.parametrize("seed", range(8))
def test_stim_relaxes_a_random_circuit_as_a_density_matrix_does(seed):
    rng = Random(seed)
    ops = [Op("h", (0,)), Op("measure", (0,), bit=0)]
    ops += [
        op._replace(bit=op.bit if op.bit is None else op.bit + 1) for op in random_clifford(rng, qubits=2, length=8)
    ]
    ops.insert(rng.randrange(2, 8), Op(rng.choice("xyz"), (1,), when=((0, 1),)))
    noise = [Noise(decays=(Decay(rng.randrange(len(op.qubits)), 0.03, 0.02),)) for op in ops]
    exact, twirled = (exact_chances(ops, noise, twirled=twirled) for twirled in (False, True))
    bits = stim_sampler.sample(ops, noise, shots=400_000, rng=np.random.default_rng(seed))
    shares = np.bincount(bits @ 2 ** np.arange(bits.shape[1]), minlength=len(exact)) / len(bits)
    assert abs(shares - exact).sum() < 0.015 < abs(twirled - exact).sum()

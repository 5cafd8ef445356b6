"""What a probe makes of a simulated chip whose true figures are known."""

from dataclasses import replace

import numpy as np
import pytest

import qhw
from qhw.devices.measured import Adjustment, Measured
from qhw.devices.snapshots import snapshot
from qhw.planning.simulating import run_simulator
from qhw.probing.counts import Count
from qhw.probing.figures import measure_figures
from qhw.program.ops import Op
from qhw.store.store import Store
from tests.support import SECOND_CHANCE

HANOI = snapshot("fake_hanoi")
WAITS = 2e-6, 7.4e-6


def test_each_kind_of_rogue_is_named_alone_and_its_figure_recovered(monkeypatch):
    changes = {
        0: {"readout_errors": (0.26, 0.12)},
        3: {"readout_errors": (0.0, 1.0)},
        7: {"precession_hz": -700e3},
        11: {"precession_spread_hz": 90e3},
        15: {"t2_seconds": 1.5e-6},
        18: {"precession_hz": 150e3, "precession_spread_hz": 60e3},
    }
    errors = {("reset", (22,)): 0.15, ("cx", (24, 25)): 0.06, ("cx", (25, 24)): 0.06}
    truth = replace(
        HANOI,
        qubits=tuple(qubit._replace(**changes.get(number, {})) for number, qubit in enumerate(HANOI.qubits)),
        gates=tuple(gate._replace(error=errors.get(gate[:2], gate.error)) for gate in HANOI.gates),
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            "qhw.execution.simulated_run.run_simulator", lambda plan: replace(run_simulator(plan), device=truth)
        )
        probe = qhw.probe(backend="fake_hanoi", seed=1)
    assert (probe.suspects, probe.suspect_couplers) == ([*changes, 22], [(24, 25)])
    assert False not in probe.checks.values()

    qhw.run(SECOND_CHANCE, backend="fake_hanoi", shots=1)
    with Store() as store:
        found = store.plan("latest").device
    for number, figures in changes.items():
        for name, value in figures.items():
            assert getattr(found.qubits[number], name) == pytest.approx(value, rel=0.2, abs=value == (0, 1) and 0.01)
    for (gate, qubits), error in errors.items():
        assert found.gate(Op(gate, qubits)).error == pytest.approx(error, rel=0.2)
    assert {number for number, qubit in enumerate(found.qubits) if qubit.precession_hz} == {7, 18}
    assert (
        sum(ours != published for ours, published in zip(found.qubits, HANOI.qubits, strict=True)) <= len(changes) + 2
    )


def test_false_alarms_are_held_to_one_chip_in_twenty_even_at_the_threshold():
    """Each readout error is as bad as it can be without being much worse than published."""
    rng, published = np.random.default_rng(1), np.array([qubit.readout_errors for qubit in HANOI.qubits])
    truth = np.maximum(2 * published, published + 0.015)

    def has_suspect(errors):
        wrong = rng.binomial(1024, errors)
        counts = {(f"readout_{value}", (qubit,)): Count(int(n), 1024) for (qubit, value), n in np.ndenumerate(wrong)}
        return any(figure.suspect for figure in measure_figures(counts, HANOI, WAITS)[0])

    assert 1 <= sum(has_suspect(truth) for _ in range(200)) <= 10


@pytest.mark.parametrize(
    ("errors", "shots", "moved_to"),
    [(0, 200, None), (5, 200, None), (0, 4000, 0.0011), (80, 4000, 0.0145), (400, 4000, 0.0998)],
)
def test_a_figure_moves_only_as_far_as_the_evidence_goes(errors, shots, moved_to):
    device = replace(HANOI, qubits=tuple(qubit._replace(readout_errors=(0.01, 0.01)) for qubit in HANOI.qubits))
    _, _, adjustments = measure_figures({("readout_1", (0,)): Count(errors, shots)}, device, WAITS)
    assert [each.measured for each in adjustments] == ([pytest.approx(moved_to, abs=2e-4)] if moved_to else [])


@pytest.mark.parametrize(("excess", "most_moved"), [(0.04, 54), (0, 3)])
def test_a_chip_that_is_worse_all_over_has_no_lucky_qubits(excess, most_moved):
    published = np.array([qubit.readout_errors for qubit in HANOI.qubits])
    wrong = np.random.default_rng(2).binomial(128, published + excess)
    counts = {(f"readout_{value}", (qubit,)): Count(int(n), 128) for (qubit, value), n in np.ndenumerate(wrong)}
    _, _, adjustments = measure_figures(counts, HANOI, WAITS)
    gaps = [each.measured - each.published for each in adjustments]
    assert most_moved - 3 <= len(gaps) <= most_moved
    assert min(gaps, default=0) >= excess / 2


def test_a_newer_calibration_that_is_worse_is_still_believed():
    def error_with(today, *, measured):
        device = replace(HANOI, qubits=(HANOI.qubits[0]._replace(readout_errors=(today, 0.0)), *HANOI.qubits[1:]))
        return Measured("", (Adjustment("readout_0", (0,), 0.01, measured),)).apply(device).qubits[0].readout_errors[0]

    assert [error_with(today, measured=0.2) for today in (0.01, 0.3)] == [0.2, 0.3]
    assert [error_with(today, measured=0.005) for today in (0.01, 0.3)] == [0.005, 0.15]

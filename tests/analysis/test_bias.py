"""A measurement is called stuck only where noise cannot explain its bias."""

from dataclasses import replace

import numpy as np
import pytest

import qhw
from qhw.analysis.bias import find_biased_bits
from qhw.analysis.reconcile import Shots, Tally
from qhw.store.store import Store
from tests.support import SMALL_DEVICE, chess, q3t


def test_measurements_that_drift_towards_one_half_do_not_look_stuck():
    program = qhw.exact(chess("q b1c3", "b8a6", "q c3b5", "a6b8", "q b5a3"))[0]._program

    def biased(share_of_ones):
        bits = np.random.default_rng(1).random((4096, program.parts[0].width)) < share_of_ones
        return find_biased_bits(Tally.of(program, [Shots(0, 0, bits)], history="steer"))

    assert biased(0.5) == []
    assert min(bit.ideal for bit in biased(0.9)) == 1 / 8


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_biased_measurement_is_called_stuck_only_if_the_calibration_does_not_predict_it(cli, ibm, write, calibrated):
    def lose_half_the_ones(bits, qubits):
        bits[::2] = False
        return bits

    # The calibration is a little off, as real ones are, and so many shots show that beyond chance.
    ibm.tamper = lose_half_the_ones
    cli("run", write(q3t("measure 1", finish=False)), *SMALL_DEVICE, "--shots", 20_000)
    if calibrated:
        with Store() as store:
            plan = store.plan("latest")
            qubits = tuple(qubit._replace(readout_errors=(0.0, 0.42)) for qubit in plan.device.qubits)
            store.set_calibration(plan.run, 0, replace(plan.device, qubits=qubits))
    assert ("may be stuck at 0" in cli("show", "latest").err) == (not calibrated)
    (run,) = qhw.compare()["runs"]
    assert run["blame"]["leans"][0]["significant"]
    assert ("stuck" in run["sentence"]) == bool(run["blame"]["avoid_qubits"]) == (not calibrated)

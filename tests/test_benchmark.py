"""The benchmark's scoring of a day that placement did not see."""

from dataclasses import replace

from benchmarks import drift
from qhw.devices.snapshots import snapshot
from tests.calibration_tables import calibration_rows, csv_text
from tests.support import q3t


def test_both_sides_are_placed_by_the_earlier_day_and_scored_by_the_later(write, tmp_path):
    def day(of_qubit_2, *, others):
        """No errors but those of readout."""
        device = snapshot("fake_guadalupe")
        errors = {("measure", (qubit,)): of_qubit_2 if qubit == 2 else others for qubit in range(16)}
        gates = (gate._replace(error=errors.get((gate.name, gate.qubits), 0)) for gate in device.gates)
        return csv_text(calibration_rows(replace(device, gates=tuple(gates))))

    write(day(0.01, others=0.1), "days/ibm_guadalupe_calibrations_2030-01-01.csv")
    write(day(0.2, others=0.02), "days/ibm_guadalupe_calibrations_2030-01-02.csv")
    (line,) = drift.on_later_days([q3t("measure 1", finish=False)], tmp_path / "days")
    assert line[:3] == ("Guadalupe on 2030-01-02, placed by 2030-01-01", "20.0%", "20.0%, 1.00 of it")

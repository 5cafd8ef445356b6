"""The benchmark's scoring of a day that placement did not see."""

from dataclasses import replace

from benchmarks import drift
from qhw.devices.snapshots import snapshot
from tests.calibration_tables import calibration_rows, csv_text
from tests.support import q3t


def test_both_sides_are_placed_by_the_earlier_day_and_scored_by_the_later(write, tmp_path):
    def day(errors):
        """No errors but those of readout."""
        device = snapshot("fake_manila")
        gates = (g._replace(error=errors[g.qubits[0]] if g.name == "measure" else 0) for g in device.gates)
        return csv_text(calibration_rows(replace(device, gates=tuple(gates))))

    write(day([0.1, 0.1, 0.01, 0.1, 0.1]), "days/ibm_manila_calibrations_2030-01-01.csv")
    write(day([0.02, 0.02, 0.2, 0.02, 0.02]), "days/ibm_manila_calibrations_2030-01-02.csv")
    (line,) = drift.on_later_days([q3t("measure 1", finish=False)], tmp_path / "days")
    assert line[:3] == ("Manila on 2030-01-02, placed by 2030-01-01", "20.0%", "20.0%, 1.00 of it")

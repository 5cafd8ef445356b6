"""The benchmark's scoring of a day that placement did not see, and of circuits that ran on a device."""

import json
import re
from dataclasses import replace
from itertools import product
from math import exp, prod

import pytest

from benchmarks import drift, records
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


def test_records_are_scored_with_a_rogue_that_was_fitted_on_the_others(write, tmp_path, monkeypatch):
    """The counts are worked out by hand, for a chip whose qubit 1 misreads a fifth of its 1s and 4% of its 0s."""
    for name, shots in {"SHOTS": 40_000, "FITTING_SHOTS": 10_000, "AER_SHOTS": 10_000}.items():
        monkeypatch.setattr(records, name, shots)

    def record(name, kind, body, qubits, chances_of_1):
        reading = "".join(f"c[{bit}] = measure ${qubit};\n" for bit, qubit in enumerate(qubits))
        counts = {
            "".join(map(str, bits[::-1])): round(
                10_000 * prod(abs(1 - b - p) for b, p in zip(bits, chances_of_1, strict=True))
            )
            for bits in product((0, 1), repeat=len(qubits))
        }
        qasm = f'OPENQASM 3.0;\ninclude "stdgates.inc";\nbit[{len(qubits)}] c;\n{body}\n{reading}'
        fields = {"device": "ibm_manila", "calibration": "day.json", "kind": kind, "qasm": qasm, "counts": counts}
        write(json.dumps(fields), f"records/{name}.json")

    qubit = {"readout_error": 0.02, "t1": 1e-4, "t2": 1e-4}
    day = {"partial": True, "qubits": dict.fromkeys("012", qubit), "cz": {}, "seconds": {}}
    write(json.dumps(day), "records/day.json")
    record("a", "rogue", "x $0; x $1;", (0, 1), (0.98, 0.8))
    record("b", "rogue", "x $1;", (1, 2), (0.8, 0.02))
    record("c", "rogue", "x $0;", (0, 1), (0.98, 0.04))
    record("d", "waiting", "x $2; delay[50us] $2;", (2,), (0.02 + 0.96 * exp(-0.5),))
    record("e", "liar", "x $0;", (0,), (0.9,))
    record("f", "coin", "sx $0;", (0,), (0.5,))

    lines = {line.measure.split(":")[0]: line for line in records.against_records(tmp_path / "records", None)}
    assert [name for name, line in lines.items() if not line.met] == ["e"]
    plain, fitted = map(float, re.findall(r"\d\.\d\d", lines["a"].ours))
    assert [float(lines["a"].baseline), plain, fitted] == pytest.approx([0.216 / 0.04, 0.216 / 0.04, 1], rel=0.2)
    assert lines["a"].ours.endswith("if qubit 1 misreads 4% and 20%")
    assert [float(lines["d"].baseline), float(lines["d"].ours)] == pytest.approx([1, 1], abs=0.06)
    assert lines["f"].measure == "f: no shot of it is impossible"
    assert "fitted" in lines["All 3"].ours

    # Alone, a record has nothing to fit on, however plain its own rogue is.
    for name in "bcdef":
        (tmp_path / "records" / f"{name}.json").unlink()
    assert not next(records.against_records(tmp_path / "records", None)).met
    (tmp_path / "records" / "day.json").unlink()
    with pytest.raises(SystemExit, match=r"a\.json: its calibration is neither"):
        next(records.against_records(tmp_path / "records", None))

"""Calibration files, several calibrations as one, and scaled noise."""

import csv
import io
import json
import re
from dataclasses import replace

import pytest

from qhw import InputError
from qhw.compiler.chip import Chip
from qhw.devices.calibration_files import UNDATED, read_calibrations
from qhw.devices.device import combine_calibrations, scale_noise
from qhw.devices.snapshots import snapshot, snapshot_document
from qhw.program.ops import Op
from tests.calibration_tables import calibration_rows, csv_text

KINGSTON = snapshot("fake_kingston")
TODAY = scale_noise(KINGSTON, 0.5)  # so that no figure is right by being left as it was
DOWNLOAD = "ibm_kingston_calibrations_2026-05-05T07_48_33Z.csv"


def load_calibrations(paths, base):
    return [each.apply(base)[0] for each in read_calibrations(paths)]


def load(path, base=KINGSTON):
    (device,) = load_calibrations([path], base)
    return device


def figures(device):
    gates = {(g.name, g.qubits, field): getattr(g, field) for g in device.gates for field in ("error", "seconds")}
    qubits = {
        (number, index): value or 0
        for number, q in enumerate(device.qubits)
        for index, value in enumerate([q.t1_seconds, q.t2_seconds, *q.readout_errors, *(q.position or ())])
    }
    return gates | qubits


def edited(qubit, column, value, device=TODAY):
    rows = calibration_rows(device)
    rows[qubit][column] = value
    return csv_text(rows)


def with_errors(device, errors):
    return replace(device, gates=tuple(g._replace(error=errors.get((g.name, g.qubits), g.error)) for g in device.gates))


@pytest.mark.parametrize("name", ["fake_kingston", "fake_fez", "fake_sherbrooke", "fake_hanoi"])
def test_a_download_gives_its_figures_over_the_snapshots_chip(write, name):
    base = snapshot(name)
    today = scale_noise(replace(base, gates=tuple(g._replace(seconds=2 * g.seconds) for g in base.gates)), 0.5)
    kept = {"reset", "measure_2"}  # the table has no length for these
    today = replace(
        today,
        gates=tuple(
            g._replace(seconds=old.seconds) if g.name in kept else g
            for g, old in zip(today.gates, base.gates, strict=True)
        ),
    )
    loaded = load(write(csv_text(calibration_rows(today)), "today.csv"), base)
    assert figures(loaded) == pytest.approx(figures(today))
    assert (loaded.name, loaded.operations, loaded.calibrated) == (name, base.operations, UNDATED)


def test_the_date_comes_from_the_name(write):
    text = csv_text(calibration_rows(TODAY))
    names = [DOWNLOAD, "kingston 20260611 (1).csv", "2026-13-45.csv"]
    loaded = load_calibrations([write(text, name) for name in names], KINGSTON)
    assert [device.calibrated for device in loaded] == ["2026-05-05", "2026-06-11", UNDATED]


def semicolons_and_decimal_commas(text):
    out = io.StringIO()
    csv.writer(out, delimiter=";").writerows(
        [c.replace(".", ",") for c in row] for row in csv.reader(io.StringIO(text))
    )
    return out.getvalue()


SAVINGS = {
    "utf-16 with tabs": lambda text: text.replace('","', '"\t"').encode("utf-16"),
    "a Windows code page": lambda text: text.replace("(us)", "(µs)").encode("cp1252", errors="replace"),
    "a Japanese code page": lambda text: text.replace("(us)", "(\u03bcs)").encode("cp932"),
    "a title and empty rows": lambda text: f"\ufeffKingston,,\n\n{text},,,\nsaved on Monday\n",
    "decimal commas": semicolons_and_decimal_commas,
    "thousands": lambda text: re.sub(r'"2280[.\d]*"', '"2,280"', text),
    "lone couplers as times": lambda text: re.sub(r'"1:0\.\d+"', '"01:00.0"', re.sub(r'"1:6[.\d]+"', "0.0888", text)),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_spreadsheets_saving_changes_nothing(write, saving):
    text = csv_text(calibration_rows(TODAY))
    assert SAVINGS[saving](text) != text
    assert figures(load(write(SAVINGS[saving](text), DOWNLOAD))) == pytest.approx(figures(TODAY))


def test_rows_and_columns_may_come_in_any_order_and_couplers_in_the_older_form(write):
    rows = [dict(reversed(row.items())) for row in reversed(calibration_rows(TODAY))]
    for row in rows:
        row["CZ error"] = "; ".join(f"{row['Qubit']}_{entry}" for entry in row["CZ error"].split(";") if entry)
    assert figures(load(write(csv_text(rows), DOWNLOAD))) == pytest.approx(figures(TODAY))


def test_dead_qubits_and_couplers_are_left_out_of_placement(write):
    rows = calibration_rows(TODAY)
    rows[5]["Operational"] = "No"
    rows[9] |= {"√x (sx) error": "", "Pauli-X error": "", "T1 (us)": ""}
    rows[0]["CZ error"], rows[1]["CZ error"] = "", "2:0.001"
    for row in rows:
        del row["MEASURE_2 error"]
    device = load(write(csv_text(rows), DOWNLOAD))
    chip = Chip(device)
    assert set(Chip(TODAY).usable) - set(chip.usable) == {5, 9}
    assert chip.topology.neighbours[:2] == ((), (2,))
    assert not any(chip.uses_measure_2)
    assert device.gate(Op("measure", (5,))).error == 1


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("T1 (us)", "long", r'csv:5: T1: "long" is not a number'),
        ("T2 (us)", "-3", "csv:5: T2: .* must be 0 or more"),
        ("Readout assignment error", "1.5", "csv:5: Readout assignment error: .* between 0 and 1"),
        ("CZ error", "2=0.1", "csv:5: CZ error: .* is not a list of neighbours"),
        ("Operational", "maybe", "neither Yes nor No"),
        ("Qubit", "2", "csv:5: Qubit: .* has a row already"),
        ("Qubit", "900", "qubit 3 has no row"),
    ],
)
def test_a_bad_cell_is_named(write, column, value, message):
    with pytest.raises(InputError, match=message):
        load(write(edited(3, column, value), DOWNLOAD))


def test_a_coupler_that_a_spreadsheet_has_destroyed_is_not_read_as_perfect(write):
    base = snapshot("fake_sherbrooke")  # its couplers work one way, so each is listed once
    control = next(gate.qubits[0] for gate in base.gates if gate.name == "ecr")
    with pytest.raises(InputError, match="what a spreadsheet makes"):
        load(write(edited(control, "ECR error", "01:00.0", base), "sherbrooke.csv"), base)


def test_other_chips_and_other_files_are_refused(write, tmp_path):
    text = csv_text(calibration_rows(TODAY))
    renumbered = replace(
        TODAY, gates=tuple(g._replace(qubits=tuple(7 * q % 156 for q in g.qubits)) for g in TODAY.gates)
    )
    for content, name, message in [
        (text, DOWNLOAD.replace("kingston", "fez"), 'of the chip "fez", and the backend is fake_kingston'),
        (csv_text(calibration_rows(snapshot("fake_torino"))), "a.csv", "it has 133 qubits; fake_kingston has 156"),
        (csv_text(calibration_rows(renumbered)), "a.csv", "another chip: it couples qubits"),
        (text.replace("CZ error", "RZZ error"), "a.csv", '"CZ error" is missing'),
        (text.replace("T2 (us)", "T1 (us)"), "a.csv", "twice"),
        (text[:-90], "a.csv", "a.csv:157: this row has"),
        ("", "a.csv", "not a calibration"),
        (b"PK\3\4\0\0", "a.xlsx", "save it as CSV"),
        ('{"qubits": [', "a.json", "a.json: line 1: not valid JSON"),
        ('{"counts": {}}', "a.json", 'it has no "qubits"'),
        ("[1]", "a.json", "not the JSON of backend.properties"),
        (json.dumps(snapshot_document("fake_fez", "props")), "a.json", 'of the chip "fez"'),
    ]:
        with pytest.raises(InputError, match=message):
            load(write(content, name))
    for path in tmp_path, "absent.csv":
        with pytest.raises(InputError, match="cannot be read"):
            load(path)


def test_properties_as_json(write):
    properties = snapshot_document("fake_kingston", "props")
    assert load(write(json.dumps(properties), "saved.json"), replace(TODAY, calibrated="")) == KINGSTON
    next(each for each in properties["qubits"][4] if each["name"] == "readout_error")["value"] = 7
    with pytest.raises(InputError, match=r"measure on qubits \[4\] has an error of 7"):
        load(write(json.dumps(properties), "saved.json"))


def test_calibrations_combine_by_their_geometric_mean():
    small = replace(snapshot("fake_manila"), calibrated="today")
    assert combine_calibrations([small]) == small
    combined = combine_calibrations([small, replace(scale_noise(small, 0.25), calibrated="earlier")])
    assert combined.calibrated == "today"
    for device in combined, scale_noise(small, 0.5):
        assert [g.error for g in device.gates] == pytest.approx([g.error / 2 for g in small.gates])
        assert [q.t2_seconds for q in device.qubits] == pytest.approx([q.t2_seconds * 2 for q in small.qubits])
    with pytest.raises(InputError, match="same chip"):
        combine_calibrations([small, KINGSTON])


def test_a_gate_that_is_dead_today_stays_so_and_one_that_was_dead_is_a_last_resort():
    key = "sx", (0,)
    broken = with_errors(KINGSTON, {key: 1.0})
    assert combine_calibrations([broken, KINGSTON]).gate_table[key].error == 1
    recovered = combine_calibrations([KINGSTON, broken])
    assert recovered.gate_table[key].error == 0.1
    assert 0 in Chip(recovered).usable
    older = replace(KINGSTON, gates=tuple(gate for gate in KINGSTON.gates if gate.name != "measure_2"))
    assert figures(combine_calibrations([KINGSTON, older])) == pytest.approx(figures(KINGSTON))


def test_scaled_noise_runs_from_none_to_pure_noise_and_leaves_the_dead():
    assert scale_noise(KINGSTON, 1) == KINGSTON
    ops = [Op("sx", (0,)), Op("cz", (0, 1)), Op("measure", (0,), bit=0), Op("reset", (0,))]
    silent, loud = scale_noise(KINGSTON, 0), scale_noise(KINGSTON, 1e6)
    assert (silent.fault_chance(ops), silent.qubits[0][:3]) == (0, (None, None, (0, 0)))
    assert [loud.gate(op).error for op in ops] == [0.5, 0.75, 0.5, 0.5]
    dead = [gate for gate in KINGSTON.gates if gate.error == 1]
    assert dead
    assert [gate for gate in silent.gates if gate.error] == dead
    for factor in -1, float("nan"), float("inf"):
        with pytest.raises(InputError, match="0 or more"):
            scale_noise(KINGSTON, factor)

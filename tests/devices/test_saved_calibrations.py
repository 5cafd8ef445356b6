"""The units, times and chips of calibrations that people have saved."""

import json
import pprint
from copy import deepcopy
from datetime import UTC, datetime, timedelta, timezone

import pytest
from dateutil.tz import tzoffset, tzutc

from qhw import InputError
from qhw.config import Config
from qhw.devices.device import scale_noise
from qhw.devices.snapshots import snapshot, snapshot_document
from qhw.planning.calibrations import offline_calibrations
from tests.calibration_tables import calibration_rows, csv_text
from tests.devices.test_calibrations import figures

MANILA = snapshot("fake_manila")
GOOD, BAD = scale_noise(MANILA, 0.5), scale_noise(MANILA, 2)
PROPERTIES = snapshot_document("fake_manila", "props")


def load(*files, **settings):
    return offline_calibrations(Config(calibration=files, **settings))


def table(device=GOOD):
    return csv_text(calibration_rows(device))


def with_column(old, new, factor):
    def scaled(entry):
        neighbour, colon, value = entry.rpartition(":")
        return f"{neighbour}{colon}{float(value) * factor}"

    rows = calibration_rows(GOOD)
    for row in rows:
        row[new] = ";".join(map(scaled, str(row.pop(old)).split(";")))
    return csv_text(rows)


def with_entry(name, unit, factor):
    properties = deepcopy(PROPERTIES)
    for entries in *properties["qubits"], *(gate["parameters"] for gate in properties["gates"]):
        for entry in entries:
            if entry["name"] == name:
                entry.update(unit=unit, value=entry["value"] * factor)
    return json.dumps(properties)


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        ("T1 (us)", "T1 (s)", 1e-6),
        ("T1 (us)", "T1 [ms]", 1e-3),
        ("T1 (us)", "t1_ns", 1e3),
        ("T2 (us)", "T2 in seconds", 1e-6),
        ("T2 (us)", "T2 (Âµs)", 1),
        ("T2 (us)", "T2 (?s)", 1),
        ("T2 (us)", "T2", 1),
        ("Readout length (ns)", "Readout length (µs)", 1e-3),
        ("Gate length (ns)", "Gate time / s", 1e-9),
        ("Gate length (ns)", "Gate time", 1),
        ("Readout assignment error", "Readout assignment error (%)", 100),
        ("√x (sx) error", "√x (sx) error %", 100),
        ("CNOT error", "CNOT error (percent)", 100),
        ("CNOT error", "ECR error", 1),
        ("CNOT error", "2Q error", 1),
    ],
)
def test_a_columns_unit_is_converted(write, old, new, factor):
    loaded = load(write(with_column(old, new, factor), "manila.csv"))
    assert figures(loaded.current) == pytest.approx(figures(GOOD))
    assert bool(loaded.notes) == (new in ("T2", "Gate time", "ECR error", "2Q error"))


@pytest.mark.parametrize(
    ("name", "unit", "factor"),
    [("T1", "\u03bcs", 1), ("T1", "ms", 1e-3), ("T2", "", 1e-6), ("gate_length", "us", 1e-3), ("gate_error", "%", 100)],
)
def test_a_propertys_unit_is_converted(write, name, unit, factor):
    assert figures(load(write(with_entry(name, unit, factor), "a.json")).current) == pytest.approx(figures(MANILA))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (with_column("T1 (us)", "T1 (GHz)", 1), 'T1: the unit "ghz" is unknown'),
        (with_column("Gate length (ns)", "Gate length (dt)", 1), 'the unit "dt" is unknown'),
        (with_column("CNOT error", "CNOT error (1e-3)", 1), 'the unit "1e-3" is unknown'),
        (with_column("T1 (us)", "T1", 1e-3), '"T1" states no unit'),
        (with_column("Gate length (ns)", "Gate length", 1e-3), '"Gate length" states no unit'),
        (with_column("T2 (us)", "T2 (us)", 1e-6), "a typical T2 is .* check its unit"),
        (with_entry("gate_length", "dt", 1), 'gate_length has the unknown unit "dt"'),
        (with_entry("T1", "", 1), "T1 has no unit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_unit_in_doubt_is_refused(write, content, said):
    with pytest.raises(InputError, match=f"manila.txt.*{said}"):
        load(write(content, "manila.txt"))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("2023-03-14T06_10_44Z", "2023-03-14T21_40_05Z"),
        ("2023-03-14T06-10-44", "2023-03-14T06-10-45"),
        ("20230314_0610", "20230314_2140"),
        ("2023-03-14 at 11.10.00 AM", "2023-03-14 at 9.40.05 PM"),
        ("2023-03-15T01_00_00+09_00", "2023-03-14T21_40_05Z"),
        ("2023-03-14T21_40_05Z", "2023-03-14T18_00_00-0500"),
        ("2023-03-14", "2023-03-15T01_00_00Z"),
    ],
)
def test_the_newest_goes_by_the_time_in_its_name(write, older, newer):
    files = [write(table(BAD), f"manila_{older}.csv"), write(table(GOOD), f"manila_{newer}.csv")]
    for order in files, files[::-1]:
        loaded = load(*order)
        assert figures(loaded.current) == pytest.approx(figures(GOOD))
        assert newer in loaded.notes[-1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2023-03-14", "today"),
        ("monday", "tuesday"),
        ("2023-03-14", "2023-03-14T21_40_05Z"),
        ("2023-03-14T21_40_05Z", "2023-03-14T21_40_05Z (1)"),
        ("2023-03-14T18_00_00", "2023-03-14T21_40_05Z"),
        ("2023-03-14 18.00 PST", "2023-03-14 21.40 CET"),
    ],
)
def test_an_order_that_cannot_be_known_is_asked_for(write, one, other):
    with pytest.raises(InputError, match="which is newer"):
        load(write(table(BAD), f"manila_{one}.csv"), write(table(GOOD), f"manila_{other}.csv"))


def test_a_copy_of_a_file_needs_no_order(write):
    assert load(write(table(), "manila.csv"), write(table(), "manila (1).csv")).others == ()


SAVINGS = {
    "text": lambda properties: json.dumps(properties, default=str),
    "encoder": lambda each: json.dumps(each, default=lambda at: {"__type__": "datetime", "__value__": at.isoformat()}),
    "wrapped": lambda properties: json.dumps({"saved": "2030-01-01", "properties": properties}, default=str),
    "printed": pprint.pformat,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("zone", "is_newer"),
    [(tzutc(), False), (UTC, False), (tzoffset(None, -18000), True), (timezone(timedelta(hours=-5)), True)],
)
def test_properties_tell_their_chip_and_their_time(write, saving, zone, is_newer):
    saved = SAVINGS[saving](PROPERTIES | {"last_update_date": datetime(2023, 3, 14, 18, tzinfo=zone)})
    loaded = load(write(saved, "backend_properties.json"), write(table(), "2023-03-14T21_40_05Z.csv"))
    assert loaded.current.name == "fake_manila"
    assert figures(loaded.current) == pytest.approx(figures(MANILA if is_newer else GOOD))


def test_properties_may_have_another_two_qubit_gate(write):
    loaded = load(write(json.dumps(PROPERTIES).replace('"cx"', '"cz"'), "a.json"))
    assert figures(loaded.current) == pytest.approx(figures(MANILA))
    assert "two-qubit gate" in loaded.notes[0]


def test_a_chip_without_a_snapshot_runs_on_the_layout_that_is_advised(write):
    file = write(table(), "ibm_atlantis_calibrations_2023-02-11T12_00_00Z.csv")
    with pytest.raises(InputError, match=r"atlantis has no snapshot.*fake_bogota") as refusal:
        load(file)
    assert "fake_lima" not in str(refusal.value)  # five qubits too, but in a T
    loaded = load(file, backend="fake_bogota")
    assert loaded.current.qubits[0].t1_seconds == pytest.approx(GOOD.qubits[0].t1_seconds)
    assert "layout of fake_bogota" in loaded.notes[0]
    with pytest.raises(InputError, match="different chips"):
        load(file, write(table(), "bogota.csv"), backend="fake_bogota")


@pytest.mark.parametrize("above", ["// saved on Monday\n", "# manila\n\n"])
def test_a_comment_above_the_properties_is_passed_over(write, above):
    plain = load(write(json.dumps(PROPERTIES), "a.json")).current
    assert load(write(above + json.dumps(PROPERTIES), "b.json")).current == plain


def test_numbers_that_were_saved_as_text_are_read(write):
    as_text = json.loads(json.dumps(PROPERTIES), parse_int=str, parse_float=str)
    assert load(write(json.dumps(as_text), "a.json")).current == load(write(json.dumps(PROPERTIES), "b.json")).current


def test_a_qubit_that_is_out_of_use_stays_so_when_its_flag_is_text(write):
    properties = deepcopy(PROPERTIES)
    properties["qubits"][0].append({"name": "operational", "unit": "", "value": "0"})
    assert not any(0 in gate.qubits for gate in load(write(json.dumps(properties), "a.json")).current.gates)

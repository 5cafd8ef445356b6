"""Runs that are simulated with, or placed by, a calibration other than the backend's own."""

from dataclasses import replace

import pytest

import qhw
from qhw.devices.device import scale_noise
from qhw.devices.snapshots import snapshot
from qhw.program.ops import used_qubits
from qhw.store.store import Store
from tests.calibration_tables import calibration_rows, csv_text
from tests.memory_provider import DEVICE
from tests.support import ALL_NINE, SECOND_CHANCE

KINGSTON = snapshot("fake_kingston")
SETTINGS = {"seed": 1, "shots": 20_000}


@pytest.fixture
def download(write):
    def save(device, day="05", folder=""):
        return write(
            csv_text(calibration_rows(device)), f"{folder}ibm_kingston_calibrations_2026-05-{day}T07_48_33Z.csv"
        )

    return save


def impossible_share(**settings):
    (game,) = qhw.run(ALL_NINE, **SETTINGS, **settings).games
    return game.impossible / game.shots


def qubits_of(result):
    with Store() as store:
        return {qubit for slot in store.plan(result.run).slots for qubit in used_qubits(slot.ops)}


def with_bad_readout(device, qubits):
    gates = (g._replace(error=0.3) if "measure" in g.name and g.qubits[0] in qubits else g for g in device.gates)
    spoilt = (q._replace(readout_errors=(0.3, 0.3)) if n in qubits else q for n, q in enumerate(device.qubits))
    return replace(device, gates=tuple(gates), qubits=tuple(spoilt))


def test_a_download_is_simulated_on_the_chip_that_its_name_tells(download):
    usual, worse = impossible_share(backend="fake_kingston"), download(scale_noise(KINGSTON, 3))
    assert 2.3 * usual < impossible_share(calibration=worse) < 3.3 * usual
    result = qhw.run(SECOND_CHANCE, calibration=worse)
    assert (result.backend, result.origin) == ("fake_kingston", "simulated")
    assert any("2026-05-05" in note for note in result.notes)


def test_of_several_downloads_the_newest_is_simulated_and_all_place(download):
    favourites = qubits_of(qhw.run(SECOND_CHANCE, calibration=download(KINGSTON, "09")))
    files = [download(KINGSTON, "09"), download(with_bad_readout(KINGSTON, favourites), "02")]
    result = qhw.run(SECOND_CHANCE, calibration=files)
    assert not qubits_of(result) & favourites
    with Store() as store:
        assert store.plan(result.run).device.calibrated.startswith("2026-05-09")


def test_a_configs_path_starts_from_its_own_folder(cli, download, write):
    name = download(KINGSTON, folder="course/").removeprefix("course/")
    config = write({"calibration": name}, "course/config.yaml")
    assert cli("run", SECOND_CHANCE, "--config", config, "--json").json["backend"] == "fake_kingston"


def test_a_calibration_without_a_chip_is_refused(cli, download, write):
    assert (
        "has no chip"
        in cli("run", SECOND_CHANCE, "--backend", "ideal", "--calibration", download(KINGSTON), code=2).err
    )
    unnamed = write(csv_text(calibration_rows(KINGSTON)), "today.csv")
    assert "fake_fez, fake_kingston" in cli("run", SECOND_CHANCE, "--calibration", unnamed, code=2).err
    assert "fake_kingston" not in cli("runs").out


def test_scaled_noise_keeps_the_qubits_and_leaves_the_prediction(cli):
    usual, worse = (qhw.run(ALL_NINE, backend="fake_kingston", noise_scale=scale, **SETTINGS) for scale in (1, 3))
    assert qubits_of(usual) == qubits_of(worse)
    assert worse.games[0].impossible / usual.games[0].impossible == pytest.approx(2.8, abs=0.4)
    assert impossible_share(backend="fake_kingston", noise_scale=0) == 0
    (game,) = cli("compare", worse.run, "--json").json["runs"][0]["games"]
    assert game["impossible"]["predicted"] == pytest.approx(usual.games[0].impossible / 20_000, rel=0.2)


def test_simulating_a_device_spends_nothing_and_says_so(cli, ibm):
    arguments = [ALL_NINE, "--backend", "ibm_kingston", "--simulate", "--seed", 1]
    result = cli("run", *arguments, "--json").json
    assert (result["origin"], result["state"], ibm.jobs) == ("simulated", "done", {})
    assert result["games"][0]["impossible"] > 0
    for command in (["show", "latest"], ["compare", "latest"], ["estimate", *arguments]):
        assert "imulat" in cli(*command).out


def test_a_devices_noise_is_scaled_only_in_a_simulation(cli, acme):
    arguments = ["run", SECOND_CHANCE, "--backend", DEVICE, "--noise-scale", 2, "--yes"]
    assert "add --simulate" in cli(*arguments, code=2).err
    cli(*arguments, "--simulate")
    assert acme.jobs == {}


def test_a_device_is_placed_by_its_earlier_calibrations_too(acme):
    favourites = qubits_of(qhw.run(SECOND_CHANCE, backend=DEVICE, yes=True, shots=10))
    acme.earlier = [with_bad_readout(acme.device(DEVICE), favourites)]
    result = qhw.run(SECOND_CHANCE, backend=DEVICE, yes=True, shots=10)
    assert not qubits_of(result) & favourites
    with Store() as store:
        assert store.plan(result.run).device == acme.device(DEVICE)  # predictions go by today's figures


def test_a_renamed_download_still_tells_its_chip_and_counts_once(write):
    file = write(csv_text(calibration_rows(KINGSTON)), "Kingston today.csv")
    result = qhw.run(SECOND_CHANCE, calibration=[file, file], shots=10)
    assert result.backend == "fake_kingston"
    assert not any("Placed by" in note for note in result.notes)
    with pytest.raises(qhw.InputError, match='of the chip "kingston"'):
        qhw.run(SECOND_CHANCE, calibration=file, backend="fake_fez")

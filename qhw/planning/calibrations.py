"""Which calibration a run is simulated or checked with, and which one it is placed by."""

from pathlib import Path
from typing import NamedTuple

from qhw.backends.provider import Provider
from qhw.config import Config
from qhw.devices.calibration_files import chip_named_in, load_calibrations
from qhw.devices.derived import combine_calibrations
from qhw.devices.device import Device
from qhw.devices.snapshots import snapshot, snapshot_names
from qhw.errors import InputError
from qhw.planning.simulating import CLASSICAL, IDEAL


class Calibrations(NamedTuple):
    """`current` is the device as it is now. A qubit's figures swing, so placement also goes by `others`."""

    current: Device
    others: tuple[Device, ...] = ()

    @property
    def for_placement(self) -> Device:
        return combine_calibrations([self.current, *self.others])


def offline_calibrations(config: Config) -> Calibrations | None:
    """Those of a simulated backend, or None if it has no device. Of several files, the newest is simulated."""
    backend = config.backend
    if config.calibration and "backend" not in config.model_fields_set:
        backend = _snapshot_named_by(config.calibration[0])
    if backend in (IDEAL, CLASSICAL):
        if config.calibration:
            raise InputError(f"calibration: the {backend} simulator has no chip; choose a snapshot as the backend")
        return None
    chip = snapshot(backend)
    if not config.calibration:
        return Calibrations(chip)
    *others, newest = sorted(load_calibrations(config.calibration, chip), key=lambda device: device.calibrated)
    return Calibrations(newest, tuple(others))


def live_calibrations(provider: Provider, name: str, config: Config) -> Calibrations:
    """A device's present calibration, with its recent ones and any that the user has saved."""
    current = provider.device(name)
    if config.layout_from:
        return Calibrations(current)
    return Calibrations(
        current, (*provider.earlier_calibrations(name), *load_calibrations(config.calibration, current))
    )


def _snapshot_named_by(path: str) -> str:
    name = f"fake_{chip_named_in(Path(path))}"
    if name not in snapshot_names():
        raise InputError(
            f"calibration: the name of {path} does not tell which snapshot's chip it describes; "
            "set backend too, such as fake_kingston"
        )
    return name

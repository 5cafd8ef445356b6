"""Which calibration a run is simulated or checked with, and which one it is placed by."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from qhw._util.advice import option
from qhw._util.text import one_of
from qhw.backends.provider import Provider
from qhw.config import Config
from qhw.devices.calibration_files import SavedCalibration, newest, read_calibrations
from qhw.devices.device import Device, combine_calibrations
from qhw.devices.measured import Measured
from qhw.devices.snapshots import snapshot, snapshot_names, snapshots_of_size
from qhw.errors import InputError
from qhw.planning.simulating import CLASSICAL, IDEAL


class Calibrations(NamedTuple):
    """`current` is the device as it is now. A qubit's figures swing, so placement also goes by `others`."""

    current: Device
    others: tuple[Device, ...] = ()
    notes: tuple[str, ...] = ()  # the choices that were made in reading the user's files
    measured: Measured | None = None

    @property
    def device(self) -> Device:
        return self.measured.apply(self.current) if self.measured else self.current

    @property
    def for_placement(self) -> Device:
        """What was measured is not averaged with the other days, which would hide a qubit that has gone bad."""
        combined = combine_calibrations([self.current, *self.others])
        return self.measured.apply(combined) if self.measured else combined


Recall = Callable[[Calibrations], Calibrations]
"""Adds what a stored run has measured of the device."""


def offline_calibrations(config: Config) -> Calibrations | None:
    """Those of a simulated backend, or None if it has no device. Of several files, the newest is simulated."""
    saved = read_calibrations(config.calibration_files)
    backend = _snapshot_for(saved) if saved and "backend" not in config.model_fields_set else config.backend
    if backend in (IDEAL, CLASSICAL):
        if config.calibration:
            raise InputError(f"calibration: the {backend} simulator has no chip; choose a snapshot as the backend")
        return None
    if not saved:
        return Calibrations(snapshot(backend))
    devices, notes = _apply_all(saved, snapshot(backend))
    latest = newest(list(devices))
    current = devices.pop(latest)
    if devices:
        notes += (f"The newest calibration, which is simulated, is in {Path(latest.source).name}.",)
    return Calibrations(current, tuple(devices.values()), notes)


def live_calibrations(provider: Provider, name: str, config: Config) -> Calibrations:
    """A device's present calibration, with its recent ones and any that the user has saved."""
    current = provider.device(name)
    if config.layout_from:
        return Calibrations(current)
    devices, notes = _apply_all(read_calibrations(config.calibration_files), current)
    return Calibrations(current, (*provider.earlier_calibrations(name), *devices.values()), notes)


def _apply_all(
    saved: Sequence[SavedCalibration], base: Device
) -> tuple[dict[SavedCalibration, Device], tuple[str, ...]]:
    """The device as each calibration has it, and the notes. A copy of a file counts once."""
    applied = [each.apply(base) for each in saved]
    if len(chips := sorted({each.chip for each in saved if each.chip})) > 1:
        raise InputError(f"calibration: the files are of different chips, {one_of(chips, 'and')}")
    distinct = {(device, each.taken): each for (device, _), each in zip(applied, saved, strict=True)}
    devices = {each: device for (device, _), each in distinct.items()}
    return devices, tuple(dict.fromkeys(note for _, notes in applied for note in notes))


def _snapshot_for(saved: Sequence[SavedCalibration]) -> str:
    """The snapshot of the chip that the files name. If there is none, raise InputError with those that would fit."""
    named = next((each for each in saved if each.chip), saved[0])
    if f"fake_{named.chip}" in snapshot_names():
        return f"fake_{named.chip}"
    cause = f"the chip {named.chip} has no snapshot" if named.chip else "it does not name its chip"
    fitting, faults = [], []
    for name in snapshots_of_size(named.qubit_count):
        try:
            named.apply(snapshot(name))
            fitting.append(name)
        except InputError as fault:
            faults.append(fault)
    if not fitting:
        raise faults[0] if faults else InputError(f"{named.source}: no snapshot has its {named.qubit_count:,} qubits")
    raise InputError(f"{named.source}: {cause}; set {option('backend')} to one with its layout: {one_of(fitting)}")

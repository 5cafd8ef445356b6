"""A user's first steps: copying the examples, and listing the backends."""

import os
from pathlib import Path
from statistics import median
from typing import Any

from qhw._util.paths import examples_folder
from qhw._util.timeouts import Deadline
from qhw.backends.provider import Quota
from qhw.backends.registry import IBM
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.snapshots import snapshot, snapshot_names
from qhw.files.writing import write_text

_EXAMPLES = ("circuits/**/*.yaml", "configs/**/*.yaml", "strategies/*.py", "games/*.py", "games/*.yaml")
_FEATURES = ("reset", "if_else", "measure_2")


def write_examples(folder: Path) -> tuple[list[Path], list[Path]]:
    """Write the examples into a folder. Returns the files that were written, and those that were there already."""
    root = examples_folder()
    written, kept = [], []
    for example in (path for pattern in _EXAMPLES for path in sorted(root.glob(pattern))):
        target = folder / example.relative_to(root)
        if os.path.lexists(target):
            kept.append(target)
        else:
            write_text(target, example.read_text(encoding="utf-8"))
            written.append(target)
    return written, kept


def device_catalogue(config: Config) -> dict[str, Any]:
    """Ask IBM for the account's devices, their queues and the QPU time left."""
    provider = IBM.connect(config.account, config.instance, Deadline())
    devices = [_entry(provider.device(name), provider.queue(name)) for name in provider.device_names()]
    return _catalogue(devices, provider.instance._asdict(), provider.quota())


def snapshot_catalogue() -> dict[str, Any]:
    """List the calibration snapshots, the newest first. This needs no account."""
    devices = sorted(map(snapshot, snapshot_names()), key=lambda device: device.calibrated, reverse=True)
    return _catalogue([_entry(device, None) for device in devices], None, Quota())


def _catalogue(backends: list[dict[str, Any]], instance: dict[str, str] | None, quota: Quota) -> dict[str, Any]:
    return {
        "backends": backends,
        "instance": instance,
        "qpu_seconds_left": quota.seconds_left,
        "qpu_seconds_left_approximate": quota.approximate,
    }


def _entry(device: Device, queue: int | None) -> dict[str, Any]:
    return {
        "name": device.name,
        "qubits": len(device.qubits),
        "queue": queue,
        "median_readout_error": median([gate.error for gate in device.gates if gate.name == "measure"] or [1.0]),
        "supports": [feature for feature in _FEATURES if feature in device.operations],
        "rep_delay_seconds": device.rep_delay_seconds,
        "calibrated": device.calibrated,
    }

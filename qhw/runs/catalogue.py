"""What `qhw backends` lists."""

from statistics import median
from typing import Any

from qhw.backends.provider import Quota
from qhw.compiler.device import Device
from qhw.compiler.snapshots import snapshot, snapshot_names
from qhw.config import Config

_FEATURES = ("reset", "if_else", "measure_2")


def device_catalogue(config: Config) -> dict[str, Any]:
    from qhw.backends.ibm.service import Service

    service = Service(account=config.account, instance=config.instance)
    devices = [_entry(service.device(name), service.queue(name)) for name in service.device_names()]
    return _catalogue(devices, service.instance._asdict(), service.quota())


def snapshot_catalogue() -> dict[str, Any]:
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

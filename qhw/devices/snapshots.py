"""The calibration snapshots in IBM's client, read without the seconds that importing it takes."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qhw._util.text import nearest, quoted
from qhw.devices.device import Device, device_from
from qhw.errors import InputError


@cache
def _folders() -> dict[str, Path]:
    spec = find_spec("qiskit_ibm_runtime")
    assert spec
    assert spec.origin
    files = (Path(spec.origin).parent / "fake_provider" / "backends").glob("*/props_*.json")
    return {f"fake_{file.parent.name}": file.parent for file in sorted(files)}


def snapshot_names() -> list[str]:
    """The names of all the snapshots, such as fake_kingston."""
    return list(_folders())


def snapshots_of_size(qubits: int) -> list[str]:
    return [name for name in _folders() if snapshot_document(name, "conf")["n_qubits"] == qubits]


def snapshot_document(name: str, kind: str) -> dict[str, Any]:
    """A snapshot's configuration ("conf") or properties ("props"). Raises InputError for an unknown name."""
    if name not in _folders():
        if f"fake_{name}" in _folders():
            hint = f'did you mean "fake_{name}", which is simulated, or the device "ibm_{name}"?'
        elif near := nearest(name, ["ideal", "classical", "least_busy", "ibm_kingston", *_folders()]):
            hint = f'did you mean "{near}"?'
        else:
            hint = "expected ideal, classical, least_busy, fake_NAME or ibm_NAME"
        raise InputError(f"backend: unknown backend {quoted(name)}; {hint}")
    document: dict[str, Any] = json.loads(next(_folders()[name].glob(f"{kind}_*.json")).read_bytes())
    return document


@cache
def snapshot(name: str) -> Device:
    """The device of a snapshot. Raises InputError for an unknown name."""
    return device_from(name, snapshot_document(name, "conf"), snapshot_document(name, "props"))

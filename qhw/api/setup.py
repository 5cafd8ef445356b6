"""Functions for getting started: the examples, and the devices."""

from pathlib import Path
from typing import Any

from qhw.api.arguments import PathLike, validate_path
from qhw.api.summaries import Listing
from qhw.app.setup import device_catalogue, snapshot_catalogue, write_examples
from qhw.config import load_config


def init(folder: PathLike = ".") -> list[Path]:
    """Write example games, configs and strategies. No file is overwritten.

    Args:
        folder: Where to put the folders `circuits` and `configs`.

    Returns:
        The files that were written.

    Raises:
        InputError, BackendError: The folder cannot be written to.
    """
    written, _ = write_examples(validate_path("folder", folder))
    return written


def backends(
    *, snapshots: bool = False, config: PathLike | None = None, account: str | None = None, instance: str | None = None
) -> dict[str, Any]:
    """List your IBM devices, their queues and your QPU time left.

    Args:
        snapshots: List the calibration snapshots instead, which needs no account.
        config: The path of a YAML config file, for its `account` and `instance`.
        account: The name of a saved Qiskit account.
        instance: An IBM instance, by name or CRN.

    Returns:
        The JSON document of the command `qhw backends`. Its `backends` is a list with a dict for each device.

    Raises:
        InputError: There is no such account or instance.
        BackendError: IBM could not be reached.
    """
    chosen = load_config(config, {"account": account, "instance": instance})
    catalogue = snapshot_catalogue() if snapshots else device_catalogue(chosen)
    return {"format": 1, **catalogue, "backends": Listing(catalogue["backends"])}

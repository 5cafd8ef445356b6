"""Commands for getting started: examples, an account, and the devices."""

import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from qhw._util.text import counted, percent, quoted
from qhw.cli.options import Json, configured
from qhw.cli.terminal import complain, print_json, show, table, warn
from qhw.config import Config
from qhw.errors import InputError


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write")] = Path()) -> None:
    """Write example games, configs and strategies.

    No file is overwritten.
    """
    from qhw.app.setup import write_examples

    new, old = write_examples(folder)
    kept = f", and left {len(old)} that were there already" if old else ""
    places = f"{folder / 'circuits'}, {folder / 'configs'}, {folder / 'games'} and {folder / 'strategies'}"
    show(f"Wrote {counted(len(new), 'file')} in {places}{kept}.")
    complain(f"Try: qhw run {folder / 'circuits/diagonal.yaml'} --config {folder / 'configs/noisy.yaml'}", style="")


def login(
    context: typer.Context,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Save it under this name, not as the default")
    ] = None,
    instance: Annotated[str | None, typer.Option(metavar="NAME", help="Always use this instance, paid or not")] = None,
) -> None:
    """Save your IBM API key as a Qiskit account.

    The key is read from a hidden prompt or a pipe, and is tried before it is saved.
    """
    if context.args:  # Typer's own refusal would print the key
        raise InputError("login takes no argument, for a key typed there stays in the shell's history; run `qhw login`")
    typed = _read_key()
    from qhw.backends.registry import log_in

    key, instances, set_aside = log_in(typed, account=account, instance=instance)
    name = f"the account {quoted(account)}" if account else "Qiskit's default account"
    show(f"The key works, and is saved as {name} in ~/.qiskit/qiskit-ibm.json.")
    if set_aside:
        show(f"The key that was saved there is now the account {quoted(set_aside)}.")
    show(table(["instance", "plan", "pricing"], ((each.name, each.plan, each.pricing) for each in instances), left=3))
    if os.environ.get("QISKIT_IBM_TOKEN", key) != key and not account:
        warn("QISKIT_IBM_TOKEN is set, and is used before a saved account")


def _read_key() -> str:
    """One line from the prompt or a pipe, or all the lines of a JSON file."""
    try:
        if sys.stdin.isatty():
            return _ascii_only(getpass.getpass("IBM Quantum API key (hidden): "))
        lines = (line for line in map(_ascii_only, sys.stdin) if line)
        first = next(lines, "")
        return first + "".join(lines) if first.startswith("{") else first
    except (EOFError, OSError, UnicodeError):
        return ""


def _ascii_only(line: str) -> str:
    """A key is printable ASCII. This drops byte-order marks, curly quotes, and the zero bytes of UTF-16."""
    return "".join(c for c in line if c.isascii() and c.isprintable()).strip()


@configured("account", "instance")
def backends(
    config: Config,
    snapshots: Annotated[bool, typer.Option("--snapshots", help="List the calibration snapshots, offline")] = False,
    as_json: Json = False,
) -> None:
    """List your IBM devices, their queues and your QPU time left."""
    from qhw.app.setup import device_catalogue, snapshot_catalogue
    from qhw.backends.provider import Quota

    try:
        catalogue = snapshot_catalogue() if snapshots else device_catalogue(config)
    except InputError as error:
        raise InputError(f"{error}\nFor the backends that need no account: qhw backends --snapshots") from None
    if as_json:
        print_json({"format": 1, **catalogue})
        return
    rows = (
        (
            each["name"],
            ", ".join(each["supports"]),
            str(each["qubits"]),
            "" if snapshots else _queue_cell(each["queue"]),
            percent(each["median_readout_error"]),
            each["calibrated"],
        )
        for each in catalogue["backends"]
    )
    headers = ["backend", "supports", "qubits", "" if snapshots else "queue", "readout error", "calibrated"]
    show(table(headers, rows, left=2))
    instance = catalogue["instance"]
    if instance:
        left = Quota(catalogue["qpu_seconds_left"], catalogue["qpu_seconds_left_approximate"])
        quota = "IBM reports no quota" if left.seconds_left is None else f"{left} left"
        show(f"Instance {instance['name']} ({instance['plan']} plan): {quota}")
    show(
        "The readout error is the median qubit's. Teleports and EPR need reset, and feed_forward needs if_else, "
        "unless they are deferred.",
        style="dim",
    )


def _queue_cell(jobs_waiting: int | None) -> str:
    return "offline" if jobs_waiting is None else str(jobs_waiting)

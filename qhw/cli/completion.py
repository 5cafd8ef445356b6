"""The values that the shell offers on Tab. Typer keeps those that start with what has been typed."""

from qhw.errors import QhwError

_MOST_RUNS_OFFERED = 200


def backend_names() -> list[str]:
    """The backends that can be named without asking IBM."""
    from qhw.backends.registry import LEAST_BUSY
    from qhw.devices.snapshots import snapshot_names

    return ["ideal", "classical", LEAST_BUSY, *snapshot_names()]


def run_ids() -> list[str]:
    """The newest runs' ids. Pressing Tab neither creates a store nor reports a damaged one."""
    from qhw._util.paths import home
    from qhw.store.store import Store

    try:
        if not home().is_dir():
            return []
        with Store() as store:
            return ["latest", *(row.run for row in store.runs(most=_MOST_RUNS_OFFERED))]
    except (QhwError, OSError):
        return []

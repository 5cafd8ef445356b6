"""Functions about stored runs."""

from __future__ import annotations

from typing import Any

from qhw.api.arguments import plan_named
from qhw.app.reporting import with_mitigation
from qhw.execution.watcher import Watcher
from qhw.report.results import RunResult
from qhw.report.run_results import run_result
from qhw.store.store import Store


def show(run: str, *, predicted: bool = False, mitigate: bool = False) -> RunResult[Any]:
    """Judge the shots that a stored run has delivered so far. This works offline.

    Args:
        run: A run's id, the start of one, or "latest".
        predicted: Simulate the run's circuits with its calibration, and judge those shots instead.
        mitigate: Undo the readout errors by the published calibration, if the run did not measure them.

    Returns:
        The `RunResult`. A game whose job is not in yet has no shots.

    Raises:
        InputError: No stored run matches, or it has no calibration to predict from.
        BackendError: The store cannot be read.
    """
    with Store() as store:
        return run_result(with_mitigation(plan_named(store, run), mitigate), store, Watcher(), predicted=predicted)


def compare(*runs: str, mitigate: bool = False) -> dict[str, Any]:
    """Compare runs with the exact answer, their calibration's prediction, and each other. This works offline.

    Args:
        *runs: Runs' ids, or the start of each. By default the latest run.
        mitigate: As for `show`.

    Returns:
        A dict of plain values: the JSON document of the command `qhw compare`.

    Raises:
        InputError: No stored run matches, or the runs cannot be compared.
        BackendError: The store cannot be read.
    """
    from qhw.report.comparison import compare_runs

    with Store() as store:
        plans = [with_mitigation(plan_named(store, run), mitigate) for run in runs or ("latest",)]
        return compare_runs(plans, store, Watcher()).to_json()

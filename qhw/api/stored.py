"""Functions about stored runs."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Any

from qhw.api.arguments import (
    PathLike,
    open_runner,
    optional_path,
    plan_named,
    plans_named,
    validate_choice,
    validate_path,
    validate_reference,
    validate_text,
)
from qhw.api.results import RunResult, public_run
from qhw.api.summaries import ComparisonResult, Listing
from qhw.app.stored_runs import list_runs, status_after, status_of_unfinished, validate_target, with_mitigation
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.report.results.judging import run_result
from qhw.store.store import Store
from qhw.store.studies import load_every_run, names_a_study


def runs(
    label: str | None = None,
    *,
    state: str | None = None,
    backend: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
) -> Listing:
    """List the stored runs, the newest first. This works offline.

    Args:
        label: List only the runs whose label contains this.
        state: List only those in this state, such as "done", "queued", "waiting", "failed" or "unfinished".
        backend: List only those on this backend.
        since: List only those of this day or later, such as "2027-01-31". Days are those of UTC.
        until: List only those of this day or earlier.

    Returns:
        A list with a dict for each run: its id as `run`, and its `backend`, `state`, `label` and so on.

    Raises:
        InputError: A filter is invalid.
        BackendError: The store cannot be read.
    """
    label, state, backend = map(validate_text, ("label", "state", "backend"), (label, state, backend))
    with Store() as store:
        return Listing(list_runs(store, label, state=state, backend=backend, since=since, until=until))


def status(run: str = "latest", *, all: bool = False, account: str | None = None) -> dict[str, Any]:
    """Ask for the state and the cost of a run's jobs. This submits nothing.

    Args:
        run: A run's key, its id, the start of that, or "latest".
        all: Ask about every unfinished run instead.
        account: The saved account to ask with. By default it is the run's own.

    Returns:
        The JSON document of the command `qhw status`, with the run's `state` and its `jobs`. With `all`, its
        `runs` are such documents, and for a study's id its `arms` are.

    Raises:
        InputError: No stored run matches.
        BackendError: The provider could not be reached.
    """
    with open_runner(account=account) as runner:
        if all:
            validate_target(None if run == "latest" else run, every=True)
            return status_of_unfinished(runner)
        return status_after(runner.store, validate_reference(run), runner.refresh)


def cancel(run: str, *, account: str | None = None) -> dict[str, Any]:
    """Cancel a run's unfinished jobs. Those that have finished can still be collected.

    Args:
        run: A run's key, its id, the start of that, or "latest".
        account: The saved account to cancel with. By default it is the run's own.

    Returns:
        The run's state afterwards, as `status` gives it.

    Raises:
        InputError: No stored run matches.
        BackendError: The provider could not be reached.
    """
    with open_runner(account=account) as runner:
        return status_after(runner.store, validate_reference(run), runner.cancel)


def show(run: str, *, predicted: bool = False, mitigate: bool = False) -> RunResult[Any]:
    """Judge the shots that a stored run has delivered so far. This works offline.

    Args:
        run: A run's key, its id, the start of that, or "latest".
        predicted: Simulate the run's circuits with its calibration, and judge those shots instead.
        mitigate: Undo the readout errors by the published calibration, if the run did not measure them.

    Returns:
        The `RunResult`. A game whose job is not in yet has no shots.

    Raises:
        InputError: No stored run matches, or it has no calibration to predict from.
        BackendError: The store cannot be read.
    """
    with Store() as store:
        plan = with_mitigation(plan_named(store, run), mitigate)
        return public_run(run_result(plan, store, Watcher(), predicted=predicted))


def compare(*runs: str, label: str | None = None, mitigate: bool = False) -> ComparisonResult:
    """Compare runs with the exact answer, their calibration's prediction, and each other. This works offline.

    Args:
        *runs: Runs' keys, their ids, or the start of each. By default the latest run.
        label: Take the runs whose label contains this, the oldest first.
        mitigate: As for `show`.

    Returns:
        A dict of plain values: the JSON document of the command `qhw compare`. It also has `to_pandas` and `plot`.

    Raises:
        InputError: No stored run matches, or the runs cannot be compared.
        BackendError: The store cannot be read.
    """
    from qhw.report.results.comparison import compare_runs

    with Store() as store:
        plans = plans_named(store, runs, label, mitigate=mitigate)
        return ComparisonResult(compare_runs(plans, store, Watcher()).to_json())


def report(
    *runs: str,
    label: str | None = None,
    out: PathLike | None = None,
    game: str | None = None,
    each_game: PathLike | None = None,
    alone: bool = False,
    plots: PathLike | None = None,
    plot: str | Iterable[str] = (),
    plot_format: str = "png",
    mitigate: bool = False,
) -> Path | None:
    """Write a comparison of runs as one HTML page, a page for each game, or plots. This works offline.

    Args:
        *runs: Runs' keys, their ids, or the start of each. By default the latest run.
        label: Take the runs whose label contains this, the oldest first.
        out: The .html file to write.
        game: The name of the one game to report on. By default all are reported.
        each_game: A folder in which to write a page for each game.
        alone: Leave the run's other games out of the page of one game, which otherwise holds them to repeat the run.
        plots: A folder in which to save the plots.
        plot: The kinds of plot to save, such as "verdicts". By default all are saved.
        plot_format: The format of those plots: "png", "svg" or "pdf".
        mitigate: As for `show`.

    Returns:
        The path of the page `out`, or None if only folders were written.

    Raises:
        InputError: No stored run matches, an argument is invalid, or the runs cannot be compared.
        BackendError: The store cannot be read, or a file cannot be written.
    """
    from qhw.app.reporting import write_report

    page = optional_path("out", out)
    kinds = plot if isinstance(plot, Iterable) and not isinstance(plot, str) else [plot]
    with Store() as store:
        write_report(
            plans_named(store, runs, label, mitigate=mitigate),
            store,
            Watcher(),
            page,
            game=validate_text("game", game),
            each_game=optional_path("each_game", each_game),
            alone=bool(alone),
            plots=optional_path("plots", plots),
            plot_kinds=[str(kind) for kind in kinds],
            plot_format=validate_choice("plot_format", plot_format, ("png", "svg", "pdf")),
        )
    return page


def export(*runs: str, label: str | None = None, out: PathLike, per: str = "game", mitigate: bool = False) -> Path:
    """Write a run as a table, or runs as a .qhw file for a colleague's `import_runs`. This works offline.

    Args:
        *runs: Runs' keys, their ids, or the start of each. By default it is the latest.
        label: Take the runs whose label contains this, the oldest first.
        out: The .csv, .jsonl or .qhw file to write.
        per: What a row is: a "game", "board", "shot" or "repeat", a "state" of `certify`, or a "day" of a timeline.
        mitigate: As for `show`.

    Returns:
        The path of the file.

    Raises:
        InputError: No stored run matches, or an argument is invalid.
        NotFinished: The shots are not in yet.
        BackendError: The store cannot be read, or the file cannot be written.
    """
    from qhw.app.handing_over import export_to

    path = validate_path("out", out)
    with Store() as store:
        plans = plans_named(store, runs, label)
        export_to(path, plans, store, Watcher(), per=per, mitigate=mitigate)
    return path


def import_runs(file: PathLike) -> list[str]:
    """Add the runs in a colleague's `.qhw` file to the store. Importing a file twice adds nothing.

    Args:
        file: The path of a file that the command `qhw export` wrote.

    Returns:
        The runs' ids in this store. A run gets a new id only if another run here has its own.

    Raises:
        InputError: The file is damaged, or passes a limit. Nothing was imported.
        BackendError: The store cannot be written.
    """
    from qhw.app.handing_over import import_bundle

    path = str(validate_path("file", file))
    with Store() as store:
        return [each.run for each in import_bundle(store, path, Watcher())]


def delete(run: str, *, yes: bool = False) -> str:
    """Delete a run or a study, and its shots, for good.

    Args:
        run: A run's or a study's key, its id, the start of that, or "latest".
        yes: Agree to lose it. Nothing is deleted without this.

    Returns:
        The id of what was deleted.

    Raises:
        InputError: No stored run matches, a job of it may still run, or a live game still needs it.
        BackendError: The store cannot be written.
    """
    from qhw.app.handing_over import delete_runs

    def confirm() -> None:
        if yes is not True:
            raise InputError(f"deleting {deleted} cannot be undone; pass yes=True to agree", kind="consent")

    with open_runner() as runner:
        plans = load_every_run(runner.store, validate_reference(run))
        deleted = plans[0].arm.study if names_a_study(runner.store, run) else plans[0].run
        delete_runs(runner, plans, confirm=confirm)
        return deleted

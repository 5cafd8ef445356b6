"""Commands that compare runs with the ideal, and write them out. All work offline."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw._util.text import counted
from qhw.cli.options import Json, OneGame, Run, Runs
from qhw.cli.terminal import print_json, show
from qhw.files.writing import descriptor_of, is_stream


def compare(runs: Runs, game: OneGame = None, as_json: Json = False) -> None:
    """Compare runs with the ideal, the prediction and each other.

    The prediction is a simulation of a run's own circuits, with the calibration that it was planned on.
    """
    from qhw.cli.comparison_view import show_comparison
    from qhw.cli.watching import running
    from qhw.report.comparison import compare_runs

    with running() as runner:
        comparison = compare_runs([runner.store.plan(run) for run in runs], runner.store, runner.watcher, game=game)
    if as_json:
        print_json(comparison.to_json())
    else:
        show_comparison(comparison)


def report(
    runs: Runs,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write")],
    game: OneGame = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Also save every plot in this folder")] = None,
    plot_format: Annotated[
        Literal["png", "svg"], typer.Option(case_sensitive=False, help="The format of the saved plots")
    ] = "png",
) -> None:
    """Write a comparison as one HTML page that works offline."""
    from qhw.cli.watching import running
    from qhw.errors import InputError
    from qhw.report.comparison import compare_runs
    from qhw.report.page import save_plots, write_page

    if out.suffix.lower() not in (".html", ".htm") and not is_stream(out):
        raise InputError(f"--out: {out} must end in .html; for pictures, add --plots DIR")
    with running() as runner:
        comparison = compare_runs([runner.store.plan(run) for run in runs], runner.store, runner.watcher, game=game)
    write_page(comparison, out)
    _confirm(f"Wrote {out}", out)
    if plots:
        _confirm(f"Wrote {counted(save_plots(comparison, plots, plot_format), 'plot')} in {plots}", out)


def export(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .jsonl file; /dev/stdout gets CSV")],
    per: Annotated[Literal["game", "board", "shot"], typer.Option(help="What a row is", case_sensitive=False)] = "game",
) -> None:
    """Write a run as a table, in CSV or JSON Lines."""
    from qhw.cli.watching import running
    from qhw.report.export import export as write_table

    with running() as runner:
        plan = runner.store.plan(run)
        rows = write_table(plan, runner.store, runner.watcher, out, per=per)
        state = runner.ledger(plan).state
        if state != "done":
            runner.watcher.warn(f"not all the shots are in, for the run is {state}; to go on: qhw collect {plan.run}")
    _confirm(f"Wrote {counted(rows, 'row')} to {out}", out)


def _confirm(message: str, out: Path) -> None:
    """With `--out /dev/stdout`, the message must stay out of the data."""
    show(message, errors=descriptor_of(out) == 1)

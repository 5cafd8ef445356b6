"""Commands that compare runs with the ideal, and write them out. All work offline."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw._util.text import counted
from qhw.cli.options import Json, Label, Mitigate, OneGame, Runs
from qhw.cli.terminal import print_json, show
from qhw.files.writing import descriptor_of


def compare(
    runs: Runs = None,
    label: Label = None,
    game: OneGame = None,
    full: Annotated[bool, typer.Option("--full", help="With several runs, also print each one's tables")] = False,
    mitigate: Mitigate = False,
    as_json: Json = False,
) -> None:
    """Compare runs with the ideal, the prediction and each other.

    The prediction is a simulation of a run's own circuits, with the calibration that it was planned on.
    """
    from qhw.app.stored_runs import select_plans
    from qhw.cli.run_view import show_blocks, show_warnings
    from qhw.cli.watching import running
    from qhw.report.results.comparison import compare_runs
    from qhw.report.text.comparisons import comparison_blocks

    with running() as runner:
        plans = select_plans(runner.store, runs or (), label, runner.watcher, mitigate=mitigate)
        comparison = compare_runs(plans, runner.store, runner.watcher, game=game)
    if as_json:
        print_json(comparison.to_json())
    else:
        show_blocks(comparison_blocks(comparison, full=full))
        for run in comparison.runs if full or not comparison.across else ():
            show_warnings(run.result)


def report(
    runs: Runs = None,
    label: Label = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="The page to write")] = None,
    game: OneGame = None,
    each_game: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page for each game in this folder")
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave the run's other games out of a game's page")] = False,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the plots in this folder")] = None,
    plot: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KINDS",
            help="Save only these plots: timeline, runs, batch, rounds, readout, verdicts, moves, board, squares, "
            "chip, circuit or fidelity",
        ),
    ] = None,
    plot_format: Annotated[
        Literal["png", "svg", "pdf"], typer.Option(case_sensitive=False, help="The format of the saved plots")
    ] = "png",
    mitigate: Mitigate = False,
) -> None:
    """Write a comparison as one HTML page that works offline."""
    from qhw.app.reporting import write_report
    from qhw.app.stored_runs import select_plans
    from qhw.cli.watching import running

    with running() as runner:
        plans = select_plans(runner.store, runs or (), label, runner.watcher, mitigate=mitigate)
        saved = write_report(
            plans,
            runner.store,
            runner.watcher,
            out,
            game=game,
            plots=plots,
            plot_format=plot_format,
            plot_kinds=plot or (),
            each_game=each_game,
            alone=alone,
        )
    if out:
        _confirm(f"Wrote {out}", out)
    if each_game:
        _confirm(f"Wrote a page for each game in {each_game}", out)
    if plots and saved:
        _confirm(f"Wrote {counted(saved, 'plot')} in {plots}", out)
    elif plots:
        _confirm("Wrote no plot, for these runs have none of that kind; leave out --plot to save all", out)


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .jsonl or .qhw file; /dev/stdout gets CSV")],
    runs: Runs = None,
    label: Label = None,
    per: Annotated[
        Literal["game", "board", "shot", "repeat", "state", "copy", "figure", "day"],
        typer.Option(
            help="What a row is; certify has states, a probe figures, and a timeline days", case_sensitive=False
        ),
    ] = "game",
    mitigate: Mitigate = False,
) -> None:
    """Write runs as a table, or as a .qhw file for a colleague."""
    from qhw.app.handing_over import export_to
    from qhw.app.stored_runs import select_plans
    from qhw.cli.watching import running

    with running() as runner:
        plans = select_plans(runner.store, runs or (), label, runner.watcher)
        written = export_to(out, plans, runner.store, runner.watcher, per=per, mitigate=mitigate)
    _confirm(f"Wrote {written} to {out}", out)


def _confirm(message: str, out: Path | None) -> None:
    """With `--out /dev/stdout`, the message must stay out of the data."""
    show(message, errors=out is not None and descriptor_of(out) == 1)

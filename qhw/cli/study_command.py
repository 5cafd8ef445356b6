"""The command that runs a study."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qhw.cli.options import Json, RetryFailed, SkipInvalid, Timeout, Yes, with_setting_flags
from qhw.cli.terminal import print_json, show
from qhw.errors import QhwError

if TYPE_CHECKING:
    from qhw.planning.estimate import Estimate
    from qhw.report.results.study import RankedStudy


@with_setting_flags
def study(
    file: Annotated[
        str, typer.Argument(help="A YAML file with games, settings and vary, or a stored study's id", metavar="FILE")
    ],
    settings: dict[str, Any],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.pdf", help="Save the ranking as a figure: .pdf, .png or .svg")
    ] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only say what it would cost; submit nothing")] = False,
    as_json: Json = False,
    yes: Yes = False,
    retry_failed: RetryFailed = False,
    timeout: Timeout = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run games under several settings, and rank the results.

    Every combination of the values under `vary` is an arm, and is stored as a run. A flag overrides the file's
    `settings`. Given again while the study is unfinished, the command resumes it.
    """
    from qhw.app.studies import estimate_study, run_study
    from qhw.cli.watching import running
    from qhw.report.draw.saving import save_figure, validate_plot_path

    if plot:
        validate_plot_path(plot)
    with running(yes=yes, timeout=timeout) as runner, show_partial_study(as_json=as_json):
        if estimate:
            found = estimate_study(runner, file, settings, skip_invalid=skip_invalid, as_flags=True)
            _show_estimate(found, as_json=as_json)
            return
        result = run_study(runner, file, settings, retry_failed=retry_failed, skip_invalid=skip_invalid, as_flags=True)
    show_study(result, as_json=as_json)
    if plot:
        from qhw.report.draw.plots import plot_ranking

        try:
            save_figure(plot_ranking(result._ranking), plot)
        except QhwError as error:
            error.args = (f"{error}\nThe study is stored. To draw it: qhw study {result.study} --plot FILE.pdf",)
            raise
        show(f"Wrote {plot}", errors=as_json)


def show_study(result: "RankedStudy", *, as_json: bool) -> None:
    from qhw.cli.run_view import show_blocks
    from qhw.report.text.rankings import study_blocks

    if as_json:
        print_json(result.to_json())
    else:
        show_blocks(study_blocks(result))


@contextmanager
def show_partial_study(*, as_json: bool) -> Iterator[None]:
    """If the study stops with an error, first rank the arms whose shots have arrived."""
    try:
        yield
    except QhwError as error:
        if error.result and (as_json or error.result.to_json()["games_ranked"]):
            show_study(error.result, as_json=as_json)
        raise


def _show_estimate(estimate: "Estimate", *, as_json: bool) -> None:
    from qhw.cli.watching import TerminalWatcher, estimate_lines

    if as_json:
        print_json(estimate.to_json())
    elif estimate.jobs:
        show(*estimate_lines(estimate))
        if not estimate.hardware:
            show("Simulating is free; this is what the devices would charge.", style="dim")
    else:
        show("The study costs nothing.")
    watcher = TerminalWatcher()
    for warning in estimate.warnings:
        watcher.warn(warning)
    if estimate.refusal:
        watcher.warn(f"on a device it would be refused: {estimate.refusal}")

"""A comparison in the terminal."""

from collections.abc import Iterable

from qhw._util.text import counted
from qhw.cli.run_view import show_warnings
from qhw.cli.terminal import show, table
from qhw.report.results.comparison import Across, Comparison
from qhw.report.results.conclusions import coherence_caveat, run_conclusion
from qhw.report.text.comparisons import (
    TextTable,
    across_tables,
    batch_remarks,
    blame_tables,
    figure_tables,
    games_table,
)
from qhw.report.text.errors import device_tables
from qhw.report.text.phrases import origin_phrase

_MOST_QUBITS = 24


def show_comparison(comparison: Comparison, *, full: bool = False) -> None:
    """Print each run's tables and conclusion, and then those that compare the runs.

    Of several runs, only the ranking and each one's conclusion are printed, unless `full` is set.
    """
    if comparison.across and not full:
        _show_ranking(comparison, comparison.across)
        return
    for run in comparison.runs:
        show(f"Run {run.plan.run}: {origin_phrase(run.result)}", style="bold underline")
        if len(run.games) == 1:
            show(run.games[0].name)
            show_tables(figure_tables(run.games[0]))
        else:
            show(f"{counted(len(run.games), 'game')}; for one in full, add --game NAME")
            show_tables([games_table(run), *figure_tables(run.batch)])
        show_tables([*blame_tables(run), *device_tables(run, most_qubits=_MOST_QUBITS)])
        show("", *batch_remarks(run), style="dim")
        show("", run.sentence, style="bold")
        show_warnings(run.result)
        if comparison.across:
            show("")
    if comparison.across:
        show("The runs side by side", style="bold underline")
        show_tables(across_tables(comparison, comparison.across))
        show("", comparison.across.sentence, style="bold")


def _show_ranking(comparison: Comparison, across: Across) -> None:
    show(f"{counted(len(comparison.runs), 'run')} side by side", style="bold underline")
    show_tables(across_tables(comparison, across, each_game=False))
    show("", "Each run by itself", style="bold")
    for name, run in zip(across.names, comparison.runs, strict=True):
        show(f"{name}: {run_conclusion(run, with_caveat=False)}")
    if caveats := dict.fromkeys(filter(None, map(coherence_caveat, comparison.runs))):
        show(*caveats, style="dim")
    show("For each run's tables and each game's figures, add --full.", style="dim")
    show("", across.sentence, style="bold")


def show_tables(tables: Iterable[TextTable]) -> None:
    for each in tables:
        show("", each.title, style="bold")
        if each.rows:
            show(table(each.headers, each.rows, left=each.left))
        show(*each.remarks, style="dim")

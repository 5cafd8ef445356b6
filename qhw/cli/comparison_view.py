"""A comparison in the terminal."""

from qhw._util.text import counted
from qhw.cli.run_view import show_blocks, show_warnings
from qhw.cli.terminal import show
from qhw.report.results.comparison import Across, Comparison
from qhw.report.results.conclusions import coherence_caveat, run_conclusion
from qhw.report.text.blocks import spaced
from qhw.report.text.comparisons import batch_remarks, figure_tables, games_table
from qhw.report.text.errors import blame_tables, device_tables
from qhw.report.text.phrases import origin_phrase
from qhw.report.text.rankings import across_tables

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
            show_blocks(spaced(figure_tables(run.games[0])))
        else:
            show(f"{counted(len(run.games), 'game')}; for one in full, add --game NAME")
            show_blocks(spaced([games_table(run), *figure_tables(run.batch)]))
        show_blocks(spaced([*blame_tables(run), *device_tables(run, most_qubits=_MOST_QUBITS)]))
        show("", *batch_remarks(run), style="dim")
        show("", run.sentence, style="bold")
        show_warnings(run.result)
        if comparison.across:
            show("")
    if comparison.across:
        show("The runs side by side", style="bold underline")
        show_blocks(spaced(across_tables(comparison.across)))
        show("", comparison.across.sentence, style="bold")


def _show_ranking(comparison: Comparison, across: Across) -> None:
    show(f"{counted(len(comparison.runs), 'run')} side by side", style="bold underline")
    show_blocks(spaced(across_tables(across, each_game=False)))
    show("", "Each run by itself", style="bold")
    for name, run in zip(across.names, comparison.runs, strict=True):
        show(f"{name}: {run_conclusion(run, with_caveat=False)}")
    if caveats := dict.fromkeys(filter(None, map(coherence_caveat, comparison.runs))):
        show(*caveats, style="dim")
    show("For each run's tables and each game's figures, add --full.", style="dim")
    show("", across.sentence, style="bold")

"""A comparison in the terminal."""

from collections.abc import Iterable

from qhw._util.text import counted
from qhw.analysis.comparison import Comparison
from qhw.cli.terminal import show, table
from qhw.report.phrases import origin_phrase
from qhw.report.tables import TextTable, across_tables, batch_remarks, blame_tables, figure_tables, games_table


def show_comparison(comparison: Comparison) -> None:
    for run in comparison.runs:
        single = len(run.games) == 1
        show(f"Run {run.plan.run}: {origin_phrase(run.result)}", style="bold underline")
        show(run.games[0].name if single else f"{counted(len(run.games), 'game')}; for one in full, add --game NAME")
        _show_tables(figure_tables(run.games[0]) if single else [games_table(run), *figure_tables(run.batch)])
        _show_tables(blame_tables(run))
        show("", *batch_remarks(run), style="dim")
        show("", run.sentence, style="bold")
        show(*[""] * bool(comparison.across))
    if comparison.across:
        show("The runs side by side", style="bold underline")
        _show_tables(across_tables(comparison, comparison.across))
        show("", comparison.across.sentence, style="bold")


def _show_tables(tables: Iterable[TextTable]) -> None:
    for each in tables:
        show("", each.title, style="bold")
        show(*[table(each.headers, each.rows, left=each.left)] * bool(each.rows))
        show(*each.remarks, style="dim")

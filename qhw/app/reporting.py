"""Writing a report's pages and plots. Importing this imports SciPy and the templates."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from qhw._util.advice import option
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream
from qhw.planning.plan import Plan
from qhw.report.draw.figures import (
    Plot,
    certificate_plots,
    comparison_plots,
    parse_kinds,
    probe_plots,
    save_plots,
    timeline_plots,
)
from qhw.report.page.pages import (
    write_certificate_page,
    write_certificate_pages,
    write_game_pages,
    write_page,
    write_probe_page,
)
from qhw.report.results.comparison import compare_runs
from qhw.report.results.judging import run_result
from qhw.report.results.probes import JudgedProbe
from qhw.report.results.timelines import timeline_of
from qhw.store.store import Store


def write_report(
    plans: Sequence[Plan],
    store: Store,
    watcher: Watcher,
    out: Path | None,
    *,
    game: str | None,
    plots: Path | None,
    plot_format: str,
    plot_kinds: Sequence[str] = (),
    each_game: Path | None = None,
    alone: bool = False,
) -> int:
    """Write the page to `out`, a page for each game in `each_game`, and the plots in `plots`, for those given.

    `plot_kinds` chooses among the plots, and by default all are saved. With `alone`, the page of one game leaves out
    the others of its run. Returns the number of plots.
    """
    _validate_outputs(out, plots, each_game, chooses_plots=bool(plot_kinds))
    if alone and not (each_game or (out and game)):
        raise InputError(f"{option('alone')} is for pages of one game; add {option('each_game')}, or {option('game')}")
    kinds = parse_kinds(plot_kinds)

    def folder_of(plan: Plan, folder: Path) -> Path:
        return folder / plan.run if len(plans) > 1 else folder

    if all(plan.purpose == "probe" for plan in plans):
        if each_game:
            raise InputError(f"{option('each_game')}: a probe has no games; give {option('out')} for its page")
        probes = [cast(JudgedProbe, run_result(plan, store, watcher, game=game)) for plan in plans]
        timeline = timeline_of(plans, store)
        if out:
            write_probe_page(list(zip(plans, probes, strict=True)), timeline, out)
        chosen: Iterator[Plot] = probe_plots(probes, kinds)
    else:
        comparison = compare_runs(plans, store, watcher, game=game)
        timeline = comparison.timeline
        if out:
            (write_certificate_page if comparison.certified else write_page)(comparison, out, alone=alone)
        if each_game:
            for run in comparison.runs:
                write_game_pages(run, folder_of(run.plan, each_game), alone=alone)
            for plan, result in comparison.certified:
                write_certificate_pages(plan, result, folder_of(plan, each_game), alone=alone)
        chosen = chain(comparison_plots(comparison, kinds), certificate_plots(comparison.certified, kinds))
    return save_plots(chain(timeline_plots(timeline, kinds), chosen), plots, plot_format) if plots else 0


def _validate_outputs(out: Path | None, plots: Path | None, each_game: Path | None, *, chooses_plots: bool) -> None:
    if not (out or plots or each_game):
        raise InputError(f"there is nothing to write; give {option('out')}, {option('each_game')} or {option('plots')}")
    if out and out.suffix.lower() not in (".html", ".htm") and not is_stream(out):
        raise InputError(f"{option('out')}: {out} must end in .html; for pictures, add {option('plots')}")
    if chooses_plots and not plots:
        raise InputError(f"{option('plot')} chooses the plots to save, so it needs a folder; add {option('plots')}")

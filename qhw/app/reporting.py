"""Writing the report of some runs, whichever kind they are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qhw._util.advice import option
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.writing import is_stream
from qhw.planning.plan import Plan
from qhw.report.run_results import run_result
from qhw.store.store import Store


def with_mitigation(plan: Plan, wanted: bool) -> Plan:
    """The plan as it is analysed. A run without readout circuits is then mitigated from its published calibration."""
    if not wanted:
        return plan
    if plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to mitigate it with")
    return replace(plan, config=plan.config.model_copy(update={"mitigate": True}))


def write_report(
    plans: Sequence[Plan],
    store: Store,
    watcher: Watcher,
    out: Path,
    *,
    game: str | None,
    plots: Path | None,
    plot_format: str,
) -> int:
    """Write the page, and the plots if a folder is given. Returns the number of plots."""
    from qhw.report.certificate_page import write_certificate_page
    from qhw.report.comparison import compare_runs
    from qhw.report.page import save_plots, write_page

    if out.suffix.lower() not in (".html", ".htm") and not is_stream(out):
        raise InputError(f"{option('out')}: {out} must end in .html; for pictures, add {option('plots')}")
    if all(plan.purpose == "certify" for plan in plans):
        write_certificate_page([(plan, run_result(plan, store, watcher, game=game)) for plan in plans], out)
        return 0
    comparison = compare_runs(plans, store, watcher, game=game)
    write_page(comparison, out)
    return save_plots(comparison, plots, plot_format) if plots else 0

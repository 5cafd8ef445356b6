"""Exporting runs in the form that the file's suffix asks for."""

from collections.abc import Sequence
from pathlib import Path

from qhw._util.text import counted
from qhw.app.handing_over import BUNDLE_SUFFIX, export_runs
from qhw.app.reporting import with_mitigation
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan
from qhw.report.results.export import export
from qhw.store.store import Store


def export_to(out: Path, plans: Sequence[Plan], store: Store, watcher: Watcher, *, per: str, mitigate: bool) -> str:
    """Write runs as a .qhw file, or as one table. Returns what was written, such as "12 rows"."""
    if out.suffix.lower() == BUNDLE_SUFFIX:
        return counted(export_runs(store, plans, out, watcher), "run")
    distinct = {plan.run: with_mitigation(plan, mitigate) for plan in plans}
    return counted(export(list(distinct.values()), store, watcher, out, per=per), "row")

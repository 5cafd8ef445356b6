"""Trying a stranger's bundle in a child process and a scratch store, before any of it enters the user's.

A plan holds what only its game's rules can read, so no schema can show that it is safe. Instead each run is judged,
compared, drawn and exported once. These steps are seeded, so what passes here passes later; and a file that makes them
crash, stall or fill the memory takes down only the child.
"""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

from qhw import limits
from qhw._util.isolation import Crashed, IsolatedProcess, TooSlow, send_progress
from qhw._util.text import printable
from qhw._util.timeouts import scaled
from qhw.errors import InputError, NotFinished, QhwError
from qhw.execution.watcher import Watcher
from qhw.store.bundle_checks import validate_run
from qhw.store.bundles import put_in, read_bundle
from qhw.store.ledger import Ledger
from qhw.store.store import Store


def rehearse(data: bytes, watcher: Watcher) -> None:
    """Return only if every run in the bundle can be used. Otherwise raise InputError, saying why not."""
    patience = max(scaled(limits.BUNDLE_STEP_SECONDS), limits.BUNDLE_STEP_SECONDS)
    with tempfile.TemporaryDirectory(prefix="qhw-", ignore_cleanup_errors=True) as scratch:
        # Each thread reserves memory, which would count against the child's limit.
        environment = {"QHW_HOME": scratch, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        child = IsolatedProcess(environment=environment, memory_bytes=limits.BUNDLE_MEMORY_BYTES, silent=True)
        try:
            with closing(child):
                arguments = data, Path(scratch), _ChildWatcher()
                fault = child.call(find_fault, *arguments, seconds=patience, progress=watcher.progress)
        except TooSlow:
            fault = f"one step of reading it took more than the limit of {patience:g} s"
        except Crashed:
            fault = "reading it crashed the process that tried it"
    if fault:
        raise InputError(printable(fault[:300]))


def find_fault(data: bytes, folder: Path, watcher: Watcher) -> str | None:
    """Import the bundle into the store under QHW_HOME, and use each run. Scratch files go in `folder`."""
    from qhw.app.reporting import write_report
    from qhw.report.results.export import export
    from qhw.report.results.judging import run_result

    place = ""
    try:
        with Store() as store:
            for number, run in enumerate(read_bundle(data), 1):
                place = f"run {number} in it cannot be used: "
                validate_run(run)
                plan = store.plan(put_in(store, run)[0])
                ledger = Ledger.of(store, plan)
                if ledger.is_unfinished:
                    raise InputError("it is not finished")
                if plan.jobs and not ledger.in_state("collected"):  # its jobs failed
                    run_result(plan, store, watcher, predicted=plan.purpose != "probe")
                else:
                    write_report([plan], store, watcher, folder / "page.html", game=None, plots=None, plot_format="svg")
                with suppress(NotFinished):  # a failed probe has no rows
                    export([plan], store, watcher, folder / "games.csv", per="game")
                place = ""
    except QhwError as error:
        return f"{place}{error}"
    except MemoryError:
        return f"{place}reading it needs more than the limit of {limits.BUNDLE_MEMORY_BYTES // 2**30} GiB of memory"
    except Exception as error:
        return f"{place}its parts do not fit together ({type(error).__name__}: {error})"
    return None


class _ChildWatcher(Watcher):
    def progress(self, doing: str, done: int, total: int) -> None:
        send_progress("checking the file", done, total)

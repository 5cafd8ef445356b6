"""Trying a stranger's bundle in a child process and a scratch store, before any of it enters the user's.

A plan holds what only its game's rules can read, so no schema can show that it is safe. Instead each run is judged,
compared, drawn and exported once. These steps are seeded, so what passes here passes later; and a file that makes them
crash, stall or fill the memory takes down only the child.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from qhw import limits
from qhw._util.text import printable
from qhw._util.timeouts import scaled
from qhw.errors import InputError, QhwError
from qhw.execution.watcher import Watcher
from qhw.store.bundle_checks import validate_run
from qhw.store.bundles import put_in, read_bundle
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_BUNDLE, _LOG, _VERDICT = "bundle.qhw", "progress", "verdict.json"
_POLL_SECONDS = 0.05


def rehearse(data: bytes, watcher: Watcher) -> None:
    """Return only if every run in the bundle can be used. Otherwise raise InputError, saying why not."""
    with tempfile.TemporaryDirectory(prefix="qhw-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / _BUNDLE).write_bytes(data)
        (folder / _LOG).touch()
        environment = os.environ | {
            "QHW_HOME": scratch,
            "PYTHONPATH": os.pathsep.join(os.path.realpath(entry) for entry in sys.path),
            # Each thread reserves memory, which would count against the child's limit.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        silent = subprocess.DEVNULL
        child = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=folder,
            env=environment,
            stdin=silent,
            stdout=silent,
            stderr=silent,
            start_new_session=True,
        )
        try:
            _wait_for(child, folder / _LOG, watcher)
        finally:
            _stop(child)
        if not (folder / _VERDICT).exists():
            raise InputError("reading it crashed the process that tried it")
        if fault := json.loads((folder / _VERDICT).read_text()):
            raise InputError(printable(fault[:300]))


def _wait_for(child: "subprocess.Popen[bytes]", log: Path, watcher: Watcher) -> None:
    patience, last_sign = max(scaled(limits.BUNDLE_STEP_SECONDS), limits.BUNDLE_STEP_SECONDS), time.monotonic()
    with log.open() as lines:
        while child.poll() is None:
            time.sleep(_POLL_SECONDS)
            for line in lines.readlines():
                last_sign = time.monotonic()
                with suppress(ValueError):  # the line may be half written
                    watcher.progress(*json.loads(line))
            if time.monotonic() - last_sign > patience:
                raise InputError(f"one step of reading it took more than the limit of {patience:g} s")


def _stop(child: "subprocess.Popen[bytes]") -> None:
    """Kill the child, and any workers that it has forked."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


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
                ledger = Ledger(store, plan.run, jobs=len(plan.jobs))
                if ledger.awaited(collecting=True):
                    raise InputError("it is not finished")
                if plan.jobs and not ledger.in_state("collected"):  # a study's arm whose job failed
                    run_result(plan, store, watcher, predicted=True)
                else:
                    write_report([plan], store, watcher, folder / "page.html", game=None, plots=None, plot_format="svg")
                export([plan], store, watcher, folder / "games.csv", per="game")
                place = ""
    except QhwError as error:
        return f"{place}{error}"
    except MemoryError:
        return f"{place}reading it needs more than the limit of {limits.BUNDLE_MEMORY_BYTES // 2**30} GiB of memory"
    except Exception as error:
        return f"{place}its parts do not fit together ({type(error).__name__}: {error})"
    return None


class _LoggingWatcher(Watcher):
    def progress(self, doing: str, done: int, total: int) -> None:
        with Path(_LOG).open("a") as log:
            print(json.dumps(["checking the file", done, total]), file=log)


def _main() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (limits.BUNDLE_MEMORY_BYTES, limits.BUNDLE_MEMORY_BYTES))
    fault = find_fault(Path(_BUNDLE).read_bytes(), Path(), _LoggingWatcher())
    Path(_VERDICT).write_text(json.dumps(fault))


if __name__ == "__main__":
    _main()

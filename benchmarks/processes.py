"""Timing a whole qhw command, and weighing it with all its workers."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the resident memory of all its processes, with shared pages counted in each


def command_cost(*arguments: object, home: Path) -> Cost:
    command = [sys.executable, "-m", "qhw", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=os.environ | {"QHW_HOME": str(home)}, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with code {process.returncode}")
    return Cost(time.perf_counter() - start, peak / 1e6)

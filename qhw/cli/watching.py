"""Showing a run's progress, and asking before QPU time is spent."""

from collections.abc import Iterator
from contextlib import contextmanager

from qhw._util.text import counted, percent
from qhw.cli.terminal import agrees, complain, progress_bar, require_keyboard, show, warn
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.planning.estimate import Estimate
from qhw.store.store import Store


class TerminalWatcher(Watcher):
    """Reports on standard error, and asks the user before QPU time is spent."""

    def tell(self, message: str) -> None:
        complain(message, style="")

    def warn(self, message: str) -> None:
        warn(message)

    def progress(self, doing: str, done: int, total: int) -> None:
        progress_bar().update(doing, done, total)

    def approve(self, estimate: Estimate) -> None:
        show(*estimate_lines(estimate), errors=True)
        for warning in estimate.warnings:
            self.warn(warning)
        if self.yes:
            return
        require_keyboard("this spends QPU time")
        if not agrees("Spend it?"):
            raise InputError("nothing was submitted", kind="consent")


@contextmanager
def running(*, yes: bool = False, timeout: float | None = None, account: str | None = None) -> Iterator[Runner]:
    """Open the store, and give a runner that reports to the terminal."""
    with Store() as store:
        yield Runner(store, TerminalWatcher(yes=yes), timeout=timeout, account=account)


def kept_lines(estimate: Estimate) -> list[str]:
    return [f"Kept      {kept}, after post-selection"] if (kept := estimate.kept_phrase()) else []


def estimate_lines(estimate: Estimate) -> list[str]:
    """An estimate as the user sees it before agreeing to a run."""
    jobs, shots = counted(estimate.jobs, "job"), counted(estimate.shots, "shot")
    if estimate.circuits:
        each = "a game" if estimate.fault_chances else "each"
        work = f"{jobs}, {counted(estimate.circuits, 'circuit')}, {shots} {each}: about"
    elif estimate.jobs:
        work = f"up to {jobs} of about {shots}: up to"
    else:
        work = "no job:"
    lines = [f"Estimate  {work} {estimate.qpu_seconds:g} s of QPU time on {estimate.backend}"]
    if (part := estimate.first_part) and part["jobs"] < estimate.jobs:
        now = f"{counted(int(part['jobs']), 'job')} with {counted(int(part['games']), 'game')}"
        lines.append(f"Now       {now}: about {part['qpu_seconds']:g} s. The rest waits for `qhw collect --spend`")
    if estimate.fault_chances:
        what = "a gate, a measurement or a precessing qubit" if estimate.decoupling else "a gate or a measurement"
        lines.append(f"Error     {what} errs in about {percent(estimate.expected_error)} of the shots")
    lines += kept_lines(estimate)
    if advice := estimate.decoupling_advice:
        lines.append(f"Waits     {advice}")
    if estimate.probe:
        suspects = counted(len(estimate.suspects), "suspect qubit")
        lines.append(f"Probe     placed and estimated with what run {estimate.probe} measured; it found {suspects}")
    instance = estimate.instance
    if instance:
        left = estimate.quota
        quota = "" if left.seconds_left is None else f", {left} left"
        lines.append(f"Instance  {instance['name']} ({instance['plan']} plan, {instance['pricing']}{quota})")
        if estimate.queue is not None:
            queue = f"{counted(estimate.queue, 'job')} waiting"
        elif estimate.backend == "least_busy":
            queue = "known once a device is chosen"
        else:
            queue = "the device takes no jobs now"
        lines.append(f"Queue     {queue}")
    return lines

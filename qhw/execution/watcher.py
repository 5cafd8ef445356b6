"""What a run says to its user: its progress, the question before it spends, and why it is not finished."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from qhw._util.advice import Call, Placeholder, way_out
from qhw._util.text import counted, one_of
from qhw.backends.qiskit_backend.handles import is_qiskit_backend
from qhw.errors import BackendError, InputError, NotFinished, QhwError
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.planning.refusals import advice_on
from qhw.probing.checks import refusals
from qhw.store.ledger import STOPPED, JobRecord, Ledger

_LOG = logging.getLogger("qhw")
_STOPS = {"failed": "failed", "cancelled": "was cancelled", "unknown": "cannot be followed, and may still run"}


class Watcher:
    """Logs messages and cannot ask, as suits a Python caller. The command line has a subclass that prints."""

    def __init__(self, *, yes: bool = False) -> None:
        self.yes = yes is True  # "no" must not count as consent to spend

    def tell(self, message: str) -> None:
        _LOG.info("%s", message)

    def warn(self, message: str) -> None:
        _LOG.warning("%s", message)

    def progress(self, doing: str, done: int, total: int) -> None:
        """A stage is over when `done` reaches `total`."""

    def approve(self, estimate: Estimate) -> None:
        """Return only if the user agrees to spend the time."""
        if self.yes:
            return
        if is_qiskit_backend(estimate.backend):
            cost = f"send {counted(estimate.jobs, 'job')} to {estimate.backend}, and qhw cannot tell what that costs"
        else:
            cost = f"spend about {estimate.qpu_seconds:g} s of QPU time on {estimate.backend}"
        raise InputError(f"this would {cost}; pass yes=True to agree", kind="consent")


def resume_line(command: Call, *, stored: str = "run") -> str:
    """The last line of a message about work that can be resumed."""
    return f"The {stored} is stored. To resume: {command}"


@contextmanager
def resumable(command: Call, *, has_jobs: bool, stored: str = "run") -> Iterator[None]:
    """Add the command that resumes the work to any error or interruption within the block."""
    resume = resume_line(command, stored=stored)
    try:
        yield
    except KeyboardInterrupt:
        going_on = "; jobs already sent go on running" if has_jobs else ""
        raise NotFinished(f"interrupted{going_on}\n{resume}", kind="interrupted") from None
    except QhwError as error:
        error.args = (f"{error}\n{resume}",)
        raise


def raise_unless_finished(plan: Plan, ledger: Ledger, *, collecting: bool, command: Call) -> None:
    """Raise NotFinished if any job is under way, BackendError if any has stopped, or NotFinished if any waits."""
    if ledger.awaited(collecting=collecting):
        states = Counter(job.state for job in ledger.jobs)
        how = f"is still {ledger.state}" if plan.provider else "is not simulated in full"
        message = f"run {plan.run} {how} after the timeout"
        if len(states) > 1:
            message += f"; of its jobs, {one_of((f'{count} {state}' for state, count in states.items()), 'and')}"
        raise NotFinished(f"{message}\n{resume_line(command)}")
    rest = [describe_rest(plan)] if ledger.in_state("waiting") else []
    if plan.purpose == "probe" and len(ledger.in_state(*STOPPED)) == len(refusals(ledger)) < len(ledger.jobs):
        return  # that a device refuses an instruction is one of a probe's answers
    if lines := describe_stops(plan, ledger):
        if ledger.in_state("unknown"):
            lines.append(f"To ask again later, at no cost: {command}")
        if ledger.in_state("failed"):
            lines += bug_report_lines(plan)
        lines.append(f"To send again only what failed: {command.with_options(retry_failed=True)}")
        raise BackendError("\n".join([*lines, *rest]), kind="job")
    if rest and collecting:
        raise NotFinished(rest[0], kind="waiting")


def describe_rest(plan: Plan) -> str:
    """What waits of a run that is paid for in instalments, and how to send the next."""
    jobs = plan.jobs[plan.released :]
    games = len(plan.games_in(jobs))
    rest = f"{games:,} of {counted(len(plan.programs), 'game')}, about {sum(job.seconds for job in jobs):g} s"
    return f"Still to send: {rest}. For the next part: {Call('collect', plan.run, spend=Placeholder('SECONDS'))}"


def bug_report_lines(plan: Plan) -> list[str]:
    """The bank's runs are never exported, and a study's carrier is hidden. A page's visitor has no commands."""
    advice = way_out(f"For a bug report: {Call('export', plan.run, out='failed.qhw')}").removeprefix("; ")
    return [advice] if advice and plan.purpose != "bank" and not plan.carries else []


def describe_stops(plan: Plan, ledger: Ledger) -> list[str]:
    """A line for each job that has stopped without a result."""
    return [
        _describe_stop(job, of=len(ledger.jobs)) + advice_on(plan, plan.jobs[job.number], job.objection)
        for job in ledger.in_state(*STOPPED)
    ]


def _describe_stop(job: JobRecord, *, of: int) -> str:
    if remote := job.current:
        known_id = "" if remote.id == remote.tag else f" ({remote.id})"
        line = f"job {job.number + 1} of {of}{known_id} {_STOPS[job.state]}"
        return f"{line}: {remote.reason}" if remote.reason else line
    return f"job {job.number + 1} of {of} {_STOPS[job.state]} before it was sent"

"""Saying why a run is not finished, and what takes it further."""

from collections import Counter

from qhw._util.advice import Call
from qhw._util.text import one_of
from qhw.errors import BackendError, NotFinished
from qhw.planning.plan import Plan
from qhw.store.ledger import STOPPED, JobRecord, Ledger

_STOPS = {"failed": "failed", "cancelled": "was cancelled", "unknown": "cannot be followed, and may still run"}


def resume_line(command: Call, *, stored: str = "run") -> str:
    """The last line of a message about work that can be resumed."""
    return f"The {stored} is stored. To resume: {command}"


def raise_unless_finished(plan: Plan, ledger: Ledger, *, collecting: bool, command: Call) -> None:
    """Raise NotFinished if any job is still under way, or else BackendError if any has stopped without a result."""
    if ledger.awaited(collecting=collecting):
        states = Counter(job.state for job in ledger.jobs)
        how = f"is still {ledger.state}" if plan.provider else "is not simulated in full"
        message = f"run {plan.run} {how} after the timeout"
        if len(states) > 1:
            message += f"; of its jobs, {one_of((f'{count} {state}' for state, count in states.items()), 'and')}"
        raise NotFinished(f"{message}\n{resume_line(command)}")
    if lines := describe_stops(ledger):
        if ledger.in_state("unknown"):
            lines.append(f"To ask again later, at no cost: {command}")
        lines.append(f"To send again only what failed: {command.with_options(retry_failed=True)}")
        raise BackendError("\n".join(lines))


def describe_stops(ledger: Ledger) -> list[str]:
    """A line for each job that has stopped without a result."""
    return [_describe_stop(job, of=len(ledger.jobs)) for job in ledger.in_state(*STOPPED)]


def _describe_stop(job: JobRecord, *, of: int) -> str:
    if remote := job.current:
        known_id = "" if remote.id == remote.tag else f" ({remote.id})"
        line = f"job {job.number + 1} of {of}{known_id} {_STOPS[job.state]}"
        return f"{line}: {remote.reason}" if remote.reason else line
    return f"job {job.number + 1} of {of} {_STOPS[job.state]} before it was sent"

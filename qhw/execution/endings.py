"""Saying why a run is not finished, and what takes it further."""

from collections import Counter

from qhw._util.advice import Call
from qhw._util.text import one_of
from qhw.errors import BackendError, NotFinished
from qhw.planning.plan import Plan
from qhw.store.ledger import STOPPED, JobRecord, Ledger

_STOPS = {"failed": "failed", "cancelled": "was cancelled", "unknown": "cannot be followed, and may still run"}


def resume_line(command: Call, *, stored: str = "run") -> str:
    return f"The {stored} is stored. To resume: {command}"


def raise_unless_finished(plan: Plan, ledger: Ledger, *, collecting: bool, command: Call) -> None:
    if ledger.awaited(collecting=collecting):
        states = Counter(job.state for job in ledger.jobs)
        how = f"is still {ledger.state}" if plan.origin == "hardware" else "is not simulated in full"
        counts = f"; of its jobs, {one_of((f'{n} {state}' for state, n in states.items()), 'and')}" * (len(states) > 1)
        raise NotFinished(f"run {plan.run} {how} after the timeout{counts}\n{resume_line(command)}")
    if stopped := ledger.in_state(*STOPPED):
        lines = [_what_stopped(job, of=len(plan.jobs)) for job in stopped]
        lines += [f"To ask again later, at no cost: {command}"] * bool(ledger.in_state("unknown"))
        raise BackendError(
            "\n".join([*lines, f"To send again only what failed: {command.with_options(retry_failed=True)}"])
        )


def _what_stopped(job: JobRecord, *, of: int) -> str:
    if remote := job.current:
        return f"job {job.number + 1} of {of} ({remote.id}) {_STOPS[job.state]}" + (
            remote.reason and f": {remote.reason}"
        )
    return f"job {job.number + 1} of {of} {_STOPS[job.state]} before it was sent"

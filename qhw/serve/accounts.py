"""What a room has been billed, and for which tables.

No sum is stored. The room notes whom each job was sent for, and every figure is worked out from the provider's bills,
so the tables' charges add up to those whatever has failed or crashed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import ceil
from typing import NamedTuple

from qhw._util.advice import option
from qhw.serve.problems import Blocked, Problem
from qhw.serve.room import HOST, Budget, game_runs
from qhw.store.ledger import STOPPED, Attempt, JobRecord, Ledger
from qhw.store.series import Series
from qhw.store.store import Store

PLAYERS_RUNS = "whole games"
"""A share beside the tables'. Anybody can make a table, so without it such runs could take the whole budget."""
_OVER_SHARE = "The next job would take this table past its share of the QPU time. The host can let it go on."
_PLAYERS_OVER_SHARE = "The players have used the QPU time for running whole games. The host can run them as one batch."

Payers = dict[str, list[str]]
"""Those of one run: by the tag of an attempt to send a job, and by the job's number for the attempts to come."""


class Bill(NamedTuple):
    """That of one job, which its `tables` pay in equal parts."""

    run: str
    tables: Collection[str]
    seconds: float
    estimate: float = 0  # this and the job's time limit count only until it has been billed
    limit: float = 0


class Accounts:
    """A room's QPU time as it stands now."""

    def __init__(self, store: Store, series: Series, budget: Budget) -> None:
        self.budget, self._series = budget, series
        self._bills = [bill for run in series.runs for bill in _bills(store, run, series.state["payers"].get(run, {}))]
        self.spent = sum(bill.seconds for bill in self._bills)
        self.held = sum(bill.limit for bill in self._bills)  # so that jobs which are out together cannot overspend
        self.free = max(budget.seconds - self.spent - self.held, 0)

    def charges(self) -> dict[str, float]:
        """By table. The jobs that an earlier release sent, and that served nobody, stand under the host."""
        charges: dict[str, float] = defaultdict(float)
        for bill in self._bills:
            for table in bill.tables or [HOST]:
                charges[table] += bill.seconds / max(len(bill.tables), 1)
        return charges

    def require(self, seconds: float) -> None:
        """Raise Blocked unless the budget has room for jobs with time limits of so many seconds."""
        if seconds <= self.free:
            return
        budget, needed = self.budget, ceil(self.spent + self.held + seconds)
        message = f"the next job needs {seconds:g} s with its slack, and the budget has {self.free:.4g} s free"
        advice = [_advise_raising("budget", needed, budget)]
        if self.spent + seconds <= budget.seconds:
            advice.insert(0, f"The jobs that are out hold {self.held:g} s, and free what they do not use.")
        raise Blocked(Problem.new("budget", message, " ".join(advice), seconds=needed))

    def require_shares(self, parts: Mapping[str, float]) -> None:
        """Raise Blocked if so many more seconds would take a table, or PLAYERS_RUNS, past its share."""
        owners, taken = {each.run: each.owner for each in game_runs(self._series)}, defaultdict(float, parts)
        for bill in (bill for bill in self._bills if owners.get(bill.run) != HOST):
            for table in bill.tables:
                taken[table] += (bill.seconds + bill.estimate) / len(bill.tables)
            if bill.run in owners:
                taken[PLAYERS_RUNS] += bill.seconds + bill.estimate
        if over := tuple(each for each in parts if round(taken[each], 6) > self.budget.share):
            needed, is_players = ceil(max(taken[each] for each in over)), PLAYERS_RUNS in over
            whose = "the players' own runs past their" if is_players else "a table past its"
            message = f"the next job would take {whose} share of {self.budget.share:.3g} s"
            problem = Problem.new("share", message, _advise_raising("share", needed, self.budget), seconds=needed)
            raise Blocked(problem._replace(public=_PLAYERS_OVER_SHARE if is_players else _OVER_SHARE), over)


def note_payers(payers: Payers, job: JobRecord, tables: Collection[str]) -> None:
    """Charge a job to these tables, before it is sent. An attempt that has ended stays with those that it was for."""
    for attempt in job.attempts:
        is_current = attempt is job.attempts[-1] and job.state not in ("unsent", *STOPPED)
        earlier = payers_of(payers, attempt)
        payers[attempt.tag] = sorted({*earlier, *tables}) if is_current or not earlier else earlier
    payers[str(job.number)] = sorted(tables)


def payers_of(payers: Payers, attempt: Attempt) -> list[str]:
    return payers.get(attempt.tag) or payers.get(str(attempt.job), [])


def _bills(store: Store, run: str, payers: Payers) -> Iterator[Bill]:
    row = store.row(run)
    if row.origin != "hardware":
        return
    if store.is_deleted(run):
        yield Bill(run, {table for tables in payers.values() for table in tables}, store.receipt(run))
        return
    ledger = Ledger(store, run, jobs=row.jobs)

    def unbilled(attempt: Attempt) -> Bill:
        planned = store.plan(run).jobs[attempt.job]
        return Bill(run, payers_of(payers, attempt), 0, planned.seconds, attempt.max_seconds or planned.max_seconds)

    yield from (unbilled(job.attempts[-1]) for job in ledger.in_state("unconfirmed"))
    for remote in ledger.remotes:
        attempt = ledger.attempts[remote.tag]
        if remote.is_billed:
            yield Bill(run, payers_of(payers, attempt), remote.seconds or 0)
        elif remote.bill != "missing" or remote.status == "unknown":
            yield unbilled(attempt)
        elif remote.status == "done" or remote.ran_too_long:  # no figure will come, so the estimate stands
            yield Bill(run, payers_of(payers, attempt), unbilled(attempt).estimate)


def _advise_raising(what: str, needed: float, budget: Budget) -> str:
    if needed <= budget.most:
        return f"Raise the {what} to {needed:g} s or more."
    return (
        f"The server was started to allow {budget.most:g} s at most. To go on, start it again with "
        f"{option('max_qpu_seconds', needed)} or more."
    )

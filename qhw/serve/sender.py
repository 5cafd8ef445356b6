"""Sending a room's jobs and following them. Nothing here waits in a queue, so no job holds up another."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from qhw._util.timeouts import Deadline, scaled
from qhw.backends.provider import RequestFailed
from qhw.errors import InputError, NotFinished, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from qhw.live.needs import Need
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.serve.accounts import payers_of
from qhw.serve.problems import Blocked, Problem
from qhw.serve.room import HOST, GameRun, Room
from qhw.serve.spending import RoomSpending, StillOut
from qhw.store.ledger import LIVE, STOPPED, Ledger
from qhw.store.series import find_decided
from qhw.store.store import Store

_SECONDS_BETWEEN_QUEUE_CHECKS = 15


class QueuedJob(NamedTuple):
    """A job that is out."""

    id: str
    status: str  # queued, running or unknown
    place: int | None  # about where it stands in the device's queue: 0 once it runs, and None if that is unknown


class OpenRun(NamedTuple):
    """A run that has not brought all its shots."""

    purpose: str  # moves, bank, game or batch
    backend: str
    tables: frozenset[str]  # those that it was sent for
    jobs: tuple[QueuedJob, ...]
    attempts: int
    problem: Problem | None
    lost: frozenset[str]  # once it has stopped, the tables whose games it will not run
    has_shots: bool

    @property
    def is_out(self) -> bool:
        """Whether it is in the queue, and can be followed there."""
        return bool(self.jobs) and not self.problem

    @property
    def has_failed(self) -> bool:
        return self.problem is not None and self.problem.cause == "job"


class JobSender(Watcher):
    """Makes all of a room's requests to the provider. Call it from one thread at a time."""

    def __init__(self, room: Room) -> None:
        super().__init__(yes=True)  # the host has agreed to the budget, and `RoomSpending` keeps to it
        self.room, self.closing = room, False
        self.resends: dict[str, int] = {}  # the failed runs that the host has asked for, with their attempts by then
        self.runner = Runner(Store(), self)  # it keeps its connection to the provider
        self._troubles: dict[str, Problem] = {}  # by run, from the last request about it
        self._fills: set[str] = set()  # other processes' runs for the bank, which tables have waited for
        self._places: dict[str, int] = {}  # by job
        self._queue_checked: dict[str, float] = {}  # by run

    def decide(self, needs: Mapping[str, Need], waiting: list[Need]) -> dict[str, str | Problem]:
        """Decide the tables' needs, which are some of all that are `waiting`.

        For each table that has no decision yet, return the run that it waits for, or else what stops it.
        """
        answers: dict[str, str | Problem] = {}
        while rest := {table: need for table, need in needs.items() if table not in answers}:
            with self.spending() as spending:
                spending.needs = rest
                try:
                    spending.decider.retire_dead_runs(waiting)
                    spending.decider.decide(list(rest.values()))
                    break
                except StillOut as out:
                    plan = out.plan
                    tables = [table for job in plan.jobs for table in spending.tables_of(plan, job)]
                    self._fills |= {plan.run} - {*spending.series.runs}
                    if self._advance(spending, plan, send=spending.decider.is_on_own_backend(plan)).state != "done":
                        answers |= dict.fromkeys(tables or rest, plan.run)
                except (QhwError, Illegal) as error:
                    if self.closing:
                        raise
                    answers |= self._blame(error, spending)
        with Store() as store:
            decided = find_decided(store, [need.id for need in needs.values()])
        return {table: answer for table, answer in answers.items() if needs[table].id not in decided}

    def start_games(self, whole: GameRun, plan: Plan, estimate: Estimate) -> None:
        """Store the run, which gives `whole` its id, and send it if it is for a device."""
        with self.spending() as spending:
            plan = spending.start_games(whole, plan, estimate)
            whole.run = plan.run
            if plan.provider:
                self._advance(spending, plan, send=True)

    def follow(self) -> None:
        """Ask once after every job that is out or not billed, whether or not a table still waits for it."""
        with self.spending() as spending:
            for plan, ledger in self._open_runs(spending):
                is_due = bool(spending.game_run(plan)) and spending.decider.is_on_own_backend(plan)
                if is_due or _needs_asking(ledger):
                    self._advance(spending, plan, send=is_due, ask=_needs_asking(ledger))

    def survey(self) -> dict[str, OpenRun]:
        """Describe the open runs from the store alone."""
        with self.spending() as spending:
            unfinished = (each for each in self._open_runs(spending) if each[1].state != "done")
            return {plan.run: self._describe(spending, plan, ledger) for plan, ledger in unfinished}

    @contextmanager
    def spending(self) -> Iterator[RoomSpending]:
        with Store() as self.runner.store:
            yield RoomSpending(self.room, self.runner)

    def progress(self, doing: str, done: int, total: int) -> None:
        if self.closing:
            raise NotFinished("the server is stopping")

    def _open_runs(self, spending: RoomSpending) -> Iterator[tuple[Plan, Ledger]]:
        store = self.runner.store
        for run in (*spending.series.runs, *self._fills):
            if not store.is_deleted(run) and (row := store.row(run)).origin == "hardware":
                ledger = Ledger(store, run, jobs=row.jobs)
                if ledger.state != "done" or _needs_asking(ledger):
                    yield store.plan(run), ledger

    def _advance(self, spending: RoomSpending, plan: Plan, *, send: bool, ask: bool = False) -> Ledger:
        """A failure is kept as the run's trouble, until a later request about the run goes well."""
        before = self.runner.ledger(plan)
        resend = send and _has_failed(before) and self.resends.get(plan.run) == len(before.attempts)
        try:
            if ask:
                self.runner.device_run(plan, Deadline()).refresh(Deadline())
            spending.advance(plan, send=send, resend=resend)
            if ask or resend or before.in_state("unsent", "ready"):
                self._troubles.pop(plan.run, None)
        except QhwError as error:
            if self.closing:
                raise
            if error.kind == "job":  # which the ledger tells of
                self._troubles.pop(plan.run, None)
            elif not (isinstance(error, RequestFailed) and error.too_fast):
                self._troubles[plan.run] = Problem.of_error(error)
        ledger = self.runner.ledger(plan)
        if resend and (len(ledger.attempts) > len(before.attempts) or not _has_failed(ledger)):
            del self.resends[plan.run]
        if plan.run not in self._troubles:
            self._note_places(plan, ledger)
        return ledger

    def _note_places(self, plan: Plan, ledger: Ledger) -> None:
        """IBM tells only how long a queue is. The shortest that it has been since a job joined stands in."""
        queued = [remote.id for remote in ledger.remotes if remote.status == "queued"]
        since = time.monotonic() - self._queue_checked.get(plan.run, float("-inf"))
        if queued and (since > scaled(_SECONDS_BETWEEN_QUEUE_CHECKS) or not self._places.keys() >= {*queued}):
            self._queue_checked[plan.run] = time.monotonic()
            with suppress(QhwError):
                if (length := self.runner.provider_of(plan, Deadline()).queue(plan.backend)) is not None:
                    self._places |= {job: max(min(length, self._places.get(job, length)), 1) for job in queued}

    def _describe(self, spending: RoomSpending, plan: Plan, ledger: Ledger) -> OpenRun:
        whole, problem, lost = spending.game_run(plan), self._troubles.get(plan.run), []
        is_resending = self.resends.get(plan.run) == len(ledger.attempts)
        if ledger.state in STOPPED and not (is_resending and _has_failed(ledger)):
            problem = Problem.of_stopped_run(plan, ledger)
            lost = ledger.in_state("failed", "cancelled")
        elif ledger.state == "unsent" and not spending.decider.is_on_own_backend(plan):
            lost = ledger.in_state("unsent")
        paying = spending.series.state["payers"].get(plan.run, {})
        sent_for = (table for job in ledger.jobs for each in job.attempts[-1:] for table in payers_of(paying, each))
        places = {"running": 0, "unknown": None}
        return OpenRun(
            purpose=_purpose_of(plan, whole),
            backend=plan.backend,
            tables=frozenset(whole.games if whole else sent_for),
            jobs=tuple(
                QueuedJob(each.id, each.status, places.get(each.status, self._places.get(each.id)))
                for each in ledger.remotes
                if each.status in (*LIVE, "unknown")
            ),
            attempts=len(ledger.attempts),
            problem=problem,
            lost=frozenset(table for job in lost for table in spending.tables_of(plan, plan.jobs[job.number])),
            has_shots=bool(ledger.collected),
        )

    def _blame(self, error: Exception, spending: RoomSpending) -> dict[str, Problem]:
        """Find the tables that a refusal stops. A game that is too large must not stop the others."""
        problem, config = Problem.of_error(error), spending.config
        if isinstance(error, Blocked) and error.tables:
            return dict.fromkeys(error.tables, problem)
        unfit = {}
        for table, need in spending.needs.items() if problem.cause == "input" else ():
            try:
                self.runner.plan([compile_game(need.game, Options("steer", config.feed_forward, decides=True))], config)
            except (InputError, Illegal) as refusal:
                too_large = f"This position is too large for {config.backend}."
                unfit[table] = Problem.of_error(refusal)._replace(public=too_large)
        return unfit or dict.fromkeys(spending.needs, problem)


def _purpose_of(plan: Plan, whole: GameRun | None) -> str:
    if whole:
        return "batch" if whole.owner == HOST else "game"
    return "bank" if plan.purpose == "bank" else "moves"


def _needs_asking(ledger: Ledger) -> bool:
    """Whether the provider may have news of a run."""
    is_out = ledger.in_state("unconfirmed", "ready", "unknown", *LIVE)
    return bool(is_out) or any(remote.bill == "pending" for remote in ledger.unbilled)


def _has_failed(ledger: Ledger) -> bool:
    """Whether it is certain that a run's missing shots will not come. A job that cannot be followed may still run."""
    return ledger.state in STOPPED and not ledger.in_state("unknown")

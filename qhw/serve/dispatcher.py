"""Where a room spends QPU time: one job for all the waiting tables, within its budget and their shares."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from qhw._util.timeouts import scaled
from qhw.config import Config
from qhw.errors import InputError, NotFinished, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from qhw.live.decisions import Decider, served_by
from qhw.live.needs import Need
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Game
from qhw.serve.room import Room
from qhw.serve.workers import Thread
from qhw.store.ledger import STOPPED
from qhw.store.store import Store

_GATHER_SECONDS = 2
_RETRY_SECONDS = 30
_SECONDS_BETWEEN_QUEUE_CHECKS = 15
OUT_OF_BUDGET = "The QPU budget does not cover this outcome. The game is saved, and the host can let it go on."
FAILED = "The backend has failed. The game is saved, and the host's page says what is wrong."
_OUT_OF_REACH = (
    "A job for this outcome is still out on {}, which cannot be reached now. The game is saved, and will go on once "
    "that job has been collected."
)
PLAYERS_RUNS = "whole games"
"""An account beside the tables'. Anybody can make a table, so without it such runs could take the whole budget."""


class QueuedJob(NamedTuple):
    """The job that is out."""

    id: str
    place: int | None  # about where it stands in the device's queue: 0 once it runs, and None if that is unknown
    serves: frozenset[str]  # the ids of the tables that it decides


class Pause(NamedTuple):
    """Why a table cannot have its outcome."""

    message: str  # for the players
    error: Exception | None = None  # for the host alone, since it can name their account and files


class OverShare(InputError):
    """A job would take these `accounts` past their shares."""

    def __init__(self, accounts: Sequence[str]) -> None:
        reason = "The next job would take this table past its share of the QPU time."
        if PLAYERS_RUNS in accounts:
            reason = "The players have used the QPU time for running whole games. The host can run them as one batch."
        super().__init__(reason)
        self.accounts = accounts


class Dispatcher:
    """Keeps one job out at a time. What the tables need meanwhile goes into the next. It runs on the event loop.

    `on_job` hears of each change to the job that is out. `on_answer` hears of each table that was served: with no
    `Pause` if its outcome is now in the store.
    """

    def __init__(
        self, room: Room, *, on_job: Callable[[], None], on_answer: Callable[[str, Pause | None], None]
    ) -> None:
        self.sender, self.sending_thread = JobSender(room, self._hear_of_job), Thread()
        self.waiting: dict[str, Need] = {}  # by the table's id
        self.job: QueuedJob | None = None
        self._on_job, self._on_answer = on_job, on_answer
        self._has_needs = asyncio.Event()
        self._retry_failed = False

    def add(self, table_id: str, need: Need) -> None:
        self.waiting[table_id] = need
        self._has_needs.set()

    def retry(self) -> None:
        """Let a job that failed be sent, and paid for, once more."""
        self._retry_failed = True
        self._has_needs.set()

    def describe_wait(self, table_id: str | None = None) -> dict[str, Any]:
        """Say how far the job that is out has got, and whether it `serves` this table or the next job will."""
        if self.job is None:
            return {"job": None, "place": None, "serves": False}
        return {"job": self.job.id, "place": self.job.place, "serves": table_id in (None, *self.job.serves)}

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        while True:
            with suppress(TimeoutError):  # a failure may pass, and asking again sends no job twice
                await asyncio.wait_for(self._has_needs.wait(), _RETRY_SECONDS if self.waiting else None)
            await self._gather_needs()
            self._has_needs.clear()
            await self._decide()
            self._announce(None)

    def close(self) -> None:
        self.sender.closing = True
        self.sending_thread.close()

    async def _gather_needs(self) -> None:
        """Wait before a job is sent, so that tables which move together share it."""
        await asyncio.sleep(scaled(_GATHER_SECONDS))

    async def _decide(self) -> None:
        needs, retry_failed, self._retry_failed = dict(self.waiting), self._retry_failed, False
        try:
            stops = await self.sending_thread.run(self.sender.decide, needs, retry_failed)
        except Exception as error:
            stops = dict.fromkeys(needs, Pause(FAILED, error))
        for table_id, need in needs.items():
            if self.waiting.get(table_id) == need:  # or else the move has been taken back, or a side has resigned
                stop = stops.get(table_id)
                if not (stop and stop.error):
                    del self.waiting[table_id]
                self._on_answer(table_id, stop)

    def _hear_of_job(self, job: QueuedJob) -> None:
        """This alone is called from the sending thread."""
        self._loop.call_soon_threadsafe(self._announce, job)

    def _announce(self, job: QueuedJob | None) -> None:
        if job != self.job:
            self.job = job
            self._on_job()


class JobSender(Watcher):
    """Sends the room's jobs, and charges each evenly to the tables that it serves. Call it from one thread only.

    The host has agreed to the whole budget, and `Spending` keeps to it. As the watcher of every run, this adds only
    the check of the shares. `on_job` hears of the job that tables are waiting for.
    """

    def __init__(self, room: Room, on_job: Callable[[QueuedJob], None]) -> None:
        super().__init__()
        self.room, self._on_job = room, on_job
        self.closing = False
        self._runner = Runner(Store(), self)  # it keeps its connection to the provider
        self._decider: Decider | None = None
        self._parts: Mapping[str, float] = {}  # of the next job, for each account that it is charged to
        self._needs: Mapping[str, Need] = {}  # of the tables that `decide` is at work for
        self._job: QueuedJob | None = None
        self._queue_checked = float("-inf")

    def decide(self, needs: Mapping[str, Need], retry_failed: bool) -> dict[str, Pause]:
        """Store a decision for each table's need, from one job. Return why, for the tables that cannot have one."""
        stops: dict[str, Pause] = {}
        while waiting := {table: need for table, need in needs.items() if table not in stops}:
            self._needs = waiting
            with self._paid_by(dict.fromkeys(waiting, 1 / len(waiting))) as decider:
                try:
                    decider.retire_dead_runs(list(needs.values()))
                    decider.decide(list(waiting.values()), retry_failed=retry_failed)
                    break
                except (QhwError, Illegal) as error:
                    if self.closing:
                        raise
                    stops |= self._blame(error, decider)
        return stops

    def _blame(self, error: Exception, decider: Decider) -> dict[str, Pause]:
        """Find the tables that a failure stops. A failed job, or a game that is too large, must not stop the others."""
        if isinstance(error, OverShare):
            return dict.fromkeys(error.accounts, Pause(str(error)))
        message = OUT_OF_BUDGET if isinstance(error, InputError) else FAILED
        if plan := decider.unspent_run(list(self._needs.values())):
            if not decider.is_on_own_backend(plan):
                message = _OUT_OF_REACH.format(plan.backend)
            return dict.fromkeys(self._tables_of(plan), Pause(message, error))
        if isinstance(error, InputError | Illegal):
            unfit = [table for table, need in self._needs.items() if not self._fits(need.game, decider.config)]
            if unfit:
                return dict.fromkeys(unfit, Pause(f"This position is too large for {decider.config.backend}."))
        return dict.fromkeys(self._needs, Pause(message, error))

    def _tables_of(self, plan: Plan) -> frozenset[str]:
        needs = list(self._needs.values())
        served = needs if plan.purpose == "bank" else served_by(plan, needs)
        return frozenset(table for table, need in self._needs.items() if need in served)

    def send_whole_games(self, send: Callable[[Decider], str], table_id: str | None) -> str:
        """Let `send` start a run, and charge it to the table. The host, who has none, is held only to the budget."""
        with self._paid_by({table_id: 1, PLAYERS_RUNS: 1} if table_id else {}) as decider:
            return send(decider)

    def approve(self, estimate: Estimate) -> None:
        """Charge the accounts. The series is saved in the transaction that stores the run, and the charges with it."""
        assert self._decider
        charges = self._decider.series.state["charges"]
        after = {
            account: charges.get(account, 0) + part * estimate.qpu_seconds for account, part in self._parts.items()
        }
        if over := [account for account, seconds in after.items() if seconds > self.room.share]:
            raise OverShare(over)
        charges.update(after)

    def progress(self, doing: str, done: int, total: int) -> None:
        if self.closing:
            raise NotFinished("the server is stopping")
        assert self._decider
        plan = self._decider.spending.awaited  # which a run of whole games never is
        if plan is None or plan.origin != "hardware":
            return
        for remote in self._runner.ledger(plan).remotes[-1:]:
            if remote.status not in STOPPED:
                place = self._estimate_place(remote.id, plan) if remote.status == "queued" else 0
                self._job = QueuedJob(remote.id, place, self._tables_of(plan))
                self._on_job(self._job)

    def _estimate_place(self, job_id: str, plan: Plan) -> int | None:
        """IBM tells only how long a queue is. The shortest that it has been since the job joined stands in."""
        earlier = self._job.place if self._job and self._job.id == job_id else None
        if earlier and time.monotonic() - self._queue_checked < scaled(_SECONDS_BETWEEN_QUEUE_CHECKS):
            return earlier
        self._queue_checked, length = time.monotonic(), None
        with suppress(QhwError):
            length = self._runner.connect(plan.config).queue(plan.backend)
        if length is None:
            return earlier
        return max(min(length, earlier or length), 1)

    @contextmanager
    def _paid_by(self, parts: Mapping[str, float]) -> Iterator[Decider]:
        with Store() as self._runner.store:
            self._decider, self._parts = self.room.decider(self._runner), parts
            charges = self._decider.series.state["charges"]
            before = dict(charges)
            try:
                yield self._decider
            finally:
                if charges != before:  # a failed job that is sent again stores no new run
                    self._decider.series.save(self._runner.store)

    def _fits(self, game: Game, config: Config) -> bool:
        try:
            self._runner.plan([compile_game(game, Options("steer", config.feed_forward, decides=True))], config)
        except (InputError, Illegal):
            return False
        return True

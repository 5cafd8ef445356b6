"""The one place where a room spends QPU time: within its budget, and within each table's share."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from qhw._util.timeouts import scaled
from qhw.config import Config
from qhw.errors import InputError, NotFinished, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game
from qhw.games.rules import Illegal, Options
from qhw.live.decisions import Decider, served_by
from qhw.live.needs import Need
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Game, Program
from qhw.serve.room import Room
from qhw.store.ledger import STOPPED
from qhw.store.store import Store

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


class Stop(NamedTuple):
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


class Treasurer(Watcher):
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

    def decide(self, needs: Mapping[str, Need], retry_failed: bool) -> dict[str, Stop]:
        """Store a decision for each table's need, from one job. Return why, for the tables that cannot have one."""
        stops: dict[str, Stop] = {}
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

    def _blame(self, error: Exception, decider: Decider) -> dict[str, Stop]:
        """Find the tables that a failure stops. A failed job, or a game that is too large, must not stop the others."""
        if isinstance(error, OverShare):
            return dict.fromkeys(error.accounts, Stop(str(error)))
        message = OUT_OF_BUDGET if isinstance(error, InputError) else FAILED
        if plan := decider.unspent_run(list(self._needs.values())):
            if not decider.is_on_own_backend(plan):
                message = _OUT_OF_REACH.format(plan.backend)
            return dict.fromkeys(self._tables_of(plan), Stop(message, error))
        if isinstance(error, InputError | Illegal):
            unfit = [table for table, need in self._needs.items() if not self._fits(need.game, decider.config)]
            if unfit:
                return dict.fromkeys(unfit, Stop(f"This position is too large for {decider.config.backend}."))
        return dict.fromkeys(self._needs, Stop(message, error))

    def _tables_of(self, plan: Plan) -> frozenset[str]:
        needs = list(self._needs.values())
        served = needs if plan.purpose == "bank" else served_by(plan, needs)
        return frozenset(table for table, need in self._needs.items() if need in served)

    def send_histories(self, key: str, games: Sequence[Game], table: str | None) -> str:
        """Send one run of whole games, and return its id. The same `key` gets the same run, unless that failed.

        It is charged to the `table` that asks for it. The host, who has none, is held only to the budget.
        """
        with self._paid_by({table: 1, PLAYERS_RUNS: 1} if table else {}) as decider:
            runner, series, spending = self._runner, decider.series, decider.spending
            run = series.state["reports"].get(key)
            plan = runner.store.plan(run) if run else None
            if plan is None or runner.ledger(plan).state in STOPPED:
                config = self._history_config(budget=spending.seconds_left())
                plan, estimate = runner.plan(_compile_histories(games, config), config)
                spending.authorise(plan, estimate)
                with runner.store.transaction():
                    plan = runner.start(plan, estimate, approved=True)
                    series.runs.append(plan.run)
                    series.spent.append(plan.run)  # so that it decides no outcome
                    series.state["reports"].pop(key, None)  # so that the latest comes last
                    series.state["reports"][key] = plan.run
                    series.save(runner.store)
            runner.advance(plan, wait=False)  # from here on the budget counts it
            return plan.run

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

    def _history_config(self, *, budget: float) -> Config:
        """The settings for a run of whole games. It verifies, or a game without a check could show no error."""
        room = self.room
        label = room.config.label or f"room {room.name}, whole games"
        own = {"seed": room.seed_for("report"), "label": label, "max_qpu_seconds": budget}
        return room.config.model_copy(update=own | {"verify": room.settings.get("verify", True)})


def _compile_histories(games: Sequence[Game], config: Config) -> list[Program]:
    return [compile_game(game, Options("steer", config.feed_forward)) for game in games]

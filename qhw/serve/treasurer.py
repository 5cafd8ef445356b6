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
from qhw.live.decisions import Decider
from qhw.live.needs import Need
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Game, Program
from qhw.serve.room import Room
from qhw.store.ledger import STOPPED
from qhw.store.store import Store

_SECONDS_BETWEEN_QUEUE_CHECKS = 15
PLAYERS_RUNS = "whole games"
"""An account beside the tables'. Anybody can make a table, so without it such runs could take the whole budget."""


class QueuedJob(NamedTuple):
    """The job that is out."""

    id: str
    place: int | None  # about where it stands in the device's queue: 0 once it runs, and None if that is unknown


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
        self._job: QueuedJob | None = None
        self._queue_checked = float("-inf")

    def decide(self, needs: Mapping[str, Need], retry_failed: bool) -> dict[str, str]:
        """Store a decision for each table's need, from one job. Return why, for the tables that cannot have one."""
        refused: dict[str, str] = {}
        while waiting := {table: need for table, need in needs.items() if table not in refused}:
            with self._paid_by(dict.fromkeys(waiting, 1 / len(waiting))) as decider:
                try:
                    decider.decide(list(waiting.values()), retry_failed=retry_failed)
                    break
                except OverShare as refusal:
                    refused |= dict.fromkeys(refusal.accounts, str(refusal))
                except (InputError, Illegal):
                    # One game that is too large for the backend must not stop the others.
                    unfit = [table for table, need in waiting.items() if not self._fits(need.game, decider.config)]
                    if not unfit:
                        raise
                    refused |= dict.fromkeys(unfit, f"This position is too large for {decider.config.backend}.")
        return refused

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
        runs, store = self._decider.series.runs, self._runner.store
        if not runs or store.row(runs[-1]).origin != "hardware":
            return
        plan = store.plan(runs[-1])
        for remote in self._runner.ledger(plan).remotes[-1:]:
            self._job = QueuedJob(remote.id, self._estimate_place(remote.id, plan) if remote.status == "queued" else 0)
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

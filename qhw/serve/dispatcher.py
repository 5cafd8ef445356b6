"""When a room talks to its provider: one job for all the waiting tables, and a look at every job that is out."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from qhw._util.timeouts import scaled
from qhw.errors import QhwError
from qhw.live.needs import Need
from qhw.serve.problems import Problem
from qhw.serve.room import Room
from qhw.serve.sender import JobSender, OpenRun
from qhw.serve.workers import Result, Thread

_GATHER_SECONDS = 2
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.25, 15.0
_OUT_OF_REACH = (
    "A job for this outcome is still out on {}, which cannot be reached now. The game is saved, and will go on by "
    "itself once that job has been collected."
)
_LOG = logging.getLogger("qhw")


class Dispatcher:
    """While a job for moves is out, what other tables need goes into the next. It runs on the event loop.

    `on_change` hears of the tables whose wait or report may have changed, and `on_served` of each table whose outcome
    is now in the store.
    """

    def __init__(
        self, room: Room, *, on_change: Callable[[Iterable[str]], None], on_served: Callable[[str], None]
    ) -> None:
        self.sender, self._thread = JobSender(room), Thread()
        self.waiting: dict[str, Need] = {}  # by the table's id
        self.runs = self.sender.survey()
        self._answers: dict[str, str | Problem] = {}  # the run that each table waits for, or what stops it
        self._rechecking: set[str] = set()  # the tables that count as waiting until the provider is asked again
        self._resends: dict[str, int] = {}  # kept from the sender until the next poll, which knows who still waits
        self._on_change, self._on_served = on_change, on_served
        self._woken = asyncio.Event()
        self._pause, self._next_poll = _FIRST_POLL_SECONDS, 0.0

    def add(self, table_id: str, need: Need) -> None:
        if self.waiting.get(table_id) != need:
            self.drop(table_id)
            self.waiting[table_id] = need
            self._woken.set()

    def drop(self, table_id: str) -> None:
        """A job that is out for the table is still followed, and charged to it."""
        self.waiting.pop(table_id, None)
        self._answers.pop(table_id, None)

    def resume(self) -> None:
        """Look at everything again now. This sends no job a second time."""
        self._answers = {table: run for table, run in self._answers.items() if isinstance(run, str)}
        self._rechecking, self._next_poll = set(self._answers), 0
        self._woken.set()
        self._on_change(self.waiting)

    def retry(self, game_runs: Collection[str | None]) -> None:
        """Let each job be sent once more that is known by now to have failed, if tables or these runs wait for it."""
        for run, known in self.runs.items():
            if known.has_failed and (run in game_runs or run in self._answers.values()):
                self._resends[run] = known.attempts
                self._on_change(known.tables)
        self.resume()

    def open_run(self, run: str | None) -> OpenRun | None:
        """How a run stands, or None if it has all its shots. One that is about to be sent again has not failed."""
        if run is None or (known := self.runs.get(run)) is None:
            return None
        is_resending = known.has_failed and known.attempts in (self._resends.get(run), self.sender.resends.get(run))
        return known._replace(problem=None, lost=frozenset()) if is_resending else known

    def problem_of(self, table_id: str) -> Problem | None:
        answer = self._answers.get(table_id)
        if isinstance(answer, Problem):
            return answer
        run = self.open_run(answer)
        if not (run and run.problem) or run.has_failed:
            return run.problem if run else None
        if table_id in self._rechecking:
            return None
        is_unreachable = run.jobs and run.problem.cause != "lost"
        return run.problem._replace(public=_OUT_OF_REACH.format(run.backend)) if is_unreachable else run.problem

    def describe_wait(self, table_id: str | None = None) -> dict[str, Any]:
        """Say how far a job for moves has got, and whether it `serves` this table or the next job will."""
        out = self._runs_out()
        if not out:
            return {"job": None, "place": None, "serves": False}
        job = out.get(table_id or "", next(iter(out.values()))).jobs[0]
        return {"job": job.id, "place": job.place, "serves": table_id in (None, *out)}

    async def call(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Do work that uses the sender in its thread, and then take note of the runs."""
        try:
            return await self._thread.run(work, *arguments)
        finally:
            if not self.sender.closing:
                self._take_note(await self._thread.run(self.sender.survey))

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._step()
            except Exception as error:  # such as a full disk, which may pass
                _LOG.warning("the room's jobs cannot be followed: %s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), self._next_poll - time.monotonic())

    def close(self) -> None:
        self.sender.closing = True
        self._thread.close()

    async def _step(self) -> None:
        is_due = time.monotonic() >= self._next_poll
        if is_due:
            has_job_out = any(run.is_out for run in self.runs.values())
            self._poll_after(min(1.4 * self._pause, _LONGEST_POLL_SECONDS) if has_job_out else _LONGEST_POLL_SECONDS)
            self.sender.resends |= self._resends
            rechecking, self._resends = self._rechecking, {}
            await self.call(self.sender.follow)
            with_run = {table for table, answer in self._answers.items() if isinstance(answer, str)}
            await self._decide(with_run - self._runs_out().keys())
            if rechecking and rechecking is self._rechecking:
                self._rechecking = set()
                self._on_change(rechecking)
        if self._without_run(retrying=is_due) and not self._runs_out():
            await self._gather_needs()
            await self._decide(self._without_run(retrying=is_due))

    def _runs_out(self) -> dict[str, OpenRun]:
        """The runs that are in the queue, by the tables that wait for them."""
        runs = {table: self.runs.get(run) for table, run in self._answers.items() if isinstance(run, str)}
        return {table: run for table, run in runs.items() if run and run.is_out}

    def _without_run(self, *, retrying: bool) -> list[str]:
        """The tables that are new and, if `retrying`, those whose problem may have passed."""
        stopped = [table for table, why in self._answers.items() if isinstance(why, Problem) and why.cause != "input"]
        return [table for table in self.waiting if table not in self._answers or (retrying and table in stopped)]

    async def _gather_needs(self) -> None:
        """Wait before a job is sent, so that tables which move together share it."""
        await asyncio.sleep(scaled(_GATHER_SECONDS))

    async def _decide(self, tables: Collection[str]) -> None:
        if not (needs := {table: self.waiting[table] for table in tables}):
            return
        try:
            answers = await self.call(self.sender.decide, needs, list(self.waiting.values()))
        except Exception as error:
            if not isinstance(error, QhwError):
                _LOG.exception("the waiting tables cannot be decided")
            answers = dict.fromkeys(needs, Problem.of_error(error))
        before = dict(self._answers)
        for table, need in needs.items():
            if self.waiting.get(table) != need:  # the move has been taken back, or a side has resigned
                continue
            if table in answers:
                self._answers[table] = answers[table]
            else:
                self.drop(table)
                self._on_served(table)
        if self._answers != before:
            self._on_change(self.waiting)

    def _take_note(self, runs: dict[str, OpenRun]) -> None:
        before, self.runs = self.runs, runs
        if _jobs_out(runs) - _jobs_out(before):
            self._poll_after(_FIRST_POLL_SECONDS)
            self._woken.set()
        if changed := runs.items() ^ before.items():
            self._on_change({*self.waiting, *(table for _, run in changed for table in run.tables)})

    def _poll_after(self, seconds: float) -> None:
        self._pause, self._next_poll = seconds, time.monotonic() + scaled(seconds)


def _jobs_out(runs: dict[str, OpenRun]) -> set[str]:
    return {job.id for run in runs.values() if run.is_out for job in run.jobs}

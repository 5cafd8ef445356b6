"""The reports of a room, which set the backend beside the ideal: which games have been run, and under what links."""

import asyncio
import hmac
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from qhw._util.timeouts import scaled
from qhw.live.needs import history_key
from qhw.program.parts import Game
from qhw.serve.dispatcher import Dispatcher
from qhw.serve.problems import RETRY_SECONDS, Blocked, Problem
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.room import HOST, GameRun, Room, game_runs
from qhw.serve.sender import JobSender
from qhw.serve.tables import Snapshot
from qhw.serve.whole_games import Quote, quote_games, render
from qhw.serve.workers import Worker
from qhw.store.store import Store

_LOG = logging.getLogger("qhw")


@dataclass(eq=False)
class Report:
    """The run is in the store. Its pages are only in memory, and are made again after a restart."""

    whole: GameRun
    starting: asyncio.Task[None] | None = None  # until it is sent, or has been simulated
    problem: Problem | None = None  # that of its start
    pages: dict[tuple[str | None, frozenset[str]], asyncio.Task[str]] = field(default_factory=dict)

    @property
    def is_refused(self) -> bool:
        return self.problem is not None and not self.starting


class Page(NamedTuple):
    """What a link opens: all of a report, or the game of one `table` in a batch."""

    report: Report
    table: str | None = None


class Reports:
    """Every report of the room, the oldest first. `on_change` hears of the tables whose reports have changed."""

    def __init__(
        self, room: Room, dispatcher: Dispatcher, worker: Worker, on_change: Callable[[Iterable[str]], None]
    ) -> None:
        self._room, self._dispatcher, self._worker, self._on_change = room, dispatcher, worker, on_change
        self._backend = room.config.backend, room.on_hardware
        with Store() as store:
            self.all = [Report(each) for each in game_runs(room.series(store)) if not store.is_deleted(each.run or "")]

    def of_table(self, table: Snapshot, *, refused: bool = True) -> Page | None:
        """The latest report of the table's game as it stands. One on today's backend comes first, unless it failed.

        Without `refused`, those that came to no run are passed over.
        """
        table_id, history = table.seating.id, history_key(table.whole_game) if table.is_over else ""
        pages = [
            Page(report, table_id if report.whole.owner == HOST else None)
            for report in reversed(self.all)
            if report.whole.games.get(table_id) == history and (refused or not report.is_refused)
        ]
        return max(pages, key=lambda page: (self.status(page) != "failed", self.is_current(page)), default=None)

    def of_host(self) -> Page | None:
        return next((Page(report) for report in reversed(self.all) if report.whole.owner == HOST), None)

    def is_current(self, page: Page) -> bool:
        return (page.report.whole.backend, page.report.whole.hardware) == self._backend

    def is_new(self, table: Snapshot) -> bool:
        """Whether a game is over, and has neither been run on today's backend nor is on its way there."""
        page = self.of_table(table)
        return table.is_over and not (page and self.is_current(page) and self.status(page) != "failed")

    def status(self, page: Page) -> Literal["running", "ready", "failed"]:
        report, run = page.report, self._dispatcher.open_run(page.report.whole.run)
        if report.starting:
            return "running"
        if report.problem or not run:
            return "failed" if report.problem else "ready"
        if not run.lost:
            return "running"
        return "failed" if (page.table in run.lost if page.table else not run.has_shots) else "ready"

    def problem_of(self, report: Report) -> Problem | None:
        run = self._dispatcher.open_run(report.whole.run)
        return report.problem or (run.problem if run else None)

    def describe_failure(self, page: Page) -> str:
        """Only the link to a whole batch is the host's, and may tell the provider's own words."""
        problem, is_hosts = self.problem_of(page.report), page.report.whole.owner == HOST and not page.table
        reason = (problem.message if is_hosts else problem.public) if problem else "Its job was never sent."
        return f"{'The games' if is_hosts else 'The whole game'} could not be run. {reason}"

    def url_of(self, page: Page) -> str:
        """A browser can open this without a header. It comes from a secret of the room, so it outlasts a restart."""
        name = f"{page.report.whole.key}\n{page.table}" if page.table else page.report.whole.key
        return f"/reports/{hmac.digest(self._room.host_token.encode(), name.encode(), 'sha256')[:18].hex()}"

    def with_ticket(self, ticket: str) -> Page:
        for page in self._pages():
            if hmac.compare_digest(self.url_of(page).encode(), f"/reports/{ticket}".encode()):
                return page
        raise Missing("There is no such report.")

    async def html_of(self, page: Page, *, wait_seconds: float) -> str | None:
        """Return the page, or None while it is being made. Raises Conflict if its run has failed."""
        status = self.status(page)
        if status == "failed":
            raise Conflict(self.describe_failure(page))
        if status == "running":
            return None
        done, _ = await asyncio.wait([self._rendering(page)], timeout=wait_seconds)
        return done.pop().result() if done else None

    async def quote(self, owner: str, tables: Sequence[Snapshot]) -> Quote:
        games = {table.seating.id: _game_of(table, owner) for table in tables}
        if self._room.on_hardware:
            return await self._dispatcher.call(quote_games, self._dispatcher.sender, games)
        return await self._worker.run(quote_games, JobSender(self._room), games)

    def start(self, owner: str, tables: Sequence[Snapshot], *, agreed_seconds: float | None = None) -> Page:
        """Run the tables' games, which the caller has found to be new. After a failure, they get the same link."""
        games = {table.seating.id: history_key(table.whole_game) for table in tables}
        key, now = repr((owner, *self._backend, games)), datetime.now(UTC).isoformat(timespec="seconds")
        report = Report(GameRun(key, owner, *self._backend, now, games))
        self.all = [*(each for each in self.all if each.whole.run or each.whole.key != key), report]
        report.starting = asyncio.create_task(self._start(report, tables, agreed_seconds))
        self._on_change(games)
        return Page(report)

    def close(self) -> None:
        for report in self.all:
            for task in filter(None, (report.starting, *report.pages.values())):
                task.cancel()

    def _pages(self) -> Iterator[Page]:
        for report in reversed(self.all):
            yield Page(report)
            if report.whole.owner == HOST:
                yield from (Page(report, table) for table in report.whole.games)

    async def _start(self, report: Report, tables: Sequence[Snapshot], agreed_seconds: float | None) -> None:
        while True:
            try:
                await self._send(report, tables, agreed_seconds)
                report.problem = None
                break
            except Exception as error:
                if report.whole.run and report.whole.hardware:  # it is stored, so the dispatcher sees it through
                    report.problem = None
                    break
                earlier, report.problem = report.problem, Problem.of_error(error)
                if report.problem != earlier:
                    _LOG.warning("the games for %s could not be run: %s", report.whole.owner, report.problem.message)
                if report.problem.cause != "outage" or report.whole.run:
                    break
            await asyncio.sleep(scaled(RETRY_SECONDS))
        report.starting = None
        self._on_change(table.seating.id for table in tables)

    async def _send(self, report: Report, tables: Sequence[Snapshot], agreed_seconds: float | None) -> None:
        quote, whole = await self.quote(report.whole.owner, tables), report.whole
        whole.skipped = quote.skipped
        if not quote.planned:
            raise Blocked(Problem.new("input", " ".join(dict.fromkeys(quote.skipped.values())), ""))
        if agreed_seconds is not None and quote.seconds > agreed_seconds:
            message = f"they would now take {quote.seconds:g} s, and you agreed to {agreed_seconds:g} s"
            raise Blocked(Problem.new("other", message, "Nothing was sent. Ask for the batch again."))
        whole.games = {table: whole.games[table] for table in quote.tables}
        await self._dispatcher.call(self._dispatcher.sender.start_games, whole, *quote.planned)
        if not whole.hardware:
            await self._rendering(Page(report))

    def _rendering(self, page: Page) -> asyncio.Task[str]:
        """A batch that has lost some games is drawn again once they have come."""
        whole, pages, run = page.report.whole, page.report.pages, self._dispatcher.open_run(page.report.whole.run)
        key = page.table, run.lost if run else frozenset[str]()
        if key not in pages or (pages[key].done() and pages[key].exception()):
            game = list(whole.games).index(page.table) if page.table else None
            pages[key] = asyncio.create_task(self._worker.run(render, whole.run, game))
        return pages[key]


def _game_of(table: Snapshot, owner: str) -> Game:
    """In a batch, two tables may have one name."""
    game = table.whole_game
    return replace(game, name=f"{game.name} ({table.seating.id})") if owner == HOST else game

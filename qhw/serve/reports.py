"""Running finished games as whole circuits, and keeping the reports that set the backend beside the ideal."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qhw.app.reporting import write_report
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.needs import history_key
from qhw.program.parts import Game
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.room import Room, new_token
from qhw.serve.tables import Snapshot
from qhw.serve.treasurer import OverShare, Treasurer, compile_histories, history_config
from qhw.serve.workers import Processes, Thread
from qhw.store.store import Store

HOST = "host"
_LOG = logging.getLogger("qhw")


@dataclass
class Report:
    key: str  # names the games that it covers
    page: asyncio.Task[str]
    ticket: str = field(default_factory=new_token)  # in an address that a browser can open without a header

    @property
    def has_failed(self) -> bool:
        return self.page.done() and self.page.exception() is not None


class Reports:
    """The latest report of each table, and the host's. The runs are in the store, and the pages only in memory."""

    def __init__(self, room: Room, treasurer: Treasurer, spending_thread: Thread) -> None:
        self._room, self._treasurer, self._spending_thread = room, treasurer, spending_thread
        self._process, self._waiting_thread = Processes(1), Thread()
        self._by_owner: dict[str, Report] = {}

    def start(self, owner: str, tables: Sequence[Snapshot]) -> Report:
        """Run the tables' games for a table's id or for HOST, unless those very games have been run for it."""
        key = " ".join([owner, *(history_key(table.game) for table in tables)])
        report = self._by_owner.get(owner)
        if report is None or report.key != key or report.has_failed:
            games = [table.game for table in tables]
            if owner == HOST:  # two tables may have one name
                games = [replace(each.game, name=f"{each.game.name} ({each.seating.id})") for each in tables]
            report = self._by_owner[owner] = Report(key, asyncio.create_task(self._make(owner, key, games)))
        return report

    def of(self, owner: str) -> Report:
        if owner not in self._by_owner:
            raise Missing("No report has been asked for yet.")
        return self._by_owner[owner]

    def with_ticket(self, ticket: str) -> Report:
        for report in self._by_owner.values():
            if report.ticket == ticket:
                return report
        raise Missing("There is no such report.")

    def forget(self, owner: str) -> None:
        self._by_owner.pop(owner, None)

    def close(self) -> None:
        for report in self._by_owner.values():
            report.page.cancel()
        self._process.close()
        self._waiting_thread.close(wait_seconds=0)

    async def _make(self, owner: str, key: str, games: Sequence[Game]) -> str:
        try:
            if self._room.on_hardware:
                payers = [] if owner == HOST else [owner]
                run = await self._spending_thread.run(self._treasurer.send_histories, key, games, payers)
                await self._waiting_thread.run(_collect, run)
            else:
                run = await self._process.run(_simulate, self._room, games)
            return await self._process.run(_render, run)
        except OverShare as refusal:
            raise Conflict(str(refusal)) from None
        except Exception as error:
            _LOG.warning("the report for %s failed: %s", owner, error)
            if owner == HOST:
                raise Conflict(f"The games could not be run: {error}") from None
            cause = "is too large for the backend or the budget" if isinstance(error, InputError) else "failed"
            raise Conflict(f"The run of the whole game {cause}. The host's terminal says more.") from None


def _collect(run: str) -> None:
    with Store() as store:
        Runner(store, Watcher()).advance(store.plan(run), wait=True)


def _simulate(room: Room, games: Sequence[Game]) -> str:
    with Store() as store:
        runner, config = Runner(store, Watcher()), history_config(room)
        plan = runner.start(*runner.plan(compile_histories(games, config), config))
        runner.advance(plan, wait=True)
        return plan.run


def _render(run: str) -> str:
    with Store() as store, TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report([store.plan(run)], store, Watcher(), page, game=None, plots=None, plot_format="svg")
        return page.read_text(encoding="utf-8")

"""Running finished games as whole circuits, and keeping the reports that set the backend beside the ideal."""

import asyncio
import hmac
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from qhw.app.reporting import write_report
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.needs import history_key
from qhw.program.parts import Game
from qhw.serve.dispatcher import Dispatcher
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.room import Room
from qhw.serve.tables import Snapshot
from qhw.serve.treasurer import OverShare, Treasurer
from qhw.serve.workers import Thread, Worker
from qhw.store.store import Store

HOST = "host"
_LOG = logging.getLogger("qhw")


@dataclass
class Report:
    key: str  # its owner, and then the backend and the games
    ticket: str  # in an address that a browser can open without a header
    page: asyncio.Task[str] | None = None  # None for one from before a restart, until somebody opens it

    @property
    def url(self) -> str:
        return f"/reports/{self.ticket}"

    @property
    def has_failed(self) -> bool:
        return self.page is not None and self.page.done() and self.page.exception() is not None


class Reports:
    """The latest report of each owner, which is a table's id or HOST.

    The runs are in the store. A page is only in memory, and is made again from its run after a restart.
    """

    def __init__(self, room: Room, dispatcher: Dispatcher, worker: Worker) -> None:
        self._room, self._dispatcher, self._worker = room, dispatcher, worker
        self._waiting_thread = Thread()
        with Store() as store:
            self._earlier_runs: dict[str, str] = room.series(store).state["reports"]
        self._by_owner = {key.split()[0]: Report(key, self._ticket_for(key)) for key in self._earlier_runs}

    def start(self, owner: str, tables: Sequence[Snapshot]) -> Report:
        """Run the tables' games, unless those very games have been run for this owner."""
        key = self._key_of(owner, tables)
        report = self._by_owner.get(owner)
        if report is None or report.key != key or report.has_failed:
            games = [table.history for table in tables]
            if owner == HOST:  # two tables may have one name
                games = [replace(each.history, name=f"{each.game.name} ({each.seating.id})") for each in tables]
            page = asyncio.create_task(self._make(key, games))
            report = self._by_owner[owner] = Report(key, self._ticket_for(key), page)
        return report

    def of_table(self, table: Snapshot) -> Report | None:
        """Return the table's report, unless a move has been taken back since, or the backend is another."""
        report = self._by_owner.get(table.seating.id)
        return report if report and report.key == self._key_of(table.seating.id, [table]) else None

    def of_host(self) -> Report | None:
        return self._by_owner.get(HOST)

    def with_ticket(self, ticket: str) -> Report:
        for report in self._by_owner.values():
            if hmac.compare_digest(report.ticket.encode(), ticket.encode()):
                return report
        raise Missing("There is no such report.")

    def page_of(self, report: Report) -> str | None:
        """Return the report's HTML, or None while it is being made. Raises Conflict if that has failed."""
        if report.page is None:
            report.page = asyncio.create_task(self._make(report.key, None))
        return report.page.result() if report.page.done() else None

    def close(self) -> None:
        for report in self._by_owner.values():
            if report.page:
                report.page.cancel()
        self._waiting_thread.close(wait_seconds=0)

    def _key_of(self, owner: str, tables: Sequence[Snapshot]) -> str:
        return " ".join([owner, self._room.config.backend, *(history_key(table.history) for table in tables)])

    def _ticket_for(self, key: str) -> str:
        """It is derived from a secret that the room keeps, so a report's address outlasts a restart."""
        return hmac.digest(self._room.host_token.encode(), key.encode(), "sha256")[:18].hex()

    async def _make(self, key: str, games: Sequence[Game] | None) -> str:
        """Run the games, or without them take up the run that was stored for the key, and return the page."""
        owner, on_hardware = key.split()[0], self._room.on_hardware
        try:
            if games is None:
                run = self._earlier_runs[key]
            elif on_hardware:
                dispatcher, table = self._dispatcher, None if owner == HOST else owner
                run = await dispatcher.spending_thread.run(dispatcher.treasurer.send_histories, key, games, table)
            else:
                run = await self._worker.run(_simulate, self._room, key, games)
            # An earlier run may be on a device, whatever the room is on now.
            await (self._waiting_thread if on_hardware or games is None else self._worker).run(_collect, run)
            return await self._worker.run(_render, run)
        except OverShare as refusal:
            raise Conflict(str(refusal)) from None
        except Exception as error:
            _LOG.warning("the report for %s failed: %s", owner, error)
            if owner == HOST:
                raise Conflict(f"The games could not be run: {error}") from None
            cause = "is too large for the backend or the budget" if isinstance(error, InputError) else "failed"
            raise Conflict(f"The run of the whole game {cause}. The host's terminal says more.") from None


def _simulate(room: Room, key: str, games: Sequence[Game]) -> str:
    """A simulator spends nothing, so a worker may have a treasurer of its own."""
    return Treasurer(room, on_job=lambda _: None).send_histories(key, games, table=None)


def _collect(run: str) -> None:
    with Store() as store:
        Runner(store, Watcher()).advance(store.plan(run), wait=True)


def _render(run: str) -> str:
    with Store() as store, TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report([store.plan(run)], store, Watcher(), page, game=None, plots=None, plot_format="svg")
        return page.read_text(encoding="utf-8")

"""Running finished games as whole circuits, and keeping the reports that set the backend beside the ideal."""

import asyncio
import hmac
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from qhw.app.reporting import write_report
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.live.decisions import Decider
from qhw.live.needs import history_key
from qhw.program.parts import Game
from qhw.serve.dispatcher import Dispatcher, OverShare
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.room import Room
from qhw.serve.tables import Snapshot
from qhw.serve.workers import Thread, Worker
from qhw.store.ledger import STOPPED
from qhw.store.store import Store

HOST = "host"
_LOG = logging.getLogger("qhw")


@dataclass
class Report:
    key: str  # its owner, and then the backend and the games
    page: asyncio.Task[str] | None = None  # None for one from before a restart, until somebody opens it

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
        self._by_owner = {key.split()[0]: Report(key) for key in self._earlier_runs}

    def start(self, owner: str, tables: Sequence[Snapshot]) -> Report:
        """Run the tables' games, unless those very games have been run for this owner."""
        key = self._key_of(owner, tables)
        report = self._by_owner.get(owner)
        if report is None or report.key != key or report.has_failed:
            games = [table.whole_game for table in tables]
            if owner == HOST:  # two tables may have one name
                games = [replace(each.whole_game, name=f"{each.game.name} ({each.seating.id})") for each in tables]
            page = asyncio.create_task(self._make(key, games))
            report = self._by_owner[owner] = Report(key, page)
        return report

    def of_table(self, table: Snapshot) -> Report | None:
        """Return the table's report, unless a move has been taken back since, or the backend is another."""
        report = self._by_owner.get(table.seating.id)
        return report if report and report.key == self._key_of(table.seating.id, [table]) else None

    def of_host(self) -> Report | None:
        return self._by_owner.get(HOST)

    def url_of(self, report: Report) -> str:
        """A browser can open this without a header. It comes from a secret of the room, so it outlasts a restart."""
        ticket = hmac.digest(self._room.host_token.encode(), report.key.encode(), "sha256")[:18]
        return f"/reports/{ticket.hex()}"

    def with_ticket(self, ticket: str) -> Report:
        for report in self._by_owner.values():
            if hmac.compare_digest(self.url_of(report).encode(), f"/reports/{ticket}".encode()):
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
        return " ".join([owner, self._room.config.backend, *(history_key(table.whole_game) for table in tables)])

    async def _make(self, key: str, games: Sequence[Game] | None) -> str:
        """Run the games, or without them take up the run that was stored for the key, and return the page."""
        owner, on_hardware = key.split()[0], self._room.on_hardware
        try:
            if games is None:
                run = self._earlier_runs[key]
            elif on_hardware:
                send, payer = partial(_send, self._room, key, games), None if owner == HOST else owner
                run = await self._dispatcher.sending_thread.run(self._dispatcher.sender.send_whole_games, send, payer)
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


def _send(room: Room, key: str, games: Sequence[Game], decider: Decider) -> str:
    """Start one run of whole games within the room's budget. The same `key` gets the same run, unless that failed."""
    runner, series, spending = decider.runner, decider.series, decider.spending
    run = series.state["reports"].get(key)
    plan = runner.store.plan(run) if run else None
    if plan is None or runner.ledger(plan).state in STOPPED:
        own = {
            "seed": room.seed_for("report"),
            "label": room.config.label or f"room {room.name}, whole games",
            "max_qpu_seconds": spending.seconds_left(),
            "verify": room.settings.get("verify", True),  # or a game without a check could show no error
        }
        config = room.config.model_copy(update=own)
        plan, estimate = runner.plan(
            [compile_game(game, Options("steer", config.feed_forward)) for game in games], config
        )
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


def _simulate(room: Room, key: str, games: Sequence[Game]) -> str:
    with Store() as store:
        return _send(room, key, games, room.decider(Runner(store, Watcher())))


def _collect(run: str) -> None:
    with Store() as store:
        Runner(store, Watcher()).advance(store.plan(run), wait=True)


def _render(run: str) -> str:
    with Store() as store, TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report([store.plan(run)], store, Watcher(), page, game=None, plots=None, plot_format="svg")
        return page.read_text(encoding="utf-8")

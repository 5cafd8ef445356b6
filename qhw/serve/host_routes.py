"""The JSON API for the host's page. `docs/reference/server-api.md` describes it."""

import asyncio
import io
import secrets
from collections import defaultdict
from typing import Annotated
from zipfile import ZIP_DEFLATED, ZipFile

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from qhw import limits
from qhw._util.text import file_stems
from qhw.app.banking import bank_statement
from qhw.errors import QhwError
from qhw.serve.accounts import Accounts
from qhw.serve.guard import bearer_token
from qhw.serve.lobby import Lobby, OpenTable
from qhw.serve.positions import Json
from qhw.serve.problems import Problem
from qhw.serve.refusals import Conflict, Forbidden, Missing
from qhw.serve.reports import Page, Report
from qhw.serve.responses import (
    describe_backend,
    describe_report,
    download,
    report_response,
    report_started,
    report_url,
    summarise,
)
from qhw.serve.room import HOST, Room
from qhw.serve.routes import Body, Text, TheLobby
from qhw.serve.tables import Snapshot
from qhw.store.store import Store

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Agreement(Body):
    """What the host was shown of a batch."""

    tables: Annotated[list[Text], Field(max_length=limits.TABLES)] | None = None
    qpu_seconds: Seconds | None = None


class NewBudget(Body):
    budget: Seconds | None = None
    share: Seconds | None = None


async def _require_host(request: Request, lobby: TheLobby) -> None:
    if not secrets.compare_digest(bearer_token(request.headers).encode(), lobby.room.host_token.encode()):
        raise Forbidden("This page needs the host's whole link, which the server printed when it started.")


router = APIRouter(prefix="/api/host", dependencies=[Depends(_require_host)])


@router.get("")
async def show_room(lobby: TheLobby) -> Response:
    accounts, bank = await asyncio.to_thread(_read_store, lobby.room)
    charges, budget, problems = accounts.charges(), accounts.budget, _problems(lobby)
    tables = [_describe_table(lobby, table, charges.pop(table.id, 0)) for table in lobby.tables.values()]
    jobs = [
        {"job": job.id, "status": job.status, "place": job.place, "run": run, "purpose": each.purpose}
        | {"backend": each.backend, "tables": sorted(each.tables)}
        for run, each in lobby.dispatcher.runs.items()
        for job in each.jobs
    ]
    queue = lobby.dispatcher.describe_wait()
    if jobs and not queue["job"]:
        queue |= {"job": jobs[0]["job"], "place": jobs[0]["place"]}
    room = {
        "name": lobby.room.name,
        "addresses": lobby.addresses,
        "tables": tables,
        "queue": queue | {"tables": [table["id"] for table in tables if table["status"] == "waiting"]},
        "jobs": jobs,
        "problem": " ".join(f"{each.message} {each.advice}" for each in problems) or None,
        "problems": [_describe_problem(problem) | {"tables": stopped} for problem, stopped in problems.items()],
        "report": report_url(lobby, lobby.reports.of_host()),
        "reports": [_list_report(lobby, report) for report in _listed_reports(lobby)],
        "bank": bank,
        "uses_bank": lobby.room.bank,
        "qpu_seconds": {
            "spent": accounts.spent,
            "held": accounts.held,
            "left": max(budget.seconds - accounts.spent, 0),
            "budget": budget.seconds,
            "share": budget.share,
            "most": budget.most,
            "removed": sum(charges.values()),
        },
    }
    return JSONResponse(room | describe_backend(lobby))


@router.get("/batch")
async def quote_batch(lobby: TheLobby) -> Response:
    finished = _finished_games(lobby)
    new = [table for table in finished if lobby.reports.is_new(table)]
    try:
        quote = await lobby.reports.quote(HOST, new) if new else None
    except QhwError as error:
        raise Conflict(f"The batch cannot be planned now. {Problem.of_error(error).message}") from None
    described = {
        "tables": quote.tables if quote else [],
        "skipped": quote.skipped if quote else {},
        "earlier": len(finished) - len(new),
        "qpu_seconds": quote.seconds if quote else 0,
        "shots": lobby.room.config.shots,
        "problem": _describe_problem(quote.problem) if quote and quote.problem else None,
    }
    return JSONResponse(described | describe_backend(lobby))


@router.post("/batch")
async def start_batch(lobby: TheLobby, body: Agreement | None = None) -> Response:
    agreed, latest = body or Agreement(), lobby.reports.of_host()
    new = [table for table in _finished_games(lobby) if lobby.reports.is_new(table)]
    if agreed.tables is not None:
        new = [table for table in new if table.seating.id in agreed.tables]
    elif latest and lobby.reports.is_current(latest) and all(t.seating.id in latest.report.whole.skipped for t in new):
        new = []
    page = lobby.reports.start(HOST, new, agreed_seconds=agreed.qpu_seconds) if new else latest
    if page is None:
        raise Conflict("Every finished game has been run by its own table.")
    return report_started(lobby, page)


@router.get("/report")
async def show_report(lobby: TheLobby) -> Response:
    return await report_response(lobby, lobby.reports.of_host())


@router.post("/retry")
async def retry(lobby: TheLobby) -> Response:
    lobby.dispatcher.retry({report.whole.run for report in _awaited_reports(lobby)})
    lobby.take_up_stopped_tables()
    return JSONResponse({}, 202)


@router.post("/budget")
async def change_budget(body: NewBudget, lobby: TheLobby) -> Response:
    def change() -> None:
        amounts = {"seconds": body.budget, "share": body.share}
        with Store() as store:
            lobby.room.change_budget(store, **{key: each for key, each in amounts.items() if each is not None})

    await asyncio.to_thread(change)
    lobby.dispatcher.resume()
    return await show_room(lobby)


@router.post("/tables/{table_id}/remove")
async def remove_table(table_id: str, lobby: TheLobby) -> Response:
    if table_id not in lobby.tables:
        raise Missing("There is no such table.")
    await lobby.remove(lobby.tables[table_id])
    return await show_room(lobby)


@router.get("/games")
async def download_games(lobby: TheLobby) -> Response:
    """The host's screen may be a projector, so a game that is still being played keeps its secrets here too."""
    played = [table.snapshot for table in lobby.tables.values() if table.snapshot.seating.mode != "replay"]
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for stem, table in zip(file_stems(each.game.name for each in played), played, strict=True):
            archive.writestr(f"{'finished' if table.is_over else 'unfinished'}/{stem}.yaml", table.file_text())
    return download(packed.getvalue(), "games.zip", "application/zip")


def _read_store(room: Room) -> tuple[Accounts, list[Json]]:
    with Store() as store:
        return Accounts(store, room.series(store), room.budget(store)), bank_statement(store).to_json()["deposits"]


def _finished_games(lobby: Lobby) -> list[Snapshot]:
    snapshots = [table.snapshot for table in lobby.tables.values()]
    if finished := [each for each in snapshots if each.is_over and each.seating.mode != "replay"]:
        return finished
    raise Conflict("No game has finished yet.")


def _awaited_reports(lobby: Lobby) -> dict[Report, list[str]]:
    """The reports on today's backend that tables still lack, with those tables."""
    awaited = defaultdict(list)
    for table in lobby.tables.values():
        page = lobby.reports.of_table(table.snapshot, refused=False)
        if page and lobby.reports.is_current(page) and lobby.reports.status(page) != "ready":
            awaited[page.report].append(table.id)
    return awaited


def _listed_reports(lobby: Lobby) -> list[Report]:
    """One that has failed is left out once its games have been run again."""
    latest = (lobby.reports.of_table(table.snapshot) for table in lobby.tables.values())
    needed = {*_awaited_reports(lobby), *(page.report for page in latest if page)}
    return [each for each in lobby.reports.all if each in needed or lobby.reports.status(Page(each)) != "failed"]


def _problems(lobby: Lobby) -> dict[Problem, list[str]]:
    """What holds tables or reports up, with their tables."""
    problems = defaultdict(list)
    for table in lobby.tables.values():
        if table.problem:
            problems[table.problem._replace(public="")].append(table.id)
    for report, tables in _awaited_reports(lobby).items():
        if problem := lobby.reports.problem_of(report):
            problems[problem._replace(public="")] += tables
    return problems


def _describe_problem(problem: Problem) -> Json:
    return {key: getattr(problem, key) for key in ("cause", "message", "advice", "seconds")}


def _describe_table(lobby: Lobby, table: OpenTable, charged: float) -> Json:
    snapshot = table.snapshot
    return summarise(lobby, table) | {
        "number": snapshot.seating.number,
        "moves": len(snapshot.game.moves),
        "watch_token": snapshot.seating.watch_token,
        "qpu_seconds": charged,
        **describe_report(lobby, snapshot),
    }


def _list_report(lobby: Lobby, report: Report) -> Json:
    whole, problem = report.whole, lobby.reports.problem_of(report)
    return {
        "url": lobby.reports.url_of(Page(report)),
        "status": lobby.reports.status(Page(report)),
        "message": problem.message if problem else None,
        "run": whole.run,
        "created": whole.created,
        "backend": whole.backend,
        "origin": "hardware" if whole.hardware else "simulated",
        "is_batch": whole.owner == HOST,
        "tables": [table for table in whole.games if table not in whole.skipped],
        "skipped": whole.skipped,
    }

"""The JSON API for the host's page."""

import asyncio
import io
import secrets
from zipfile import ZIP_DEFLATED, ZipFile

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse

from qhw._util.text import file_stems
from qhw.app.banking import bank_statement
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.serve.guard import bearer_token
from qhw.serve.positions import Json
from qhw.serve.refusals import Conflict, Forbidden
from qhw.serve.reports import HOST
from qhw.serve.responses import describe_backend, download, report_response, report_started, report_url, summarise
from qhw.serve.room import Room
from qhw.serve.routes import TheLobby
from qhw.store.store import Store


async def _require_host(request: Request, lobby: TheLobby) -> None:
    if not secrets.compare_digest(bearer_token(request.headers).encode(), lobby.room.host_token.encode()):
        raise Forbidden("This page needs the host's link, which the server printed when it started.")


router = APIRouter(prefix="/api/host", dependencies=[Depends(_require_host)])


@router.get("")
async def show_room(lobby: TheLobby) -> Response:
    accounts, charges = await asyncio.to_thread(_read_accounts, lobby.room)
    listed = []
    for table in lobby.tables.values():
        extras = {
            "moves": len(table.snapshot.game.moves),
            "watch_token": table.snapshot.seating.watch_token,
            "qpu_seconds": charges.get(table.id, 0),
        }
        listed.append(summarise(lobby, table) | extras)
    queue = lobby.dispatcher.describe_wait() | {
        "tables": [table["id"] for table in listed if table["status"] == "waiting"]
    }
    room = {
        "addresses": lobby.addresses,
        "tables": listed,
        "queue": queue,
        "problem": lobby.problem,
        "report": report_url(lobby, lobby.reports.of_host()),
    }
    return JSONResponse(room | describe_backend(lobby) | accounts)


@router.post("/batch")
async def start_batch(lobby: TheLobby) -> Response:
    snapshots = [table.snapshot for table in lobby.tables.values()]
    finished = [each for each in snapshots if each.is_over and each.seating.mode != "replay"]
    if not finished:
        raise Conflict("No game has finished yet.")
    return report_started(lobby, lobby.reports.start(HOST, finished))


@router.get("/report")
async def show_report(lobby: TheLobby) -> Response:
    return report_response(lobby, lobby.reports.of_host())


@router.post("/retry")
async def retry(lobby: TheLobby) -> Response:
    lobby.retry()
    return JSONResponse({}, 202)


@router.get("/games")
async def download_games(lobby: TheLobby) -> Response:
    """The host's screen may be a projector, so a game that is still being played keeps its secrets here too."""
    played = [table.snapshot for table in lobby.tables.values() if table.snapshot.seating.mode != "replay"]
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for stem, table in zip(file_stems(each.game.name for each in played), played, strict=True):
            archive.writestr(f"{'finished' if table.is_over else 'unfinished'}/{stem}.yaml", table.file_text())
    return download(packed.getvalue(), "games.zip", "application/zip")


def _read_accounts(room: Room) -> tuple[Json, dict[str, float]]:
    """Return the bank and the budget, and what each table has been charged."""
    with Store() as store:
        decider = room.decider(Runner(store, Watcher()))
        spent, budget = decider.spending.seconds_spent(), decider.config.max_qpu_seconds
        accounts = {
            "bank": bank_statement(store).to_json()["deposits"],
            "uses_bank": room.bank,
            "qpu_seconds": {"spent": spent, "left": max(budget - spent, 0), "budget": budget, "share": room.share},
        }
        return accounts, decider.series.state["charges"]

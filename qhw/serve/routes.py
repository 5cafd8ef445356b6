"""The JSON API for players and watchers. `docs/reference/server-api.md` describes it."""

from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from qhw import limits
from qhw._util.text import file_stems
from qhw.serve import actions, new_tables, positions
from qhw.serve.guard import bearer_token
from qhw.serve.lobby import Lobby, OpenTable
from qhw.serve.new_tables import Setup
from qhw.serve.refusals import Conflict, Forbidden, Refusal
from qhw.serve.responses import (
    describe_backend,
    describe_links,
    download,
    notice_page,
    report_response,
    report_started,
    table_response,
)
from qhw.serve.tables import DRAW, HINTS, REMATCH, UNDO, Snapshot

router = APIRouter()

_LONG_POLL_SECONDS = 25
_SIMULATION_SECONDS = 1
_MOST_CLICKS = 64

Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewTable(Body):
    rules: Text
    mode: Literal["computer", "shared", "invite"]
    name: Text | None = None
    settings: dict[Text, bool | int | float | Text | list[int | float | Text]] | None = None
    side: Text | None = None
    strategy: Text | None = None


class NewMove(Body):
    move: Text
    version: int


class Answer(Body):
    accept: bool | None = None


class Resignation(Body):
    side: Text | None = None


class Clicks(Body):
    verb: Text
    squares: Annotated[list[Text], Field(max_length=_MOST_CLICKS)]


class Presence(Body):
    page: Text
    is_leaving: bool = False


class Visit(NamedTuple):
    """A request at a table that its token opens."""

    lobby: Lobby
    table: OpenTable
    token: str
    seats: list[str]

    @property
    def is_creator(self) -> bool:
        return self.token == self.table.snapshot.seating.creator_token


async def _lobby(request: Request) -> Lobby:
    lobby: Lobby = request.app.state.lobby
    return lobby


TheLobby = Annotated[Lobby, Depends(_lobby)]


async def _visit(table_id: str, request: Request) -> Visit:
    lobby, token = request.app.state.lobby, bearer_token(request.headers)
    table, seats = lobby.admit(table_id, token)
    return Visit(lobby, table, token, seats)


Visitor = Annotated[Visit, Depends(_visit)]


async def _seated(table_id: str, request: Request) -> Visit:
    visit = await _visit(table_id, request)  # FastAPI is slow to resolve a chain of dependencies
    if not visit.seats:
        raise Forbidden("This link is for watching, and holds no seat.")
    return visit


Player = Annotated[Visit, Depends(_seated)]


async def _count_new_table(request: Request) -> None:
    assert request.client
    request.app.state.new_tables.count(request.client.host)


@router.get("/api/games")
async def list_games(lobby: TheLobby) -> Response:
    return JSONResponse({"games": lobby.offers, **describe_backend(lobby)})


@router.post("/api/tables", dependencies=[Depends(_count_new_table)])
async def create_table(body: NewTable, lobby: TheLobby) -> Response:
    setup = Setup(body.rules, body.mode, body.name or "", body.settings or {}, body.side, body.strategy)
    table = await lobby.create(new_tables.create, setup, heavy=setup.is_heavy)
    return JSONResponse({"id": table.id, "token": table.snapshot.seating.creator_token, **describe_links(table)})


@router.post("/api/replays", dependencies=[Depends(_count_new_table)])
async def create_replay(
    request: Request, lobby: TheLobby, name: Annotated[str, Query(max_length=limits.TEXT_LENGTH)] = ""
) -> Response:
    table = await lobby.create(new_tables.create_replay, await request.body(), name, heavy=True)
    return JSONResponse({"id": table.id, "token": table.snapshot.seating.creator_token})


@router.get("/api/tables/{table_id}")
async def show_table(visit: Visitor, request: Request, after: int | None = None) -> Response:
    if after is not None and not request.app.state.is_closing:
        await visit.table.wait_for_change(after, _LONG_POLL_SECONDS)
        await _wait_for_simulation(visit)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/moves")
async def play_move(body: NewMove, visit: Player) -> Response:
    def require_version(table: OpenTable) -> None:
        if not table.position_version <= body.version <= table.version:
            raise Conflict("The game has moved on since you last saw it.")

    await visit.lobby.act(visit.table, actions.play, visit.seats, body.move, check=require_version)
    await _wait_for_simulation(visit)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/undo")
async def undo(visit: Player, body: Answer | None = None) -> Response:
    def require_no_job(table: OpenTable) -> None:
        if table.status == "waiting" and not (body and body.accept is False):
            raise Conflict("The last move cannot be undone while its outcome is on its way.")

    await _ask_or_answer(visit, body, UNDO, actions.ask_to_undo, check=require_no_job)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/resign")
async def resign(visit: Player, body: Resignation | None = None) -> Response:
    await visit.lobby.act(visit.table, actions.resign, visit.seats, body.side if body else None)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/hints")
async def allow_hints(visit: Player, body: Answer | None = None) -> Response:
    await _ask_or_answer(visit, body, HINTS, actions.ask_for_hints)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/rematch", dependencies=[Depends(_count_new_table)])
async def rematch(visit: Player, body: Answer | None = None) -> Response:
    lobby, table = visit.lobby, visit.table
    async with table.thinking:  # so that two who ask at once make one table
        await _ask_or_answer(visit, body, REMATCH, actions.ask_for_rematch)
        if table.snapshot.seating.rematch_agreed and not table.snapshot.seating.rematch:
            setup = Setup.for_rematch(table.snapshot)
            following = await lobby.create(new_tables.create, setup, heavy=setup.is_heavy)
            await lobby.act(table, actions.link_rematch, following.snapshot.seating)
    return await _table_response(visit)


@router.post("/api/tables/{table_id}/draw")
async def answer_draw(body: Answer, visit: Player) -> Response:
    await visit.lobby.act(visit.table, actions.answer, visit.seats, DRAW, bool(body.accept))
    return await _table_response(visit)


@router.get("/api/tables/{table_id}/hint")
async def hint(visit: Player) -> Response:
    async with visit.table.thinking:
        snapshot = visit.table.snapshot
        if snapshot.turn not in visit.seats:
            raise Forbidden("A hint is for the side whose turn it is.")
        if not snapshot.seating.allows_hints:
            raise Forbidden("The other players have not agreed to hints.")
        return JSONResponse(await visit.lobby.workers.background.run(positions.suggest_move, snapshot))


@router.post("/api/tables/{table_id}/why-not")
async def explain_clicks(body: Clicks, visit: Player) -> Response:
    snapshot = visit.table.snapshot
    if snapshot.turn not in visit.seats:
        raise Forbidden("It is not the turn of this link's seat.")
    return JSONResponse(await visit.table.worker.run(positions.explain_clicks, snapshot, body.verb, body.squares))


@router.post("/api/tables/{table_id}/presence")
async def note_presence(body: Presence, visit: Visitor) -> Response:
    pages = visit.table.note_page(body.page, None if body.is_leaving else visit.seats)
    connected = [side for side in visit.table.snapshot.sides if any(side in seats for seats in pages)]
    return JSONResponse({"connected": connected, "watchers": pages.count([])})


@router.get("/api/tables/{table_id}/steps/{step}")
async def show_step(step: int, visit: Visitor, as_seen: bool = False) -> Response:
    async with visit.table.thinking:
        snapshot, seat = visit.table.snapshot, visit.table.viewpoint(visit.seats)
        if snapshot.secrets and not as_seen:
            raise Conflict("This game has secrets, so it can be stepped through only once it is over.")
        return JSONResponse(await visit.table.worker.run(positions.describe_step, snapshot, step, seat))


@router.get("/api/tables/{table_id}/file")
async def download_file(visit: Visitor) -> Response:
    snapshot = visit.table.snapshot
    (stem,) = file_stems([snapshot.game.name])
    return download(snapshot.file_text(), f"{stem}.yaml" if stem.isascii() else "game.yaml", "application/yaml")


@router.post("/api/tables/{table_id}/report")
async def start_report(visit: Visitor) -> Response:
    if not (visit.seats or visit.is_creator):
        raise Forbidden("Only a player can have the game run.")
    if not visit.table.snapshot.is_over:
        raise Conflict("The whole history can be run once the game is over.")
    reports, snapshot = visit.lobby.reports, visit.table.snapshot
    earlier = None if reports.is_new(snapshot) else reports.of_table(snapshot)
    return report_started(visit.lobby, earlier or reports.start(visit.table.id, [snapshot]))


@router.get("/api/tables/{table_id}/report")
async def show_report(visit: Visitor) -> Response:
    return await report_response(visit.lobby, visit.lobby.reports.of_table(visit.table.snapshot))


@router.get("/reports/{ticket}")
async def open_report(ticket: str, request: Request, lobby: TheLobby) -> Response:
    is_browser = "text/html" in request.headers.get("accept", "")
    try:
        response = await report_response(lobby, lobby.reports.with_ticket(ticket))
    except Refusal as refusal:
        if is_browser:
            return notice_page(str(refusal), refusal.status)
        raise
    if is_browser and response.status_code == 202:
        return notice_page("This report is on its way, and will open here by itself.", 202)
    return response


async def _wait_for_simulation(visit: Visit) -> None:
    """A simulator's outcome is a moment away, so the position before it is not worth describing."""
    if visit.table.status == "waiting" and not visit.lobby.on_hardware:
        await visit.table.wait_for_change(visit.table.version, _SIMULATION_SECONDS)


async def _ask_or_answer(
    visit: Visit,
    body: Answer | None,
    proposal: str,
    ask: Callable[..., Snapshot],
    check: Callable[[OpenTable], None] | None = None,
) -> None:
    if body is None or body.accept is None:
        await visit.lobby.act(visit.table, ask, visit.seats, check=check)
    else:
        await visit.lobby.act(visit.table, actions.answer, visit.seats, proposal, body.accept, check=check)


async def _table_response(visit: Visit) -> Response:
    return await table_response(visit.lobby, visit.table, visit.token)

"""The answers that the players' routes and the host's share."""

from html import escape

from fastapi import Response
from fastapi.responses import HTMLResponse, JSONResponse

from qhw.games import rules_named
from qhw.games.labels import resigned_of
from qhw.live.needs import count_by_backend
from qhw.serve.lobby import Lobby, OpenTable
from qhw.serve.positions import Json, describe_outcomes
from qhw.serve.refusals import Missing
from qhw.serve.reports import Page
from qhw.serve.tables import Snapshot

# The report's script and styles are inline. The sandbox keeps it away from the tokens that the pages hold.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'"
)
_RENDER_SECONDS = 2


def report_started(lobby: Lobby, page: Page) -> Response:
    return JSONResponse({"url": lobby.reports.url_of(page)}, 202)


async def report_response(lobby: Lobby, page: Page | None) -> Response:
    if page is None:
        raise Missing("No report has been asked for yet.")
    html = await lobby.reports.html_of(page, wait_seconds=_RENDER_SECONDS)
    if html is None:
        return report_started(lobby, page)
    return HTMLResponse(
        html, headers={"Content-Security-Policy": _REPORT_POLICY, "Content-Location": lobby.reports.url_of(page)}
    )


def notice_page(sentence: str, status: int) -> Response:
    """For a browser that has opened a report's link too early, or in vain. While the report is to come, it reloads."""
    html = (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">'
        '<title>Quantum games</title><link rel="icon" href="/static/icon.svg">'
        f'<link rel="stylesheet" href="/static/page.css"><main><p class="panel">{escape(sentence)}</p></main></html>'
    )
    return HTMLResponse(html, status, {"Refresh": "2"} if status == 202 else {})


def report_url(lobby: Lobby, page: Page | None) -> str | None:
    return lobby.reports.url_of(page) if page and lobby.reports.status(page) != "failed" else None


def describe_report(lobby: Lobby, table: Snapshot) -> Json:
    page = lobby.reports.of_table(table)
    status = lobby.reports.status(page) if page else None
    return {
        "report": report_url(lobby, page),
        "report_status": status,
        "report_message": lobby.reports.describe_failure(page) if page and status == "failed" else None,
        "can_run": lobby.reports.is_new(table),
    }


def download(content: str | bytes, name: str, media_type: str) -> Response:
    return Response(content, media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def describe_backend(lobby: Lobby) -> Json:
    return {"backend": lobby.backend, "origin": "hardware" if lobby.on_hardware else "simulated"}


def _describe_sources(lobby: Lobby, table: OpenTable) -> Json:
    """Name the backends that the outcomes came from. One simulated outcome makes the game's `origin` simulated."""
    sources = [
        {"backend": backend, "origin": "hardware" if hardware else "simulated", "outcomes": count}
        for (backend, hardware), count in count_by_backend(table.snapshot.outcomes).items()
    ]
    simulated = [source for source in sources if source["origin"] == "simulated"]
    named = (simulated or sources or [describe_backend(lobby)])[-1]
    return {"backend": named["backend"], "origin": named["origin"], "sources": sources}


def summarise(lobby: Lobby, table: OpenTable) -> Json:
    """What anybody at the table may know of it, without the position."""
    snapshot, status = table.snapshot, table.status
    return {
        "id": table.id,
        "version": table.version,
        "name": snapshot.game.name,
        "rules": snapshot.game.rules,
        "title": rules_named(snapshot.game.rules).title,
        "mode": snapshot.seating.mode,
        "sides": snapshot.sides,
        "turn": snapshot.turn,
        "status": status,
        "verdict": snapshot.verdict,
        "resigned": resigned_of(snapshot.game),
        "waiting": lobby.dispatcher.describe_wait(table.id) if status == "waiting" else None,
        "message": table.problem.public if table.problem else None,
        **_describe_sources(lobby, table),
    }


async def table_response(lobby: Lobby, table: OpenTable, token: str) -> Response:
    """The table as the holder of this token may see it."""
    snapshot, seating = table.snapshot, table.snapshot.seating
    seats, proposal = table.seats_of(token), None
    if seating.proposal:
        proposal = {"kind": seating.proposal_kind, "by": seating.agreed[0]}
    described = {
        **summarise(lobby, table),
        "server": describe_backend(lobby),
        "seats": seats,
        "outcomes": describe_outcomes(snapshot),
        "computers": snapshot.computers,
        "strength": rules_named(snapshot.game.rules).strengths.get(snapshot.strategy or "", snapshot.strategy),
        "proposal": proposal,
        "waits_for": seating.awaited(snapshot.computers),
        "answer": seating.answer,
        "rematch": None,
        "note": seating.note,
        "can_undo": table.can_undo,
        "hints": seating.allows_hints,
        **describe_report(lobby, snapshot),
    }
    if seating.rematch and token in seating.rematch["tokens"]:
        described["rematch"] = {"id": seating.rematch["id"], "token": seating.rematch["tokens"][token]}
    if token == seating.creator_token:
        described |= describe_links(table) | {"addresses": lobby.addresses}
    # Nothing is awaited before this, so the position belongs to the version above.
    return JSONResponse(described | {"position": await table.position(seats)})


def describe_links(table: OpenTable) -> Json:
    seating = table.snapshot.seating
    invites = {sides[0]: token for token, sides in seating.seats.items() if token != seating.creator_token}
    return {"watch_token": seating.watch_token, "invites": invites}

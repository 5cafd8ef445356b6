"""The answers that the players' routes and the host's share."""

from fastapi import Response
from fastapi.responses import HTMLResponse, JSONResponse

from qhw.games import rules_named
from qhw.games.labels import resigned_of
from qhw.live.needs import count_by_backend
from qhw.serve.lobby import Lobby, OpenTable
from qhw.serve.positions import Json, describe_outcomes
from qhw.serve.refusals import Missing
from qhw.serve.reports import Report

# The report's script and styles are inline. The sandbox keeps it away from the tokens that the pages hold.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'"
)


def report_started(lobby: Lobby, report: Report) -> Response:
    return JSONResponse({"url": lobby.reports.url_of(report)}, 202)


def report_response(lobby: Lobby, report: Report | None) -> Response:
    if report is None:
        raise Missing("No report has been asked for yet.")
    page = lobby.reports.page_of(report)
    if page is None:
        return report_started(lobby, report)
    return HTMLResponse(
        page, headers={"Content-Security-Policy": _REPORT_POLICY, "Content-Location": lobby.reports.url_of(report)}
    )


def report_url(lobby: Lobby, report: Report | None) -> str | None:
    return lobby.reports.url_of(report) if report and not report.has_failed else None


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
        "message": table.stopped,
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
        "report": report_url(lobby, lobby.reports.of_table(snapshot)),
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

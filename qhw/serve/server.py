"""Putting the routes, the pages and the guard together, and listening on a socket."""

import asyncio
import logging
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil
import qiskit  # noqa: F401 - Qiskit can crash if the thread that first imported it ends, so no worker may be first
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from qhw import limits
from qhw._util.paths import home
from qhw._util.text import printable, quoted
from qhw.errors import InputError, QhwError
from qhw.serve import host_routes, routes
from qhw.serve.guard import Guard, RateLimit
from qhw.serve.lobby import Lobby
from qhw.serve.refusals import Refusal
from qhw.serve.room import Room
from qhw.serve.workers import Workers

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_LOG = logging.getLogger("qhw")


class Server(uvicorn.Server):
    """Serves one room. Call `run([listen(host, port)])`, which returns after an interrupt or `should_exit`."""

    def __init__(self, room: Room, *, addresses: Sequence[str], workers: Workers | None = None) -> None:
        """The `addresses` are the URLs that players use, the best first. A request for any other name is refused."""
        self.lobby = Lobby(room, workers or Workers(), addresses)
        self.app = _make_app(self.lobby)
        config = uvicorn.Config(
            self.app, log_level="warning", lifespan="off", ws="none", server_header=False, timeout_graceful_shutdown=3
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.lobby.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.state.is_closing = True
        for table in self.lobby.tables.values():
            table.announce()  # which ends the long polls
        await asyncio.sleep(0)
        await super().shutdown(sockets)
        self.lobby.close()


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket. Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(f"cannot listen on port {port} of {quoted(host)}: {cause}") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for the client to acknowledge the headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def addresses_of(listener: socket.socket, host: str) -> list[str]:
    """List the URLs of a socket that was opened on `host`, with the likeliest to work first."""
    bound, port = listener.getsockname()[:2]
    names = [host]
    if ip_address(bound).is_unspecified:
        # A phone can seldom look a laptop's name up, so the numbers come first.
        names = [*_own_numbers(listener.family), socket.gethostname(), f"{socket.gethostname()}.local"]
    return [f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}" for name in names]


def _own_numbers(family: socket.AddressFamily) -> list[str]:
    """This computer's IP addresses on the networks that it is connected to."""
    is_up = {name: stats.isup for name, stats in psutil.net_if_stats().items()}
    found = [
        ip_address(each.address)
        for interface, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == family and is_up.get(interface)
    ]
    return [str(number) for number in found if not (number.is_loopback or number.is_link_local)]


def _make_app(lobby: Lobby) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its pages of documentation would load scripts from elsewhere
    app.state.lobby, app.state.is_closing = lobby, False
    app.state.new_tables = RateLimit(limits.NEW_TABLES, "new tables")
    app.include_router(routes.router)
    app.include_router(host_routes.router)
    for path in ("/", "/t/{table_id}", "/host"):
        app.add_api_route(path, _send_page)
    app.mount("/static", _StaticFiles(directory=_STATIC))
    for kind in (QhwError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, addresses=lobby.addresses, knows_token=lobby.knows)
    return app


class _StaticFiles(StaticFiles):
    """Python takes a file's type from the Windows registry, which may say text/plain, and a browser then refuses it."""

    def file_response(self, full_path: Any, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        response.headers["Content-Type"] = f"{_MEDIA_TYPES[Path(full_path).suffix]}; charset=utf-8"
        return response


async def _send_page() -> Response:
    return FileResponse(_STATIC / "index.html", media_type="text/html")


async def _explain(_: Request, error: Exception) -> Response:
    """Answer any failure with a sentence. That of the server's own could name the host's files, so it is logged."""
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][1:3])) or "the request"
        status, sentence = 400, f"{place[: limits.TEXT_LENGTH]}: {fault['msg']}."
        if fault["type"] in ("json_invalid", "model_attributes_type"):
            sentence = "The request's body must be one JSON object."
    elif isinstance(error, HTTPException):
        status, sentence = error.status_code, f"{error.detail}."
    elif isinstance(error, Refusal):
        status, sentence = error.status, str(error)
    elif isinstance(error, InputError) and str(home()) not in str(error):
        status, sentence = 400, str(error)
    else:
        _LOG.warning("a request failed: %s", error)
        status, sentence = 500, "The server has failed. The host's terminal says why."
    return JSONResponse({"error": "\n".join(map(printable, sentence.splitlines()))}, status)

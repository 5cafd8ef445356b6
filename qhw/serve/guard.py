"""What every request passes before it is routed: the checks of its Host and Origin, its rate and its size."""

import time
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qhw import limits
from qhw.serve.refusals import Forbidden, Refusal, TooLarge, TooMany

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_WINDOW_SECONDS = 10


class RateLimit:
    """Allows each client so many requests in every ten seconds."""

    def __init__(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self._window_start = time.monotonic()
        self._counts: dict[str, int] = {}

    def count(self, client: str) -> None:
        """Count a request. Raises TooMany if it is one too many."""
        if time.monotonic() - self._window_start >= _WINDOW_SECONDS:
            self._window_start, self._counts = time.monotonic(), {}
        self._counts[client] = self._counts.get(client, 0) + 1
        if self._counts[client] > self._most:
            raise TooMany(f"The limit is {self._most:,} {self._what} in {_WINDOW_SECONDS} seconds. Wait a moment.")


class Guard:
    """ASGI middleware. It lets in the host names of the `addresses`, which are URLs, and of this computer."""

    def __init__(self, app: ASGIApp, *, addresses: Collection[str], knows_token: Callable[[str], bool]) -> None:
        self._app, self._knows_token = app, knows_token
        self._names = {"localhost", "127.0.0.1", "::1", *(urlsplit(address).hostname for address in addresses)}
        # A whole class may share one address, so those who hold a token are counted by that.
        self._by_token = RateLimit(limits.REQUESTS_OF_A_LINK, "requests")
        self._by_address = RateLimit(limits.REQUESTS_OF_AN_ADDRESS, "requests")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._validate(scope)
            unread = [await _read_body(receive)]
        except Refusal as refusal:
            await JSONResponse({"error": str(refusal)}, refusal.status)(scope, receive, send_with_headers)
            return

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send_with_headers)

    def _validate(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A foreign name would let a page from elsewhere reach this server by pointing its own name here.
        if _name_in(host) not in {*self._names, scope["server"][0]}:
            raise Forbidden("This server does not answer to that host name.")
        if "origin" in headers and headers["origin"] not in (f"http://{host}", f"https://{host}"):
            raise Forbidden("This server takes no requests from other sites.")
        token = bearer_token(headers)
        if self._knows_token(token):
            self._by_token.count(token)
        else:
            self._by_address.count(scope["client"][0])


def bearer_token(headers: Headers) -> str:
    return headers.get("authorization", "").removeprefix("Bearer ")


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


async def _read_body(receive: Receive) -> Message:
    """Read the whole body as one message, counting what arrives and not what the client declares."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > limits.REQUEST_BYTES:
            raise TooLarge(f"A request may hold {limits.REQUEST_BYTES:,} bytes at most.")
        if not message.get("more_body"):
            return {"type": "http.request", "body": bytes(body)}
    return message

"""Serving the games to browsers."""

import ipaddress
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from qhw._util.text import one_of, quoted
from qhw.cli.options import UseBank, Yes, configured
from qhw.cli.terminal import show
from qhw.config import NOT_FOR_LIVE_GAMES, Config
from qhw.errors import InputError


@configured(but=NOT_FOR_LIVE_GAMES)
def serve(
    config: Config,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets other computers in")
    ] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="The address that players use, if a proxy stands in front")
    ] = None,
    room: Annotated[
        str, typer.Option(metavar="NAME", help="Each room has its own tables, host's link and budget")
    ] = "main",
    budget: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="The QPU time to start with; the host can raise it to --max-qpu-seconds"
        ),
    ] = None,
    share: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="The QPU time of one table; by default a third of the budget"),
    ] = None,
    bank: UseBank = None,
    yes: Yes = False,
) -> None:
    """Play in a browser, invite a friend, or host a class."""
    from qhw._util.timeouts import Deadline
    from qhw.cli.watching import running
    from qhw.serve.room import open_room
    from qhw.serve.server import Server, addresses_of, listen

    proxies = [_validate_url(url)] if url else []
    with (
        running(yes=yes) as runner,
        runner.store.locked(f"the room {quoted(room)}", Deadline(0)),
        listen(host, port) as listener,
    ):
        opened = open_room(runner, room, config, bank=bool(bank), share=share, budget=budget)
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        link, *other_links = addresses = [*proxies, *addresses_of(listener, host)]
        server = Server(opened, addresses=addresses)

        backend = opened.config.backend
        show(f"Games on {backend}" if opened.on_hardware else f"Games on {backend} (simulated)", style="bold")
        show(f"Play:  {link}/", f"Host:  {link}/host#{opened.host_token}")
        if not address.is_loopback:
            if other_links:
                show(f"If players cannot reach that, try {one_of(other_links)}", style="dim")
            where = "any of this computer's addresses" if address.is_unspecified else bound
            show(
                f"Anyone who can reach port {port} at {where} can start games, and links travel unencrypted.",
                style="yellow",
            )
        elif not url:
            show("Only this computer can reach it.", style="dim")
        if opened.on_hardware:
            seconds, one_share, most = opened.budget(runner.store)
            ceiling = f", which the host's page can raise to {most:g} s" if seconds < most else ""
            show(f"The budget is {seconds:g} s{ceiling}. One table may take {one_share:.3g} s.", style="dim")
        show("Keep the host's link to yourself. Ctrl-C stops the server, and every game is kept.", style="dim")
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _validate_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.path in ("", "/"):
            return url.rstrip("/")
    raise InputError(f"--url: {quoted(url)} is not written like https://games.example.org")

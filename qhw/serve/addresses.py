"""The addresses at which players reach a server."""

import socket
from ipaddress import ip_address

import psutil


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

"""Naming a backend object in a config, which holds only text.

A run's backend is "qiskit:NAME". Many objects can share a name, such as two AerSimulators with different noise, so
until it is planned the name is followed by "@" and a token that stands for the object in this process.
"""

import secrets
from typing import Any
from weakref import WeakValueDictionary

from qhw._util.text import keyword, printable, quoted
from qhw.errors import InputError

_PREFIX = "qiskit:"
_LONGEST_NAME = 100

_backends: WeakValueDictionary[str, Any] = WeakValueDictionary()


def is_qiskit_backend(name: str) -> bool:
    return name.startswith(_PREFIX)


def name_of(backend: Any) -> str:
    """The name under which a backend's runs are stored. The prefix keeps it from passing for one of IBM's."""
    return _PREFIX + keyword(printable(str(backend.name))).replace("@", "_")[:_LONGEST_NAME]


def make_handle(backend: Any) -> str:
    """Text for a config's `backend`. It is good for as long as the caller holds the object."""
    _validate_backend(backend)
    token = next((token for token, known in _backends.items() if known is backend), None) or secrets.token_hex(8)
    _backends[token] = backend
    return f"{name_of(backend)}@{token}"


def rebind(token: str, backend: Any, *, name: str) -> None:
    """Let an object stand in for the one that a stored run was made with, which may have been in another process."""
    _validate_backend(backend)
    if name_of(backend) != name:
        raise InputError(f"backend: the run is on {name}, and this is {name_of(backend)}")
    _backends[token] = backend


def token_in(handle: str) -> str | None:
    return handle.partition("@")[2] or None


def find_backend(token: str | None) -> Any | None:
    return _backends.get(token or "")


def _validate_backend(backend: Any) -> None:
    from qiskit.providers import BackendV2

    if not isinstance(backend, BackendV2):
        given = f"the class {backend.__name__}" if isinstance(backend, type) else type(backend).__name__
        raise InputError(f"backend is a name such as fake_kingston, or an instance of Qiskit's BackendV2, not {given}")
    if any(each.__name__ == "IBMBackend" for each in type(backend).__mro__):
        raise InputError(
            f"backend: give an IBM device by its name, {quoted(backend.name)}, "
            "so that qhw can price its jobs and find them again"
        )

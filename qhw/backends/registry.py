"""Which provider runs a backend. A backend that none of them serves is simulated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from qhw._util.timeouts import Deadline
from qhw.backends.ibm.billing import IBM_LIMITS
from qhw.backends.provider import Instance, Provider
from qhw.backends.qiskit_backend.handles import find_backend, is_qiskit_backend, token_in
from qhw.config import Config
from qhw.errors import InputError

LEAST_BUSY = "least_busy"

SNAPSHOT_LIMITS = IBM_LIMITS
"""The snapshots are of IBM's devices, so a simulated run is split and priced as IBM would."""


@dataclass(frozen=True)
class ProviderKind:
    """All that is known of a provider without signing in to it."""

    name: str  # stored with each run
    title: str  # for messages
    serves: Callable[[str], bool]  # given a backend's name
    connect: Callable[[str | None, str | None, Deadline], Provider]  # given an account and an instance


def _connect_to_ibm(account: str | None, instance: str | None, deadline: Deadline) -> Provider:
    from qhw.backends.ibm.service import IbmProvider  # IBM's client takes seconds to import

    return IbmProvider(account=account, instance=instance, deadline=deadline)


IBM = ProviderKind("ibm", "IBM", lambda backend: backend == LEAST_BUSY or backend.startswith("ibm_"), _connect_to_ibm)


def _connect_to_qiskit(account: str | None, token: str | None, deadline: Deadline) -> Provider:
    from qhw.backends.qiskit_backend.service import QiskitProvider

    return QiskitProvider(token)


QISKIT = ProviderKind("qiskit", "the Qiskit backend", is_qiskit_backend, _connect_to_qiskit)
"""A user's own `BackendV2`. Its instance is the token that stands for the object."""

PROVIDERS = {kind.name: kind for kind in (IBM, QISKIT)}


def provider_for(backend: str) -> ProviderKind | None:
    """The provider that runs a backend, or None if qhw simulates it."""
    return next((kind for kind in PROVIDERS.values() if kind.serves(backend)), None)


def origin_of(config: Config) -> Literal["simulated", "hardware"]:
    """What a config's backend is. The config's `origin` settles that only where qhw has to guess."""
    name = config.backend.partition("@")[0]
    is_simulated, is_certain = provider_for(name) is None, not is_qiskit_backend(name)
    if backend := find_backend(token_in(config.backend)):
        from qhw.backends.qiskit_backend import vendors

        is_simulated, is_certain = vendors.looks_simulated(backend), vendors.simulates_locally(backend)
    found: Literal["simulated", "hardware"] = "simulated" if is_simulated else "hardware"
    if is_certain and config.origin not in (None, found):
        raise InputError(f"origin: {name} is {found}, and cannot be stored as {config.origin}")
    return config.origin or found


def needs_deferring(config: Config) -> bool:
    """Whether the backend measures only at the end of a circuit."""
    if not (backend := find_backend(token_in(config.backend))):
        return False
    from qhw.backends.qiskit_backend.vendors import measures_only_at_the_end

    return measures_only_at_the_end(backend)


def is_hardware(config: Config) -> bool:
    return provider_for(config.backend) is not None and not config.simulate


def log_in(typed: str, *, account: str | None, instance: str | None) -> tuple[str, list[Instance], str | None]:
    """Try an IBM key, and save it. Gives the key, its instances, and the new name of any account that it replaces."""
    from qhw.backends.ibm.account import log_in

    return log_in(typed, account=account, instance=instance)

"""What Qiskit's interface does not say of a backend, and the vendors' own sources do. None of them is imported."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from json import JSONDecodeError
from typing import Any

from qiskit.exceptions import QiskitError
from qiskit.providers import JobTimeoutError

_QISKITS_OWN = r"^qiskit_aer\.|\.(fake|basic)_provider\."
_LOCAL_SIMULATOR = re.compile(_QISKITS_OWN + r"|\.BraketLocalBackend\b|\.IQM(Fake|Facade)Backend\b|\._offline_sim\.")
_SIMULATOR_NAME = re.compile(r"simulat|emulat|fake|mock|(^|[^a-z])(sim|qvm)([^a-z]|$)", re.IGNORECASE)


def simulates_locally(backend: Any) -> bool:
    """Whether its `run` is that of a known simulator. A subclass that has its own may drive a device."""
    owner = next(each for each in type(backend).__mro__ if "run" in vars(each))
    return bool(_LOCAL_SIMULATOR.search(f"{owner.__module__}.{owner.__name__}"))


def looks_simulated(backend: Any) -> bool:
    """Qiskit has no flag for this, so any sign of it counts: a simulation must never pass for hardware."""
    if _descends_from(backend, _LOCAL_SIMULATOR) or _SIMULATOR_NAME.search(f"{backend.name} {type(backend).__name__}"):
        return True
    # Braket's simulators in the cloud, such as SV1, show it only in the type of the device that they wrap.
    if getattr(getattr(backend, "_device", None), "type", None) == "SIMULATOR":
        return True
    try:
        return getattr(backend, "simulator", None) is True or backend.configuration().simulator is True
    except Exception:  # only some backends have a configuration
        return False


def measures_only_at_the_end(backend: Any) -> bool:
    """A target has no word for a mid-circuit measurement, but one that has them also has a reset or an `if`."""
    if is_ionq(backend):  # without noise, its simulator works out final probabilities and takes no shots
        return looks_simulated(backend) and getattr(backend.options, "noise_model", None) == "ideal"
    if _descends_from(backend, re.compile(_QISKITS_OWN)):
        return False
    return not {"reset", "if_else"} & set(backend.target.operation_names)


def is_ionq(backend: Any) -> bool:
    return _descends_from(backend, re.compile(r"^qiskit_ionq\."))


@contextmanager
def single_posts(backend: Any) -> Iterator[None]:
    """IonQ's client posts a job up to five times if a gateway fails, and each post can be a paid job."""
    client: Any = getattr(backend, "client", None) if is_ionq(backend) else None
    if not (post_once := getattr(getattr(client, "submit_job", None), "__wrapped__", None)):
        yield
        return
    client.submit_job = partial(post_once, client)
    try:
        yield
    finally:
        del client.submit_job


def http_status(error: BaseException) -> int | None:
    return getattr(_root_cause(error), "status_code", None)


def is_rejection(error: BaseException) -> bool:
    """Whether an error from `run` shows that no job was made: the client found fault with it, or the server did."""
    if status := http_status(error):
        return status in range(400, 500) and status != 408
    error = _root_cause(error)
    is_about_a_reply = isinstance(error, OSError | JSONDecodeError | UnicodeError | JobTimeoutError)
    return not is_about_a_reply and isinstance(error, ValueError | NotImplementedError | QiskitError)


def _root_cause(error: BaseException) -> BaseException:
    """An error that carries another is judged by that one, which may be a broken connection."""
    carried = error.__cause__, error.__context__, *vars(error).values()
    inner = [each for each in carried if isinstance(each, BaseException)]
    return _root_cause(inner[0]) if inner and not getattr(error, "status_code", None) else error


def _descends_from(backend: Any, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(f"{each.__module__}.{each.__name__}") for each in type(backend).__mro__)

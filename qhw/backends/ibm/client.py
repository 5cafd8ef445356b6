"""Calling IBM's client: within a deadline, quietly, and with errors that are short and hold no key.

The last four functions reach past the client's public interface, for want of an option. `pyproject.toml` pins the
client's minor version, and the tests show each of them at work through the real client.
"""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from ibm_quantum_schemas.common import CompressedQpyDataModel
from qiskit import qpy
from qiskit.exceptions import QiskitError
from qiskit_ibm_runtime.json import SERVICE_MAX_SUPPORTED_QPY_VERSION
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from qhw._util.timeouts import Deadline
from qhw.backends.provider import RequestFailed
from qhw.errors import QhwError

Result = TypeVar("Result")

REQUEST_SECONDS = 40.0
_CLIENT = "qiskit_ibm_runtime"
_ACCESS_TOKEN = re.compile(r"eyJ[\w=-]+\.[\w=.-]+|(?<=Bearer )\S+")
_log = logging.getLogger("qhw")
_silent = ContextVar("silent", default=False)


class Caller:
    """Makes one request at a time through the client. `secrets` are blanked out of every message."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.secrets: set[str] = set()

    def __call__(self, request: Callable[[], Result], *, doing: str, seconds: float = REQUEST_SECONDS) -> Result:
        def quiet_request() -> Result:
            with _silence_client():
                return request()

        self.log(doing)
        try:
            return self.deadline.call(quiet_request, seconds=seconds, doing=doing)
        except QhwError as error:
            self.log(str(error))
            raise
        except Exception as error:  # the client lets through errors of requests, of Qiskit, and bare KeyErrors
            self.log(f"{type(error).__name__}: {error}")
            status, is_outage, reason = _explain(error.__cause__ or error)
            message = f"the request to IBM failed while qhw was {doing}: {self.redact(reason)[:300]}"
            raise RequestFailed(message, status=status, is_outage=is_outage, cause=error) from None

    def log(self, text: str) -> None:
        """Headers and bodies are never logged, for they hold the key and the tokens that are made from it."""
        _log.debug("%s", self.redact(text))

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[API key]")
        return " ".join(_ACCESS_TOKEN.sub("[token]", text).split())


def _explain(error: BaseException) -> tuple[int | None, bool, str]:
    """An error's HTTP status, whether it is an outage, and a short reason.

    The text is searched, because a failed submission has its status nowhere else.
    """
    text = str(error).strip("'\"")
    found = re.search(r"\b([45]\d\d) (?:Client Error|Server Error|error responses)", text)
    status = int(found[1]) if found else getattr(error, "status_code", None)
    if isinstance(status, int) and status >= 400:
        unescaped = text.replace("\\", "")  # the client quotes a reply repeatedly
        said = re.search(r'"message":\s*"(.*?)"\s*(?:}|,\s*"\w+":)', unescaped)
        return status, status not in (404, 410), f"HTTP {status}" + (f", {said[1]}" if said else "")
    if re.search(r"Connection(Pool|Error| aborted| refused)|RemoteDisconnected", text):
        return None, True, "the connection failed or was dropped; check the network"
    if isinstance(error, QiskitError):
        return None, False, text
    return None, False, f"its reply makes no sense ({type(error).__name__}: {text})"


class _MatchesWhileSilent(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _silent.get()


class _SilencedWarning(Warning, metaclass=_MatchesWhileSilent):
    """As a filter's category, it matches every warning of a silenced thread, and none of any other."""


_IGNORE = ("ignore", None, _SilencedWarning, None, 0)


@contextmanager
def _silence_client() -> Iterator[None]:
    """Silence this thread alone.

    `warnings.catch_warnings` and `Logger.setLevel` act on the whole process, and two threads that overlap restore each
    other's state. These filters ask which thread is speaking instead.
    """
    _filter_client_logs()
    # `simplefilter` would merge the entries of calls that overlap, and the first to end would remove the only one.
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, _IGNORE)
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)
        with suppress(ValueError):  # the program may have reset its filters meanwhile
            filters.remove(_IGNORE)


def _filter_client_logs() -> None:
    """A logger's filter is not asked about its children's records, so each of the client's loggers gets it."""
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if name.partition(".")[0] == _CLIENT and isinstance(logger, logging.Logger):
            logger.addFilter(_is_audible)
    for handler in logging.getLogger(_CLIENT).handlers:  # for modules that are imported during the call
        handler.addFilter(_is_audible)


def _is_audible(record: logging.LogRecord) -> bool:
    return not _silent.get()


def never_repeat_a_post(backend: Any) -> None:
    """The client posts a job again on a 5xx reply, and each post can be a paid job. Give it urllib3's usual retries.

    If a release moves the session, this does nothing, and the tags catch the duplicates.
    """
    if session := getattr(getattr(backend, "_api_client", None), "_session", None):
        retries = Retry(total=3, backoff_factor=0.5, status_forcelist=(500, 502, 503, 504, 520, 521, 522, 524))
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retries))


def cap_qpy_version(service: Any) -> None:
    """Have this service send circuits in the newest QPY that the client says IBM takes.

    The client's Sampler writes Qiskit's newest, which IBM has refused after the job had waited in the queue.
    """
    if qpy.QPY_VERSION <= SERVICE_MAX_SUPPORTED_QPY_VERSION:
        return
    run = service._run

    def run_with_older_qpy(*arguments: Any, inputs: dict[str, Any], **keywords: Any) -> Any:
        program = inputs["quantum_program"]
        circuits = CompressedQpyDataModel.model_validate(program["circuits"]).to_python()
        older = CompressedQpyDataModel.from_python(circuits, qpy_version=SERVICE_MAX_SUPPORTED_QPY_VERSION)
        program["circuits"] = older.model_dump(mode="json")
        return run(*arguments, inputs=inputs, **keywords)

    service._run = run_with_older_qpy


def fetch_job_state(job: Any) -> dict[str, Any]:
    """The `state` of `GET /jobs/{id}`. The client hides a cancellation's reason, and drops a code that has no text."""
    state: dict[str, Any] = job._api_client.job_get(job_id=job.job_id())["state"]
    return state


def fetch_usage(service: Any) -> dict[str, Any]:
    """The reply of `GET /instances/usage`. The client's own `usage()` raises if one of its fields is null."""
    usage: dict[str, Any] = service._active_api_client.cloud_usage()
    return usage

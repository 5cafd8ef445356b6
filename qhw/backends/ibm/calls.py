"""Calling IBM's client: within a deadline, quietly, and with errors that are short and hold no key."""

import re
from collections.abc import Callable
from typing import TypeVar

from qiskit.exceptions import QiskitError

from qhw._util.timeouts import Deadline
from qhw.backends.ibm.quiet import silence_client
from qhw.backends.provider import RequestFailed
from qhw.errors import QhwError

Outcome = TypeVar("Outcome")

REQUEST_SECONDS = 40.0


class Caller:
    """Makes one request at a time through the client. `secrets` are blanked out of every message."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.secrets: set[str] = set()

    def __call__(self, request: Callable[[], Outcome], *, doing: str, seconds: float = REQUEST_SECONDS) -> Outcome:
        def quiet_request() -> Outcome:
            with silence_client():
                return request()

        try:
            return self.deadline.call(quiet_request, seconds=seconds, doing=doing)
        except QhwError:
            raise
        except Exception as error:  # the client lets through errors of requests, of Qiskit, and bare KeyErrors
            status, is_outage, reason = _explain(error.__cause__ or error)
            message = f"the request to IBM failed while qhw was {doing}: {self.redact(reason)[:300]}"
            raise RequestFailed(message, status=status, is_outage=is_outage, cause=error) from None

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[API key]")
        return " ".join(text.split())


def _explain(error: BaseException) -> tuple[int | None, bool, str]:
    """An error's HTTP status, whether it is an outage, and a short reason.

    The text is searched, because a failed submission has its status nowhere else.
    """
    text = str(error).strip("'\"")
    found = re.search(r"\b([45]\d\d) (?:Client Error|Server Error|error responses)", text)
    status = int(found[1]) if found else getattr(error, "status_code", None)
    if isinstance(status, int) and status >= 400:
        said = re.search(r'"message\\*":\s*\\*"([^"\\]*)', text)
        return status, status not in (404, 410), f"HTTP {status}" + (f", {said[1]}" if said else "")
    if re.search(r"Connection(Pool|Error| aborted| refused)|RemoteDisconnected", text):
        return None, True, "the connection failed or was dropped; check the network"
    if isinstance(error, QiskitError):
        return None, False, text
    return None, False, f"its reply makes no sense ({type(error).__name__}: {text})"

"""How long to wait. IBM's client has no read timeout, so every call to it gets a deadline here."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from qhw.errors import BackendError, NotFinished

Result = TypeVar("Result")

_LEAST_REQUEST_SECONDS = 10.0


class NoAnswer(BackendError):
    """A request got no answer in time. It is still open, and may yet take effect."""


class Clock:
    """The time of day, and waiting. A provider in a test has its own, so that its hours pass at once."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def scaled(seconds: float) -> float:
    """Multiply a wait by the environment variable QHW_PATIENCE, which users raise on a slow link."""
    with suppress(ValueError):
        factor = float(os.environ.get("QHW_PATIENCE", ""))
        if 0 < factor < 1000:
            return seconds * factor
    return seconds


class Deadline:
    """The moment at which the user's timeout ends. Without a timeout, it never comes."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = float("inf") if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def sleep(self, seconds: float, clock: Clock) -> None:
        """Wait on a provider's clock, and count the wait in full even if that clock takes no time over it."""
        left = self.left
        seconds = min(max(seconds, 0.0), left)
        clock.sleep(seconds)
        self._end = min(self._end, time.monotonic() + left - seconds)

    def call(self, request: Callable[[], Result], *, seconds: float, doing: str) -> Result:
        """Make a request, and wait about `seconds` for it. `doing` completes "while qhw was ..." in the error.

        A request that hangs is left to a daemon thread, which cannot keep the process alive.
        """
        future: Future[Result] = Future()

        def attempt() -> None:
            try:
                future.set_result(request())
            except BaseException as error:
                future.set_exception(error)

        limit = max(min(scaled(seconds), self.left), _LEAST_REQUEST_SECONDS)
        threading.Thread(target=attempt, daemon=True).start()
        if not wait([future], limit).done:
            kind = NoAnswer if self.left else NotFinished
            raise kind(f"IBM gave no answer in {limit:.0f} s while qhw was {doing}")
        return future.result()

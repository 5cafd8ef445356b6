"""Standard streams that may be closed, full, or a pipe whose reader has gone."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from qhw.errors import QhwError


class OutputFailed(QhwError):
    """Standard output cannot be written. Commands print only what they have stored, so nothing is lost."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"standard output cannot be written: {error.strerror}. Any run that was made is stored; see `qhw runs`"
        )
        self.reader_left = isinstance(error, BrokenPipeError)


class _GuardedFile(io.FileIO):
    """Discards all that follows a failed write, or Python would fail again as it flushes at exit."""

    def __init__(self, descriptor: int, *, essential: bool) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._essential, self._failed = essential, False

    def write(self, data: Any, /) -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                self._failed = True
                if self._essential:
                    raise OutputFailed(error) from None
        return len(data)


@contextmanager
def guard_streams() -> Iterator[None]:
    """A failure of standard output raises OutputFailed. One of standard error is ignored, so that a run goes on."""
    before = sys.stdin, sys.stdout, sys.stderr
    # A closed stream gets the null device, read-only: reads end at once and writes fail. Opened in this order, each
    # takes its own descriptor, which would otherwise go to the next file that is opened and receive stray output.
    stdin, stdout, stderr = streams = [stream or _open_null() for stream in before]
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            with suppress(io.UnsupportedOperation):  # input that has been read from already
                stream.reconfigure(errors="replace")  # a character that the locale lacks should not end the command
    sys.stdin, sys.stdout, sys.stderr = stdin, _guard(stdout, essential=True), _guard(stderr, essential=False)
    try:
        yield
    finally:
        sys.stdin, sys.stdout, sys.stderr = before


def _open_null() -> TextIO:
    return open(os.open(os.devnull, os.O_RDONLY), encoding="utf-8", closefd=False)


def _guard(stream: TextIO, *, essential: bool) -> TextIO:
    try:
        descriptor = stream.fileno()
    except (OSError, ValueError):  # held in memory
        return stream
    if stream.isatty():  # Windows' console is not a plain file
        return stream
    buffer = io.BufferedWriter(_GuardedFile(descriptor, essential=essential))
    return io.TextIOWrapper(buffer, encoding=stream.encoding, errors="replace", line_buffering=True)

"""Standard output for results, and standard error for all else. No text is ever read as markup."""

from __future__ import annotations

import io
import json
import logging
import os
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from qhw._util.advice import Spelling
from qhw._util.text import printable
from qhw.errors import InputError, QhwError

if TYPE_CHECKING:
    from rich.progress import Progress

_WIDTH_IN_A_PIPE = 200
_QUIET_SECONDS = 0.3


def console(*, errors: bool = False) -> Console:
    width = None if (sys.stderr if errors else sys.stdout).isatty() else _WIDTH_IN_A_PIPE
    return Console(stderr=errors, markup=False, emoji=False, highlight=False, width=width)


def show(*items: RenderableType, style: str = "", errors: bool = False) -> None:
    """Print to standard output or, with `errors`, to standard error. Control characters in text are spelt out."""
    progress_bar().hide()
    out = console(errors=errors)
    for item in items:
        if isinstance(item, str):
            out.print(Text(printable(item), style), soft_wrap=not out.is_terminal)
        else:
            out.print(item)


def complain(message: str, *, style: str = "red") -> None:
    """Print to standard error. Lines are not wrapped, so that a path or a command in them can be copied."""
    progress_bar().hide()
    for line in message.split("\n"):
        console(errors=True).print(Text(printable(line), style), soft_wrap=True)


def warn(message: str) -> None:
    complain(f"warning: {message}", style="yellow")


class _DebugHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(self.format(record), style="dim")


@contextmanager
def logging_requests() -> Iterator[None]:
    """Show qhw's log, and urllib3's line for each request. That has its address and status, and no header or body."""
    handler, loggers = _DebugHandler(), [logging.getLogger(name) for name in ("qhw", "urllib3.connectionpool")]
    handler.setFormatter(logging.Formatter("debug: %(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    levels = {logger: logger.level for logger in loggers if logger.level != logging.DEBUG}
    for logger in levels:
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
            logger.removeHandler(handler)


def has_keyboard() -> bool:
    """Whether standard input is a terminal, at which somebody can answer a question."""
    return bool(sys.stdin and sys.stdin.isatty())


def require_keyboard(why: str) -> None:
    """Refuse what needs consent, for the reason `why`, if there is nobody to ask."""
    if not has_keyboard():
        raise InputError(f"{why}, and there is no terminal to ask in; add --yes to agree", kind="consent")


def agrees(question: str) -> bool:
    """Ask a question to which anything but yes is no."""
    with suppress(KeyboardInterrupt):
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().casefold() in ("y", "yes")
    return False


_documents: list[dict[str, Any]] = []


def print_json(document: dict[str, Any]) -> None:
    """The document goes out as the command ends, so that a failure can still be added to it."""
    _documents.append(document)


def flush_json(failure: Mapping[str, str] | None) -> None:
    """Write the command's one document, if it has one or has failed."""
    document = _documents.pop() if _documents else None
    if failure:
        document = (document or {"format": 1}) | {"error": failure}
    if document is not None:
        progress_bar().hide()
        sys.stdout.write(json.dumps(document) + "\n")


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], *, left: int = 1) -> Table:
    """Build a table whose first `left` columns are text, aligned left. The rest are figures, aligned right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="bold")
    for index, header in enumerate(headers):
        grid.add_column(Text(printable(header)), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(entry)) if isinstance(entry, str) else entry for entry in row))
    return grid


class ProgressBar:
    """Shown only on a terminal, and only once a stage has taken a moment."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._began: float | None = None
        self._drawn = 0.0

    def update(self, doing: str, done: int, total: int) -> None:
        now = time.monotonic()
        self._began = self._began or now
        if done >= total:
            self.hide()
        elif sys.stderr.isatty() and now - self._began > _QUIET_SECONDS and now - self._drawn > 0.1:
            self._draw(doing, done, total)
            self._drawn = now

    def hide(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = self._began = None

    def _draw(self, doing: str, done: int, total: int) -> None:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        if not self._bar:
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                MofNCompleteColumn(),
                TimeElapsedColumn(),
            )
            # No thread to refresh it, because a process with threads may not fork its workers.
            self._bar = Progress(*columns, console=console(errors=True), transient=True, auto_refresh=False)
            self._bar.add_task(doing)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=doing, completed=done, total=total, refresh=True)


@cache
def progress_bar() -> ProgressBar:
    return ProgressBar()


class OutputFailed(QhwError):
    """Standard output cannot be written. Commands print only what they have stored, so nothing is lost."""

    kind = "output"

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


class ShellSpelling(Spelling):
    """The spelling that `qhw._util.advice` uses while the command line runs."""

    def __init__(self) -> None:
        self.plugins: list[str] = []  # a command that goes on from this one needs them too

    def how_to_add_rules(self) -> str:
        return "name its file with --plugin FILE.py"

    def option(self, name: str, value: object) -> str:
        flag = name.replace("_", "-")
        if value is None or value is True:
            return f"--{flag}"
        if isinstance(value, Mapping):  # the keys of a game
            return " ".join(f"--set {shlex.quote(f'{key}={each}')}" for key, each in value.items())
        if value is False:
            return f"--no-{flag}"
        return f"--{flag} {shlex.quote(str(value))}"

    def call(self, command: str, arguments: Sequence[object], options: Mapping[str, object]) -> str:
        words = ["qhw", command, *(shlex.quote(str(argument)) for argument in arguments)]
        flags = [*options.items(), *(("plugin", file) for file in self.plugins)]
        return " ".join(words + [self.option(name, value) for name, value in flags])

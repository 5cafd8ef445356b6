"""Standard output for results, and standard error for all else. No text is ever read as markup."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from qhw._util.text import printable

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


def print_json(document: object) -> None:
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

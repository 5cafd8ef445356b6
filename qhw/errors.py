"""The one family of exceptions. The command line turns each into a message and an exit code."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qhw.analysis.results import RunResult


class QhwError(Exception):
    """Anything that qhw can explain. `result` holds what a run has delivered so far, where there is one."""

    exit_code = 1
    result: RunResult | None = None


class BackendError(QhwError):
    """A backend, a job or the disk failed."""

    exit_code = 1


class InputError(QhwError):
    """Bad input or a refusal. Nothing was submitted."""

    exit_code = 2


class NotFinished(QhwError):
    """The run goes on, and `collect` takes it up again."""

    exit_code = 3

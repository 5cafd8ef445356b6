"""The one family of exceptions. The command line turns each into a message and an exit code."""

from typing import Any


class QhwError(Exception):
    """Anything that qhw can explain. `result` holds what a run has delivered so far, where there is one."""

    exit_code = 1
    result: Any = None  # a RunResult, which belongs to a layer above this one


class BackendError(QhwError):
    """A backend, a job or the disk failed."""

    exit_code = 1


class InputError(QhwError):
    """Bad input or a refusal. Nothing was submitted."""

    exit_code = 2


class NotFinished(QhwError):
    """The run goes on, and `collect` takes it up again."""

    exit_code = 3

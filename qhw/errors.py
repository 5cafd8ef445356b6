"""The one family of exceptions. The command line turns each into a message and an exit code."""

from typing import Any, Literal

Kind = Literal[
    "usage",
    "input",
    "account",
    "consent",
    "budget",
    "quota",
    "key_taken",
    "backend",
    "job",
    "store",
    "output",
    "not_finished",
    "waiting",
    "interrupted",
]
"""What went wrong, for a script to act on. `docs/reference/json.md` lists them, and none is ever renamed."""


class QhwError(Exception):
    """The base class of every error that qhw can explain. Its text is a message for the user.

    Attributes:
        exit_code: The status with which the command line exits.
        kind: A stable word for what went wrong, such as "input" or "quota".
        result: The `RunResult` of the shots that had arrived when a run stopped, or None.
    """

    exit_code = 1
    kind: Kind = "backend"
    result: Any = None  # a RunResult, which belongs to a layer above this one

    def __init__(self, *args: object, kind: Kind | None = None) -> None:
        super().__init__(*args)
        if kind:
            self.kind = kind


class BackendError(QhwError):
    """A backend, a job or the disk failed. The command line exits with 1.

    Shots that had arrived are stored. Once the cause is gone, `collect` resumes the run.
    """

    exit_code = 1


class InputError(QhwError):
    """The input is invalid, or a run was refused, such as one over its budget. The command line exits with 2.

    Nothing was submitted. The message names the place and the cause of each fault.
    """

    exit_code = 2
    kind: Kind = "input"


class NotFinished(QhwError):
    """The wait for a run ended, by a timeout or an interrupt, before the run did. The command line exits with 3.

    Nothing is lost: submitted jobs keep running, and `collect` resumes the run.
    """

    exit_code = 3
    kind: Kind = "not_finished"

"""How a run reports its progress, and asks before it spends."""

import logging

from qhw.errors import InputError
from qhw.planning.estimate import Estimate

_LOG = logging.getLogger("qhw")


class Watcher:
    """Logs messages and cannot ask, as suits a Python caller. The command line has a subclass that prints."""

    def __init__(self, *, yes: bool = False) -> None:
        self.yes = yes is True  # "no" must not count as consent to spend

    def tell(self, message: str) -> None:
        _LOG.info("%s", message)

    def warn(self, message: str) -> None:
        _LOG.warning("%s", message)

    def progress(self, doing: str, done: int, total: int) -> None:
        """A stage is over when `done` reaches `total`."""

    def approve(self, estimate: Estimate) -> None:
        """Return only if the user agrees to spend the time."""
        if not self.yes:
            raise InputError(
                f"this would spend about {estimate.qpu_seconds:g} s of QPU time on {estimate.backend}; "
                "pass yes=True to agree"
            )

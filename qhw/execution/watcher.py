"""How a run reports its progress, and asks before it spends."""

import logging

from qhw._util.text import counted
from qhw.backends.qiskit_backend.handles import is_qiskit_backend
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
        if self.yes:
            return
        if is_qiskit_backend(estimate.backend):
            cost = f"send {counted(estimate.jobs, 'job')} to {estimate.backend}, and qhw cannot tell what that costs"
        else:
            cost = f"spend about {estimate.qpu_seconds:g} s of QPU time on {estimate.backend}"
        raise InputError(f"this would {cost}; pass yes=True to agree")

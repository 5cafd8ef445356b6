"""Run quantum games on IBM quantum computers. The names in `__all__` are public; everything else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from qhw.errors import BackendError, InputError, NotFinished, QhwError
from qhw.version import __version__

if TYPE_CHECKING:
    from qhw.api import *

__all__ = [
    "BackendError",
    "Certificate",
    "Estimate",
    "ExactResult",
    "Game",
    "GameResult",
    "GameView",
    "InputError",
    "NotFinished",
    "QhwError",
    "RunResult",
    "StudyResult",
    "__version__",
    "certify",
    "check",
    "collect",
    "compare",
    "compile",
    "delete",
    "estimate",
    "exact",
    "generate",
    "import_runs",
    "reconcile",
    "run",
    "show",
    "study",
    "submit",
]


def __getattr__(name: str) -> object:
    # On first use, so that `qhw --help` does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'qhw' has no attribute {name!r}")
    return getattr(import_module("qhw.api"), name)


def __dir__() -> list[str]:
    return __all__

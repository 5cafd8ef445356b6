"""Run quantum games on IBM quantum computers. The names in `__all__` are public; everything else is private."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from qhw.errors import BackendError, InputError, NotFinished, QhwError
from qhw.version import __version__

if TYPE_CHECKING:
    from qhw.api import *

__all__ = [
    "BackendError",
    "BankStatement",
    "Cell",
    "Certificate",
    "ComparisonResult",
    "Estimate",
    "ExactResult",
    "Game",
    "GameResult",
    "GameView",
    "InputError",
    "MatchResult",
    "NotFinished",
    "Position",
    "ProbeResult",
    "QhwError",
    "Rules",
    "RunResult",
    "Solution",
    "StudyResult",
    "TournamentResult",
    "__version__",
    "backends",
    "bank",
    "cancel",
    "certify",
    "check",
    "collect",
    "compare",
    "compile",
    "delete",
    "estimate",
    "exact",
    "export",
    "generate",
    "import_runs",
    "init",
    "match",
    "probe",
    "reconcile",
    "register",
    "replay",
    "report",
    "run",
    "runs",
    "show",
    "solve",
    "status",
    "study",
    "submit",
    "tournament",
]


def __getattr__(name: str) -> object:
    # On first use, so that `qhw --help` does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'qhw' has no attribute {name!r}")
    is_for_authors = name in ("Cell", "Position", "Rules", "register")  # a game's own file need not load the rest
    return getattr(import_module("qhw.games" if is_for_authors else "qhw.api"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    """`backends` and `report` are functions, and also private subpackages. Importing those must not hide these."""

    def __setattr__(self, name: str, value: object) -> None:
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package

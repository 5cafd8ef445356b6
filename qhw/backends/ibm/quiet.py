"""Silencing IBM's client in one thread, while the program's other threads warn and log as usual.

`warnings.catch_warnings` and `Logger.setLevel` act on the whole process, and two threads that overlap restore each
other's state. The filters here ask which thread is speaking instead.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

_CLIENT = "qiskit_ibm_runtime"
_silent = ContextVar("silent", default=False)


class _MatchesWhileSilent(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _silent.get()


class _SilencedWarning(Warning, metaclass=_MatchesWhileSilent):
    """As a filter's category, it matches every warning of a silenced thread, and none of any other."""


_IGNORE = ("ignore", None, _SilencedWarning, None, 0)


@contextmanager
def silence_client() -> Iterator[None]:
    _filter_client_logs()
    # `simplefilter` would merge the entries of calls that overlap, and the first to end would remove the only one.
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, _IGNORE)
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)
        with suppress(ValueError):  # the program may have reset its filters meanwhile
            filters.remove(_IGNORE)


def _filter_client_logs() -> None:
    """A logger's filter is not asked about its children's records, so each of the client's loggers gets it."""
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if name.partition(".")[0] == _CLIENT and isinstance(logger, logging.Logger):
            logger.addFilter(_is_audible)
    for handler in logging.getLogger(_CLIENT).handlers:  # for modules that are imported during the call
        handler.addFilter(_is_audible)


def _is_audible(record: logging.LogRecord) -> bool:
    return not _silent.get()

"""A strategy that the user wrote. It runs in a process of its own, which can be stopped and holds no game's secrets.

That guards a match against mistakes, and is no sandbox: the code runs with the user's rights. So only a name that the
user has just given may come here, and never one from the store, from a game's file or from the network.
"""

import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Self

from qhw import limits
from qhw._util.advice import option
from qhw._util.isolation import Crashed, IsolatedProcess, TooSlow
from qhw._util.text import path_text, printable, quoted
from qhw.errors import InputError
from qhw.files.decoding import read_text
from qhw.live import strategy_process
from qhw.live.view import GameView

StrategyFunction = Callable[[GameView, Random], str]

_LOADING_SECONDS = 120


class StrategyFailed(Exception):
    """A strategy gave no legal move. The message continues a sentence that starts with its name."""


def names_a_file(strategy: str) -> bool:
    """Whether a strategy's name is meant as FILE.py:NAME."""
    return ":" in strategy or strategy.casefold().endswith(".py")


def name_of(strategy: str | StrategyFunction) -> str:
    return path_text(strategy) if isinstance(strategy, str) else getattr(strategy, "__name__", type(strategy).__name__)


def validate_think(seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds > 0:
        raise InputError(f"{option('think')}: {quoted(seconds)} must be a number of seconds above 0")
    return seconds


class OwnStrategy:
    """A function `(game, rng)`, given as FILE.py:NAME or as itself. Use it in a `with` block, which loads it."""

    def __init__(self, strategy: str | StrategyFunction, *, rules: str, think_seconds: float) -> None:
        self.name, self.think_seconds = name_of(strategy), think_seconds
        self.digest: str | None = None  # of a file's text
        if isinstance(strategy, str):
            # The file is read once, so that an edit during a match cannot change the player half way.
            path, function, source = _read_source(strategy)
            self.digest = hashlib.sha256(source.encode()).hexdigest()
            self._greeting: tuple[str, object] = (rules, (str(path.absolute()), function, source))
        else:
            self._greeting = (rules, _pickle_function(strategy))
        self._process: IsolatedProcess | None = None

    def __enter__(self) -> Self:
        try:
            self._start()
        except StrategyFailed as failure:
            raise InputError(f"{printable(self.name)} {failure}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def choose(self, view: GameView, seed: str) -> str:
        """Ask for a move, which may yet be illegal. Raises StrategyFailed, after which it can be asked again."""
        if not self._process:
            self._start()
        # The seed also dealt what is hidden, and a generator's state gives its seed away. A digest does not.
        digest = hashlib.sha256(seed.encode()).digest()
        too_slow = f"thought for more than {self.think_seconds:g} s"
        return self._ask(strategy_process.choose, (view, digest), self.think_seconds, too_slow)

    def _start(self) -> None:
        self._process = IsolatedProcess()
        try:
            too_slow = f"took more than {_LOADING_SECONDS} s to load"
            self._ask(strategy_process.load, self._greeting, _LOADING_SECONDS, too_slow)
        except BaseException:
            self._stop()
            raise

    def _ask(self, work: Callable[..., object], arguments: tuple[object, ...], seconds: float, too_slow: str) -> str:
        assert self._process
        try:
            succeeded, text = self._process.call(work, *arguments, seconds=seconds)
        except (TooSlow, Crashed) as failure:
            self._stop()
            raise StrategyFailed(too_slow if isinstance(failure, TooSlow) else "ended its process") from None
        if not succeeded:
            raise StrategyFailed(printable(text))
        return str(text)

    def _stop(self) -> None:
        if self._process:
            self._process.close()
            self._process = None


def _read_source(strategy: str) -> tuple[Path, str, str]:
    file, _, function = strategy.rpartition(":")
    if not file.casefold().endswith(".py") or not function.isidentifier():
        raise InputError(f"{quoted(strategy)}: a strategy of your own is written FILE.py:NAME, as in mine.py:play")
    path = Path(os.path.expanduser(file))  # noqa: PTH111 - Path.expanduser raises on an unknown user
    return path, function, read_text(str(path), max_bytes=limits.FILE_BYTES)


def _pickle_function(function: StrategyFunction) -> bytes:
    from cloudpickle import dumps  # unlike pickle, it can send a function that a notebook has defined

    try:
        return bytes(dumps(function))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"{name_of(function)} cannot be sent to a process of its own: {error}") from None

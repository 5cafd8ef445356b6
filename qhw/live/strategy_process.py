"""What runs in the isolated process of a user's strategy. Each call returns whether it succeeded, and a text."""

import inspect
import pickle
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from random import Random
from types import ModuleType
from typing import Any

from qhw import limits
from qhw._util.text import one_of
from qhw.games import rules_named

_LONGEST_REASON = 300

_strategy: Callable[[Any, Random], object]
_file: str | None = None


class _Unfit(Exception):
    """The user's code ran, and is not what a strategy must be."""


def load(rules: str, code: bytes | tuple[str, str, str]) -> tuple[bool, str]:
    """Load a pickled function, or one that is given by its file, its name and the file's text."""
    global _strategy, _file
    rules_named(rules)  # imported now, so that it does not count as thinking
    try:
        _file = None if isinstance(code, bytes) else code[0]
        _strategy = _validate(pickle.loads(code) if isinstance(code, bytes) else _load(*code))
        _file = _file or getattr(getattr(_strategy, "__code__", None), "co_filename", None)
    except BaseException as error:
        return False, _describe(error, _file)
    return True, ""


def choose(view: object, seed: bytes) -> tuple[bool, str]:
    try:
        move = _strategy(view, Random(seed))
    except BaseException as error:  # even sys.exit() only forfeits one game
        return False, _describe(error, _file)
    if not isinstance(move, str):
        return False, f"returned {'None' if move is None else type(move).__name__}, and a move is a text"
    return True, move[: limits.TEXT_LENGTH + 1]


def _load(file: str, name: str, source: str) -> object:
    """Run the file as a module, which can import the files beside it."""
    module = sys.modules["qhw_strategy"] = ModuleType("qhw_strategy")
    module.__file__ = file
    sys.path.append(str(Path(file).parent))
    exec(compile(source, file, "exec"), vars(module))
    if not hasattr(module, name):
        functions = [key for key, value in vars(module).items() if inspect.isfunction(value) and key[0] != "_"]
        raise _Unfit(f"is not defined; the file has {one_of(functions, 'and') if functions else 'no function'}")
    return getattr(module, name)


def _validate(function: Any) -> Any:
    try:
        inspect.signature(function).bind("game", "rng")
    except (TypeError, ValueError):
        raise _Unfit("must be a function that takes two arguments, (game, rng)") from None
    return function


def _describe(error: BaseException, file: str | None) -> str:
    """Name an exception, with the last line of the user's file that it passed through."""
    if isinstance(error, _Unfit):
        return str(error)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, message = [error.lineno], error.msg
    else:
        message = traceback.format_exception_only(error)[0].partition(": ")[2].strip()
    text = f"raised {type(error).__name__}"
    if lines:
        text += f" at line {lines[-1]}"
    return f"{text}: {message[:_LONGEST_REASON]}" if message else text

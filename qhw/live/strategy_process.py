"""The process in which a user's strategy runs. Requests come in as pickles, and replies go out as lines of JSON."""

import inspect
import json
import os
import pickle
import queue
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from random import Random
from types import ModuleType
from typing import IO, Any

from qhw import limits
from qhw._util.text import one_of
from qhw.games import host_named
from qhw.live.own_strategy import StrategyFunction

_LONGEST_REASON = 300


class _Unfit(Exception):
    """The user's code ran, and is not what a strategy must be."""


def serve() -> None:
    """Load the strategy that the first request names, and then answer each position with a move."""
    requests, replies = _take_pipes()
    strategy, file = None, None
    while True:
        request = pickle.loads(requests.get())
        try:
            if strategy:
                reply = True, _choose(strategy, *request)
            else:
                rules, code = request
                host_named(rules)  # imported now, so that it does not count as thinking
                file = None if isinstance(code, bytes) else code[0]
                strategy = _validate(pickle.loads(code) if isinstance(code, bytes) else _load(*code))
                file = file or getattr(getattr(strategy, "__code__", None), "co_filename", None)
                reply = True, ""
        except _Unfit as fault:
            reply = False, str(fault)
        except BaseException as error:  # even sys.exit() only forfeits one game
            reply = False, _describe(error, file)
        print(json.dumps(reply), file=replies, flush=True)


def _take_pipes() -> tuple[queue.SimpleQueue[bytes], IO[str]]:
    """Move the pipes out of the strategy's way, so that `print` goes to standard error and `input` finds nothing."""
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(incoming))
        os._exit(0)  # qhw has gone, and a strategy that is in an endless loop must not outlive it

    threading.Thread(target=listen, daemon=True).start()
    return requests, replies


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


def _validate(function: Any) -> StrategyFunction:
    try:
        inspect.signature(function).bind("game", "rng")
    except (TypeError, ValueError):
        raise _Unfit("must be a function that takes two arguments, (game, rng)") from None
    strategy: StrategyFunction = function
    return strategy


def _choose(strategy: StrategyFunction, view: Any, seed: bytes) -> str:
    move: object = strategy(view, Random(seed))
    if not isinstance(move, str):
        raise _Unfit(f"returned {'None' if move is None else type(move).__name__}, and a move is a text")
    return move[: limits.TEXT_LENGTH + 1]


def _describe(error: BaseException, file: str | None) -> str:
    """Name an exception, with the last line of the user's file that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, message = [error.lineno], error.msg
    else:
        message = traceback.format_exception_only(error)[0].partition(": ")[2].strip()
    text = f"raised {type(error).__name__}"
    if lines:
        text += f" at line {lines[-1]}"
    return f"{text}: {message[:_LONGEST_REASON]}" if message else text


if __name__ == "__main__":
    serve()

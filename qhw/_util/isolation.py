"""Running a stranger's code, or reading a stranger's file, in a process that has limits and can be killed.

Calls go in as pickles, and replies come out as lines of JSON. This guards against mistakes and is no sandbox: the
process has the user's rights.
"""

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, Any

from qhw._util.advice import Spelling, current_spelling, use_spelling
from qhw._util.parallel import after_steps

# The state of the isolated process.
_replies: IO[str]


class TooSlow(Exception):
    """A call gave no sign of life in the time allowed."""


class Crashed(Exception):
    """The process ended during a call."""


class IsolatedProcess:
    """A fresh Python that makes one call at a time. It ends when this process does, even if that is killed."""

    def __init__(self, *, environment: Mapping[str, str] = {}, memory_bytes: int = 0, silent: bool = False) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve({memory_bytes})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if silent else None,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.realpath, sys.path)), **environment},
            start_new_session=True,  # a Ctrl-C is for qhw to handle
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def call(
        self, work: Callable[..., Any], *arguments: object, seconds: float, progress: Callable[..., None] | None = None
    ) -> Any:
        """What `work` returns there. Each `send_progress` that it makes calls `progress`, and starts the time anew."""
        assert self._process.stdin
        with suppress(OSError):  # the process has ended, as its empty reply will show
            pickle.dump(
                pickle.dumps(after_steps(partial(_spelt, current_spelling(), work, *arguments))), self._process.stdin
            )
            self._process.stdin.flush()
        while True:
            try:
                line = self._lines.get(timeout=min(seconds, threading.TIMEOUT_MAX))
            except queue.Empty:
                raise TooSlow from None
            if not line.endswith(b"\n"):
                raise Crashed
            is_result, value = json.loads(line)
            if is_result:
                return value
            if progress:
                progress(*value)

    def close(self) -> None:
        """Kill the process, and any that it has started."""
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._reader.join(1)  # a thread that lingered would rule out the next fork
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _read(self) -> None:
        """A pipe cannot be read with a timeout on every system, but a queue can."""
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


def _spelt(spelling: Spelling, work: Callable[..., Any], *arguments: object) -> Any:
    with use_spelling(spelling):
        return work(*arguments)


def send_progress(*arguments: object) -> None:
    print(json.dumps([False, arguments]), file=_replies, flush=True)


def _serve(memory_bytes: int) -> None:
    global _replies
    # The pipes move out of the way, so that `print` goes to standard error and `input` finds nothing.
    incoming, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if memory_bytes and sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                calls.put(pickle.load(incoming))
        os._exit(0)  # qhw has gone, and a call that is in an endless loop must not outlive it

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            print(json.dumps([True, pickle.loads(calls.get())()]), file=_replies, flush=True)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1)  # an orderly exit would wait for the listener's pipe

"""Writing a user's file whole or not at all."""

import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from qhw.errors import InputError

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+))/fd/(?P<number>\d+)")
_MOST_LINKS = 40


def fresh_name(kind: str) -> str:
    """Make a name from the time and a random part. The time alone could repeat, and resume another game."""
    return f"{kind}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path, whose content replaces `path` once the block ends without an error.

    A link or a pipe is written through, not replaced. Raises InputError if the file cannot be written.
    """
    try:
        with _copy_into(path) if is_stream(path) else _rename_onto(path) as scratch:
            yield scratch
    except OSError as error:
        in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
        cause = "a file stands where a folder is needed" if in_the_way else error.strerror
        raise InputError(f"{path}: cannot be written: {cause}") from None


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or an open descriptor such as /dev/stdout, which must not be replaced."""
    try:
        mode = path.stat().st_mode
    except (OSError, ValueError):
        return False
    return descriptor_of(path) is not None or not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def descriptor_of(path: Path) -> int | None:
    """Which of this process's open files the path names, such as 1 for /dev/stdout."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (found := _DESCRIPTOR.fullmatch(str(path))) and found["process"] in (None, str(os.getpid())):
            return int(found["number"])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def _rename_onto(path: Path) -> Iterator[Path]:
    try:
        target = Path(os.path.realpath(path))
    except ValueError:
        raise InputError(f"{path}: cannot be written: a file's name cannot hold those characters here") from None
    with suppress(FileNotFoundError):
        target.stat()  # raises for a loop of links, which the rename would cut
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.parent / f".qhw-{secrets.token_hex(8)}{path.suffix}"
    try:
        yield scratch
        with suppress(OSError):  # a private file stays private
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _copy_into(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="qhw-") as folder:
        scratch = Path(folder, f"scratch{path.suffix}")
        yield scratch
        # To open /dev/stdout anew would empty a file that the shell is appending to.
        descriptor = descriptor_of(path)
        with (
            path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as sink,
            scratch.open("rb") as source,
        ):
            shutil.copyfileobj(source, sink)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file whole or not at all."""
    with write_atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")

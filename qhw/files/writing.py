"""Writing a user's file whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from qhw.errors import InputError


def fresh_name(kind: str) -> str:
    """A name in use would resume another's game, and a shell can start several in one second."""
    return f"{kind}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path beside the file, which takes the file's place once it is complete."""
    scratch = path.parent / f".qhw-{secrets.token_hex(8)}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        cause = "a file stands where a folder is needed" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{path}: cannot be written: {cause}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")

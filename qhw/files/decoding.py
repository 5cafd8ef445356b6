"""From a path to text, in whichever encoding it was saved."""

import codecs
import re
import sys
from pathlib import Path

from qhw._util.reading import read_file, validate_length
from qhw.errors import InputError

STDIN = "-"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_text(path: str, *, max_bytes: int) -> str:
    """The text of a file or of standard input, with plain line ends."""
    return decode_text(read_bytes(path, max_bytes=max_bytes), source=path)


def read_bytes(path: str, *, max_bytes: int) -> bytes:
    """Read a file or standard input. Raises InputError if it is unreadable or over the limit."""
    if path == STDIN:
        return validate_length(_read_stdin(max_bytes + 1), max_bytes=max_bytes, source=path)
    return read_file(Path(path), max_bytes=max_bytes, source=path)


def _read_stdin(size: int) -> bytes:
    if sys.stdin is None or sys.stdin.closed:
        raise InputError("standard input is closed; give the path of a file instead of -")
    try:
        if not hasattr(sys.stdin, "buffer"):  # as in a notebook
            return sys.stdin.read(size).encode()
        return sys.stdin.buffer.read(size) or b""
    except (OSError, ValueError) as error:
        raise InputError(f"standard input cannot be read: {getattr(error, 'strerror', None) or error}") from None


def decode_text(data: bytes, *, source: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252. Raises InputError for binary data and for pasted Markdown."""
    try:
        text = _decode(data)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{source}: this is not a text file; save it as UTF-8")
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if stray := re.search(r"^(```|//)", text, re.MULTILINE):
        line = text.count("\n", 0, stray.start()) + 1
        what = "comment" if stray[0] == "//" else "Markdown fence"
        raise InputError(f"{source}:{line}: remove this {what}, which is neither YAML nor JSON")
    return text


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    if 0 in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252")

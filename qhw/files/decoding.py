"""From a path to text, in whichever encoding it was saved."""

import codecs
import re
import sys
from pathlib import Path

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
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(max_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: the file is larger than the limit of {max_bytes // 2**20} MiB")
    try:
        text = _decode(data)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file; save it as UTF-8")
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if stray := re.search(r"^(```|//)", text, re.MULTILINE):
        line, what = text.count("\n", 0, stray.start()) + 1, "comment" if stray[0] == "//" else "Markdown fence"
        raise InputError(f"{path}:{line}: remove this {what}, which is neither YAML nor JSON")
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

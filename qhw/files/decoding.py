"""Reading files that may be of any size and from anyone: as bytes, as text, and as rows of cells."""

import csv
import io
import math
import sys
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from qhw._util.advice import fault_in
from qhw.errors import InputError

STDIN = "-"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_UTF_16_WITHOUT_MARK = {(True, False): ["utf_16_be"], (False, True): ["utf_16_le"]}  # by which first byte is 0
_DELIMITERS = "\t;,|:"
_ENCRYPTED = 0x1


class Malformed(Exception):
    """A file's content is refused. Whoever opened the file adds its name to the reason."""


class UnsupportedMember(BadZipFile):
    """A sound member of a zip that is not read. The message completes "it is ..."."""


class CsvRow(NamedTuple):
    line: int
    cells: list[str]


def read_bytes(path: str, *, max_bytes: int) -> bytes:
    """Read a file or standard input. Raises InputError if it is unreadable or over the limit."""
    try:
        if path == STDIN:
            data = _read_stdin(max_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        name = "standard input" if path == STDIN else f"{path}:"
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: the file is larger than the limit of {max_bytes // 2**20} MiB")
    return data


def _read_stdin(size: int) -> bytes:
    if sys.stdin is None or sys.stdin.closed:
        raise InputError("standard input is closed; give the path of a file instead of -")
    if not hasattr(sys.stdin, "buffer"):  # as in a notebook
        return sys.stdin.read(size).encode()
    return sys.stdin.buffer.read(size) or b""


def read_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Unpack a member of a zip, and no more than the size that it declares."""
    if member.flag_bits & _ENCRYPTED:
        raise UnsupportedMember("encrypted")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` puts no bound on what the others inflate
        raise UnsupportedMember("compressed in an unusual way")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def read_text(path: str, *, max_bytes: int) -> str:
    """The text of a file or of standard input, with plain line ends. Raises InputError."""
    try:
        return decode_text(read_bytes(path, max_bytes=max_bytes))
    except Malformed as fault:
        raise InputError(fault_in(path, str(fault))) from None


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252. Raises Malformed for binary data."""
    from charset_normalizer import from_bytes

    encodings = _UTF_16_WITHOUT_MARK.get((data[:1] == b"\0", data[1:2] == b"\0"), _ENCODINGS)
    # These files are not prose. Judged as prose, sound UTF-8 with a "√" in it loses to Windows-1252.
    match = from_bytes(
        data, cp_isolation=encodings, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise Malformed("this is not a text file; save it as UTF-8 or, from a spreadsheet, save it as CSV")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def delimiter_of(line: str) -> str | None:
    """The delimiter in one typical line of a table. A whole file would mislead, with its titles and notes."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)  # a comma beside a semicolon is a decimal comma
    try:
        return sniffer.sniff(line[:500], _DELIMITERS).delimiter
    except csv.Error:
        return None


def csv_rows(text: str, delimiter: str) -> list[CsvRow]:
    """Split a table into its cells. Raises Malformed."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [CsvRow(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise Malformed(f"line {reader.line_num}: not valid CSV: {error}") from None

"""Reading files that may be of any size, and from anyone."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from qhw.errors import InputError

_ENCRYPTED = 0x1


class UnsupportedMember(BadZipFile):
    """A sound member of a zip that is not read. The message completes "it is ..."."""


def read_file(path: Path, *, max_bytes: int, source: str) -> bytes:
    """Raises InputError, which names the file as `source`, if it is unreadable or over the limit."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{source}: cannot be read: {getattr(error, 'strerror', error)}") from None
    return validate_length(data, max_bytes=max_bytes, source=source)


def validate_length(data: bytes, *, max_bytes: int, source: str) -> bytes:
    if len(data) > max_bytes:
        raise InputError(f"{source}: the file is larger than the limit of {max_bytes // 2**20} MiB")
    return data


def read_member(archive: ZipFile, member: ZipInfo) -> bytes:
    """Unpack a member, and no more than the size that it declares."""
    if member.flag_bits & _ENCRYPTED:
        raise UnsupportedMember("encrypted")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` puts no bound on what the others inflate
        raise UnsupportedMember("compressed in an unusual way")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)

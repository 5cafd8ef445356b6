"""The zip that IBM's platform offers for download. It is read in memory, and no member is ever written to disk."""

import io
import zipfile
import zlib
from pathlib import PurePosixPath

from qhw import limits
from qhw._util.text import quoted
from qhw.files.decoding import UnsupportedMember, read_member
from qhw.files.results.model import Malformed

_DIRECTORY_ENTRY = b"PK\x01\x02"
_SUFFIXES = (".json", ".jsonl", ".txt", ".csv", ".tsv")


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def result_members(data: bytes) -> list[tuple[str, bytes]]:
    """The name and content of each member that may hold a result, in order of name."""
    # Counted beforehand, because `ZipFile` builds an object for every entry as it opens.
    if data.count(_DIRECTORY_ENTRY) > limits.ZIP_MEMBERS:
        raise Malformed(f"the zip passes the limit of {limits.ZIP_MEMBERS:,} members")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = _likely_results(archive.infolist())
            if sum(member.file_size for member in members) > limits.RESULT_BYTES:
                raise Malformed(f"the zip unpacks past the limit of {limits.RESULT_BYTES // 2**20} MiB")
            return [(member.filename, _unpack(archive, member)) for member in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError):
        raise Malformed("the zip is damaged or cut short; download it again") from None


def _path(member: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(member.filename.replace("\\", "/").lower())


def _likely_results(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    if any(member.filename in ("[Content_Types].xml", "mimetype") for member in members):
        raise Malformed("this is a workbook or a document; save the sheet as CSV, with the outcomes as text")
    files = [
        member
        for member in sorted(members, key=_path)
        if "__macosx" not in _path(member).parts and not _path(member).name.startswith((".", "readme"))
    ]
    texts = [member for member in files if _path(member).suffix in _SUFFIXES]
    results = [member for member in texts if not _path(member).name.endswith("-info.json")]
    downloads = [member for member in results if _path(member).name.endswith("-result.json")]
    if downloads or results:
        return downloads or results
    if any(_path(member).suffix == ".zip" for member in files):
        raise Malformed("the zip holds another zip; unpack it, and give the one inside")
    raise Malformed("the zip holds no -result.json, and no other JSON, text or CSV file with shots")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        return read_member(archive, member)
    except UnsupportedMember as how:
        raise Malformed(f"{quoted(member.filename)} is {how}; unpack the zip, and give that file") from None

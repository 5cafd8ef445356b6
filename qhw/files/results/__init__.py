"""Shots that were taken elsewhere: from a notebook, a spreadsheet or IBM's download button.

A file is parsed as a table (`tables`) or as a document, as are arrays and Python objects (`arrays`). A
document is searched for circuits (`search`, `vendors`). Only the circuit and the register that are asked for are
unpacked (`outcomes`). A batch of games is paired with its circuits (`matching`).
"""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, printable, quoted
from qhw.errors import InputError
from qhw.files import literals
from qhw.files.decoding import STDIN, Malformed, UnsupportedMember, decode_text, read_bytes, read_member
from qhw.files.game_files import BITS_SUFFIX
from qhw.files.results import arrays, search, tables, vendors
from qhw.files.results.outcomes import SavedCircuit, SavedShots, Selection, parse_bit_order, read_registers, unreadable

__all__ = ["SavedResult", "SavedShots", "Selection", "open_result", "parse_bit_order"]

SUFFIXES = (".json", ".jsonl", ".txt", ".csv", ".tsv", ".npy")
_PRINTED_BY_CIRQ = re.compile(r"(?:[^\W\d][^=\n]{0,200}=[01]++(?:, [01]++)*+\s*+)++")
_LISTED_CIRCUITS = 20


@dataclass(frozen=True)
class SavedResult:
    """The circuits of one file or object. `source` names it in an error, and `description` in a note."""

    source: str
    description: str
    circuits: list[SavedCircuit]

    def read(self, selection: Selection) -> SavedShots:
        """Unpack the circuit that the selection names, or the only one. Raises InputError."""
        with _refusing(self.source):
            return _read_chosen(self.circuits, selection)

    def read_circuit(self, index: int, selection: Selection) -> SavedShots:
        """Unpack one circuit of a batch. Raises InputError."""
        with _refusing(f"{self.source}, circuit {index + 1}"):
            return read_registers(self.circuits[index].read, selection)


def open_result(result: object) -> SavedResult:
    """Find the circuits in a file, given its path, or in counts or a Qiskit result. Raises InputError."""
    if not isinstance(result, str | os.PathLike):
        with _refusing("result"):
            circuits = search.find_circuits(arrays.as_document(result), file_name="result")
        return SavedResult("result", "a Python object", circuits)
    path = os.fspath(result)
    data = read_bytes(path, max_bytes=limits.RESULT_BYTES)
    with _refusing(path):
        circuits = _archived_circuits(data) if data.startswith((b"PK\3\4", b"PK\5\6")) else _circuits(data, path)
    description = "standard input" if path == STDIN else printable(os.fsencode(path).decode(errors="replace"))
    return SavedResult(path, description, circuits)


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    """Turn any fault of a result into an InputError that names it."""
    try:
        yield
    except Malformed as fault:
        raise InputError(f"{path}: {fault}") from None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"it has no {quoted(error.args[0])}" if isinstance(error, KeyError) else "a field is damaged"
        raise InputError(f"{path}: this is not a whole result in one of the forms that qhw reads: {cause}") from None


def _circuits(data: bytes, name: str) -> list[SavedCircuit]:
    if data.startswith(arrays.NPY_MAGIC):
        return search.find_circuits(arrays.as_document(arrays.load_npy(data)), file_name=name)
    text = literals.undo_pasting(decode_text(data))
    if not text.strip():
        raise Malformed("it is empty")
    if _PRINTED_BY_CIRQ.fullmatch(text) or text.startswith("cirq.Result"):
        raise Malformed(vendors.SAVE_FROM_CIRQ)
    if text.startswith("BackendResult("):
        raise Malformed(vendors.SAVE_FROM_PYTKET)
    if literals.is_document(text):
        return search.find_circuits(literals.parse_document(text), file_name=name)
    return tables.parse_table(text).circuits()


def _archived_circuits(data: bytes) -> list[SavedCircuit]:
    members = _unzip(data)
    if all(name.endswith(".npy") for name, _ in members):  # an .npz file, whose arrays may belong together
        return search.find_circuits({name[:-4]: _array_or_fault(each) for name, each in members}, file_name="")
    circuits = []
    for name, content in members:
        try:
            found = _circuits(content, name)
        except Malformed as fault:
            # A damaged member keeps its place, so that another is never read in its stead.
            found = [unreadable(f"{printable(name)}: {fault}")]
        stem = PurePosixPath(name).stem.removesuffix("-result")
        for each in found:
            place, keys = f"{name} {each.place}".strip(), (stem, *each.keys)
            circuits.append(replace(each, place=place, keys=keys, preferred=False))
    return circuits


def _array_or_fault(data: bytes) -> object:
    try:
        return arrays.as_document(arrays.load_npy(data))
    except Malformed as fault:
        return unreadable(str(fault))


def _unzip(data: bytes) -> list[tuple[str, bytes]]:
    """The name and content of each member that may hold a result, in order of name. None is written to disk."""
    # Counted beforehand, because `ZipFile` builds an object for every entry as it opens.
    if data.count(b"PK\1\2") > limits.ZIP_MEMBERS:
        raise Malformed(f"the zip passes the limit of {limits.ZIP_MEMBERS:,} members")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = _likely_results(archive.infolist())
            if sum(member.file_size for member in members) > limits.RESULT_BYTES:
                raise Malformed(f"the zip unpacks past the limit of {limits.RESULT_BYTES // 2**20} MiB")
            return [(member.filename, read_member(archive, member)) for member in members]
    except UnsupportedMember as how:
        raise Malformed(f"the zip is {how}; unpack it, and give the file inside") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError):
        raise Malformed("the zip is damaged or cut short; download it again") from None


def _likely_results(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    if any(member.filename in ("[Content_Types].xml", "mimetype") for member in members):
        raise Malformed("this is a workbook or a document; save the sheet as CSV, with the outcomes as text")
    paths = {member: PurePosixPath(member.filename.replace("\\", "/").lower()) for member in members}
    files = [
        m
        for m in sorted(members, key=paths.__getitem__)
        if "__macosx" not in paths[m].parts and may_hold_shots(paths[m].name)
    ]
    results = [member for member in files if paths[member].suffix in SUFFIXES]
    if results:
        return [member for member in results if paths[member].name.endswith("-result.json")] or results
    if any(paths[member].suffix == ".zip" for member in files):
        raise Malformed("the zip holds another zip; unpack it, and give the one inside")
    raise Malformed("the zip holds no -result.json, and no other JSON, text, CSV or NumPy file with shots")


def may_hold_shots(name: str) -> bool:
    """Whether a file in a folder or a zip is worth reading, by its name in lower case."""
    return not name.startswith((".", "readme")) and not name.endswith((BITS_SUFFIX, "-info.json"))


def _read_chosen(circuits: list[SavedCircuit], selection: Selection) -> SavedShots:
    """Pick the circuit that the selection names, or the only one, and unpack it."""
    named = [circuit for circuit in circuits if circuit.keys[-1:] == (selection.register,)]
    if selection.circuit and 1 <= selection.circuit <= len(circuits):
        chosen = circuits[selection.circuit - 1]
    elif not selection.circuit and len(named) == 1:
        chosen = named[0]
    elif not selection.circuit and circuits and (len(circuits) == 1 or circuits[0].preferred):
        chosen = circuits[0]
    else:
        raise Malformed(
            f"it holds {counted(len(circuits), 'circuit')}; choose one with {option('circuit')}, counting from 1"
            + _listing(circuits)
        )
    # People keep each register's counts under its name, so the register asked for may have named the place itself.
    shots = read_registers(
        chosen.read, replace(selection, register=None) if chosen in named and chosen.plain else selection
    )
    notes = list(shots.notes)
    if len(circuits) > 1:
        where = f" ({quoted(chosen.place)})" if chosen.place else ""
        number = circuits.index(chosen) + 1
        notes.insert(0, f"Circuit {number} of {len(circuits)} was read{where}; {option('circuit')} chooses another.")
    elif chosen.place and not chosen.preferred:
        notes.insert(0, f"They were read from {quoted(chosen.place)}.")
    return SavedShots(shots.bits, tuple(notes))


def _listing(circuits: list[SavedCircuit]) -> str:
    places = [f"{number} is {quoted(each.place)}" for number, each in enumerate(circuits, 1) if each.place]
    if len(places) > _LISTED_CIRCUITS:
        places[_LISTED_CIRCUITS:] = ["and so on"]
    return f": {', '.join(places)}" if places else ""

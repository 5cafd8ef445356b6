"""Shots that were taken elsewhere: from a notebook, a spreadsheet or IBM's download button.

A file is parsed as a document (`syntax`) or as a table (`rows`, `columns`, `tables`), after any unzipping (`archives`).
A document is searched for circuits (`search`, `vendors`, `records`). Only the circuit and the register that are asked
for are unpacked (`outcomes`, `arrays`). A Python object becomes a document (`objects`), and a batch of games
is paired with its circuits (`matching`).
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, printable, quoted
from qhw.errors import InputError
from qhw.files import literals
from qhw.files.decoding import STDIN, decode_text, read_bytes
from qhw.files.results import archives, objects, search, tables
from qhw.files.results.bit_order import parse_bit_order
from qhw.files.results.model import Malformed, Request, SavedCircuit, SavedShots, unreadable

__all__ = ["Request", "SavedResult", "SavedShots", "open_result", "parse_bit_order", "read_shots"]

_LISTED_CIRCUITS = 20


@dataclass(frozen=True)
class SavedResult:
    """The circuits of one file or object. `source` names it in an error, and `description` in a note."""

    source: str
    description: str
    circuits: list[SavedCircuit]

    def read(self, request: Request) -> SavedShots:
        """Unpack the circuit that the request names, or the only one. Raises InputError."""
        with _refusing(self.source):
            return _read_chosen(self.circuits, request)

    def read_circuit(self, index: int, request: Request) -> SavedShots:
        """Unpack one circuit of a batch. Raises InputError."""
        with _refusing(f"{self.source}, circuit {index + 1}"):
            return self.circuits[index].read(request)


def open_result(result: object) -> SavedResult:
    """Find the circuits in a file, given its path, or in counts or a Qiskit result. Raises InputError."""
    if not isinstance(result, str | os.PathLike):
        with _refusing("result"):
            circuits = search.find_circuits(objects.as_document(result), file_name="result")
        return SavedResult("result", "a Python object", circuits)
    path = os.fspath(result)
    data = read_bytes(path, max_bytes=limits.RESULT_BYTES)
    with _refusing(path):
        circuits = _archived_circuits(data) if archives.is_zip(data) else _circuits(data, path)
    description = "standard input" if path == STDIN else printable(os.fsencode(path).decode(errors="replace"))
    return SavedResult(path, description, circuits)


def read_shots(path: str, request: Request) -> SavedShots:
    """Read the requested circuit's shots from a saved result. Raises InputError if they cannot be read."""
    return open_result(path).read(request)


@contextmanager
def _refusing(path: str) -> Iterator[None]:
    """Turn any fault of a result into an InputError that names it."""
    try:
        yield
    except Malformed as fault:
        raise InputError(f"{path}: {fault}") from None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {quoted(error.args[0])}" if isinstance(error, KeyError) else "a field is damaged"
        raise InputError(f"{path}: this is not a whole result in one of the forms that qhw reads: {cause}") from None


def _circuits(data: bytes, name: str) -> list[SavedCircuit]:
    text = literals.plain_punctuation(decode_text(data))
    if not text.strip():
        raise Malformed("it is empty")
    if literals.is_document(text):
        return search.find_circuits(literals.parse_document(text), file_name=name)
    return tables.parse_table(text).circuits()


def _archived_circuits(data: bytes) -> list[SavedCircuit]:
    circuits = []
    for name, content in archives.result_members(data):
        try:
            found = _circuits(content, name)
        except Malformed as fault:
            # A damaged member keeps its place, so that another is never read in its stead.
            found = [unreadable(f"{printable(name)}: {fault}")]
        circuits += [replace(circuit, place=f"{name} {circuit.place}".strip(), preferred=False) for circuit in found]
    return circuits


def _read_chosen(circuits: list[SavedCircuit], request: Request) -> SavedShots:
    """Pick the circuit that the request names, or the only one, and unpack it."""
    named = [circuit for circuit in circuits if request.register and circuit.key == request.register]
    if request.circuit and 1 <= request.circuit <= len(circuits):
        chosen = circuits[request.circuit - 1]
    elif not request.circuit and len(named) == 1:
        chosen = named[0]
    elif not request.circuit and circuits and (len(circuits) == 1 or circuits[0].preferred):
        chosen = circuits[0]
    else:
        raise Malformed(
            f"it holds {counted(len(circuits), 'circuit')}; choose one with {option('circuit')}, counting from 1"
            + _listing(circuits)
        )
    # People keep each register's counts under its name, so the register asked for may have named the place itself.
    shots = chosen.read(replace(request, register=None) if chosen in named and chosen.plain else request)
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

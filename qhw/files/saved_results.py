"""Results from a notebook or IBM's download button, in their five forms.

IBM's own decoders inflate without a bound and load any circuit in the file, so the few fields needed are read here.
"""

import base64
import io
import json
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from qhw import limits
from qhw.errors import InputError
from qhw.files.decoding import read_text
from qhw.program.bits import Bits, from_words
from qhw.text import counted, one_of, quoted

Registers = dict[str, Callable[[], Bits]]
"""One circuit's registers. Only the one that is asked for is ever unpacked."""

_FLIPS = "measurement_flips."


class _Malformed(Exception):
    pass


def read_shots(path: str, *, register: str | None, circuit: int | None, least_width: int) -> Bits:
    """`least_width` is for hex counts, which do not say how many bits they have."""
    text = read_text(path, max_bytes=limits.RESULT_BYTES)
    try:
        circuits = _circuits(_document(text), least_width)
        if not 1 <= (circuit or len(circuits)) <= (len(circuits) if circuit else 1):
            raise _Malformed(
                f"it holds {counted(len(circuits), 'circuit')}; choose one with --circuit, counting from 1"
            )
        registers = circuits[(circuit or 1) - 1]
        if (name := register or (next(iter(registers)) if len(registers) == 1 else "")) not in registers:
            names = one_of(map(quoted, list(registers)[:20]), "and") if registers else "none"
            raise _Malformed(f"its registers are {names}; choose one with --register")
        return registers[name]()
    except _Malformed as fault:
        raise InputError(f"{path}: {fault}") from None
    except (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError, zlib.error) as error:
        cause = f"it has no {quoted(error.args[0])}" if isinstance(error, KeyError) else "a field is damaged"
        raise InputError(f"{path}: this is not a whole result in one of the forms that qhw reads: {cause}") from None


def _document(text: str) -> Any:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise _Malformed("a key is given twice")
        return mapping

    try:
        # Counts that a notebook has printed are in single quotes.
        return json.loads(text if '"' in text else text.replace("'", '"'), object_pairs_hook=distinct)
    except json.JSONDecodeError as error:
        raise _Malformed(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise _Malformed("it is nested too deeply") from None


def _circuits(document: Any, least_width: int) -> list[Registers]:
    if isinstance(document, list) and all(isinstance(counts, dict) for counts in document):
        return [{"c": partial(_counts, counts, least_width)} for counts in document]
    if not isinstance(document, dict):
        raise _Malformed('it is in none of the forms that qhw reads; counts are written {"01": 12, "11": 9}')
    if "errors" in document:
        raise _Malformed("it holds an error message from IBM, and no result")
    if document.get("__type__") == "PrimitiveResult":
        bins = (pub["__value__"]["data"]["__value__"] for pub in document["__value__"]["pub_results"])
        return [{name: partial(_bit_array, array) for name, array in data["fields"].items()} for data in bins]
    if "schema_version" in document:
        if document["schema_version"] != "v2.0":
            raise _Malformed(f'its schema_version is {quoted(document["schema_version"])}, and qhw reads "v2.0"')
        items = (item["results"] for item in document["data"])
        return [{name: partial(_tensors, item, name) for name in item if not name.startswith(_FLIPS)} for item in items]
    if "results" in document:
        return [_rest_or_legacy(result, least_width) for result in document["results"]]
    return [{"c": partial(_counts, document.get("counts", document), least_width)}]


def _rest_or_legacy(result: Mapping[str, Any], least_width: int) -> Registers:
    data = result["data"]
    if all(isinstance(entry, dict) and "samples" in entry for entry in data.values()):
        return {name: partial(_samples, entry["samples"], entry["num_bits"]) for name, entry in data.items()}
    sizes = (result.get("header") or {}).get("creg_sizes")
    if not sizes:
        return {"c": partial(_counts, data["counts"], least_width)}
    width = sum(size for _, size in sizes)

    def columns(start: int, size: int) -> Bits:
        bits = _samples(data["memory"], width) if data.get("memory") else _counts(data["counts"], width)
        return bits[:, start : start + size]

    registers: Registers = {}
    start = 0
    for name, size in sizes:
        registers[name], start = partial(columns, start, size), start + size
    return registers


def _checked_size(shots: object, width: object) -> None:
    if type(shots) is not int or type(width) is not int or shots < 1 or width < 1:
        raise _Malformed("it holds no shots")
    if width > limits.READINGS or shots * max(width, 8) > limits.RESULT_BITS:
        raise _Malformed(f"it passes the limit of {limits.READINGS:,} bits a shot, or of {limits.RESULT_BITS:,} in all")


def _word(key: object) -> tuple[int, int | None]:
    """A key's value and, if it is binary, its width. Bit 0 is on the right."""
    text = str(key).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+", text):
        return int(text, 16), None
    if not re.fullmatch(r"(0b)?[01][01 _]*", text):
        raise _Malformed(f"{quoted(key)} is neither a string of bits nor hex with 0x")
    digits = re.sub(r"^0b|[ _]", "", text)
    return int(digits, 2), len(digits)


def _counts(counts: Mapping[str, Any], least_width: int) -> Bits:
    if not isinstance(counts, dict):
        raise _Malformed('its counts are not written as in {"01": 12, "11": 9}')
    words = [_word(key) for key in counts]
    for key, count in counts.items():
        if type(count) not in (int, float) or count < 0 or count != int(count):
            raise _Malformed(
                f"the count of {quoted(key)} is {quoted(count)}, and must be a whole number of shots"
                + ", without quotes" * isinstance(count, str)
            )
    widths = {width for _, width in words if width}
    if len(widths) > 1:
        raise _Malformed(f"its keys have different lengths: {one_of(sorted(widths)[:5], 'and')} bits")
    width = max([*(widths or [least_width]), *(word.bit_length() for word, _ in words)])
    _checked_size(sum(map(int, counts.values())), width)
    _checked_size(len(words), width)
    return np.repeat(from_words((word for word, _ in words), width=width), list(map(int, counts.values())), axis=0)


def _samples(samples: Sequence[str], width: int) -> Bits:
    _checked_size(len(samples), width)
    words = {sample: _word(sample)[0] for sample in set(samples)}
    if max(words.values()) >> width:
        raise _Malformed(f"a sample has more than the register's {width} bits")
    return from_words(map(words.__getitem__, samples), width=width)


def _inflated(text: str) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(base64.b64decode(text), limits.RESULT_BYTES)
    if not inflater.eof:
        raise _Malformed(f"its bits are cut short, or inflate past the limit of {limits.RESULT_BYTES // 2**20} MiB")
    return data


def _one_circuit(shape: Sequence[int]) -> None:
    if prod(shape[:-2]) != 1:
        raise _Malformed("it holds a sweep over parameters, and a game has none")


def _bit_array(field: Mapping[str, Any]) -> Bits:
    width, file = field["__value__"]["num_bits"], io.BytesIO(_inflated(field["__value__"]["array"]["__value__"]))
    # The header is read first, because `np.load` would set aside whatever size it claims.
    read_header = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    shape, by_column, dtype = read_header[np.lib.format.read_magic(file)[0]](file)
    _one_circuit(shape)
    _checked_size(shape[-2], width)
    if dtype != np.uint8 or shape[-1] != (width + 7) // 8:
        raise _Malformed("its array does not hold packed bits of the stated width")
    packed = np.frombuffer(file.read(), dtype=np.uint8).reshape(shape[-2:], order="F" if by_column else "C")
    return np.unpackbits(packed[:, ::-1], axis=1, count=width, bitorder="little").view(np.bool_)


def _tensors(results: Mapping[str, Any], name: str) -> Bits:
    """With measurement twirling, each randomisation has flips to undo."""
    bits = _tensor(results[name])
    if _FLIPS + name in results:
        bits ^= _tensor(results[_FLIPS + name])
    else:
        _one_circuit(bits.shape)
    return bits.reshape(-1, bits.shape[-1])


def _tensor(tensor: Mapping[str, Any]) -> Bits:
    shape = [int(length) for length in tensor["shape"][:8]]
    _checked_size(prod(shape[:-1]), shape[-1])
    packed = np.frombuffer(_inflated(tensor["data"]), dtype=np.uint8)
    if tensor["dtype"] != "bool" or len(packed) != (prod(shape) + 7) // 8:
        raise _Malformed("its data are not bits of the stated shape")
    return np.unpackbits(packed, count=prod(shape), bitorder="little").view(np.bool_).reshape(shape)

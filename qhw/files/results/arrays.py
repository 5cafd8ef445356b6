"""The packed arrays inside IBM's results.

IBM's own decoders inflate without a bound and load any circuit in the file, so the few fields needed are read here.
"""

import base64
import io
import zlib
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from qhw import limits
from qhw.files.results.model import Malformed, validate_size
from qhw.program.bits import Bits

_NPY_HEADERS = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}


def validate_no_sweep(axes: Sequence[int]) -> None:
    if prod(axes) != 1:
        raise Malformed("it holds a sweep over parameters, and a game has none")


def unpack_bit_array(bit_array: Mapping[str, Any]) -> Bits:
    """Qiskit's `BitArray`, which `RuntimeEncoder` writes as a deflated .npy file."""
    width, file = bit_array["num_bits"], io.BytesIO(_inflate(bit_array["array"]["__value__"]))
    try:
        # The header is read first, because `np.load` would set aside whatever size it claims.
        shape, by_column, dtype = _NPY_HEADERS[np.lib.format.read_magic(file)[0]](file)
    except Exception:  # NumPy passes on whatever Python's tokenizer and parser raise
        raise Malformed("the header of its array is damaged") from None
    validate_no_sweep(shape[:-2])
    validate_size(shape[-2], width)
    if dtype != np.uint8 or shape[-1] != (width + 7) // 8:
        raise Malformed("its array does not hold packed bits of the stated width")
    packed = np.frombuffer(file.read(), dtype=np.uint8).reshape(shape[-2:], order="F" if by_column else "C")
    return np.unpackbits(packed[:, ::-1], axis=1, count=width, bitorder="little").view(np.bool_)


def unpack_tensor(tensor: Mapping[str, Any], *, deflated: bool) -> Bits:
    """An Executor tensor, whose last two axes are shots and bits."""
    shape = [int(length) for length in tensor["shape"][:8]]
    if tensor["dtype"] != "bool":
        raise Malformed("its data are not bits; qhw reads only classified measurements")
    validate_size(prod(shape[:-1]), shape[-1])
    packed = np.frombuffer(_inflate(tensor["data"]) if deflated else base64.b64decode(tensor["data"]), dtype=np.uint8)
    if len(packed) != (prod(shape) + 7) // 8:
        raise Malformed("its data are not bits of the stated shape")
    return np.unpackbits(packed, count=prod(shape), bitorder="little").view(np.bool_).reshape(shape)


def _inflate(text: str) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(text), limits.RESULT_BYTES)
    except zlib.error:
        raise Malformed("its compressed bits are damaged") from None
    if not inflater.eof:
        raise Malformed(f"its bits are cut short, or inflate past the limit of {limits.RESULT_BYTES // 2**20} MiB")
    return data

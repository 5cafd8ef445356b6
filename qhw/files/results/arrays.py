"""Results that are not text: NumPy's files, the packed arrays inside IBM's results, and Python objects.

IBM's own decoders inflate without a bound and load any circuit in the file, so the few fields needed are read here.
"""

import base64
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.files.decoding import Malformed
from qhw.files.results.outcomes import SavedShots, Selection, order_note, validate_cells, validate_size
from qhw.program.bits import Bits

NPY_MAGIC = b"\x93NUMPY"
_NPY_HEADERS = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
_NUMBERS = "biuf"  # as kinds of dtype


def load_npy(data: bytes) -> NDArray[Any]:
    """Load a .npy file. Its header is checked first, because `np.load` sets aside whatever size that claims."""
    file = io.BytesIO(data)
    try:
        shape, _, dtype = _NPY_HEADERS[np.lib.format.read_magic(file)[0]](file)
    except Exception:  # NumPy passes on whatever Python's tokenizer and parser raise
        raise Malformed("the header of its array is damaged") from None
    if dtype.kind not in _NUMBERS + "SU":
        raise Malformed("its array holds pickled objects or records, which qhw never loads; save the counts as JSON")
    size = prod(shape) * dtype.itemsize
    if size > limits.RESULT_BYTES:
        raise Malformed(f"its array passes the limit of {limits.RESULT_BYTES // 2**20} MiB")
    if not 0 < size <= len(data) - file.tell():
        raise Malformed("its array is empty or cut short")
    array: NDArray[Any] = np.load(io.BytesIO(data), allow_pickle=False)
    return array


def holds_bits(array: NDArray[Any]) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def read_array(array: NDArray[Any], selection: Selection) -> SavedShots:
    """A row for each shot, and a column for each bit."""
    validate_size(*array.shape)
    if not holds_bits(array):
        raise Malformed(
            "its array holds other values than 0 and 1. Libraries pack bits in different orders, so save one bit in "
            'each cell, as Qiskit\'s to_bool_array(order="little") gives them'
        )
    if array.shape[1] > len(array) == selection.width:
        raise Malformed(f"its array has the shape {array.shape}, and each row must be a shot; save its transpose")
    order = selection.bit_order or "left"
    return SavedShots(array[:, :: 1 if order == "left" else -1].astype(np.bool_), (order_note(order, selection),))


def validate_no_sweep(axes: Sequence[int]) -> None:
    if prod(axes) != 1:
        raise Malformed("it holds a sweep over parameters, and a game has none")


def unpack_bit_array(bit_array: Mapping[str, Any]) -> Bits:
    """Qiskit's `BitArray`, which `RuntimeEncoder` writes as a deflated .npy file."""
    width, packed = bit_array["num_bits"], load_npy(_inflate(bit_array["array"]["__value__"]))
    validate_no_sweep(packed.shape[:-2])
    validate_size(packed.shape[-2], width)
    if packed.dtype != np.uint8 or packed.shape[-1] != (width + 7) // 8:
        raise Malformed("its array does not hold packed bits of the stated width")
    packed = packed.reshape(packed.shape[-2:])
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


def as_document(result: object, depth: int = 0) -> Any:
    """Turn a result into plain dicts and lists, so that it is read, and refused, exactly as its file would be."""
    if depth > limits.NESTING:
        raise Malformed("it is nested too deeply")
    if isinstance(result, np.ndarray | np.generic):
        return _array_document(np.asarray(result))
    if isinstance(result, str | int | float | None):
        return result
    if isinstance(result, Mapping):
        return {k.item() if isinstance(k, np.generic) else k: as_document(v, depth + 1) for k, v in result.items()}
    if isinstance(result, list | tuple):
        return [as_document(item, depth + 1) for item in result]
    if callable(getattr(result, "result", None)):
        raise Malformed("this is a job; give its result, `job.result()`")
    if type(result).__module__.startswith("qiskit"):
        return _encode_qiskit_result(result)
    if depth:
        return str(result)  # such as a date beside the counts
    raise Malformed(f"it must be a path, a dict of counts or a Qiskit result, not {type(result).__name__}")


def _array_document(array: NDArray[Any]) -> Any:
    """A matrix of numbers stays an array, since a list of millions of shots would not fit in memory."""
    if array.ndim == 3 and array.shape[1] == 1:  # Cirq has an axis for repeats of a measurement
        array = array[:, 0]
    is_numeric = array.dtype.kind in _NUMBERS
    if is_numeric and array.ndim == 2:
        return array
    if is_numeric and array.ndim == 3 and len(array) <= limits.GAMES:
        return list(array)
    validate_cells(array.size)
    return (array.astype(str) if array.dtype.kind == "S" else array).tolist()


def _encode_qiskit_result(result: object) -> Any:
    from qiskit.primitives import PrimitiveResult, PubResult
    from qiskit_ibm_runtime import RuntimeEncoder

    # Metadata says nothing of the shots, and may hold anything.
    if isinstance(result, PrimitiveResult):
        return [_encode_qiskit_result(pub) for pub in result]
    if isinstance(result, PubResult):
        result = result.data
    try:
        return json.loads(json.dumps(result, cls=RuntimeEncoder))
    except (TypeError, ValueError):
        raise Malformed(f"qhw cannot read a {type(result).__name__}; give its counts") from None

"""Results that are still Python objects, such as counts or a Qiskit result, as the document of a saved one."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from qhw import limits
from qhw.files.results.model import Malformed


def as_document(result: object, depth: int = 0) -> Any:
    """Turn a result into plain dicts and lists, so that it is read, and refused, exactly as its file would be."""
    if depth > limits.NESTING:
        raise Malformed("it is nested too deeply")
    if isinstance(result, np.ndarray | np.generic):
        return result.tolist()
    if isinstance(result, str | int | float | None):
        return result
    if isinstance(result, Mapping):
        return {_plain_key(key): as_document(value, depth + 1) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [as_document(item, depth + 1) for item in result]
    if callable(getattr(result, "result", None)):
        raise Malformed("this is a job; give its result, `job.result()`")
    if type(result).__module__.startswith("qiskit"):
        return _encode_qiskit_result(result)
    if depth:
        return str(result)  # such as a date beside the counts
    raise Malformed(f"it must be a path, a dict of counts or a Qiskit result, not {type(result).__name__}")


def _plain_key(key: object) -> object:
    return key.item() if isinstance(key, np.generic) else key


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

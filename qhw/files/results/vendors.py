"""The forms that Qiskit, IBM's platform and Amazon Braket write. Each numbers its own bits."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qhw._util.text import counted, one_of, quoted
from qhw.files.decoding import Malformed
from qhw.files.results import arrays, outcomes
from qhw.files.results.outcomes import (
    EXPECTATIONS,
    PROBABILITIES,
    SavedCircuit,
    SavedShots,
    Selection,
    choose_register,
    in_numbered_order,
    in_qiskit_order,
    unreadable,
)

Fields = Mapping[str, Any]

FAILED = 'it is marked "success": false, so its shots cannot be trusted'

SAVE_FROM_CIRQ = (
    "this is a result from Cirq; save its counts with "
    'print(result.histogram(key="m", fold_func=tuple), file=open("counts.txt", "w")), where "m" is your key'
)
SAVE_FROM_PYTKET = (
    'this is a result from pytket; save its counts with print(result.get_counts(), file=open("counts.txt", "w"))'
)

_BRAKET_DATA = {"measurements", "measurementCounts", "measurement_counts", "measurementProbabilities"}
_FLIPS = "measurement_flips."
_EXECUTOR_DEFLATES = {"v0.1": False, "v0.2": False, "v1.0": False, "v1.1": False, "v2.0": True}


def vendor_circuits(node: Fields) -> list[SavedCircuit] | None:
    """The circuits of a mapping that is in one of the forms, and otherwise None."""
    match node:
        case {"__type__": "PrimitiveResult"}:
            bins = [pub["__value__"]["data"]["__value__"] for pub in node["__value__"]["pub_results"]]
            return [SavedCircuit("", partial(_read_data_bin, each["fields"])) for each in bins]
        case {"__type__": "DataBin"}:
            return [SavedCircuit("", partial(_read_data_bin, node["__value__"]["fields"]))]
        case {"__type__": "BitArray"}:
            return [SavedCircuit("", partial(_read_data_bin, {"c": node}), plain=True)]
        case {"schema_version": version, "data": [{"results": dict()}, *_]} if _holds_tensors(node["data"][0]):
            if version not in _EXECUTOR_DEFLATES:
                known = one_of(_EXECUTOR_DEFLATES, "and")
                raise Malformed(f"its schema_version is {quoted(version)}, and qhw reads {known}")
            return [SavedCircuit("", partial(_read_executor_item, item["results"], node)) for item in node["data"]]
        case {"results": [{"data": dict(data)}, *_]} if any(_is_rest_register(entry) for entry in data.values()):
            return [SavedCircuit("", partial(_read_rest_result, result["data"])) for result in node["results"]]
        case {"results": list(results)} if any(map(_is_experiment, results)):
            return _legacy_circuits(node)
        case {"measuredQubits": _} | {"measured_qubits": _} | {"braketSchemaHeader": _} if node.keys() & _BRAKET_DATA:
            return [SavedCircuit("", partial(_read_braket, node))]
    return None


def _read_data_bin(fields: Fields, selection: Selection) -> SavedShots:
    if "evs" in fields and "stds" in fields:
        raise Malformed(EXPECTATIONS)
    return in_qiskit_order(arrays.unpack_bit_array(choose_register(fields, selection)["__value__"]), selection)


def _holds_tensors(item: Fields) -> bool:
    return any(isinstance(entry, dict) and "dtype" in entry for entry in item["results"].values())


def _read_executor_item(tensors: Fields, result: Fields, selection: Selection) -> SavedShots:
    unpack = partial(arrays.unpack_tensor, deflated=_EXECUTOR_DEFLATES[result["schema_version"]])
    name = choose_register({name: name for name in tensors if not name.startswith(_FLIPS)}, selection)
    bits = unpack(tensors[name])
    match result:
        case {"passthrough_data": {"post_processor": {"twirling": True}}}:
            arrays.validate_no_sweep(bits.shape[1:-2])  # the first axis runs over randomisations
        case _ if _FLIPS + name not in tensors:
            arrays.validate_no_sweep(bits.shape[:-2])
    if _FLIPS + name in tensors:
        bits ^= unpack(tensors[_FLIPS + name])
    return in_qiskit_order(bits.reshape(-1, bits.shape[-1]), selection)


def _is_rest_register(entry: object) -> bool:
    return isinstance(entry, dict) and "samples" in entry


def _read_rest_result(registers: Fields, selection: Selection) -> SavedShots:
    register = choose_register(registers, selection)
    return in_qiskit_order(outcomes.bits_of_width(register["samples"], register["num_bits"]), selection)


def _is_experiment(result: object) -> bool:
    match result:
        case {"data": {"counts": _} | {"memory": _}} | {"data": dict(), "success": _, "shots": _}:
            return True
    return False


def _legacy_circuits(result: Fields) -> list[SavedCircuit]:
    """Qiskit's `Result`. One failed experiment marks the whole as failed, and leaves the others good."""
    failed = [experiment.get("success") is False for experiment in result["results"]]
    if result.get("success") is False and not any(failed):
        raise Malformed(FAILED)
    circuits = []
    for experiment, has_failed in zip(result["results"], failed, strict=True):
        name = str((experiment.get("header") or {}).get("name") or "")
        circuits.append(
            unreadable(FAILED, name) if has_failed else SavedCircuit(name, partial(_read_legacy, experiment))
        )
    return circuits


def _read_legacy(experiment: Fields, selection: Selection) -> SavedShots:
    data, header = experiment["data"], experiment.get("header") or {}
    counts, memory, sizes = data.get("counts"), data.get("memory"), header.get("creg_sizes")
    if not counts and not memory:
        raise Malformed("it holds no shots")
    if counts and memory:
        outcomes.validate_memory(counts, memory)

    width = sum(size for _, size in sizes) if sizes else header.get("memory_slots")
    if width:
        bits = outcomes.bits_of_width(memory or counts, width)
    if sizes:
        registers = np.split(bits, np.cumsum([size for _, size in sizes])[:-1], axis=1)
        by_name = {name: register for (name, _), register in zip(sizes, registers, strict=True)}
        shots = in_qiskit_order(choose_register(by_name, selection), selection)
    else:
        shots = outcomes.read_memory(memory, selection) if memory else outcomes.read_counts(counts, selection)

    stated = experiment.get("shots")
    if isinstance(stated, int) and stated != len(shots.bits):
        raise Malformed(f"it disagrees with itself: it states {counted(stated, 'shot')}, and holds {len(shots.bits):,}")
    return shots


def _read_braket(result: Fields, selection: Selection) -> SavedShots:
    """Each shot is a row, with a column for each of `measuredQubits`."""
    rows, as_written = result.get("measurements"), replace(selection, bit_order="left")
    if rows is not None and len(rows):
        bits = outcomes.read_memory(rows.tolist() if isinstance(rows, np.ndarray) else rows, as_written).bits
    elif counts := result.get("measurementCounts") or result.get("measurement_counts"):
        bits = outcomes.read_counts(counts, as_written).bits
    else:
        raise Malformed(f"this result from Braket has no measurements: {PROBABILITIES}")
    qubits = result.get("measuredQubits") or result.get("measured_qubits") or range(bits.shape[1])
    if selection.bit_order == "left":  # which is Braket's order, however its qubits are listed
        selection = replace(selection, bit_order=None)
    return in_numbered_order(bits, [("", qubit) for qubit in qubits], selection, by="Braket's measuredQubits")

"""The forms that Qiskit, IBM's platform and Amazon Braket write. Each numbers its own bits."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qhw._util.text import counted, one_of, quoted
from qhw.files.results import arrays, outcomes
from qhw.files.results.bit_order import in_stated_order
from qhw.files.results.model import (
    EXPECTATIONS,
    PROBABILITIES,
    Malformed,
    Request,
    SavedCircuit,
    SavedShots,
    choose_register,
    unreadable,
)
from qhw.program.bits import Bits

Fields = Mapping[str, Any]

FAILED = 'it is marked "success": false, so its shots cannot be trusted'

_BRAKET_DATA = {"measurements", "measurementCounts", "measurementProbabilities"}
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
        case {"measuredQubits": _} | {"braketSchemaHeader": _} if node.keys() & _BRAKET_DATA:
            return [SavedCircuit("", partial(_read_braket, node))]
    return None


def _in_qiskit_order(bits: Bits, request: Request) -> SavedShots:
    return in_stated_order(bits, request, order="right", stated_by="Qiskit's format")


def _read_data_bin(fields: Fields, request: Request) -> SavedShots:
    if "evs" in fields and "stds" in fields:
        raise Malformed(EXPECTATIONS)
    return _in_qiskit_order(arrays.unpack_bit_array(choose_register(fields, request)["__value__"]), request)


def _holds_tensors(item: Fields) -> bool:
    return any(isinstance(entry, dict) and "dtype" in entry for entry in item["results"].values())


def _read_executor_item(tensors: Fields, result: Fields, request: Request) -> SavedShots:
    unpack = partial(arrays.unpack_tensor, deflated=_EXECUTOR_DEFLATES[result["schema_version"]])
    name = choose_register({name: name for name in tensors if not name.startswith(_FLIPS)}, request)
    bits = unpack(tensors[name])
    match result:
        case {"passthrough_data": {"post_processor": {"twirling": True}}}:
            arrays.validate_no_sweep(bits.shape[1:-2])  # the first axis runs over randomisations
        case _ if _FLIPS + name not in tensors:
            arrays.validate_no_sweep(bits.shape[:-2])
    if _FLIPS + name in tensors:
        bits ^= unpack(tensors[_FLIPS + name])
    return _in_qiskit_order(bits.reshape(-1, bits.shape[-1]), request)


def _is_rest_register(entry: object) -> bool:
    return isinstance(entry, dict) and "samples" in entry


def _read_rest_result(registers: Fields, request: Request) -> SavedShots:
    register = choose_register(registers, request)
    return _in_qiskit_order(outcomes.bits_of_memory(register["samples"], register["num_bits"]), request)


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


def _read_legacy(experiment: Fields, request: Request) -> SavedShots:
    data, header = experiment["data"], experiment.get("header") or {}
    counts, memory, sizes = data.get("counts"), data.get("memory"), header.get("creg_sizes")
    if not counts and not memory:
        raise Malformed("it holds no shots")
    if counts and memory:
        outcomes.validate_memory(counts, memory)

    width = sum(size for _, size in sizes) if sizes else header.get("memory_slots")
    if width:
        bits = outcomes.bits_of_memory(memory, width) if memory else outcomes.bits_of_counts(counts, width)
    if sizes:
        registers = np.split(bits, np.cumsum([size for _, size in sizes])[:-1], axis=1)
        by_name = {name: register for (name, _), register in zip(sizes, registers, strict=True)}
        shots = _in_qiskit_order(choose_register(by_name, request), request)
    else:
        shots = outcomes.read_memory(memory, request) if memory else outcomes.read_counts(counts, request)

    stated = experiment.get("shots")
    if isinstance(stated, int) and stated != len(shots.bits):
        raise Malformed(f"it disagrees with itself: it states {counted(stated, 'shot')}, and holds {len(shots.bits):,}")
    return shots


def _read_braket(result: Fields, request: Request) -> SavedShots:
    """Each shot is a row, with a column for each of `measuredQubits`."""
    as_written = replace(request, bit_order="left")
    if result.get("measurements"):
        bits = outcomes.read_memory(result["measurements"], as_written).bits
    elif result.get("measurementCounts"):
        bits = outcomes.read_counts(result["measurementCounts"], as_written).bits
    else:
        raise Malformed(f"this result from Braket has no measurements: {PROBABILITIES}")
    qubits = result.get("measuredQubits") or range(bits.shape[1])
    if len(set(qubits)) != bits.shape[1] or len(qubits) != bits.shape[1]:
        raise Malformed(f"it disagrees with itself: its measuredQubits do not name its {counted(bits.shape[1], 'bit')}")
    bits, notes = in_stated_order(bits, request, order="left", stated_by="Braket's format")
    if list(qubits) != list(range(len(qubits))):
        notes = (f"Bit order: from bit 0, the bits are Braket's qubits {quoted(sorted(qubits))}.",)
    return SavedShots(bits[:, np.argsort(qubits)], notes)

"""A Qiskit `Target` as a `Device`.

qhw's compiler and simulators know `rz`, `sx`, `x` and a CNOT-like gate. A target that has other gates is described in
those all the same, with the errors of its own. `translation.py` turns them into its own just before they are sent.
"""

from collections.abc import Iterator
from itertools import combinations
from math import isfinite
from typing import Any

from qiskit.circuit import Gate as QiskitGate

from qhw.devices.device import UNDATED, Device, Gate, Qubit
from qhw.errors import InputError

_MOST_QUBITS_WITHOUT_A_MAP = 48
"""A simulator may offer thousands, all coupled to each other."""

_COUPLERS = ("cz", "ecr", "cx")
_VIRTUAL = ("id", "rz", "p", "u1", "z", "s", "sdg", "t", "tdg")  # they need no pulse, so say nothing of a pulse's error


def device_from_target(name: str, target: Any) -> Device:
    """An error or a duration that the target does not give counts as 0."""
    has_map = target.build_coupling_map() is not None
    count = target.num_qubits or _MOST_QUBITS_WITHOUT_A_MAP
    if not has_map:
        count = min(count, _MOST_QUBITS_WITHOUT_A_MAP)
    if "measure" not in target.operation_names:
        raise InputError(f"backend: {name} cannot measure a qubit")
    offered = list(_list_gates(target, count))

    gates = [gate for gate in offered if gate.name in ("measure", "reset")]
    gates += _one_qubit_gates([gate for gate in offered if len(gate.qubits) == 1 and gate not in gates])
    gates += _couplers([gate for gate in offered if len(gate.qubits) == 2])
    readout_errors = {gate.qubits[0]: gate.error for gate in gates if gate.name == "measure"}
    gates = [gate for gate in gates if readout_errors.keys() >= set(gate.qubits)]
    operations = {gate.name for gate in gates} | ({"if_else"} & set(target.operation_names))
    properties = target.qubit_properties or [None] * count
    return Device(
        name=name,
        calibrated=UNDATED,
        operations=tuple(sorted(operations)),
        rep_delay_seconds=0.0,
        qubits=tuple(_qubit(properties[qubit], readout_errors.get(qubit, 0.0)) for qubit in range(count)),
        gates=tuple(gates),
    )


def _list_gates(target: Any, count: int) -> Iterator[Gate]:
    """Every gate, measurement and reset of one or two qubits, on each of the qubits that have it."""
    everywhere: dict[int, list[tuple[int, ...]]] = {
        1: [(qubit,) for qubit in range(count)],
        2: list(combinations(range(count), 2)),
    }
    has_global_coupler = False
    # In order of preference, since one two-qubit gate that works between all qubits is enough.
    for name in sorted(target.operation_names, key=lambda name: (name not in _COUPLERS, name)):
        operation = target.operation_from_name(name)
        is_gate = isinstance(operation, QiskitGate) and operation.num_qubits in (1, 2) and name != "swap"
        if not (is_gate or name in ("measure", "reset")):
            continue
        for qubits, properties in target[name].items():
            places = [qubits]
            if qubits is None:
                if operation.num_qubits == 2 and has_global_coupler:
                    continue
                has_global_coupler |= operation.num_qubits == 2
                places = everywhere[operation.num_qubits]
            error, seconds = min(_figure(properties, "error"), 1.0), _figure(properties, "duration")
            yield from (Gate(name, tuple(place), error, seconds) for place in places if max(place) < count)


def _one_qubit_gates(offered: list[Gate]) -> Iterator[Gate]:
    by_qubit: dict[tuple[int, ...], dict[str, Gate]] = {}
    for gate in offered:
        by_qubit.setdefault(gate.qubits, {})[gate.name] = gate
    for qubits, own in by_qubit.items():
        pulses = [gate for gate in own.values() if gate.name not in _VIRTUAL]
        if pulses:
            typical = own.get("sx") or max(pulses, key=lambda gate: gate.error)
            yield own.get("rz") or Gate("rz", qubits)
            yield typical._replace(name="sx")
            yield own.get("x") or typical._replace(name="x")


def _couplers(offered: list[Gate]) -> list[Gate]:
    """The target's own CNOT-like gates or, between qubits that have none, a CNOT with the error of their best gate."""
    known = [gate for gate in offered if gate.name in _COUPLERS]
    joined = {frozenset(gate.qubits) for gate in known}
    for gate in sorted(offered, key=lambda gate: gate.error):
        if frozenset(gate.qubits) not in joined:
            joined.add(frozenset(gate.qubits))
            known.append(gate._replace(name="cx"))
    return known


def _qubit(properties: Any, readout_error: float) -> Qubit:
    t1, t2 = _figure(properties, "t1") or None, _figure(properties, "t2") or None
    return Qubit(t1, t2, (readout_error, readout_error), position=None)


def _figure(properties: Any, name: str) -> float:
    value = getattr(properties, name, None)
    return float(value) if value is not None and isfinite(value) and value > 0 else 0.0

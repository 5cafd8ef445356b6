"""A circuit that names its physical qubits. Native gates stay as they are, and others are translated in place."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import rustworkx as rx

from qhw.compiler.checking import validate_for_device
from qhw.compiler.native import translate_alone
from qhw.devices.device import Device
from qhw.program.gates import GATES, to_cnots
from qhw.program.ops import TIMING_OPS, Op, used_qubits


class NoRoom(Exception):
    """No qubit is free for a spare wire, or no working couplers join two qubits that need a CNOT."""


def validate_pinned(op: Op, device: Device, *, avoid: Collection[int]) -> str | None:
    """Why the device cannot run the op where it is written, or None if it can."""
    if max(op.qubits) >= len(device.qubits):
        return f"{device.name} has no qubit {max(op.qubits)}; its qubits end at {len(device.qubits) - 1}"
    if avoided := [qubit for qubit in op.qubits if qubit in avoid]:
        return f"it is written on qubit {avoided[0]}, which avoid_qubits excludes"
    if op.gate in TIMING_OPS:
        return None
    for step in to_cnots(op):
        if len(step.qubits) == 2 and step.qubits not in device.couplers:
            return f"no coupler of {device.name} joins qubits {step.qubits[0]} and {step.qubits[1]}"
    return validate_for_device([each._replace(when=()) for each in _native(op, device) if each.gate != "reset"], device)


def pin(ops: Sequence[Op], device: Device, *, spare: range, avoid: Collection[int]) -> tuple[Op, ...]:
    """The circuit in native gates. Raises NoRoom.

    Deferring adds the `spare` wires, which take the nearest free qubits, and CNOTs that may need a bridge of others.
    """
    graph: rx.PyGraph[int, float] = rx.PyGraph()
    graph.add_nodes_from(range(len(device.qubits)))
    for (a, b), gate in device.couplers.items():
        if gate.error < 1 and a < b and a not in avoid and b not in avoid:
            graph.add_edge(a, b, 1 + gate.error)

    def paths_from(qubit: int) -> dict[int, list[int]]:
        paths = rx.dijkstra_shortest_paths(graph, qubit, weight_fn=float)
        return {end: list(path) for end, path in paths.items()}

    home = {qubit: qubit for qubit in used_qubits(ops) if qubit not in spare}
    for wire in (wire for wire in used_qubits(ops) if wire in spare):
        partners = (home[qubit] for op in ops if wire in op.qubits for qubit in op.qubits if qubit in home)
        paths = paths_from(next(partners, min(home)))
        if not (free := [qubit for qubit in paths if qubit not in home.values()]):
            raise NoRoom
        home[wire] = min(free, key=lambda qubit: (len(paths[qubit]), device.gate(Op("measure", (qubit,))).error))

    def bridged(op: Op) -> Iterator[Op]:
        for step in to_cnots(op):
            if len(step.qubits) == 1 or graph.has_edge(*step.qubits):
                yield step
            elif path := paths_from(step.qubits[0]).get(step.qubits[1]):
                yield from (step._replace(qubits=pair) for pair in (*_add_parity(path), *_add_parity(path[1:])))
            else:
                raise NoRoom

    placed: list[Op] = []
    for op in ops:
        op = op._replace(qubits=tuple(home[qubit] for qubit in op.qubits))
        placed += [op] if _stays(op, device) else translate_alone(list(bridged(op)), device)
    return tuple(placed)


def _add_parity(path: Sequence[int]) -> list[tuple[int, int]]:
    """The CNOTs that add the parity of a path's other qubits to its last, and leave those as they were."""
    onwards = list(pairwise(path))
    return [*onwards, *onwards[-2::-1]]


def _native(op: Op, device: Device) -> list[Op]:
    return [op] if _stays(op, device) else translate_alone(list(to_cnots(op)), device)


def _stays(op: Op, device: Device) -> bool:
    is_gate = GATES[op.gate].matrix and op.gate not in TIMING_OPS
    return not is_gate or device.gate(op).error < 1

"""A circuit as groups of wires that gates join. Each group is routed by itself.

No measurement is dropped, and no gate that one depends on.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qhw.compiler.routing import Cnot, Pattern, Route, apply_swaps
from qhw.program.gates import to_cnots
from qhw.program.ops import Op, connected_groups


class WireGroup(NamedTuple):
    """Part of a circuit, on wires that are counted from 0 as in its pattern."""

    ops: list[Op]
    positions: list[int]  # of each op in the whole circuit
    pattern: Pattern


def split_into_groups(ops: Sequence[Op]) -> list[WireGroup]:
    """The connected groups of a logical circuit, once it is simplified."""
    circuit = simplify(ops)
    return [
        _renumber([circuit[position] for position in positions], positions)
        for positions in connected_groups(circuit, through_bits=False)
    ]


def join_groups(groups: Sequence[WireGroup]) -> WireGroup:
    """Several groups for one tree. They then cannot choose their qubits apart, but they leave no gaps between them."""
    ops: dict[int, Op] = {}
    offset = 0
    for group in groups:
        for position, op in zip(group.positions, group.ops, strict=True):
            ops[position] = op._replace(qubits=tuple(wire + offset for wire in op.qubits))
        offset += 1 + max(wire for op in group.ops for wire in op.qubits)
    return _renumber([ops[position] for position in sorted(ops)], sorted(ops))


def _renumber(ops: list[Op], positions: list[int]) -> WireGroup:
    """Number the wires as CNOTs first meet them, so that groups which differ only in their squares share a pattern."""
    in_order = [qubit for op in ops if op.gate == "cx" for qubit in op.qubits] or ops[0].qubits
    wire = {qubit: number for number, qubit in enumerate(dict.fromkeys(in_order))}
    own = [op._replace(qubits=tuple([wire[qubit] for qubit in op.qubits])) for op in ops]
    pattern = tuple(Cnot(op.qubits[0], op.qubits[1], bool(op.when)) for op in own if op.gate == "cx")
    return WireGroup(own, positions, pattern)


def routed_ops(ops: Sequence[Op], route: Route) -> Iterator[tuple[int, tuple[int, ...], bool]]:
    """The routed circuit on the route's nodes: each op's index, its nodes, and whether it is one of a swap's CNOTs."""
    places, steps = list(route.starts), iter(route.steps)
    for index, op in enumerate(ops):
        if op.gate != "cx":
            yield index, (places[op.qubits[0]],), False
            continue
        step = next(steps)
        for a, b in step.swaps:
            for pair in (a, b), (b, a), (a, b):
                yield index, pair, True
        for nodes in step.cnots():
            yield index, nodes, False
        apply_swaps(places, step.exchanges())


def simplify(ops: Sequence[Op]) -> list[Op]:
    """The circuit with each swap as a renaming, with `cx` as its only gate on two qubits, and without the ops that no
    measurement depends on.
    """
    wire: dict[int, int] = {}
    renamed: list[Op] = []
    for op in ops:
        qubits = tuple(wire.get(qubit, qubit) for qubit in op.qubits)
        if op.gate == "swap" and not op.when:
            wire.update(zip(op.qubits, qubits[::-1], strict=True))
        elif op.gate == "barrier":  # groups are placed apart, so it can only keep each qubit's gates from merging
            renamed += [op._replace(gate="delay", qubits=(qubit,), angles=(0.0,)) for qubit in qubits]
        else:
            renamed += to_cnots(op if qubits == op.qubits else op._replace(qubits=qubits))
    return _without_fresh_resets(_without_unseen(renamed))


def _without_unseen(ops: list[Op]) -> list[Op]:
    """Drop the ops outside every measurement's past light cone."""
    watched: set[int] = set()
    kept = []
    for op in reversed(ops):
        if op.bit is not None or not watched.isdisjoint(op.qubits):
            kept.append(op)
            forgets = op.gate == "reset" and not op.when
            watched = watched.difference(op.qubits) if forgets else watched.union(op.qubits)
    return kept[::-1]


def _without_fresh_resets(ops: list[Op]) -> list[Op]:
    """Drop the resets of qubits that are still in their initial state."""
    touched: set[int] = set()
    kept = []
    for op in ops:
        if op.gate != "reset" or op.qubits[0] in touched:
            kept.append(op)
            touched.update(op.qubits)
    return kept

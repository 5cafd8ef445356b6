"""A circuit as groups of wires that gates join. Each group is routed by itself."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qhw.compiler.routing import Cnot, Pattern, Route, apply_swaps
from qhw.compiler.wires import simplify
from qhw.program.ops import Op, connected_groups


class Group(NamedTuple):
    """Part of a circuit, on wires that are counted from 0 as in its pattern."""

    ops: list[Op]
    positions: list[int]  # of each op in the whole circuit
    pattern: Pattern


def split_into_groups(ops: Sequence[Op]) -> list[Group]:
    """The connected groups of a logical circuit, once it is simplified."""
    circuit = simplify(ops)
    return [
        _renumber([circuit[position] for position in positions], positions)
        for positions in connected_groups(circuit, through_bits=False)
    ]


def join_groups(groups: Sequence[Group]) -> Group:
    """Several groups for one tree. They then cannot choose their qubits apart, but they leave no gaps between them."""
    ops: dict[int, Op] = {}
    offset = 0
    for group in groups:
        for position, op in zip(group.positions, group.ops, strict=True):
            ops[position] = op._replace(qubits=tuple(wire + offset for wire in op.qubits))
        offset += 1 + max(wire for op in group.ops for wire in op.qubits)
    return _renumber([ops[position] for position in sorted(ops)], sorted(ops))


def _renumber(ops: list[Op], positions: list[int]) -> Group:
    """Number the wires as CNOTs first meet them, so that groups which differ only in their squares share a pattern."""
    in_order = [qubit for op in ops if op.gate == "cx" for qubit in op.qubits] or ops[0].qubits
    wire = {qubit: number for number, qubit in enumerate(dict.fromkeys(in_order))}
    own = [op._replace(qubits=tuple([wire[qubit] for qubit in op.qubits])) for op in ops]
    pattern = tuple(Cnot(op.qubits[0], op.qubits[1], bool(op.when)) for op in own if op.gate == "cx")
    return Group(own, positions, pattern)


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

"""A routed group of wires, cut loose from the chip: a tree, its ops, and how much each qubit and coupler is used."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qhw.compiler.chip import Chip
from qhw.compiler.routing import Cnot, CnotStep, Route, Tree, apply_swaps, find_routes
from qhw.compiler.wires import simplify
from qhw.program.ops import CLOSING, Op, connected_groups, used_qubits

_MOST_LAYOUTS = 16
_MOST_EXTRA_GATES = 4

Shape = tuple[int, ...]
"""A tree: for each node after node 0, the earlier node that it hangs from."""


class Uses(NamedTuple):
    """How often a layout uses each node of its tree, and each edge."""

    mid_circuit: tuple[float, ...]  # measurements
    terminal: tuple[float, ...]  # measurements, and resets
    pulses: tuple[float, ...]  # of one-qubit gates; an estimate
    edges: tuple[float, ...]  # two-qubit gates between each node after node 0 and its parent


class Layout(NamedTuple):
    """One way to route a group, which fits wherever the chip has a tree of its shape."""

    shape: Shape
    uses: Uses
    home: tuple[int, ...]  # the qubits that it was routed on
    route: Route


class Group(NamedTuple):
    """Wires that gates join, counted from 0, and the ways to lay them out."""

    ops: list[Op]
    positions: list[int]  # of each op in the whole circuit
    layouts: list[Layout]


def groups_of(ops: Sequence[Op], chip: Chip) -> list[Group]:
    """Split a logical circuit into its connected groups, and route each."""
    circuit = simplify(ops)
    groups = []
    for positions in connected_groups(circuit, through_bits=False):
        members = [circuit[position] for position in positions]
        wire = {qubit: index for index, qubit in enumerate(used_qubits(members))}
        own = [op._replace(qubits=tuple(map(wire.__getitem__, op.qubits))) for op in members]
        groups.append(Group(own, positions, layouts_of(own, chip)))
    return groups


def as_one(groups: Sequence[Group], chip: Chip) -> Group:
    """Several groups on one tree. They then cannot choose their qubits apart, but they leave no gaps between them."""
    ops: dict[int, Op] = {}
    for group in groups:
        offset = len(used_qubits(ops.values()))
        for position, op in zip(group.positions, group.ops, strict=True):
            ops[position] = op._replace(qubits=tuple(wire + offset for wire in op.qubits))
    own = [ops[position] for position in sorted(ops)]
    return Group(own, sorted(ops), layouts_of(own, chip))


def layouts_of(ops: Sequence[Op], chip: Chip) -> list[Layout]:
    """The best distinct layouts of a group, or none if it does not fit on the chip."""
    cnots = [Cnot(op.qubits[0], op.qubits[1], bool(op.when)) for op in ops if op.gate == "cx"]
    found = find_routes(cnots, wires=len(used_qubits(ops)), chip=chip) if chip.usable else []
    layouts: dict[tuple[Shape, Uses], Layout] = {}
    for route in found:
        if route.gates <= found[0].gates + _MOST_EXTRA_GATES and len(layouts) < _MOST_LAYOUTS:
            shape, home = _shape(route.tree)
            uses = _uses(ops, route, home)
            layouts.setdefault((shape, uses), Layout(shape, uses, home, route))
    return list(layouts.values())


def routed_ops(ops: Sequence[Op], route: Route) -> Iterator[tuple[int, tuple[int, ...], bool]]:
    """The routed circuit on the route's own qubits: each op's index, its qubits, and whether it is a swap's CNOT."""
    places, steps = route.starts, iter(route.steps)
    for index, op in enumerate(ops):
        if op.gate != "cx":
            yield index, (places[op.qubits[0]],), False
            continue
        step = next(steps)
        for a, b in step.swaps:
            yield from ((index, pair, True) for pair in ((a, b), (b, a), (a, b)))
        yield from ((index, pair, False) for pair in _pairs(step))
        places = apply_swaps(places, step.swaps)
        if step.then_swap:
            places = apply_swaps(places, [(step.path[0], step.path[1])])


def _pairs(step: CnotStep) -> Sequence[tuple[int, ...]]:
    """The control and target of each CNOT that plays the step, once its swaps are done."""
    if len(step.path) == 3:  # a bridge, which leaves the middle qubit as it was
        first, second = step.path[:2], step.path[1:]
        return [first, second, first, second]
    if step.then_swap:  # the CNOT cancels the first of the swap's three
        return [step.path[::-1], step.path]
    return [step.path]


def _uses(ops: Sequence[Op], route: Route, home: tuple[int, ...]) -> Uses:
    node = {qubit: index for index, qubit in enumerate(home)}
    mid_circuit, terminal, pulses = [0.0] * len(home), [0.0] * len(home), [0.0] * len(home)
    edge_to_parent = [0.0] * len(home)
    for index, qubits, _ in routed_ops(ops, route):
        op, last = ops[index], node[qubits[-1]]
        if len(qubits) == 2:
            child = max(node[qubits[0]], last)  # a node always comes after its parent
            edge_to_parent[child] += 1
            pulses[last] += 2
        elif op.gate == "reset" or (op.bit is not None and op.move == CLOSING):
            terminal[last] += 1  # a reset is a plain measurement and a conditional X
        elif op.bit is not None:
            mid_circuit[last] += 1
        else:
            pulses[last] += 0.5  # many merge with their neighbours
    return Uses(tuple(mid_circuit), tuple(terminal), tuple(pulses), tuple(edge_to_parent[1:]))


def _shape(tree: Tree) -> tuple[Shape, tuple[int, ...]]:
    """The tree's canonical shape, and its qubits in the order of that shape's nodes.

    This is the AHU encoding: root the tree at its centre and sort the branches, so that isomorphic trees agree.
    """
    beside: dict[int, list[int]] = {qubit: [] for qubit in tree}
    for qubit, path in tree.items():
        if len(path) > 1:
            parent = path[-2]
            beside[qubit].append(parent)
            beside[parent].append(qubit)
    core = set(tree)
    while len(core) > 2:
        core -= {qubit for qubit in core if len(core.intersection(beside[qubit])) == 1}

    def branch(qubit: int, parent: int) -> tuple[str, list[tuple[int, int]]]:
        children = sorted(branch(child, qubit) for child in beside[qubit] if child != parent)
        code = "(" + "".join(code for code, _ in children) + ")"
        return code, [(qubit, parent), *(node for _, nodes in children for node in nodes)]

    _, nodes = min(branch(root, -1) for root in core)
    order = [qubit for qubit, _ in nodes]
    return tuple(order.index(parent) for _, parent in nodes[1:]), tuple(order)

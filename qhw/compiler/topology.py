"""Which of a chip's qubits are coupled, the trees that routing grows among them, and the ways to play a CNOT on one.

A heavy-hex chip has only a few dozen trees of up to ten qubits, so all that is worked out for one is kept.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

UNREACHABLE = 10**6

_MOST_PER_ROOT = 64
_MOST_CACHED_SHAPES = 512

Shape = tuple[int, ...]
"""A tree: for each node after node 0, the earlier node that it hangs from."""

_MOST_SHARED_NODES = 12
"""Larger trees seldom recur, and are slow to search the chip for. Each just grows on from its home."""


@dataclass(frozen=True)
class Topology:
    """The working qubits and couplers, without their errors. Most calibrations of one chip have the same."""

    usable: tuple[int, ...]
    neighbours: tuple[tuple[int, ...], ...]

    @cached_property
    def distances(self) -> NDArray[np.float64]:
        """The number of couplers between each two qubits."""
        graph: rx.PyGraph[int, None] = rx.PyGraph()
        graph.add_nodes_from(range(len(self.neighbours)))
        graph.add_edges_from_no_data([(a, b) for a, others in enumerate(self.neighbours) for b in others if a < b])
        return rx.graph_distance_matrix(graph, null_value=UNREACHABLE)

    @cached_property
    def centre(self) -> int:
        """The qubit with the most room round it, in the largest connected piece of the chip."""
        piece_size, closeness = (self.distances < UNREACHABLE).sum(axis=1), (0.5**self.distances).sum(axis=1)
        return max(self.usable, key=lambda qubit: (piece_size[qubit], closeness[qubit]))

    @cached_property
    def largest_piece(self) -> int:
        """How many qubits working couplers join, at most."""
        if not self.usable:
            return 0
        return int(np.count_nonzero(self.distances[self.centre] < UNREACHABLE))


class Embedder:
    """Lists the ways to map a tree onto coupled qubits. Where there are too many, it keeps those of least `rank`."""

    def __init__(self, topology: Topology, rank: NDArray[np.float64]) -> None:
        self._usable, self._rank = topology.usable, rank
        widest = max(map(len, topology.neighbours))
        self._neighbours = np.array([row + (-1,) * (widest - len(row)) for row in topology.neighbours], dtype=np.intp)
        self.embeddings = lru_cache(_MOST_CACHED_SHAPES)(self._embeddings)

    def _embeddings(self, shape: Shape) -> NDArray[np.intp]:
        """A row for each embedding, with the qubit of each node."""
        if not shape:
            return np.array(self._usable, dtype=np.intp)[:, None]
        rows = self.embeddings(shape[:-1])
        choices = self._neighbours[rows[:, shape[-1]]]
        is_free = choices >= 0
        for taken in rows.T:
            is_free &= choices != taken[:, None]
        row, column = np.nonzero(is_free)
        rows = np.column_stack([rows[row], choices[row, column]])
        return self._thin(rows) if len(rows) > _MOST_PER_ROOT * len(self._usable) else rows

    def _thin(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Keep the best few for each qubit that node 0 can have, so that they stay spread over the chip."""
        rows = rows[np.lexsort((self._rank[rows].sum(axis=1), rows[:, 0]))]
        position_at_root = np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0])
        return rows[position_at_root < _MOST_PER_ROOT]


def _neighbours_in(shape: Shape) -> list[list[int]]:
    """Each node's neighbours in the tree."""
    neighbours: list[list[int]] = [[], *([parent] for parent in shape)]
    for child, parent in enumerate(shape, 1):
        neighbours[parent].append(child)
    return neighbours


def canonical_shape(shape: Shape) -> tuple[Shape, list[int]]:
    """The one shape that all trees isomorphic to this one get, and the old number of each of its nodes.

    This is the AHU encoding: root the tree at its centre, and sort each node's branches by their own encodings.
    """
    neighbours = _neighbours_in(shape)
    degrees = list(map(len, neighbours))
    leaves, left = [node for node, degree in enumerate(degrees) if degree < 2], len(degrees)
    while left > 2:  # peel off the leaves, until only the centre is left
        left -= len(leaves)
        peeled, leaves = leaves, []
        for other in (other for leaf in peeled for other in neighbours[leaf]):
            degrees[other] -= 1
            if degrees[other] == 1:
                leaves.append(other)

    def branch(node: int, parent: int) -> tuple[str, list[tuple[int, int]]]:
        code, edges = "(", [(node, parent)]
        for child_code, child_edges in sorted([branch(child, node) for child in neighbours[node] if child != parent]):
            code += child_code
            edges += child_edges
        return code + ")", edges

    _, edges = min(branch(root, -1) for root in leaves)
    new_number = {node: number for number, (node, _) in enumerate(edges)}
    return tuple(new_number[parent] for _, parent in edges[1:]), list(new_number)


class CnotStep(NamedTuple):
    """How one CNOT is played: after some swaps, between neighbours or across one qubit, perhaps ending swapped."""

    swaps: tuple[tuple[int, int], ...]
    path: tuple[int, ...]  # from the control to the target
    then_swap: bool = False

    def exchanges(self) -> tuple[tuple[int, int], ...]:
        """Every pair of nodes whose wires change places, in order."""
        if self.then_swap:
            return (*self.swaps, (self.path[0], self.path[1]))
        return self.swaps

    def cnots(self) -> Sequence[tuple[int, ...]]:
        """The control and target of each CNOT that plays the step, once its swaps are done."""
        if len(self.path) == 3:  # a bridge, which leaves the middle qubit as it was
            first, second = self.path[:2], self.path[1:]
            return [first, second, first, second]
        if self.then_swap:  # the CNOT cancels the first of the swap's three
            return [self.path[::-1], self.path]
        return [self.path]


class Way(NamedTuple):
    """A step, its number of two-qubit gates, and the node to which it takes the wire on each node."""

    step: CnotStep
    gates: int
    destinations: tuple[int, ...]


class Growth(NamedTuple):
    """A tree with one more node. `renumbering` gives the new number of each old node, and then of the added one."""

    tree: Tree
    renumbering: Sequence[int]


class Forest:
    """All the small trees that fit on the largest connected piece of a chip."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.seed = Tree(self, (), (topology.centre,))
        self._from_centre = topology.distances[topology.centre]
        self._embedder = Embedder(topology, rank=self._from_centre)
        self._trees: dict[Shape, Tree | None] = {}

    def tree(self, shape: Shape) -> Tree | None:
        """The tree of a canonical shape, at home near the chip's centre, or None if no place is found for it."""
        if shape not in self._trees:
            rows = self._embedder.embeddings(shape)
            spread = self._from_centre[rows].sum(axis=1)
            fits = len(rows) > 0 and spread.min() < UNREACHABLE
            self._trees[shape] = Tree(self, shape, tuple(rows[spread.argmin()].tolist())) if fits else None
        return self._trees[shape]


class Tree:
    """A shape that is known to fit on the chip. `home` is one place where it does."""

    def __init__(self, forest: Forest, shape: Shape, home: tuple[int, ...]) -> None:
        self.forest, self.shape, self.home = forest, shape, home
        self._growths: dict[int, Growth | None] = {}
        self._ways: dict[tuple[int, int, bool], list[Way]] = {}
        self._spots: dict[int, list[int]] = {}

    @cached_property
    def distances(self) -> list[list[int]]:
        """The number of edges between each two nodes. A large tree gives those across the chip, which are at hand."""
        if len(self.home) > _MOST_SHARED_NODES:
            between: list[list[int]] = self.forest.topology.distances[self.home, :][:, self.home].tolist()
            return between
        nodes = range(len(self.home))
        return [[len(self._path(start, end)) - 1 for end in nodes] for start in nodes]

    @cached_property
    def has_room(self) -> list[bool]:
        """For each node, whether one more could hang from it."""
        nodes = range(len(self.home))
        if len(self.home) < _MOST_SHARED_NODES:
            return [self.grow(node) is not None for node in nodes]
        return [self._free_qubits[node] is not None for node in nodes]

    def spots_near(self, node: int) -> list[int]:
        """The nodes that have room, nearest first."""
        if node not in self._spots:
            roomy = (spot for spot, has_room in enumerate(self.has_room) if has_room)
            self._spots[node] = sorted(roomy, key=self.distances[node].__getitem__)
        return self._spots[node]

    def grow(self, node: int) -> Growth | None:
        """The tree with a new node hanging from this one, or None if that does not fit."""
        if len(self.home) >= _MOST_SHARED_NODES:
            return self._grow_at_home(node)
        if node not in self._growths:
            self._growths[node] = self._grow_anywhere(node)
        return self._growths[node]

    def ways(self, control: int, target: int, conditional: bool) -> list[Way]:
        """The ways to play a CNOT between two nodes."""
        key = control, target, conditional
        if key not in self._ways:
            self._ways[key] = [self._way(step) for step in _steps(self._path(control, target), conditional)]
        return self._ways[key]

    def _grow_anywhere(self, node: int) -> Growth | None:
        shape, old_numbers = canonical_shape((*self.shape, node))
        tree = self.forest.tree(shape)
        return Growth(tree, _inverse(old_numbers)) if tree else self._grow_at_home(node)

    def _grow_at_home(self, node: int) -> Growth | None:
        qubit = self._free_qubits[node]
        if qubit is None:
            return None
        return Growth(Tree(self.forest, (*self.shape, node), (*self.home, qubit)), range(len(self.home) + 1))

    @cached_property
    def _free_qubits(self) -> list[int | None]:
        """For each node, a qubit beside its home that the tree does not use."""
        taken, neighbours = set(self.home), self.forest.topology.neighbours
        return [next((other for other in neighbours[qubit] if other not in taken), None) for qubit in self.home]

    def _path(self, start: int, end: int) -> tuple[int, ...]:
        """The nodes from `start` to `end`. A node comes after its parent, so climb from the later until they meet."""
        up, down = [start], [end]
        while up[-1] != down[-1]:
            later = up if up[-1] > down[-1] else down
            later.append(self.shape[later[-1] - 1])
        return (*up, *reversed(down[:-1]))

    def _way(self, step: CnotStep) -> Way:
        sources = list(range(len(self.home)))
        for a, b in step.exchanges():
            sources[a], sources[b] = sources[b], sources[a]
        return Way(step, 3 * len(step.swaps) + len(step.cnots()), _inverse(sources))


def _steps(path: tuple[int, ...], conditional: bool) -> Iterator[CnotStep]:
    gap = len(path) - 2
    if gap == 1:
        yield CnotStep((), path)
    meeting_points = range(gap + 1) if gap < 3 else (0, gap // 2, gap)
    for meet in meeting_points:  # swap the control forwards and the target backwards, until they are neighbours
        swaps = (*pairwise(path[: meet + 1]), *pairwise(path[:meet:-1]))
        yield CnotStep(swaps, path[meet : meet + 2])
        if not conditional:  # a swap must always happen, so it cannot merge with a CNOT that may not
            yield CnotStep(swaps, path[meet : meet + 2], then_swap=True)


def _inverse(permutation: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))

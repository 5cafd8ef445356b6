"""Which of a chip's qubits are coupled, and where a tree fits among them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

UNREACHABLE = 10**6

_MOST_PER_ROOT = 64
_MOST_CACHED_SHAPES = 512

Shape = tuple[int, ...]
"""A tree: for each node after node 0, the earlier node that it hangs from."""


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

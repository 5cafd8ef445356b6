"""The trees of qubits that routing grows, and the ways to play a CNOT on one.

A heavy-hex chip has only a few dozen trees of up to ten qubits, so all that is worked out for one is kept.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from qhw.compiler.topology import UNREACHABLE, Embedder, Shape, Topology, canonical_shape

_MOST_SHARED_NODES = 12
"""Larger trees seldom recur, and are slow to search the chip for. Each just grows on from its home."""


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

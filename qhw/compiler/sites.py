"""Every place on the chip where a layout fits, and what it would cost there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.compiler.chip import Chip
from qhw.compiler.layouts import Group, Layout, Shape

_MOST_PER_ROOT = 64
_MOST_CACHED_SHAPES = 512

Mask = NDArray[np.uint64]
"""A set of qubits, 64 to a word."""


class Site(NamedTuple):
    """A group in one layout, on particular physical qubits."""

    group: Group
    layout: Layout
    qubits: tuple[int, ...]
    cost: float


class _Embeddings(NamedTuple):
    qubits: NDArray[np.intp]  # a row for each embedding
    costs: NDArray[np.float64]  # of one use, in the order of `Layout.uses`
    masks: Mask  # a column for each embedding
    init_costs: NDArray[np.float64]


class EmbeddingCache:
    """The embeddings of each shape, which many games share."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self._known: dict[Shape, _Embeddings] = {}
        widest = max(map(len, chip.neighbours))
        self._neighbours = np.array([row + [-1] * (widest - len(row)) for row in chip.neighbours], dtype=np.intp)
        self._words = len(chip.neighbours) // 64 + 1

    def empty_mask(self) -> Mask:
        return np.zeros(self._words, dtype=np.uint64)

    def embeddings(self, layout: Layout) -> _Embeddings:
        """The ways to map the layout's tree onto working qubits and couplers."""
        if layout.shape not in self._known:
            if len(self._known) >= _MOST_CACHED_SHAPES:
                del self._known[next(iter(self._known))]
            self._known[layout.shape] = self._price(layout.shape, self._enumerate(layout.shape))
        found = self._known[layout.shape]
        # Thinning can lose every embedding of a large shape, but never the one that it was routed on.
        return found if len(found.qubits) else self._price(layout.shape, np.array([layout.home]))

    def _enumerate(self, shape: Shape) -> NDArray[np.intp]:
        """Extend every embedding a node at a time. Where there are too many, keep the cheapest from each root."""
        rows = np.array(self.chip.usable, dtype=np.intp)[:, None]
        for parent in shape:
            choices = self._neighbours[rows[:, parent]]
            row, column = np.nonzero((choices >= 0) & (choices[:, :, None] != rows[:, None, :]).all(axis=2))
            rows = np.column_stack([rows[row], choices[row, column]])
            if len(rows) > _MOST_PER_ROOT * len(self.chip.usable):
                rows = rows[np.lexsort((self.chip.qubit_costs.sum(axis=0)[rows].sum(axis=1), rows[:, 0]))]
                rows = rows[np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0]) < _MOST_PER_ROOT]
        return rows

    def _price(self, shape: Shape, rows: NDArray[np.intp]) -> _Embeddings:
        edges = self.chip.coupler_costs[rows[:, list(shape)], rows[:, 1:]]
        costs = np.hstack([*(costs[rows] for costs in self.chip.qubit_costs), edges])
        bits = np.uint64(1) << (rows % 64).astype(np.uint64)
        masks = np.array([(bits * (rows // 64 == word)).sum(axis=1) for word in range(self._words)])
        return _Embeddings(rows, costs, masks, self.chip.init_costs[rows].sum(axis=1))


class Sites:
    """All the sites of one group, over all its layouts."""

    def __init__(self, group: Group, embedding_cache: EmbeddingCache) -> None:
        self.group, layouts = group, group.layouts
        self._embeddings = [embedding_cache.embeddings(layout) for layout in layouts]
        # einsum, because BLAS would start threads for so small a product, and round differently on each machine.
        costs = [
            found.init_costs + np.einsum("ij,j", found.costs, np.concatenate(layout.uses))
            for found, layout in zip(self._embeddings, layouts, strict=True)
        ]
        self._starts = np.cumsum([0, *map(len, costs)])
        self.costs = np.concatenate(costs)
        self.masks = np.concatenate([found.masks for found in self._embeddings], axis=1)

    def best(self, taken: Mask) -> int | None:
        """The cheapest site that is clear of the qubits taken."""
        clash = self.masks[0] & taken[0]
        for word in range(1, len(taken)):
            clash |= self.masks[word] & taken[word]
        free = np.flatnonzero(clash == 0)
        return int(free[self.costs[free].argmin()]) if len(free) else None

    def site(self, index: int) -> Site:
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        qubits = self._embeddings[which].qubits[index - self._starts[which]]
        return Site(self.group, self.group.layouts[which], tuple(qubits.tolist()), float(self.costs[index]))

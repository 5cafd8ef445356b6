"""Every place on the chip where a routed group fits, and what it would cost there."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.compiler.chip import Chip, Durations, Floats
from qhw.compiler.groups import WireGroup, routed_ops
from qhw.compiler.routing import Route
from qhw.compiler.topology import Embedder, Shape
from qhw.devices.timing import FEED_FORWARD_SECONDS
from qhw.program.ops import CLOSING, Op

_MOST_CACHED_SHAPES = 256

Mask = NDArray[np.uint64]
"""A set of qubits, 64 to a word."""


class Site(NamedTuple):
    """A group on one of its routes, on particular physical qubits."""

    group: WireGroup
    route: Route
    qubits: tuple[int, ...]  # of each of the route's nodes
    cost: float  # of its gates, measurements and initial states. Decay is left out, as it is of a stated fault chance


class Usage(NamedTuple):
    """A figure for each node. `chip.Costs` has the price of each, under the same names."""

    mid_circuit: list[float]  # measurements
    terminal: list[float]  # measurements, and resets
    pulses: list[float]  # of one-qubit gates; an estimate
    idle: list[float]  # seconds between its first op and its last
    couplers: list[float]  # two-qubit gates with the node's parent


class _Embeddings(NamedTuple):
    """The places where one shape fits. In the last three arrays, each place is a column."""

    qubits: NDArray[np.intp]  # a row for each place
    prices: Floats  # a row for each figure of a `Usage`, laid end to end
    start_costs: Floats
    masks: Mask


class EmbeddingCache:
    """The priced embeddings of each shape, which many games share."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self._embedder = Embedder(chip.topology, rank=chip.costs.mid_circuit + chip.costs.terminal + chip.costs.pulses)
        self._words = len(chip.device.qubits) // 64 + 1
        self._priced = lru_cache(_MOST_CACHED_SHAPES)(
            lambda shape: self._price(shape, self._embedder.embeddings(shape))
        )

    def empty_mask(self) -> Mask:
        return np.zeros(self._words, dtype=np.uint64)

    def embeddings(self, route: Route) -> _Embeddings:
        """The ways to map the route's tree onto working qubits and couplers."""
        found = self._priced(route.shape)
        # Thinning can lose every embedding of a large shape, but the route knows of one.
        return found if len(found.qubits) else self._price(route.shape, np.array([route.home]))

    def _price(self, shape: Shape, rows: NDArray[np.intp]) -> _Embeddings:
        costs, qubits = self.chip.costs, rows.T
        parents = qubits[[0, *shape]]  # node 0 stands in for its own parent, at no cost
        by_qubit = costs.mid_circuit, costs.terminal, costs.pulses, costs.idle
        prices = np.vstack([*(each[qubits] for each in by_qubit), costs.couplers[parents, qubits]])
        bits = np.uint64(1) << (qubits % 64).astype(np.uint64)
        masks = np.array([bits.sum(axis=0, where=qubits // 64 == word) for word in range(self._words)])
        return _Embeddings(rows, np.ascontiguousarray(prices), costs.start[qubits].sum(axis=0), masks)


class Sites:
    """All the sites of one group, over all its routes. They are ranked by their faults and their decay together."""

    def __init__(
        self, group: WireGroup, routes: Sequence[Route], usages: Sequence[Usage], embedding_cache: EmbeddingCache
    ) -> None:
        self.group, self._routes, self._chip = group, routes, embedding_cache.chip
        self._usages = usages
        self._embeddings = [embedding_cache.embeddings(route) for route in routes]
        costs = [_total_costs(found, usage) for found, usage in zip(self._embeddings, self._usages, strict=True)]
        self._starts = np.cumsum([0, *map(len, costs)])
        self.costs = np.concatenate(costs)
        self.masks = np.concatenate([found.masks for found in self._embeddings], axis=1)
        self.qubit_count = len(routes[0].home)
        self.measurements = sum(self._usages[0].mid_circuit) + sum(self._usages[0].terminal)

    def best(self, taken: Mask) -> int | None:
        """The index of the cheapest site that is clear of the qubits taken."""
        clash = self.masks[0] & taken[0]
        for word in range(1, len(taken)):
            clash |= self.masks[word] & taken[word]
        free = np.flatnonzero(clash == 0)
        return int(free[self.costs[free].argmin()]) if len(free) else None

    def site(self, index: int) -> Site:
        which = int(np.searchsorted(self._starts, index, side="right")) - 1
        qubits, usage = self._embeddings[which].qubits[index - self._starts[which]], self._usages[which]
        decay = (self._chip.costs.idle[qubits] * usage.idle).sum()
        return Site(self.group, self._routes[which], tuple(qubits.tolist()), float(self.costs[index] - decay))


def _total_costs(found: _Embeddings, usage: Usage) -> Floats:
    # einsum, because BLAS would start threads for so small a product, and round differently on each machine.
    costs: Floats = found.start_costs + np.einsum("i,ij", list(chain.from_iterable(usage)), found.prices)
    return costs


def _from_first_use(ops: Sequence[Op], route: Route) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The routed ops, without the delays of nodes that are still in |0> and so cannot decay."""
    used: set[int] = set()
    for index, nodes, _ in routed_ops(ops, route):
        if ops[index].gate != "delay" or nodes[0] in used:
            used.update(nodes)
            yield index, nodes


def count_usage(ops: Sequence[Op], route: Route, durations: Durations) -> Usage:
    """Go through the circuit backwards, with every op as late as it can be, as `timing.schedule` does."""
    usage = Usage(*([0.0] * len(route.home) for _ in Usage._fields))
    mid_circuit, terminal, pulses, idle, couplers = usage
    next_use = [0.0] * len(route.home)  # in seconds before the circuit's end; 0 if there is none
    in_use = [False] * len(route.home)  # as in `choose_measurements`: gates and then a measurement are still to come
    barrier, in_stage = 0.0, False  # every qubit waits for a stage of `if` blocks
    for index, nodes in reversed(list(_from_first_use(ops, route))):
        op, node = ops[index], nodes[-1]
        if bool(op.when) != in_stage:
            barrier, in_stage = max(barrier, *next_use) + in_stage * FEED_FORWARD_SECONDS, not in_stage
        end = next_use[node] if next_use[node] > barrier else barrier
        if len(nodes) == 2:
            control = nodes[0]
            couplers[control if control > node else node] += 1  # a node comes after its parent
            pulses[node] += 2
            seconds = durations.cnot
            if next_use[control] > end:
                end = next_use[control]
            elif next_use[control]:
                idle[control] += end - next_use[control]
            next_use[control] = end + seconds
            in_use[control] = terminal[control] > 0
        elif op.gate == "delay":
            seconds = op.angles[0]
            idle[node] += seconds
        elif op.bit is None and op.gate != "reset":
            pulses[node] += 0.5  # many merge with their neighbours
            seconds = 0.0
        elif not in_use[node] or op.move == CLOSING or op.gate == "reset":  # a reset is a `measure` and an X
            terminal[node] += 1
            seconds = durations.terminal
        else:
            mid_circuit[node] += 1
            seconds = durations.mid_circuit
        if op.bit is None:
            in_use[node] = terminal[node] > 0
        if next_use[node]:
            idle[node] += end - next_use[node]
        next_use[node] = end + seconds
    return usage

"""Routing one connected group of wires, by a beam search that counts two-qubit gates.

A wire gets a node when its first CNOT needs one, beside those in use, so a group takes a tree of exactly as many
qubits as it has wires. Where on the chip that tree then goes is the business of `sites`. A route depends only on the
pattern of CNOTs and on the chip's topology, so each pattern is routed once in a process.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

from qhw._util.parallel import local_map
from qhw.compiler.topology import CnotStep, Forest, Shape, Topology, Tree

_BEAM = 24
_NARROW_BEAM, _MANY_WIRES = 8, 24  # each step is slow on a large tree
_MARGIN = 5.0  # a partial route that looks this many gates worse than the best is dropped
_MOST_ROUTES = 16
_MOST_EXTRA_GATES = 4
_SPOTS = 3  # how many places a new wire is tried in
_LOOKAHEAD = [2.4 * 0.85**ahead for ahead in range(7)]  # the likely gates that each step of distance will cost
_MOST_CACHED_PATTERNS = 2048


class Cnot(NamedTuple):
    control: int
    target: int
    conditional: bool


Pattern = tuple[Cnot, ...]
"""A group's CNOTs, with the wires numbered in the order that they first appear."""


class Route(NamedTuple):
    """One way to play a pattern, which fits wherever the chip has a tree of its shape."""

    gates: int  # two-qubit gates, swaps included
    shape: Shape
    home: tuple[int, ...]  # the qubits of one such tree
    starts: tuple[int, ...]  # each wire's node at the start
    steps: tuple[CnotStep, ...]  # one for each CNOT


class _Partial(NamedTuple):
    """A route as far as some CNOT. Nodes are numbered as in its own tree, which later ones outgrow."""

    gates: int
    tree: Tree
    places: tuple[int, ...]  # the node of each wire that has appeared so far
    step: CnotStep | None = None
    previous: _Partial | None = None


def route_patterns(patterns: Iterable[Pattern], topology: Topology) -> dict[Pattern, list[Route]]:
    """The best few routes for each pattern: none if it has more wires than any connected piece of the chip."""
    known = _known_routes(topology)
    found = {pattern: known.get(pattern) for pattern in patterns}
    routes = {pattern: each for pattern, each in found.items() if each is not None}
    new = [pattern for pattern in found if pattern not in routes]
    routes.update(zip(new, local_map(partial(find_routes, topology=topology), new, seconds_each=0.002), strict=True))
    if len(known) + len(new) > _MOST_CACHED_PATTERNS:
        known.clear()
    known.update({pattern: routes[pattern] for pattern in new[:_MOST_CACHED_PATTERNS]})
    return routes


@lru_cache(maxsize=4)
def _known_routes(topology: Topology) -> dict[Pattern, list[Route]]:
    return {}


@lru_cache(maxsize=4)
def _forest(topology: Topology) -> Forest:
    return Forest(topology)


def find_routes(pattern: Pattern, topology: Topology) -> list[Route]:
    """Search for one pattern's routes, the fewest gates first."""
    wires = 1 + max((max(cnot.control, cnot.target) for cnot in pattern), default=0)
    if wires > topology.largest_piece:
        return []
    beam = [_Partial(0, _forest(topology).seed, (0,))]
    width = _NARROW_BEAM if wires > _MANY_WIRES else _BEAM
    for index, cnot in enumerate(pattern):
        beam = _advance(beam, cnot, pattern[index + 1 : index + 1 + len(_LOOKAHEAD)], width)
    return [_finish(last) for last in beam[:_MOST_ROUTES] if last.gates <= beam[0].gates + _MOST_EXTRA_GATES]


def _advance(beam: Sequence[_Partial], cnot: Cnot, future: Sequence[Cnot], width: int) -> list[_Partial]:
    """Play one more CNOT in every way, and keep the most promising. This loop is most of the compiler's time."""
    control, target, conditional = cnot
    pairs, singles = _future_needs(future, placed=max(len(beam[0].places), control + 1, target + 1))
    scored = []
    for earlier in beam:
        for tree, before in _with_wires_placed(earlier, cnot, future):
            distances, has_room = tree.distances, tree.has_room
            for step, gates, destinations in tree.ways(before[control], before[target], conditional):
                places = tuple([destinations[node] for node in before])
                score: float = earlier.gates + gates
                for a, b, weight in pairs:
                    score += weight * distances[places[a]][places[b]]
                for wire, weight in singles:
                    if not has_room[places[wire]]:
                        score += weight
                scored.append((score, earlier.gates + gates, tree, places, step, earlier))
    scored.sort(key=itemgetter(0))
    best: dict[tuple[Shape, tuple[int, ...]], _Partial] = {}
    for score, gates, tree, places, step, earlier in scored:
        if len(best) == width or score > scored[0][0] + _MARGIN:
            break
        if (tree.shape, places) not in best:
            best[tree.shape, places] = _Partial(gates, tree, places, step, earlier)
    return list(best.values())


def _future_needs(
    future: Sequence[Cnot], *, placed: int
) -> tuple[list[tuple[int, int, float]], list[tuple[int, float]]]:
    """The pairs of placed wires that should be close, and the wires that need room beside them, with weights."""
    pairs, singles = [], []
    for (control, target, _), weight in zip(future, _LOOKAHEAD, strict=False):
        if max(control, target) < placed:
            pairs.append((control, target, weight))
        elif min(control, target) < placed:
            singles.append((min(control, target), weight))
    return pairs, singles


def _with_wires_placed(earlier: _Partial, cnot: Cnot, future: Sequence[Cnot]) -> Iterator[tuple[Tree, tuple[int, ...]]]:
    """Each promising tree on which both of the CNOT's wires have nodes, with the node of every wire."""
    tree, places = earlier.tree, earlier.places
    older, newer = sorted(cnot[:2])
    if newer < len(places):
        yield tree, places
    elif older < len(places):
        yield from _attach(tree, places, near=places[older], spots=_SPOTS)
    else:  # both are new: one goes near the wire that it will meet next, and the other beside it
        for first in older, newer:
            partners = (
                target if control == first else control for control, target, _ in future if first in (control, target)
            )
            partner = next((wire for wire in partners if wire < len(places)), 0)
            for begun, so_far in _attach(tree, places, near=places[partner], spots=_SPOTS):
                for grown, (*old, a, b) in _attach(begun, so_far, near=so_far[-1], spots=1):
                    yield grown, (*old, a, b) if first == older else (*old, b, a)


def _attach(tree: Tree, places: tuple[int, ...], *, near: int, spots: int) -> Iterator[tuple[Tree, tuple[int, ...]]]:
    """Give the next wire a new node, at each of the nearest few spots."""
    for spot in tree.spots_near(near)[:spots]:
        if growth := tree.grow(spot):
            grown, renumbering = growth
            yield grown, (*[renumbering[node] for node in places], renumbering[-1])


def _finish(last: _Partial) -> Route:
    """Walk back through the steps, and restate each on the nodes of the last tree."""
    places, steps = list(last.places), []
    current = last
    while current.step and current.previous:
        step = current.step
        if current.tree is not last.tree:
            node = dict(zip(current.places, places, strict=False))
            swaps = tuple([(node[a], node[b]) for a, b in step.swaps])
            step = CnotStep(swaps, tuple([node[each] for each in step.path]), step.then_swap)
        steps.append(step)
        apply_swaps(places, reversed(step.exchanges()))
        current = current.previous
    return Route(last.gates, last.tree.shape, last.tree.home, tuple(places), tuple(reversed(steps)))


def apply_swaps(places: list[int], swaps: Iterable[tuple[int, int]]) -> None:
    """Update each wire's node, in place."""
    for a, b in swaps:
        first, second = places.index(a), places.index(b)
        places[first], places[second] = b, a

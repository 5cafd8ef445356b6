"""Routing one connected group of wires, by a beam search that counts two-qubit gates.

A wire gets a qubit when its first CNOT needs one, beside those in use, so a group takes a tree of exactly as many
qubits as it has wires. Where on the chip that tree then goes is the business of `sites`.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from qhw.compiler.chip import Chip

_BEAM = 24
_LOOKAHEAD = [2.4 * 0.85**ahead for ahead in range(7)]  # the likely gates that each step of distance will cost
_UNPLACED = -1

Tree = dict[int, tuple[int, ...]]
"""Each qubit in use, and its path from the first."""


class Cnot(NamedTuple):
    """A CNOT between two wires. A conditional one cannot be merged with a swap, which must always happen."""

    control: int
    target: int
    conditional: bool


class CnotStep(NamedTuple):
    """How one CNOT is played: after some swaps, between neighbours or across one qubit, perhaps ending swapped."""

    swaps: tuple[tuple[int, int], ...]
    path: tuple[int, ...]
    then_swap: bool = False


class Route(NamedTuple):
    """A way to play the CNOTs so far."""

    gates: int  # two-qubit gates, swaps included
    places: tuple[int, ...]  # each wire's qubit now
    starts: tuple[int, ...]  # and at the start
    tree: Tree
    steps: tuple[CnotStep, ...]


def find_routes(cnots: Sequence[Cnot], *, wires: int, chip: Chip) -> list[Route]:
    """The best few ways to play the CNOTs, or none if the group is larger than any connected piece of the chip."""
    unplaced = (_UNPLACED,) * wires
    if not cnots:
        return [_attached(Route(0, unplaced, unplaced, {}, ()), 0, chip.centre, None)]
    beam = [Route(0, unplaced, unplaced, {}, ())]
    for index, cnot in enumerate(cnots):
        future = list(zip(cnots[index + 1 : index + 1 + len(_LOOKAHEAD)], _LOOKAHEAD, strict=False))
        scored = [
            (route.gates + gates + _outlook(places, route.tree, future, chip), gates, places, route, step)
            for earlier in beam
            for route in _with_both_placed(earlier, cnot, future, chip)
            for gates, places, step in _ways(route, cnot)
        ]
        best: dict[tuple[int, ...], Route] = {}
        for _, gates, places, route, step in sorted(scored, key=itemgetter(0)):
            if places not in best:
                best[places] = Route(route.gates + gates, places, route.starts, route.tree, (*route.steps, step))
                if len(best) == _BEAM:
                    break
        beam = list(best.values())
    return beam


def _outlook(places: Sequence[int], tree: Tree, future: list[tuple[Cnot, float]], chip: Chip) -> float:
    """An estimate of the extra gates that the next few CNOTs will need."""
    cost, distances = 0.0, chip.distances
    for (control, target, _), weight in future:
        a, b = places[control], places[target]
        if a != _UNPLACED and b != _UNPLACED:
            cost += weight * (distances[a][b] - 1)
        elif a != b:  # just one of them is placed
            for other in chip.neighbours[max(a, b)]:
                if other not in tree:
                    break
            else:
                cost += weight  # no free qubit beside it, for the wire that is still to come
    return cost


def _with_both_placed(route: Route, cnot: Cnot, future: list[tuple[Cnot, float]], chip: Chip) -> Iterator[Route]:
    """The route, extended in each promising way so that both of the CNOT's wires have qubits."""
    a, b, _ = cnot
    if route.places[a] == route.places[b] == _UNPLACED:
        for first, second in (a, b), (b, a):
            partners = (route.places[t if c == first else c] for (c, t, _), _ in future if first in (c, t))
            near = next((place for place in partners if place != _UNPLACED), chip.centre)
            spots = _free_spots(route.tree, near, chip)[:2] if route.tree else [(chip.centre, None)]
            for qubit, parent in spots:
                begun = _attached(route, first, qubit, parent)
                yield from (_attached(begun, second, *spot) for spot in _free_spots(begun.tree, qubit, chip)[:1])
    elif _UNPLACED in (route.places[a], route.places[b]):
        new, old = (a, b) if route.places[a] == _UNPLACED else (b, a)
        yield from (_attached(route, new, *spot) for spot in _free_spots(route.tree, route.places[old], chip)[:2])
    else:
        yield route


def _free_spots(tree: Tree, near: int, chip: Chip) -> list[tuple[int, int | None]]:
    """Free qubits beside the tree, each with the qubit that it would hang from, nearest first."""
    by_distance = sorted(tree, key=chip.distances[near].__getitem__)
    return [(qubit, parent) for parent in by_distance for qubit in chip.neighbours[parent] if qubit not in tree]


def _attached(route: Route, wire: int, qubit: int, parent: int | None) -> Route:
    """The route with a new wire on a free qubit, which hangs from `parent` in the tree."""
    gates, places, starts, tree, steps = route
    tree = tree | {qubit: (qubit,) if parent is None else (*tree[parent], qubit)}
    places, starts = (*places[:wire], qubit, *places[wire + 1 :]), (*starts[:wire], qubit, *starts[wire + 1 :])
    return Route(gates, places, starts, tree, steps)


def _ways(route: Route, cnot: Cnot) -> Iterator[tuple[int, tuple[int, ...], CnotStep]]:
    """Each way to play a CNOT: its gates, where it leaves the wires, and the step itself."""
    path = _path(route.tree, route.places[cnot.control], route.places[cnot.target])
    gap = len(path) - 2
    if gap == 1:  # a bridge over the qubit between them
        yield 4, route.places, CnotStep((), path)
    meeting_points = range(gap + 1) if gap < 3 else (0, gap // 2, gap)
    for meet in meeting_points:  # swap the control forwards and the target backwards, until they are neighbours
        swaps = (*pairwise(path[: meet + 1]), *pairwise(path[:meet:-1]))
        places, pair = apply_swaps(route.places, swaps), path[meet : meet + 2]
        yield 3 * gap + 1, places, CnotStep(swaps, pair)
        if not cnot.conditional:  # a CNOT and a swap of the same pair are two gates together, not four
            yield 3 * gap + 2, apply_swaps(places, [(pair[0], pair[1])]), CnotStep(swaps, pair, then_swap=True)


def apply_swaps(places: tuple[int, ...], swaps: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    """Each wire's qubit after the swaps."""
    moved = list(places)
    for a, b in swaps:
        first, second = moved.index(a), moved.index(b)
        moved[first], moved[second] = b, a
    return tuple(moved)


def _path(tree: Tree, start: int, end: int) -> tuple[int, ...]:
    """The qubits from `start` to `end`, along the tree."""
    up, down = tree[start], tree[end]
    shared = min(len(up), len(down))
    while up[shared - 1] != down[shared - 1]:
        shared -= 1
    return up[shared - 1 :][::-1] + down[shared:]

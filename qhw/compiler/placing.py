"""The compiler's one entry: logical circuits in, device circuits out. Nothing in it is random.

It chooses sites for a circuit alone on the chip, and for as many side by side as are worth it.
"""

from collections.abc import Container, Generator, Sequence
from contextlib import closing
from functools import partial
from math import ceil, expm1
from operator import itemgetter
from statistics import fmean
from typing import Literal, NamedTuple

from qhw._util.parallel import local_map
from qhw.compiler.chip import Chip, Durations
from qhw.compiler.groups import WireGroup, join_groups, routed_ops, split_into_groups
from qhw.compiler.native import choose_measurements, to_native_gates
from qhw.compiler.routing import Route, route_patterns
from qhw.compiler.sites import EmbeddingCache, Site, Sites, Usage, count_usage
from qhw.devices.timing import crowding_cost, waits_side_by_side
from qhw.program.ops import Op, has_conditions

MEAN_FAULT = 0.147
WORST_FAULT = 0.29
"""What `auto` allows. Both are a little under the stated 15% and 30%, because pulses are only estimated here."""

_FRUGAL_RISE = 1.2
"""How many times its mean fault chance alone a frugal `auto` allows."""

_MOST_CARRIED_SLACK = 0.25

Placement = list[Site]
"""A site for each group of a circuit."""

_Routed = list[tuple[WireGroup, list[Route]]]
"""The groups of a circuit, each with its routes."""


class DoesNotFit(Exception):
    """The circuits with these indices have no place on the chip, even alone."""

    def __init__(self, circuits: Sequence[int]) -> None:
        super().__init__(circuits)
        self.circuits = circuits


class _Candidate(NamedTuple):
    """A circuit, or one of its copies, that waits for a place."""

    sites: list[Sites]  # of each group
    alone: Placement  # beside its own copies only

    @property
    def qubit_count(self) -> int:
        return sum(sites.qubit_count for sites in self.sites)


def place(
    circuits: Sequence[Sequence[Op]],
    chip: Chip,
    pack: int | Literal["auto"],
    *,
    copies: int = 1,
    frugal: bool = False,
    joined: Container[int] = (),
) -> list[list[tuple[Op, ...]]]:
    """The circuits in order, on physical qubits, in lists that share the chip. Raises DoesNotFit.

    Each is there as many times in a row as it has `copies`, and those always share the chip.
    `frugal` is for when executions are cheap. It makes `auto` keep to the better qubits, and so take more circuits.
    A circuit whose index is in `joined` has all its entangled groups on one tree of qubits.
    """
    cache = EmbeddingCache(chip)
    auto = _AutoPacker(cache, copies=copies, frugal=frugal)
    waiting: list[_Candidate] = []
    left, placed = copies * len(circuits), []
    with closing(_candidates(circuits, cache, copies, joined)) as candidates:
        while left:
            # Candidates hold large arrays, so they are made only as far ahead as could share the chip.
            while len(waiting) < left and sum(candidate.qubit_count for candidate in waiting) <= len(chip.usable):
                waiting += next(candidates)
            if pack == "auto":
                placements = auto.fill(waiting, left=left)
            else:
                placements = _as_many_as_fit(waiting[: pack * copies], cache, copies)
            del waiting[: len(placements)]
            left -= len(placements)
            placed.append([_placed(each, chip) for each in placements])
    return placed


def _candidates(
    circuits: Sequence[Sequence[Op]], cache: EmbeddingCache, copies: int, joined: Container[int]
) -> Generator[list[_Candidate], None, None]:
    """Those of each circuit. After a circuit that has no place, the rest are tried only to name them all."""
    chip, misfits = cache.chip, []
    grouped = [split_into_groups(ops) for ops in circuits]
    routes = route_patterns((group.pattern for groups in grouped for group in groups), chip.topology)
    routed = [[(group, routes[group.pattern]) for group in groups] for groups in grouped]
    routed = [(n in joined and _as_one_group(groups, chip)) or groups for n, groups in enumerate(routed)]
    # Packing must go in order, but other cores can count the routes' usage ahead of it.
    counted = local_map(partial(_count_usages, durations=chip.durations), routed, seconds_each=0.002)
    for number, usages in enumerate(counted):
        groups = routed[number]
        if not (candidate := _candidate(groups, usages, cache, copies)) and (groups := _as_one_group(groups, chip)):
            candidate = _candidate(groups, _count_usages(groups, chip.durations), cache, copies)
        if not candidate:
            misfits.append(number)
        elif not misfits:
            yield candidate
    if misfits:
        raise DoesNotFit(misfits)


def _count_usages(groups: _Routed, durations: Durations) -> list[list[Usage]]:
    return [[count_usage(group.ops, route, durations) for route in routes] for group, routes in groups]


def _candidate(
    groups: _Routed, usages: Sequence[Sequence[Usage]], cache: EmbeddingCache, copies: int
) -> list[_Candidate]:
    """One for each copy, or none if they do not all fit."""
    if not all(routes for _, routes in groups):
        return []
    sites = [Sites(group, routes, each, cache) for (group, routes), each in zip(groups, usages, strict=True)]
    return [_Candidate(sites, alone) for alone in _side_by_side([sites] * copies, cache) or ()]


def _as_one_group(groups: _Routed, chip: Chip) -> _Routed:
    """For a circuit that nearly fills the chip: all but the lone squares as one. Empty if that changes nothing."""
    with_cnots = [group for group, _ in groups if group.pattern]
    if len(with_cnots) < 2:
        return []
    joined = join_groups(with_cnots)
    lone = [(group, routes) for group, routes in groups if not group.pattern]
    return [(joined, route_patterns([joined.pattern], chip.topology)[joined.pattern]), *lone]


def _crowding(placements: Sequence[Placement], chip: Chip) -> list[float]:
    """Only `if` blocks make one game wait for another, and only a game that has some itself."""
    dynamic = [each for each in placements if any(has_conditions(site.group.ops) for site in each)]
    if len(dynamic) < 2:
        return [0.0] * len(placements)
    circuits = [_placed(each, chip) for each in placements]
    waits = waits_side_by_side(circuits, chip.device)
    return [crowding_cost(ops, each, chip.device) for ops, each in zip(circuits, waits, strict=True)]


def _placed(placement: Placement, chip: Chip) -> tuple[Op, ...]:
    """The circuit on its physical qubits, in native gates."""
    ops: list[tuple[int, Op]] = []
    for group, route, physical, _ in placement:
        for index, nodes, is_swap in routed_ops(group.ops, route):
            gate, _, move, bit, angles, when = group.ops[index]
            qubits = tuple([physical[node] for node in nodes])
            ops.append((group.positions[index], Op(gate, qubits, move, bit, angles, () if is_swap else when)))
    native = to_native_gates([op for _, op in sorted(ops, key=itemgetter(0))], chip.device)
    return choose_measurements(native, lambda op: chip.uses_measure_2[op.qubits[0]])


def _as_many_as_fit(waiting: Sequence[_Candidate], cache: EmbeddingCache, copies: int) -> list[Placement]:
    for count in range(len(waiting), copies, -copies):
        if placements := _side_by_side([each.sites for each in waiting[:count]], cache):
            return placements
    return [each.alone for each in waiting[:copies]]


class _AutoPacker:
    """`pack: auto`, which fills each device circuit for as long as the games' fault chances stay within bounds."""

    def __init__(self, cache: EmbeddingCache, *, copies: int, frugal: bool) -> None:
        self.cache, self.copies, self.frugal = cache, copies, frugal
        self.last_count: int | None = None
        self.slack = 0.0  # the allowance for faults that earlier device circuits left unused

    def fill(self, waiting: Sequence[_Candidate], *, left: int) -> list[Placement]:
        """Place the first few of the waiting circuits, of `left` in all."""
        placements = self._most_within_bounds(waiting)
        self.last_count = len(placements)
        if len(placements) < left < 2 * len(placements):  # two circuits are needed anyway, and even shares err less
            placements = self._most_within_bounds(waiting[: self.copies * ceil(left / self.copies / 2)])
        self.slack = min(self._slack_after(waiting, self._crowded_faults(placements)), _MOST_CARRIED_SLACK)
        return placements

    def _most_within_bounds(self, waiting: Sequence[_Candidate]) -> list[Placement]:
        # One awkward game can spoil a count while a higher one passes, so search downwards, from above the last count.
        most = min(self.last_count + 2 * self.copies, len(waiting)) if self.last_count else len(waiting)
        for count in range(most, self.copies, -self.copies):
            placements = _side_by_side([each.sites for each in waiting[:count]], self.cache)
            # Crowding is slow to work out and only adds faults, so test without it first.
            if (
                placements
                and self._is_within_bounds(waiting, [_fault_chance(each) for each in placements])
                and self._is_within_bounds(waiting, self._crowded_faults(placements))
            ):
                return placements
        return [each.alone for each in waiting[: self.copies]]

    def _crowded_faults(self, placements: Sequence[Placement]) -> list[float]:
        return list(map(_fault_chance, placements, _crowding(placements, self.cache.chip)))

    def _is_within_bounds(self, waiting: Sequence[_Candidate], faults: Sequence[float]) -> bool:
        for candidate, fault in zip(waiting, faults, strict=False):
            if fault > max(WORST_FAULT, 1.1 * _fault_chance(candidate.alone)):
                return False
        return self._slack_after(waiting, faults) >= 0

    def _slack_after(self, waiting: Sequence[_Candidate], faults: Sequence[float]) -> float:
        """How far the summed fault chance of the first circuits is under their allowance and the slack so far."""
        alone = fmean(_fault_chance(candidate.alone) for candidate in waiting[: len(faults)])
        allowance = max(min(MEAN_FAULT, 2 * alone + 0.02), 1.25 * alone)
        if self.frugal:
            allowance = min(allowance, _FRUGAL_RISE * alone + 0.005)
        return self.slack + allowance * len(faults) - sum(faults)


def _fault_chance(placement: Placement, crowding_cost: float = 0.0) -> float:
    return -expm1(-sum(site.cost for site in placement) - crowding_cost)


def _side_by_side(circuits: Sequence[Sequence[Sites]], cache: EmbeddingCache) -> list[Placement] | None:
    """Groups choose in turn: the largest first, then the most measured. Lone squares fill the gaps."""
    groups = [(number, sites) for number, circuit in enumerate(circuits) for sites in circuit]
    groups.sort(key=lambda group: (-group[1].qubit_count, -group[1].measurements))
    taken = cache.empty_mask()
    chosen: dict[tuple[int, Sites], int] = {}
    for number, sites in groups:
        index = sites.best(taken)
        if index is None:
            return None
        chosen[number, sites] = index
        taken |= sites.masks[:, index]
    return [[sites.site(chosen[number, sites]) for sites in circuit] for number, circuit in enumerate(circuits)]

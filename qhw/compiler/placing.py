"""The compiler's one entry: logical circuits in, device circuits out. Nothing in it is random.

It chooses sites for a circuit alone on the chip, and for as many side by side as are worth it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import expm1
from operator import itemgetter
from statistics import fmean
from typing import Literal

from qhw.compiler.chip import Chip
from qhw.compiler.groups import WireGroup, join_groups, routed_ops, split_into_groups
from qhw.compiler.native import choose_measurements, to_native_gates
from qhw.compiler.routing import Pattern, Route, route_patterns
from qhw.compiler.sites import EmbeddingCache, Site, Sites
from qhw.devices.timing import crowding_cost, has_conditions, waits_side_by_side
from qhw.program.ops import Op

MEAN_FAULT = 0.147
WORST_FAULT = 0.29
"""What `auto` allows. Both are a little under the stated 15% and 30%, because pulses are only estimated here."""

_FRUGAL_RISE = 1.2
"""How many times its mean fault chance alone a frugal `auto` allows."""

_MOST_CARRIED_SLACK = 0.25

Placement = list[Site]
"""A site for each group of a circuit."""

Crowding = Callable[[Sequence[Placement]], Sequence[float]]
"""For circuits side by side: what waiting for the others adds to each one's cost."""


def place(
    circuits: Sequence[Sequence[Op]], chip: Chip, pack: int | Literal["auto"], *, frugal: bool = False
) -> list[list[tuple[Op, ...]]]:
    """The circuits in order, on physical qubits, in lists that share the chip. Raises DoesNotFit.

    `frugal` is for when executions are cheap. It makes `auto` keep to the better qubits, and so take more circuits.
    """
    groups = [split_into_groups(ops) for ops in circuits]
    device_circuits = pack_circuits(groups, chip, pack, partial(_crowding, chip=chip), frugal=frugal)
    return [[_placed(each, chip) for each in together] for together in device_circuits]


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


class DoesNotFit(Exception):
    """The circuit with this index has no place on the chip, even alone."""

    def __init__(self, circuit: int) -> None:
        super().__init__(circuit)
        self.circuit = circuit


class _Candidate:
    """A circuit that waits for a place. Raises DoesNotFit."""

    def __init__(
        self, number: int, groups: Sequence[WireGroup], routes: Mapping[Pattern, list[Route]], cache: EmbeddingCache
    ) -> None:
        for choice in _groupings(groups, routes, cache.chip):
            if all(found for _, found in choice):
                self.sites = [Sites(group, found, cache) for group, found in choice]
                self.qubit_count = sum(sites.qubit_count for sites in self.sites)
                if alone := _side_by_side([self], cache):
                    self.alone = alone[0]
                    return
        raise DoesNotFit(number)


def _groupings(
    groups: Sequence[WireGroup], routes: Mapping[Pattern, list[Route]], chip: Chip
) -> Iterator[list[tuple[WireGroup, list[Route]]]]:
    """Each group on its own and then, for a circuit that nearly fills the chip, all but the lone squares as one."""
    yield [(group, routes[group.pattern]) for group in groups]
    with_cnots = [group for group in groups if group.pattern]
    if len(with_cnots) > 1:
        joined = join_groups(with_cnots)
        lone = [(group, routes[group.pattern]) for group in groups if not group.pattern]
        yield [(joined, route_patterns([joined.pattern], chip.topology)[joined.pattern]), *lone]


def pack_circuits(
    circuits: Sequence[Sequence[WireGroup]],
    chip: Chip,
    pack: int | Literal["auto"],
    crowding: Crowding,
    *,
    frugal: bool = False,
) -> Iterator[list[Placement]]:
    """The circuits in order, a device circuit at a time. Raises DoesNotFit."""
    routes = route_patterns((group.pattern for groups in circuits for group in groups), chip.topology)
    cache = EmbeddingCache(chip)
    auto = _AutoPacker(cache, crowding, frugal=frugal)
    # Candidates hold large arrays, so they are made only as far ahead as could share the chip.
    candidates = (_Candidate(number, groups, routes, cache) for number, groups in enumerate(circuits))
    waiting: list[_Candidate] = []
    left = len(circuits)
    while left:
        while len(waiting) < left and sum(candidate.qubit_count for candidate in waiting) <= len(chip.usable):
            waiting.append(next(candidates))
        placements = auto.fill(waiting, left=left) if pack == "auto" else _as_many_as_fit(waiting[:pack], cache)
        del waiting[: len(placements)]
        left -= len(placements)
        yield placements


def _as_many_as_fit(waiting: Sequence[_Candidate], cache: EmbeddingCache) -> list[Placement]:
    for count in range(len(waiting), 1, -1):
        if placements := _side_by_side(waiting[:count], cache):
            return placements
    return [waiting[0].alone]


class _AutoPacker:
    """`pack: auto`, which fills each device circuit for as long as the games' fault chances stay within bounds."""

    def __init__(self, cache: EmbeddingCache, crowding: Crowding, *, frugal: bool) -> None:
        self.cache, self.crowding, self.frugal = cache, crowding, frugal
        self.last_count: int | None = None
        self.slack = 0.0  # the allowance for faults that earlier device circuits left unused

    def fill(self, waiting: Sequence[_Candidate], *, left: int) -> list[Placement]:
        """Place the first few of the waiting circuits, of `left` in all."""
        placements = self._most_within_bounds(waiting)
        self.last_count = len(placements)
        if len(placements) < left < 2 * len(placements):  # two circuits are needed anyway, and even shares err less
            placements = self._most_within_bounds(waiting[: (left + 1) // 2])
        self.slack = min(self._slack_after(waiting, self._crowded_faults(placements)), _MOST_CARRIED_SLACK)
        return placements

    def _most_within_bounds(self, waiting: Sequence[_Candidate]) -> list[Placement]:
        # One awkward game can spoil a count while a higher one passes, so search downwards, from above the last count.
        most = min(self.last_count + 2, len(waiting)) if self.last_count else len(waiting)
        for count in range(most, 1, -1):
            placements = _side_by_side(waiting[:count], self.cache)
            # Crowding is slow to work out and only adds faults, so test without it first.
            if (
                placements
                and self._is_within_bounds(waiting, [_fault_chance(each) for each in placements])
                and self._is_within_bounds(waiting, self._crowded_faults(placements))
            ):
                return placements
        return [waiting[0].alone]

    def _crowded_faults(self, placements: Sequence[Placement]) -> list[float]:
        return [_fault_chance(each, cost) for each, cost in zip(placements, self.crowding(placements), strict=True)]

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


def _side_by_side(candidates: Sequence[_Candidate], cache: EmbeddingCache) -> list[Placement] | None:
    """Groups choose in turn: the largest first, then the most measured. Lone squares fill the gaps."""
    groups = [sites for candidate in candidates for sites in candidate.sites]
    groups.sort(key=lambda sites: (-sites.qubit_count, -sites.measurements))
    taken = cache.empty_mask()
    chosen: dict[Sites, int] = {}
    for sites in groups:
        index = sites.best(taken)
        if index is None:
            return None
        chosen[sites] = index
        taken |= sites.masks[:, index]
    return [[sites.site(chosen[sites]) for sites in candidate.sites] for candidate in candidates]

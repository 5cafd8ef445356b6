"""Choosing sites: for a circuit alone on the chip, and for as many side by side as are worth it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from math import expm1
from typing import Literal

from qhw.compiler.chip import Chip
from qhw.compiler.layouts import Group, as_one
from qhw.compiler.sites import EmbeddingCache, Site, Sites

MEAN_FAULT = 0.147
WORST_FAULT = 0.29
"""What `auto` allows. Both are a little under the stated 15% and 30%, because pulses are only estimated here."""

Placement = list[Site]
"""A site for each group of a circuit."""

Crowding = Callable[[Sequence[Placement]], Sequence[float]]
"""For circuits side by side: what waiting for the others adds to each one's cost."""


class DoesNotFit(Exception):
    """The circuit with this index has no place on the chip, even alone."""

    def __init__(self, circuit: int) -> None:
        super().__init__(circuit)
        self.circuit = circuit


class _Candidate:
    """A circuit that waits for a place."""

    def __init__(self, number: int, groups: Sequence[Group], embedding_cache: EmbeddingCache) -> None:
        self.qubits = sum(len(group.layouts[0].home) for group in groups if group.layouts)
        for choice in _groupings(groups, embedding_cache.chip):
            if all(group.layouts for group in choice):
                self.sites = [Sites(group, embedding_cache) for group in choice]
                if alone := _side_by_side([self], embedding_cache):
                    self.alone = alone[0]
                    return
        raise DoesNotFit(number)


def _groupings(groups: Sequence[Group], chip: Chip) -> Iterator[Sequence[Group]]:
    """Each group on its own and then, for a circuit that nearly fills the chip, all but the lone squares as one."""
    yield groups
    is_joined = [any(len(op.qubits) == 2 for op in group.ops) for group in groups]
    if sum(is_joined) > 1:
        lone = (group for group, joined in zip(groups, is_joined, strict=True) if not joined)
        yield [as_one(list(compress(groups, is_joined)), chip), *lone]


def pack_circuits(
    circuits: Sequence[Sequence[Group]], chip: Chip, pack: int | Literal["auto"], crowding: Crowding
) -> Iterator[list[Placement]]:
    """The circuits in order, a device circuit at a time."""
    embedding_cache, waiting = EmbeddingCache(chip), list[_Candidate]()
    numbered = enumerate(circuits)
    left, guess, slack = len(circuits), 0, 0.0
    while left:
        while len(waiting) < left and sum(candidate.qubits for candidate in waiting) <= len(chip.usable):
            waiting.append(_Candidate(*next(numbered), embedding_cache))
        if pack == "auto":
            placements = _most_worth_it(waiting, embedding_cache, crowding, guess=guess or len(waiting), slack=slack)
            guess = len(placements)
            if guess < left < 2 * guess:  # two circuits are needed anyway, and they err less if they share evenly
                placements = _most_worth_it(
                    waiting[: (left + 1) // 2], embedding_cache, crowding, guess=guess, slack=slack
                )
            slack = _slack(waiting, _faults(placements, crowding), slack)
        else:
            tries = (_side_by_side(waiting[:count], embedding_cache) for count in range(min(pack, len(waiting)), 1, -1))
            placements = next(filter(None, tries), [waiting[0].alone])
        del waiting[: len(placements)]
        left -= len(placements)
        yield placements


def _fault(placement: Placement) -> float:
    return -expm1(-sum(site.cost for site in placement))


def _faults(placements: Sequence[Placement], crowding: Crowding) -> list[float]:
    """Each circuit's chance of a fault beside the others."""
    pairs = zip(placements, crowding(placements), strict=True)
    return [-expm1(-sum(site.cost for site in placement) - waiting) for placement, waiting in pairs]


def _slack(candidates: Sequence[_Candidate], faults: Sequence[float], carried: float) -> float:
    """How far the summed fault chance is under its allowance. What one device circuit leaves, the next may use."""
    alone = sum(_fault(candidate.alone) for candidate in candidates[: len(faults)]) / len(faults)
    allowance = max(min(MEAN_FAULT, 2 * alone + 0.02), 1.25 * alone)
    return min(carried, 0.25) + allowance * len(faults) - sum(faults)


def _most_worth_it(
    waiting: Sequence[_Candidate], embedding_cache: EmbeddingCache, crowding: Crowding, *, guess: int, slack: float
) -> list[Placement]:
    """Place as many of the first waiting circuits as the limits on faults allow. `guess` is the likely number."""

    def is_tolerable(faults: Sequence[float]) -> bool:
        worst = (max(WORST_FAULT, 1.1 * _fault(candidate.alone)) for candidate in waiting)
        return _slack(waiting, faults, slack) >= 0 and all(f <= most for f, most in zip(faults, worst, strict=False))

    def attempt(count: int) -> list[Placement] | None:
        placements = _side_by_side(waiting[:count], embedding_cache)
        # Crowding is slow to work out and only adds faults, so test without it first.
        if placements and is_tolerable(list(map(_fault, placements))) and is_tolerable(_faults(placements, crowding)):
            return placements
        return None

    # One awkward game can spoil a count that is too high for no other reason, so search down from above the guess.
    tries = (attempt(count) for count in range(min(guess + 2, len(waiting)), 1, -1))
    return next(filter(None, tries), [waiting[0].alone])


def _side_by_side(candidates: Sequence[_Candidate], embedding_cache: EmbeddingCache) -> list[Placement] | None:
    """Groups choose in turn, the largest first. Lone squares need no neighbours, so they fill the gaps."""
    groups = sorted((sites for candidate in candidates for sites in candidate.sites), key=_priority)
    taken = embedding_cache.empty_mask()
    chosen: dict[Sites, int] = {}
    for sites in groups:
        if (index := sites.best(taken)) is None:
            return None
        chosen[sites] = index
        taken |= sites.masks[:, index]
    return [[sites.site(chosen[sites]) for sites in candidate.sites] for candidate in candidates]


def _priority(sites: Sites) -> tuple[int, float]:
    """The larger group chooses first, and of two alike the one with more measurements."""
    layout = sites.group.layouts[0]
    return -len(layout.home), -sum(layout.uses.mid_circuit + layout.uses.terminal)

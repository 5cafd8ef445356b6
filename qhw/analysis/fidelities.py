"""A game's fidelity, to rank runs of `certify` by: the mean over its states of the bound that `certificates` gives."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from qhw._util.intervals import Chance, student_half, wilson
from qhw.analysis.certificates import failing_shots
from qhw.analysis.reconcile import Shots
from qhw.program.parts import Program
from qhw.program.witnesses import Witness


@dataclass(frozen=True)
class GameInfidelity:
    """One game's failed stabilizer tests in one run. Its `share` is 1 less its fidelity."""

    states: Sequence[int]  # the state that each of its circuits tests, counted from 0
    repeats: dict[int, NDArray[np.int64]]  # for each repeat, each circuit's failed shots
    shots_each: int  # of one circuit in one repeat

    @property
    def shots(self) -> int:
        return self.shots_each * len(self.repeats)

    @property
    def state_count(self) -> int:
        return max(self.states) + 1

    @cached_property
    def failures(self) -> NDArray[np.int64]:
        return np.asarray(np.sum(list(self.repeats.values()), axis=0))

    @cached_property
    def share(self) -> float:
        return self._infidelity(self.failures, self.shots)

    @property
    def faults(self) -> float:
        return self.share

    def share_in(self, repeat: int) -> float:
        return self._infidelity(self.repeats[repeat], self.shots_each)

    def variance(self, prior: float) -> float:
        added = prior / len(self.states)
        rates = (self.failures + added) / (self.shots + 2 * added)
        return float((rates * (1 - rates)).sum() / (self.shots + 2 * added) / self.state_count**2)

    def _infidelity(self, failures: NDArray[np.int64], shots: int) -> float:
        return float(np.minimum(np.bincount(self.states, failures) / shots, 1).mean())


def count_failures(program: Program, chunks: Iterable[Shots]) -> GameInfidelity:
    """Test the stabilizers on the shots of a game's whole repeats. It must have some."""
    witnesses = [Witness.of(part) for part in program.parts]
    repeats: dict[int, NDArray[np.int64]] = {}
    shots = Counter[tuple[int, int]]()
    for part, repeat, raw in chunks:
        failures = repeats.setdefault(repeat, np.zeros(len(witnesses), dtype=np.int64))
        failures[part] += failing_shots(witnesses[part], raw).sum()
        shots[part, repeat] += len(raw)
    return GameInfidelity([witness.state for witness in witnesses], repeats, max(shots.values()))


def pool_infidelities(games: Sequence[GameInfidelity]) -> Chance:
    """The games' mean, with an interval for shot noise, or for the spread between repeats if that is larger.

    The mean is a weighted sum of failure rates. So it takes Wilson's interval, for as many shots of one test as would
    have the same variance, which stays sound when hardly any shot fails.
    """
    mean = fmean(game.share for game in games)
    bases = fmean(len(game.states) / game.state_count for game in games)  # the sum of the weights
    rate, prior = mean / bases, 0.5 / len(games)
    variance = sum(game.variance(prior) for game in games) / (len(games) * bases) ** 2
    shots = sum(game.shots * len(game.states) for game in games)
    smoothed = (rate * shots + 0.5) / (shots + 1)
    trials = smoothed * (1 - smoothed) / variance
    low, high = (bases * end for end in wilson(rate * trials, trials))
    repeats = set.intersection(*(set(game.repeats) for game in games))
    half = student_half([fmean(game.share_in(repeat) for game in games) for repeat in repeats])
    return Chance(mean, max(min(low, mean - half), 0.0), min(max(high, mean + half), 1.0))

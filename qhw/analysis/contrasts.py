"""The gap between runs of the same games. Each game is held against itself, so that its size cancels."""

from collections.abc import Collection, Sequence
from math import exp, sqrt
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from qhw._util.intervals import Chance
from qhw.analysis.statistics import LEVEL, Vector


class Score(Protocol):
    """How one game did in one run."""

    @property
    def repeats(self) -> Collection[int]: ...

    @property
    def share(self) -> float:
        """The share that is lost to errors: that of the impossible shots, or 1 less the fidelity."""

    @property
    def faults(self) -> float:
        """A measure of its errors that about doubles when they do."""

    def share_in(self, repeat: int) -> float: ...

    def variance(self, prior: float) -> float:
        """That of its share, from shot noise. It counts `prior` more shots that failed, and as many that passed."""


Runs = Sequence[Sequence[Score]]
"""For each of some runs, the same games in the same order."""


class Contrast(NamedTuple):
    before: float
    after: float
    difference: Chance
    ratio: Chance | None  # of the faults; None if either side has none

    @property
    def is_beyond_chance(self) -> bool:
        return excludes_zero(self.difference)


def excludes_zero(interval: Chance) -> bool:
    return not interval.low <= 0 <= interval.high


def contrast(runs: Runs, baseline: Runs) -> Contrast:
    before, after = (float(_mean_over_runs(side, "share").mean()) for side in (baseline, runs))
    return Contrast(before, after, difference(runs, baseline), _ratio(runs, baseline))


def difference(runs: Runs, baseline: Runs, *, level: float = LEVEL) -> Chance:
    """Student's paired interval over the games, widened to the spread between repeats if that is larger."""
    differences = _mean_over_runs(runs, "share") - _mean_over_runs(baseline, "share")
    half = _student(differences, level) or _normal(_variance(runs) + _variance(baseline), level)
    after, before = _by_repeat(runs, baseline)
    mean, half = float(differences.mean()), max(half, _student(after - before, level))
    return Chance(mean, max(mean - half, -1.0), min(mean + half, 1.0))


def differ_in_effect(one: tuple[Runs, Runs], other: tuple[Runs, Runs], *, level: float) -> bool:
    """Whether two contrasts differ beyond chance. Each is given as its runs and its baseline, all equally many."""
    (runs, baseline), (others, others_baseline) = one, other
    return excludes_zero(difference([*runs, *others_baseline], [*baseline, *others], level=level))


def _ratio(runs: Runs, baseline: Runs) -> Chance | None:
    """The delta method, on the ratio's logarithm."""
    faults, base_faults = _mean_over_runs(runs, "faults"), _mean_over_runs(baseline, "faults")
    if not (faults.any() and base_faults.any()):
        return None
    ratio = float(faults.mean() / base_faults.mean())
    log_half = _student(faults / faults.mean() - base_faults / base_faults.mean(), LEVEL)
    if not log_half:
        log_half = _normal(
            sum(_variance(side) / _mean_over_runs(side, "share").mean() ** 2 for side in (runs, baseline)), LEVEL
        )
    after, before = _by_repeat(runs, baseline)
    if after.any() and before.any():
        log_half = max(log_half, _student(after / after.mean() - before / before.mean(), LEVEL))
    return Chance(ratio, ratio * exp(-log_half), ratio * exp(min(log_half, 700)))


def _mean_over_runs(runs: Runs, figure: str) -> Vector:
    return np.asarray(np.mean([[getattr(game, figure) for game in run] for run in runs], axis=0))


def _by_repeat(*sides: Runs) -> list[Vector]:
    """Each side's mean share in each repeat that all have."""
    games = [[game for run in side for game in run] for side in sides]
    repeats = sorted(set.intersection(*(set(game.repeats) for side in games for game in side)))
    return [np.array([np.mean([game.share_in(repeat) for game in side]) for repeat in repeats]) for side in games]


def _variance(runs: Runs) -> float:
    """That of the mean share. It adds one failure and one pass in all (Agresti and Caffo), so it is never 0."""
    games = [game for run in runs for game in run]
    return sum(game.variance(1 / len(games)) for game in games) / len(games) ** 2


def _normal(variance: float, level: float) -> float:
    return float(special.ndtri(1 - level / 2)) * sqrt(variance)


def _student(values: Vector, level: float) -> float:
    """Half the width of the interval for their mean, or 0 if they have no spread to go by."""
    if len(values) < 2 or np.ptp(values) < 1e-12:
        return 0.0
    return float(special.stdtrit(len(values) - 1, 1 - level / 2) * values.std(ddof=1) / sqrt(len(values)))

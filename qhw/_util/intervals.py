"""95% confidence intervals. Every run shows Wilson's, so it avoids SciPy, which takes a second to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, stdev

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Chance:
    """An estimated chance, with its 95% interval."""

    value: float
    low: float
    high: float


def wilson(hits: float, trials: float) -> tuple[float, float]:
    """Wilson's score interval, which stays sound at 0% and 100%."""
    if not trials:
        return 0.0, 1.0
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * sqrt(hits * (trials - hits) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return (centre - half if hits else 0.0), (centre + half if hits < trials else 1.0)


def across_repeats(repeats: Sequence[tuple[int, int]]) -> tuple[float, float]:
    """An interval for a share that was measured in several jobs, from each job's hits and trials.

    It is Student's interval on the spread between the jobs, which includes drift, widened to cover Wilson's.
    """
    hits, trials = sum(hits for hits, _ in repeats), sum(trials for _, trials in repeats)
    low, high = wilson(hits, trials)
    shares = [hits / trials for hits, trials in repeats if trials]
    if len(shares) < 2:
        return low, high
    half = student_half(shares)
    return max(0.0, min(low, hits / trials - half)), min(1.0, max(high, hits / trials + half))


def student_half(values: Sequence[float]) -> float:
    """Half the width of Student's interval for their mean, or 0 for fewer than two."""
    if len(values) < 2:
        return 0.0
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / sqrt(len(values))


def pooled_chance(repeats: Sequence[tuple[int, int]]) -> Chance | None:
    """The share of hits over several jobs, or None if there was no trial."""
    hits, trials = sum(hits for hits, _ in repeats), sum(trials for _, trials in repeats)
    return Chance(hits / trials, *across_repeats(repeats)) if trials else None

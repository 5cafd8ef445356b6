"""Distances and tests. The tests are exact or by simulation, so they hold however sparse the counts are."""

from collections.abc import Mapping, Sequence
from math import expm1, log1p, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

LEVEL = 0.05

Weights = Mapping[str, float]
Vector = NDArray[np.float64]


class Distance(NamedTuple):
    """From the exact boards, beside what a perfect device would score on average with as many shots."""

    total_variation: float
    fidelity: float  # Hellinger's
    perfect_total_variation: float
    perfect_fidelity: float


def faults_per_shot(impossible: int, shots: int) -> float:
    """The mean number of faults in a shot. Unlike the impossible share, which saturates, it doubles when errors do."""
    return -log1p(-impossible / (shots + 0.5))


def aligned(*tables: Weights) -> list[Vector]:
    """The tables as vectors over the same keys, with 0 for a key that a table lacks."""
    names = sorted(set().union(*tables))
    return [np.array([table.get(name, 0) for name in names], dtype=float) for table in tables]


def distance(counts: Vector, chances: Vector, rng: np.random.Generator, *, draws: int) -> Distance:
    """The distance of `counts` from `chances`, beside the mean distance of `draws` perfect samples as large."""

    def scores(samples: Vector, chances: Vector) -> tuple[float, float]:
        shares = samples / samples.sum(axis=-1, keepdims=True)
        variation, overlap = np.abs(shares - chances).sum(axis=-1) / 2, np.sqrt(shares * chances).sum(axis=-1)
        return float(variation.mean()), float((overlap**2).mean())

    possible = chances[chances > 0]
    perfect = rng.multinomial(round(counts.sum()), possible, draws).astype(float)
    return Distance(*scores(counts, chances), *scores(perfect, possible))


def fit_to_chances(observed: Weights, expected: Weights, rng: np.random.Generator, *, draws: int) -> float:
    """The p-value of the G statistic, by drawing from the chances."""
    counts, chances = aligned(observed, expected)
    if counts[chances == 0].any():
        return 0.0
    counts, chances = counts[chances > 0], chances[chances > 0]
    samples = np.vstack([counts, rng.multinomial(int(counts.sum()), chances, draws)])
    return _rank(special.rel_entr(samples, counts.sum() * chances).sum(axis=1))


def fit_to_sample(observed: Weights, other: Weights, rng: np.random.Generator, *, draws: int) -> float:
    """The p-value that two samples share one source, by a permutation test."""
    counts, others = aligned(observed, other)
    pooled = (counts + others).astype(np.int64)
    samples = np.vstack([counts, rng.multivariate_hypergeometric(pooled, int(counts.sum()), draws)])
    return _rank(-(special.entr(samples) + special.entr(pooled - samples)).sum(axis=1))


def _rank(statistics: Vector) -> float:
    """The share of the statistics that reach the first, which is the observed one."""
    return float((statistics >= statistics[0] - 1e-9 - 1e-12 * abs(statistics[0])).mean())


def binomial_tests(hits: ArrayLike, trials: ArrayLike, chances: ArrayLike) -> Vector:
    """The p-value of each exact binomial test, two-sided by doubling."""
    below, above = special.bdtr(hits, trials, chances), special.bdtrc(np.subtract(hits, 1), trials, chances)
    return np.asarray(np.minimum(1, 2 * np.minimum(below, above)))


def fisher_exact(hits: ArrayLike, trials: ArrayLike, other_hits: ArrayLike, other_trials: ArrayLike) -> Vector:
    """Fisher's exact test, two-sided by doubling."""
    from scipy.stats import hypergeom  # which takes most of a second to import

    law = np.add(trials, other_trials), np.add(hits, other_hits), trials
    below, above = hypergeom.cdf(hits, *law), hypergeom.sf(np.subtract(hits, 1), *law)
    return np.asarray(np.minimum(1, 2 * np.minimum(below, above)))


def cochran_mantel_haenszel(tables: Sequence[tuple[int, int, int, int]]) -> float:
    """Whether one side has more hits over many games, each with its own rate (Cochran, Mantel and Haenszel)."""
    hits, trials, other_hits, other_trials = np.array(tables, dtype=float).T
    total, share = trials + other_trials, (hits + other_hits) / (trials + other_trials)
    variance = (trials * other_trials * share * (1 - share) / np.maximum(total - 1, 1)).sum()
    if variance < 10:  # too few hits for a normal approximation
        return float(fisher_exact(*np.array(tables).sum(axis=0)))
    return float(2 * special.ndtr(-max(abs((hits - trials * share).sum()) - 0.5, 0) / sqrt(variance)))


def sidak(p_values: Sequence[float]) -> float:
    """The p-value of the smallest of several (Šidák)."""
    least = min(p_values, default=1.0)
    return 1.0 if least >= 1 else -expm1(len(p_values) * log1p(-least))


def combine_p_values(p_values: Sequence[float]) -> float:
    """One p-value for independent games: Fisher's method finds a small fault in all, Šidák's a large one in one."""
    if len(p_values) < 2 or min(p_values) == 0:
        return min(p_values, default=1.0)
    fisher = special.chdtrc(2 * len(p_values), -2 * np.log(p_values).sum())
    return sidak([float(fisher), sidak(p_values)])


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which to reject, so that the chance of rejecting any by mistake is LEVEL."""
    rejected = [False] * len(p_values)
    for rank, index in enumerate(np.argsort(p_values)):
        if p_values[index] > LEVEL / (len(p_values) - rank):
            break
        rejected[index] = True
    return rejected

"""How two groups of runs differ on the same games. Each game is held against itself, so its size cancels."""

from collections.abc import Sequence
from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from scipy import special

from qhw.analysis.error_rates import GameErrors
from qhw.analysis.game_comparison import Share
from qhw.analysis.statistics import LEVEL, Vector

Runs = Sequence[Sequence[GameErrors]]
"""For each of some runs, the same games in the same order."""


class Contrast(NamedTuple):
    difference: Share  # in the share of impossible shots
    ratio: Share | None  # of the faults in a shot; None if either side has none

    @property
    def is_beyond_chance(self) -> bool:
        return not self.difference.low <= 0 <= self.difference.high


def contrast(runs: Runs, baseline: Runs, *, level: float = LEVEL) -> Contrast:
    """Student's paired intervals over the games, widened to the spread between repeats if that is larger."""
    differences = _mean_over_runs(runs, "share") - _mean_over_runs(baseline, "share")
    half = _student(differences, level) or _shot_noise([runs, baseline], level)
    repeats = set.intersection(*(set(game.repeats) for run in (*runs, *baseline) for game in run))
    by_repeat = np.array([_share_in(runs, repeat) - _share_in(baseline, repeat) for repeat in sorted(repeats)])
    half = max(half, _student(by_repeat, level))
    mean = float(differences.mean())
    difference = Share(mean, max(mean - half, -1.0), min(mean + half, 1.0))

    faults, base_faults = _mean_over_runs(runs, "faults"), _mean_over_runs(baseline, "faults")
    if not (faults.any() and base_faults.any()):
        return Contrast(difference, None)
    # The delta method, on the ratio's logarithm.
    ratio = float(faults.mean() / base_faults.mean())
    log_half = _student(faults / faults.mean() - base_faults / base_faults.mean(), level)
    if not log_half:
        counts = [sum(game.impossible for run in side for game in run) for side in (runs, baseline)]
        log_half = float(special.ndtri(1 - level / 2)) * sqrt(sum(1 / count for count in counts))
    shares = np.array([[_share_in(side, repeat) for side in (runs, baseline)] for repeat in sorted(repeats)])
    if len(shares) > 1 and shares.any(axis=0).all():
        relative = shares / shares.mean(axis=0)
        log_half = max(log_half, _student(relative[:, 0] - relative[:, 1], level))
    return Contrast(difference, Share(ratio, ratio * exp(-log_half), ratio * exp(min(log_half, 700))))


def _mean_over_runs(runs: Runs, figure: str) -> Vector:
    return np.asarray(np.mean([[getattr(game, figure) for game in run] for run in runs], axis=0))


def _share_in(runs: Runs, repeat: int) -> float:
    return float(np.mean([game.repeats[repeat][0] / game.repeats[repeat][1] for run in runs for game in run]))


def _student(values: Vector, level: float) -> float:
    """Half the width of the interval for their mean, or 0 if they have no spread to go by."""
    if len(values) < 2 or np.ptp(values) < 1e-12:
        return 0.0
    return float(special.stdtrit(len(values) - 1, 1 - level / 2) * values.std(ddof=1) / sqrt(len(values)))


def _shot_noise(sides: Sequence[Runs], level: float) -> float:
    """Half the width of Agresti and Caffo's interval, which stays sound when no shot is impossible."""
    variance = 0.0
    for side in sides:
        games = [game for run in side for game in run]
        shots = sum(game.shots for game in games) + 2
        share = (sum(game.impossible for game in games) + 1) / shots
        variance += share * (1 - share) / shots
    return float(special.ndtri(1 - level / 2)) * sqrt(variance)

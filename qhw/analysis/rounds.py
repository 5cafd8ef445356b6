"""Whether late rounds err more than early ones. Leakage builds up between rests, and no calibration tells of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import ndtr

from qhw._util.intervals import wilson
from qhw.analysis.sources import RunShots
from qhw.program.corrections import correct

LEVEL = 0.05


@dataclass(frozen=True)
class RoundErrors:
    impossible: list[tuple[float, float, float]]  # for each round: the share, and its 95% interval
    first_tested: int  # from 1. Only later rounds start from a reset, so where there are resets the test leaves out one
    p_value: float | None  # that the share rises by chance alone; None if there are too few rounds or errors to test
    borne: int  # the most rounds over which no rise shows

    @property
    def rises(self) -> bool:
        return self.borne < len(self.impossible)


def errors_by_round(shots: RunShots, games: Iterable[int]) -> RoundErrors | None:
    """Pool the games that have a check. None for a run of one round, or with no such game."""
    plan, rounds = shots.plan, shots.plan.rounds
    if rounds == 1:
        return None
    impossible, taken, has_resets = np.zeros(rounds), np.zeros(rounds), False
    for game in games:
        parts = plan.programs[game].parts
        if not any(part.checks for part in parts):
            continue
        has_resets |= any(plan.reset_errors(slot) for slot in plan.slots_by_game[game])
        done: dict[tuple[int, int], int] = {}
        for part, repeat, raw in shots.observed(game):
            start = done.get((part, repeat), 0)
            done[part, repeat] = start + len(raw)
            bits = raw.copy(order="F")
            correct(bits, parts[part].corrections)
            round_of = np.arange(start, start + len(raw)) % rounds
            impossible += np.bincount(round_of, ~parts[part].support.possible(bits), rounds)
            taken += np.bincount(round_of, minlength=rounds)
    if not taken.all():
        return None
    first = 1 if has_resets else 0
    borne = rounds
    while (p_value := rise_test(impossible[first:borne], taken[first:borne])) is not None and p_value <= LEVEL:
        borne -= 1
    shares = [
        (float(hits / trials), *wilson(int(hits), int(trials))) for hits, trials in zip(impossible, taken, strict=True)
    ]
    return RoundErrors(shares, first + 1, rise_test(impossible[first:], taken[first:]), borne)


def rise_test(hits: Sequence[float] | np.ndarray, trials: Sequence[float] | np.ndarray) -> float | None:
    """Cochran and Armitage's test for a trend in shares, one-sided."""
    if len(hits) < 2 or not 0 < (share := sum(hits) / sum(trials)) < 1:
        return None
    scores = np.arange(len(hits)) - np.average(np.arange(len(hits)), weights=trials)
    return float(ndtr(-np.dot(scores, hits) / sqrt(share * (1 - share) * np.dot(scores**2, trials))))

"""Figures that compare across runs, though a game's impossible share grows with its size.

One is the error of each measurement and each two-qubit gate, fitted to many games. The other is the contrast between
runs of the same games, in which each game is held against itself, so that its size cancels.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, expm1, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from qhw._util.intervals import Chance
from qhw.analysis.reconcile import possible_shots
from qhw.analysis.sources import RunShots
from qhw.analysis.statistics import LEVEL, Vector
from qhw.program.bits import Bits
from qhw.program.parts import Part

FEWEST_GAMES = 8
_FLIPPED_SHOTS, _FLIPPED_BITS = 16, 2**20


@dataclass(frozen=True)
class GameErrors:
    """One game's impossible shots in one run, and the size of its circuit. Sizes are means over its branches."""

    repeats: dict[int, tuple[int, int]]  # for each repeat, its impossible shots and all its shots
    measurements: float  # only those whose error would fail a check
    two_qubit_gates: float

    @property
    def impossible(self) -> int:
        return sum(impossible for impossible, _ in self.repeats.values())

    @property
    def shots(self) -> int:
        return sum(shots for _, shots in self.repeats.values())

    @property
    def share(self) -> float:
        return self.impossible / self.shots

    @property
    def faults(self) -> float:
        """The mean number of faults in a shot. Unlike the share, it doubles when the errors do."""
        return -log1p(-self.impossible / (self.shots + 0.5))


class ErrorRates(NamedTuple):
    """The chance that one operation makes its shot impossible. None where the games cannot tell."""

    measurement: Chance | None = None
    two_qubit_gate: Chance | None = None


def count_errors(shots: RunShots, game: int) -> GameErrors:
    """Run the parity checks on a game's stored shots. It must have some."""
    parts = shots.plan.programs[game].parts
    slots = shots.plan.slots_by_game[game]
    gates = {slot.part: sum(len(op.qubits) == 2 and op.gate != "barrier" for op in slot.ops) for slot in slots}
    repeats: dict[int, tuple[int, int]] = defaultdict(lambda: (0, 0))
    part_shots: Counter[int] = Counter()
    checked: dict[int, float] = {}
    for part, repeat, raw in shots.observed(game):
        possible = possible_shots(parts[part], raw)
        impossible, total = repeats[repeat]
        repeats[repeat] = impossible + int((~possible).sum()), total + len(raw)
        part_shots[part] += len(raw)
        if part not in checked and possible.any():
            checked[part] = _count_checked_measurements(parts[part], raw[possible])
    weights = {part: count / part_shots.total() for part, count in part_shots.items()}
    return GameErrors(
        repeats=dict(repeats),
        measurements=sum(weight * checked.get(part, parts[part].width) for part, weight in weights.items()),
        two_qubit_gates=sum(weight * gates.get(part, 0) for part, weight in weights.items()),
    )


def fit_error_rates(games: Sequence[GameErrors]) -> ErrorRates:
    """Fit each game's faults as so many for each measurement, plus so many for each two-qubit gate.

    Games scatter by far more than shot noise, since each has its own qubits. So the intervals come from the
    residuals (the HC3 sandwich estimator), and not from the counts.
    """
    games = [game for game in games if game.measurements or game.two_qubit_gates]
    if len(games) < FEWEST_GAMES:
        return ErrorRates()
    sizes = np.array([(game.measurements, game.two_qubit_gates) for game in games])
    present = sizes.sum(axis=0) > 0
    weights = 1 / np.sqrt(sizes.sum(axis=1))  # a larger game scatters more
    design, faults = sizes[:, present] * weights[:, None], np.array([game.faults for game in games]) * weights
    solver = np.linalg.pinv(design)
    leverage = np.einsum("gi,ig->g", design, solver)
    if np.linalg.matrix_rank(design) < design.shape[1] or leverage.max() > 0.999:
        return ErrorRates()  # the games are too alike for gates to be told from measurements
    free = solver @ faults
    residuals = (faults - design @ free) / (1 - leverage)
    halves = special.stdtrit(len(games) - len(free), 0.975) * np.sqrt(solver**2 @ residuals**2)
    if not faults.any():  # the rule of three, as there are no residuals to go by
        halves = 3 / (np.array([game.shots for game in games]) @ sizes[:, present])
    rates = {}
    names = [name for name, is_present in zip(ErrorRates._fields, present, strict=True) if is_present]
    for name, value, centre, half in zip(names, optimize.nnls(design, faults)[0], free, halves, strict=True):
        low, high = max(min(centre, value) - half, 0.0), max(centre, value) + half
        rates[name] = Chance(*(abs(expm1(-each)) for each in (value, low, high)))
    return ErrorRates(**rates)


def _count_checked_measurements(part: Part, possible: Bits) -> float:
    """Flip each bit of a few possible shots in turn, and count the flips that a check notices."""
    sample = possible[: max(min(_FLIPPED_SHOTS, _FLIPPED_BITS // max(part.width, 1) ** 2), 1)]
    flipped = sample[:, None, :] ^ np.eye(part.width, dtype=np.bool_)
    noticed = ~possible_shots(part, flipped.reshape(len(sample) * part.width, part.width))
    return float(noticed.sum() / len(sample))


Runs = Sequence[Sequence[GameErrors]]
"""For each of some runs, the same games in the same order."""


class Contrast(NamedTuple):
    difference: Chance  # in the share of impossible shots
    ratio: Chance | None  # of the faults in a shot; None if either side has none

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
    difference = Chance(mean, max(mean - half, -1.0), min(mean + half, 1.0))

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
    return Contrast(difference, Chance(ratio, ratio * exp(-log_half), ratio * exp(min(log_half, 700))))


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

"""A game's impossible shots, and the error of each measurement and each two-qubit gate, fitted to many games."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import expm1
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from qhw._util.intervals import Chance, pooled_chance
from qhw.analysis.reconcile import possible_shots
from qhw.analysis.sources import RunShots
from qhw.analysis.statistics import faults_per_shot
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
        return faults_per_shot(self.impossible, self.shots)

    def share_in(self, repeat: int) -> float:
        impossible, shots = self.repeats[repeat]
        return impossible / shots

    def variance(self, prior: float) -> float:
        shots = self.shots + 2 * prior
        share = (self.impossible + prior) / shots
        return share * (1 - share) / shots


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


def pool_errors(games: Sequence[GameErrors]) -> Chance:
    """The share of all the games' shots that are impossible."""
    hits, shots = Counter[int](), Counter[int]()
    for game in games:
        for repeat, (impossible, taken) in game.repeats.items():
            hits[repeat] += impossible
            shots[repeat] += taken
    pooled = pooled_chance([(hits[repeat], shots[repeat]) for repeat in shots])
    assert pooled, "a game is counted only once it has shots"
    return pooled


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

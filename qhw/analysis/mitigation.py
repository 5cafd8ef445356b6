"""A game's boards and verdicts with its readout errors undone, and intervals that include the errors' own uncertainty.

The raw bits are mended first, and then corrected, steered and judged as any shots are. Nothing is filtered.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from math import ceil, sqrt
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw._util.intervals import Z_95
from qhw.analysis.inversion import Floats, Weighted, invert
from qhw.analysis.readout import Confusions, has_readout_circuits, measured_confusions, published_confusions
from qhw.analysis.reconcile import Shots, judge_shots
from qhw.analysis.sources import RunShots
from qhw.games import rules_named
from qhw.planning.plan import Slot
from qhw.planning.readout_circuits import Readout
from qhw.program.bits import Bits, ones
from qhw.program.parts import Part, Program
from qhw.program.support import AffineSupport

_MOST_ERROR = 0.8
"""Where the errors of 0 and of 1 add up to more, a qubit tells so little that inverting them gives only noise."""

_SLOPE_ROWS = 2**14
_STREAM = 3

Source = Literal["measured", "published", "none"]


@dataclass(frozen=True)
class Mitigation:
    source: Source  # of the readout errors; "none" for a simulator that has none
    boards: dict[str, float] | None  # None if there are too many to list
    verdicts: dict[str, tuple[float, float, float]]  # value, low and high; empty if too few shots were kept to tell
    bits_in_conditions: int  # left as measured, because an `if` has acted on them
    hopeless_qubits: list[int]  # left as measured, because they err too often


class Mitigator:
    """Mitigates the games of one run, each job's shots with that job's readout errors."""

    def __init__(self, shots: RunShots) -> None:
        self.shots, plan = shots, shots.plan
        self.source: Source = "none"
        self.confusions: dict[int, Confusions] = defaultdict(dict)
        if has_readout_circuits(plan):
            self.source = "measured"
            self.confusions |= {job: measured_confusions(plan, shots.store, [job]) for job in shots.collected}
        elif plan.device:
            self.source, calibrations = "published", shots.store.calibrations(plan.run)
            for job in shots.collected:
                self.confusions[job] = published_confusions(plan, calibrations.get(job, plan.device))

    def mitigate(self, game: int) -> Mitigation:
        plan = self.shots.plan
        program, slots = plan.programs[game], {slot.part: slot for slot in plan.slots_by_game[game]}
        sums = _Sums(program, plan.config.history)
        rng = np.random.default_rng([plan.seed, _STREAM, game])
        hopeless: set[int] = set()
        for (part, repeat), chunks in groupby(self.shots.observed(game), key=lambda each: (each.part, each.repeat)):
            used, job = _bits_that_matter(program, program.parts[part]), self.shots.jobs.get((game, part, repeat), -1)
            readouts = _mendable_readouts(slots[part], used) if self.confusions[job] else {}
            hopeless |= {r.qubit for r in readouts.values() if sum(self.confusions[job][r].errors) > _MOST_ERROR}
            readouts = {bit: readout for bit, readout in readouts.items() if readout.qubit not in hopeless}
            errors = {bit: self.confusions[job][readout].errors for bit, readout in readouts.items()}
            for weighted in invert((chunk.raw for chunk in chunks), errors, used=used, rng=rng):
                sums.add(part, weighted)
                if self.source == "measured":
                    sums.add_shifts(part, weighted, job, readouts, self.confusions[job])
        in_conditions = max((len(_bits_in_conditions(slot)) for slot in slots.values()), default=0)
        return Mitigation(self.source, sums.boards(), sums.verdicts(), in_conditions, sorted(hopeless))


def mitigator_for(shots: RunShots) -> Mitigator | None:
    return Mitigator(shots) if shots.plan.config.mitigate else None


class _Sums:
    """Weighted sums of the kept shots. A shot's figures are 1 for its verdict if it is kept, and otherwise 0."""

    def __init__(self, program: Program, history: str) -> None:
        self.program, self.history = program, history
        self.names = rules_named(program.game.rules).verdicts
        self.totals = np.zeros(len(self.names))
        self.second_moments = np.zeros((len(self.names), len(self.names)))
        self.by_board: dict[bytes, float] | None = defaultdict(float)
        # How far the totals move if one measured error is off by its standard error.
        self.shifts: dict[object, Floats] = defaultdict(lambda: np.zeros(len(self.names)))

    def add(self, part: int, weighted: Weighted) -> None:
        boards, figures = self._judge(part, weighted.bits)
        self.totals += np.einsum("s,si->i", weighted.weights, figures)
        self.second_moments += weighted.second_moments(figures)
        if self.by_board is not None:
            distinct, index = np.unique(boards, return_inverse=True)
            weights = np.bincount(index, weighted.weights * figures.sum(axis=1))
            for board, weight in zip(distinct.tolist(), weights.tolist(), strict=True):
                if weight:
                    self.by_board[board] += weight
            if len(self.by_board) > limits.LISTED_BOARDS:
                self.by_board = None

    def add_shifts(
        self, part: int, weighted: Weighted, job: int, readouts: Mapping[int, Readout], confusions: Confusions
    ) -> None:
        """To take a value's error for higher is to move weight to the strings with that value, from their flips."""
        step = ceil(len(weighted.bits) / _SLOPE_ROWS)  # a slope need not be precise, so a sample will do
        bits, weights = weighted.bits[::step], weighted.weights[::step] * step
        figures = self._judge(part, bits)[1]
        for bit, readout in readouts.items():
            errors, shots = confusions[readout]
            flipped = bits.copy(order="F")
            flipped[:, bit] ^= True
            change = (figures - self._judge(part, flipped)[1]) / (1 - sum(errors))
            for value, error in enumerate(errors):
                smoothed = (error * shots + 1) / (shots + 2)  # to see no error is not to be sure that there is none
                slope = np.einsum("s,si->i", weights * (bits[:, bit] == value), change)
                self.shifts[job, readout, value] += slope * sqrt(smoothed * (1 - smoothed) / shots)

    def boards(self) -> dict[str, float] | None:
        if self.by_board is None:
            return None
        if not self._has_enough_kept():
            return {}
        chances = nearest_distribution(np.array(list(self.by_board.values())) / self.totals.sum())
        listed = zip(self.by_board, chances.tolist(), strict=True)
        return {board.decode(): chance for board, chance in sorted(listed, key=lambda item: -item[1]) if chance > 1e-12}

    def verdicts(self) -> dict[str, tuple[float, float, float]]:
        """A chance is a ratio of two sums, so its variance comes from the delta method."""
        if not self._has_enough_kept():
            return {}
        kept = self.totals.sum()
        estimates = self.totals / kept
        found = {}
        for index, value in enumerate(nearest_distribution(estimates).tolist()):
            gradient = (np.eye(len(self.names))[index] - estimates[index]) / kept
            variance = gradient @ self.second_moments @ gradient
            variance += sum((gradient @ shift) ** 2 for shift in self.shifts.values())
            half = Z_95 * sqrt(max(variance, 0) + (Z_95 / kept) ** 2)  # the last term keeps it open at 0% and 100%
            low, high = max(estimates[index] - half, 0.0), min(estimates[index] + half, 1.0)
            found[self.names[index]] = value, float(min(low, value)), float(max(high, value))
        return found

    def _has_enough_kept(self) -> bool:
        """Signed weights can add up to anything. To divide by their sum, it must be clearly above 0."""
        return bool(self.totals.sum() > Z_95 * sqrt(max(self.second_moments.sum(), 0)))

    def _judge(self, part: int, bits: Bits) -> tuple[NDArray[np.bytes_], Floats]:
        judged = judge_shots(self.program, Shots(part, 0, bits), history=self.history)
        return judged.judgement.boards, np.eye(len(self.names))[judged.judgement.verdicts] * judged.kept[:, None]


def nearest_distribution(weights: Floats) -> Floats:
    """The probabilities nearest to weights that add up to 1 and may be negative (Smolin, Gambetta and Smith, 2012)."""
    descending = np.sort(weights)[::-1]
    shifts = (np.cumsum(descending) - 1) / np.arange(1, len(weights) + 1)
    return np.asarray(np.maximum(weights - shifts[np.flatnonzero(descending > shifts)[-1]], 0))


def _bits_that_matter(program: Program, part: Part) -> list[int]:
    """Mending a bit that changes no board would only widen the intervals."""
    used = rules_named(program.game.rules).judged_bits(part) | {bit for bit, _ in (*part.recorded, *part.branch)}
    if isinstance(part.support, AffineSupport):  # steering goes by the case that a shot is in
        used |= {bit for case in part.support.cases for bit, _ in case.when}
    for bit, sources in reversed(part.corrections):
        if bit in used:
            used.update(ones(sources))
    return sorted(bit for bit in used if part.measurements[bit].repeats is None)


def _bits_in_conditions(slot: Slot) -> set[int]:
    return {bit for op in slot.ops for bit, _ in op.when}


def _mendable_readouts(slot: Slot, used: list[int]) -> Mapping[int, Readout]:
    mendable = set(used) - _bits_in_conditions(slot)
    return {op.bit: Readout(op.qubits[0], op.gate) for op in slot.ops if op.bit is not None and op.bit in mendable}

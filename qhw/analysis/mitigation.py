"""A game's boards and verdicts with its readout errors undone, and intervals that include the errors' own uncertainty.

Each raw bit's 2 by 2 confusion matrix is inverted. That gives shots with signed weights, which are corrected, steered
and judged as any others are. Nothing is filtered. With few bits every string is listed. With many, each shot's flips
are drawn at random, so that memory does not grow as 2 to the number of bits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from math import ceil, sqrt
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw._util.intervals import Z_95, Chance
from qhw.analysis.readout import Confusions, has_readout_circuits, measured_confusions, published_confusions
from qhw.analysis.reconcile import Shots, judge_shots
from qhw.analysis.sources import RunShots
from qhw.games import rules_named
from qhw.planning.plan import Slot
from qhw.planning.scheduling import Readout
from qhw.program.bits import CHUNK_SHOTS, Bits, ones
from qhw.program.parts import Part, Program

Floats = NDArray[np.float64]
Errors = Mapping[int, tuple[float, float]]
"""For each bit to mend: the chance that a 0 is measured as 1, and that a 1 is measured as 0."""

MOST_LISTED_BITS = 14
_MOST_DRAWS_A_SHOT = 16

_MOST_ERROR = 0.8
"""Where the errors of 0 and of 1 add up to more, a qubit tells so little that inverting them gives only noise."""

_SLOPE_ROWS = 2**14
_STREAM = 3

Source = Literal["measured", "published", "none"]


class Weighted(NamedTuple):
    """Strings of raw bits that together stand for some shots without their readout errors."""

    bits: Bits
    weights: Floats
    # Given figures for each string, the sum over the real shots of the outer product of each one's mitigated figures.
    second_moments: Callable[[Floats], Floats]


def invert(chunks: Iterable[Bits], errors: Errors, *, used: list[int], rng: np.random.Generator) -> Iterator[Weighted]:
    """`used` are the bits that matter to the judge, those of `errors` among them. The others may come back as 0."""
    if len(used) <= MOST_LISTED_BITS:
        yield from _invert_exactly(chunks, errors, used)
    else:
        for raw in chunks:
            yield _invert_by_sampling(raw, errors, rng)


def _inverse(errors: tuple[float, float]) -> Floats:
    """Entry [true, measured] is the weight that a measured value gives to a true one."""
    of_zero, of_one = errors
    return np.linalg.inv(np.array([[1 - of_zero, of_one], [of_zero, 1 - of_one]], dtype=np.float64)).astype(np.float64)


def _invert_exactly(chunks: Iterable[Bits], errors: Errors, used: list[int]) -> Iterator[Weighted]:
    counts, width = np.zeros(2 ** len(used)), 0
    for raw in chunks:
        counts += np.bincount(raw[:, used] @ (1 << np.arange(len(used))), minlength=len(counts))
        width = raw.shape[1]
    inverses = {used.index(bit): _inverse(pair) for bit, pair in errors.items()}

    def second_moments(figures: Floats) -> Floats:
        for_each_shot = _apply_to_bits({place: inverse.T for place, inverse in inverses.items()}, figures)
        return np.asarray(np.einsum("s,si,sj->ij", counts, for_each_shot, for_each_shot))

    strings = np.zeros((len(counts), width), dtype=np.bool_, order="F")
    strings[:, used] = np.arange(len(counts))[:, None] >> np.arange(len(used)) & 1
    yield Weighted(strings, _apply_to_bits(inverses, counts[:, None])[:, 0], second_moments)


def _apply_to_bits(matrices: Mapping[int, Floats], table: Floats) -> Floats:
    """Apply each 2 by 2 matrix to one bit of the table's row numbers."""
    rows, columns = table.shape
    for place, matrix in matrices.items():
        table = np.einsum("ab,hbl->hal", matrix, table.reshape(-1, 2, columns << place)).reshape(rows, columns)
    return table


def _invert_by_sampling(raw: Bits, errors: Errors, rng: np.random.Generator) -> Weighted:
    """A flip has a negative weight. Draw it by its size, and keep the sign and the scale in the string's weight."""
    draws = min(max(2 * CHUNK_SHOTS // len(raw), 1), _MOST_DRAWS_A_SHOT)
    bits = np.asfortranarray(np.repeat(raw, draws, axis=0))
    weights = np.full(len(bits), 1 / draws)
    for bit, pair in errors.items():
        inverse = np.abs(_inverse(pair))
        scale = inverse.sum(axis=0)
        flip_chance = np.array([inverse[1, 0], inverse[0, 1]]) / scale
        measured = bits[:, bit].astype(np.intp)
        flipped = rng.random(len(bits)) < flip_chance[measured]
        weights *= np.where(flipped, -scale[measured], scale[measured])
        bits[:, bit] ^= flipped

    def second_moments(figures: Floats) -> Floats:
        for_each_shot = (weights[:, None] * figures).reshape(len(raw), draws, -1).sum(axis=1)
        return np.asarray(np.einsum("si,sj->ij", for_each_shot, for_each_shot))

    return Weighted(bits, weights, second_moments)


@dataclass(frozen=True)
class Mitigation:
    source: Source  # of the readout errors; "none" for a simulator that has none
    boards: dict[str, float] | None  # None if there are too many to list
    verdicts: dict[str, Chance]  # empty if too few shots were kept to tell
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
            self.source = "published"
            for job in shots.collected:
                self.confusions[job] = published_confusions(plan, shots.calibrations.get(job, plan.device))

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

    def verdicts(self) -> dict[str, Chance]:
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
            found[self.names[index]] = Chance(value, float(min(low, value)), float(max(high, value)))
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
    used.update(part.support.branching_bits)  # steering goes by the case that a shot is in
    for bit, sources in reversed(part.corrections):
        if bit in used:
            used.update(ones(sources))
    return sorted(bit for bit in used if part.measurements[bit].repeats is None)


def _bits_in_conditions(slot: Slot) -> set[int]:
    return {bit for op in slot.ops for bit, _ in op.when}


def _mendable_readouts(slot: Slot, used: list[int]) -> Mapping[int, Readout]:
    mendable = set(used) - _bits_in_conditions(slot)
    return {op.bit: Readout(op.qubits[0], op.gate) for op in slot.ops if op.bit is not None and op.bit in mendable}

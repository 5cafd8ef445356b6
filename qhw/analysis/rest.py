"""Whether qubits started worse after the rest that `rep_delay_us` set. No calibration tells, so a run has to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Literal

import numpy as np
from scipy.special import bdtrc, ndtr

from qhw.analysis.readout import ReadoutComparison
from qhw.analysis.reconcile import possible_shots
from qhw.analysis.sources import RunShots
from qhw.analysis.statistics import LEVEL, sidak
from qhw.planning.sent_circuits import qubits_that_may_start_flipped
from qhw.program.bits import Bits
from qhw.program.ops import used_qubits
from qhw.store.store import read_slot

_FEWEST_SHOTS = 100  # on each side of a test
_DRIFT = 1.5  # readout errors commonly leave their calibration by this factor, whatever the rest

Method = Literal["first_round", "previous_shot", "prepared_zero"]


@dataclass(frozen=True)
class StartTest:
    """The share of errors where a bad start would show, and where it would not."""

    method: Method
    exposed: float
    control: float
    p_value: float  # one-sided


@dataclass(frozen=True)
class RestCheck:
    rep_delay_us: float
    tests: list[StartTest]

    @property
    def worse(self) -> bool | None:
        """None if the run cannot tell."""
        return sidak([test.p_value for test in self.tests]) <= LEVEL if self.tests else None


def check_rest(shots: RunShots, games: Sequence[int], readout: ReadoutComparison | None) -> RestCheck | None:
    """None unless a device ran with a rest of the user's choice."""
    plan = shots.plan
    if plan.config.rep_delay_us is None or plan.origin != "hardware":
        return None
    method: Method = "first_round" if plan.rounds > 1 else "previous_shot"
    tests = _compare_starts(method, _exposures(shots, games)), readout and _prepared_zero(readout)
    return RestCheck(plan.config.rep_delay_us, [test for test in tests if test])


def _exposures(shots: RunShots, games: Sequence[int]) -> Iterator[tuple[Bits, Bits]]:
    """For each chunk of shots: which were exposed to a bad start, and which are impossible.

    With rounds, only the first follows a rest. Without, a qubit that was left in |1> has further to fall than one in
    |0>, and which it was is a coin toss. That needs a job of one circuit, since a device runs its circuits by turns.
    """
    plan = shots.plan
    for slot in (slot for game in games for slot in plan.slots_by_game[game]):
        part = plan.part_of(slot)
        telling = set(used_qubits(slot.ops)) - qubits_that_may_start_flipped(slot.ops)
        if not (part.checks and telling):
            continue
        last_ops = {qubit: op for op in slot.ops for qubit in op.qubits}
        left_as = [bit for qubit in telling if (bit := last_ops[qubit].bit) is not None]
        for repeat in shots.whole_repeats(slot.game):
            job, done = plan.jobs[shots.jobs[slot.game, slot.part, repeat]], 0
            is_alone = plan.circuits_sent(job) == 1 and job.shared is None
            for raw in read_slot(shots.store, plan, job, slot):
                possible = possible_shots(part, raw)
                if plan.rounds > 1:
                    yield np.arange(done, done + len(raw)) % plan.rounds == 0, ~possible
                    done += len(raw)
                elif is_alone and possible[:-1].any():
                    # Only after a possible shot, or a bad spell of the device would pass for a memory.
                    ones = raw[:-1][possible[:-1]][:, left_as].sum(axis=1)
                    yield ones > ones.mean(), ~possible[1:][possible[:-1]]


def _compare_starts(method: Method, chunks: Iterator[tuple[Bits, Bits]]) -> StartTest | None:
    """Cochran, Mantel and Haenszel's test, one-sided. Each chunk is a stratum, so games may differ in their errors."""
    errors, trials, excess, variance = np.zeros(2), np.zeros(2), 0.0, 0.0
    for exposed, impossible in chunks:
        if 0 < (share := exposed.mean()) < 1:
            errors += np.bincount(exposed, impossible, 2)
            trials += np.bincount(exposed, minlength=2)
            excess += impossible[exposed].sum() - share * impossible.sum()
            variance += len(exposed) * share * (1 - share) * impossible.var()
    if trials.min() < _FEWEST_SHOTS:
        return None
    control, exposed_share = (errors / trials).tolist()
    return StartTest(method, exposed_share, control, float(ndtr((0.5 - excess) / sqrt(variance))) if variance else 1.0)


def _prepared_zero(readout: ReadoutComparison) -> StartTest | None:
    """A qubit that starts in |1> reads as a misread 0. The median is taken, for a short rest harms every qubit."""
    if not readout.qubits or (shots := min(each.shots for each in readout.qubits)) < _FEWEST_SHOTS:
        return None
    by_excess = sorted(readout.qubits, key=lambda each: each.measured[0] - each.published[0])
    typical = by_excess[(len(by_excess) - 1) // 2]
    measured, published = typical.measured[0], typical.published[0]
    p_value = bdtrc(round(measured * shots) - 1, shots, min(max(_DRIFT * published, 1 / shots), 1))
    return StartTest("prepared_zero", measured, published, float(p_value))

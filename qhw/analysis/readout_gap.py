"""A run's measured readout errors beside the published ones, and how much of its excess noise they explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from qhw._util.intervals import Z_95
from qhw.analysis.prediction_budget import PredictionSize
from qhw.analysis.readout import has_readout_circuits, measured_confusions, published_confusions, with_confusions
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import RunShots
from qhw.devices.device import Device


@dataclass(frozen=True)
class QubitReadout:
    """Each pair is the chance that a 0 is measured as 1, and that a 1 is measured as 0."""

    qubit: int
    gate: str
    measured: tuple[float, float]
    published: tuple[float, float]
    shots: int


@dataclass(frozen=True)
class Gap:
    """The impossible share of the games with a check: observed, and predicted from either set of readout errors."""

    observed: float
    from_published: float
    from_measured: float
    explained: float | None  # the share of the gap that the measured errors close; None if it is within chance


@dataclass(frozen=True)
class ReadoutComparison:
    qubits: list[QubitReadout]  # those furthest from their published errors first
    gap: Gap | None


@dataclass(frozen=True)
class CheckedGame:
    index: int
    shots: int
    observed: float
    predicted: float
    size: PredictionSize


def compare_readout(
    shots: RunShots, calibrations: Mapping[int, Device], games: Sequence[CheckedGame]
) -> ReadoutComparison | None:
    """None for a run that did not measure its readout errors."""
    plan = shots.plan
    if not plan.device or not has_readout_circuits(plan):
        return None
    published = published_confusions(plan, next(iter(calibrations.values()), plan.device))
    qubits = [
        QubitReadout(*readout, confusion.errors, published[readout].errors, confusion.shots)
        for readout, confusion in measured_confusions(plan, shots.store, shots.collected).items()
    ]
    qubits.sort(key=lambda each: -max(abs(a - b) for a, b in zip(each.measured, each.published, strict=True)))
    as_measured = {
        job: with_confusions(calibrations.get(job, plan.device), measured_confusions(plan, shots.store, [job]))
        for job in shots.collected
    }
    return ReadoutComparison(qubits, _find_gap(shots, as_measured, games) if games else None)


def _find_gap(shots: RunShots, as_measured: Mapping[int, Device], games: Sequence[CheckedGame]) -> Gap:
    total = sum(game.shots for game in games)
    observed = sum(game.observed * game.shots for game in games) / total
    from_published = sum(game.predicted * game.shots for game in games) / total
    from_measured = 0.0
    for game in games:
        chunks = shots.predicted(game.index, calibrations=as_measured, shots=game.size.shots)
        tally = Tally(shots.plan.programs[game.index], boards=None)
        tally.extend(chunks, history=shots.plan.config.history)
        from_measured += tally.total("impossible") / tally.total("shots") * game.shots / total
    share, predicted_shots = max(observed, from_published), sum(game.size.shots for game in games)
    by_chance = Z_95 * sqrt(share * (1 - share) * (1 / total + 1 / predicted_shots))
    gap = observed - from_published
    explained = (from_measured - from_published) / gap if abs(gap) > by_chance else None
    return Gap(observed, from_published, from_measured, explained)

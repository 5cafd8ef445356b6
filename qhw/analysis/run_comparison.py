"""One run against the exact answers and its calibration: each game, and the batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from qhw._util.advice import Call
from qhw._util.parallel import local_map
from qhw.analysis import ideal
from qhw.analysis.blame import Blame, assign_blame, gather_clues
from qhw.analysis.game_comparison import GameComparison, compare_game
from qhw.analysis.mitigation import Mitigator, mitigator_for
from qhw.analysis.pooling import BatchSummary, ComparedGame, mark_rejections, pool_games
from qhw.analysis.prediction_budget import PredictionSize
from qhw.analysis.readout_gap import CheckedGame, ReadoutComparison, compare_readout
from qhw.analysis.rounds import RoundErrors, errors_by_round
from qhw.analysis.sources import RunShots, validate_not_banked
from qhw.analysis.summary import GameSummary, select_games, summarise_game
from qhw.analysis.syndromes import Evidence
from qhw.backends.engines import engine_for
from qhw.devices.device import Device
from qhw.errors import InputError, NotFinished
from qhw.execution.watcher import Watcher
from qhw.games.rules import Exact
from qhw.planning.plan import Plan
from qhw.program.ops import used_qubits
from qhw.store.store import Store

_PREDICTED_SHOTS = 16_384, 262_144  # four times the observed, within these
_SLICE = 250  # games whose tallies are held in memory at once


@dataclass(frozen=True)
class RunComparison:
    """The numbers of a run's comparison. `games` holds those that have shots."""

    plan: Plan
    calibration: Device | None
    games: list[GameComparison]
    batch: BatchSummary
    blame: Blame
    summaries: list[GameSummary]  # one for each of `games`
    repeats: int  # the most that any game has complete
    readout: ReadoutComparison | None
    rounds: RoundErrors | None


class _Observed(NamedTuple):
    index: int  # type: ignore[assignment]
    summary: GameSummary
    exact: Exact
    evidence: Evidence


def compare_run(plan: Plan, store: Store, watcher: Watcher, *, game: str | None = None) -> RunComparison:
    """Compare all of a run's games, or the named one. Raises `NotFinished` if none has shots yet."""
    validate_not_banked(plan)
    if plan.purpose == "certify":
        raise InputError(
            f"run {plan.run} was made by certify, and has no boards to compare; see `{Call('show', plan.run)}`"
        )
    shots, calibrations, chosen = RunShots(plan, store), store.calibrations(plan.run), select_games(plan, game)
    ready = [index for index in chosen if shots.whole_repeats(index)]
    if not ready:
        raise NotFinished(f"run {plan.run} has no shots to compare yet; see `{Call('status', plan.run)}`")
    least, most = _PREDICTED_SHOTS
    sizes = shots.size_predictions(ready, wanted=min(max(4 * shots.planned, least), most)) if plan.device else {}
    draws = 999 if len(ready) <= 20 else 199  # for each simulated test; fewer keep a large batch fast
    work = partial(_compare_with_prediction, shots, calibrations, sizes, draws)
    # Aer's threads do not survive a fork, so a batch that needs it stays in this process.
    uses_aer = any(engine_for(slot.ops, "auto") == "aer" for index in ready for slot in plan.slots_by_game[index])
    seconds_each = 0.0 if uses_aer else 0.02
    mitigator = mitigator_for(shots)
    summaries: list[GameSummary] = []
    compared: list[ComparedGame] = []
    for start in range(0, len(ready), _SLICE):
        observed = [_observe(shots, index, mitigator) for index in ready[start : start + _SLICE]]
        summaries += [each.summary for each in observed]
        for each in local_map(work, observed, seconds_each=seconds_each):
            compared.append(each)
            watcher.progress("comparing", len(compared), len(ready))

    games = mark_rejections([each.game for each in compared])
    missing = [plan.programs[index].game.name for index in sorted(set(chosen) - set(ready))]
    # A game without its prediction would be blamed for all the noise that the calibration expects.
    suspects = [each for each in compared if not each.is_left_out] or compared
    found = assign_blame([each.clues for each in suspects], physical=plan.device is not None)
    return RunComparison(
        plan=plan,
        calibration=next(iter(calibrations.values()), plan.device),
        games=games,
        batch=pool_games(compared, missing),
        blame=found,
        summaries=summaries,
        repeats=max(len(each.sums) for each in compared),
        readout=compare_readout(shots, calibrations, list(_checked_games(ready, compared))),
        rounds=errors_by_round(shots, ready),
    )


def _checked_games(indices: Sequence[int], compared: Sequence[ComparedGame]) -> Iterator[CheckedGame]:
    for index, each in zip(indices, compared, strict=True):
        row = each.game.impossible
        if each.game.checks and each.size and row.observed and row.predicted is not None:
            yield CheckedGame(index, each.game.shots, row.observed.value, row.predicted, each.size)


def _observe(shots: RunShots, index: int, mitigator: Mitigator | None) -> _Observed:
    program = shots.plan.programs[index]
    evidence = Evidence.of(program, shots.observed(index), history=shots.plan.config.history)
    exact = ideal.exact_of(program)
    return _Observed(index, summarise_game(shots, index, evidence.tally, exact, mitigator=mitigator), exact, evidence)


def _compare_with_prediction(
    shots: RunShots,
    calibrations: Mapping[int, Device],
    sizes: Mapping[int, PredictionSize],
    draws: int,
    observed: _Observed,
) -> ComparedGame:
    index, summary, exact, seen = observed
    plan, predicted = shots.plan, None
    slots, size = plan.slots_by_game[index], sizes.get(index)
    if slots and size and size.shots:
        chunks = shots.predicted(index, calibrations=calibrations, shots=size.shots)
        predicted = Evidence.of(plan.programs[index], chunks, history=plan.config.history)
    qubits = used_qubits(op for slot in slots for op in slot.ops) if plan.device else []
    rng = np.random.default_rng([plan.seed, index, 1])
    return ComparedGame(
        compare_game(summary, exact, seen, predicted, qubits=qubits, rng=rng, draws=draws),
        gather_clues(slots, seen, predicted),
        dict(seen.tally.repeats),
        (predicted.tally.total("impossible"), predicted.tally.total("shots")) if predicted else None,
        size,
    )

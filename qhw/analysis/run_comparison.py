"""A run against the exact answers and its calibration, and several such runs side by side."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from qhw._util.advice import Call
from qhw._util.intervals import Chance, wilson
from qhw._util.parallel import local_map
from qhw.analysis import ideal, statistics
from qhw.analysis.blame import Blame, assign_blame, gather_clues
from qhw.analysis.game_comparison import GameComparison, compare_game
from qhw.analysis.mitigation import Mitigator, mitigator_for
from qhw.analysis.pooling import BatchSummary, ComparedGame, mark_rejections, pool_games
from qhw.analysis.readout import CheckedGame, ReadoutComparison, compare_readout
from qhw.analysis.reconcile import Evidence, possible_shots
from qhw.analysis.rest import RestCheck, check_rest
from qhw.analysis.sources import PredictionSize, RunShots, validate_not_banked
from qhw.analysis.statistics import LEVEL
from qhw.analysis.summary import GameSummary, select_games, summarise_game
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.games.compiled import Exact
from qhw.planning.plan import Plan
from qhw.program.ops import used_qubits
from qhw.store.ledger import no_shots_error
from qhw.store.store import Store

_PREDICTED_SHOTS = 16_384, 262_144  # four times the observed, within these
_SLICE = 250  # games whose tallies are held in memory at once


@dataclass(frozen=True)
class RoundErrors:
    """Whether late rounds err more. Leakage builds up between rests, and no calibration tells of it."""

    impossible: list[Chance]  # for each round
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
            round_of = np.arange(start, start + len(raw)) % rounds
            impossible += np.bincount(round_of, ~possible_shots(parts[part], raw), rounds)
            taken += np.bincount(round_of, minlength=rounds)
    if not taken.all():
        return None
    first = 1 if has_resets else 0
    borne = rounds
    while (p_value := rise_test(impossible[first:borne], taken[first:borne])) is not None and p_value <= LEVEL:
        borne -= 1
    shares = [
        Chance(float(hits / trials), *wilson(int(hits), int(trials)))
        for hits, trials in zip(impossible, taken, strict=True)
    ]
    return RoundErrors(shares, first + 1, rise_test(impossible[first:], taken[first:]), borne)


def rise_test(hits: Sequence[float] | np.ndarray, trials: Sequence[float] | np.ndarray) -> float | None:
    """Cochran and Armitage's test for a trend in shares, one-sided."""
    if len(hits) < 2 or not 0 < (share := sum(hits) / sum(trials)) < 1:
        return None
    scores = np.arange(len(hits)) - np.average(np.arange(len(hits)), weights=trials)
    return float(ndtr(-np.dot(scores, hits) / sqrt(share * (1 - share) * np.dot(scores**2, trials))))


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
    misordered_by: str | None  # the run which showed that its bits come in a wrong order
    rest: RestCheck | None


class _Observed(NamedTuple):
    index: int  # type: ignore[assignment]
    summary: GameSummary
    exact: Exact
    evidence: Evidence


def compare_run(plan: Plan, store: Store, watcher: Watcher, *, game: str | None = None) -> RunComparison:
    """Compare all of a run's games, or the named one. Raises `NotFinished` if none has shots yet."""
    validate_not_banked(plan)
    if plan.purpose != "play":
        raise InputError(
            f"run {plan.run} was made by {plan.purpose}, and has no boards to compare; see `{Call('show', plan.run)}`"
        )
    shots = RunShots(plan, store)
    plan, chosen = shots.plan, select_games(plan, game)
    ready = [index for index in chosen if shots.whole_repeats(index)]
    if not ready:
        raise no_shots_error(store, plan, to="compare")
    least, most = _PREDICTED_SHOTS
    sizes = shots.size_predictions(ready, wanted=min(max(4 * shots.planned, least), most)) if plan.device else {}
    as_measured = plan.as_measured(shots.calibrations)
    draws = 999 if len(ready) <= 20 else 199  # for each simulated test; fewer keep a large batch fast
    work = partial(_compare_with_prediction, shots, as_measured, sizes, draws)
    mitigator = mitigator_for(shots)
    summaries: list[GameSummary] = []
    compared: list[ComparedGame] = []
    for start in range(0, len(ready), _SLICE):
        observed = [_observe(shots, index, mitigator) for index in ready[start : start + _SLICE]]
        summaries += [each.summary for each in observed]
        for each in local_map(work, observed, seconds_each=0.02):
            compared.append(each)
            watcher.progress("comparing", len(compared), len(ready))

    games = mark_rejections([each.game for each in compared])
    missing = [plan.programs[index].game.name for index in sorted(set(chosen) - set(ready))]
    # A game without its prediction would be blamed for all the noise that the calibration expects.
    suspects = [each for each in compared if not each.is_left_out] or compared
    clues = [] if shots.misordered_by else [each.clues for each in suspects]
    readout = compare_readout(shots, list(_checked_games(ready, compared)))
    return RunComparison(
        plan=plan,
        calibration=next(iter(as_measured.values()), plan.device),
        games=games,
        batch=pool_games(compared, missing),
        blame=assign_blame(clues, physical=plan.device is not None),
        summaries=summaries,
        repeats=max(len(each.sums) for each in compared),
        readout=readout,
        rest=check_rest(shots, ready, readout),
        rounds=errors_by_round(shots, ready),
        misordered_by=shots.misordered_by,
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


@dataclass(frozen=True)
class SharedGame:
    """A game that all the runs have. Each list has an entry for each run."""

    names: list[str]
    impossible: list[Chance | None]
    total_variation: list[float | None]
    qubits: list[list[int]]
    p_value: float | None  # that the runs with the least and the most impossible shots differ by chance alone


@dataclass(frozen=True)
class RunGap:
    """The runs with the fewest and the most impossible shots, over the shared games that have checks."""

    games: int
    best_run: str
    best_share: float
    worst_run: str
    worst_share: float
    beyond_shot_noise: bool
    within_drift: bool  # the intervals from the spread between repeats overlap


@dataclass(frozen=True)
class SideBySide:
    games: list[SharedGame]
    contents: set[str]  # the `Program.content` of those games
    gap: RunGap | None  # None if no shared game has a check in every run


def set_side_by_side(runs: Sequence[RunComparison]) -> SideBySide:
    """Match the runs' games by their rules and moves, and test whether their impossible shots differ."""
    by_content = [{game.content: game for game in reversed(run.games)} for run in runs]
    contents = dict.fromkeys(g.content for g in runs[0].games if all(g.content in games for games in by_content))
    rows = [[games[content] for games in by_content] for content in contents]
    shared = [
        SharedGame(
            names=[game.name for game in row],
            impossible=[game.impossible.observed if game.checks else None for game in row],
            total_variation=[
                game.distances["observed"].total_variation if "observed" in game.distances else None for game in row
            ],
            qubits=[game.qubits for game in row],
            p_value=_extremes_test([_impossible(game) for game in row]) if all(game.checks for game in row) else None,
        )
        for row in rows
    ]
    return SideBySide(shared, set(contents), _find_gap(runs, rows))


def _impossible(game: GameComparison) -> tuple[int, int]:
    return round(game.impossible.observed.value * game.shots) if game.impossible.observed else 0, game.shots


def _allow_for_pairs(p_value: float, runs: int) -> float:
    """The two extremes were picked from all pairs of runs, so their p-value is corrected for that many tests."""
    return statistics.sidak([p_value] * comb(runs, 2))


def _extremes_test(counts: Sequence[tuple[int, int]]) -> float:
    least, *_, most = sorted(counts, key=lambda pair: pair[0] / pair[1])
    return _allow_for_pairs(float(statistics.fisher_exact(*least, *most)), len(counts))


def _find_gap(runs: Sequence[RunComparison], rows: list[list[GameComparison]]) -> RunGap | None:
    checked = [[_impossible(game) for game in row] for row in rows if all(game.checks for game in row)]
    if not checked:
        return None
    shares = [sum(hits / shots for hits, shots in games) / len(checked) for games in zip(*checked, strict=True)]
    best, *_, worst = sorted(range(len(runs)), key=shares.__getitem__)
    p_value = statistics.cochran_mantel_haenszel([(*row[best], *row[worst]) for row in checked])
    fewest, most = runs[best].batch.impossible.observed, runs[worst].batch.impossible.observed
    overlap = fewest is not None and most is not None and fewest.high >= most.low
    return RunGap(
        games=len(checked),
        best_run=runs[best].plan.run,
        best_share=shares[best],
        worst_run=runs[worst].plan.run,
        worst_share=shares[worst],
        beyond_shot_noise=_allow_for_pairs(p_value, len(runs)) <= LEVEL,
        within_drift=overlap and any(run.plan.config.repeats > 1 for run in runs),
    )

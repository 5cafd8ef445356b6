"""One run against the exact answers and its calibration: each game, the batch, and a sentence."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import log1p
from typing import NamedTuple

import numpy as np

from qhw._util.advice import Call
from qhw._util.parallel import local_map
from qhw._util.text import counted, percent
from qhw.analysis import statistics
from qhw.analysis.blame import Blame, Clues, blame, clues_of
from qhw.analysis.game_comparison import Fit, GameComparison, Row, Share, compare_game
from qhw.analysis.prediction_budget import PredictionSize
from qhw.analysis.results import GameResult, RunResult
from qhw.analysis.sources import RunShots
from qhw.analysis.statistics import LEVEL, Distance
from qhw.analysis.summary import chosen_games, exact_of, game_result, run_header
from qhw.analysis.syndromes import Evidence
from qhw.backends.engines import engine_for
from qhw.devices.device import Device
from qhw.errors import NotFinished
from qhw.execution.watcher import Watcher
from qhw.games import rules_named
from qhw.games.rules import Exact
from qhw.planning.plan import Plan
from qhw.program.ops import used_qubits
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_PREDICTED_SHOTS = 16_384, 262_144  # four times the observed, within these
_SLICE = 250


@dataclass(frozen=True)
class BatchSummary:
    """All the games together. Only those with a check count towards `impossible`; distances are means over games."""

    games: int
    missing: list[str]
    unchecked: list[str]
    impossible: Row
    noise_ratio: float | None
    verdicts: dict[str, Row]
    distances: dict[str, Distance]
    fit_to_exact: Fit | None
    fit_to_prediction: Fit | None
    cut_predictions: dict[str, PredictionSize]  # by game: those that would have taken too long in full

    @property
    def unpredicted(self) -> list[str]:
        return [name for name, size in self.cut_predictions.items() if not size.shots]


@dataclass(frozen=True)
class RunComparison:
    plan: Plan
    result: RunResult
    calibration: Device | None
    games: list[GameComparison]
    batch: BatchSummary
    blame: Blame
    uncertainty: str
    sentence: str


class _Observed(NamedTuple):
    index: int  # type: ignore[assignment]
    result: GameResult
    exact: Exact
    evidence: Evidence


class _Compared(NamedTuple):
    game: GameComparison
    clues: Clues
    sums: dict[int, Counter[str]]
    predicted_impossible: tuple[int, int] | None
    size: PredictionSize | None  # None where there is no calibration to predict from

    @property
    def is_left_out(self) -> bool:
        return self.size is not None and not self.size.shots


def compare_run(plan: Plan, store: Store, watcher: Watcher, *, game: str | None = None) -> RunComparison:
    shots, calibrations, chosen = RunShots(plan, store), store.calibrations(plan.run), chosen_games(plan, game)
    ready = [index for index in chosen if shots.whole_repeats(index)]
    if not ready:
        raise NotFinished(f"run {plan.run} has no shots to compare yet; see `{Call('status', plan.run)}`")
    least, most = _PREDICTED_SHOTS
    sizes = shots.size_predictions(ready, wanted=min(max(4 * shots.planned, least), most)) if plan.device else {}
    work = partial(_compared, shots, calibrations, sizes, 999 if len(ready) <= 20 else 199)
    # Aer's threads do not survive a fork, so a batch that needs it stays in this process.
    uses_aer = any(engine_for(slot.ops, "auto") == "aer" for index in ready for slot in plan.slots_by_game[index])
    seconds_each = 0.0 if uses_aer else 0.02
    results: list[GameResult] = []
    compared: list[_Compared] = []
    for start in range(0, len(ready), _SLICE):
        observed = [_observed(shots, index) for index in ready[start : start + _SLICE]]
        results += [each.result for each in observed]
        for each in local_map(work, observed, seconds_each=seconds_each):
            compared.append(each)
            watcher.progress("comparing", len(compared), len(ready))

    games = _with_rejections([each.game for each in compared])
    missing = [plan.programs[index].game.name for index in sorted(set(chosen) - set(ready))]
    batch, repeats = _batch(games, compared, missing), max(len(each.sums) for each in compared)
    # A game without its prediction would be blamed for all the noise that the calibration expects.
    suspects = [each for each in compared if not each.is_left_out] or compared
    found = blame([each.clues for each in suspects], physical=plan.device is not None)
    return RunComparison(
        plan=plan,
        result=run_header(plan, Ledger(store, plan.run, jobs=len(plan.jobs)), results),
        calibration=next(iter(calibrations.values()), plan.device),
        games=games,
        batch=batch,
        blame=found,
        uncertainty="shot noise only"
        if repeats == 1
        else f"the spread between {repeats} repeats, or shot noise if larger",
        sentence=_sentence(plan, batch, found),
    )


def _observed(shots: RunShots, index: int) -> _Observed:
    program = shots.plan.programs[index]
    evidence, exact = (
        Evidence.of(program, shots.observed(index), history=shots.plan.config.history),
        exact_of(program),
    )
    return _Observed(index, game_result(shots, index, evidence.tally, exact=exact), exact, evidence)


def _compared(
    shots: RunShots,
    calibrations: Mapping[int, Device],
    sizes: Mapping[int, PredictionSize],
    draws: int,
    observed: _Observed,
) -> _Compared:
    index, result, exact, seen = observed
    plan, predicted = shots.plan, None
    slots, size = plan.slots_by_game[index], sizes.get(index)
    if slots and size and size.shots:
        chunks = shots.predicted(index, calibrations=calibrations, shots=size.shots)
        predicted = Evidence.of(plan.programs[index], chunks, history=plan.config.history)
    qubits = used_qubits(op for slot in slots for op in slot.ops) if plan.device else []
    rng = np.random.default_rng([plan.seed, index, 1])
    return _Compared(
        compare_game(result, exact, seen, predicted, qubits=qubits, rng=rng, draws=draws),
        clues_of(slots, seen, predicted),
        dict(seen.tally.repeats),
        (predicted.tally.total("impossible"), predicted.tally.total("shots")) if predicted else None,
        size,
    )


def _with_rejections(games: list[GameComparison]) -> list[GameComparison]:
    for field in ("fit_to_exact", "fit_to_prediction"):
        fits: dict[int, Fit] = {index: fit for index, game in enumerate(games) if (fit := getattr(game, field))}
        for (index, fit), rejected in zip(
            fits.items(), statistics.holm([f.p_value for f in fits.values()]), strict=True
        ):
            games[index] = replace(games[index], **{field: replace(fit, rejected=rejected)})  # type: ignore[arg-type]
    return games


def _batch(games: list[GameComparison], compared: Sequence[_Compared], missing: list[str]) -> BatchSummary:
    checked = [each for each in compared if each.game.checks]

    def share(members: Sequence[_Compared], name: str, among: str) -> Share | None:
        sums: dict[int, Counter[str]] = defaultdict(Counter)
        for repeat, counts in (item for each in members for item in each.sums.items()):
            sums[repeat].update({key: counts[key] for key in (name, among)})
        return Share.of([(counts[name], counts[among]) for counts in sums.values()])

    def mean(pairs: Sequence[tuple[float | None, int]]) -> float | None:
        known = [(value, weight) for value, weight in pairs if value is not None and weight]
        return sum(value * weight for value, weight in known) / sum(weight for _, weight in known) if known else None

    def verdict(name: str, members: Sequence[_Compared]) -> Row:
        rows = [(each.game.verdicts.get(name, Row(0.0, 0.0, None)), each.game.kept) for each in members]
        known = all(row.exact is not None for each in members for row in each.game.verdicts.values())
        predicted = mean([(row.exact if row.predicted is None else row.predicted, kept) for row, kept in rows])
        is_predicted = any(each.predicted_impossible for each in members) and not _lacks_a_prediction(members)
        return Row(
            (mean([(row.exact, kept) for row, kept in rows]) or 0.0) if known else None,
            predicted if is_predicted else None,
            share(members, name, "kept"),
            _filtered_share(
                [each.game for each in members],
                name,
                sum(counts["filtered"] for each in members for counts in each.sums.values()),
            ),
        )

    # A win at chess and one at tic-tac-toe have nothing in common but the word.
    by_rules: dict[str, list[_Compared]] = defaultdict(list)
    for each in (each for each in compared if not each.game.computed):
        by_rules[each.game.rules].append(each)
    verdicts = {
        f"{rules} " * (len(by_rules) > 1) + name: verdict(name, members)
        for rules, members in by_rules.items()
        for name in rules_named(rules).verdicts
        if any(name in each.game.verdicts for each in members)
    }
    tables = [
        (sum(counts["impossible"] for counts in each.sums.values()), each.game.shots, *each.predicted_impossible)
        for each in checked
        if each.predicted_impossible
    ]
    expected = mean([(each.game.impossible.predicted, each.game.shots) for each in checked])
    kinds = dict.fromkeys(kind for game in games for kind in game.distances)
    return BatchSummary(
        games=len(games),
        missing=missing,
        unchecked=[game.name for game in games if not (game.checks or game.computed)],
        impossible=Row(0.0, None if _lacks_a_prediction(checked) else expected, share(checked, "impossible", "shots")),
        noise_ratio=_noise_ratio(tables),
        verdicts=verdicts,
        distances={
            k: Distance(*np.mean([g.distances[k] for g in games if k in g.distances], axis=0).tolist()) for k in kinds
        },
        fit_to_exact=_batch_fit([game.fit_to_exact for game in games], None),
        fit_to_prediction=_batch_fit(
            [game.fit_to_prediction for game in games],
            statistics.cochran_mantel_haenszel(tables) if len(tables) > 1 else None,
        ),
        cut_predictions={each.game.name: each.size for each in compared if each.size and each.size.is_cut},
    )


def _lacks_a_prediction(members: Sequence[_Compared]) -> bool:
    """A prediction for some of the games must not stand beside what was observed in all of them."""
    return any(each.is_left_out for each in members)


def _filtered_share(games: Sequence[GameComparison], name: str, shots: int) -> Share | None:
    """Each game weighs as its kept shots do, as in the exact column, however many of them were filtered out."""
    counted_in = [game for game in games if any(row.filtered for row in game.verdicts.values())]
    hits = sum(
        game.kept * row.filtered.value for game in counted_in if (row := game.verdicts.get(name)) and row.filtered
    )
    return Share.of([(round(shots * hits / sum(game.kept for game in counted_in)), shots)]) if counted_in else None


def _noise_ratio(tables: Sequence[tuple[int, int, int, int]]) -> float | None:
    """Of faults a shot, observed to predicted. The impossible share itself flattens as shots get several."""

    def faults(hits: int, trials: int) -> float:
        return -log1p(-hits / (trials + 0.5))

    expected = sum(shots * faults(hits, trials) for _, shots, hits, trials in tables)
    return sum(shots * faults(hits, shots) for hits, shots, _, _ in tables) / expected if expected else None


def _batch_fit(game_fits: Sequence[Fit | None], pooled_impossible: float | None) -> Fit | None:
    if not (fits := [fit for fit in game_fits if fit]):
        return None
    p_value, worst = (
        statistics.combine_p_values([fit.p_value for fit in fits]),
        min(fits, key=lambda fit: fit.p_value).worst,
    )
    if pooled_impossible is not None:
        worst = "impossible shots" if pooled_impossible <= max(p_value, 1e-9) else worst
        p_value = statistics.sidak([p_value, pooled_impossible])
    return Fit(p_value, worst, p_value <= LEVEL)


def _sentence(plan: Plan, batch: BatchSummary, found: Blame) -> str:
    who = {"hardware": plan.backend, "imported": "The source of these shots"}.get(
        plan.origin, f"Simulated {plan.backend}"
    )
    fit, ratio, seen = batch.fit_to_prediction or batch.fit_to_exact, batch.noise_ratio, batch.impossible.observed
    stuck = [lean for lean in found.leans if lean.looks_stuck]
    if fit is None:
        return "Nothing random was read, and no shot is impossible, so there is nothing to test."
    if stuck and fit.rejected:
        side = int(sum(lean.observed for lean in stuck) > 0)
        where = f"qubit {stuck[0].qubit}" if len(stuck) == 1 else counted(len(stuck), "qubit")
        return f"{who} is far from ideal: it leans to {side} on {where}, and may be stuck there."
    if batch.fit_to_prediction is None:
        if seen and seen.value:
            return f"{who} is not ideal: {percent(seen.value)} of its shots are impossible."
        finding = f"differs from ideal in its {fit.worst}, by more than" if fit.rejected else "is ideal, to within"
        return f"{who} {finding} chance."
    if not fit.rejected:
        blind = "" if seen else ", but no game has a check, so most errors cannot show"
        return f"{who} is as noisy as its calibration predicts, to within chance{blind}."
    if ratio is None or not seen or seen.low <= (batch.impossible.predicted or 0) <= seen.high:
        return f"{who} differs from what its calibration predicts in its {fit.worst}, by more than chance."
    if ratio < 0.1:
        return f"{who} has under a tenth of the noise that its calibration predicts, which is more than chance."
    times = (
        "twice" if 1.85 <= ratio <= 2.15 else f"{ratio:.1f} times" if abs(ratio - 1) > 0.25 else f"{ratio:.2f} times"
    )
    return f"{who} is {times} as noisy as its calibration predicts, which is more than chance."

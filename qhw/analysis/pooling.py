"""The games of a run taken together: pooled shares, and tests that allow for how many games there are."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qhw._util.intervals import Chance, pooled_chance
from qhw.analysis import statistics
from qhw.analysis.blame import Clues
from qhw.analysis.game_comparison import ComparedShare, Fit, GameComparison
from qhw.analysis.sources import PredictionSize
from qhw.analysis.statistics import LEVEL, Distance, faults_per_shot
from qhw.games import rules_named


class ComparedGame(NamedTuple):
    """One game's comparison, with the raw counts that pooling needs."""

    game: GameComparison
    clues: Clues
    sums: dict[int, Counter[str]]  # by repeat, as in `Tally.repeats`
    predicted_impossible: tuple[int, int] | None  # the prediction's impossible shots, and all its shots
    size: PredictionSize | None  # None where there is no calibration to predict from

    @property
    def is_left_out(self) -> bool:
        """Whether the game went without a prediction, because simulating it would take too long."""
        return self.size is not None and not self.size.shots

    def total(self, name: str) -> int:
        return sum(counts[name] for counts in self.sums.values())


@dataclass(frozen=True)
class BatchSummary:
    """All the games together. Only those with a check count towards `impossible`; distances are means over games."""

    games: int
    missing: list[str]
    unchecked: list[str]
    impossible: ComparedShare
    noise_ratio: float | None
    verdicts: dict[str, ComparedShare]
    distances: dict[str, Distance]
    fit_to_exact: Fit | None
    fit_to_prediction: Fit | None
    cut_predictions: dict[str, PredictionSize]  # by game: those that would have taken too long in full

    @property
    def unpredicted(self) -> list[str]:
        return [name for name, size in self.cut_predictions.items() if not size.shots]


def mark_rejections(games: Sequence[GameComparison]) -> list[GameComparison]:
    """Decide which games' fits are rejected, by Holm's method over the batch."""
    to_exact = _apply_holm([game.fit_to_exact for game in games])
    to_prediction = _apply_holm([game.fit_to_prediction for game in games])
    return [
        replace(game, fit_to_exact=exact, fit_to_prediction=predicted)
        for game, exact, predicted in zip(games, to_exact, to_prediction, strict=True)
    ]


def pool_games(compared: Sequence[ComparedGame], missing: list[str]) -> BatchSummary:
    """Sum up the games that were compared. `missing` names those that had no shots yet."""
    games = [each.game for each in compared]
    checked = [each for each in compared if each.game.checks]
    tables = [
        (each.total("impossible"), each.game.shots, *each.predicted_impossible)
        for each in checked
        if each.predicted_impossible
    ]
    expected = None
    if not _lacks_a_prediction(checked):
        expected = _weighted_mean([(each.game.impossible.predicted, each.game.shots) for each in checked])
    pooled_p_value = statistics.cochran_mantel_haenszel(tables) if len(tables) > 1 else None
    return BatchSummary(
        games=len(games),
        missing=missing,
        unchecked=[game.name for game in games if not (game.checks or game.computed)],
        impossible=ComparedShare(0.0, expected, _pool_share(checked, "impossible", among="shots")),
        noise_ratio=_noise_ratio(tables),
        verdicts=_pool_verdicts(compared),
        distances=_mean_distances(games),
        fit_to_exact=_pool_fits([game.fit_to_exact for game in games], None),
        fit_to_prediction=_pool_fits([game.fit_to_prediction for game in games], pooled_p_value),
        cut_predictions={each.game.name: each.size for each in compared if each.size and each.size.is_cut},
    )


def _apply_holm(fits: Sequence[Fit | None]) -> list[Fit | None]:
    rejected = iter(statistics.holm([fit.p_value for fit in fits if fit]))
    return [replace(fit, rejected=next(rejected)) if fit else None for fit in fits]


def _pool_verdicts(compared: Sequence[ComparedGame]) -> dict[str, ComparedShare]:
    """Rule sets are pooled apart, since a win at chess and one at tic-tac-toe share only the word."""
    by_rules: dict[str, list[ComparedGame]] = defaultdict(list)
    for each in compared:
        if not each.game.computed:
            by_rules[each.game.rules].append(each)
    rows = {}
    for rules, members in by_rules.items():
        for name in rules_named(rules).verdicts:
            if any(name in each.game.verdicts for each in members):
                key = f"{rules} {name}" if len(by_rules) > 1 else name
                rows[key] = _pool_verdict(members, name)
    return rows


def _pool_verdict(members: Sequence[ComparedGame], name: str) -> ComparedShare:
    rows = [(each.game.verdicts.get(name, ComparedShare(0.0, 0.0, None)), each.game.kept) for each in members]
    exact = predicted = None
    if all(row.exact is not None for each in members for row in each.game.verdicts.values()):
        exact = _weighted_mean([(row.exact, kept) for row, kept in rows]) or 0.0
    if any(each.predicted_impossible for each in members) and not _lacks_a_prediction(members):
        predicted = _weighted_mean(
            [(row.exact if row.predicted is None else row.predicted, kept) for row, kept in rows]
        )
    observed = _pool_share(members, name, among="kept")
    return ComparedShare(exact, predicted, observed, _filtered_share(members, name), _mitigated_share(members, name))


def _mitigated_share(members: Sequence[ComparedGame], name: str) -> Chance | None:
    """Games share their readout circuits, and so their errors may add up. The intervals are averaged, not narrowed."""
    games = [each.game for each in members if each.game.kept]
    if not games or not all(any(row.mitigated for row in game.verdicts.values()) for game in games):
        return None
    shares = [game.verdicts[name].mitigated if name in game.verdicts else None for game in games]
    figures = [(share.value, share.low, share.high) if share else (0.0, 0.0, 0.0) for share in shares]
    return Chance(*np.average(figures, axis=0, weights=[game.kept for game in games]).tolist())


def _pool_share(members: Sequence[ComparedGame], name: str, *, among: str) -> Chance | None:
    """Games are added up within each repeat, so that the interval can show the spread between repeats."""
    sums: dict[int, Counter[str]] = defaultdict(Counter)
    for each in members:
        for repeat, counts in each.sums.items():
            sums[repeat].update({name: counts[name], among: counts[among]})
    return pooled_chance([(counts[name], counts[among]) for counts in sums.values()])


def _weighted_mean(pairs: Sequence[tuple[float | None, int]]) -> float | None:
    known = [(value, weight) for value, weight in pairs if value is not None and weight]
    if not known:
        return None
    return sum(value * weight for value, weight in known) / sum(weight for _, weight in known)


def _mean_distances(games: Sequence[GameComparison]) -> dict[str, Distance]:
    by_kind: dict[str, list[Distance]] = defaultdict(list)
    for game in games:
        for kind, distance in game.distances.items():
            by_kind[kind].append(distance)
    return {kind: Distance(*np.mean(distances, axis=0).tolist()) for kind, distances in by_kind.items()}


def _lacks_a_prediction(members: Sequence[ComparedGame]) -> bool:
    """A prediction for some of the games must not stand beside what was observed in all of them."""
    return any(each.is_left_out for each in members)


def _filtered_share(members: Sequence[ComparedGame], name: str) -> Chance | None:
    """Each game is weighted by its kept shots, as in the exact column, however many of them were filtered out."""
    games = [each.game for each in members if any(row.filtered for row in each.game.verdicts.values())]
    if not games:
        return None
    rows = [(game.verdicts[name], game.kept) for game in games if name in game.verdicts]
    hits = sum(kept * row.filtered.value for row, kept in rows if row.filtered)
    shots = sum(each.total("filtered") for each in members)
    return pooled_chance([(round(shots * hits / sum(game.kept for game in games)), shots)])


def _noise_ratio(tables: Sequence[tuple[int, int, int, int]]) -> float | None:
    """Observed over predicted faults per shot."""
    expected = sum(shots * faults_per_shot(hits, trials) for _, shots, hits, trials in tables)
    return sum(shots * faults_per_shot(hits, shots) for hits, shots, _, _ in tables) / expected if expected else None


def _pool_fits(game_fits: Sequence[Fit | None], impossible_p_value: float | None) -> Fit | None:
    """One fit for the batch, from those of its games and the test of all their impossible shots together."""
    fits = [fit for fit in game_fits if fit]
    if not fits:
        return None
    p_value = statistics.combine_p_values([fit.p_value for fit in fits])
    worst = min(fits, key=lambda fit: fit.p_value).worst
    if impossible_p_value is not None:
        if impossible_p_value <= max(p_value, 1e-9):
            worst = "impossible"
        p_value = statistics.sidak([p_value, impossible_p_value])
    return Fit(p_value, worst, p_value <= LEVEL)

"""Several runs side by side, on the games that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from qhw.analysis import statistics
from qhw.analysis.game_comparison import GameComparison, Share
from qhw.analysis.run_comparison import RunComparison


@dataclass(frozen=True)
class SharedGame:
    """A game that all the runs have. Each list has an entry for each run."""

    names: list[str]
    impossible: list[Share | None]
    total_variation: list[float | None]
    qubits: list[list[int]]
    p_value: float | None  # that the runs with the least and the most impossible shots differ by chance alone


@dataclass(frozen=True)
class Gap:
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
    gap: Gap | None  # None if no shared game has a check in every run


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


def _find_gap(runs: Sequence[RunComparison], rows: list[list[GameComparison]]) -> Gap | None:
    checked = [[_impossible(game) for game in row] for row in rows if all(game.checks for game in row)]
    if not checked:
        return None
    shares = [sum(hits / shots for hits, shots in games) / len(checked) for games in zip(*checked, strict=True)]
    best, *_, worst = sorted(range(len(runs)), key=shares.__getitem__)
    p_value = statistics.cochran_mantel_haenszel([(*row[best], *row[worst]) for row in checked])
    fewest, most = runs[best].batch.impossible.observed, runs[worst].batch.impossible.observed
    overlap = fewest is not None and most is not None and fewest.high >= most.low
    return Gap(
        games=len(checked),
        best_run=runs[best].plan.run,
        best_share=shares[best],
        worst_run=runs[worst].plan.run,
        worst_share=shares[worst],
        beyond_shot_noise=_allow_for_pairs(p_value, len(runs)) <= statistics.LEVEL,
        within_drift=overlap and any(run.plan.config.repeats > 1 for run in runs),
    )

"""One game, three ways: exact, as the calibration predicts, and as observed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from qhw._util.intervals import across_repeats
from qhw.analysis import statistics
from qhw.analysis.bias import raw_bits
from qhw.analysis.reconcile import Tally
from qhw.analysis.results import GameResult
from qhw.analysis.statistics import Distance, aligned
from qhw.analysis.syndromes import Evidence
from qhw.games import rules_named
from qhw.games.rules import Exact

_FLOOR_DRAWS = 20


@dataclass(frozen=True)
class Share:
    """With its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, repeats: list[tuple[int, int]]) -> "Share | None":
        hits, trials = sum(hits for hits, _ in repeats), sum(trials for _, trials in repeats)
        return cls(hits / trials, *across_repeats(repeats)) if trials else None


@dataclass(frozen=True)
class Row:
    exact: float | None  # None where the ideal is unknown
    predicted: float | None
    observed: Share | None
    filtered: Share | None = None


@dataclass(frozen=True)
class Fit:
    """`worst` names the test with the least p-value: "impossible shots", "boards", "verdicts" or "lean"."""

    p_value: float
    worst: str | None
    rejected: bool = False


@dataclass(frozen=True)
class MoveError:
    """The share of shots that have failed a check by the end of a move."""

    move: int
    observed: float
    predicted: float | None


@dataclass(frozen=True)
class GameComparison:
    name: str
    rules: str
    content: str
    shots: int
    kept: int
    checks: int
    computed: bool  # nothing was measured, so nothing is observed
    exact_is_sampled: bool
    ideal_shots: int | None  # the size of that sample
    impossible: Row
    verdicts: dict[str, Row]
    distances: dict[str, Distance]  # of "observed", "filtered" and "predicted" boards, where they can be listed
    fit_to_exact: Fit | None  # None where there is nothing to test
    fit_to_prediction: Fit | None
    along_moves: list[MoveError]
    qubits: list[int]
    warnings: list[str]


def compare_game(
    result: GameResult,
    exact: Exact,
    seen: Evidence,
    predicted: Evidence | None,
    *,
    qubits: list[int],
    rng: np.random.Generator,
    draws: int,
) -> GameComparison:
    tally = seen.tally

    def row(name: str, among: str, ideal: float | None) -> Row:
        if result.computed:
            return Row(ideal, None, None)
        expected = Share.of(predicted.tally.by_repeat(name, among=among)) if predicted else None
        filtered = Share.of(tally.by_repeat(f"filtered {name}", among="filtered")) if among == "kept" else None
        return Row(ideal, expected.value if expected else None, Share.of(tally.by_repeat(name, among=among)), filtered)

    verdicts = [name for name in result.intervals if name != "impossible"]
    return GameComparison(
        name=result.name,
        rules=result.rules,
        content=tally.program.content,
        shots=result.shots,
        kept=result.kept,
        checks=result.checks,
        computed=result.computed,
        exact_is_sampled=result.ideal_is_sampled,
        ideal_shots=result.ideal_shots,
        impossible=row("impossible", "shots", 0.0),
        verdicts={name: row(name, "kept", result.ideal_chance(name)) for name in verdicts},
        distances=_distances(result, exact, predicted.tally if predicted else None, rng),
        fit_to_exact=_fit(_tests_of_exact(result, exact, tally, rng, draws)),
        fit_to_prediction=_fit(
            _tests_of_prediction(result, exact, tally, predicted.tally, rng, draws) if predicted else {}
        ),
        along_moves=_along_moves(seen, predicted),
        qubits=qubits,
        warnings=list(result.warnings),
    )


def _texts(boards: Counter[bytes] | None) -> dict[str, int]:
    return {board.decode(): count for board, count in (boards or {}).items()}


def _chances(exact: Exact) -> dict[str, float]:
    return {board: chance.numerator / chance.denominator for board, chance in (exact.boards or {}).items()}


def _distances(
    result: GameResult, exact: Exact, predicted: Tally | None, rng: np.random.Generator
) -> dict[str, Distance]:
    if result.computed or not exact.boards:
        return {}
    tables = result.boards or {}, result.filtered.boards or {}, _texts(predicted.boards if predicted else None)
    chances, observed, filtered, expected = aligned(_chances(exact), *tables)
    if expected.sum() > result.kept:  # a distance depends on the number of shots, so take as many as were observed
        expected = rng.multivariate_hypergeometric(expected.astype(np.int64), result.kept).astype(float)
    samples = {"observed": observed, "filtered": filtered, "predicted": expected}
    return {
        n: statistics.distance(counts, chances, rng, draws=_FLOOR_DRAWS)
        for n, counts in samples.items()
        if counts.any()
    }


def _fit(tests: Mapping[str, float]) -> Fit | None:
    return Fit(statistics.sidak(list(tests.values())), min(tests, key=tests.__getitem__)) if tests else None


def _tests_of_exact(
    result: GameResult, exact: Exact, tally: Tally, rng: np.random.Generator, draws: int
) -> dict[str, float]:
    if result.impossible:
        return {"impossible shots": 0.0}
    tests = {}
    if exact.boards and result.boards and len(exact.boards) > 1:
        tests["boards"] = statistics.fit_to_chances(result.boards, _chances(exact), rng, draws=draws)
    elif result.ideal_shots and result.ideal and result.kept:
        sample = {name: int(chance * result.ideal_shots) for name, chance in result.ideal.items()}
        tests["verdicts"] = statistics.fit_to_sample(result.verdicts, sample, rng, draws=draws)
    # Tied readings give the same count over again, and should not be paid for as further tests.
    if bits := {
        (min(b.ones, b.shots - b.ones) if b.ideal == 0.5 else b.ones, b.shots, b.ideal)
        for b in raw_bits(tally)
        if b.is_random
    }:
        tests["lean"] = statistics.sidak(statistics.binomial_tests(*zip(*sorted(bits), strict=True)).tolist())
    return tests


def _tests_of_prediction(
    result: GameResult, exact: Exact, tally: Tally, predicted: Tally, rng: np.random.Generator, draws: int
) -> dict[str, float]:
    tests = {}
    if result.checks:
        counts = result.impossible, result.shots, predicted.total("impossible"), predicted.total("shots")
        tests["impossible shots"] = float(statistics.fisher_exact(*counts))
    if result.kept and predicted.total("kept"):
        tables: tuple[Mapping[str, int], Mapping[str, int]]
        if exact.boards and result.boards and predicted.boards:
            name, tables = "boards", (result.boards, _texts(predicted.boards))
        else:
            verdicts = rules_named(result.rules).verdicts
            name, tables = "verdicts", (result.verdicts, {v: count for v in verdicts if (count := predicted.total(v))})
        if len(tables[0].keys() | tables[1].keys()) > 1:
            tests[name] = statistics.fit_to_sample(*tables, rng, draws=draws)
    expected = {(bit.part, bit.bit): (bit.ones, bit.shots) for bit in raw_bits(predicted)}
    if pairs := [(b.ones, b.shots, *expected[b.part, b.bit]) for b in raw_bits(tally) if b.is_random]:
        tests["lean"] = statistics.sidak(statistics.fisher_exact(*zip(*pairs, strict=True)).tolist())
    return tests


def _along_moves(seen: Evidence, predicted: Evidence | None) -> list[MoveError]:
    moves = sorted(seen.syndromes.first_failed_at)

    def curve(evidence: Evidence) -> list[float]:
        counts = accumulate(evidence.syndromes.first_failed_at[move] for move in moves)
        return [count / evidence.tally.total("shots") for count in counts]

    expected = curve(predicted) if predicted else [None] * len(moves)
    return [MoveError(*point) for point in zip(moves, curve(seen), expected, strict=True)]

"""One game, three ways: exact, as the calibration predicts, and as observed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from qhw._util.intervals import Chance, pooled_chance
from qhw.analysis import statistics
from qhw.analysis.bias import raw_bits
from qhw.analysis.reconcile import Evidence, Tally
from qhw.analysis.statistics import Distance, Vector, aligned
from qhw.analysis.summary import GameSummary
from qhw.games import rules_named
from qhw.games.compiled import Exact
from qhw.program.bits import Bits
from qhw.program.coherence import needs_coherence

_FLOOR_DRAWS = 20
_MOST_BOARDS = 8


@dataclass(frozen=True)
class ComparedShare:
    """The share of one verdict, or of impossible shots: in theory, by the calibration, and as seen."""

    exact: float | None  # None where the ideal is unknown
    predicted: float | None
    observed: Chance | None
    filtered: Chance | None = None
    mitigated: Chance | None = None


@dataclass(frozen=True)
class Fit:
    """`worst` names the test with the least p-value: "impossible", "boards", "verdicts" or "bias"."""

    p_value: float
    worst: str
    rejected: bool = False


@dataclass(frozen=True)
class MoveError:
    """The share of shots that have failed a check by the end of a move."""

    move: int
    observed: float
    predicted: float | None


@dataclass(frozen=True)
class GameComparison:
    """One game's shots, set against its exact answer and the calibration's prediction."""

    name: str
    rules: str
    content: str
    shots: int
    kept: int
    checks: int
    computed: bool  # nothing was measured, so nothing is observed
    exact_is_sampled: bool
    ideal_shots: int | None  # the size of that sample
    impossible: ComparedShare
    verdicts: dict[str, ComparedShare]
    distances: dict[str, Distance]  # of "observed", "filtered" and "predicted" boards, where they can be listed
    fit_to_exact: Fit | None  # None where there is nothing to test
    fit_to_prediction: Fit | None
    along_moves: list[MoveError]
    qubits: list[int]
    tests_coherence: bool  # whether a device without coherence would give other shots
    boards: dict[str, ComparedShare] = field(default_factory=dict)  # the likeliest, in a game that has no verdicts


def compare_game(
    summary: GameSummary,
    exact: Exact,
    seen: Evidence,
    predicted: Evidence | None,
    *,
    qubits: list[int],
    rng: np.random.Generator,
    draws: int,
) -> GameComparison:
    """Compare what was `seen` with the exact answer and the prediction. A simulated test takes `draws` samples."""
    tally = seen.tally

    def row(name: str, among: str, ideal: float | None) -> ComparedShare:
        if summary.computed:
            return ComparedShare(ideal, None, None)
        expected = pooled_chance(predicted.tally.by_repeat(name, among=among)) if predicted else None
        filtered = pooled_chance(tally.by_repeat(f"filtered {name}", among="filtered")) if among == "kept" else None
        return ComparedShare(
            exact=ideal,
            predicted=expected.value if expected else None,
            observed=pooled_chance(tally.by_repeat(name, among=among)),
            filtered=filtered,
            mitigated=summary.mitigation.verdicts.get(name) if summary.mitigation else None,
        )

    has_sides = bool(rules_named(summary.program.game.rules).sides)
    verdicts = [name for name in summary.intervals if name != "impossible" and has_sides]
    return GameComparison(
        name=summary.program.game.name,
        rules=summary.program.game.rules,
        content=tally.program.content,
        shots=summary.shots,
        kept=summary.kept,
        checks=summary.checks,
        computed=summary.computed,
        exact_is_sampled=summary.ideal_is_sampled,
        ideal_shots=summary.ideal.shots,
        impossible=row("impossible", "shots", 0.0),
        verdicts={name: row(name, "kept", summary.ideal.chance(name)) for name in verdicts},
        distances=_distances(summary, exact, predicted.tally if predicted else None, rng),
        fit_to_exact=_fit(_tests_of_exact(summary, exact, tally, rng, draws)),
        fit_to_prediction=_fit(
            _tests_of_prediction(summary, exact, tally, predicted.tally, rng, draws) if predicted else {}
        ),
        along_moves=_along_moves(seen, predicted) if has_sides else [],
        qubits=qubits,
        tests_coherence=any(map(needs_coherence, summary.program.parts)),
        boards={} if has_sides else _likeliest_boards(summary, exact, predicted.tally if predicted else None),
    )


def _likeliest_boards(summary: GameSummary, exact: Exact, predicted: Tally | None) -> dict[str, ComparedShare]:
    """Those with the most shots, or the highest exact chance. Their intervals allow for shot noise only."""
    chances, counts, filtered = _chances(exact), summary.boards or {}, summary.filtered_boards or {}
    expected = _texts(predicted.boards if predicted else None)
    weights = Counter(chances) | Counter({board: count / summary.kept for board, count in counts.items()})

    def share(board: str, among: Mapping[str, int]) -> Chance | None:
        return pooled_chance([(among.get(board, 0), sum(among.values()))]) if among and not summary.computed else None

    return {
        board: ComparedShare(
            exact=chances.get(board, 0.0) if chances else None,
            predicted=expected.get(board, 0) / sum(expected.values()) if expected else None,
            observed=share(board, counts),
            filtered=share(board, filtered),
        )
        for board in sorted(dict(weights.most_common(_MOST_BOARDS)), key=lambda board: -counts.get(board, 0))
    }


def _texts(boards: Counter[bytes] | None) -> dict[str, int]:
    return {board.decode(): count for board, count in (boards or {}).items()}


def _chances(exact: Exact) -> dict[str, float]:
    return {board: float(chance) for board, chance in (exact.boards or {}).items()}


def _distances(
    summary: GameSummary, exact: Exact, predicted: Tally | None, rng: np.random.Generator
) -> dict[str, Distance]:
    if summary.computed or not exact.boards:
        return {}
    tables = summary.boards or {}, summary.filtered_boards or {}, _texts(predicted.boards if predicted else None)
    mended = summary.mitigation.boards if summary.mitigation else None
    chances, observed, filtered, expected, mitigated = aligned(_chances(exact), *tables, mended or {})
    if expected.sum() > summary.kept:
        expected = _thinned(expected, chances > 0, summary.kept, rng)
    samples = {"observed": observed, "filtered": filtered, "predicted": expected, "mitigated": mitigated * summary.kept}
    return {
        n: statistics.distance(counts, chances, rng, draws=_FLOOR_DRAWS)
        for n, counts in samples.items()
        if counts.any()
    }


def _thinned(counts: Vector, possible: Bits, shots: int, rng: np.random.Generator) -> Vector:
    """A distance depends on the number of shots, so take as many as were observed. The impossible share is kept."""
    scaled = counts * (shots / counts.sum())
    if total := scaled[possible].sum():
        sample = rng.multivariate_hypergeometric(counts[possible].astype(np.int64), max(round(total), 1))
        scaled[possible] = sample * (total / sample.sum())
    return np.asarray(scaled)


def _fit(tests: Mapping[str, float]) -> Fit | None:
    return Fit(statistics.sidak(list(tests.values())), min(tests, key=tests.__getitem__)) if tests else None


def _tests_of_exact(
    summary: GameSummary, exact: Exact, tally: Tally, rng: np.random.Generator, draws: int
) -> dict[str, float]:
    if summary.impossible:
        return {"impossible": 0.0}
    tests = {}
    if exact.boards and summary.boards and len(exact.boards) > 1:
        tests["boards"] = statistics.fit_to_chances(summary.boards, _chances(exact), rng, draws=draws)
    elif summary.ideal.shots and summary.ideal.verdicts and summary.kept:
        sample = {name: int(chance * summary.ideal.shots) for name, chance in summary.ideal.verdicts.items()}
        tests["verdicts"] = statistics.fit_to_sample(summary.verdicts, sample, rng, draws=draws)
    # Measurements that always agree, or always differ, give one count twice. The set makes that a single test.
    bits = set()
    for bit in raw_bits(tally):
        if bit.is_random:
            count = min(bit.ones, bit.shots - bit.ones) if bit.ideal == 0.5 else bit.ones
            bits.add((count, bit.shots, bit.ideal))
    if bits:
        tests["bias"] = statistics.sidak(statistics.binomial_tests(*zip(*sorted(bits), strict=True)).tolist())
    return tests


def _tests_of_prediction(
    summary: GameSummary, exact: Exact, tally: Tally, predicted: Tally, rng: np.random.Generator, draws: int
) -> dict[str, float]:
    tests = {}
    if summary.checks:
        counts = summary.impossible, summary.shots, predicted.total("impossible"), predicted.total("shots")
        tests["impossible"] = float(statistics.fisher_exact(*counts))
    if summary.kept and predicted.total("kept"):
        tables: tuple[Mapping[str, int], Mapping[str, int]]
        if exact.boards and summary.boards and predicted.boards:
            name, tables = "boards", (summary.boards, _texts(predicted.boards))
        else:
            verdicts = rules_named(summary.program.game.rules).verdicts
            name, tables = "verdicts", (summary.verdicts, {v: count for v in verdicts if (count := predicted.total(v))})
        if len(tables[0].keys() | tables[1].keys()) > 1:
            tests[name] = statistics.fit_to_sample(*tables, rng, draws=draws)
    expected = {(bit.part, bit.bit): (bit.ones, bit.shots) for bit in raw_bits(predicted)}
    if pairs := [(b.ones, b.shots, *expected[b.part, b.bit]) for b in raw_bits(tally) if b.is_random]:
        tests["bias"] = statistics.sidak(statistics.fisher_exact(*zip(*pairs, strict=True)).tolist())
    return tests


def _along_moves(seen: Evidence, predicted: Evidence | None) -> list[MoveError]:
    moves = sorted(seen.syndromes.first_failed_at)

    def curve(evidence: Evidence) -> list[float]:
        counts = accumulate(evidence.syndromes.first_failed_at[move] for move in moves)
        return [count / evidence.tally.total("shots") for count in counts]

    expected = curve(predicted) if predicted else [None] * len(moves)
    return [MoveError(*point) for point in zip(moves, curve(seen), expected, strict=True)]

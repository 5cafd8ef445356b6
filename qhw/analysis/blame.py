"""Which qubits and moves err more than the calibration says.

Say that a qubit has an extra readout error d, and that a parity check fails at the rate f. Then -log(1 - 2f) grows by
-log(1 - 2d) for each measurement of that qubit that the check covers. So each check gives one linear equation in the
qubits' errors, and they are solved together, over the whole batch, by non-negative least squares.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import gcd, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from qhw.analysis.bias import WORRYING_BIAS, WORRYING_EXCESS, raw_bits
from qhw.analysis.reconcile import Evidence
from qhw.games import rules_named
from qhw.planning.plan import Slot
from qhw.program.corrections import correct_word

CLOSING_READOUT = "closing readout"
_CLOSING_KIND = "closing"
_SURE_SIGMAS = 5.0
_WORTH_AVOIDING = 0.01
_MOST_MOVES = 20


class Equation(NamedTuple):
    """How far one check's -log(1 - 2f) lies above its prediction."""

    measurements: dict[int, int]  # for each qubit, how many of its measurements would flip the check
    excess: float
    variance: float


class GameBias(NamedTuple):
    """A qubit's random measurements in one game: how far the share of 1 lies above ideal."""

    qubit: int
    shots: int
    observed: float
    predicted: float
    predicted_shots: int  # 0 without a prediction


@dataclass(frozen=True)
class MoveBlame:
    """The share of shots that fail a check which this move completes."""

    game: str
    move: int
    text: str
    observed: float
    predicted: float
    excess: float
    shots: int


class Clues(NamedTuple):
    """What one game contributes to the blame."""

    equations: list[Equation]
    biases: list[GameBias]
    moves: list[MoveBlame]
    kinds: list[str]  # of each of those moves
    measured_qubits: set[int]


@dataclass(frozen=True)
class Suspect:
    """Several `qubits` are ones that the checks cannot tell apart. `excess` is the extra readout error."""

    qubits: list[int]
    excess: float
    sigma: float
    significant: bool


@dataclass(frozen=True)
class QubitBias:
    """How far a qubit's share of 1 lies above ideal, over all the games."""

    qubit: int
    observed: float
    predicted: float
    sigma: float
    significant: bool

    @property
    def excess(self) -> float:
        """How much further the qubit is biased, in its own direction, than the calibration predicts."""
        return self.observed - self.predicted if self.observed > 0 else self.predicted - self.observed

    @property
    def looks_stuck(self) -> bool:
        return self.significant and abs(self.observed) > WORRYING_BIAS and self.excess > WORRYING_EXCESS


@dataclass(frozen=True)
class Blame:
    """Qubits and moves, the most suspect first. `unchecked_qubits` are measured, but covered by no check."""

    suspects: list[Suspect]
    avoid_qubits: list[int]
    unchecked_qubits: list[int]
    moves: list[MoveBlame]
    kinds_of_move: list[MoveBlame]
    biases: list[QubitBias]


def gather_clues(slots: Sequence[Slot], seen: Evidence, predicted: Evidence | None) -> Clues:
    """Set one game's failed checks and biases against its prediction, qubit by qubit and move by move."""
    qubit_of, program = _qubits_of_bits(slots), seen.tally.program
    moves = []
    for move, failures in seen.syndromes.failed_at.items() if rules_named(program.game.rules).sides else ():
        observed = failures / seen.tally.total("shots")
        expected = predicted.syndromes.failed_at[move] / predicted.tally.total("shots") if predicted else 0.0
        text = (*program.game.moves, CLOSING_READOUT)[move - 1]
        moves.append(
            MoveBlame(program.game.name, move, text, observed, expected, observed - expected, seen.tally.total("shots"))
        )
    equations = list(_equations(qubit_of, seen, predicted)) if predicted else []
    kind_of = (*rules_named(program.game.rules).move_kinds(program.game), _CLOSING_KIND)
    kinds = [kind_of[move.move - 1] for move in moves]
    return Clues(equations, _game_biases(qubit_of, seen, predicted), moves, kinds, set(qubit_of.values()))


def assign_blame(games: Sequence[Clues], *, physical: bool) -> Blame:
    """Pool the games' clues. Qubits to avoid are named only if they are `physical` ones."""
    equations = [equation for clues in games for equation in clues.equations]
    suspects, biases = _suspects(equations), _pool_biases([bias for clues in games for bias in clues.biases])
    avoid = {qubit for s in suspects if s.significant and s.excess >= _WORTH_AVOIDING for qubit in s.qubits}
    avoid |= {
        bias.qubit for bias in biases if bias.significant and min(abs(bias.observed), bias.excess) > 5 * _WORTH_AVOIDING
    }
    unchecked = {q for clues in games for q in clues.measured_qubits} - {
        q for each in equations for q in each.measurements
    }
    moves = [move for clues in games for move in clues.moves]
    return Blame(
        suspects=suspects,
        avoid_qubits=sorted(avoid) if physical else [],
        unchecked_qubits=sorted(unchecked) if physical else [],
        moves=sorted(moves, key=lambda move: -move.excess)[:_MOST_MOVES],
        kinds_of_move=_by_kind(games),
        biases=biases,
    )


def errors_by_qubit(games: Iterable[tuple[Sequence[Slot], Evidence]]) -> list[Suspect]:
    """Lay all the failed checks on the qubits, with no calibration. So `excess` includes the errors of gates."""
    equations = []
    for slots, seen in games:
        own = list(_equations(_qubits_of_bits(slots), seen, None))
        # One qubit's errors fail all its checks in the same shots, and `_suspects` allows for only four of those.
        most = max(Counter(qubit for each in own for qubit in each.measurements).values(), default=0)
        equations += [each._replace(variance=each.variance * max(most / 4, 1)) for each in own]
    return _suspects(equations, jointly=True)


def _qubits_of_bits(slots: Sequence[Slot]) -> dict[tuple[int, int], int]:
    return {(slot.part, op.bit): op.qubits[0] for slot in slots for op in slot.ops if op.bit is not None}


def _equations(qubit_of: dict[tuple[int, int], int], seen: Evidence, predicted: Evidence | None) -> Iterator[Equation]:
    def rate(evidence: Evidence | None, key: tuple[int, int]) -> tuple[float, float]:
        if not evidence:
            return 0.0, 0.0
        shots = evidence.tally.part_shots[key[0]]
        share = min((evidence.syndromes.failures[key] + 0.5) / (shots + 1), 0.49)
        return share, share * (1 - share) / shots

    parts = seen.tally.program.parts
    flipped: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for (part, bit), qubit in qubit_of.items():
        flipped[part].append((qubit, correct_word(1 << bit, parts[part].corrections)))
    for key in seen.syndromes.failures:
        measurements = Counter(qubit for qubit, word in flipped[key[0]] if (word & key[1]).bit_count() % 2)
        (observed, variance), (expected, its_variance) = rate(seen, key), rate(predicted, key)
        excess = log((1 - 2 * expected) / (1 - 2 * observed))
        # The variance is propagated by the slope between the two rates, not by the derivative. That is so steep
        # near one half that the worst qubits would seem the least certain.
        slope = excess / (observed - expected) if abs(observed - expected) > 1e-9 else 2 / (1 - 2 * expected)
        yield Equation(measurements, excess, slope**2 * (variance + its_variance))


def _suspects(equations: Sequence[Equation], *, jointly: bool = False) -> list[Suspect]:
    """`jointly` widens each error by what the other qubits that err could take over, as is needed where most do."""
    columns: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row, equation in enumerate(equations):
        for qubit, count in equation.measurements.items():
            columns[qubit].append((row, count))
    # A qubit that each check covers twice looks just like one that is covered once and errs twice as often.
    by_pattern: dict[tuple[tuple[int, int], ...], list[int]] = defaultdict(list)
    for qubit, column in sorted(columns.items()):
        divisor = gcd(*(count for _, count in column))
        by_pattern[tuple((row, count // divisor) for row, count in column)].append(qubit)
    alike = {min(tuple(columns[qubit]) for qubit in qubits): qubits for qubits in by_pattern.values()}
    if not alike:
        return []
    scale = np.array([1 / sqrt(equation.variance) for equation in equations])
    rows, places, counts = [], [], []
    for place, pattern in enumerate(alike):
        for row, count in pattern:
            rows.append(row)
            places.append(place)
            counts.append(count)
    design = sparse.csr_array((counts * scale[rows], (rows, places)), shape=(len(equations), len(alike)))
    gram, moments = (design.T @ design).toarray(), design.T @ (scale * [equation.excess for equation in equations])
    root = np.linalg.cholesky(gram + 1e-7 * np.diag(gram.diagonal()))  # the normal equations keep the problem small
    depths = optimize.nnls(root.T, np.linalg.solve(root, moments), maxiter=100 * len(alike))[0]
    # Checks that share measurements fail together, so the errors are widened, by up to a factor of two.
    sigmas = np.minimum(2, np.sqrt([len(column) for column in alike])) / np.sqrt(gram.diagonal())
    if jointly and (erring := np.flatnonzero(depths)).size:
        among = (root @ root.T)[np.ix_(erring, erring)]
        sigmas[erring] *= np.sqrt(np.linalg.inv(among).diagonal() * among.diagonal())
    excesses, errors = -np.expm1(-depths) / 2, sigmas * special.exprel(-depths) / 2
    suspects = [
        Suspect(qubits, excess, error, excess > _SURE_SIGMAS * error)
        for qubits, excess, error in zip(alike.values(), excesses.tolist(), errors.tolist(), strict=True)
    ]
    significant = sorted((each for each in suspects if each.significant), key=lambda each: -each.excess)
    others = sorted((each for each in suspects if not each.significant), key=lambda each: -each.excess / each.sigma)
    return significant + others


def _game_biases(qubit_of: dict[tuple[int, int], int], seen: Evidence, predicted: Evidence | None) -> list[GameBias]:
    expected = {(b.part, b.bit): b.bias for b in raw_bits(predicted.tally)} if predicted else {}
    measurements: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
    for bit in raw_bits(seen.tally):
        if bit.is_random:
            key = bit.part, bit.bit
            measurements[bit.part, qubit_of[key]].append((bit.bias, expected.get(key, 0.0)))
    found = []
    for (part, qubit), biases in measurements.items():
        observed, foreseen = np.mean(biases, axis=0).tolist()
        predicted_shots = predicted.tally.part_shots[part] if predicted else 0
        found.append(GameBias(qubit, seen.tally.part_shots[part], observed, foreseen, predicted_shots))
    return found


def _pool_biases(measurements: Sequence[GameBias]) -> list[QubitBias]:
    by_qubit: dict[int, list[GameBias]] = defaultdict(list)
    for each in measurements:
        by_qubit[each.qubit].append(each)
    biases = []
    for qubit, games in by_qubit.items():
        shots, pairs = [game.shots for game in games], [(game.observed, game.predicted) for game in games]
        observed, predicted = np.average(pairs, axis=0, weights=shots).tolist()
        sigma = 0.5 / sqrt(sum(shots))  # at most, since a qubit's measurements in a shot may be correlated
        # The prediction is a sample too, and the smaller one where a run is very long or slow to simulate.
        its_variance = sum((0.5 * g.shots / sum(shots)) ** 2 / g.predicted_shots for g in games if g.predicted_shots)
        significant = abs(observed - predicted) > _SURE_SIGMAS * sqrt(sigma**2 + its_variance)
        biases.append(QubitBias(qubit, observed, predicted, sigma, significant))
    return sorted(biases, key=lambda bias: -abs(bias.observed - bias.predicted) / bias.sigma)


def _by_kind(games: Sequence[Clues]) -> list[MoveBlame]:
    kinds: dict[str, list[MoveBlame]] = defaultdict(list)
    for clues in games:
        for kind, move in zip(clues.kinds, clues.moves, strict=True):
            kinds[kind].append(move)
    pooled = []
    for kind, alike in kinds.items():
        shots = [move.shots for move in alike]
        observed, predicted = np.average(
            [(move.observed, move.predicted) for move in alike], axis=0, weights=shots
        ).tolist()
        pooled.append(MoveBlame("", 0, kind, observed, predicted, observed - predicted, sum(shots)))
    return sorted(pooled, key=lambda move: -move.excess)

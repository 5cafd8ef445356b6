"""Judging and solving a tic-tac-toe part, from its stored key alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.games.compiled import TOO_MANY_BOARDS, Exact, ExactChance, Judgement, exact_chances, whole_shots
from qhw.games.grid.board_key import PLAYING, UNKNOWN, BoardKey, Checkpoint
from qhw.games.grid.walk import Stop, TooManyStates, walk
from qhw.program.affine import Affine
from qhw.program.bits import Bits, from_words, matches
from qhw.program.parts import Part
from qhw.program.support import AffineSupport
from qhw.program.tables import TableSupport


def judge(part: Part, bits: Bits, marks: str) -> Judgement:
    """Follow each shot through the checkpoints of its path, until its game ends."""
    key, bits = BoardKey.of(part.key), whole_shots(part, bits)
    boards = np.zeros(len(bits), dtype=f"S{key.size * (key.size + 1) - 1}")
    verdicts = np.full(len(bits), PLAYING)
    reached = np.zeros(len(bits), dtype=np.bool_)
    for path in key.paths:
        # Guards can make hundreds of paths, so each one looks only at its own shots.
        rows = np.flatnonzero(matches(bits, path.when))
        if not len(rows):
            continue
        own = bits if len(rows) == len(bits) else np.asfortranarray(bits[rows])
        playing = np.ones(len(rows), dtype=np.bool_)
        earlier: set[int] = set()
        for checkpoint in path.checkpoints:
            verdict = _verdicts(own, key, checkpoint, earlier)
            stopped = playing if checkpoint is path.checkpoints[-1] else playing & (verdict != PLAYING)
            ended = rows[stopped]
            boards[ended] = _boards(own, key, checkpoint, marks)[stopped]
            verdicts[ended] = verdict[stopped]
            reached[ended] = checkpoint.move >= key.last_record
            playing, earlier = playing & ~stopped, set(checkpoint.bits)
    return Judgement(boards, verdicts, reached)


def exact(parts: Sequence[Part], names: Sequence[str], marks: str) -> Exact:
    # Whole numbers are added up first, because adding fractions is slow.
    boards: dict[Fraction, Counter[str]] = defaultdict(Counter)
    verdicts: dict[Fraction, Counter[str]] = defaultdict(Counter)
    try:
        for part in parts:
            key = BoardKey.of(part.key)
            for stop in _stops(part, key):
                words = from_words((word for word, _, _ in stop.branches), width=part.width)
                texts = _boards(words, key, stop.checkpoint, marks).astype(str).tolist()
                by_board, by_verdict = boards[stop.unit], verdicts[stop.unit]
                for text, (_, verdict, chance) in zip(texts, stop.branches, strict=True):
                    by_board[text] += chance
                    by_verdict[names[verdict]] += chance
    except TooManyStates:
        return Exact(None, None, TOO_MANY_BOARDS)
    listed = _normalise(boards)
    if len(listed) > limits.EXACT_BOARDS:
        return Exact(None, _normalise(verdicts), TOO_MANY_BOARDS)
    return Exact(listed, _normalise(verdicts))


@lru_cache(maxsize=4096)
def readout_odds(readout: Affine, key: BoardKey) -> dict[int, Fraction] | None:
    """Return each verdict's chance, if bit i of the space is square i. Return None if it has too many boards."""
    if 2 ** len(readout.directions) > limits.EXACT_BOARDS:
        return None
    bits = from_words(readout.words(), width=readout.width)
    counts = np.bincount(_verdicts(bits, key, Checkpoint(0, tuple(range(readout.width))), set())).tolist()
    return {verdict: Fraction(count, len(bits)) for verdict, count in enumerate(counts) if count}


def table_odds(readout: TableSupport, key: BoardKey) -> dict[int, ExactChance] | None:
    """The same for a state that is not Clifford."""
    if not (listed := readout.outcomes(most=limits.EXACT_BOARDS)):
        return None
    bits, chances = listed
    totals = np.bincount(_verdicts(bits, key, Checkpoint(0, tuple(range(readout.width))), set()), chances).tolist()
    return {verdict: chance for verdict, chance in enumerate(exact_chances(totals)) if chance}


def _boards(bits: Bits, key: BoardKey, checkpoint: Checkpoint, marks: str) -> NDArray[np.bytes_]:
    """The board that each shot shows at a checkpoint, as text."""
    text = np.full((len(bits), key.size * (key.size + 1) - 1), ord("/"), dtype=np.uint8)
    first, second = np.frombuffer(marks.encode(), dtype=np.uint8)
    for square, bit in enumerate(checkpoint.bits):
        column = square + square // key.size
        text[:, column] = ord(".") if bit == UNKNOWN else np.where(bits[:, bit], second, first)
    return text.view(f"S{text.shape[1]}").ravel()


def _verdicts(bits: Bits, key: BoardKey, checkpoint: Checkpoint, earlier: set[int]) -> NDArray[np.intp]:
    """Judge the board that each shot shows at a checkpoint."""
    first, second = np.zeros((2, len(bits)), dtype=np.intp)
    for line in key.line_bits(checkpoint, earlier=earlier):
        marks = bits.T[line]
        first += ~marks.any(axis=0)
        second += marks.all(axis=0)
    full = UNKNOWN not in checkpoint.bits
    table = [[key.verdict(a, b, full=full) for b in range(second.max() + 1)] for a in range(first.max() + 1)]
    return np.array(table)[first, second]


def _stops(part: Part, key: BoardKey) -> Iterator[Stop]:
    """Yield where the branches that agree with the record end, with `unit` as a probability of the whole game."""
    assert isinstance(part.support, AffineSupport)
    for path in key.paths:
        for case in part.support.cases:
            if space := case.space.given((*part.recorded, *part.branch, *path.when)):
                coins = len(case.when) + len(case.space.directions) - len(space.directions)
                for stop in walk(space, key, path.checkpoints, most=limits.EXACT_BOARDS):
                    if stop.checkpoint.move >= key.last_record and stop.branches:
                        yield stop._replace(unit=stop.unit / 2**coins)


def _normalise(counts_by_unit: Mapping[Fraction, Counter[str]]) -> dict[str, Fraction]:
    """Add up counts that are in different units, and scale them to probabilities that sum to 1."""
    smallest = min(counts_by_unit)
    merged: Counter[str] = Counter()
    for unit, counts in counts_by_unit.items():
        scale = int(unit / smallest)
        merged.update({name: count * scale for name, count in counts.items()})
    total = merged.total()
    chances = {count: Fraction(count, total) for count in set(merged.values())}
    return {name: chances[count] for name, count in sorted(merged.items())}

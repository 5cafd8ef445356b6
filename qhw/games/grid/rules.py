"""Judging, solving and drawing a tic-tac-toe part, from its stored key alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import lcm

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.games.grid.board_key import PLAYING, UNKNOWN, BoardKey, Checkpoint, lines
from qhw.games.grid.walk import Stop, TooManyStates, walk
from qhw.games.pictures import Cell, Picture, in_rows
from qhw.games.rules import TOO_MANY_BOARDS, Exact, Judgement, Rules
from qhw.program.bits import Bits, from_words, matches
from qhw.program.parts import Part
from qhw.program.support import AffineSupport


class GridRules(Rules):
    """What both tic-tac-toe games share.

    A subclass lists its `verdicts` in this order: the side that is bit 0, the side that is bit 1, a draw, unfinished.
    """

    qubit_noun = "square"

    @property
    def marks(self) -> str:
        """The letters of the two sides on a board, such as "WB"."""
        return (self.verdicts[0][0] + self.verdicts[1][0]).upper()

    def judge(self, part: Part, bits: Bits) -> Judgement:
        key = BoardKey.of(part.key)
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
                boards[ended] = self._boards(own, key, checkpoint)[stopped]
                verdicts[ended] = verdict[stopped]
                reached[ended] = checkpoint.move >= key.last_record
                playing, earlier = playing & ~stopped, set(checkpoint.bits)
        return Judgement(boards, verdicts, reached)

    def outcome(self, part: Part, shot: int) -> tuple[str, str]:
        """The board and the verdict of one shot."""
        boards, verdicts, _ = self.judge(part, from_words([shot], width=part.width))
        return boards[0].decode(), self.verdicts[verdicts[0]]

    def exact(self, parts: Sequence[Part]) -> Exact:
        # Whole numbers are added up first, because adding fractions is slow.
        boards: dict[Fraction, Counter[str]] = defaultdict(Counter)
        verdicts: dict[Fraction, Counter[str]] = defaultdict(Counter)
        try:
            for part in parts:
                key = BoardKey.of(part.key)
                for stop in _stops(part, key):
                    words = from_words((word for word, _, _ in stop.branches), width=part.width)
                    texts = self._boards(words, key, stop.checkpoint).astype(str).tolist()
                    by_board, by_verdict = boards[stop.unit], verdicts[stop.unit]
                    for text, (_, verdict, chance) in zip(texts, stop.branches, strict=True):
                        by_board[text] += chance
                        by_verdict[self.verdicts[verdict]] += chance
        except TooManyStates:
            return Exact(None, None, TOO_MANY_BOARDS)
        listed = _normalise(boards)
        if len(listed) > limits.EXACT_BOARDS:
            return Exact(None, _normalise(verdicts), TOO_MANY_BOARDS)
        return Exact(listed, _normalise(verdicts))

    def expected_squares(self, boards: Mapping[str, Fraction]) -> dict[str, Fraction]:
        unit = lcm(*{chance.denominator for chance in boards.values()})
        weights = [chance.numerator * unit // chance.denominator for chance in boards.values()]
        return {
            side: Fraction(sum(weight * board.count(mark) for board, weight in zip(boards, weights, strict=True)), unit)
            for side, mark in zip(self.verdicts, self.marks, strict=False)
        }

    def judged_bits(self, part: Part) -> set[int]:
        paths = BoardKey.of(part.key).paths
        shown = {bit for path in paths for checkpoint in path.checkpoints for bit in checkpoint.bits}
        return shown - {UNKNOWN} | {bit for path in paths for bit, _ in path.when}

    def picture(self, part: Part, board: str) -> Picture:
        marks = board.replace("/", "")
        judged = not (part.key["by_count"] and "." in marks)
        whole = (line for line in lines(part.key["size"], part.key["line"]) if len({marks[s] for s in line}) == 1)
        winning = {square for line in whole for square in line if judged and marks[square] != "."}
        cells = [
            Cell(mark, None if mark == "." else self.marks.index(mark), square in winning)
            for square, mark in enumerate(marks)
        ]
        return Picture(in_rows(cells, part.key["size"]))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture:
        marks = np.array([board.replace("/", "") for board in shares]).view("U1").reshape(len(shares), -1)
        weights = np.fromiter(shares.values(), dtype=float)
        first, known = weights @ (marks == self.marks[0]), weights @ (marks != ".")
        cells = [Cell("", share=float(a / b)) if b else Cell(".") for a, b in zip(first, known, strict=True)]
        return Picture(in_rows(cells, part.key["size"]), f"How often each square is {self.marks[0]}, when it is known")

    def _boards(self, bits: Bits, key: BoardKey, checkpoint: Checkpoint) -> NDArray[np.bytes_]:
        """The board that each shot shows at a checkpoint, as text."""
        text = np.full((len(bits), key.size * (key.size + 1) - 1), ord("/"), dtype=np.uint8)
        first, second = np.frombuffer(self.marks.encode(), dtype=np.uint8)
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

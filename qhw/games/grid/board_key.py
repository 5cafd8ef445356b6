"""The stored key of a tic-tac-toe part: which bit shows on which square, and when the board is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from qhw.program.ops import Fixed

UNKNOWN = -1
FIRST, SECOND, DRAW, PLAYING = range(4)
"""Verdicts, by their place in the rules' `verdicts`."""


class Checkpoint(NamedTuple):
    """The board after a move: for each square the bit that it shows, or UNKNOWN.

    The closing readout counts as one more move.
    """

    move: int
    bits: tuple[int, ...]


class Path(NamedTuple):
    """The boards that a shot passes through if its bits match `when`.

    Only the boards that could end the game are listed, and the last one.
    """

    when: Fixed
    checkpoints: tuple[Checkpoint, ...]


@cache
def lines(size: int, length: int) -> tuple[tuple[int, ...], ...]:
    """List every run of `length` squares along a row, a column or a diagonal."""
    return tuple(
        tuple((row + down * step) * size + column + across * step for step in range(length))
        for row in range(size)
        for column in range(size)
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
        if row + down * (length - 1) < size and 0 <= column + across * (length - 1) < size
    )


@dataclass(frozen=True)
class BoardKey:
    """What turns a shot into a board. The names of the fields are stored as JSON: do not rename them."""

    size: int
    line: int
    by_count: bool  # only a full board is judged, and more lines win; otherwise the first line ends the game
    last_record: int  # the move that a shot's game must still be playing at, to be kept
    paths: tuple[Path, ...]

    def key(self) -> dict[str, Any]:
        """Return the form that is kept in `Part.key`."""
        return dict(vars(self))

    @classmethod
    def of(cls, key: dict[str, Any]) -> "BoardKey":
        """Rebuild the key from `Part.key`, in which JSON may have turned tuples into lists."""
        paths = tuple(
            Path(tuple(map(tuple, when)), tuple(Checkpoint(move, tuple(bits)) for move, bits in checkpoints))
            for when, checkpoints in key["paths"]
        )
        return cls(key["size"], key["line"], key["by_count"], key["last_record"], paths)

    def line_bits(self, checkpoint: Checkpoint, *, earlier: set[int]) -> list[list[int]]:
        """List the lines that could decide the game at a checkpoint, each as its bits.

        A line made only of `earlier` bits is left out, because it would have ended the game already.
        """
        if self.by_count and UNKNOWN in checkpoint.bits:
            return []
        covered = ([checkpoint.bits[square] for square in line] for line in lines(self.size, self.line))
        return [bits for bits in covered if UNKNOWN not in bits and not earlier.issuperset(bits)]

    def verdict(self, first_lines: int, second_lines: int, *, full: bool) -> int:
        """Judge a board from the number of lines that each side has completed."""
        if not (first_lines or second_lines):
            return DRAW if full else PLAYING
        if first_lines == second_lines or (first_lines and second_lines and not self.by_count):
            return DRAW
        return FIRST if first_lines > second_lines else SECOND


def winning_squares(marks: Sequence[int | None], size: int, line: int, *, by_count: bool) -> set[int]:
    """Return the squares of the completed lines, on a board that is ready to be judged."""
    if by_count and None in marks:
        return set()
    whole = (run for run in lines(size, line) if {marks[square] for square in run} in ({0}, {1}))
    return {square for run in whole for square in run}

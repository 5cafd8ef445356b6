"""What the positions of both tic-tac-toe games share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from qhw._util.text import counted, one_of
from qhw.games.grid.board_key import PLAYING, BoardKey, lines
from qhw.games.grid.notation import GridMove, Notation
from qhw.games.pictures import Cell, in_rows
from qhw.games.position import Entry, Illegal, Position
from qhw.program.ops import Op


@dataclass(frozen=True, eq=False)
class GridPosition(Position):
    """Square i is qubit i. Sides and marks are bits, in the order of the notation's `sides`."""

    notation: Notation
    key: BoardKey
    first: int  # the side that opens
    marks: tuple[int | None, ...]  # what each square has been read as
    played: tuple[GridMove, ...] = ()  # the moves that have used a turn
    is_open: bool = False  # some outcome is not known, and the marks only stand in for it

    takes_open_outcomes = True

    @abstractmethod
    def parse(self, entry: str) -> GridMove:
        """Parse the next move. Raises Illegal if it is misspelt."""

    @abstractmethod
    def objection(self, move: GridMove) -> str | None:
        """Say why a move is illegal, or return None if it is legal."""

    @abstractmethod
    def ops(self, move: GridMove) -> Sequence[Op]:
        """Return a legal move's gates and measurements. Its outcome goes into bit 0."""

    @abstractmethod
    def play(self, move: GridMove) -> Self:
        """Return the position after a legal move."""

    @property
    def side(self) -> int:
        return (self.first + len(self.played)) % 2

    @property
    def must_be_read(self) -> bool:
        """Whether the moves are over, and only a readout of the remaining squares can give the verdict."""
        return False

    @property
    def shows_chances(self) -> bool:
        """Whether a square can have other chances than none, even and certain."""
        return False

    def to_move(self) -> str:
        return self.notation.sides[self.side]

    def verdict(self) -> str | None:
        verdict = _judge(self.key, self.marks)
        return None if verdict == PLAYING else (*self.notation.sides, "draw")[verdict]

    def whole_lines(self) -> list[list[tuple[int, ...]]]:
        """List each side's completed lines, once the game is over."""
        runs = lines(self.key.size, self.key.line) if self.verdict() and not self.is_open else ()
        return [[run for run in runs if {self.marks[square] for square in run} == {side}] for side in (0, 1)]

    def why_over(self) -> str:
        whole = dict(zip((side.capitalize() for side in self.notation.sides), self.whole_lines(), strict=True))
        most, least = sorted(whole, key=lambda side: -len(whole[side]))
        if self.key.by_count:
            cause = "Every square has been read."
            if self.must_be_read:
                cause = f"The limit of {len(self.played)} moves was reached, so every square was read."
            if not whole[most]:
                return f"{cause} Neither side has a line."
            return f"{cause} {most} has {counted(len(whole[most]), 'line')}, and {least} has {len(whole[least])}."
        if not whole[most]:
            return "The board is full, and neither side has a line."
        if whole[least]:
            return "One move completed lines for both sides."
        named = one_of(("-".join(map(self.notation.label, run)) for run in whole[most]), "and")
        return f"{most} has {counted(len(whole[most]), 'line')}: {named}."

    def why_illegal(self, move: str) -> str | None:
        return self.objection(self.parse(move))

    def is_undecided(self) -> bool:
        return self.is_open

    def qubits(self) -> list[str]:
        return [self.notation.label(square) for square in range(len(self.marks))]

    def cells(self, seat: str | None) -> list[Sequence[Cell]]:
        letters = {bit: side[0].upper() for bit, side in enumerate(self.notation.sides)}
        named = zip(self.marks, self.qubits(), strict=True)
        return in_rows([Cell("." if m is None else letters[m], m, name=name) for m, name in named], self.key.size)

    def clicks(self, move: str) -> tuple[str, Sequence[str]]:
        verb, *squares = move.split()
        return verb, squares

    def read(self, entry: str, *, qubits: int) -> Entry:
        move = self.parse(entry)
        if reason := self.objection(move):
            raise Illegal(reason)
        outcome = None if move.is_open else () if move.outcome is None else (move.outcome,)
        guarded = "a live move takes no guard, for the earlier outcomes are known" if move.guard else ""
        return Entry(self.notation.text(move._replace(outcome=None)), outcome, self.ops(move), guarded)

    def write(self, move: str, outcome: tuple[int, ...]) -> str:
        return f"{move} = {self.notation.sides[outcome[0]]}" if outcome and self.parse(move).measures else move

    def after(self, move: str, outcome: tuple[int, ...] | None) -> Self:
        parsed = self.parse(move)
        return self.play(parsed._replace(outcome=outcome[0]) if outcome and parsed.measures else parsed)


@lru_cache(maxsize=2**14)  # the games of a match pass through the same boards again and again
def _judge(key: BoardKey, marks: tuple[int | None, ...]) -> int:
    if key.by_count and None in marks:
        return PLAYING
    runs = [{marks[square] for square in run} for run in lines(key.size, key.line)]
    return key.verdict(runs.count({0}), runs.count({1}), full=None not in marks)

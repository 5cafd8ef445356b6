"""A position: the moves of a game, written once. Compiling, judging and live play all go through it."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from qhw._util.text import counted, nearest, quoted
from qhw.games.pictures import Cell, named_cells
from qhw.program.ops import Op, bit_count

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_MOST_CHANGES_TOLD = 2


class Illegal(Exception):
    """A history breaks the rules.

    The fault is at a `move`, counted from 1, or at a `key` of the game. `further` holds other faults that were found in
    the same pass. `advice` ends the reason with a fixed example, in whose place live play names a legal move.
    """

    def __init__(
        self, cause: str, *, advice: str = "", move: int = 0, key: str = "", further: Sequence[Illegal] = ()
    ) -> None:
        super().__init__(cause + advice)
        self.cause, self.advice, self.reason = cause, advice, cause + advice
        self.move, self.key, self.further = move, key, further

    def at(self, move: int, further: Sequence[Illegal] = ()) -> Illegal:
        """Return the same fault, placed at a move."""
        return Illegal(self.cause, advice=self.advice, move=move, further=further)


class Entry(NamedTuple):
    """One written move, read and found legal."""

    move: str  # in its usual spelling, without its outcome
    outcome: Any  # as `Position.after` takes it: None if it is open, and () if the move has none
    ops: Sequence[Op] = ()  # with bits counted from 0
    only_in_files: str = ""  # why a player may not enter it, though a file may hold it


class Position(ABC):
    """A game between two moves: all that the rules need to know, apart from the quantum state, which qhw keeps.

    A position never changes, so a frozen dataclass suits it. A move is a text, such as "measure 5". An outcome is a
    tuple of 0s and 1s, with one for each measurement of the move, in the order in which they were made.
    """

    @abstractmethod
    def to_move(self) -> str:
        """Name the side whose turn it is. This is asked only while the game goes on."""

    @abstractmethod
    def legal_moves(self) -> Sequence[str]:
        """List the moves that may be played, in lower case. This is asked only while the game goes on."""

    def why_illegal(self, move: str) -> str | None:
        """Say why a move that is not among the legal ones is refused, if there is more to say than that."""
        return None

    def qubits(self) -> Sequence[str]:
        """Name the qubits. By default there is one for each cell. This is asked only of the first position."""
        return [cell.name for row in named_cells(self.cells(None)) for cell in row]

    def prepare(self, circuit: QuantumCircuit) -> None:  # noqa: B027 - the qubits may well start in |0>
        """Add the gates that come before the first move. This is asked only of the first position."""

    def gates(self, move: str, circuit: QuantumCircuit) -> None:  # noqa: B027
        """Add a legal move's gates and measurements to an empty circuit, which has a bit for each qubit."""

    @abstractmethod
    def after(self, move: str, outcome: tuple[int, ...]) -> Self:
        """Return the position after a legal move. Noise can give any outcome, even one that theory rules out."""

    @abstractmethod
    def verdict(self) -> str | None:
        """Name the side that has won, or return "draw", or None while the game goes on."""

    @abstractmethod
    def cells(self, seat: str | None) -> Sequence[Sequence[str | Cell]]:
        """Return the board as the side `seat` sees it, or an onlooker for None: rows of short texts, from the top.

        Cells are named 1, 2, 3 and so on, unless a `Cell` gives another name.
        """

    def clicks(self, move: str) -> tuple[str, Sequence[str]]:
        """Return the button that makes a move in a browser, and the names of the cells to click after it.

        By default the words of the move that name cells are clicked, and the other words are the button.
        """
        names = {cell.name for row in named_cells(self.cells(None)) for cell in row}
        words = move.split()
        return " ".join(word for word in words if word not in names) or "move", [w for w in words if w in names]

    def remarks(self, seat: str | None) -> Sequence[str]:
        """Return any lines to show under the board, such as the score."""
        return ()

    def explain(self, move: str, outcome: tuple[int, ...]) -> str:
        """Say in a sentence what a move from this position did."""
        was, now = (
            [cell for row in named_cells(each.cells(None)) for cell in row]
            for each in (self, self.after(move, outcome))
        )
        shown = [f" Cell {cell.name} now shows {cell.text}." for cell in now if cell not in was and cell.text != "."]
        changes = "".join(shown) if len(shown) <= _MOST_CHANGES_TOLD else ""
        return f'{self.to_move().capitalize()} played "{self.write(move, outcome)}".{changes}'

    def why_over(self) -> str | None:
        """Say in a sentence why the game has its verdict. This is asked only once it has one."""
        return None

    # The rest is not public. It lets the games that come with qhw have notations of their own, and do without Qiskit.

    takes_open_outcomes: ClassVar[bool] = False
    """Whether `after` takes None for an outcome, and `is_undecided` then says that it is still open."""

    def is_undecided(self) -> bool:
        return False

    def why_not_clicks(self, button: str, cells: Sequence[str]) -> str:
        """Say why no legal move begins with these clicks. They are put into a legal move, to make a whole one."""
        move = " ".join([button, *cells])
        if like := next((each for each in self.legal_moves() if self.clicks(each)[0] == button), None):
            theirs = self.clicks(like)[1]
            spare = (name for name in (*theirs[len(cells) :], *theirs) if name not in cells)
            in_place_of = dict(zip(theirs, [*cells, *spare], strict=False))
            move = " ".join(in_place_of.get(word, word) for word in like.split())
        reason = None if move in self.legal_moves() else self.why_illegal(move)
        return reason or f"{quoted(' '.join([button, *cells]))} cannot be played now"

    def setup_ops(self) -> Sequence[Op]:
        from qhw.program.circuits import record_ops

        return record_ops(self.prepare, qubits=len(self.qubits()))

    def read(self, entry: str, *, qubits: int) -> Entry:
        """Parse a move that may have its outcome written after it, as in "measure 5 = 1". Raises Illegal."""
        from qhw.program.circuits import record_ops

        spoken, is_recorded, written = entry.casefold().partition("=")
        move, digits, legal = " ".join(spoken.split()), re.sub(r"[\s,]", "", written), self.legal_moves()
        if move not in legal:
            if reason := self.why_illegal(move):
                raise Illegal(reason)
            example = nearest(move, legal) or next(iter(legal), None)
            raise Illegal("that cannot be played now", advice=f'; one legal move is "{example}"' if example else "")
        ops = record_ops(partial(self.gates, move), qubits=qubits)
        width = bit_count(ops)
        if not is_recorded:
            return Entry(move, None if width else (), ops)
        if not width:
            raise Illegal("this move measures nothing, so it has no outcome to record")
        if not re.fullmatch(f"[01]{{{width}}}", digits):
            raise Illegal(f"its outcome is {counted(width, 'digit')}, each 0 or 1, and not {quoted(written.strip())}")
        return Entry(move, tuple(map(int, digits)), ops)

    def write(self, move: str, outcome: tuple[int, ...]) -> str:
        """Write a move with its outcome, as `read` takes it."""
        return f"{move} = {''.join(map(str, outcome))}" if outcome else move

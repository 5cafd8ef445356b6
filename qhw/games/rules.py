"""The interface of a rule set, which is all that the rest of qhw knows of a game."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.errors import InputError
from qhw.files.move_lists import MoveSyntax
from qhw.files.validation import KeyFaults
from qhw.games.pictures import Picture, Sheet
from qhw.program.bits import Bits
from qhw.program.parts import Game, Part

UNFINISHED = "unfinished"
TOO_MANY_BOARDS = f"there are more than {limits.EXACT_BOARDS:,} boards to list"


class Illegal(Exception):
    """A history breaks the rules.

    The fault is at a `move`, counted from 1, or at a `key` of the game. `further` holds other faults that were found in
    the same pass.
    """

    def __init__(self, reason: str, *, move: int = 0, key: str = "", further: Sequence[Illegal] = ()) -> None:
        super().__init__(reason)
        self.reason, self.move, self.key, self.further = reason, move, key, further


@contextmanager
def as_input_error(source: str = "") -> Iterator[None]:
    """Turn Illegal and KeyFaults into InputError, for a game that has no lines to point at."""
    place = f"{source}: " if source else ""
    try:
        yield
    except Illegal as fault:
        raise InputError(place + fault.reason) from None
    except KeyFaults as faults:
        raise InputError("\n".join(place + reason for reason in faults.reasons.values())) from None


class Options(NamedTuple):
    """The settings of a run that change how a game is compiled."""

    history: str = "steer"
    feed_forward: bool = False
    needs_circuit: bool = True  # if not, the parts are for exact chances only, and the rules may leave out their gates
    decides: bool = False  # the circuit need only decide the open outcomes of a live game, and may leave out the rest
    narrow: bool = False  # the usual circuit did not fit the device, so use as few qubits as the rules can


class Compiled(NamedTuple):
    """What a rule set makes of a history: one part for each circuit, and remarks for the user."""

    parts: tuple[Part, ...]
    content: Any  # plain JSON that is equal for games that mean the same
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Judgement(NamedTuple):
    """For each shot: its board, the index of its verdict in `Rules.verdicts`, and whether it `reached` the last
    recorded move before its game ended.
    """

    boards: NDArray[np.bytes_]
    verdicts: NDArray[np.intp]
    reached: Bits


@dataclass(frozen=True)
class Exact:
    """The probabilities on a noiseless device. What is too large to list is None, and `reason` says why."""

    boards: Mapping[str, Fraction] | None
    verdicts: Mapping[str, Fraction] | None
    reason: str | None = None


class Rules(ABC):
    """A rule set: it compiles histories into circuits, and turns shots back into boards and verdicts."""

    name: ClassVar[str]
    verdicts: ClassVar[tuple[str, ...]]
    syntax: ClassVar[MoveSyntax] = MoveSyntax()
    qubit_noun: ClassVar[str] = "qubit"  # what the players call one; a wire named "square 5" is then number 5
    board_key: ClassVar[str] = ""  # how to read a `picture`, if the colours of its sides do not say enough

    @property
    def sides(self) -> Sequence[str]:
        """The verdicts that mean a win for the side of that name. A `Cell.side` is a place in this list."""
        return [verdict for verdict in self.verdicts if verdict not in ("draw", UNFINISHED)]

    @abstractmethod
    def compile(self, game: Game, options: Options) -> Compiled:
        """Compile a history. Raises Illegal if it breaks the rules, and KeyFaults for a bad key."""

    @abstractmethod
    def move_kinds(self, game: Game) -> list[str]:
        """Return the kind of each written move of a legal game, in its usual spelling: "cnot" for `CX 1, 5`."""

    def legal_moves(self, game: Game) -> list[str]:
        """List the moves that may come next, in their usual spelling, with no outcome and no guard.

        A move is listed if it is legal in every branch that is still playing, so a game that is over has none. The
        list must not depend on anything that is hidden from the players. Raises as `compile` does.
        """
        raise Illegal(f"the rules {self.name} do not list their legal moves", key="rules")

    @abstractmethod
    def judge(self, part: Part, bits: Bits) -> Judgement:
        """Turn corrected and steered shots into boards. Every mark must come from a measured bit, never from theory."""

    @abstractmethod
    def exact(self, parts: Sequence[Part]) -> Exact:
        """Compute the ideal probability of each board and each verdict."""

    @abstractmethod
    def picture(self, part: Part, board: str) -> Picture:
        """Describe one board as cells to draw."""

    def in_order(self, chances: Mapping[str, Fraction]) -> dict[str, Fraction]:
        """Sort the probabilities of verdicts into the order of `verdicts`."""
        return {verdict: chances[verdict] for verdict in self.verdicts if verdict in chances}

    def expected_squares(self, boards: Mapping[str, Fraction]) -> dict[str, Fraction] | None:
        """The mean number of squares of each side on boards with these probabilities, if sides hold squares."""
        return None

    def judged_bits(self, part: Part) -> set[int]:
        """The bits that a board or a verdict may depend on."""
        return set(range(part.width))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture | None:
        """Summarise many boards, given with their shares of the shots, in one picture if the game has one."""
        return None

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        """Count the events that this game reports on, in one chunk of shots. The caller adds up the chunks."""
        return {}

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        """Lay out the totals from `count` as tables for the reader."""
        return []

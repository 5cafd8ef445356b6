"""All that the rest of qhw knows of a game."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.files.move_lists import MoveSyntax
from qhw.games.pictures import Picture, Sheet
from qhw.program.bits import Bits
from qhw.program.parts import Game, Part

if TYPE_CHECKING:
    from qhw.games.hosts import Host

UNFINISHED = "unfinished"
TOO_MANY_BOARDS = f"there are more than {limits.EXACT_BOARDS:,} boards to list"


class Illegal(Exception):
    """Why a history is refused, at a move's place in the list (from 1) or at a key."""

    def __init__(self, reason: str, *, move: int = 0, key: str = "", further: Sequence[Illegal] = ()) -> None:
        super().__init__(reason)
        self.reason, self.move, self.key, self.further = reason, move, key, further


class Options(NamedTuple):
    history: str = "steer"
    feed_forward: bool = False
    needs_circuit: bool = True  # if not, the parts are for exact chances only, and the rules may leave out their gates


class Compiled(NamedTuple):
    parts: tuple[Part, ...]
    content: Any  # plain JSON that is equal for games that mean the same
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Judgement(NamedTuple):
    """For each shot: its board, its verdict's place in `Rules.verdicts`, and whether it got to the last record."""

    boards: NDArray[np.bytes_]
    verdicts: NDArray[np.intp]
    reached: Bits


@dataclass(frozen=True)
class Exact:
    """Ideal chances. What cannot be listed is None, and `reason` says why."""

    boards: Mapping[str, Fraction] | None
    verdicts: Mapping[str, Fraction] | None
    reason: str | None = None


class Rules(ABC):
    name: ClassVar[str]
    verdicts: ClassVar[tuple[str, ...]]
    syntax: ClassVar[MoveSyntax] = MoveSyntax()

    @abstractmethod
    def compile(self, game: Game, options: Options) -> Compiled:
        """Raises Illegal, or KeyFaults for the game's keys."""

    @abstractmethod
    def move_kinds(self, game: Game) -> list[str]:
        """The kind of each written move of a legal game, in its usual spelling: "cnot" for `CX 1, 5`."""

    @abstractmethod
    def judge(self, part: Part, bits: Bits) -> Judgement:
        """Boards from corrected and steered readings, and from nothing else."""

    @abstractmethod
    def exact(self, parts: Sequence[Part]) -> Exact: ...

    @abstractmethod
    def picture(self, part: Part, board: str) -> Picture: ...

    @abstractmethod
    def host(self) -> Host:
        """What `qhw play` needs."""

    def in_order(self, chances: Mapping[str, Fraction]) -> dict[str, Fraction]:
        return {verdict: chances[verdict] for verdict in self.verdicts if verdict in chances}

    def judged_bits(self, part: Part) -> set[int]:
        """The bits that a board or a verdict may depend on."""
        return set(range(part.width))

    def overview(self, part: Part, shares: Mapping[str, float]) -> Picture | None:
        """All the boards in one picture."""
        return None

    def count(self, part: Part, bits: Bits) -> dict[str, int]:
        """Counts over all shots that matter to this game. Those of several chunks are added up."""
        return {}

    def sheets(self, part: Part, counts: Mapping[str, int]) -> list[Sheet]:
        """Those counts, as tables for the reader."""
        return []

"""A Q3T game's keys and moves, read and checked one by one."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from qhw import limits
from qhw._util.text import quoted
from qhw.files.validation import validate_keys
from qhw.games.grid.notation import GridKeys, Move, Notation
from qhw.games.rules import Illegal
from qhw.program.parts import Game

SIDES = ("white", "black")


def _side(value: object) -> object:
    word = str(value).casefold()
    return {"w": "white", "b": "black"}.get(word, word)


def _signs(value: object) -> str:
    return "".join(c for c in str(value).replace("\u2212", "-") if c not in " /,[]'")


class Q3TKeys(GridKeys):
    first: Annotated[Literal["white", "black"], BeforeValidator(_side)] = "white"
    hadamard: bool = False
    phases: Annotated[str, BeforeValidator(_signs)] | None = None
    size: int = Field(default=3, ge=2, le=limits.BOARD_SIZE)
    line: int | None = Field(default=None, ge=2)


@dataclass(frozen=True)
class History:
    """A game whose keys and moves are well formed. Whether each move is legal is found later, by `traces`."""

    keys: Q3TKeys
    notation: Notation
    line: int
    phases: str
    moves: tuple[Move, ...]
    final: dict[int, int]

    @property
    def squares(self) -> range:
        return range(self.keys.size**2)

    @property
    def played(self) -> list[Move]:
        """The moves that no guard skips, which are those that use a turn. Every outcome must be recorded."""
        return [move for move in self.moves if all(self.moves[n - 1].outcome == value for n, value in move.guard)]

    def opened(self) -> "History":
        """Return the same moves with every outcome open."""
        return replace(self, moves=tuple(move._replace(outcome=None) for move in self.moves), final={})

    def content(self) -> list[Any]:
        """Return what goes into the content hash. Stored runs are matched by it, so it must not change."""
        return [self.keys.size, self.line, self.phases, self.keys.finish, self.moves, sorted(self.final.items())]


def read_history(game: Game) -> History:
    """Parse a game's keys and moves. Raises Illegal, or KeyFaults for a bad key."""
    keys = validate_keys(Q3TKeys, game.settings, other_keys=("name",))
    line, phases = keys.line or min(keys.size, 5), keys.phases or "+" * keys.size**2
    if line > keys.size:
        raise Illegal(f"line: a run of {line} does not fit on a board of size {keys.size}", key="line")
    if len(phases) != keys.size**2 or set(phases) - set("+-"):
        raise Illegal(f"phases: {quoted(phases)} must be a + or a - for each of {keys.size**2} squares", key="phases")
    notation = Notation({"measure": 1, "cnot": 2, "h": 1}, SIDES, keys.size, keys.first_square)
    moves = notation.moves(game.moves)
    for move in moves:
        if move.verb == "h" and not keys.hadamard:
            raise Illegal('h is a move only in a game with the key "hadamard: true"', move=move.number)
        if move.guard and move.verb == "measure":
            raise Illegal("only a gate may carry a guard", move=move.number)
        for number, _ in move.guard:
            if not 0 < number < move.number:
                raise Illegal(f"the guard names move {number}, and may name only earlier moves", move=move.number)
            if moves[number - 1].verb != "measure":
                raise Illegal(f"the guard names move {number}, which is no measurement", move=move.number)
    return History(keys, notation, line, phases, tuple(moves), notation.board(keys.final))

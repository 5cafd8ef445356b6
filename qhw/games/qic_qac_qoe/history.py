"""A Qic Qac Qoe game's keys and moves, read and checked."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from qhw.files.validation import validate_keys
from qhw.games.grid.notation import GridKeys, Move, Notation
from qhw.games.rules import Illegal
from qhw.program.parts import Game

SIDES = ("o", "x")
MOVE_LIMIT = 20
VERBS = {"measure": 1, "h": 1, "zh": 1, "cnot": 2, "swap": 2, "teleport": 2}
"""Each move, with the number of squares that it takes."""


class QicQacQoeKeys(GridKeys):
    first: Annotated[Literal["x", "o"], BeforeValidator(lambda value: str(value).casefold())] = "x"


@dataclass(frozen=True)
class History:
    """A game whose keys and moves are valid. Its recorded outcomes are checked later, against its circuit."""

    keys: QicQacQoeKeys
    notation: Notation
    moves: tuple[Move, ...]
    final: dict[int, int]
    locked: dict[int, int]  # each locked square, and the move that locked it
    warnings: tuple[str, ...] = ()

    @property
    def is_over(self) -> bool:
        return len(self.locked) == 9 or len(self.moves) == MOVE_LIMIT

    @property
    def closes(self) -> bool:
        """Whether the circuit ends with a closing readout."""
        return self.keys.finish or self.is_over

    def opened(self) -> "History":
        """Return the same moves with every outcome open."""
        return replace(self, moves=tuple(move._replace(outcome=None) for move in self.moves), final={})

    def content(self) -> list[Any]:
        """Return what goes into the content hash. Stored runs are matched by it, so it must not change."""
        # A move's number is left out, because `zh` may have been written as two entries.
        moves = [(move.verb, move.squares, move.outcome, move.guard) for move in self.moves]
        return [self.closes, moves, sorted(self.final.items())]


def read_history(game: Game) -> History:
    """Parse and check a game. Raises Illegal, or KeyFaults for a bad key."""
    keys = validate_keys(QicQacQoeKeys, game.settings, other_keys=("name",))
    notation = Notation(VERBS | {"sigmaz": 1}, SIDES, 3, keys.first_square)
    written = notation.moves(game.moves)
    moves = _join_pairs(written)
    locked: dict[int, int] = {}
    for count, move in enumerate(moves):
        if count == MOVE_LIMIT or len(locked) == 9:
            cause = f"after {MOVE_LIMIT} moves" if count == MOVE_LIMIT else "once all nine squares are locked"
            raise Illegal(f"the game is over {cause}", move=move.number)
        if move.guard:
            raise Illegal("guards belong to the rules q3t", move=move.number)
        for square in move.squares:
            if square in locked:
                reason = f"square {notation.label(square)} has been locked since move {locked[square]}"
                raise Illegal(reason, move=move.number)
        if move.verb in ("measure", "teleport"):
            locked[move.squares[0]] = move.number
    history = History(keys, notation, tuple(moves), notation.board(keys.final), locked, _warnings(keys, written))
    if history.final and not history.closes:
        raise Illegal('final: it records the closing readout, which "finish: false" leaves out', key="final")
    return history


def _warnings(keys: QicQacQoeKeys, moves: list[Move]) -> tuple[str, ...]:
    is_original_log = any(move.verb == "sigmaz" for move in moves)
    names_square_nine = any(8 in move.squares for move in moves)  # which a count from 0 does not have
    if not is_original_log or names_square_nine or "first_square" in keys.model_fields_set:
        return ()
    return (
        "squares were counted from 1, but sigmaz marks the original game's logs, which count from 0; "
        'add "first_square: 0" if this is such a log, or "first_square: 1" if it is not',
    )


def _join_pairs(moves: list[Move]) -> list[Move]:
    """Join each `sigmaz` with the `hadamard` after it, which is how the original's logs write `zh`."""
    joined = []
    remaining = iter(moves)
    for move in remaining:
        if move.verb == "sigmaz":
            second = next(remaining, None)
            if second is None or second != move._replace(number=second.number, verb="h"):
                raise Illegal("sigmaz is half of a move: hadamard on the same square must follow it", move=move.number)
            move = move._replace(verb="zh")
        joined.append(move)
    return joined

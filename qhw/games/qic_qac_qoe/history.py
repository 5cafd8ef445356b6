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
_VERBS = {"measure": 1, "h": 1, "zh": 1, "cnot": 2, "swap": 2, "teleport": 2, "sigmaz": 1}


class QicQacQoeKeys(GridKeys):
    first: Annotated[Literal["x", "o"], BeforeValidator(lambda value: str(value).casefold())] = "x"


@dataclass(frozen=True)
class History:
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
        return self.keys.finish or self.is_over

    def opened(self) -> "History":
        return replace(self, moves=tuple(move._replace(outcome=None) for move in self.moves), final={})

    def content(self) -> list[Any]:
        return [self.closes, [move[1:] for move in self.moves], sorted(self.final.items())]


def read_history(game: Game) -> History:
    keys = validate_keys(QicQacQoeKeys, game.settings, other_keys=("name",))
    notation = Notation(_VERBS, SIDES, 3, keys.first_square)
    written = notation.moves(game.moves)
    moves = _with_pairs_joined(written)
    locked: dict[int, int] = {}
    for count, move in enumerate(moves):
        if count == MOVE_LIMIT or len(locked) == 9:
            cause = f"after {MOVE_LIMIT} moves" if count == MOVE_LIMIT else "once all nine squares are locked"
            raise Illegal(f"the game is over {cause}", move=move.number)
        if move.guard:
            raise Illegal("guards belong to the rules q3t", move=move.number)
        for square in (square for square in move.squares if square in locked):
            raise Illegal(
                f"square {notation.label(square)} has been locked since move {locked[square]}", move=move.number
            )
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


def _with_pairs_joined(moves: list[Move]) -> list[Move]:
    """The original's logs write `zh` as `sigmaz` and then `hadamard`."""
    joined = []
    remaining = iter(moves)
    for move in remaining:
        if move.verb == "sigmaz":
            second = next(remaining, None)
            if second is None or second[1:] != ("h", *move[2:]):
                raise Illegal("sigmaz is half of a move: hadamard on the same square must follow it", move=move.number)
            move = move._replace(verb="zh")
        joined.append(move)
    return joined

"""A position of Q3T, and its moves. A stabilizer tableau finds the squares to which a move gives a colour."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import Annotated, Literal

import stim
from pydantic import BeforeValidator, Field

from qhw import limits
from qhw._util.text import one_of, quoted
from qhw.games.grid.board_key import BoardKey
from qhw.games.grid.notation import GridKeys, GridMove, Notation
from qhw.games.grid.position import GridPosition
from qhw.games.position import Illegal
from qhw.program.ops import Op

SIDES = ("white", "black")
GATES = {"cnot": "cx", "h": "h"}


def _side(value: object) -> object:
    word = str(value).casefold()
    return {"w": "white", "b": "black"}.get(word, word)


def _signs(value: object) -> str:
    return "".join(c for c in str(value).replace("\u2212", "-") if c not in " /,[]'")


class Q3TKeys(GridKeys):
    first: Annotated[Literal["white", "black"], BeforeValidator(_side)] = Field(default="white", title="Who opens")
    hadamard: bool = Field(default=False, title="Allow Hadamards")
    phases: Annotated[str, BeforeValidator(_signs)] | None = Field(
        default=None, description="+++…, or random", examples=["random"]
    )
    size: int = Field(default=3, ge=2, le=limits.BOARD_SIZE, title="Board size")
    line: int | None = Field(default=None, ge=2, title="Line to win", description="size, up to 5")


@dataclass(frozen=True, eq=False, kw_only=True)
class Q3TPosition(GridPosition):
    """A square has a mark whenever its colour is definite, and is grey otherwise."""

    hadamard: bool
    phases: str
    tableau: stim.TableauSimulator = field(repr=False)
    changed_at: tuple[int, ...]  # the move at which each square last gained or lost its colour
    written: tuple[GridMove, ...] = ()  # the moves so far, with those that a guard skipped
    just_read: tuple[int, ...] = ()  # the squares to which the last move gave a colour, a measured one first

    @property
    def grey(self) -> list[int]:
        return [square for square, mark in enumerate(self.marks) if mark is None]

    def moves(self, *, quantum: bool = True) -> list[GridMove]:
        """List the legal measurements and CNOTs. A side that is not `quantum` only measures."""
        number, grey = len(self.written) + 1, self.grey
        coloured = [square for square, mark in enumerate(self.marks) if mark is not None and quantum]
        measurements = [GridMove(number, "measure", (square,)) for square in grey]
        return measurements + [GridMove(number, "cnot", pair) for pair in product(grey, coloured)]

    def legal_moves(self) -> list[str]:
        hadamards = [GridMove(0, "h", (square,)) for square in range(len(self.marks)) if self.hadamard]
        return [self.notation.text(move) for move in (*self.moves(), *hadamards)]

    def parse(self, entry: str) -> GridMove:
        move = self.notation.move(len(self.written) + 1, entry)
        self.validate(move, self.written)
        return move

    def validate(self, move: GridMove, earlier: tuple[GridMove, ...]) -> None:
        """Raise Illegal for a move that no board could allow."""
        if move.verb == "h" and not self.hadamard:
            raise Illegal('h is a move only in a game with the key "hadamard: true"', move=move.number)
        if move.guard and move.verb == "measure":
            raise Illegal("only a gate may carry a guard", move=move.number)
        for number, _ in move.guard:
            if not 0 < number < move.number:
                raise Illegal(f"the guard names move {number}, and may name only earlier moves", move=move.number)
            if earlier[number - 1].verb != "measure":
                raise Illegal(f"the guard names move {number}, which is no measurement", move=move.number)

    def skips(self, move: GridMove) -> bool:
        """Whether the move's guard fails. An open outcome stands in as 0."""
        return any((self.written[number - 1].outcome or 0) != value for number, value in move.guard)

    def objection(self, move: GridMove) -> str | None:
        def state(square: int) -> str:
            since = f"move {self.changed_at[square]}" if self.changed_at[square] else "the start"
            verb = "been grey" if self.marks[square] is None else "had a colour"
            return f"square {self.notation.label(square)} has {verb} since {since}"

        first, last = move.squares[0], move.squares[-1]
        if move.verb == "h" or self.skips(move):
            return None
        if self.marks[first] is not None:
            rule = "only a grey square can be measured" if move.verb == "measure" else "the control must be grey"
            return f"{rule}, but {state(first)}"
        if move.verb == "cnot" and self.marks[last] is None:
            return f"the target must have a colour, but {state(last)}"
        return None

    def why_not_clicks(self, button: str, cells: Sequence[str]) -> str:
        if button == "cnot" and len(self.grey) == len(self.marks):
            return "the target of a CNOT must have a colour, and every square is grey"
        return super().why_not_clicks(button, cells)

    def setup_ops(self) -> list[Op]:
        turned = (square for square, sign in enumerate(self.phases) if sign == "-")
        return [*(Op("h", (square,)) for square in range(len(self.marks))), *(Op("z", (square,)) for square in turned)]

    def ops(self, move: GridMove) -> list[Op]:
        """Every square that gains a colour is measured, so that no mark comes from theory."""
        gates = [Op(GATES[move.verb], move.squares)] if move.verb in GATES and not self.skips(move) else []
        return gates + [Op("measure", (square,), bit=bit) for bit, square in enumerate(self.play(move).just_read)]

    @lru_cache(maxsize=2048)  # noqa: B019 - a live move is tried and then made, and a match's games share their openings
    def play(self, move: GridMove) -> Q3TPosition:
        written = (*self.written, move)
        if move.guard and self.skips(move):
            return replace(self, written=written, just_read=())
        tableau, target = self.tableau.copy(), move.squares[-1]
        touched = [target]
        if move.verb == "measure":
            tableau.postselect_z(target, desired_value=bool(move.outcome))
            touched += [square for square in self.grey if square != target]
        else:
            getattr(tableau, GATES[move.verb])(*move.squares)
        marks, changed_at = list(self.marks), list(self.changed_at)
        for square in touched:
            marks[square] = {1: 0, -1: 1, 0: None}[tableau.peek_z(square)]
            if marks[square] != self.marks[square]:
                changed_at[square] = move.number
        return replace(
            self,
            tableau=tableau,
            marks=tuple(marks),
            changed_at=tuple(changed_at),
            played=(*self.played, move),
            written=written,
            just_read=tuple(square for square in touched if marks[square] is not None),
            is_open=self.is_open or move.is_open,
        )

    def explain(self, move: str, outcome: tuple[int, ...]) -> str:
        parsed, after = self.parse(move), self.after(move, outcome)
        if self.skips(parsed):
            return "The move was skipped, because its guard failed."
        first, last = self.notation.label(parsed.squares[0]), self.notation.label(parsed.squares[-1])
        gained = {self.notation.label(square): SIDES[after.marks[square] or 0] for square in after.just_read}
        if parsed.verb == "measure":
            sentence = f"Square {first} was measured, and fell {gained.pop(first)}"
            if gained:
                others = one_of((f"{square} as {colour}" for square, colour in gained.items()), "and")
                sentence += f"; through entanglement, that also fixed {others}"
            return f"{sentence}."
        mark = self.marks[parsed.squares[-1]]
        was = None if mark is None else SIDES[mark]
        if parsed.verb == "cnot":
            tie = "opposite to" if mark else "the same as"
            return f"Square {last} was {was}, and the CNOT made it grey again: it will come out {tie} square {first}."
        if gained:
            return (
                f"The Hadamard made the two halves of square {last} interfere, "
                f"which left it {gained[last]} for certain."
            )
        if was:
            return f"Square {last} was {was}, and the Hadamard made it grey again, with even odds."
        return f"Square {last} is entangled, so the Hadamard left it grey, and changed how it is tied to the others."


@lru_cache(maxsize=64)
def opening(keys: Q3TKeys) -> Q3TPosition:
    """Return the empty board. Raises Illegal if the keys do not fit together."""
    squares = keys.size**2
    line, phases = keys.line or min(keys.size, 5), keys.phases or "+" * squares
    if line > keys.size:
        raise Illegal(f"line: a run of {line} does not fit on a board of size {keys.size}", key="line")
    if len(phases) != squares or set(phases) - set("+-"):
        raise Illegal(f"phases: {quoted(phases)} must be a + or a - for each of {squares} squares", key="phases")
    start = Q3TPosition(
        Notation({"measure": 1, "cnot": 2, "h": 1}, SIDES, keys.size, keys.first_square),
        BoardKey(keys.size, line, by_count=False, last_record=0, paths=()),
        first=SIDES.index(keys.first),
        marks=(None,) * squares,
        hadamard=keys.hadamard,
        phases=phases,
        tableau=stim.TableauSimulator(seed=0),
        changed_at=(0,) * squares,
    )
    for op in start.setup_ops():
        getattr(start.tableau, op.gate)(*op.qubits)
    return start

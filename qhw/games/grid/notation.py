"""Parsing and writing the moves and boards of both tic-tac-toe games."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from qhw._util.text import counted, one_of, quoted
from qhw.games.grid.gate_words import UNITARY, parse_angles, spell_gate, split_gate
from qhw.games.labels import GameKeys
from qhw.games.position import Illegal
from qhw.games.words import choice, each_move, numbered, words

_ALIASES = {"cx": "cnot", "hadamard": "h"}
_MEASURING_VERBS = ("measure", "teleport")


def _board_text(value: object) -> object:
    return "/".join(map(_board_text, value)) if isinstance(value, list) else str(value)  # type: ignore[arg-type]


class GridKeys(GameKeys):
    """The keys that both tic-tac-toe games accept."""

    finish: bool = True
    first_square: int = Field(default=1, ge=0, le=1, title="First square")
    final: Annotated[str, BeforeValidator(_board_text)] | None = None


class GridMove(NamedTuple):
    """One parsed move. Its fields, in this order, go into the game's content hash."""

    number: int  # its place in the list, from 1
    verb: str  # a gate has its angles in it, as in "ry(pi/3)"
    squares: tuple[int, ...]  # from 0
    outcome: int | None = None
    guard: tuple[tuple[int, int], ...] = ()  # earlier moves, and the outcomes that they must have had

    @property
    def measures(self) -> bool:
        return self.verb in _MEASURING_VERBS

    @property
    def is_open(self) -> bool:
        """Whether the move measures, and leaves the outcome to each shot."""
        return self.measures and self.outcome is None


@dataclass(frozen=True)
class Notation:
    """The words and square numbers of one game."""

    verbs: Mapping[str, int] = field(hash=False)  # with the number of squares that each takes
    sides: tuple[str, str]  # the names of 0 and of 1
    size: int
    first_square: int
    gates: tuple[str, ...] | None = None  # that are moves too, under Qiskit's names; None if the rules never take any

    def label(self, square: int) -> str:
        return str(square + self.first_square)

    def side(self, word: str) -> int:
        """Parse an outcome, such as "white", "w" or "0", as a bit."""
        values = {spelling: v for v, name in enumerate(self.sides) for spelling in (name, name[0], str(v))}
        return values[choice(word, values, what="outcome")]

    def moves(self, texts: Sequence[str]) -> list[GridMove]:
        """Parse every move. Raises Illegal for those that are misspelt."""
        return each_move(texts, self.move)

    def move(self, number: int, text: str) -> GridMove:
        """Parse one move. Raises Illegal if it is misspelt."""
        return _parse_move(self, number, text)

    def text(self, move: GridMove) -> str:
        """Write a move in its usual spelling."""
        text = " ".join([move.verb, *map(self.label, move.squares)])
        if move.outcome is not None:
            text += f" = {self.sides[move.outcome]}"
        if move.guard:
            text += " if " + " and ".join(f"move {number} = {self.sides[value]}" for number, value in move.guard)
        return text

    def board(self, text: str | None) -> dict[int, int]:
        """Parse a `final` board into the squares that it records, each with its bit."""
        if text is None:
            return {}
        marks = re.sub(r"[\s/,]", "", text.casefold())
        try:
            if len(marks) != self.size**2:
                raise Illegal(f"{quoted(text)} has {counted(len(marks), 'square')}, and the board {self.size**2}")
            return {square: self.side(mark) for square, mark in enumerate(marks) if mark != "."}
        except Illegal as fault:
            raise Illegal(f"final: {fault.reason}", key="final") from None

    def _move(self, number: int, text: str) -> GridMove:
        verb, arity, tokens = self._verb(text)
        end = tokens.index("if") if "if" in tokens else len(tokens)
        arguments, outcome = tokens[:end], None
        if len(arguments) == arity + 2 and arguments[arity] == "=":
            if verb not in _MEASURING_VERBS:
                raise Illegal(f"{verb} reads nothing, so it has no outcome to record")
            outcome, arguments = self.side(arguments[-1]), arguments[:arity]
        elif len(arguments) == arity + 1 and verb in _MEASURING_VERBS and arguments[-1].isalpha():
            outcome, arguments = self.side(arguments[-1]), arguments[:arity]
        if len(arguments) != arity:
            if any(word in self.verbs or word in _ALIASES for word in arguments):
                raise Illegal('these are several moves; give each a line of its own, with "- " before it')
            example = self.text(GridMove(number, verb, (0, 4, 8, 2)[:arity], 0 if "=" in arguments else None))
            raise Illegal(f"{verb} takes {counted(arity, 'square')}", advice=f', as in "{example}"')
        squares = tuple(map(self._square, arguments))
        if len(set(squares)) < arity:
            raise Illegal(f"{verb} needs {'two ' if arity == 2 else ''}different squares")
        guard = self._guard(tokens[end + 1 :]) if "if" in tokens else ()
        return GridMove(number, verb, squares, outcome, guard)

    def _verb(self, text: str) -> tuple[str, int, list[str]]:
        """Parse the start of a move. Return its verb, how many squares that takes, and the words that follow."""
        name, angles, rest = split_gate(text)
        if self.gates is not None and name in UNITARY and _ALIASES.get(name, name) not in self.verbs:
            if name not in self.gates:
                allowed = f"allows only {one_of(self.gates, 'and')}" if self.gates else 'needs the key "gates: any"'
                raise Illegal(f"{name} is not a move here: beyond its usual moves, this game {allowed}")
            if not UNITARY[name].angles and not rest.strip():  # the brackets hold its squares, as in "cz(1, 2)"
                angles, rest = "", angles
            return spell_gate(name, parse_angles(name, angles)), UNITARY[name].qubits, words(rest)
        first, *tokens = words(text) or ["0"]
        if first.isdigit():
            raise Illegal("a move starts with a word; within [ ], put quotes round a move that holds a comma")
        if first in (self.gates or ()) and _ALIASES.get(first, first) not in self.verbs:  # written as "t1"
            return self._verb(" ".join([first, *tokens]))
        verb = choice(_ALIASES.get(first, first), [*self.verbs, *(self.gates or ())], what="move")
        return verb, self.verbs[verb], tokens

    def _square(self, word: str) -> int:
        if word == "0" and self.first_square:
            raise Illegal('there is no square 0: squares count from 1, unless the game has the key "first_square: 0"')
        return numbered(word, first=self.first_square, count=self.size**2, what="square")

    def _guard(self, tokens: list[str]) -> tuple[tuple[int, int], ...]:
        clauses = [re.fullmatch(r"move ([0-9]{1,9}) = (\S+)", part) for part in " ".join(tokens).split(" and ")]
        if not all(clauses):
            raise Illegal(f'a guard reads "if move 1 = {self.sides[0]} and move 3 = {self.sides[1]}"')
        return tuple(sorted({(int(clause[1]), self.side(clause[2])) for clause in clauses if clause}))


@lru_cache(maxsize=2**14)  # a live game is read again after every move, and the games of a batch share most moves
def _parse_move(notation: Notation, number: int, text: str) -> GridMove:
    return notation._move(number, text)

"""Reading the words of a move."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from qhw._util.text import quoted, suggestion
from qhw.games.rules import Illegal

Move = TypeVar("Move")
_MOST_FAULTS = 10


def each_move(texts: Sequence[str], read: Callable[[int, str], Move]) -> list[Move]:
    """Read each move, given its number. A fault of spelling does not depend on another, so all are named at once."""
    moves, faults = [], []
    for number, text in enumerate(texts, 1):
        try:
            moves.append(read(number, text))
        except Illegal as fault:
            faults.append(Illegal(fault.reason, move=number))
    if faults:
        raise Illegal(faults[0].reason, move=faults[0].move, further=faults[1:_MOST_FAULTS])
    return moves


def words(move: str) -> list[str]:
    """Words, numbers and signs, whatever the case, the spacing and the brackets between them."""
    return re.findall(r"[^\W\d_]+|[-+]?\d+(?:\.\d+)?|[^\s,()\[\]]", re.sub(r"==|:", "=", move.casefold()))


def choice(word: str, known: Iterable[str], *, what: str) -> str:
    if word not in (choices := list(known)):
        raise Illegal(f"unknown {what} {quoted(word)}; {suggestion(word, choices)}")
    return word


def numbered(word: str, *, first: int, count: int, what: str) -> int:
    """A square or a card, counted from 0."""
    if not re.fullmatch(r"[0-9]{1,9}", word) or not 0 <= int(word) - first < count:
        raise Illegal(f"there is no {what} {quoted(word)}: {what}s count from {first} to {first + count - 1}")
    return int(word) - first

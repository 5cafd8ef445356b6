"""Splitting a move into words, and checking them."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from qhw._util.text import quoted, suggestion
from qhw.games.position import Illegal

Move = TypeVar("Move")
_MOST_FAULTS = 10


def each_move(texts: Sequence[str], read: Callable[[int, str], Move]) -> list[Move]:
    """Parse every move with `read`, which takes the move's number and text.

    One misspelt move does not affect the next, so the Illegal that is raised lists several at once.
    """
    moves, faults = [], []
    for number, text in enumerate(texts, 1):
        try:
            moves.append(read(number, text))
        except Illegal as fault:
            faults.append(fault.at(number))
    if faults:
        raise faults[0].at(faults[0].move, faults[1:_MOST_FAULTS])
    return moves


def words(move: str) -> list[str]:
    """Split a move into words, numbers and signs, ignoring case, spacing and brackets."""
    return re.findall(r"[^\W\d_]+|[-+]?\d+(?:\.\d+)?|[^\s,()\[\]]", re.sub(r"==|:", "=", move.casefold()))


def choice(word: str, known: Iterable[str], *, what: str) -> str:
    """Return the word if it is known. Otherwise raise Illegal, with a suggestion."""
    if word not in (choices := list(known)):
        cause, advice = f"unknown {what} {quoted(word)}", f"; {suggestion(word, choices)}"
        raise Illegal(cause, advice=advice) if what == "move" else Illegal(cause + advice)
    return word


def numbered(word: str, *, first: int, count: int, what: str) -> int:
    """Parse the number of a square or a card, and return it counted from 0. Raises Illegal if it is out of range."""
    if not re.fullmatch(r"[0-9]{1,9}", word) or not 0 <= int(word) - first < count:
        raise Illegal(f"there is no {what} {quoted(word)}: {what}s count from {first} to {first + count - 1}")
    return int(word) - first

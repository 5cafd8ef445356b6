"""What a game shows, as plain data that both the terminal and the report can draw."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Cell(NamedTuple):
    """One square or card of a picture."""

    text: str
    side: int | None = None  # 0 or 1, for its colour
    marked: bool = False  # part of a winning line
    share: float | None = None  # a chance, printed with the text and used as its shade


class Picture(NamedTuple):
    """A grid of cells, listed from the top row down."""

    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()
    chequered: bool = False


class Sheet(NamedTuple):
    """A table whose rows all have the same keys. A float in it is a share, and is shown as a percentage."""

    name: str
    rows: list[dict[str, str | int | float]]
    remark: str = ""


def in_rows(items: Sequence[Item], length: int) -> list[Sequence[Item]]:
    """Cut a flat sequence into rows of the given length."""
    return [items[start : start + length] for start in range(0, len(items), length)]

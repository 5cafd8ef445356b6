"""What a game shows, as plain data that both the terminal and the report can draw."""

import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Cell(NamedTuple):
    """One square or card of a board. `name` is what a move calls it, and `marked` highlights it."""

    text: str
    side: int | None = None  # 0 or 1, for its colour
    marked: bool = False  # part of a winning line
    share: float | None = None  # a chance, printed with the text and used as its shade
    name: str = ""


class Picture(NamedTuple):
    """A grid of cells, listed from the top row down."""

    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()
    chequered: bool = False


class View(NamedTuple):
    """A live position, as a terminal or a notebook draws it."""

    picture: Picture
    lines: Sequence[str]
    side: str | None = None  # to move
    private: bool = False  # the other players should not see this move being typed


class Sheet(NamedTuple):
    """A table whose rows all have the same keys. A float in it is a share, and is shown as a percentage."""

    name: str
    rows: list[dict[str, str | int | float]]
    remark: str = ""


def in_rows(items: Sequence[Item], length: int) -> list[Sequence[Item]]:
    """Cut a flat sequence into rows of the given length."""
    return [items[start : start + length] for start in range(0, len(items), length)]


def named_cells(rows: Sequence[Sequence[str | Cell]]) -> list[list[Cell]]:
    """Make a `Cell` of each text, with "." for an empty one, and number those that have no name."""
    numbers = count(1)

    def named(cell: Cell, number: int) -> Cell:
        return cell._replace(text=cell.text.strip() or ".", name=cell.name or str(number))

    return [[named(cell if isinstance(cell, Cell) else Cell(str(cell)), next(numbers)) for cell in row] for row in rows]


def board_text(rows: Sequence[Sequence[str | Cell]]) -> str:
    """Write a board on one line, with "/" between its rows. Spaces part the cells if any has several characters."""
    texts = [[re.sub(r"[\s/]", "_", cell.text) for cell in row] for row in named_cells(rows)]
    gap = " " if any(len(text) > 1 for row in texts for text in row) else ""
    return "/".join(gap.join(row) for row in texts)


def split_board(board: str, *, columns: int) -> list[list[str]]:
    """The reverse of `board_text`."""
    return [row.split() if " " in board or columns == 1 else list(row) for row in board.split("/")]

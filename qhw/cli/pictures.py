"""Boards in the terminal."""

from collections.abc import Mapping

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from qhw.games import rules_named
from qhw.games.pictures import Cell, Picture
from qhw.program.parts import Program

_SIDE_STYLES = {None: "dim", 0: "bold cyan", 1: "bold magenta"}
_MOST_ROWS = 16


def draw_picture(picture: Picture) -> Text:
    """Draw a board as text. A winning line is in brackets as well as in colour, so that it shows in a pipe too."""
    texts = [[_cell_text(cell) for cell in row] for row in picture.rows]
    width = max((len(text) for row in texts for text in row), default=0)
    margin = max(map(len, picture.row_labels), default=0)
    lines = []
    for index, (row, row_texts) in enumerate(zip(picture.rows, texts, strict=True)):
        line = Text()
        if margin:
            line.append(picture.row_labels[index].rjust(margin) + " ", "dim")
        for cell, text in zip(row, row_texts, strict=True):
            padded = text.ljust(width) if cell.text else text.rjust(width)
            line.append(f"[{padded}]" if cell.marked else f" {padded} ", _cell_style(cell))
        lines.append(line)
    if picture.column_labels:
        lines.append(
            Text(" " * (margin + 1) + "".join(f" {label:<{width}} " for label in picture.column_labels), "dim")
        )
    return Text("\n", no_wrap=True).join(lines)


def board_pictures(program: Program, shares: Mapping[str, float], labels: Mapping[str, str]) -> list[RenderableType]:
    """The boards that `labels` names, side by side, and then all the boards in one picture."""
    rules, part = rules_named(program.game.rules), program.parts[0]
    pictures = {board: rules.picture(part, board) for board in labels}
    boards = [
        Group(draw_picture(p), Text(labels[board] + "\n"))
        for board, p in pictures.items()
        if 0 < len(p.rows) <= _MOST_ROWS
    ]
    items: list[RenderableType] = []
    if boards:
        items += ["", Text(_heading(len(labels), len(shares)), "bold"), Columns(boards, padding=(0, 3))]
    overview = rules.overview(part, shares) if len(shares) > 1 else None
    if overview:
        items += [Text(overview.caption, "bold"), draw_picture(overview), ""]
    return items


def how_many_fit(board: str) -> int:
    """How many boards like this one to draw side by side."""
    if len(board) < 20:
        return 6
    if len(board) < 80:
        return 4
    return 2


def _heading(shown: int, total: int) -> str:
    if total <= 1:
        return "The board"
    if shown == total:
        return "The boards"
    return f"The {shown} likeliest of {total:,} boards"


def _cell_style(cell: Cell) -> str:
    styles = []
    if cell.side is not None or cell.share is None:
        styles.append(_SIDE_STYLES[cell.side])
    if cell.marked:
        styles.append("reverse")
    return " ".join(styles)


def _cell_text(cell: Cell) -> str:
    if cell.share is None:
        return cell.text
    if 0 < cell.share < 0.005:
        share = "<1"
    elif 0.995 <= cell.share < 1:
        share = ">99"
    else:
        share = f"{100 * cell.share:.0f}"
    return f"{cell.text} {share}%".strip()

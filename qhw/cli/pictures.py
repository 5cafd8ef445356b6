"""Boards in the terminal."""

from rich.text import Text

from qhw._util.text import printable
from qhw.games.pictures import Cell, Picture

_SIDE_COLOURS = "cyan", "magenta", "green", "yellow"


def draw_picture(picture: Picture) -> Text:
    """Draw a board as text. A winning line is in brackets as well as in colour, so that it shows in a pipe too."""
    texts = [[printable(_cell_text(cell)) for cell in row] for row in picture.rows]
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


def _cell_style(cell: Cell) -> str:
    style = "dim" if cell.share is None else ""
    if cell.side is not None:
        style = f"bold {_SIDE_COLOURS[cell.side % len(_SIDE_COLOURS)]}"
    return f"{style} reverse" if cell.marked else style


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

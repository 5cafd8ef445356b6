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


def drawn(picture: Picture) -> Text:
    """A winning line is in brackets as well as in colour, so that it shows in a pipe too."""
    texts = [[_cell_text(cell) for cell in row] for row in picture.rows]
    width = max((len(text) for row in texts for text in row), default=0)
    margin = max(map(len, picture.row_labels), default=0)
    lines = []
    for index, (row, row_texts) in enumerate(zip(picture.rows, texts, strict=True)):
        line = Text()
        line.append(picture.row_labels[index].rjust(margin) + " " if margin else "", "dim")
        for cell, text in zip(row, row_texts, strict=True):
            style = (
                "" if cell.share is not None and cell.side is None else _SIDE_STYLES[cell.side]
            ) + " reverse" * cell.marked
            line.append(
                ("[{}]" if cell.marked else " {} ").format(text.ljust(width) if cell.text else text.rjust(width)),
                style.strip(),
            )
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
        Group(drawn(p), Text(labels[board] + "\n")) for board, p in pictures.items() if 0 < len(p.rows) <= _MOST_ROWS
    ]
    items: list[RenderableType] = []
    if boards:
        which = "The boards" if len(labels) == len(shares) else f"The {len(labels)} likeliest of {len(shares):,} boards"
        items += ["", Text(which if len(shares) > 1 else "The board", "bold"), Columns(boards, padding=(0, 3))]
    if len(shares) > 1 and (overview := rules.overview(part, shares)):
        items += [Text(overview.caption, "bold"), drawn(overview), ""]
    return items


def how_many_fit(board: str) -> int:
    return 6 if len(board) < 20 else 4 if len(board) < 80 else 2


def _cell_text(cell: Cell) -> str:
    if cell.share is None:
        return cell.text
    share = "<1" if 0 < cell.share < 0.005 else ">99" if 0.995 <= cell.share < 1 else f"{100 * cell.share:.0f}"
    return f"{cell.text} {share}%".strip()

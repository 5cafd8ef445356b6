"""Results in the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from qhw._util.text import printable
from qhw.cli.chip_view import draw_chip
from qhw.cli.pictures import draw_picture
from qhw.cli.terminal import complain, console, print_json, show, table
from qhw.report.results.judged import JudgedRun
from qhw.report.text.blocks import Block, Breakable, ChipMap, Gallery, Heading, Meter, Paragraph, ShownBoard, TextTable
from qhw.report.text.games import run_blocks, warning_lines

_STYLES = {"plain": "", "faint": "dim", "strong": "bold", "good": "bold green", "bad": "bold red", "caution": "yellow"}
_MOST_BOARD_ROWS = 16


def show_run(result: JudgedRun[Any], *, as_json: bool) -> None:
    """Print a run's results, a few games in full or a batch as one table, and then its warnings."""
    if as_json:
        print_json(result.to_json())
    else:
        show_blocks(run_blocks(result, for_more=f"For one game in full: qhw show {result.run} --game NAME"))
    show_warnings(result)


def show_warnings(result: JudgedRun[Any]) -> None:
    if warnings := warning_lines(result.games):
        complain("\n".join(map(printable, warnings)), style="yellow")


def show_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        match block:
            case Heading(name, detail):
                show(Text.assemble((printable(name), "bold underline"), printable(f"  {detail}".rstrip())))
            case Paragraph(text, tone):
                show(text, style=_STYLES[tone])
            case TextTable(title, _, rows, remarks):
                if title:
                    show(title, style="bold")
                if rows:
                    show(_table(block))
                show(*remarks, style="dim")
            case ChipMap(title):
                show(title, style="bold")
                show(draw_chip(block))
            case Gallery(title, boards, overview):
                if drawn := [_board(each) for each in boards if len(each.picture.rows) <= _MOST_BOARD_ROWS]:
                    show("", title, Columns(drawn, padding=(0, 3)), style="bold")
                if overview:
                    show(overview.caption, draw_picture(overview), "", style="bold")


def _table(each: TextTable) -> RenderableType:
    widths = [max(map(len, column)) for column in zip(each.headers, *each.rows, strict=True)]
    is_cramped = sum(widths) + 2 * (len(widths) - 1) > console().width

    def cell(text: str) -> str | Text:
        if isinstance(text, Meter):
            return Text(text, "cyan")
        return _lines(text.parts) if is_cramped and isinstance(text, Breakable) else text

    return table(each.headers, [list(map(cell, row)) for row in each.rows], left=each.left)


def _board(shown: ShownBoard) -> RenderableType:
    lines = (part for each in shown.all_captions for part in (each.parts if isinstance(each, Breakable) else [each]))
    return Group(draw_picture(shown.picture), _lines([*(f" {line}" for line in lines), ""]))


def _lines(lines: Sequence[str]) -> Text:
    return Text("\n".join(map(printable, lines)))

"""Results as compact HTML, for a notebook. However large a result is, this is about a screen long."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from qhw.games.pictures import Picture, View
from qhw.games.states import State
from qhw.report.draw.diagrams import board_drawing, probe_drawing
from qhw.report.page.rendering import render
from qhw.report.text.blocks import BLANK, Block, Gallery, Heading, Paragraph, ShownBoard, faint, plain

_MOST_ROWS = 10
_MOST_PARAGRAPHS = 20  # in a row
_MOST_BOARDS = 4


def notebook_html(blocks: Iterable[Block], *, beside: Picture | None = None, most_rows: int = _MOST_ROWS) -> str:
    """The blocks, with a picture `beside` them, and with long tables and long runs of paragraphs cut short."""
    shown: list[Block] = []
    for kind, alike in groupby((block for block in blocks if block != BLANK), key=type):
        run = list(alike)
        if kind is Paragraph and (more := run[_MOST_PARAGRAPHS:]):
            run[_MOST_PARAGRAPHS:] = faint([f"And {len(more):,} more."])
        shown += run
    kinds = [(type(block).__name__, block) for block in shown]
    return render(
        "notebook.html", blocks=kinds, beside=beside, most_rows=most_rows, draw=board_drawing, draw_chip=probe_drawing
    )


def position_html(view: View, state: State, *, title: str, moves: Sequence[str]) -> str:
    """A live game's board, with its last move, odds and state beside it."""
    last_move = [f"Move {len(moves)}: {moves[-1]}"] if moves else []
    blocks: list[Block] = [Heading(title, f"{view.side} to move" if view.side else "")]
    blocks += plain([*last_move, *view.lines])
    if not state.boards:
        blocks += faint(str(state).splitlines())
    elif len(state.boards) > 1:
        boards = [
            ShownBoard(each.board, each.picture, [f"weight {each.label}"]) for each in state.boards[:_MOST_BOARDS]
        ]
        is_cut = len(boards) < len(state.boards)
        blocks.append(Gallery(f"The heaviest {len(boards)} of {len(state.boards):,} boards" if is_cut else "", boards))
    return notebook_html(blocks, beside=view.picture)

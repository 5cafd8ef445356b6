"""A live game's position as a piece of HTML, for a notebook."""

from collections.abc import Sequence

from markupsafe import Markup

from qhw._util import markup
from qhw.games.hosts import View
from qhw.games.states import State
from qhw.report.draw.diagrams import board_drawing

_MOST_BOARDS = 4
_MOST_LINES = 20
_SIDE_BY_SIDE = Markup(
    '<div style="display:flex;flex-wrap:wrap;gap:1.5em"><div>{}</div><div style="flex:1 1 18em">{}</div></div>'
)


def position_html(view: View, state: State, *, title: str, moves: Sequence[str]) -> str:
    """The board, with its last move, odds and state beside it. The separate boards of chess go below."""
    lines = list(view.lines)
    if moves:
        lines.insert(0, f"Move {len(moves)}: {moves[-1]}")
    words = markup.paragraphs(lines, most=_MOST_LINES)
    if not state.boards:
        words += markup.paragraphs(str(state).splitlines(), faint=True, most=_MOST_LINES)
    parts = [_SIDE_BY_SIDE.format(board_drawing(view.picture, name="board", title="The board").svg(), words)]
    if len(state.boards) > 1:
        figures = (
            (board_drawing(each.picture, name="board", title=each.board).svg(), f"weight {each.label}")
            for each in state.boards[:_MOST_BOARDS]
        )
        parts.append(markup.gallery(figures))
    if len(state.boards) > _MOST_BOARDS:
        parts.append(markup.paragraphs([f"The heaviest {_MOST_BOARDS} of {len(state.boards):,} boards."], faint=True))
    return markup.card(title, f"{view.side} to move" if view.side else "", *parts)

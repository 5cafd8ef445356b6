"""A live game's position as a piece of HTML, for a notebook."""

from collections.abc import Sequence

from markupsafe import Markup

from qhw.games.hosts import View
from qhw.games.states import State
from qhw.report.diagrams import board_drawing

_MOST_BOARDS = 4
_ROW = Markup('<div style="display:flex;flex-wrap:wrap;gap:1.5em;align-items:flex-start">{}</div>')


def position_html(view: View, state: State, *, title: str, moves: Sequence[str]) -> str:
    """The board, with its turn, odds and state beside it. The separate boards of chess go below."""
    lines = list(view.lines)
    if moves:
        lines.insert(0, f"Move {len(moves)}: {moves[-1]}")
    text = Markup("<b>{}</b>").format(f"{title}: {view.side} to move" if view.side else title)
    text += Markup().join(Markup("<div>{}</div>").format(line) for line in lines)
    if not state.boards:
        text += Markup('<pre style="white-space:pre-wrap;margin:.6em 0 0">{}</pre>').format(str(state))
    board = board_drawing(view.picture, name="board", title="The board").svg()
    html = _ROW.format(Markup('<div>{}</div><div style="flex:1 1 20em">{}</div>').format(board, text))
    if len(state.boards) > 1:
        figures = [
            Markup("<div>{}<div>{}</div></div>").format(
                board_drawing(each.picture, name="board", title=each.board).svg(), each.label
            )
            for each in state.boards[:_MOST_BOARDS]
        ]
        if len(state.boards) > _MOST_BOARDS:
            figures.append(Markup("<div>and {:,} more</div>").format(len(state.boards) - _MOST_BOARDS))
        html += _ROW.format(Markup().join(figures))
    return str(html)

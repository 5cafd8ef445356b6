"""A live position in the terminal: its board, and what the prompt's commands say about it."""

import shutil
from collections import defaultdict
from collections.abc import Callable

from rich.columns import Columns
from rich.console import Group
from rich.text import Text

from qhw._util.text import counted
from qhw.cli.pictures import draw_picture
from qhw.cli.terminal import show
from qhw.games.labels import HIDDEN
from qhw.live.view import GameView, picture_of

_MOST_BOARDS_DRAWN = 6
_MOST_BOARDS_LISTED = 32
_MOST_MOVES_LISTED = 150  # of one kind
_MOST_DRAWN_OPS = 1_500


def show_board(view: GameView, *, aids: bool = True) -> None:
    drawn = picture_of(view, aids=aids)
    show("", draw_picture(drawn.picture), *drawn.lines)


def show_rules(view: GameView) -> None:
    for paragraph in view.rules_help():
        show(paragraph)


def show_moves(view: GameView) -> None:
    """List the legal moves, with a line for each kind."""
    by_kind = defaultdict(list)
    for move in view.legal_moves():
        verb, _, rest = move.partition(" ")
        by_kind[verb if rest or verb.isalpha() else "by squares"].append(move)
    for moves in by_kind.values():
        line = ", ".join(moves[:_MOST_MOVES_LISTED])
        if len(moves) > _MOST_MOVES_LISTED:
            line += f", and {len(moves) - _MOST_MOVES_LISTED:,} more"
        show(line)
    if not by_kind:
        show("No move is left.")


def show_why(view: GameView) -> None:
    show(view.why())


def show_state(view: GameView) -> None:
    state = view.state
    if not state.boards:
        show(*str(state).splitlines())
        return
    drawn, others = state.boards[:_MOST_BOARDS_DRAWN], state.boards[_MOST_BOARDS_DRAWN:]
    pictures = [Group(draw_picture(each.picture), Text(f"   weight {each.label}\n")) for each in drawn]
    show(Columns(pictures, padding=(0, 3)))
    show(*(f"{each.board}  {each.label}" for each in others[:_MOST_BOARDS_LISTED]))
    if unlisted := others[_MOST_BOARDS_LISTED:]:
        show(f"and {counted(len(unlisted), 'lighter board')}, of weight {sum(each.weight for each in unlisted)} in all")


def show_circuit(view: GameView) -> None:
    circuit = view.circuit
    if not circuit.num_qubits:
        is_secret = HIDDEN in view.keys.values()
        show("The circuit is hidden." if is_secret else "Nothing is uncertain yet, so the circuit has no qubits.")
    elif circuit.size() > _MOST_DRAWN_OPS:
        show(f"The circuit has {circuit.size():,} operations on {circuit.num_qubits} qubits, too many to draw.")
    else:
        drawing = circuit.draw("text", fold=shutil.get_terminal_size((120, 24)).columns - 1)
        show(Text(drawing.single_string(), no_wrap=True))
        if any(name.endswith("?") for name in circuit.count_ops()):
            show('A box with "?" stands for gates that are hidden.', style="dim")


def show_history(view: GameView) -> None:
    for number, move in enumerate(view.moves, 1):
        show(f"{number:>3}. {move}")
    if not view.moves:
        show("No move has been played yet.")
    show_undone(view)


def show_undone(view: GameView) -> None:
    if view.undone:
        show(f"Undone after it was seen: {'; '.join(view.undone)}", style="yellow")


QUESTIONS: dict[str, Callable[[GameView], None]] = {
    "rules": show_rules,
    "moves": show_moves,
    "why": show_why,
    "state": show_state,
    "circuit": show_circuit,
    "history": show_history,
}
"""The commands that only look at a position, in a live game or a replay."""

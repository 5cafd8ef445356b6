"""A position as the JSON that the page draws. It is built from a seat's view alone, so it holds nothing hidden."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from qhw.games.hosts import HIDDEN
from qhw.games.rules import Illegal
from qhw.live.view import GameView, ops_of
from qhw.program.ops import Op
from qhw.report.circuit_diagrams import circuit_drawing
from qhw.serve.boards import describe_cards, describe_chessboard, describe_grid

_MOST_BOARDS_WITH_CIRCUIT = 64  # with more, building the circuit would hold up every move


def describe_position(view: GameView) -> dict[str, Any]:
    """Describe a position for the page: its board, its legal moves as clicks, and what stands beside the board."""
    state = view.state
    if view.rules == "chess":
        board = describe_chessboard(view, state)
    elif view.rules == "epr":
        board = describe_cards(view)
    else:
        board = describe_grid(view, state)
    return {
        "rules": view.rules,
        "sides": list(view.sides),
        "to_move": view.to_move,
        "verdict": view.verdict,
        "board": board,
        "legal": [_describe_clicks(move, view.rules) for move in view.legal_moves()],
        "moves": list(view.moves),
        "undone": list(view.undone),
        "why": view.why(),
        "help": view.rules_help()[:-1],  # the last paragraph is on typing moves
        "has_secrets": HIDDEN in view.keys.values(),
        "odds": _describe_odds(view),
        "state": [] if state.boards else str(state).splitlines(),
        "circuit": _describe_circuit(view, boards=len(state.boards)),
    }


def _describe_clicks(move: str, rules: str) -> dict[str, Any]:
    """Split a legal move into its `verb`, which is a button, and the `squares` or cards to click, in order."""
    verb, *squares = move.split()
    if rules == "chess":
        squares = re.findall(r"[a-h][1-8]", move)
        if not squares:
            verb = move
        elif verb != "q":
            verb = "move"
    elif verb == "look":
        verb = squares.pop()
    return {"move": move, "verb": verb, "squares": squares}


def _describe_odds(view: GameView) -> list[dict[str, Any]] | None:
    if view.rules == "epr" or (odds := view.odds) is None:  # only answers win EPR, so it has no odds to speak of
        return None
    return [{"verdict": verdict, "chance": float(chance), "exact": str(chance)} for verdict, chance in odds.items()]


def _describe_circuit(view: GameView, *, boards: int) -> dict[str, str | None]:
    """Draw the circuit as SVG. Without a drawing, the `note` says why there is none."""
    if boards > _MOST_BOARDS_WITH_CIRCUIT:
        return {"svg": None, "note": f"With over {_MOST_BOARDS_WITH_CIRCUIT} boards, the circuit is too large to draw."}
    try:
        ops, wires = ops_of(view)
    except Illegal:
        return {"svg": None, "note": "The circuit has too many gates to draw."}
    if not ops:
        return {"svg": None, "note": "Nothing is uncertain, so the circuit is empty."}
    drawing = circuit_drawing(list(_split_deals(ops)), wires, name="circuit", title="The game so far")
    note = f"{drawing.title}. {drawing.note}"  # the title says if a long circuit was cut short
    if any(op.gate.endswith("?") for op in ops):
        note += " A question mark stands for gates that are hidden."
    return {"svg": str(drawing.svg()), "note": note}


def _split_deals(ops: Sequence[Op]) -> Iterator[Op]:
    """EPR's hidden deal is one box over all the cards, and the drawing has boxes only for single wires."""
    for op in ops:
        if op.gate == "deal?":
            yield from (Op("?", (qubit,), op.move) for qubit in op.qubits)
        else:
            yield op

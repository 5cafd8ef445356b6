"""What a seat may see, as the JSON that the page draws. A position is made from a `GameView`, which holds no secret."""

import gc
import re
from collections.abc import Iterator, Sequence
from typing import Any

from qhw._util.text import counted
from qhw.games import host_named
from qhw.games.hosts import HIDDEN
from qhw.games.rules import Illegal
from qhw.live.needs import describe_sources
from qhw.live.replay import moves_between, positions_of
from qhw.live.view import GameView, ops_of
from qhw.program.ops import Op
from qhw.program.parts import Game
from qhw.report.draw.circuits import circuit_drawing
from qhw.serve.boards import describe_cards, describe_chessboard, describe_grid
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.tables import Snapshot

Json = dict[str, Any]
_MOST_BOARDS_WITH_CIRCUIT = 64  # with more, building the circuit would hold up every move


def describe_seat(table: Snapshot, seat: str | None) -> Json:
    """Describe the position for a side, or for an onlooker if `seat` is None."""
    if table.seating.mode == "replay":
        return _describe_last(positions_of(table.game))
    return describe_position(_view(table, seat))


def warm_up() -> None:
    """Have a new worker load what it will need, so that the first table does not wait for that."""
    describe_position(GameView(Game("q3t", "", "", {"finish": False}, ())))
    gc.freeze()  # so that no later collection walks all the modules again


def describe_step(table: Snapshot, step: int) -> Json:
    """Describe the position after so many moves."""
    if table.secrets:
        raise Conflict("This game has secrets, so it can be stepped through only once it is over.")
    positions = positions_of(table.game)
    steps = len(positions) - 1
    if not 0 <= step <= steps:
        raise Missing(f"This game has steps from 0 to {steps}.")
    return {"step": step, "steps": steps, "position": _describe_last(positions[: step + 1])}


def _describe_last(positions: Sequence[GameView]) -> Json:
    """The page numbers the moves as steps, so a move that a file writes as several entries is listed as one."""
    return describe_position(positions[-1]) | {"moves": moves_between(positions)}


def suggest_move(table: Snapshot) -> Json:
    """Suggest a move from what the side to move has seen."""
    strategy = host_named(table.game.rules).hint_strategy(table.game)
    why = "The computer cannot judge this game, but this move is legal."
    if strategy:
        why = f"The computer's {strategy} strategy would play this."
    return {"move": _view(table, table.turn).hint(), "why": why}


def describe_outcomes(table: Snapshot) -> list[Json]:
    """Say where each outcome came from. The qubits and the impossible shots could give a secret away."""
    discreet = bool(table.secrets)
    described = []
    for outcome in table.outcomes:
        if not outcome.sources:
            continue
        sentence = f"Move {outcome.move} was decided by a shot {describe_sources(outcome.sources, discreet=discreet)}"
        if outcome.passed_over and not discreet:
            sentence += f", after {counted(outcome.passed_over, 'impossible shot')}"
        described.append({"move": outcome.move, "source": outcome.sources[0].kind, "sentence": f"{sentence}."})
    return described


def _view(table: Snapshot, seat: str | None) -> GameView:
    return GameView(table.game, hidden=table.secrets, seat=seat, waiting=table.need is not None)


def describe_position(view: GameView) -> Json:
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

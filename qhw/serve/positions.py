"""What a seat may see, as the JSON that the page draws. It is made from `History.seen_by`, which holds no secret."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from qhw._util.text import counted
from qhw.games import history_of
from qhw.games.compiled import ExactChance, chance_text
from qhw.games.history import History
from qhw.games.labels import undone_of
from qhw.games.position import Illegal
from qhw.live.needs import describe_sources
from qhw.live.replay import moves_between, steps_of
from qhw.live.view import GameView, hint_for
from qhw.program.ops import Op
from qhw.report.draw.circuits import circuit_drawing
from qhw.serve.refusals import Missing
from qhw.serve.tables import Snapshot

Json = dict[str, Any]
_MOST_BOARDS_WITH_CIRCUIT = 64  # with more, building the circuit would hold up every move


def describe_seat(table: Snapshot, seat: str | None) -> Json:
    """Describe the position for a side, or for an onlooker if `seat` is None."""
    if table.seating.mode == "replay":
        return _describe_last(steps_of(table.game))
    return describe_position(history_of(table.game, table.secrets).seen_by(seat))


def describe_step(table: Snapshot, step: int, seat: str | None) -> Json:
    """Describe the position after so many moves. While there are secrets, it is what `seat` saw at the time."""
    histories = steps_of(table.game)
    steps = len(histories) - 1
    if not 0 <= step <= steps:
        raise Missing(f"This game has steps from 0 to {steps}.")
    if table.secrets:
        position = describe_position(replace(histories[step], hidden=table.secrets).seen_by(seat))
    else:
        position = _describe_last(histories[: step + 1])
    return {"step": step, "steps": steps, "position": position}


def _describe_last(steps: Sequence[History]) -> Json:
    """The page numbers the moves as steps, so a move that a file writes as several entries is listed as one."""
    return describe_position(steps[-1].seen_by(None)) | {"moves": moves_between(step.game.moves for step in steps)}


def suggest_move(table: Snapshot) -> Json:
    """Suggest a move from what the side to move has seen."""
    move, why = hint_for(GameView(table.game, hidden=table.secrets, seat=table.turn))
    return {"move": move, "why": why}


def explain_clicks(table: Snapshot, verb: str, squares: Sequence[str]) -> Json:
    """Say why no legal move begins with these clicks. That tells no more than a refused move would."""
    try:
        return {"why": history_of(table.game).position.why_not_clicks(verb, squares)}
    except Illegal as fault:
        return {"why": fault.cause}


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


def describe_position(seen: History) -> Json:
    """Describe a position for the page: its board, its legal moves as clicks, and what stands beside the board."""
    rules, state = seen.rules, seen.state
    legal = [] if seen.is_undecided else [(move, *seen.position.clicks(move)) for move in seen.legal_moves()]
    odds = seen.odds if rules.odds_title else None
    return {
        "rules": rules.name,
        "sides": list(seen.sides),
        "to_move": None if seen.is_undecided else seen.to_move,
        "verdict": seen.verdict,
        "board": rules.describe_board(seen),
        "legal": [{"move": move, "verb": verb, "squares": list(squares)} for move, verb, squares in legal],
        "moves": list(seen.game.moves),
        "movers": list(seen.movers),
        "moves_left": rules.move_limit and rules.move_limit - len(seen.movers),
        "ending": seen.why_over(),
        "undone": list(undone_of(seen.game)),
        "why": seen.explain(),
        "help": seen.rules_help(),
        "has_secrets": bool(seen.hidden),
        "odds": odds and _describe_chances(odds),
        "lot": _describe_chances(rules.lot(seen)),
        "odds_title": rules.odds_title or None,
        "state": [] if state.boards else str(state).splitlines(),
        "circuit": _describe_circuit(seen, boards=len(state.boards)),
    }


def _describe_chances(chances: Mapping[str, ExactChance]) -> list[Json]:
    return [{"verdict": name, "chance": float(p), "exact": chance_text(p)} for name, p in chances.items()]


def _describe_circuit(seen: History, *, boards: int) -> dict[str, str | None]:
    """Draw the circuit as SVG. Without a drawing, the `note` says why there is none."""
    if boards > _MOST_BOARDS_WITH_CIRCUIT:
        return {"svg": None, "note": f"With over {_MOST_BOARDS_WITH_CIRCUIT} boards, the circuit is too large to draw."}
    try:
        ops, wires = seen.rules.circuit(seen)
    except Illegal:
        return {"svg": None, "note": "The circuit has too many gates to draw."}
    if not ops:
        return {
            "svg": None,
            "note": "The circuit is hidden." if seen.hidden else "Nothing is uncertain, so the circuit is empty.",
        }
    drawing = circuit_drawing(list(_split_deals(ops)), wires, name="circuit", title="The game so far")
    note = f"{drawing.title}. {drawing.note}"  # the title says if a long circuit was cut short
    if any(op.gate.endswith("?") for op in ops):
        note += " A question mark stands for gates that are hidden."
    return {"svg": str(drawing.svg()), "note": note}


def _split_deals(ops: Sequence[Op]) -> Iterator[Op]:
    """A hidden deal is one box over all the cards, and the drawing has boxes only for single wires."""
    for op in ops:
        if op.gate == "deal?":
            yield from (Op("?", (qubit,), op.move) for qubit in op.qubits)
        else:
            yield op

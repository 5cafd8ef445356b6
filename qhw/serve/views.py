"""What one seat may see of a table. Every position that reaches a browser is made here, from a `GameView`."""

from collections.abc import Sequence
from typing import Any

from qhw._util.text import counted
from qhw.games import host_named
from qhw.live.needs import describe_sources
from qhw.live.replay import moves_between, positions_of
from qhw.live.view import GameView
from qhw.program.parts import Game
from qhw.serve.positions import describe_position
from qhw.serve.refusals import Conflict, Missing
from qhw.serve.tables import Snapshot

Json = dict[str, Any]


def describe_seat(table: Snapshot, seat: str | None) -> Json:
    """Describe the position for a side, or for an onlooker if `seat` is None."""
    if table.seating.mode == "replay":
        return _describe_last(positions_of(table.game))
    return describe_position(_view(table, seat))


def warm_up() -> None:
    """Have a new worker load what it will need, so that the first table does not wait for that."""
    describe_position(GameView(Game("q3t", "", "", {"finish": False}, ())))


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

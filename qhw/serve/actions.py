"""What can happen at a table. Each action loads it, changes it, saves it in one write, and returns a `Snapshot`."""

from collections.abc import Sequence

from qhw._util.text import quoted
from qhw.errors import InputError
from qhw.games.rules import Illegal
from qhw.live.game import LiveGame
from qhw.live.moves import NeedsConsent, take_back
from qhw.program.parts import Game
from qhw.serve.refusals import Conflict, Forbidden
from qhw.serve.room import Room
from qhw.serve.tables import Seating, Snapshot, load_table, take_snapshot

UNDO, HINTS, DRAW = "undo", "hints", "tie"  # what can be proposed; the last is a move of chess


def play(room: Room, table_id: str, seats: Sequence[str], move: str) -> Snapshot:
    """Make a move for one of `seats`, or propose it if it needs consent."""
    live, seating = load_table(room, table_id)
    turn = live.host.to_move(live.game)
    if live.awaits_backend():
        raise Conflict("The last move's outcome has yet to be decided.")
    if turn is None:
        raise Conflict("The game is over.")
    if turn not in seats:
        raise Forbidden(f"It is the turn of {turn}, and this link does not hold that seat.")
    seating.proposal, seating.agreed = None, []
    try:
        live.play(move)
    except NeedsConsent as fault:
        if live.state["computers"] and not live.host.computer_accepts(live.game, fault.offer):
            raise Conflict(f"The computer declines the {fault.offer}.") from None
        _propose(live, seating, fault.offer, seats)
    except Illegal as fault:
        raise InputError(f"{quoted(move)} is not legal: {fault.reason}.") from None
    _accept_decision(live, seating)
    return take_snapshot(live)


def ask_for_hints(room: Room, table_id: str, seats: Sequence[str]) -> Snapshot:
    """Propose that every seat may have hints for the rest of the game."""
    live, seating = load_table(room, table_id)
    if not seating.allows_hints:
        _propose(live, seating, HINTS, seats)
    return take_snapshot(live)


def ask_to_undo(room: Room, table_id: str, seats: Sequence[str]) -> Snapshot:
    """Propose to go back to before the last move of `seats`. The computer always agrees."""
    live, seating = load_table(room, table_id)
    if live.awaits_backend():
        raise Conflict("The last move cannot be undone until its outcome has been decided.")
    _game_before_move_of(live, seats)  # raises if there is nothing to agree to
    _propose(live, seating, UNDO, seats)
    return take_snapshot(live)


def answer(room: Room, table_id: str, seats: Sequence[str], proposal: str, accept: bool) -> Snapshot:
    """Agree to a proposal, or turn it down. Its maker may turn it down too."""
    live, seating = load_table(room, table_id)
    if seating.proposal != proposal:
        raise Conflict("Nobody is asking for that now.")
    if not accept:
        seating.proposal, seating.agreed = None, []
    elif set(seats) <= set(seating.agreed):
        raise Forbidden("The consent must come from another seat.")
    else:
        seating.agreed += seats
    _carry_out_if_agreed(live, seating)
    return take_snapshot(live)


def advance(room: Room, table_id: str) -> Snapshot:
    """Take one step that needs no person: decide or record an outcome, or else make the computer's move."""
    live, seating = load_table(room, table_id)
    if not live.awaits_backend() and live.host.to_move(live.game) in live.state["computers"]:
        seating.proposal, seating.agreed = None, []
        live.play(live.computer_move())
    if room.on_hardware:
        _accept_decision(live, seating)
    elif live.awaits_backend():
        live.decide(retry_failed=False)  # alone, since on a simulator sharing a job saves nothing
    return take_snapshot(live)


def _accept_decision(live: LiveGame, seating: Seating) -> None:
    """Record the outcome if the room's decider has drawn it, or if the bank can serve it now."""
    if not live.awaits_backend():
        return
    (decision,) = live.decider.decide_at_once([live.need()])
    if decision:
        seating.fruitless_runs = 0 if decision.game else seating.fruitless_runs + 1
        live.accept(decision)


def _propose(live: LiveGame, seating: Seating, proposal: str, seats: Sequence[str]) -> None:
    seating.proposal, seating.agreed = proposal, [*seats]
    _carry_out_if_agreed(live, seating)


def _carry_out_if_agreed(live: LiveGame, seating: Seating) -> None:
    proposal, agreed = seating.proposal, seating.agreed
    if proposal is None or not set(live.people) <= set(agreed):
        live.save(live.game)
        return
    seating.proposal, seating.agreed = None, []
    if proposal == HINTS:
        seating.hints_agreed = True
        live.save(live.game)
    elif proposal == UNDO:
        live.go_back_to(_game_before_move_of(live, agreed if seating.mode == "shared" else agreed[:1]))
    else:
        live.play(proposal, agreed=True)


def _game_before_move_of(live: LiveGame, seats: Sequence[str]) -> Game:
    game = live.game
    while game.moves:
        try:
            game = take_back(game, hidden=live.state["hidden"])
        except Illegal as fault:
            raise Conflict(f"{fault.reason.capitalize()}.") from None
        if live.host.to_move(game) in seats:
            return game
    raise Conflict("You have no move to undo.")

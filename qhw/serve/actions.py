"""What can happen at a table. Each action loads it, changes it, saves it in one write, and returns a `Snapshot`."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from random import Random

from qhw._util.text import keyword, quoted
from qhw.errors import InputError, QhwError
from qhw.games.history import History
from qhw.games.position import Illegal
from qhw.live.game import LiveGame
from qhw.live.moves import NeedsConsent, add_move, take_back
from qhw.planning.simulating import IDEAL
from qhw.serve.refusals import Conflict, Forbidden
from qhw.serve.room import Room
from qhw.serve.tables import HINTS, REMATCH, UNDO, Seating, Snapshot, load_table, take_snapshot


def play(room: Room, table_id: str, seats: Sequence[str], move: str) -> Snapshot:
    """Make a move for one of `seats`, or propose it if it needs consent."""
    live, seating = load_table(room, table_id)
    turn = live.history.to_move
    if live.awaits_backend():
        # No move can follow an open outcome, so this gives up the whole game.
        if keyword(move.strip()) in live.rules.resignations:
            return resign(room, table_id, seats, None)
        raise Conflict("The last move's outcome has yet to be decided.")
    if turn is None:
        raise Conflict("The game is over.")
    if turn not in seats:
        raise Forbidden(f"It is the turn of {turn}, and this link does not hold that seat.")
    seating.settle("lapsed")
    try:
        _save_move(room, live, seating, add_move(live.history, move))
    except NeedsConsent as fault:
        if live.state.computers and not live.rules.computer_accepts(live.history.position, fault.offer):
            raise Conflict(f"The computer declines the {fault.offer}.") from None
        _propose(live, seating, fault.offer, seats)
        _accept_decision(live, seating)
    except Illegal as fault:
        raise InputError(f"{quoted(move)} is not legal: {fault.reason}.") from None
    return take_snapshot(live)


def resign(room: Room, table_id: str, seats: Sequence[str], side: str | None) -> Snapshot:
    """Give up for one of `seats`. A shared screen that names no side gives up for the one that is to play."""
    live, seating = load_table(room, table_id)
    if side is None:
        side = seats[0] if len(seats) == 1 else _side_at_play(live)
    if side not in seats and not live.history.is_over:
        raise Forbidden("This link does not hold that seat.")
    seating.settle("lapsed")
    try:
        live.resign(side or "")
    except Illegal as fault:
        raise Conflict(f"{fault.reason.capitalize()}.") from None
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
    _before_move_of(live, seats)  # raises if there is nothing to agree to
    _propose(live, seating, UNDO, seats)
    return take_snapshot(live)


def ask_for_rematch(room: Room, table_id: str, seats: Sequence[str]) -> Snapshot:
    """Propose another game with the same keys, in which everybody moves on to the next side."""
    live, seating = load_table(room, table_id)
    if not live.history.is_over:
        raise Conflict("A rematch can be offered once the game is over.")
    if not seating.rematch_agreed:
        _propose(live, seating, REMATCH, seats)
    return take_snapshot(live)


def answer(room: Room, table_id: str, seats: Sequence[str], proposal: str, accept: bool) -> Snapshot:
    """Agree to a proposal, or turn it down. Its maker may turn it down too."""
    live, seating = load_table(room, table_id)
    if seating.proposal_kind != proposal:
        raise Conflict("Nobody is asking for that now.")
    if not accept:
        seating.settle("withdrawn" if seating.agreed[0] in seats else "refused", seats[0])
    elif set(seats) <= set(seating.agreed):
        raise Forbidden("The consent must come from another seat.")
    else:
        seating.agreed += seats
    _carry_out_if_agreed(live, seating)
    return take_snapshot(live)


def link_rematch(room: Room, table_id: str, rematch: Seating) -> Snapshot:
    """Give each link of a table its counterpart at the next, which holds the following side."""
    live, seating = load_table(room, table_id)
    sides = live.history.sides
    following = dict(zip(sides, [*sides[1:], sides[0]], strict=True))
    token_of = {side: token for token, held in rematch.seats.items() for side in held}
    tokens = {token: token_of[following[held[0]]] for token, held in seating.seats.items()}
    seating.rematch = {"id": rematch.id, "tokens": tokens | {seating.watch_token: rematch.watch_token}}
    live.save()
    return take_snapshot(live)


def remove(room: Room, table_id: str) -> Snapshot:
    live, seating = load_table(room, table_id)
    seating.removed = True
    live.save()
    return take_snapshot(live)


def advance(room: Room, table_id: str) -> Snapshot:
    """Take one step that needs no person: decide or record an outcome, or else make the computer's move."""
    live, seating = load_table(room, table_id)
    if not live.awaits_backend() and live.history.to_move in live.state.computers:
        if seating.proposal:
            seating.settle("lapsed")
        _save_move(room, live, seating, add_move(live.history, _computer_move(live, seating)))
    elif room.on_hardware:
        _accept_decision(live, seating)
    elif live.awaits_backend():
        live.decide(retry_failed=False)  # alone, since on a simulator sharing a job saves nothing
    return take_snapshot(live)


def _save_move(room: Room, live: LiveGame, seating: Seating, longer: History) -> None:
    """Save a move. An outcome that takes only a moment goes into the same transaction, with its run or banked shot."""
    live.history = longer
    if seating.heavy or not live.awaits_backend():  # no other table can write during a transaction
        live.save(longer)
        _accept_decision(live, seating)
        return
    with live.runner.store.transaction():
        if live.decider.config.backend == IDEAL and not room.bank:
            with suppress(QhwError):  # the move stands, and `advance` will try again and say what is wrong
                live.decide(retry_failed=False)
        else:
            _accept_decision(live, seating)
        if live.history is longer:
            live.save(longer)


def _side_at_play(live: LiveGame) -> str | None:
    """Name the side to move or, while an outcome is awaited, the one whose move it is."""
    return (live.history.earlier() if live.awaits_backend() else live.history).to_move


def _computer_move(live: LiveGame, seating: Seating) -> str:
    """In place of a move that got no outcome before, play one that needs none, or failing that any other."""
    game, move = live.game, live.computer_move()
    shunned = seating.undecided_moves.get(str(len(game.moves) + 1), [])
    if move not in shunned:
        return move
    others = [each for each in live.history.legal_moves() if each not in (*shunned, *live.rules.resignations)]
    Random(len(game.moves)).shuffle(others)
    certain = (each for each in others if not live.history.after(each).is_undecided)
    return next(chain(certain, others), move)


def _accept_decision(live: LiveGame, seating: Seating) -> None:
    """Record the outcome if the room's decider has drawn it, or if the bank can serve it now."""
    if not live.awaits_backend():
        return
    (decision,) = live.decider.decide_at_once([live.need()])
    if decision:
        seating.fruitless_runs = 0 if decision.game else seating.fruitless_runs + 1
        live.accept(decision)


def _propose(live: LiveGame, seating: Seating, proposal: str, seats: Sequence[str]) -> None:
    """To ask for what another has asked for is to agree, but each side's undo is its own."""
    agreed = seating.agreed if proposal == seating.proposal != UNDO else []
    seating.proposal, seating.agreed, seating.answer = proposal, [*dict.fromkeys([*agreed, *seats])], None
    _carry_out_if_agreed(live, seating)


def _carry_out_if_agreed(live: LiveGame, seating: Seating) -> None:
    proposal, agreed = seating.proposal, seating.agreed
    if proposal is None or seating.awaited(live.state.computers):
        live.save()
        return
    seating.settle("agreed")
    if proposal == HINTS:
        seating.hints_agreed = True
        live.save()
    elif proposal == REMATCH:
        seating.rematch_agreed = True
        live.save()
    elif proposal == UNDO:
        if live.awaits_backend():
            seating.undecided_moves.setdefault(str(len(live.game.moves)), []).append(live.game.moves[-1])
            seating.fruitless_runs = 0
        live.go_back_to(_before_move_of(live, agreed if seating.mode == "shared" else agreed[:1]))
    else:
        live.play(proposal, agreed=True)


def _before_move_of(live: LiveGame, seats: Sequence[str]) -> History:
    history = live.history
    while history.game.moves:
        try:
            history = take_back(history)
        except Illegal as fault:
            raise Conflict(f"{fault.reason.capitalize()}.") from None
        if history.to_move in seats:
            return history
    raise Conflict("You have no move to undo.")

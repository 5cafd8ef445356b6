"""A person's turn at the terminal: a move, or commands that help with it."""

import getpass
import sys
from contextlib import suppress

from qhw._util.text import nearest, one_of
from qhw.cli.position_view import QUESTIONS
from qhw.cli.terminal import show
from qhw.errors import InputError, QhwError
from qhw.games.pictures import View
from qhw.games.position import Illegal
from qhw.games.rules import as_input_error
from qhw.live.game import LiveGame
from qhw.live.moves import NeedsConsent
from qhw.live.view import GameView, hint_for, side_named
from qhw.planning.plan import Refusal

COMMANDS = ("rules", "moves", "hint", "why", "state", "circuit", "history", "undo", "resign", "help", "quit")


def show_help(live: LiveGame) -> None:
    show(f"Moves: {live.rules.move_help(live.history.position)}.", style="dim")
    show(f"You may also type {one_of(COMMANDS)}.", style="dim")


def take_turn(live: LiveGame, turn: View, *, aids: bool) -> None:
    """Answer commands until the game has changed, by a move or an undo. Raises EOFError if the player leaves."""
    hide = turn.private and len(live.people) > 1 and sys.stdin.isatty()
    while True:
        line = read_line(f"{turn.side} (hidden)> " if hide else f"{turn.side}> ", hide=hide)
        word = line.casefold()
        if word in ("quit", "exit"):
            raise EOFError
        if word in ("", "?", "help"):
            show_help(live)
        elif word == "state" and not aids:
            show("This game is played from memory, so the state is not shown.")
        elif word in QUESTIONS:
            QUESTIONS[word](_screen_view(live))
        elif word == "hint":
            _hint(live)
        elif word == "undo":
            if _undo(live):
                return None
        elif word == "resign":
            assert turn.side
            return live.resign(turn.side)
        elif _move(live, line):
            return None


def offer_way_out(live: LiveGame, failure: QhwError) -> None:
    """Let the players take back a move whose outcome cannot be decided, or resign. Otherwise raise the failure."""
    advice = ""
    if isinstance(failure, Refusal) and failure.deferring_helps and live.runner.resume_command:
        advice = f"\nTo go on with deferred measurements: {live.runner.resume_command.with_options(deferred=True)}"
    if not live.people:
        raise InputError(f"{failure}{advice}") if advice else failure
    show(f"{failure}{advice}", style="red", errors=True)
    words = ["resign", "quit"] if live.has_job_out() else ["undo", "resign", "quit"]
    with suppress(EOFError):
        word = read_line(f"The outcome is still open. Type {one_of(words)}> ").casefold()
        if word == "undo" and word in words and _undo(live):
            return None
        if word in ("resign", *live.rules.resignations):
            side = live.people[0] if len(live.people) == 1 else read_line(f"Who resigns, {one_of(live.people)}? ")
            with as_input_error():
                return live.resign(side_named(side, live.people))
    raise type(failure)(f"\nThe game is saved in {live.path}.") from None


def read_line(prompt: str, *, hide: bool = False) -> str:
    try:
        return (getpass.getpass(prompt) if hide else input(prompt)).strip()
    except OSError:  # input that cannot be read has ended
        raise EOFError from None


def _screen_view(live: LiveGame) -> GameView:
    return GameView(live.game, hidden=live.state.hidden, seat=live.screen_seat)


def _hint(live: LiveGame) -> None:
    move, why = hint_for(_screen_view(live))
    show(f"The computer would play: {move}", why)


def _undo(live: LiveGame) -> bool:
    """Go back to before a person's last move, taking back the computer's replies too. Return whether that was done."""
    earlier = live.history
    while earlier.game.moves:
        earlier = earlier.earlier()
        if earlier.to_move in live.people:
            break
    else:
        show("You have no move to undo.", style="red", errors=True)
        return False
    before = _screen_view(live)
    while len(live.game.moves) > len(earlier.game.moves):
        live.undo()
    show(f"Undone: {'; '.join(before.moves[len(earlier.game.moves) :])}")
    if _screen_view(live).undone != before.undone:
        show("That move was left to chance or showed a secret, so the game's file records the undo.", style="yellow")
    return True


def _move(live: LiveGame, move: str) -> bool:
    """Play what was typed, or say why not. Return whether it was played."""
    try:
        live.play(move)
    except NeedsConsent as fault:
        if not _other_side_agrees(live, fault.offer):
            return False
        live.play(move, agreed=True)
    except Illegal as fault:
        command = nearest(move.casefold(), COMMANDS) if move.isalpha() and _is_no_verb(live, move) else None
        reason = f'did you mean the command "{command}"?' if command else fault.reason
        show(f"Not legal: {reason}", style="red", errors=True)
        return False
    if len(live.people) == 1 and live.last_move() != live.game.moves[-1]:
        show(f'A miss. The others see only "{live.last_move()}".')
    return True


def _is_no_verb(live: LiveGame, word: str) -> bool:
    return word.casefold() not in map(live.rules.move_kind, live.history.legal_moves())


def _other_side_agrees(live: LiveGame, offer: str) -> bool:
    mover = live.history.to_move
    for side in live.history.sides:
        if side == mover:
            continue
        if side in live.people:
            agrees = read_line(f"{side}, do you agree to a {offer}? [y/N] ").casefold() in ("y", "yes")
        else:
            agrees = live.rules.computer_accepts(live.history.position, offer)
        show(f"{side} {'agrees' if agrees else 'declines'}.")
        if not agrees:
            return False
    return True

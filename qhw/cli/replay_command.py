"""Stepping through a game's file in the terminal."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import TYPE_CHECKING, Annotated

import typer

from qhw._util.text import counted, one_of, quoted, suggestion
from qhw.cli.options import OneGame
from qhw.cli.terminal import has_keyboard, show
from qhw.errors import InputError

if TYPE_CHECKING:
    from qhw.live.view import GameView
    from qhw.program.parts import Game


def replay(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A game whose outcomes are all recorded")],
    game: OneGame = None,
    state: Annotated[bool, typer.Option("--state", help="Show the quantum state after each move")] = False,
    whole: Annotated[bool, typer.Option("--all", help="Print every move without waiting, as in a pipe")] = False,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Draw the outcomes that the file leaves open, with this seed")
    ] = None,
) -> None:
    """Step through a finished game, with what each move did."""
    from qhw.cli.position_view import show_undone
    from qhw.live.replay import DRAWN, draw_open_outcomes, positions_of

    chosen = _choose_game(file, game)
    drawn = None if seed is None else draw_open_outcomes(chosen, Random(seed))
    try:
        positions = positions_of(drawn or chosen)
    except InputError as fault:
        raise InputError(f"{fault}. To see one way that it can fall, add --seed 1") from None
    show(f"{chosen.name}  ({chosen.rules}, {counted(len(positions) - 1, 'move')})", style="bold")
    if drawn:
        show(DRAWN, style="yellow")
    show_undone(positions[-1])
    if not whole and file != "-" and has_keyboard() and sys.stdout.isatty():
        with suppress(EOFError, KeyboardInterrupt):
            _browse(positions, state=state)
    else:
        for step in range(len(positions)):
            _show_step(positions, step, state=state)


def _choose_game(file: str, name: str | None) -> Game:
    from qhw.app.loading import load_programs
    from qhw.cli.watching import TerminalWatcher
    from qhw.config import Config

    programs = load_programs([file], Config(), TerminalWatcher(), skip_invalid=False, needs_circuit=False)
    games = {program.game.name: program.game for program in programs}
    if name is None and len(games) > 1:
        raise InputError(f"{file} holds {len(games):,} games; choose one with --game, such as {quoted(min(games))}")
    if name is not None and name not in games:
        raise InputError(f"--game: {file} has no game {quoted(name)}; {suggestion(name, games)}")
    return programs[0].game if name is None else games[name]


def _show_step(positions: Sequence[GameView], step: int, *, state: bool) -> None:
    from qhw.cli.position_view import show_board, show_state
    from qhw.live.replay import moves_between

    view = positions[step]
    if step:
        (played,) = moves_between([positions[step - 1].moves, view.moves])
        show("", f"{step}. {positions[step - 1].to_move}: {played}", style="bold")
        show(view.why())
    show_board(view)
    if state:
        show_state(view)


def _browse(positions: Sequence[GameView], *, state: bool) -> None:
    from qhw.cli.position_view import QUESTIONS
    from qhw.cli.prompt import read_line

    last, step = len(positions) - 1, 0
    usage = f"Press Enter for the next move, or type back, a move's number, {one_of([*QUESTIONS, 'quit'])}."
    show(usage, style="dim")
    _show_step(positions, step, state=state)
    while True:
        word = read_line(f"{step}/{last}> ").casefold()
        if word in ("q", "quit", "exit") or (not word and step == last):
            return
        if word in QUESTIONS:
            QUESTIONS[word](positions[step])
            continue
        if not word:
            step += 1
        elif word in ("b", "back"):
            step = max(step - 1, 0)
        elif word in map(str, range(last + 1)):
            step = int(word)
        else:
            show(usage, style="dim")
            continue
        _show_step(positions, step, state=state)

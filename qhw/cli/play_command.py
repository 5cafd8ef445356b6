"""A live game in the terminal."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qhw import limits
from qhw._util.advice import Call
from qhw._util.text import keyword
from qhw.cli.options import RetryFailed, SetKeys, Think, Timeout, UseBank, Yes, configured, parse_game_keys
from qhw.cli.terminal import show
from qhw.config import DEFAULT_RULES, NOT_FOR_LIVE_GAMES, Config
from qhw.errors import BackendError, InputError, NotFinished
from qhw.files.writing import fresh_name

if TYPE_CHECKING:
    from qhw.live.game import LiveGame


@configured(but=NOT_FOR_LIVE_GAMES)
def play(
    config: Config,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Where the game is saved; resumed if it exists")
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="NAME", help="q3t (the default), qic-qac-qoe, epr, chess or your own")
    ] = None,
    computer: Annotated[
        list[str] | None,
        typer.Option(metavar="SIDE", help="A side for the computer, or all, or none; by default all but the first"),
    ] = None,
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="How the computer plays, as in `qhw match`; FILE.py:NAME runs that code"),
    ] = None,
    keys: SetKeys = None,
    blind: Annotated[bool, typer.Option("--blind", help="Play Qic Qac Qoe unseen, with one job at the end")] = False,
    bank: UseBank = None,
    from_memory: Annotated[
        bool | None,
        typer.Option("--from-memory/--no-from-memory", help="Hide the entangled groups, the odds and the state"),
    ] = None,
    think: Think = limits.THINK_SECONDS,
    yes: Yes = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Play a game in which the backend decides every outcome."""
    from qhw._util.timeouts import Deadline
    from qhw.app.playing import resume_game, seat_computer, validate_game_path
    from qhw.cli.watching import running
    from qhw.live.game import LiveGame, new_game, refuse_recorded_keys

    path = file or Path(fresh_name("game") + ".yaml")
    if not os.path.exists(path):  # noqa: PTH110
        validate_game_path(path)
    with running(yes=yes, timeout=timeout) as runner, runner.store.claimed(path):
        if os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name too long
            live = resume_game(runner, path, config, blind=blind)
            if keyword(rules or live.game.rules, "-") != live.game.rules:
                raise InputError(f"{path} holds a game of {live.game.rules}; name a new file for a new game")
            if keys or (blind and not live.state.blind):
                raise InputError(f"{'--set' if keys else '--blind'} is for a new game, and {path} holds one already")
        else:
            game = new_game(rules or DEFAULT_RULES, path, parse_game_keys(keys))
            refuse_recorded_keys(game)
            live = LiveGame.new(runner, path, game, config, blind=blind)
        runner.resume_command = Call("play", live.path)
        if bank is not None:
            live.use_bank(bank)
        if from_memory is not None:
            live.state.from_memory = from_memory
        with (
            seat_computer(live, computers=computer, strategy=strategy, think_seconds=think) as computer_moves,
            runner.store.locked(f"game {live.series.id}", Deadline(0)),  # a copy of the file is the same game
        ):
            _introduce(live)
            live.save()
            try:
                _play_out(live, computer_moves, retry_failed=retry_failed)
            except (EOFError, KeyboardInterrupt):
                raise NotFinished(f"\nThe game is saved. To resume: {runner.resume_command}") from None


def _introduce(live: LiveGame) -> None:
    from qhw.cli.live_view import announce_backend
    from qhw.cli.prompt import show_help

    if live.history.is_over:
        return
    announce_backend(live)
    show(f"The game is saved in {live.path} after every move.", style="dim")
    so_far = live.history.public().moves
    if so_far:
        show(f"So far: {'; '.join(so_far)}")
    show_help(live)


def _play_out(live: LiveGame, computer_moves: Callable[[], None], *, retry_failed: bool) -> None:
    from qhw.cli.live_view import let_backend_decide, offer_whole_history, show_costs
    from qhw.cli.pictures import draw_picture
    from qhw.cli.prompt import offer_way_out, take_turn

    aids = not live.state.from_memory
    while True:
        while live.awaits_backend():
            try:
                let_backend_decide(live, retry_failed=retry_failed)
            except (InputError, BackendError) as failure:
                offer_way_out(live, failure)
        view = replace(live.history, seat=live.screen_seat).view(aids=aids)
        show("", draw_picture(view.picture), *view.lines)
        if view.side is None:
            break
        if view.side in live.people:
            take_turn(live, view, aids=aids)
        else:
            computer_moves()
            show(f"{view.side} (computer): {live.last_move()}", style="bold")
    show_costs(live)
    offer_whole_history(live)

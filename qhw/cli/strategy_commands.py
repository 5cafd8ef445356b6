"""Commands about Q3T strategy."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw import limits
from qhw._util.text import counted, one_of, percent
from qhw.cli.options import Json, RetryFailed, Timeout, UseBank, Yes, configured
from qhw.cli.terminal import print_json, show, table
from qhw.config import NOT_FOR_LIVE_GAMES, Config

Strategy = Annotated[
    Literal["random", "classical", "entangler", "optimal"],
    typer.Option(case_sensitive=False, metavar="STRATEGY", help="random, classical, entangler or optimal"),
]
Power = Annotated[
    Literal["quantum", "classical"], typer.Option(case_sensitive=False, help="A classical side only measures")
]
Colour = Literal["white", "black"]

_MOST_MOVES_SHOWN = 12


@configured(but=(*NOT_FOR_LIVE_GAMES, "shots"))
def match(
    config: Config,
    white: Strategy,
    black: Strategy,
    games: Annotated[int, typer.Option(min=1, max=limits.GAMES, metavar="N", help="How many games to play")] = 100,
    first: Annotated[Colour, typer.Option(case_sensitive=False, help="The side that opens")] = "white",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the games' files; by default a new folder")
    ] = None,
    bank: UseBank = None,
    as_json: Json = False,
    yes: Yes = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Play many games of Q3T between two strategies."""
    from qhw.app.strategy import play_match
    from qhw.cli.live_view import banked_phrase
    from qhw.cli.watching import running
    from qhw.report.phrases import decided_on, span

    with running(yes=yes, timeout=timeout) as runner:
        result = play_match(
            runner,
            config,
            white=white,
            black=black,
            games=games,
            first=first,
            out=out,
            bank=bool(bank),
            retry_failed=retry_failed,
        )
    if as_json:
        print_json(result.to_json())
        return
    where = decided_on(result.jobs_by_backend, hardware=result.hardware_backends)
    if result.banked:
        where = f"{banked_phrase(result.banked)}; jobs {where}" if where else banked_phrase(result.banked)
    elif not result.qpu_seconds:
        where += f", seed {result.seed}"
    show(f"{counted(games, 'game')}, {first} first, {where}", style="bold")
    names = {"white": f"white ({white})", "black": f"black ({black})", "draw": "draw"}
    rows = ((names[v], f"{n:,}", percent(n / games), span(*result.interval(v))) for v, n in result.verdicts.items())
    show(table(["winner", "games", "share", "95% interval"], rows), "")
    cost = f", {result.qpu_seconds:g} s of QPU time" if result.qpu_seconds else ""
    show(f"{counted(result.decisions, 'measurement')} decided in {counted(result.jobs, 'job')}{cost}.")
    show(f"{counted(result.passed_over, 'impossible shot')} passed over. The games are in {result.folder}.")


def solve(
    game: Annotated[
        str | None, typer.Argument(metavar="GAME", help="A recorded history; by default the empty board")
    ] = None,
    white: Power = "quantum",
    black: Power = "quantum",
    first: Annotated[
        Colour | None, typer.Option(case_sensitive=False, help="By default the game's opener, or white")
    ] = None,
    as_json: Json = False,
) -> None:
    """Give Q3T's exact value under best play, and the best moves."""
    from qhw.app.strategy import solve_position
    from qhw.cli.watching import TerminalWatcher

    found = solve_position(game or None, TerminalWatcher(), white=white, black=black, first=first)
    if as_json:
        print_json(found.to_json() | {"white": white, "black": black})
        return
    if found.value > 0:
        leader = "White is ahead"
    elif found.value < 0:
        leader = "Black is ahead"
    else:
        leader = "Neither side is ahead"
    show(f"Value {found.value} = {float(found.value):+.4f}: White's chance of a win less Black's.", style="bold")
    if found.to_move is None:
        show("The game is over.")
        return
    show(
        f"{leader}, with White {white} and Black {black}.", f"Best for {found.to_move}: {one_of(found.best_moves)}", ""
    )
    rows = [(move, str(value), f"{float(value):+.4f}") for move, value in found.moves.items()]
    show(table(["move", "value", ""], rows[:_MOST_MOVES_SHOWN]))
    if len(rows) > _MOST_MOVES_SHOWN:
        show(f"and {len(rows) - _MOST_MOVES_SHOWN} more; --json lists them", style="dim")

"""Commands about Q3T strategy."""

from typing import Annotated, Literal

import typer

from qhw._util.text import one_of
from qhw.cli.options import Json
from qhw.cli.terminal import print_json, show, table

Power = Annotated[
    Literal["quantum", "classical"], typer.Option(case_sensitive=False, help="A classical side only measures")
]
Colour = Literal["white", "black"]

_MOST_MOVES_SHOWN = 12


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

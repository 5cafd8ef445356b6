"""The command that writes random games."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw._util.advice import Call
from qhw._util.text import counted, path_text
from qhw.cli.options import Json, RulesName, SetKeys, parse_game_keys
from qhw.cli.terminal import print_json, progress_bar, show


def generate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .yaml, .json or .jsonl file; replaced if it exists")],
    rules: RulesName = "q3t",
    games: Annotated[int, typer.Option(metavar="N", help="How many games to write")] = 100,
    moves: Annotated[str, typer.Option(metavar="N|A-B", help="The number of moves in each game, or a range")] = "4-12",
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed gives the same file; by default one is drawn")
    ] = None,
    entangled: Annotated[
        str | None, typer.Option(metavar="N|A-B", help="The size of each game's largest entangled group, or a range")
    ] = None,
    checked: Annotated[bool, typer.Option("--checked", help="Only games that can show an error")] = False,
    outcomes: Annotated[
        Literal["recorded", "open"],
        typer.Option(case_sensitive=False, help="Write down how each measurement fell, or leave it to each shot"),
    ] = "recorded",
    keys: SetKeys = None,
    author: Annotated[str | None, typer.Option(metavar="NAME", help="The author of every game")] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", metavar="TEXT", help="A tag for every game; may be repeated")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write random legal games, all different, to one file."""
    from qhw.app.generating import generate_games

    generated = generate_games(
        rules,
        games,
        moves,
        seed,
        entangled=entangled,
        checked=checked,
        outcomes=outcomes,
        keys=parse_game_keys(keys),
        author=author,
        tags=tags,
        out=out,
        progress=partial(progress_bar().update, "generating"),
    )
    rules = generated.games[0].rules
    if as_json:
        listed = [{"name": game.name, "rules": game.rules, "moves": list(game.moves)} for game in generated.games]
        print_json({"format": 1, "file": path_text(out), "rules": rules, "seed": generated.seed, "games": listed})
        return
    lengths = [len(game.moves) for game in generated.games]
    length = counted(max(lengths), "move")
    if min(lengths) < max(lengths):
        length = f"{min(lengths)} to {length}"
    show(f"Wrote {counted(games, 'game')} of {rules} to {out}, with {length} each (seed {generated.seed}).")
    show(f"To run them: {Call('run', out)}", style="dim")

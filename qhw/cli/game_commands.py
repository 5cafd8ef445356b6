"""Commands that write games or look at them, and run nothing."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw._util.advice import Call
from qhw._util.text import counted, keyword, one_of, path_text
from qhw.cli.options import Games, Json, RulesName, SetKeys, SkipInvalid, configured, parse_game_keys
from qhw.cli.terminal import complain, print_json, progress_bar, show, table, warn
from qhw.config import CIRCUIT_KEYS, DEFAULT_RULES, Config
from qhw.errors import InputError

_MOST_IN_FULL = 2
Power = Annotated[
    Literal["quantum", "classical"], typer.Option(case_sensitive=False, help="A classical side only measures")
]
Colour = Literal["white", "black"]

_MOST_MOVES_SHOWN = 12


def check(
    games: Annotated[
        list[str] | None, typer.Argument(help="Game files, folders of them, or - for standard input", metavar="GAMES")
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="NAME", help="Play random games of these rules, to find their contradictions")
    ] = None,
    as_json: Json = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Validate games, and list every fault."""
    if bool(games) == bool(rules):
        raise InputError("name either the GAMES to check, or the --rules")
    if games:
        _check_games(games, as_json=as_json, skip_invalid=skip_invalid)
    elif rules:
        _check_rules(keyword(rules, "-"), as_json=as_json)


def _check_rules(name: str, *, as_json: bool) -> None:
    from qhw.games.audit import audit_rules

    audit = audit_rules(name)
    if as_json:
        print_json({"format": 1, "rules": name, **vars(audit)})
    for warning in audit.warnings:
        warn(warning)
    audit.raise_faults()
    if not as_json:
        endings = ", ".join(f"{verdict} {count}" for verdict, count in audit.verdicts.items())
        show(f"{name}: no contradiction in {counted(audit.games, 'random game')} ({endings})")


def _check_games(games: list[str], *, as_json: bool, skip_invalid: bool) -> None:
    from qhw.app.loading import load
    from qhw.games.compiled import Options

    batch = load(games, Options())
    for warning in batch.warnings:
        warn(warning)
    valid = [program.game for program in batch.programs]
    if as_json:
        listed = [{"name": game.name, "rules": game.rules, "source": game.source} for game in valid]
        print_json({"format": 1, "games": listed, "faults": batch.faults})
    if batch.faults and skip_invalid and valid:
        complain("\n".join(batch.faults))
    if not as_json and valid:
        summary = f"{counted(len(valid), 'game')} valid"
        if batch.faults:
            summary += f", {counted(len(batch.faults), 'fault')}"
        show(summary)
    if batch.faults and not (skip_invalid and valid):
        raise InputError("\n".join(batch.faults))


@configured("history")
def exact(games: Games, config: Config, as_json: Json = False, skip_invalid: SkipInvalid = False) -> None:
    """Give each game's ideal chances, as fractions."""
    from qhw.app.loading import load_programs
    from qhw.cli.run_view import show_blocks
    from qhw.cli.watching import TerminalWatcher
    from qhw.report.results.judging import exact_result
    from qhw.report.text.games import exact_blocks, exact_table

    programs = load_programs(games, config, TerminalWatcher(), skip_invalid=skip_invalid, needs_circuit=False)
    results = map(exact_result, programs)
    if as_json:
        print_json({"format": 1, "games": [result.to_json() for result in results]})
    elif len(programs) > _MOST_IN_FULL:
        show_blocks([exact_table(list(results))])
    else:
        for result in results:
            show_blocks(exact_blocks(result))


@configured(
    "backend", *CIRCUIT_KEYS, "avoid_qubits", "layout_from", "measure_2", "dynamical_decoupling", "account", "instance"
)
def compile_games(
    games: Games,
    config: Config,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to")],
    form: Annotated[
        Literal["qasm", "qpy", "text", "png"],
        typer.Option("--format", case_sensitive=False, help="qasm and qpy are for Qiskit; text and png are drawings"),
    ] = "qasm",
    as_json: Json = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Write each game's circuit, and a file that explains its bits."""
    from qhw.app.compiling import compile_circuits, write_circuits
    from qhw.app.loading import load_programs
    from qhw.cli.watching import running

    with running() as runner:
        programs = load_programs(games, config, runner.watcher, skip_invalid=skip_invalid)
        circuits = list(compile_circuits(programs, config, runner))
    paths = write_circuits(circuits, out, form)
    if as_json:
        files = [{"name": circuit.name, "file": str(path)} for circuit, path in zip(circuits, paths, strict=True)]
        print_json({"format": 1, "circuits": files})
    else:
        show(*map(str, paths))
        show(*dict.fromkeys(note for circuit in circuits for note in circuit.legend["notes"]), style="dim")


def generate(
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .yaml, .json or .jsonl file to replace, or - for standard output")
    ],
    rules: RulesName = DEFAULT_RULES,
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
    from qhw.files.game_files import STANDARD_OUTPUT

    if (is_piped := out == STANDARD_OUTPUT) and as_json:
        raise InputError("--out - and --json would both write to standard output; with --out -, each line is a game")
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
    where = "standard output" if is_piped else out
    show(
        f"Wrote {counted(games, 'game')} of {rules} to {where}, with {length} each (seed {generated.seed}).",
        errors=is_piped,
    )
    if not is_piped:
        show(f"To run them: {Call('run', out)}", style="dim")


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

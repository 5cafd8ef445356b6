"""Commands that look at games and run nothing."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from qhw._util.text import counted
from qhw.cli.options import Games, Json, SkipInvalid, configured
from qhw.cli.terminal import print_json, show
from qhw.config import Config
from qhw.errors import InputError

_MOST_IN_FULL = 2


def check(games: Games, as_json: Json = False, skip_invalid: SkipInvalid = False) -> None:
    """Validate games, and list every fault."""
    from qhw.app.loading import load
    from qhw.cli.terminal import complain
    from qhw.cli.watching import TerminalWatcher
    from qhw.games.rules import Options

    batch = load(games, Options())
    for warning in batch.warnings:
        TerminalWatcher().warn(warning)
    valid = [program.game for program in batch.programs]
    if as_json:
        listed = [{"name": game.name, "rules": game.rules, "source": game.source} for game in valid]
        print_json({"format": 1, "games": listed, "faults": batch.faults})
    if batch.faults:
        complain("\n".join(batch.faults))
    if not as_json and valid:
        summary = f"{counted(len(valid), 'game')} valid"
        if batch.faults:
            summary += f", {counted(len(batch.faults), 'fault')}"
        show(summary)
    if batch.faults and not (skip_invalid and valid):
        raise typer.Exit(InputError.exit_code)


@configured("history")
def exact(games: Games, config: Config, as_json: Json = False, skip_invalid: SkipInvalid = False) -> None:
    """Give each game's ideal chances, as fractions."""
    from qhw.app.workflow import load_programs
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
    "backend", "history", "feed_forward", "verify", "avoid_qubits", "layout_from", "measure_2", "account", "instance"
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
    from qhw.app.workflow import load_programs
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

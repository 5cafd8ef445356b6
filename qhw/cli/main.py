"""The `qhw` command: its verbs, and the one place where an error becomes a message and an exit code."""

import io
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from qhw.cli import (
    analysis_commands,
    game_commands,
    play_command,
    run_commands,
    setup_commands,
    store_commands,
    strategy_commands,
)
from qhw.cli.options import SWITCHES
from qhw.cli.terminal import complain, progress_bar
from qhw.errors import QhwError
from qhw.version import __version__

_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Start": {"init": setup_commands.init, "login": setup_commands.login, "backends": setup_commands.backends},
    "Games": {"check": game_commands.check, "exact": game_commands.exact, "compile": game_commands.compile_games},
    "Runs": {
        "run": run_commands.run,
        "estimate": run_commands.estimate,
        "submit": run_commands.submit,
        "collect": run_commands.collect,
        "status": store_commands.status,
        "cancel": store_commands.cancel,
        "runs": store_commands.runs,
        "reconcile": run_commands.reconcile,
    },
    "Results": {
        "show": store_commands.show_stored,
        "compare": analysis_commands.compare,
        "report": analysis_commands.report,
        "export": analysis_commands.export,
    },
    "Play": {"play": play_command.play, "match": strategy_commands.match, "solve": strategy_commands.solve},
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _panel, _commands in _COMMANDS.items():
    for _name, _command in _commands.items():
        app.command(_name, rich_help_panel=_panel)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qhw {__version__}")
        raise typer.Exit


@app.callback()
def _qhw(version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """Run quantum games on IBM quantum computers, and see how far the result is from ideal."""


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a console that lacks a character should not end the command
    try:
        app(_with_plain_switches(sys.argv[1:] if arguments is None else arguments), prog_name="qhw")
    except QhwError as error:
        complain(str(error), style="yellow" if error.exit_code == 3 else "red")
        sys.exit(error.exit_code)
    finally:
        progress_bar().hide()


def _with_plain_switches(arguments: Sequence[str]) -> list[str]:
    """A config says `verify: false`, so people type `--verify false` too."""
    plain: list[str] = []
    for argument in arguments:
        flag, _, value = argument.partition("=")
        if plain and plain[-1] in SWITCHES and argument.lower() in ("true", "false"):
            flag, value = plain.pop(), argument
        if flag in SWITCHES and value.lower() in ("true", "false"):
            argument = flag if value.lower() == "true" else f"--no-{flag[2:]}"
        plain.append(argument)
    return plain

"""The `qhw` command: its subcommands, and the one place where an error becomes a message and an exit code."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated

import typer
from typer._click import ClickException

from qhw._util.advice import use_spelling
from qhw.cli import (
    analysis_commands,
    bank_command,
    contest_commands,
    game_commands,
    play_command,
    replay_command,
    run_commands,
    serve_command,
    setup_commands,
    store_commands,
)
from qhw.cli.help import SectionedGroup
from qhw.cli.options import SWITCHES, Command, Debug, Plugins, load_plugins, with_global_flags
from qhw.cli.terminal import (
    OutputFailed,
    ShellSpelling,
    complain,
    flush_json,
    guard_streams,
    logging_requests,
    progress_bar,
)
from qhw.errors import NotFinished, QhwError
from qhw.version import __version__

_INTERRUPTED = 130  # the code that Typer gives for Ctrl-C
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # Python's 700 has it scan a batch's many small ops again and again

app = typer.Typer(
    cls=SectionedGroup,
    no_args_is_help=True,
    epilog="To begin, run `qhw init`. For a command's options, run `qhw COMMAND --help`.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add_commands(heading: str, **commands: Callable[..., None]) -> None:
    """Add commands under a heading of `qhw --help`. The first line of each one's docstring is its summary there."""
    for name, command in commands.items():
        summary = (command.__doc__ or "").partition("\n")[0]
        settings = {"allow_extra_args": name == "login"}  # it refuses them itself, without printing them
        command = with_global_flags(command, takes_plugins=name not in ("init", "login", "backends"))
        app.command(name, cls=Command, short_help=summary, rich_help_panel=heading, context_settings=settings)(command)


_add_commands(
    "Write and inspect games",
    init=setup_commands.init,
    generate=game_commands.generate,
    check=game_commands.check,
    exact=game_commands.exact,
    compile=game_commands.compile_games,
)
_add_commands(
    "Run and play, on a simulator or a device",
    run=run_commands.run,
    certify=run_commands.certify,
    study=run_commands.study,
    play=play_command.play,
    serve=serve_command.serve,
    bank=bank_command.bank,
    replay=replay_command.replay,
)
_add_commands(
    "Work with IBM's devices",
    login=setup_commands.login,
    backends=setup_commands.backends,
    probe=run_commands.probe,
    estimate=run_commands.estimate,
    submit=run_commands.submit,
    status=store_commands.status,
    collect=run_commands.collect,
    cancel=store_commands.cancel,
)
_add_commands(
    "Study results, offline",
    runs=store_commands.runs,
    show=store_commands.show_stored,
    compare=analysis_commands.compare,
    report=analysis_commands.report,
    export=analysis_commands.export,
    reconcile=run_commands.reconcile,
)
_add_commands(
    "Take in and remove runs",
    **{"import": store_commands.import_runs},
    delete=store_commands.delete,
)
_add_commands(
    "Explore strategy",
    match=contest_commands.match,
    tournament=contest_commands.tournament,
    solve=game_commands.solve,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qhw {__version__}")
        raise typer.Exit


@app.callback()
def _qhw(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    plugin: Plugins = None,
    debug: Debug = None,
) -> None:
    """Run quantum games on IBM quantum computers, and see how far the result is from ideal."""
    if debug:
        context.with_resource(logging_requests())
    load_plugins(plugin)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line with these arguments, by default the process's own. It always ends in SystemExit."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Python's last collections would take a twentieth of a batch's time
    words = _with_plain_switches(sys.argv[1:] if arguments is None else arguments)
    with guard_streams(), use_spelling(ShellSpelling()):
        try:
            code, failure = _run(words)
            flush_json(failure if "--json" in words else None)
        except OutputFailed as error:
            _explain(error)
            code = error.exit_code
        finally:
            progress_bar().hide()
    sys.exit(code)


def _run(words: list[str]) -> tuple[int, dict[str, str] | None]:
    """Run a command and explain any failure. Returns the exit code, and the failure as JSON has it."""
    try:
        code = _command_line()(words, prog_name="qhw", standalone_mode=False) or 0
    except QhwError as error:
        _explain(error)
        return error.exit_code, {"kind": error.kind, "message": str(error)}
    except ClickException as error:
        error.show()
        return error.exit_code, {"kind": "usage", "message": error.format_message()}
    except typer.Abort:
        complain("Aborted!")
        return 1, {"kind": "interrupted", "message": "aborted"}
    return code, {"kind": "interrupted", "message": "interrupted"} if code == _INTERRUPTED else None


@cache
def _command_line() -> Callable[..., int | None]:
    """Typer reads every command's signature to build this, which is too slow to repeat for each call."""
    return typer.main.get_command(app)


def _explain(error: QhwError) -> None:
    if isinstance(error, OutputFailed):
        # Output may fail while a stopped run is being shown, and that run's error says how to resume it.
        earlier = error.__context__
        while earlier and not isinstance(earlier, QhwError):
            earlier = earlier.__context__
        if isinstance(earlier, QhwError):
            _explain(earlier)
        if error.reader_left:  # as `| head` does, on purpose
            return
    complain(str(error), style="yellow" if isinstance(error, NotFinished) else "red")


def _with_plain_switches(arguments: Sequence[str]) -> list[str]:
    """Accept `--verify false` for `--no-verify`. People type it because a config says `verify: false`."""
    plain: list[str] = []
    for argument in arguments:
        flag, _, value = argument.partition("=")
        if plain and plain[-1] in SWITCHES and argument.lower() in ("true", "false"):
            flag, value = plain.pop(), argument
        if flag in SWITCHES and value.lower() in ("true", "false"):
            argument = flag if value.lower() == "true" else f"--no-{flag[2:]}"
        plain.append(argument)
    return plain

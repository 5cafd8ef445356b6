"""The arguments and flags that commands share, and the values that the shell offers for them on Tab."""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperOption

from qhw._util.advice import current_spelling
from qhw._util.text import keyword, quoted
from qhw.cli.help import ADVANCED, COMMON, SectionedCommand
from qhw.cli.terminal import ShellSpelling, logging_requests, warn
from qhw.config import FLAG_KEYS, Config, load_config
from qhw.errors import InputError, QhwError

_MOST_RUNS_OFFERED = 200


def _backend_names() -> list[str]:
    """The backends that can be named without asking IBM."""
    from qhw.backends.registry import LEAST_BUSY
    from qhw.devices.snapshots import snapshot_names

    return ["ideal", "classical", LEAST_BUSY, *snapshot_names()]


def _run_ids() -> list[str]:
    """The newest runs' ids. Pressing Tab neither creates a store nor reports a damaged one."""
    from qhw._util.paths import home
    from qhw.store.store import Store

    try:
        if not home().is_dir():
            return []
        with Store() as store:
            rows = store.runs(most=_MOST_RUNS_OFFERED)
            return ["latest", *(row.run for row in rows), *dict.fromkeys(row.key for row in rows if row.key)]
    except (QhwError, OSError):
        return []


Games = Annotated[
    list[str], typer.Argument(help="Game files, folders of them, .qasm files, or - for standard input", metavar="GAMES")
]
_ONE_RUN = typer.Argument(
    help="A run's id, the start of it, its key, or latest", metavar="RUN", autocompletion=_run_ids
)
Run = Annotated[str, _ONE_RUN]
RunUnlessAll = Annotated[str | None, _ONE_RUN]
Runs = Annotated[
    list[str] | None,
    typer.Argument(
        help="Runs' ids, the start of each, keys, latest, or a study's id", metavar="RUN", autocompletion=_run_ids
    ),
]
Label = Annotated[str | None, typer.Option(metavar="TEXT", help="Take the runs whose label contains this")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Spend QPU time without asking")]
SkipInvalid = Annotated[
    bool,
    typer.Option("--skip-invalid", help="List the invalid games, and go on with the rest", rich_help_panel=ADVANCED),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        min=0, metavar="SECONDS", help="Stop waiting after this long; the jobs keep running", rich_help_panel=ADVANCED
    ),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE.py", help="Run this file, which defines a game of your own", rich_help_panel=ADVANCED),
]
Debug = Annotated[
    bool | None, typer.Option("--debug", help="Log each request to IBM, without the key", rich_help_panel=ADVANCED)
]
RulesName = Annotated[str, typer.Option(metavar="NAME", help="q3t, qic-qac-qoe, epr, chess or your own")]
SetKeys = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A game's key, such as size=4, phases=random or players=3"),
]
Think = Annotated[float, typer.Option(metavar="SECONDS", help="The longest that a FILE.py:NAME may take over a move")]
UseBank = Annotated[
    bool | None, typer.Option("--bank/--no-bank", help="Decide each outcome at once, from a shot that `qhw bank` took")
]
RunKey = Annotated[
    str | None,
    typer.Option("--key", metavar="TEXT", help="Name the run, so that repeating the command never pays again"),
]
Spend = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Send only a part that fits this many billed seconds; the rest waits"),
]
AllRuns = Annotated[bool, typer.Option("--all", help="Take every unfinished run")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Send the jobs that failed again, and pay again")]
OneGame = Annotated[
    str | None, typer.Option("--game", metavar="NAME", help="Show only this game, by its name or its file")
]
Mitigate = Annotated[
    bool, typer.Option("--mitigate", help="Undo readout errors by the published calibration, if none were measured")
]
Account = Annotated[
    str | None, typer.Option(metavar="NAME", help="Use this saved Qiskit account", rich_help_panel=ADVANCED)
]

# How the flags for config keys appear. A key needs no entry: it is then advanced, and takes a VALUE.
_COMMON_KEYS = {"backend", "shots", "seed", "label", "max_qpu_seconds"}
_METAVARS = {
    "account": "NAME",
    "avoid_qubits": "LIST",
    "backend": "NAME",
    "copies": "N",
    "history": "MODE",
    "instance": "NAME",
    "label": "TEXT",
    "layout_from": "RUN",
    "max_qpu_seconds": "N",
    "noise_scale": "X",
    "pack": "N",
    "rep_delay_us": "N",
    "repeats": "N",
    "rounds": "N",
    "scheduler": "ADDRESS",
    "seed": "N",
    "shots": "N",
    "simulator": "NAME",
}
_COMPLETIONS = {"backend": _backend_names, "layout_from": _run_ids}

SWITCHES = [f"--{key.replace('_', '-')}" for key, field in Config.model_fields.items() if field.annotation is bool]
_LONGEST_VALUE_SHOWN = 40  # an API key that was typed by mistake is longer


def load_plugins(files: list[str] | None) -> None:
    for file in files or ():
        from qhw.games.registry import load_plugin

        load_plugin(Path(file))
        spelling = current_spelling()
        assert isinstance(spelling, ShellSpelling)
        spelling.plugins.append(file)


def with_global_flags(command: Callable[..., None], *, takes_plugins: bool) -> Callable[..., None]:
    """Let `--debug` and `--plugin` stand after a command's name, as well as before it."""

    @wraps(command)
    def with_flags(debug: bool | None, plugin: list[str] | None = None, **arguments: Any) -> None:
        with logging_requests() if debug else nullcontext():
            load_plugins(plugin)
            command(**arguments)

    flags = {"plugin": Plugins, "debug": Debug} if takes_plugins else {"debug": Debug}
    return _replace_parameter(with_flags, "", flags)


class Command(SectionedCommand):
    """Warns when one flag overrides another, where the parser would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: dict[TyperOption, list[str]] = {}
        for option, written in self._flags_in(args):
            given.setdefault(option, []).append(written)
        rest = super().parse_args(ctx, args)
        for option, uses in given.items():
            if len(set(uses)) > 1 and not option.multiple:
                flag = "/".join([option.opts[0], *option.secondary_opts])
                used = uses[-1] if len(uses[-1]) <= _LONGEST_VALUE_SHOWN else "the last"
                warn(f"{flag} is given more than once, with different values; using {used}")
        return rest

    def _flags_in(self, arguments: Sequence[str]) -> Iterator[tuple[TyperOption, str]]:
        """Each option that is given, with its value. A switch's value is its name, such as --no-verify."""
        options = [each for each in self.params if isinstance(each, TyperOption)]
        by_flag = {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}
        remaining = iter(arguments)
        for argument in remaining:
            if argument == "--":
                return
            flag, equals, value = argument.partition("=")
            option = by_flag.get(flag)
            if option is None:
                continue
            if option.is_flag:
                yield option, flag if flag in option.secondary_opts else option.opts[0]
            else:
                yield option, value if equals else next(remaining, "")


def configured(*keys: str, but: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command `--config` and a flag for each of these config keys, by default all keys except `but`.

    The command receives the file and the flags merged into one `Config`, as its parameter `config`.
    """
    keys = keys or tuple(key for key in FLAG_KEYS if key not in but)
    file_option = typer.Option(
        "--config", metavar="FILE", help="A YAML file of settings, such as `backend: ideal`; a flag overrides it"
    )
    flags = {"config_file": Annotated[Path | None, file_option]} | {key: _flag(key) for key in keys}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_config(config_file: Path | None, **arguments: Any) -> None:
            overrides = {key: arguments.pop(key) for key in keys}
            command(config=load_config(config_file, overrides, as_flags=True), **arguments)

        return _replace_parameter(with_config, "config", flags)

    return decorate


def with_setting_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each config key. It receives their values unchecked, as its parameter `settings`."""

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        settings = {key: arguments.pop(key) for key in FLAG_KEYS}
        command(settings=settings, **arguments)

    return _replace_parameter(with_settings, "settings", {key: _flag(key) for key in FLAG_KEYS})


def _replace_parameter(command: Callable[..., None], name: str, flags: dict[str, Any]) -> Callable[..., None]:
    """Make Typer see these flags in place of one of the command's parameters."""
    own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
    added = [
        inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for flag, annotation in flags.items()
    ]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return command


def _flag(key: str) -> Any:
    """Build the flag for a config key. Its value stays text, so that it is validated just as in a config file."""
    field, name = Config.model_fields[key], key.replace("_", "-")
    description = field.description
    if field.default or field.annotation is bool:
        description = f"{description}  [default: {str(field.default).lower()}]"
    section = COMMON if key in _COMMON_KEYS else ADVANCED
    shown: dict[str, Any] = {"help": description, "show_default": False, "rich_help_panel": section}
    if field.annotation is bool:
        return Annotated[bool | None, typer.Option(f"--{name}/--no-{name}", **shown)]
    metavar = _METAVARS.get(key, "VALUE")
    if key == "calibration":
        return Annotated[list[str] | None, typer.Option(f"--{name}", metavar="FILE|RUN", **shown)]
    return Annotated[
        str | None, typer.Option(f"--{name}", metavar=metavar, autocompletion=_COMPLETIONS.get(key), **shown)
    ]


def parse_game_keys(pairs: list[str] | None) -> dict[str, object]:
    """Turn the values of `--set` into the keys of a game. A label stays text, even if it looks like a number."""
    from qhw.games.labels import LABEL_KEYS

    keys: dict[str, object] = {}
    for pair in pairs or ():
        written, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set: {quoted(written)} is not written KEY=VALUE")
        key = keyword(written)
        if key in LABEL_KEYS:
            keys[key] = text
        elif text.casefold() in ("true", "false"):
            keys[key] = text.casefold() == "true"
        elif text.isdecimal() and len(text) < 9:
            keys[key] = int(text)
        elif re.fullmatch(r"[0-9]{0,9}\.[0-9]+", text):
            keys[key] = float(text)
        else:
            keys[key] = text
    return keys

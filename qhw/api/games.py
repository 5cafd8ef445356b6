"""Functions that run nothing: they write games, look at them, or list the devices."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qhw._util.text import keyword
from qhw.api.arguments import (
    Games,
    PathLike,
    config_from,
    game_programs,
    game_sources,
    open_runner,
    optional_path,
    validate_path,
)
from qhw.api.results import ExactResults, public_exact
from qhw.api.summaries import Listing
from qhw.app.loading import load_programs
from qhw.app.setup import device_catalogue, snapshot_catalogue, write_examples
from qhw.config import DEFAULT_RULES, Config, load_config
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.game_files import game_document
from qhw.games.audit import audit_rules
from qhw.report.results.judging import exact_result

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def generate(
    rules: str = DEFAULT_RULES,
    games: int = 100,
    moves: int | str | tuple[int, int] | range = "4-12",
    seed: int | None = None,
    *,
    entangled: int | str | tuple[int, int] | range | None = None,
    checked: bool = False,
    outcomes: str = "recorded",
    keys: Mapping[str, Any] | None = None,
    author: str | None = None,
    tags: str | list[str] | Mapping[str, Any] | None = None,
    out: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Make random legal games, all different.

    Args:
        rules: "q3t", "qic-qac-qoe", "epr", "chess", or the name of your own.
        games: How many games to make.
        moves: The number of moves in each game, or a range with both ends included, such as "4-12" or (4, 12).
        seed: The same seed gives the same games. By default one is drawn; it is part of each game's name.
        entangled: The size of each game's largest entangled group, or a range.
        checked: Keep only games that can show an error.
        outcomes: "recorded" writes down how each measurement fell, and "open" leaves it to each shot.
        keys: Keys for every game, such as `{"size": 4}`.
        author: The author of every game.
        tags: Tags for every game.
        out: A .yaml, .json or .jsonl file to write the games to as well.

    Returns:
        The games as dicts, which `run` and the other functions take.

    Raises:
        InputError: The request is invalid, or cannot be met. Nothing is written.
    """
    from qhw.app.generating import generate_games

    generated = generate_games(
        rules,
        games,
        moves,
        seed,
        entangled=entangled,
        checked=checked,
        outcomes=outcomes,
        keys=keys,
        author=author,
        tags=tags,
        out=optional_path("out", out),
    )
    return [game_document(game) for game in generated.games]


def check(games: Games | None = None, *, rules: str | None = None) -> list[str]:
    """Validate games, without running them. Or play random games of some rules, to find their contradictions.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        rules: The name of a rule set, in place of `games`.

    Returns:
        The games' names, in order, or the name of the rules.

    Raises:
        InputError: A game is invalid, or the rules contradict themselves. The message lists every fault, with its
            file and line, or with the moves that led to it.
    """
    if isinstance(rules, str) and games is None:
        audit_rules(keyword(rules, "-")).raise_faults()
        return [rules]
    if games is None or rules is not None:
        raise InputError('check takes either games, or the name of some rules, as in rules="q3t"')
    return [program.game.name for program in game_programs(games, Config())]


def exact(games: Games) -> ExactResults:
    """Compute each game's chances on a perfect device, as fractions.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.

    Returns:
        A list of an `ExactResult` for each game. Where a game is too large to compute, its `reason` says so.

    Raises:
        InputError: A game is invalid.
    """
    programs = load_programs(game_sources(games), Config(), Watcher(), skip_invalid=False, needs_circuit=False)
    return ExactResults(public_exact(exact_result(program)) for program in programs)


def compile(games: Games, *, config: PathLike | None = None, **settings: Any) -> dict[str, QuantumCircuit]:
    """Build each game's Qiskit circuit.

    This is the logical circuit or, with a snapshot or a device as `backend`, the one that it would run.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        config: The path of a YAML config file.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The circuits by name. A game with several branches has one for each, named "NAME-branch-1" and so on.

    Raises:
        InputError: A game or a setting is invalid, or a game does not fit the device.
        BackendError: The device could not be reached.
    """
    from qhw.app.compiling import compile_circuits

    chosen = config_from(config, settings)
    with open_runner() as runner:
        circuits = compile_circuits(game_programs(games, chosen), chosen, runner)
        return {each.name: each.circuit for each in circuits}


def init(folder: PathLike = ".") -> list[Path]:
    """Write example games, configs and strategies. No file is overwritten.

    Args:
        folder: Where to put the folders `circuits` and `configs`.

    Returns:
        The files that were written.

    Raises:
        InputError, BackendError: The folder cannot be written to.
    """
    written, _ = write_examples(validate_path("folder", folder))
    return written


def backends(
    *, snapshots: bool = False, config: PathLike | None = None, account: str | None = None, instance: str | None = None
) -> dict[str, Any]:
    """List your IBM devices, their queues and your QPU time left.

    Args:
        snapshots: List the calibration snapshots instead, which needs no account.
        config: The path of a YAML config file, for its `account` and `instance`.
        account: The name of a saved Qiskit account.
        instance: An IBM instance, by name or CRN.

    Returns:
        The JSON document of the command `qhw backends`. Its `backends` is a list with a dict for each device.

    Raises:
        InputError: There is no such account or instance.
        BackendError: IBM could not be reached.
    """
    chosen = load_config(config, {"account": account, "instance": instance})
    catalogue = snapshot_catalogue() if snapshots else device_catalogue(chosen)
    return {"format": 1, **catalogue, "backends": Listing(catalogue["backends"])}

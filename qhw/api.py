"""The command line's commands as Python functions.

A game is the path of a game file or of a folder of them, or a dict with the keys of a game file. Every key of a config
file may be given as a keyword, such as `backend="fake_kingston"` or `shots=1000`, which overrides the file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qhw._util.text import one_of, quoted
from qhw.app import workflow
from qhw.app.reporting import with_mitigation
from qhw.config import RECONCILE_KEYS, Config, load_config
from qhw.errors import InputError
from qhw.execution.importing import import_run
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source, game_document
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Program, Purpose
from qhw.report.certificates import Certificate
from qhw.report.results import ExactResult, RunResult
from qhw.report.run_results import exact_result, run_result
from qhw.store.store import Store

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

Games = Source | Iterable[Source]
PathLike = str | os.PathLike[str]

_PURPOSES: dict[bool, Purpose] = {False: "play", True: "certify"}


def generate(
    rules: str = "q3t",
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
        rules: "q3t", "qic-qac-qoe", "epr" or "chess".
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

    if not isinstance(out, str | os.PathLike | None):
        raise InputError(f"out is the path of a file, not {type(out).__name__}")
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
        out=None if out is None else Path(out),
    )
    return [game_document(game) for game in generated.games]


def check(games: Games) -> list[str]:
    """Validate games, without running them.

    Args:
        games: A path, a game as a dict, or a list of those.

    Returns:
        The games' names, in order.

    Raises:
        InputError: A game is invalid. The message lists every fault, with its file and line.
    """
    return [program.game.name for program in _programs(games, Config())]


def exact(games: Games) -> list[ExactResult]:
    """Compute each game's chances on a perfect device, as fractions.

    Args:
        games: A path, a game as a dict, or a list of those.

    Returns:
        One `ExactResult` for each game. Where a game is too large to compute, its `reason` says so.

    Raises:
        InputError: A game is invalid.
    """
    programs = workflow.load_programs(_sources(games), Config(), Watcher(), skip_invalid=False, needs_circuit=False)
    return [exact_result(program) for program in programs]


def compile(games: Games, *, config: PathLike | None = None, **settings: Any) -> dict[str, QuantumCircuit]:
    """Build each game's Qiskit circuit.

    This is the logical circuit or, with a snapshot or a device as `backend`, the one that it would run.

    Args:
        games: A path, a game as a dict, or a list of those.
        config: The path of a YAML config file.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The circuits by name. A game with several branches has one for each, named "NAME-branch-1" and so on.

    Raises:
        InputError: A game or a setting is invalid, or a game does not fit the device.
        BackendError: The device could not be reached.
    """
    from qhw.app.compiling import compile_circuits

    chosen = load_config(config, settings)
    with Store() as store:
        circuits = compile_circuits(_programs(games, chosen), chosen, Runner(store, Watcher()))
        return {each.name: each.circuit for each in circuits}


def estimate(games: Games, *, config: PathLike | None = None, certify: bool = False, **settings: Any) -> Estimate:
    """Work out what a run would cost, and submit nothing.

    Args:
        games: A path, a game as a dict, or a list of those.
        config: The path of a YAML config file.
        certify: Estimate `certify` and not `run`.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        An `Estimate` of the jobs, the QPU time and the expected error, with any reason for refusing the run.

    Raises:
        InputError: A game or a setting is invalid.
        BackendError: The device could not be reached.
    """
    chosen = load_config(config, settings)
    with Store() as store:
        runner, purpose = Runner(store, Watcher()), _PURPOSES[bool(certify)]
        return workflow.estimate_run(runner, _sources(games), chosen, skip_invalid=False, purpose=purpose)


def submit(
    games: Games, *, config: PathLike | None = None, yes: bool = False, skip_invalid: bool = False, **settings: Any
) -> str:
    """Store a run and submit it, without waiting for a device.

    Args:
        games: A path, a game as a dict, or a list of those.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A run on hardware is refused without it.
        skip_invalid: Warn about invalid games and go on with the rest.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The run's id, for `collect`.

    Raises:
        InputError: A game or a setting is invalid, or the run is refused. Nothing was submitted.
        BackendError: The connection or the disk failed. If the run was stored, `collect` resumes it.
    """
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes))
        plan = workflow.start_run(runner, _sources(games), load_config(config, settings), skip_invalid=skip_invalid)
        runner.advance(plan, wait=False)
        return plan.run


def collect(
    run: str,
    *,
    timeout: float | None = None,
    retry_failed: bool = False,
    max_qpu_seconds: float | None = None,
    yes: bool = False,
) -> RunResult[Any]:
    """Resume a run from wherever it stopped, and wait for its results.

    Args:
        run: A run's id, the start of one, or "latest".
        timeout: How many seconds to wait. By default there is no limit.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        max_qpu_seconds: The budget of that retry. By default it is the run's own.
        yes: Agree to spend QPU time on that retry.

    Returns:
        The `RunResult`.

    Raises:
        InputError: No stored run matches, an argument is invalid, or the retry is refused.
        NotFinished: The timeout passed. The jobs keep running, and `collect` resumes the run.
        BackendError: A job, the connection or the disk failed. The error's `result` has the shots that arrived.
    """
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes), timeout=_validate_seconds("timeout", timeout))
        budget = _validate_seconds("max_qpu_seconds", max_qpu_seconds)
        return workflow.collect_run(runner, _plan(store, run), retry_failed=retry_failed, budget=budget)


def run(
    games: Games,
    *,
    config: PathLike | None = None,
    yes: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    **settings: Any,
) -> RunResult:
    """Run games and wait for their results. This is `submit` followed by `collect`.

    Args:
        games: A path, a game as a dict, or a list of those.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A run on hardware is refused without it.
        skip_invalid: Warn about invalid games and go on with the rest.
        timeout: How many seconds to wait. By default there is no limit.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The `RunResult`, whose `run` is the id under which it is stored.

    Raises:
        InputError: A game or a setting is invalid, or the run is refused. Nothing was submitted.
        NotFinished: The timeout passed. The jobs keep running, and `collect` resumes the run.
        BackendError: A job, the connection or the disk failed. The error's `result` has the shots that arrived.
    """
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes), timeout=_validate_seconds("timeout", timeout))
        plan = workflow.start_run(runner, _sources(games), load_config(config, settings), skip_invalid=skip_invalid)
        return workflow.collect_run(runner, plan)


def certify(
    games: Games,
    *,
    config: PathLike | None = None,
    yes: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    **settings: Any,
) -> RunResult[Certificate]:
    """Test whether the states that games pass through are really entangled, as dice could not fake.

    Args:
        games, config, yes, skip_invalid, timeout, **settings: As for `run`.

    Returns:
        A `RunResult` whose `games` are `Certificate`s.

    Raises:
        InputError, NotFinished, BackendError: As for `run`.
    """
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes), timeout=_validate_seconds("timeout", timeout))
        chosen = load_config(config, settings)
        plan = workflow.start_run(runner, _sources(games), chosen, skip_invalid=skip_invalid, purpose="certify")
        return workflow.collect_run(runner, plan)


def show(run: str, *, predicted: bool = False, mitigate: bool = False) -> RunResult[Any]:
    """Judge the shots that a stored run has delivered so far. This works offline.

    Args:
        run: A run's id, the start of one, or "latest".
        predicted: Simulate the run's circuits with its calibration, and judge those shots instead.
        mitigate: Undo the readout errors by the published calibration, if the run did not measure them.

    Returns:
        The `RunResult`. A game whose job is not in yet has no shots.

    Raises:
        InputError: No stored run matches, or it has no calibration to predict from.
        BackendError: The store cannot be read.
    """
    with Store() as store:
        return run_result(with_mitigation(_plan(store, run), mitigate), store, Watcher(), predicted=predicted)


def reconcile(
    game: Source,
    result: PathLike,
    *,
    bits: str | Iterable[int | str] | None = None,
    register: str | None = None,
    circuit: int | None = None,
    bit_order: str | None = None,
    config: PathLike | None = None,
    **settings: Any,
) -> RunResult:
    """Judge shots that were taken elsewhere, and store them as a run.

    Args:
        game: The path of a file with one game, or a game as a dict.
        result: The path of a file of counts or shots: JSON, text, CSV or a download from IBM.
        bits: The square that each bit last measured, from bit 0, if the circuit was not qhw's own.
        register: The classical register to read, if the file has several.
        circuit: The circuit to read, counting from 1, if the file has several.
        bit_order: Where bit 0 stands in a written outcome: "right", as Qiskit prints it, or "left".
        config: The path of a YAML config file.
        **settings: `history`, `feed_forward`, `verify` or `label`. They override the file.

    Returns:
        The `RunResult` of the new run.

    Raises:
        InputError: The game, the file or an argument is invalid, or the shots do not fit the game.
        BackendError: The store cannot be written.
    """
    unused = settings.keys() - RECONCILE_KEYS
    if unused:
        raise InputError(
            f"reconcile runs nothing, so it takes no {min(unused)}; it takes {one_of(RECONCILE_KEYS, 'and')}"
        )
    chosen = load_config(config, settings)
    listed = bits if isinstance(bits, str | None) else ",".join(map(str, bits))
    if not isinstance(result, str | os.PathLike):
        raise InputError(f"result is the path of a file, not {type(result).__name__}; save it as JSON first")
    if circuit is not None and not isinstance(circuit, Integral):
        raise InputError(f"circuit: {quoted(circuit)} must be a whole number, counting from 1")
    with Store() as store:
        programs = _programs(game, chosen)
        plan = import_run(
            store,
            programs,
            os.fspath(result),
            chosen,
            listed=listed,
            register=None if register is None else str(register),
            circuit=circuit,
            bit_order=bit_order,
        )
        return run_result(plan, store, Watcher())


def compare(*runs: str, mitigate: bool = False) -> dict[str, Any]:
    """Compare runs with the exact answer, their calibration's prediction, and each other. This works offline.

    Args:
        *runs: Runs' ids, or the start of each. By default the latest run.
        mitigate: As for `show`.

    Returns:
        A dict of plain values: the JSON document of the command `qhw compare`.

    Raises:
        InputError: No stored run matches, or the runs cannot be compared.
        BackendError: The store cannot be read.
    """
    from qhw.report.comparison import compare_runs

    with Store() as store:
        plans = [with_mitigation(_plan(store, run), mitigate) for run in runs or ("latest",)]
        return compare_runs(plans, store, Watcher()).to_json()


def _plan(store: Store, run: object) -> Plan:
    if not isinstance(run, str):
        raise InputError(f'a run is named by its id, such as `result.run`, or by "latest", not by {type(run).__name__}')
    return store.plan(run)


def _validate_seconds(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and value >= 0):
        raise InputError(f"{name}: {quoted(value)} must be a number of seconds from 0")
    return value


def _sources(games: Games) -> list[Source]:
    sources = list(games) if isinstance(games, Iterable) and not isinstance(games, str | Mapping) else [games]
    for source in sources:
        if not isinstance(source, str | os.PathLike | Mapping):
            raise InputError(f"a game is a path or a dict, not {type(source).__name__}")
    return sources


def _programs(games: Games, config: Config) -> list[Program]:
    return workflow.load_programs(_sources(games), config, Watcher(), skip_invalid=False)

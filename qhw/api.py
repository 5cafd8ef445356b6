"""The command line's verbs as functions.

`games` is a path, a game as a dict, or a list of those. `config` is the path of a config file, and any of its keys may
be given as a keyword, which overrides the file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from qhw._util.text import one_of, quoted
from qhw.analysis.results import ExactResult, RunResult
from qhw.analysis.summary import exact_result, run_result
from qhw.app import workflow
from qhw.config import RECONCILE_KEYS, Config, load_config
from qhw.errors import InputError
from qhw.execution.importing import import_run
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.store.store import Store

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

Games = Source | Iterable[Source]
PathLike = str | os.PathLike[str]


def check(games: Games) -> list[str]:
    """The games' names. Raises InputError, with every fault, unless all are valid."""
    return [program.game.name for program in _programs(games, Config())]


def exact(games: Games) -> list[ExactResult]:
    """Each game's ideal chances, as fractions."""
    programs = workflow.load_programs(_sources(games), Config(), Watcher(), skip_invalid=False, needs_circuit=False)
    return [exact_result(program) for program in programs]


def compile(games: Games, *, config: PathLike | None = None, **settings: Any) -> dict[str, QuantumCircuit]:
    """Each game's circuit by name: the logical one or, with a device as `backend`, the one that it would run."""
    from qhw.app.compiling import compile_circuits

    chosen = load_config(config, settings)
    with Store() as store:
        circuits = compile_circuits(_programs(games, chosen), chosen, Runner(store, Watcher()))
        return {each.name: each.circuit for each in circuits}


def estimate(games: Games, *, config: PathLike | None = None, **settings: Any) -> Estimate:
    """What a run would cost, with nothing submitted."""
    chosen = load_config(config, settings)
    with Store() as store:
        return Runner(store, Watcher()).proposal(_programs(games, chosen), chosen)[1]


def submit(
    games: Games, *, config: PathLike | None = None, yes: bool = False, skip_invalid: bool = False, **settings: Any
) -> str:
    """Store a run, submit it, and return its id. QPU time is spent only with `yes=True`."""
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
) -> RunResult:
    """Take a run on from wherever it stopped. Raises NotFinished after `timeout` seconds."""
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes), timeout=_seconds("timeout", timeout))
        budget = _seconds("max_qpu_seconds", max_qpu_seconds)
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
    """`submit`, and then `collect`."""
    with Store() as store:
        runner = Runner(store, Watcher(yes=yes), timeout=_seconds("timeout", timeout))
        plan = workflow.start_run(runner, _sources(games), load_config(config, settings), skip_invalid=skip_invalid)
        return workflow.collect_run(runner, plan)


def show(run: str, *, predicted: bool = False) -> RunResult:
    """What a stored run has delivered so far or, with `predicted`, a simulation of its circuits. Works offline."""
    with Store() as store:
        return run_result(_plan(store, run), store, Watcher(), predicted=predicted)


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

    `bit_order` says where bit 0 stands in a written outcome: "right", as Qiskit prints it, or "left".
    """
    if unused := settings.keys() - RECONCILE_KEYS:
        raise InputError(
            f"reconcile runs nothing, so it takes no {min(unused)}; it takes {one_of(RECONCILE_KEYS, 'and')}"
        )
    chosen, listed = load_config(config, settings), bits if isinstance(bits, str | None) else ",".join(map(str, bits))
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


def compare(*runs: str) -> dict[str, Any]:
    """The document that `qhw compare --json` prints."""
    from qhw.analysis.comparison import compare_runs

    with Store() as store:
        return compare_runs([_plan(store, run) for run in runs or ("latest",)], store, Watcher()).to_json()


def _plan(store: Store, run: object) -> Plan:
    if not isinstance(run, str):
        raise InputError(f'a run is named by its id, such as `result.run`, or by "latest", not by {type(run).__name__}')
    return store.plan(run)


def _seconds(name: str, value: float | None) -> float | None:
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

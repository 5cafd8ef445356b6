"""Checking the arguments that the public functions share."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from qhw._util.text import keyword, one_of, quoted
from qhw.api.results import public_run
from qhw.api.summaries import StudyResult
from qhw.app.loading import load_programs
from qhw.app.stored_runs import select_plans
from qhw.backends.qiskit_backend.handles import make_handle
from qhw.config import Config, load_config
from qhw.errors import InputError, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.games.circuit import circuit_game, is_circuit
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.results.judged import JudgedRun
from qhw.report.results.probes import JudgedProbe
from qhw.report.results.studies import RankedStudy
from qhw.store.store import Store

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

Games: TypeAlias = "Source | QuantumCircuit | Iterable[Source | QuantumCircuit]"
PathLike = str | os.PathLike[str]


@contextmanager
def open_runner(*, yes: bool = False, timeout: float | None = None, account: str | None = None) -> Iterator[Runner]:
    """Open the store, and give a runner that never prompts. What an error holds of a result is made public."""
    timeout, account = validate_seconds("timeout", timeout), validate_text("account", account)
    with Store() as store:
        try:
            yield Runner(store, Watcher(yes=yes), timeout=timeout, account=account)
        except QhwError as error:
            error.result = public_result(error.result)
            raise


def public_result(result: Any) -> Any:
    """The public form of a run's or a study's result, or of a list of those. Anything else is returned as it is."""
    if isinstance(result, list):
        return list(map(public_result, result))
    if isinstance(result, RankedStudy):
        return StudyResult(**vars(result))
    return public_run(result) if type(result) in (JudgedRun, JudgedProbe) else result


def config_from(path: PathLike | None, settings: Mapping[str, Any]) -> Config:
    """Load a config whose `backend` may be a Qiskit object. The caller must hold `settings` while it uses it."""
    backend = settings.get("backend")
    if not isinstance(backend, str | None):
        settings = {**settings, "backend": make_handle(backend)}
    return load_config(path, settings)


def validate_reference(run: object) -> str:
    if not isinstance(run, str):
        raise InputError(f'a run is named by its id, such as `result.run`, or by "latest", not by {type(run).__name__}')
    return run


def plan_named(store: Store, run: object) -> Plan:
    return store.plan(validate_reference(run))


def plans_named(store: Store, runs: Iterable[object], label: object, *, mitigate: bool = False) -> list[Plan]:
    """A study's id stands for all its arms. With no run and no label, it is the latest."""
    references = list(map(validate_reference, runs)) or ["latest"] * (label is None)
    return select_plans(store, references, validate_text("label", label), Watcher(), mitigate=mitigate)


def validate_seconds(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, int | float) and value >= 0):
        raise InputError(f"{name}: {quoted(value)} must be a number of seconds from 0")
    return value


def game_sources(games: Games) -> list[Source]:
    is_one = isinstance(games, str | Mapping) or is_circuit(games)
    given: list[Any] = list(games) if isinstance(games, Iterable) and not is_one else [games]
    sources = [circuit_game(each) if is_circuit(each) else each for each in given]
    for source in sources:
        if not isinstance(source, str | os.PathLike | Mapping):
            raise InputError(f"a game is a path, a dict or a QuantumCircuit, not {type(source).__name__}")
    return sources


def game_programs(games: Games, config: Config) -> list[Program]:
    return load_programs(game_sources(games), config, Watcher(), skip_invalid=False)


def validate_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is a path, not {type(value).__name__}")
    return Path(value)


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    """The choice in its usual spelling. As on the command line, its case does not matter."""
    if not isinstance(value, str) or value.casefold() not in choices:
        raise InputError(f"{name}: {quoted(value)} must be {one_of(map(quoted, choices))}")
    return value.casefold()


def validate_text(name: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"{name} is text, not {type(value).__name__}")
    return value


def validate_count(name: str, value: object, *, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name}: {quoted(value)} must be a whole number from 1 to {most:,}")
    return int(value)


def validate_rules(rules: object) -> str:
    if not isinstance(rules, str):
        raise InputError(f'rules: {quoted(rules)} must be a text, such as "q3t"')
    return keyword(rules, "-")


def optional_path(name: str, value: object) -> Path | None:
    return None if value is None else validate_path(name, value)


def game_keys(keys: object) -> dict[str, Any]:
    """A game's keys in their usual spelling, with values as they will be stored, which is as JSON."""
    if not isinstance(keys, Mapping | None):
        raise InputError(f'keys is a dict, such as {{"size": 5}}, not {type(keys).__name__}')
    plain = {}
    for key, value in (keys or {}).items():
        try:
            plain[keyword(str(key))] = json.loads(json.dumps(value))
        except (TypeError, ValueError):
            raise InputError(f"{key}: must be a text, a number, True, False or a list of those") from None
    return plain

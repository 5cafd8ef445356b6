"""A study from its file to its result. It has an arm for every combination of the values in `vary`."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from qhw import limits
from qhw._util.advice import Call, option
from qhw._util.text import keyword, one_of, quoted, suggestion
from qhw.analysis.ranking import RankBy, ranked_by
from qhw.app.loading import load_programs
from qhw.app.workflow import certifying_programs, partial_result, validate_retry_budget
from qhw.backends.qiskit_backend.handles import is_qiskit_backend, make_handle
from qhw.config import Config, load_config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.studies import ArmRequest, finish_study, plan_study, start_study
from qhw.execution.watcher import Watcher
from qhw.files.decoding import read_text
from qhw.files.documents import FileError, Node, documents, fields
from qhw.files.game_files import Source
from qhw.games.circuit import circuit_game, is_circuit
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Arm, Plan, Setting, setting_of
from qhw.program.parts import Program
from qhw.report.results.studies import RankedStudy, study_result
from qhw.store.keys import Key
from qhw.store.store import Store
from qhw.store.studies import find_study, load_arms, mark_reported, names_a_study

Study = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a study's file, a dict with its keys, or the id of a stored study."""
_KEYS = ("games", "settings", "vary", "rank_by")
_SHARED_BY_ALL = ("max_qpu_seconds", "account", "instance", "scheduler")
_SHAPE = "a study is one mapping with the keys games, settings and vary"
_EXAMPLE = '"verify: [false, true]"'


@dataclass(frozen=True)
class StudyFile:
    """`arms` has each arm's varied settings, as they are shown, and its whole config."""

    games: list[Source]
    arms: list[tuple[dict[str, Setting], Config]]
    rank_by: RankBy


def estimate_study(
    runner: Runner, study: Study, overrides: Mapping[str, Any], *, skip_invalid: bool = False, as_flags: bool = False
) -> Estimate:
    """What all the arms would cost together. Nothing is stored."""
    if _is_stored(runner.store, study):
        raise InputError(f"{quoted(study)} names a stored study, and an estimate needs a study's file")
    requests = _request_arms(read_study(study, overrides, as_flags=as_flags), runner.watcher, skip_invalid)
    return plan_study(runner, requests, price_simulations=True).estimate


def run_study(
    runner: Runner,
    study: Study,
    overrides: Mapping[str, Any],
    *,
    key: str | None = None,
    retry_failed: bool = False,
    skip_invalid: bool = False,
    as_flags: bool = False,
) -> RankedStudy:
    """Start a study, or resume the unfinished one that has the same games and settings, and rank its arms."""
    if _is_stored(runner.store, study):
        if key not in (None, study):
            raise InputError(f"{option('key')}: a study gets its key when it is started from its file")
        return _resume_stored(runner, str(study), overrides, retry_failed=retry_failed, as_flags=as_flags)
    read = read_study(study, overrides, as_flags=as_flags)
    requests = _request_arms(read, runner.watcher, skip_invalid)
    programs = requests[0].programs
    keyed = None if key is None else Key.of(key, "study", programs, [config for _, config in read.arms])
    if keyed and read.rank_by != "impossible":
        keyed.request["settings"][0]["rank_by"] = read.rank_by
    arms = _resume_or_start(runner, requests, _fingerprint(read, programs), keyed, retry_failed=retry_failed)
    budget = requests[0].config.max_qpu_seconds if retry_failed else None
    return collect_study(runner, arms, retry_failed=retry_failed, budget=budget)


def collect_study(
    runner: Runner, arms: Sequence[Plan], *, retry_failed: bool = False, budget: float | None = None
) -> RankedStudy:
    """Finish a study and rank its arms. If it cannot be finished now, the error's `result` has what has arrived."""
    validate_retry_budget(budget, retry_failed=retry_failed)
    with partial_result(lambda: study_result(arms, runner.store, runner.watcher)):
        finish_study(runner, arms, retry_failed=retry_failed, budget=budget)
    result = study_result(arms, runner.store, runner.watcher)
    mark_reported(runner.store, result.study)
    return result


def _is_stored(store: Store, study: Study) -> bool:
    if not isinstance(study, str) or os.path.lexists(study):
        return False
    return names_a_study(store, study) and "." not in store.resolve(study)


def _resume_stored(
    runner: Runner, study: str, overrides: Mapping[str, Any], *, retry_failed: bool, as_flags: bool
) -> RankedStudy:
    arms, given = load_arms(runner.store, study), {key: value for key, value in overrides.items() if value is not None}
    if keyword(str(given.get("rank_by"))) == ranked_by(arms[0]):
        del given["rank_by"]
    if fixed := given.keys() - {"max_qpu_seconds"}:
        raise InputError(f"{option(min(fixed))}: a stored study keeps its settings; to change them, give its file")
    budget = load_config(None, given, as_flags=as_flags).max_qpu_seconds if given else None
    return collect_study(runner, arms, retry_failed=retry_failed, budget=budget)


def _resume_or_start(
    runner: Runner, requests: Sequence[ArmRequest], fingerprint: str, key: Key | None, *, retry_failed: bool
) -> list[Plan]:
    store = runner.store
    earlier = find_study(store, fingerprint)
    is_resumable = earlier and (retry_failed or not (earlier.is_reported or earlier.is_cancelled))
    if key:
        with store.transaction():
            if study := key.find(store):
                runner.watcher.tell(f"The key {quoted(key.text)} names {study}, so no new study is made.")
                return load_arms(store, study)
            is_resumable = is_resumable and earlier and not store.key_of(earlier.id)  # another key is another study
            if earlier and is_resumable:
                key.bind(store, earlier.id)
    if earlier and is_resumable:
        runner.watcher.tell(f"Resuming {earlier.id}, which has the same games and settings.")
        return load_arms(runner.store, earlier.id)
    if retry_failed:
        raise InputError("no stored study has these games and settings, so there is nothing to send again")
    plan = plan_study(runner, requests)
    if earlier and earlier.is_reported:
        warning = f"{earlier.id} has the same games and settings; to see it at no cost: {Call('study', earlier.id)}"
        plan = plan._replace(estimate=replace(plan.estimate, warnings=[*plan.estimate.warnings, warning]))
    return start_study(runner, plan, fingerprint=fingerprint, earlier=earlier, key=key)


def _request_arms(study: StudyFile, watcher: Watcher, skip_invalid: bool) -> list[ArmRequest]:
    """Compile the games once for each way of compiling them, and give every arm a seed of its own."""
    compiled: dict[tuple[str, bool], list[Program]] = {}
    for _, config in study.arms:
        if (way := (config.history, config.feed_forward)) not in compiled:
            compiled[way] = load_programs(study.games, config, watcher, skip_invalid=skip_invalid)
            if study.rank_by == "fidelity":
                compiled[way] = _make_witnesses(compiled[way], config)
    seed = study.arms[0][1].seed_or_drawn()
    requests = []
    for number, (settings, config) in enumerate(study.arms):
        if "seed" not in settings:  # with one seed, two simulated arms would have the same luck
            own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
            config = config.model_copy(update={"seed": own_seed})
        arm = Arm("", number, len(study.arms), settings)
        requests.append(ArmRequest(arm, compiled[config.history, config.feed_forward], config))
    return requests


def _make_witnesses(programs: Sequence[Program], config: Config) -> list[Program]:
    witnesses = certifying_programs(programs, config)
    if not any(program.parts for program in witnesses):
        raise InputError(f"rank_by: no game has a state to certify; of the first, {witnesses[0].notes[0]}")
    return witnesses


def _fingerprint(study: StudyFile, programs: Sequence[Program]) -> str:
    """Equal for two studies that would run the same, whatever their budgets and the folder that they start from."""
    configs = [
        config.model_dump(mode="json", exclude_defaults=True, exclude={"max_qpu_seconds", "calibration"})
        | {"calibration": [*map(os.path.realpath, config.calibration_files), *config.calibration_runs]}
        for _, config in study.arms
    ]
    ranked = [] if study.rank_by == "impossible" else [study.rank_by]  # stored studies go by the same fingerprint
    described = json.dumps([configs, [program.content for program in programs], *ranked], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class _Entry:
    """A value from a file or from Python, and the place that a message about it should name."""

    value: Any
    source: str
    line: int = 0
    folder: Path = Path()  # where its relative paths start

    def fault(self, reason: str) -> FileError:
        return FileError(self.source, self.line, reason)

    def plain(self) -> Any:
        return self.value.plain() if isinstance(self.value, Node) else self.value

    def as_mapping(self) -> "dict[str, _Entry] | None":
        if isinstance(self.value, Mapping):
            return {keyword(str(key)): self._child(value) for key, value in self.value.items()}
        if isinstance(self.value, Node) and isinstance(self.value.value, tuple):
            return {key: self._child(node) for key, node in fields(self.value, source=self.source).items()}
        return None

    def as_list(self) -> "list[_Entry] | None":
        items = self.value.value if isinstance(self.value, Node) else self.value
        if isinstance(self.value, Node) and not isinstance(items, list):
            return None
        if isinstance(items, np.ndarray):
            items = items.tolist()
        return [self._child(item) for item in items] if isinstance(items, list | tuple | range) else None

    def _child(self, value: object) -> "_Entry":
        return _Entry(value, self.source, value.line if isinstance(value, Node) else 0, self.folder)


def read_study(study: Study, overrides: Mapping[str, Any], *, as_flags: bool = False) -> StudyFile:
    """Read a file or a dict. `overrides` replace its `settings`. Raises InputError, naming the line at fault."""
    root = _Entry(study, "study") if isinstance(study, Mapping) else _read_root(os.fspath(study))
    keys = root.as_mapping()
    if keys is None:
        raise root.fault(_SHAPE)
    for key, entry in keys.items():
        if key in Config.model_fields:
            raise entry.fault(f"{key} belongs under settings or vary")
        if key not in _KEYS:
            raise entry.fault(f"unknown key {quoted(key)}; {suggestion(key, _KEYS)}")
    for key in "games", "vary":
        if key not in keys or keys[key].plain() in (None, "", [], {}):
            raise FileError(root.source, 0, f'the key "{key}" is missing or empty; {_SHAPE}')

    overrides = {key: _as_text(key, value) for key, value in overrides.items() if value is not None}
    entries = _setting_entries(keys.get("settings"))
    rank_by = _read_rank_by(entries.pop("rank_by", keys.get("rank_by")), overrides.pop("rank_by", None))
    load_config(None, overrides, as_flags=as_flags)
    settings, varied = {key: _read_value(key, each)[1] for key, each in entries.items()}, _read_vary(keys["vary"])
    if both := [key for key in overrides if key in varied]:
        raise InputError(f"{option(both[0])}: the study varies {both[0]}, so it cannot be set for all the arms")
    arms = []
    for choice in product(*varied.values()):
        chosen = dict(zip(varied, choice, strict=True))
        config = load_config(None, settings | overrides | {key: value for key, (_, value) in chosen.items()})
        arms.append(({key: shown for key, (shown, _) in chosen.items()}, config))
    return StudyFile(_read_games(keys["games"]), arms, rank_by)


def _read_rank_by(entry: _Entry | None, override: object) -> RankBy:
    value = override if override is not None else entry and entry.plain()
    if (name := "impossible" if value is None else keyword(str(value))) in get_args(RankBy):
        return cast(RankBy, name)
    reason = f"{quoted(value)} must be {one_of(get_args(RankBy))}"
    if entry and override is None:
        raise entry.fault(f"rank_by: {reason}")
    raise InputError(f"{option('rank_by')}: {reason}")


def _read_root(source: str) -> _Entry:
    roots = list(documents(read_text(source, max_bytes=limits.FILE_BYTES), source=source))
    if len(roots) != 1 or not isinstance(roots[0], Node):
        raise FileError(source, 0, _SHAPE)
    return _Entry(roots[0], source, 0, Path(source).parent)


def _read_games(entry: _Entry) -> list[Source]:
    games: list[Source] = []
    for each in entry.as_list() or [entry]:
        game = each.plain()
        if is_circuit(game):
            games.append(circuit_game(game))
        elif isinstance(game, Mapping):
            games.append(game)
        elif isinstance(game, str | os.PathLike) and game:
            games.append(each.folder / game)
        else:
            raise each.fault("games: each must be the path of a game file or a folder, or a game")
    return games


def _setting_entries(entry: _Entry | None) -> dict[str, _Entry]:
    if entry is None or entry.plain() is None:
        return {}
    entries = entry.as_mapping()
    if entries is None:
        raise entry.fault('settings: must be a mapping of settings, such as "shots: 1000"')
    return entries


def _read_vary(entry: _Entry) -> dict[str, list[tuple[Setting, Any]]]:
    entries = entry.as_mapping()
    if entries is None:
        raise entry.fault(f"vary: must give a list of values for each setting, such as {_EXAMPLE}")
    varied: dict[str, list[tuple[Setting, Any]]] = {}
    for key, each in entries.items():
        if key == "rank_by":
            raise each.fault("vary: all the arms are ranked by one figure; move rank_by beside games")
        if key not in Config.model_fields:
            raise each.fault(f"vary: unknown setting {quoted(key)}; {suggestion(key, Config.model_fields)}")
        if key in _SHARED_BY_ALL:
            raise each.fault(f"vary: all the arms share one {key}; move it to settings")
        items = each.as_list()
        if not items:
            raise each.fault(f"vary: {key} must have a list of values in brackets, as in {_EXAMPLE}")
        if len(items) * prod(len(values) for values in varied.values()) > limits.ARMS:
            raise each.fault(f"vary: with {key} the study passes the limit of {limits.ARMS} arms")
        varied[key] = _read_values(key, items)
    return varied


def _read_values(key: str, items: Sequence[_Entry]) -> list[tuple[Setting, Any]]:
    values: list[tuple[Setting, Any]] = []
    for number, item in enumerate(items, 1):
        shown, value = _read_value(key, item)
        is_repeated = any(shown == other for other, _ in values)
        # Two files, or two Qiskit objects, may have one name.
        if is_repeated and (key == "calibration" or is_qiskit_backend(str(shown))):
            is_repeated = any(value == other for _, other in values)
            shown = f"{shown} ({number})"
        if is_repeated:
            raise item.fault(f"vary: {key} has the value {quoted(shown)} twice; for two equal arms, vary label")
        values.append((shown, value))
    return values


def _as_text(key: str, value: object) -> Any:
    """A Qiskit backend goes into a config as a handle, which is good while the caller holds the object."""
    if key == "backend" and not isinstance(value, str | int | float | list | dict | None):
        return make_handle(value)
    return value


def _read_value(key: str, entry: _Entry) -> tuple[Setting, Any]:
    """One setting as it is shown, and as a config takes it."""
    value = _as_text(key, entry.plain())
    if key == "calibration" and value:
        paths = value if isinstance(value, list | tuple) else [value]
        value = [entry.folder / path if isinstance(path, str) else path for path in paths]
    try:
        return setting_of(load_config(None, {key: value}), key), value
    except InputError as error:
        raise entry.fault(str(error)) from None

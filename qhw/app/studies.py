"""A study from its file to its result: the steps that the command line and the Python function share."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qhw._util.advice import Call, option
from qhw._util.text import quoted
from qhw.app.study_files import StudyFile, read_study
from qhw.app.workflow import load_programs
from qhw.config import load_config
from qhw.errors import InputError, QhwError
from qhw.execution.runner import Runner
from qhw.execution.study_planning import ArmRequest, plan_study
from qhw.execution.study_run import finish_study, start_study
from qhw.execution.watcher import Watcher
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Arm, Plan
from qhw.program.parts import Program
from qhw.report.results.study import StudyResult, study_result
from qhw.store.studies import find_study, load_arms, mark_reported, names_a_study

Study = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a study's file, a dict with its keys, or the id of a stored study."""


def estimate_study(
    runner: Runner, study: Study, overrides: Mapping[str, Any], *, skip_invalid: bool = False, as_flags: bool = False
) -> Estimate:
    """What all the arms would cost together. Nothing is stored."""
    if _is_stored(study):
        raise InputError(f"{quoted(study)} names a stored study, and an estimate needs a study's file")
    requests = _request_arms(read_study(study, overrides, as_flags=as_flags), runner.watcher, skip_invalid)
    return plan_study(runner, requests, price_simulations=True).estimate


def run_study(
    runner: Runner,
    study: Study,
    overrides: Mapping[str, Any],
    *,
    retry_failed: bool = False,
    skip_invalid: bool = False,
    as_flags: bool = False,
) -> StudyResult:
    """Start a study, or resume the unfinished one that has the same games and settings, and rank its arms."""
    if _is_stored(study):
        return _resume_stored(runner, str(study), overrides, retry_failed=retry_failed, as_flags=as_flags)
    read = read_study(study, overrides, as_flags=as_flags)
    requests = _request_arms(read, runner.watcher, skip_invalid)
    arms = _resume_or_start(runner, requests, _fingerprint(read, requests[0].programs), retry_failed=retry_failed)
    budget = requests[0].config.max_qpu_seconds if retry_failed else None
    return collect_study(runner, arms, retry_failed=retry_failed, budget=budget)


def collect_study(
    runner: Runner, arms: Sequence[Plan], *, retry_failed: bool = False, budget: float | None = None
) -> StudyResult:
    """Finish a study and rank its arms. If it cannot be finished now, the error's `result` has what has arrived."""
    if budget is not None and not retry_failed:
        raise InputError(f"max_qpu_seconds is here the budget of a retry, so it needs {option('retry_failed', True)}")
    try:
        finish_study(runner, arms, retry_failed=retry_failed, budget=budget)
    except QhwError as error:
        try:
            error.result = study_result(arms, runner.store, runner.watcher)
        except QhwError:
            raise error from None
        raise
    result = study_result(arms, runner.store, runner.watcher)
    mark_reported(runner.store, result.study)
    return result


def _is_stored(study: Study) -> bool:
    if not isinstance(study, str) or os.path.lexists(study):
        return False
    return names_a_study(study) and "." not in study


def _resume_stored(
    runner: Runner, study: str, overrides: Mapping[str, Any], *, retry_failed: bool, as_flags: bool
) -> StudyResult:
    given = {key: value for key, value in overrides.items() if value is not None}
    if fixed := given.keys() - {"max_qpu_seconds"}:
        raise InputError(f"{option(min(fixed))}: a stored study keeps its settings; to change them, give its file")
    budget = load_config(None, given, as_flags=as_flags).max_qpu_seconds if given else None
    return collect_study(runner, load_arms(runner.store, study), retry_failed=retry_failed, budget=budget)


def _resume_or_start(
    runner: Runner, requests: Sequence[ArmRequest], fingerprint: str, *, retry_failed: bool
) -> list[Plan]:
    earlier = find_study(runner.store, fingerprint)
    if earlier and (retry_failed or not (earlier.is_reported or earlier.is_cancelled)):
        runner.watcher.tell(f"Resuming {earlier.id}, which has the same games and settings.")
        return load_arms(runner.store, earlier.id)
    if retry_failed:
        raise InputError("no stored study has these games and settings, so there is nothing to send again")
    plan = plan_study(runner, requests)
    if earlier and earlier.is_reported:
        warning = f"{earlier.id} has the same games and settings; to see it at no cost: {Call('study', earlier.id)}"
        plan = plan._replace(estimate=replace(plan.estimate, warnings=[*plan.estimate.warnings, warning]))
    return start_study(runner, plan, fingerprint=fingerprint, earlier=earlier)


def _request_arms(study: StudyFile, watcher: Watcher, skip_invalid: bool) -> list[ArmRequest]:
    """Compile the games once for each way of compiling them, and give every arm a seed of its own."""
    compiled: dict[tuple[str, bool], list[Program]] = {}
    for _, config in study.arms:
        if (way := (config.history, config.feed_forward)) not in compiled:
            compiled[way] = load_programs(study.games, config, watcher, skip_invalid=skip_invalid)
    seed = study.arms[0][1].seed_or_drawn()
    requests = []
    for number, (settings, config) in enumerate(study.arms):
        if "seed" not in settings:  # with one seed, two simulated arms would have the same luck
            own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
            config = config.model_copy(update={"seed": own_seed})
        arm = Arm("", number, len(study.arms), settings)
        requests.append(ArmRequest(arm, compiled[config.history, config.feed_forward], config))
    return requests


def _fingerprint(study: StudyFile, programs: Sequence[Program]) -> str:
    """Equal for two studies that would run the same, whatever their budgets and the folder that they start from."""
    configs = [
        config.model_dump(mode="json", exclude_defaults=True, exclude={"max_qpu_seconds", "calibration"})
        | {"calibration": [os.path.realpath(path) for path in config.calibration]}
        for _, config in study.arms
    ]
    described = json.dumps([configs, [program.content for program in programs]], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:16]

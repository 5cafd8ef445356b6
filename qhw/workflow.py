"""The steps that the command line and the Python functions share."""

from collections.abc import Iterable

from qhw.analysis.results import RunResult
from qhw.analysis.summary import run_result
from qhw.config import Config
from qhw.errors import InputError, QhwError
from qhw.files.game_files import Source
from qhw.games.rules import Options
from qhw.loading import load
from qhw.program.parts import Program
from qhw.runs.plan import Plan
from qhw.runs.runner import Runner
from qhw.runs.watcher import Watcher


def programs_for(
    sources: Iterable[Source], config: Config, watcher: Watcher, *, skip_invalid: bool, needs_circuit: bool = True
) -> list[Program]:
    batch = load(sources, Options(config.history, config.feed_forward, needs_circuit))
    programs = batch.accepted(skip_invalid=skip_invalid)
    for fault in batch.faults:
        watcher.warn(f"skipped {fault}")
    for warning in batch.warnings:
        watcher.warn(warning)
    return programs


def started(runner: Runner, sources: Iterable[Source], config: Config, *, skip_invalid: bool) -> Plan:
    plan, estimate = runner.proposal(programs_for(sources, config, runner.watcher, skip_invalid=skip_invalid), config)
    return runner.start(plan, estimate)


def collected(runner: Runner, plan: Plan, *, retry_failed: bool = False, budget: float | None = None) -> RunResult:
    """If the run cannot be finished now, the error carries the games that are in."""
    if budget is not None and not retry_failed:
        raise InputError("max_qpu_seconds is here the budget of a retry, so it needs --retry-failed")
    try:
        runner.advance(plan, wait=True, retry_failed=retry_failed, budget=budget)
    except QhwError as error:
        try:
            error.result = run_result(plan, runner.store, runner.watcher)
        except QhwError:
            raise error from None
        raise
    with runner.resumable(plan):
        return run_result(plan, runner.store, runner.watcher)

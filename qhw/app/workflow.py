"""The steps that the command line and the Python functions share."""

from collections.abc import Iterable

from qhw._util.advice import option
from qhw.app.loading import load
from qhw.config import Config
from qhw.errors import InputError, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.games.rules import Options
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.results import RunResult
from qhw.report.run_results import run_result


def load_programs(
    sources: Iterable[Source], config: Config, watcher: Watcher, *, skip_invalid: bool, needs_circuit: bool = True
) -> list[Program]:
    """Read and compile games, and pass their warnings to the watcher. Raise InputError for invalid ones."""
    batch = load(sources, Options(config.history, config.feed_forward, needs_circuit))
    programs = batch.accepted(skip_invalid=skip_invalid)
    for fault in batch.faults:
        watcher.warn(f"skipped {fault}")
    for warning in batch.warnings:
        watcher.warn(warning)
    return programs


def start_run(runner: Runner, sources: Iterable[Source], config: Config, *, skip_invalid: bool) -> Plan:
    """Plan a run, get approval for any QPU time that it needs, and store it."""
    plan, estimate = runner.proposal(load_programs(sources, config, runner.watcher, skip_invalid=skip_invalid), config)
    return runner.start(plan, estimate)


def collect_run(runner: Runner, plan: Plan, *, retry_failed: bool = False, budget: float | None = None) -> RunResult:
    """Finish a run and judge its shots. If it cannot be finished now, the error's `result` has what has arrived."""
    if budget is not None and not retry_failed:
        raise InputError(f"max_qpu_seconds is here the budget of a retry, so it needs {option('retry_failed', True)}")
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

"""A run from its games to its result: estimating it, starting it and collecting it. A probe is a run too."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from qhw._util.advice import Placeholder, option
from qhw._util.parallel import local_map
from qhw._util.text import quoted
from qhw._util.timeouts import Deadline
from qhw.app.loading import load_programs
from qhw.config import PROBE_KEYS, Config
from qhw.errors import InputError, QhwError
from qhw.execution.instalments import send_instalment, with_first_instalment
from qhw.execution.runner import Runner
from qhw.execution.studies import finish_study
from qhw.files.game_files import Source
from qhw.planning import passes
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.planning.probes import probe_program
from qhw.program.parts import Program, Purpose
from qhw.report.results.judged import JudgedRun
from qhw.report.results.judging import run_result
from qhw.store.keys import Key
from qhw.store.studies import load_arms

_FEW_GAMES = 16


def certifying_programs(programs: Sequence[Program], config: Config) -> list[Program]:
    """The programs that test the games' states, in place of those that play the games."""
    return list(local_map(partial(passes.certify, config=config), programs, seconds_each=0.005))


def _propose(runner: Runner, programs: list[Program], config: Config, purpose: Purpose) -> tuple[Plan, Estimate]:
    """Plan a run that plays the games, or that certifies their states. Nothing is stored."""
    if purpose == "certify":
        programs = certifying_programs(programs, config)
    plan, estimate = runner.proposal(programs, config)
    if estimate.refusal and len(programs) > 1:
        in_parts = f"; or send it in parts: {option('spend', Placeholder('SECONDS'))}"
        estimate = replace(estimate, refusal=estimate.refusal + in_parts)
    return plan, estimate


def estimate_run(
    runner: Runner,
    sources: Iterable[Source],
    config: Config,
    *,
    skip_invalid: bool,
    purpose: Purpose = "play",
    spend: float | None = None,
) -> Estimate:
    """The estimate of a run and, if it is sent whole, of what rounds would save and what copies would cost."""
    validate_spend(spend)
    programs = load_programs(sources, config, runner.watcher, skip_invalid=skip_invalid)
    plan, estimate = _propose(runner, programs, config, purpose)
    if spend is not None:
        return with_first_instalment(runner, plan, estimate, spend)[1]
    if not plan.seconds:
        return estimate

    def changed(**settings: object) -> Estimate:
        same = {"verify": False, "backend": plan.backend}  # the plan's programs have been through their passes already
        return runner.plan(plan.programs, config.model_copy(update=same | settings))[1]

    if config.rounds == 1 and (auto := changed(rounds="auto")).qpu_seconds < estimate.qpu_seconds:
        estimate = replace(estimate, with_rounds={"rounds": auto.rounds, "qpu_seconds": auto.qpu_seconds})
    can_be_copied = not all(part.pinned for program in programs for part in program.parts)
    if config.copies == 1 and len(programs) <= _FEW_GAMES and can_be_copied:
        for copies in 3, 2:
            with suppress(InputError):  # they do not fit on the chip
                return replace(
                    estimate, with_copies={"copies": copies, "qpu_seconds": changed(copies=copies).qpu_seconds}
                )
    return estimate


def start_run(
    runner: Runner,
    sources: Iterable[Source],
    config: Config,
    *,
    skip_invalid: bool,
    purpose: Purpose = "play",
    key: str | None = None,
    spend: float | None = None,
) -> Plan:
    """Plan a run, get approval for any QPU time that it needs, and store it; or find the run that has the key."""
    validate_spend(spend)
    programs = load_programs(sources, config, runner.watcher, skip_invalid=skip_invalid)

    def propose() -> tuple[Plan, Estimate]:
        plan, estimate = _propose(runner, programs, config, purpose)
        if spend is None:
            return plan, estimate
        if plan.origin == "hardware":
            return with_first_instalment(runner, plan, estimate, spend)
        return replace(plan, notes=(*plan.notes, "Nothing is billed here, so the run is not cut into parts.")), estimate

    keyed = None if key is None else Key.of(key, "run" if purpose == "play" else purpose, programs, [config])
    return _start_once(runner, keyed, propose)


def estimate_probe(runner: Runner, config: Config, skip: Collection[str]) -> Estimate:
    return runner.proposal([probe_program(skip)], _for_probe(config))[1]


def start_probe(runner: Runner, config: Config, skip: Collection[str], *, key: str | None) -> Plan:
    """Plan a probe, get approval for its QPU time, and store it; or find the one that has the key."""
    programs, config = [probe_program(skip)], _for_probe(config)
    keyed = None if key is None else Key.of(key, "probe", programs, [config])
    return _start_once(runner, keyed, partial(runner.proposal, programs, config))


def _for_probe(config: Config) -> Config:
    """A config file is mostly about games. And a probe is judged by the published figures, not by the last probe's."""
    own = {key: getattr(config, key) for key in config.model_fields_set & {*PROBE_KEYS, "origin"}}
    return Config().model_copy(update=own | {"probe": False})


def _start_once(runner: Runner, key: Key | None, propose: Callable[[], tuple[Plan, Estimate]]) -> Plan:
    if key and (stored := runner.keyed(key)):
        return stored
    plan, estimate = propose()
    if key and (stored := runner.keyed(key)):  # the same command, in another process, may have spent the quota
        return stored
    return runner.start(plan, estimate, key=key)


def collect_run(
    runner: Runner, plan: Plan, *, retry_failed: bool = False, budget: float | None = None, spend: float | None = None
) -> JudgedRun[Any]:
    """Finish a run and judge its shots. If it cannot be finished now, the error's `result` has what has arrived.

    With `spend`, the next instalment is sent first. Call it within `spending_ends` then.
    """
    validate_retry_budget(budget, retry_failed=retry_failed)
    validate_spend(spend, budget=budget)
    if spend is not None:
        if plan.study:
            raise InputError(f"{option('spend')}: a study's arms share their jobs, so it is not sent in parts")
        with partial_result(partial(_result_in_time, runner, plan)):
            plan = send_instalment(runner, plan, spend, retry_failed=retry_failed)
        return collect_run(runner, plan)
    with partial_result(partial(_result_in_time, runner, plan)):
        if plan.study and not runner.store.is_received(plan.run):  # a study's arms resume together
            finish_study(runner, load_arms(runner.store, plan.arm.study), retry_failed=retry_failed, budget=budget)
        else:
            runner.advance(plan, wait=True, retry_failed=retry_failed, budget=budget)
    with runner.resumable(plan):
        return _result_in_time(runner, plan)


def validate_spend(spend: object, *, budget: float | None = None) -> None:
    if spend is None:
        return
    if isinstance(spend, bool) or not (isinstance(spend, int | float) and spend >= 0):
        raise InputError(f"{option('spend')}: {quoted(spend)} must be a number of seconds from 0")
    if budget is not None:
        raise InputError(f"{option('spend')} is the budget of a retry too, so leave out {option('max_qpu_seconds')}")


def validate_retry_budget(budget: float | None, *, retry_failed: bool) -> None:
    if budget is not None and not retry_failed:
        raise InputError(f"max_qpu_seconds is here the budget of a retry, so it needs {option('retry_failed', True)}")


@contextmanager
def partial_result(judge: Callable[[], object]) -> Iterator[None]:
    """Give an error within the block the result of the shots that have arrived, if they can be judged."""
    try:
        yield
    except QhwError as error:
        with suppress(QhwError):
            error.result = judge()
        raise


def _result_in_time(runner: Runner, plan: Plan) -> JudgedRun[Any]:
    """Stored shots are always judged. A sampled ideal gets what is left of the timeout, or a second."""
    return run_result(plan, runner.store, runner.watcher, deadline=Deadline(max(runner.last_deadline.left, 1)))

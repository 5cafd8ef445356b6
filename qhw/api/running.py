"""Functions that start a run or a study, or resume one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from qhw._util.text import one_of, quoted
from qhw.api.arguments import (
    Games,
    PathLike,
    config_from,
    game_programs,
    game_sources,
    open_runner,
    plan_named,
    public_result,
    validate_reference,
    validate_seconds,
)
from qhw.api.results import Certificate, ProbeResult, RunResult, public_run
from qhw.api.summaries import StudyResult
from qhw.app import workflow
from qhw.app.collecting import Terms, collect_all, collect_named
from qhw.app.stored_runs import validate_target
from qhw.app.studies import Study, estimate_study, run_study
from qhw.config import PROBE_KEYS, RECONCILE_KEYS
from qhw.errors import InputError
from qhw.execution.importing import import_run
from qhw.execution.watcher import Watcher
from qhw.planning.estimate import Estimate
from qhw.program.parts import Purpose
from qhw.report.results.judging import run_result
from qhw.store.store import Store

if TYPE_CHECKING:
    from qiskit.providers import BackendV2


def estimate(
    games: Games,
    *,
    config: PathLike | None = None,
    certify: bool = False,
    check: bool = False,
    spend: float | None = None,
    **settings: Any,
) -> Estimate:
    """Work out what a run would cost, and submit nothing.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        config: The path of a YAML config file.
        certify: Estimate `certify` and not `run`.
        check: Raise the error with which the run would be refused, if it would.
        spend: Estimate the run as it would be sent in parts of this many billed seconds.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        An `Estimate` of the jobs, the QPU time and the expected error, with any reason for refusing the run.

    Raises:
        InputError: A game or a setting is invalid.
        BackendError: The device could not be reached.
    """
    chosen = config_from(config, settings)
    with open_runner() as runner:
        purpose: Purpose = "certify" if certify else "play"
        found = workflow.estimate_run(
            runner, game_sources(games), chosen, skip_invalid=False, purpose=purpose, spend=spend
        )
        if check:
            runner.approve(found, ask=False)
        return found


def submit(
    games: Games,
    *,
    config: PathLike | None = None,
    yes: bool = False,
    skip_invalid: bool = False,
    key: str | None = None,
    spend: float | None = None,
    **settings: Any,
) -> str:
    """Store a run and submit it, without waiting for a device.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A run on hardware is refused without it.
        skip_invalid: Warn about invalid games and go on with the rest.
        key: A name for the run. The same call with the same key resumes or shows it, and never pays again.
        spend: Send only a part that fits this many billed seconds. The rest waits for `collect` with `spend`.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The run's id, for `collect`.

    Raises:
        InputError: A game or a setting is invalid, or the run is refused. Nothing was submitted.
        BackendError: The connection or the disk failed. If the run was stored, `collect` resumes it.
    """
    with open_runner(yes=yes) as runner:
        plan = workflow.start_run(
            runner, game_sources(games), config_from(config, settings), skip_invalid=skip_invalid, key=key, spend=spend
        )
        runner.advance(plan, wait=False)
        return plan.run


def collect(
    run: str | None = None,
    *,
    all: bool = False,
    spend: float | None = None,
    timeout: float | None = None,
    retry_failed: bool = False,
    max_qpu_seconds: float | None = None,
    yes: bool = False,
    backend: BackendV2 | None = None,
) -> RunResult[Any] | Any:
    """Resume a run from wherever it stopped, and wait for its results.

    Args:
        run: A run's key, its id, the start of that, or "latest".
        all: Collect every unfinished run instead.
        spend: Send the next part of a run that waits, as far as it fits this many billed seconds.
        timeout: How many seconds to wait. By default there is no limit.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        max_qpu_seconds: The budget of that retry. By default it is the run's own.
        yes: Agree to spend QPU time on that retry.
        backend: For a run on a Qiskit backend, that backend, if this process no longer holds the one that was used.

    Returns:
        The `RunResult`, or for a study's id the `StudyResult`. With `all`, a list of those.

    Raises:
        InputError: No stored run matches, an argument is invalid, or the retry is refused.
        NotFinished: The timeout passed, or a part still waits. The error's `result` has the shots that arrived.
        BackendError: A job, the connection or the disk failed. The error's `result` has the shots that arrived.
    """
    with open_runner(yes=yes, timeout=timeout) as runner:
        validate_target(run, every=all)
        terms = Terms(retry_failed, validate_seconds("max_qpu_seconds", max_qpu_seconds), spend)
        if backend is not None:
            runner.use_backend(plan_named(runner.store, run), backend)
        result = collect_all(runner, terms) if all else collect_named(runner, validate_reference(run), terms)
        return public_result(result)


def run(
    games: Games,
    *,
    config: PathLike | None = None,
    yes: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    key: str | None = None,
    spend: float | None = None,
    **settings: Any,
) -> RunResult:
    """Run games and wait for their results. This is `submit` followed by `collect`.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A run on hardware is refused without it.
        skip_invalid: Warn about invalid games and go on with the rest.
        timeout: How many seconds to wait. By default there is no limit.
        key: A name for the run. The same call with the same key resumes or shows it, and never pays again.
        spend: Send only a part that fits this many billed seconds. The rest waits for `collect` with `spend`.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        The `RunResult`, whose `run` is the id under which it is stored.

    Raises:
        InputError: A game or a setting is invalid, or the run is refused. Nothing was submitted.
        NotFinished: The timeout passed, or a part still waits. The error's `result` has the shots that arrived.
        BackendError: A job, the connection or the disk failed. The error's `result` has the shots that arrived.
    """
    with open_runner(yes=yes, timeout=timeout) as runner:
        plan = workflow.start_run(
            runner, game_sources(games), config_from(config, settings), skip_invalid=skip_invalid, key=key, spend=spend
        )
        return public_run(workflow.collect_run(runner, plan))


def certify(
    games: Games,
    *,
    config: PathLike | None = None,
    yes: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    key: str | None = None,
    spend: float | None = None,
    **settings: Any,
) -> RunResult[Certificate]:
    """Test whether the states that games pass through are really entangled, as dice could not fake.

    Args:
        games: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time. A run on hardware is refused without it.
        skip_invalid: Warn about invalid games and go on with the rest.
        timeout: How many seconds to wait. By default there is no limit.
        key: A name for the run. The same call with the same key resumes or shows it, and never pays again.
        spend: Send only a part that fits this many billed seconds. The rest waits for `collect` with `spend`.
        **settings: Keys of the config, such as `backend` or `shots`. They override the file.

    Returns:
        A `RunResult` whose `games` are `Certificate`s.

    Raises:
        InputError, NotFinished, BackendError: As for `run`.
    """
    with open_runner(yes=yes, timeout=timeout) as runner:
        chosen = config_from(config, settings)
        plan = workflow.start_run(
            runner, game_sources(games), chosen, skip_invalid=skip_invalid, purpose="certify", key=key, spend=spend
        )
        return public_run(workflow.collect_run(runner, plan))


@overload
def probe(*, estimate: Literal[True], **settings: Any) -> Estimate: ...
@overload
def probe(*, estimate: Literal[False] = False, **settings: Any) -> ProbeResult: ...
def probe(
    *,
    config: PathLike | None = None,
    skip: str | Iterable[str] = (),
    estimate: bool = False,
    yes: bool = False,
    timeout: float | None = None,
    key: str | None = None,
    **settings: Any,
) -> ProbeResult | Estimate:
    """Check that a device works as qhw assumes, and measure its qubits and couplers.

    For a day afterwards, runs on that device go by what it measured.

    Args:
        config: The path of a YAML config file. Its settings for games are ignored.
        skip: The tests to leave out: of "measure_2", "reset", "if_else", "rounds" or "delay".
        estimate: Only work out what the probe would cost, and submit nothing.
        yes: Agree to spend QPU time, which is 12 seconds at most. A probe of hardware is refused without it.
        timeout: How many seconds to wait. By default there is no limit.
        key: A name for the run. The same call with the same key resumes or shows it, and never pays again.
        **settings: Keys of the config, such as `backend`. `shots` can only lower the usual 1,024.

    Returns:
        The `ProbeResult`, with its `checks` and `suspects`; or with `estimate`, an `Estimate`.

    Raises:
        InputError, NotFinished, BackendError: As for `run`. A job that is refused for an instruction fails a check.
    """
    chosen = config_from(config, settings)
    if unused := settings.keys() - {*PROBE_KEYS, "origin"}:
        raise InputError(f"a probe plays no game, so it takes no {min(unused)}; it takes {one_of(PROBE_KEYS, 'and')}")
    names = [str(name) for name in skip] if isinstance(skip, Iterable) and not isinstance(skip, str) else [str(skip)]
    with open_runner(yes=yes, timeout=timeout) as runner:
        if estimate:
            return workflow.estimate_probe(runner, chosen, names)
        plan = workflow.start_probe(runner, chosen, names, key=key)
        return cast("ProbeResult", public_run(workflow.collect_run(runner, plan)))


def reconcile(
    game: Games,
    result: object,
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
        game: A path, a game as a dict, a `QuantumCircuit`, or a list of those.
        result: A dict of counts, a Qiskit result, or the path of a file: JSON, text, CSV or a download from IBM.
            For several games it has a circuit for each, in order or under the game's name; or it is a folder or a
            list of files that are named after the games.
        bits: The square that each bit last measured, from bit 0, if the circuit was not qhw's own.
        register: The classical register to read, if the file has several.
        circuit: The circuit to read, counting from 1, if the file has several.
        bit_order: Where bit 0 stands in a written outcome: "right", as Qiskit prints it, or "left".
        config: The path of a YAML config file.
        **settings: `history`, `feed_forward`, `deferred`, `verify` or `label`. They override the file.

    Returns:
        The `RunResult` of the new run.

    Raises:
        InputError: The game, the file or an argument is invalid, or the shots do not fit the games. The message
            names every mismatch, and nothing was stored.
        BackendError: The store cannot be written.
    """
    unused = settings.keys() - RECONCILE_KEYS
    if unused:
        raise InputError(
            f"reconcile runs nothing, so it takes no {min(unused)}; it takes {one_of(RECONCILE_KEYS, 'and')}"
        )
    chosen = config_from(config, settings)
    listed = bits if isinstance(bits, str | None) else ",".join(map(str, bits))
    if circuit is not None and not isinstance(circuit, Integral):
        raise InputError(f"circuit: {quoted(circuit)} must be a whole number, counting from 1")
    with Store() as store:
        programs = game_programs(game, chosen)
        plan = import_run(
            store,
            programs,
            result,
            chosen,
            listed=listed,
            register=None if register is None else str(register),
            circuit=circuit,
            bit_order=bit_order,
        )
        return public_run(run_result(plan, store, Watcher()))


@overload
def study(study: Study, *, estimate: Literal[True], **settings: Any) -> Estimate: ...
@overload
def study(study: Study, *, estimate: Literal[False] = False, **settings: Any) -> StudyResult: ...
def study(
    study: Study,
    *,
    rank_by: str | None = None,
    estimate: bool = False,
    yes: bool = False,
    retry_failed: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    key: str | None = None,
    **settings: Any,
) -> StudyResult | Estimate:
    """Run games under every combination of some settings, and rank the results.

    Called again while the study is unfinished, it resumes that study.

    Args:
        study: The path of a YAML file with `games`, `settings` and `vary`, a dict with those keys, or the id of a
            stored study.
        rank_by: "impossible", or "fidelity" to certify the games' states in each arm. It overrides the study's own.
        estimate: Only work out what the study would cost, and submit nothing.
        yes: Agree to spend QPU time. A study on hardware is refused without it.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        skip_invalid: Warn about invalid games and go on with the rest.
        timeout: How many seconds to wait. By default there is no limit.
        key: A name for the study. The same call with the same key resumes or shows it, and never pays again.
        **settings: Keys of the config, such as `shots`. They override the study's `settings`.

    Returns:
        The `StudyResult` or, with `estimate`, one `Estimate` for all the arms.

    Raises:
        InputError: The study, a game or a setting is invalid, or the study is refused. Nothing was submitted.
        NotFinished: The timeout passed. The jobs keep running, and the same call resumes the study.
        BackendError: A job, the connection or the disk failed. The error's `result` ranks what has arrived.
    """
    if not isinstance(study, str | os.PathLike | Mapping):
        raise InputError(f"a study is a path, a dict or an id, not {type(study).__name__}")
    settings["rank_by"] = rank_by
    with open_runner(yes=yes, timeout=timeout) as runner:
        if estimate:
            return estimate_study(runner, study, settings, skip_invalid=skip_invalid)
        ranked = run_study(runner, study, settings, key=key, retry_failed=retry_failed, skip_invalid=skip_invalid)
        return StudyResult(**vars(ranked))

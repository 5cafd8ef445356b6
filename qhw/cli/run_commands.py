"""Commands that start a run or a study, or resume one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qhw.cli.options import (
    Account,
    AllRuns,
    Games,
    Json,
    RetryFailed,
    RunKey,
    RunUnlessAll,
    SkipInvalid,
    Spend,
    Timeout,
    Yes,
    configured,
    with_setting_flags,
)
from qhw.cli.terminal import print_json, show, warn
from qhw.config import PROBE_KEYS, RECONCILE_KEYS, Config
from qhw.errors import InputError, QhwError

if TYPE_CHECKING:
    from qhw.app.collecting import Result
    from qhw.planning.estimate import Estimate
    from qhw.program.parts import Purpose


OnlyEstimate = Annotated[bool, typer.Option("--estimate", help="Only say what it would cost; submit nothing")]


@configured()
def run(
    games: Games,
    config: Config,
    as_json: Json = False,
    yes: Yes = False,
    key: RunKey = None,
    spend: Spend = None,
    timeout: Timeout = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run games, and show the outcomes beside the exact ones."""
    from qhw.app import workflow
    from qhw.cli.watching import running

    with running(yes=yes, timeout=timeout) as runner, _show_partial_results(as_json=as_json):
        plan = workflow.start_run(runner, games, config, skip_invalid=skip_invalid, key=key, spend=spend)
        _show_result(workflow.collect_run(runner, plan), as_json=as_json)


@configured()
def certify(
    games: Games,
    config: Config,
    as_json: Json = False,
    yes: Yes = False,
    key: RunKey = None,
    spend: Spend = None,
    timeout: Timeout = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Test that a game's states are really entangled."""
    from qhw.app import workflow
    from qhw.cli.watching import running

    with running(yes=yes, timeout=timeout) as runner, _show_partial_results(as_json=as_json):
        plan = workflow.start_run(
            runner, games, config, skip_invalid=skip_invalid, purpose="certify", key=key, spend=spend
        )
        _show_result(workflow.collect_run(runner, plan), as_json=as_json)


@configured(*PROBE_KEYS)
def probe(
    config: Config,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave out the tests of measure_2, reset, if_else, rounds or delay"),
    ] = None,
    estimate: OnlyEstimate = False,
    as_json: Json = False,
    yes: Yes = False,
    key: RunKey = None,
    timeout: Timeout = None,
) -> None:
    """Check that a device works as assumed, and find its bad qubits.

    It is billed about 9 seconds, and 12 at most. For a day afterwards, runs on the device go by what it measured.
    It takes 1,024 shots, or fewer if --shots or that bill demands it.
    """
    from qhw.app.workflow import collect_run, estimate_probe, start_probe
    from qhw.cli.watching import running

    with running(yes=yes, timeout=timeout) as runner, _show_partial_results(as_json=as_json):
        if estimate:
            _show_estimate(estimate_probe(runner, config, skip or ()), as_json=as_json)
        else:
            _show_result(collect_run(runner, start_probe(runner, config, skip or (), key=key)), as_json=as_json)


@configured()
def estimate(
    games: Games,
    config: Config,
    certify: Annotated[bool, typer.Option("--certify", help="Estimate `qhw certify`, and not `qhw run`")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 2 if the run would be refused")] = False,
    spend: Spend = None,
    as_json: Json = False,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Estimate a run's jobs, QPU time and errors; submit nothing."""
    from qhw.app.workflow import estimate_run
    from qhw.cli.watching import estimate_lines, kept_lines, running
    from qhw.planning.simulating import CLASSICAL, IDEAL

    with running() as runner:
        purpose: Purpose = "certify" if certify else "play"
        found = estimate_run(runner, games, config, skip_invalid=skip_invalid, purpose=purpose, spend=spend)
    if as_json:
        print_json(found.to_json())
    elif found.backend in (IDEAL, CLASSICAL):
        show(f"The {found.backend} simulator costs nothing. For a device's figures, add --backend fake_kingston.")
        show(*kept_lines(found))
    else:
        show(*estimate_lines(found))
        if saving := found.with_rounds:
            show(
                f"Rounds    with --rounds auto, {saving['rounds']} rounds: about {saving['qpu_seconds']:g} s. "
                "Rounds have not been tried on a device"
            )
        if copies := found.with_copies:
            show(
                f"Copies    with --copies {copies['copies']}, which gets round a qubit that has gone bad: "
                f"about {copies['qpu_seconds']:g} s"
            )
        if not found.hardware and found.jobs:
            show("Simulating is free; this is what the device would charge.", style="dim")
    for warning in found.warnings:
        warn(warning)
    if found.refusal:
        refusal = f"a run on the device would be refused: {found.refusal}"
        if check:
            raise InputError(refusal, kind=found.refusal_kind)
        warn(refusal)


@configured()
def submit(
    games: Games,
    config: Config,
    as_json: Json = False,
    yes: Yes = False,
    key: RunKey = None,
    spend: Spend = None,
    timeout: Timeout = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Submit a run, and return without waiting for its results."""
    from qhw.app import workflow
    from qhw.app.stored_runs import status_document
    from qhw.cli.watching import running
    from qhw.execution.watcher import describe_rest

    with running(yes=yes, timeout=timeout) as runner:
        plan = workflow.start_run(runner, games, config, skip_invalid=skip_invalid, key=key, spend=spend)
        try:
            runner.advance(plan, wait=False)
        finally:
            if as_json:
                print_json(status_document(runner.store, plan, runner.ledger(plan)))
        if not as_json:
            waits = runner.ledger(plan).in_state("waiting")
            show(f"Run {plan.run} is submitted{' in part' if waits else ''}. For its results: qhw collect {plan.run}")
            if waits:
                show(describe_rest(plan))


def collect(
    run: RunUnlessAll = None,
    every: AllRuns = False,
    spend: Spend = None,
    as_json: Json = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
    max_qpu_seconds: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="The budget of --retry-failed; by default the run's")
    ] = None,
    yes: Yes = False,
    account: Account = None,
) -> None:
    """Wait for a run or a study, or resume it, and show its results."""
    from qhw.app.collecting import Terms, collect_all, collect_named
    from qhw.app.stored_runs import validate_target
    from qhw.cli.watching import running

    validate_target(run, every=every)
    terms = Terms(retry_failed, max_qpu_seconds, spend)
    with running(yes=yes, timeout=timeout, account=account) as runner, _show_partial_results(as_json=as_json):
        result = collect_all(runner, terms) if run is None else collect_named(runner, run, terms)
        _show_result(result, as_json=as_json)


@configured(*RECONCILE_KEYS)
def reconcile(
    game: Annotated[str, typer.Argument(help="A file or a folder of games")],
    result: Annotated[
        list[str],
        typer.Argument(
            help="Counts or shots, or a download from IBM; for several games, also a folder or files by name"
        ),
    ],
    config: Config,
    bits: Annotated[
        str | None, typer.Option(metavar="1,5,9", help="The square that each bit last measured, from bit 0")
    ] = None,
    register: Annotated[str | None, typer.Option(metavar="NAME", help="One of several registers")] = None,
    circuit: Annotated[int | None, typer.Option(min=1, metavar="N", help="One of several circuits, from 1")] = None,
    bit_order: Annotated[
        str | None,
        typer.Option(
            metavar="right|left", help="Where bit 0 is: right for Qiskit, left for Braket, PennyLane and Cirq"
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Import shots that were taken elsewhere, and judge them."""
    from qhw.app.loading import load_programs
    from qhw.cli.watching import running
    from qhw.execution.importing import import_run
    from qhw.report.results.judging import run_result

    with running() as runner:
        programs = load_programs([game], config, runner.watcher, skip_invalid=False)
        plan = import_run(
            runner.store, programs, result, config, listed=bits, register=register, circuit=circuit, bit_order=bit_order
        )
        _show_result(run_result(plan, runner.store, runner.watcher), as_json=as_json)


@with_setting_flags
def study(
    file: Annotated[
        str, typer.Argument(help="A YAML file with games, settings and vary, or a stored study's id", metavar="FILE")
    ],
    settings: dict[str, Any],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.pdf", help="Save the ranking as a figure: .pdf, .png or .svg")
    ] = None,
    rank_by: Annotated[
        str | None,
        typer.Option(metavar="FIGURE", help="impossible (the default), or fidelity, which certifies the games' states"),
    ] = None,
    estimate: OnlyEstimate = False,
    as_json: Json = False,
    yes: Yes = False,
    key: RunKey = None,
    retry_failed: RetryFailed = False,
    timeout: Timeout = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Run games under several settings, and rank the results.

    Every combination of the values under `vary` is an arm, and is stored as a run. A flag overrides the file's
    `settings`. Given again while the study is unfinished, the command resumes it.
    """
    from qhw.app.studies import estimate_study, run_study
    from qhw.cli.watching import running
    from qhw.report.draw.figures import save_figure, validate_plot_path

    settings |= {"rank_by": rank_by}
    if plot:
        validate_plot_path(plot)
    with running(yes=yes, timeout=timeout) as runner, _show_partial_results(as_json=as_json):
        if estimate:
            found = estimate_study(runner, file, settings, skip_invalid=skip_invalid, as_flags=True)
            _show_estimate(found, as_json=as_json)
            return
        result = run_study(
            runner, file, settings, key=key, retry_failed=retry_failed, skip_invalid=skip_invalid, as_flags=True
        )
    _show_result(result, as_json=as_json)
    if plot:
        from qhw.report.draw.study_figure import plot_ranking

        try:
            save_figure(plot_ranking(result.to_json()), plot)
        except QhwError as error:
            error.args = (f"{error}\nThe study is stored. To draw it: qhw study {result.study} --plot FILE.pdf",)
            raise
        show(f"Wrote {plot}", errors=as_json)


def _show_result(result: "Result | list[Result]", *, as_json: bool) -> None:
    from qhw.cli.run_view import show_blocks, show_run
    from qhw.report.results.judged import JudgedRun

    if isinstance(result, list):
        if as_json:
            print_json({"format": 1, "runs": [each.to_json() for each in result]})
        elif not result:
            show("No run is unfinished.")
        else:
            for each in filter(_has_shots, result):
                _show_result(each, as_json=False)
                show("")
    elif isinstance(result, JudgedRun):
        show_run(result, as_json=as_json)
    elif as_json:
        print_json(result.to_json())
    else:
        from qhw.report.text.rankings import study_blocks  # it imports SciPy, which a plain run should not wait for

        show_blocks(study_blocks(result))


def _has_shots(result: "Result | list[Result]") -> bool:
    from qhw.report.results.judged import JudgedRun

    if isinstance(result, list):
        return any(map(_has_shots, result))
    return result._has_shots if isinstance(result, JudgedRun) else bool(result._ranking.games)


@contextmanager
def _show_partial_results(*, as_json: bool) -> Iterator[None]:
    """If a run or a study stops with an error, first show the games or the arms whose shots have arrived."""
    try:
        yield
    except QhwError as error:
        if error.result is not None and (as_json or _has_shots(error.result)):
            _show_result(error.result, as_json=as_json)
        raise


def _show_estimate(estimate: "Estimate", *, as_json: bool) -> None:
    from qhw.cli.watching import estimate_lines

    if as_json:
        print_json(estimate.to_json())
    elif estimate.jobs:
        show(*estimate_lines(estimate))
        if not estimate.hardware:
            show("Simulating is free; this is what the devices would charge.", style="dim")
    else:
        show("The study costs nothing.")
    for warning in estimate.warnings:
        warn(warning)
    if estimate.refusal:
        warn(f"on a device it would be refused: {estimate.refusal}")

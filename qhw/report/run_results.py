"""Building the public results: the numbers of the analysis, with their notes and warnings."""

from collections.abc import Sequence
from dataclasses import replace

from qhw._util.advice import Call
from qhw._util.frozen import Frozen
from qhw.analysis import ideal
from qhw.analysis.prediction_budget import PredictionSize
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import RunShots
from qhw.analysis.summary import GameSummary, select_games, summarise_game
from qhw.backends.engines import engine_for
from qhw.errors import InputError
from qhw.execution.simulated_run import engine_wanted
from qhw.execution.watcher import Watcher
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.notes import describe_cut_prediction, game_notes, game_warnings
from qhw.report.results import Counts, ExactResult, GameResult, RunResult
from qhw.store.ledger import Ledger
from qhw.store.store import Store


def exact_result(program: Program) -> ExactResult:
    """Work out a game's chances on a perfect device."""
    exact = ideal.exact_of(program)
    verdicts = None if exact.verdicts is None else Frozen(rules_named(program.game.rules).in_order(exact.verdicts))
    boards = None if exact.boards is None else Frozen(exact.boards)
    return ExactResult(program.game.name, program.game.rules, boards, verdicts, exact.reason, program)


def run_result(
    plan: Plan, store: Store, watcher: Watcher, *, game: str | None = None, predicted: bool = False
) -> RunResult:
    """Judge a run's stored shots, or with `predicted` a simulation of its circuits. `game` picks one by name."""
    if predicted and plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to predict it from")
    shots, ledger = RunShots(plan, store), Ledger(store, plan.run, jobs=len(plan.jobs))
    games, chosen = [], select_games(plan, game)
    sizes = shots.size_predictions(chosen, wanted=shots.planned) if predicted else {}
    for done, index in enumerate(chosen, 1):
        if predicted:
            games.append(_predicted_result(shots, index, sizes[index]))
        else:
            games.append(_observed_result(shots, index, ledger))
        watcher.progress("reconciling", done, len(chosen))
    return assemble_run_result(plan, ledger, games, predicted=predicted)


def assemble_run_result(
    plan: Plan, ledger: Ledger, games: Sequence[GameResult], *, predicted: bool = False
) -> RunResult:
    """Put the facts of the run around the results of its games."""
    engines: set[str] = set()
    if predicted or plan.origin == "simulated":
        wanted = "auto" if predicted else engine_wanted(plan)
        engines = {engine_for(slot.ops, wanted) for circuit in plan.circuits for slot in circuit}
    notes = list(plan.notes)
    if ledger.unbilled and not predicted:
        notes.append(f"IBM's bill is not final; to update it: {Call('status', plan.run)}")
    return RunResult(
        run=plan.run,
        backend=plan.backend,
        origin="predicted" if predicted else plan.origin,
        history=plan.config.history,
        state=ledger.state,
        seed=plan.seed,
        label=plan.config.label,
        simulator=" and ".join(sorted(engines)) or None,
        repeats=plan.config.repeats,
        qpu_seconds=ledger.qpu_seconds,
        bill=ledger.bill,
        notes=tuple(notes),
        games=tuple(games),
    )


def game_result(summary: GameSummary, *, history: str, state: str = "done") -> GameResult:
    """The public form of a game's summary."""
    program = summary.program
    rules = rules_named(program.game.rules)
    return GameResult(
        name=program.game.name,
        rules=program.game.rules,
        source=program.game.source,
        state=state,
        shots=summary.shots,
        checks=summary.checks,
        steered=summary.random_records if history == "steer" else 0,
        impossible=summary.impossible,
        kept=summary.kept,
        boards=summary.boards,
        verdicts=summary.verdicts,
        filtered=Counts(summary.filtered_boards, summary.filtered_verdicts),
        intervals=summary.intervals,
        ideal=Frozen(summary.ideal.verdicts),
        ideal_is_sampled=summary.ideal_is_sampled,
        computed=summary.computed,
        notes=tuple(game_notes(summary)),
        warnings=tuple(game_warnings(summary, history)),
        _sheets=rules.sheets(program.parts[0], summary.own_counts) if summary.own_counts else (),
        _program=program,
        ideal_shots=summary.ideal.shots,
    )


def _observed_result(shots: RunShots, index: int, ledger: Ledger) -> GameResult:
    program, history = shots.plan.programs[index], shots.plan.config.history
    tally = Tally.of(program, shots.observed(index), history=history)
    unfinished = {ledger.jobs[job].state for job in shots.jobs_of(index)} - {"collected"}
    summary = summarise_game(shots, index, tally, ideal.exact_of(program))
    return game_result(summary, history=history, state=min(unfinished) if unfinished else "done")


def _predicted_result(shots: RunShots, index: int, size: PredictionSize) -> GameResult:
    program, history = shots.plan.programs[index], shots.plan.config.history
    tally = Tally.of(program, shots.predicted(index, calibrations={}, shots=size.shots), history=history)
    summary = summarise_game(shots, index, tally, ideal.exact_of(program), is_prediction=True)
    result = game_result(summary, history=history, state="predicted")
    if size.is_cut:
        return replace(result, warnings=(describe_cut_prediction(size), *result.warnings))
    return result

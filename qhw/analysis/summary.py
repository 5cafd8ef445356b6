"""Building results from a run's stored shots."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from qhw import limits
from qhw._util.advice import Call, option
from qhw._util.intervals import across_repeats
from qhw._util.text import counted, quoted, suggestion
from qhw.analysis.bias import beyond_prediction, lean_warning, leaning_bits
from qhw.analysis.ideal import describe_sample, find_ideal
from qhw.analysis.prediction_budget import PredictionSize
from qhw.analysis.reconcile import Tally
from qhw.analysis.results import Counts, ExactResult, Frozen, GameResult, RunResult
from qhw.analysis.sources import RunShots
from qhw.backends.engines import engine_for
from qhw.errors import InputError
from qhw.execution.simulated_run import engine_wanted
from qhw.execution.watcher import Watcher
from qhw.games import rules_named
from qhw.games.rules import Exact, Illegal
from qhw.planning.plan import Plan
from qhw.program.parts import Game, Program
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_LEAN_PREDICTION_SHOTS = 512


def exact_result(program: Program) -> ExactResult:
    exact = exact_of(program)
    verdicts = exact.verdicts and Frozen(rules_named(program.game.rules).in_order(exact.verdicts))
    boards = exact.boards and Frozen(exact.boards)
    return ExactResult(program.game.name, program.game.rules, boards, verdicts, exact.reason, program)


def exact_of(program: Program) -> Exact:
    return rules_named(program.game.rules).exact(program.parts)


def chosen_games(plan: Plan, name: str | None) -> list[int]:
    """The games to judge, by their places in the plan: the named one, or else all."""
    names = [program.game.name for program in plan.programs]
    if name is not None and name not in names:
        hint = suggestion(name, names)
        raise InputError(f"run {plan.run} has no game {quoted(name)}" + (f"; {hint}" if len(hint) < 200 else ""))
    chosen = list(range(len(names))) if name is None else [names.index(name)]
    for index in chosen:
        _require_known_rules(plan, plan.programs[index].game)
    return chosen


def _require_known_rules(plan: Plan, game: Game) -> None:
    try:
        rules_named(game.rules)
    except Illegal:
        raise InputError(
            f"run {plan.run}: game {quoted(game.name)} has the unknown rules {quoted(game.rules)}, so its shots cannot "
            "be judged. They stay in the store; to read them, use the version of qhw that made the run"
        ) from None


def run_result(
    plan: Plan, store: Store, watcher: Watcher, *, game: str | None = None, predicted: bool = False
) -> RunResult:
    if predicted and plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to predict it from")
    shots, ledger = RunShots(plan, store), Ledger(store, plan.run, jobs=len(plan.jobs))
    games, chosen = [], chosen_games(plan, game)
    sizes = shots.size_predictions(chosen, wanted=shots.planned) if predicted else {}
    for done, index in enumerate(chosen, 1):
        if predicted:
            games.append(_predicted_result(shots, index, sizes[index]))
        else:
            tally = Tally.of(plan.programs[index], shots.observed(index), history=plan.config.history)
            states = sorted({ledger.jobs[job].state for job in shots.jobs_of(index)} - {"collected"})
            games.append(game_result(shots, index, tally, state=[*states, "done"][0]))
        watcher.progress("reconciling", done, len(chosen))
    return run_header(plan, ledger, games, predicted=predicted)


def _predicted_result(shots: RunShots, index: int, size: PredictionSize) -> GameResult:
    chunks = shots.predicted(index, calibrations={}, shots=size.shots)
    tally = Tally.of(shots.plan.programs[index], chunks, history=shots.plan.config.history)
    result = game_result(shots, index, tally, state="predicted")
    return replace(result, warnings=(size.note, *result.warnings)) if size.is_cut else result


def run_header(plan: Plan, ledger: Ledger, games: list[GameResult], *, predicted: bool = False) -> RunResult:
    wanted = "auto" if predicted else engine_wanted(plan)
    slots = (slot for circuit in plan.circuits for slot in circuit if predicted or plan.origin == "simulated")
    unbilled = [f"IBM's bill is not final; to update it: {Call('status', plan.run)}"] * bool(
        ledger.unbilled and not predicted
    )
    return RunResult(
        run=plan.run,
        backend=plan.backend,
        origin="predicted" if predicted else plan.origin,
        history=plan.config.history,
        state=ledger.state,
        seed=plan.seed,
        label=plan.config.label,
        simulator=" and ".join(sorted({engine_for(slot.ops, wanted) for slot in slots})) or None,
        repeats=plan.config.repeats,
        qpu_seconds=ledger.qpu_seconds,
        bill=ledger.bill,
        notes=(*plan.notes, *unbilled),
        games=tuple(games),
    )


def game_result(
    shots: RunShots, index: int, tally: Tally, *, state: str = "done", exact: Exact | None = None
) -> GameResult:
    program, history = tally.program, shots.plan.config.history
    rules = rules_named(program.game.rules)
    exact = exact or exact_of(program)
    ideal = find_ideal(shots, index, exact)
    coins = max(len(part.support.free_bits([bit for bit, _ in part.recorded])) for part in program.parts)
    listed = [verdict for verdict in rules.verdicts if tally.total(verdict) or verdict in ideal.verdicts]
    intervals = {verdict: across_repeats(tally.by_repeat(verdict, among="kept")) for verdict in listed}
    intervals["impossible"] = across_repeats(tally.by_repeat("impossible", among="shots"))

    def verdicts(prefix: str) -> Mapping[str, int]:
        return Frozen({verdict: count for verdict in listed if (count := tally.total(prefix + verdict))})

    notes = list(program.notes)
    if tally.boards is None:
        notes.append(
            f"More than {limits.LISTED_BOARDS:,} different boards came up, so they are not listed; "
            "export has each shot."
        )
    if ideal.shots is not None:
        notes.append(describe_sample(ideal.shots))
    stuck = None if state == "predicted" else _stuck_warning(shots, index, tally)
    return GameResult(
        name=program.game.name,
        rules=program.game.rules,
        source=program.game.source,
        state=state,
        shots=tally.total("shots"),
        checks=max(part.checks for part in program.parts),
        steered=coins if history == "steer" else 0,
        impossible=tally.total("impossible"),
        kept=tally.total("kept"),
        boards=_listed(tally.boards),
        verdicts=verdicts(""),
        filtered=Counts(None if tally.boards is None else _listed(tally.filtered_boards), verdicts("filtered ")),
        intervals=Frozen(intervals),
        ideal=Frozen(ideal.verdicts),
        ideal_is_sampled=exact.verdicts is None,
        computed=not shots.plan.slots_by_game[index],
        notes=tuple(notes),
        warnings=tuple(filter(None, [_nothing_kept(tally, history, coins), stuck])),
        _sheets=rules.sheets(program.parts[0], tally.counts) if tally.counts else (),
        _program=program,
        ideal_shots=ideal.shots,
    )


def _listed(boards: Counter[bytes] | None) -> Mapping[str, int] | None:
    if boards is None:
        return None
    # A batch repeats the same few hundred boards, so their texts are shared.
    return Frozen({sys.intern(board.decode()): count for board, count in boards.most_common()})


def _stuck_warning(shots: RunShots, index: int, tally: Tally) -> str | None:
    """A lean that the calibration predicts is no fault. The prediction is made only once a lean has been seen."""
    plan, leaning = shots.plan, leaning_bits(tally)
    if leaning and plan.device:
        if plan.origin == "simulated":  # its shots were drawn from the calibration
            return None
        if size := shots.size_predictions([index], wanted=_LEAN_PREDICTION_SHOTS)[index].shots:
            chunks = shots.predicted(index, calibrations=shots.store.calibrations(plan.run), shots=size)
            leaning = beyond_prediction(leaning, Tally.of(tally.program, chunks, history=plan.config.history))
    return lean_warning(tally, leaning)


def _nothing_kept(tally: Tally, history: str, coins: int) -> str | None:
    if tally.total("kept") or not (shots := tally.total("shots")):
        return None
    if history == "postselect" and coins:
        odds = f"{2**coins:,}" if coins < 40 else f"2^{coins}"
        return (
            f"no shot was kept: only 1 in {odds} falls as recorded by chance, and there were {shots:,}. "
            f"Use {option('history', 'steer')}, which loses none that way, or take more shots"
        )
    return (
        f"no shot was kept: in all {counted(shots, 'shot')}, a reading went against the record or the game ended "
        f"before it. Take more shots, or use {option('history', 'ignore')} to see what was read"
    )

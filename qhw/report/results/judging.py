"""Building the results: the numbers of the analysis, with their notes and warnings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qhw._util.advice import Call
from qhw._util.frozen import Frozen
from qhw._util.timeouts import Deadline
from qhw.analysis import ideal
from qhw.analysis.certificates import level_for
from qhw.analysis.mitigation import mitigator_for
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import RunShots
from qhw.analysis.summary import GameSummary, select_games, summarise_game, tally_games
from qhw.errors import InputError
from qhw.execution.watcher import Watcher, describe_stops
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.planning.simulating import engines_of, run_simulator, simulator_for
from qhw.program.parts import Program
from qhw.report.results.certificates import CertifiedGame, certify_game
from qhw.report.results.copies import judge_copies
from qhw.report.results.judged import Counts, ExactGame, Judged, JudgedGame, JudgedRun, Mitigated
from qhw.report.results.notes import describe_cut_prediction, game_notes, game_warnings, lasting_warnings
from qhw.report.results.probes import judge_probe
from qhw.store.ledger import Ledger
from qhw.store.store import Store, surpluses


def exact_result(program: Program) -> ExactGame:
    """Work out a game's chances on a perfect device."""
    exact = ideal.exact_of(program)
    verdicts = None if exact.verdicts is None else Frozen(rules_named(program.game.rules).in_order(exact.verdicts))
    return ExactGame(program.game.name, program.game.rules, exact.boards, verdicts, exact.reason, program)


def run_result(
    plan: Plan,
    store: Store,
    watcher: Watcher,
    *,
    game: str | None = None,
    predicted: bool = False,
    deadline: Deadline | None = None,
) -> JudgedRun[Any]:
    """Judge a run's stored shots, or with `predicted` a simulation of its circuits. `game` picks one by name."""
    if predicted and plan.origin == "imported":
        raise InputError(f"run {plan.run} came from a file, so there is no calibration to predict it from")
    shots, ledger = RunShots(plan, store, deadline), Ledger.of(store, plan)
    if plan.purpose == "bank":
        return assemble_run_result(plan, store, [])
    if plan.purpose == "probe":
        if predicted or game:
            raise InputError(f"run {plan.run} is a probe, which has no game to choose or to predict")
        return judge_probe(plan, store, assemble_run_result(plan, store, []))
    plan, chosen = shots.plan, select_games(plan, game)
    copies = {} if predicted else judge_copies(plan, store, chosen)
    sizes = shots.size_predictions(chosen, wanted=shots.planned) if predicted else {}
    is_certify, history = plan.purpose == "certify", plan.config.history
    level, mitigator = (level_for(plan), None) if is_certify else (0.0, mitigator_for(shots))
    games: list[Any] = []
    tallies = tally_games(shots, chosen)  # lazy, and read only for a run's own shots of games
    for done, index in enumerate(chosen, 1):
        program = plan.programs[index]
        if predicted:
            chunks, state = shots.predicted(index, calibrations={}, shots=sizes[index].shots), "predicted"
        else:
            chunks, state = shots.observed(index), _state_of(shots, index, ledger)
        result: JudgedGame | CertifiedGame
        if is_certify:
            result = certify_game(program, chunks, level=level, state=state)
        else:
            if predicted:
                tally, exact = Tally.of(program, chunks, history=history), ideal.exact_of(program)
                summary = summarise_game(shots, index, tally, exact, is_prediction=True)
            else:
                summary = summarise_game(shots, index, *next(tallies), mitigator=mitigator)
            result = game_result(summary, history=history, state=state)
        cut = [describe_cut_prediction(sizes[index])] if predicted and sizes[index].is_cut else []
        warnings = *cut, *result.warnings, *lasting_warnings(plan, index, None if predicted else shots.misordered_by)
        games.append(
            replace(result, warnings=warnings, calibrated=shots.calibrated(index), copies=copies.get(index, ()))
        )
        watcher.progress("reconciling", done, len(chosen))
    return assemble_run_result(plan, store, games, predicted=predicted)


def assemble_run_result(
    plan: Plan, store: Store, games: Sequence[Judged], *, predicted: bool = False
) -> JudgedRun[Judged]:
    """Put the facts of the run around the results of its games."""
    engines: set[str] = set()
    if plan.origin == "simulated" and plan.provider and not predicted:
        engines = {plan.backend}
    elif predicted or plan.origin == "simulated":
        engines = engines_of(plan, simulator_for(plan) if predicted else run_simulator(plan))
    ledger, notes = Ledger.of(store, plan), list(plan.notes)
    if not predicted:
        notes += [*miscount_notes(plan, store), *(line[0].upper() + line[1:] for line in describe_stops(plan, ledger))]
    if plan.purpose == "certify" and plan.config.mitigate:
        notes.append("A certificate is never mitigated, for its bound would then be void.")
    if plan.purpose == "bank":
        notes.append(f"This run is for the bank, so its shots are not shown. For what is left of them: {Call('bank')}")
    if ledger.unbilled and plan.seconds and not predicted:
        notes.append(f"The bill is not final; to update it: {Call('status', plan.run)}")
    return JudgedRun(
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
        purpose=plan.purpose,
        notes=tuple(notes),
        games=tuple(games),
        _plan=plan,
        _simulators=tuple(sorted(engines)),
    )


def miscount_notes(plan: Plan, store: Store) -> list[str]:
    """A note if the backend gave more shots than were asked for, or fewer."""
    if not (worst := max(map(abs, surpluses(store, plan)), default=0)):
        return []
    return [
        f"The counts from {plan.backend} do not add up to the shots that were asked for, as happens when they are "
        f"rounded. They are off by up to {worst:,} for a circuit, and are kept as they came."
    ]


def game_result(summary: GameSummary, *, history: str, state: str = "done") -> JudgedGame:
    """A game's summary, with its notes and warnings."""
    program = summary.program
    rules = rules_named(program.game.rules)
    return JudgedGame(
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
        mitigated=_mitigated(summary),
    )


def _state_of(shots: RunShots, index: int, ledger: Ledger) -> str:
    unfinished = {ledger.jobs[job].state for job in shots.jobs_of(index)} - {"collected"}
    return min(unfinished, default="done")


def _mitigated(summary: GameSummary) -> Mitigated | None:
    if not (found := summary.mitigation):
        return None
    # A verdict that cannot happen and was never seen is left out, as it is from the counts.
    listed = {name: each for name, each in found.verdicts.items() if name in summary.intervals or each.value > 1e-12}
    return Mitigated(found.source, None if found.boards is None else Frozen(found.boards), Frozen(listed))

"""A comparison as it is shown: the numbers of the analysis, each run's result, and the closing sentences."""

from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

from qhw.analysis.ranking import Ranking, rank_runs
from qhw.analysis.run_comparison import RunComparison, SharedGame, SideBySide, compare_run, set_side_by_side
from qhw.analysis.sources import validate_not_banked
from qhw.analysis.timelines import Timeline
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.planning.passes import DEFERRED_NOTE
from qhw.planning.plan import Plan
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.comparison_json import encode
from qhw.report.results.copies import judge_copies
from qhw.report.results.judged import JudgedGame, JudgedRun, labels_json
from qhw.report.results.judging import assemble_run_result, game_result, miscount_notes, run_result
from qhw.report.results.notes import lasting_warnings, run_conclusion, side_by_side_conclusion, uncertainty_phrase
from qhw.report.results.ranking import name_runs, ranking_conclusion, ranking_json
from qhw.report.results.timelines import require_timeline, timeline_json, timeline_of
from qhw.store.store import Store

_SETTINGS = (
    "label",
    "shots",
    "repeats",
    "pack",
    "copies",
    "verify",
    "history",
    "feed_forward",
    "deferred",
    "measure_2",
    "idle_noise",
    "twirl",
    "rep_delay_us",
    "noise_scale",
)


@dataclass(frozen=True)
class RunReport(RunComparison):
    """One run's comparison with its wording. `result.games` is in step with `games`."""

    result: JudgedRun
    uncertainty: str
    sentence: str
    caveats: list[str]  # on how the shots were taken

    def to_json(self) -> dict[str, Any]:
        games = zip(self.games, self.result.games, strict=True)
        return {
            "run": self.plan.run,
            "backend": self.plan.backend,
            "origin": self.plan.origin,
            "dynamical_decoupling": _decoupling(self.plan, {game.content for game in self.games}),
            "uncertainty": self.uncertainty,
            "sentence": self.sentence,
            "caveats": self.caveats,
            "batch": encode(self.batch),
            "blame": encode(self.blame),
            "readout": encode(self.readout),
            "rounds": encode(self.rounds),
            "rest": encode(self.rest),
            "games": [encode(game) | _from_result(result) for game, result in games],
        }


@dataclass(frozen=True)
class Across:
    """Several runs side by side. `differences` has each run's value of every setting that they do not share."""

    games: list[SharedGame]
    differences: dict[str, list[Any]]
    shot_noise_sentence: str  # on the two runs that are furthest apart
    names: list[str]  # of the runs, in the order that they were given
    ranking: Ranking

    @property
    def sentence(self) -> str:
        return ranking_conclusion(self.ranking) if self.ranking.games else self.shot_noise_sentence

    def to_json(self) -> dict[str, Any]:
        return {
            "games": encode(self.games),
            "differences": encode(self.differences),
            "sentence": self.shot_noise_sentence,
            "ranking": ranking_json(self.ranking),
        }


@dataclass(frozen=True)
class Comparison:
    """All that the terminal, the page and the JSON show. `across` is None for a single run."""

    runs: list[RunReport]
    across: Across | None
    timeline: Timeline | None = None
    certified: Sequence[tuple[Plan, JudgedRun[CertifiedGame]]] = ()  # runs of `certify`, in place of `runs`

    @property
    def plans(self) -> list[Plan]:
        return [*(run.plan for run in self.runs), *(plan for plan, _ in self.certified)]

    @property
    def results(self) -> list[JudgedRun[Any]]:
        return [*(run.result for run in self.runs), *(result for _, result in self.certified)]

    def to_json(self) -> dict[str, Any]:
        across = self.across.to_json() if self.across else None
        timeline = timeline_json(self.timeline) if self.timeline else None
        runs = [*(run.to_json() for run in self.runs), *(result.to_json() for _, result in self.certified)]
        return {"format": 1, "runs": runs, "across": across, "timeline": timeline}


def compare_runs(plans: Sequence[Plan], store: Store, watcher: Watcher, *, game: str | None = None) -> Comparison:
    """Compare each run with the ideal and with its calibration, and the runs with each other."""
    if len({plan.run for plan in plans}) < len(plans):
        raise InputError("a run is named twice")
    without_shots = [plan for plan in plans if plan.study and plan.provider and not store.collected(plan.run)]
    if len(without_shots) < len(plans):  # one failed job must not hide the rest of a study
        for plan in without_shots:
            watcher.warn(f"arm {plan.arm.name} has no shots, so run {plan.run} is left out")
        plans = [plan for plan in plans if plan not in without_shots]
    follow = require_timeline if any(plan.purpose == "probe" for plan in plans) else timeline_of
    timeline = follow(plans, store, game=game)
    plans = [plan for plan in plans if plan.purpose != "probe"]  # a probe has no games, and is only in the timeline
    if any(plan.purpose == "certify" for plan in plans):
        return _compare_certified(plans, timeline, store, watcher, game=game)
    runs = [_report_run(compare_run(plan, store, watcher, game=game), store) for plan in plans]
    if len(runs) < 2:
        return Comparison(runs, None, timeline)
    shared = set_side_by_side(runs)
    differences = _find_differences(runs, shared)
    entrants = name_runs(plans)
    across = Across(
        games=shared.games,
        differences=differences,
        shot_noise_sentence=side_by_side_conclusion(shared, differences),
        names=[entrant.name for entrant in entrants],
        ranking=rank_runs(entrants, store, watcher, game=game),
    )
    return Comparison(runs, across, timeline)


def _compare_certified(
    plans: Sequence[Plan], timeline: Timeline | None, store: Store, watcher: Watcher, *, game: str | None
) -> Comparison:
    if other := next((plan for plan in plans if plan.purpose != "certify"), None):
        validate_not_banked(other)
        raise InputError(
            f"run {other.run} played its games and has no fidelity, so it cannot be compared with a run of certify"
        )
    certified = [(plan, run_result(plan, store, watcher, game=game)) for plan in plans]
    if len(plans) < 2:
        return Comparison([], None, timeline, certified)
    ranking = rank_runs(name_runs(plans), store, watcher, game=game)
    calibrations = [next(iter(store.calibrations(plan.run).values()), plan.device) for plan in plans]
    differences = _differing(_facts(plans, calibrations, ()))
    names = [entrant.name for entrant in ranking.entrants]
    return Comparison([], Across([], differences, ranking_conclusion(ranking), names, ranking), timeline, certified)


def _from_result(result: JudgedGame) -> dict[str, Any]:
    mitigated = result.mitigated.to_json() if result.mitigated else None
    return {"warnings": list(result.warnings), "mitigated": mitigated, **labels_json(result)}


def _report_run(run: RunComparison, store: Store) -> RunReport:
    plan = run.plan
    places = {program.game.name: index for index, program in enumerate(plan.programs)}
    indices = [places[summary.program.game.name] for summary in run.summaries]
    copies, games = judge_copies(plan, store, indices), []
    for index, summary in zip(indices, run.summaries, strict=True):
        game = game_result(summary, history=plan.config.history)
        warnings = *game.warnings, *lasting_warnings(plan, index, run.misordered_by)
        games.append(replace(game, warnings=warnings, copies=copies.get(index, ())))
    result = assemble_run_result(plan, store, games)
    caveats = miscount_notes(plan, store)
    if plan.measured and not run.misordered_by:
        caveats.append(f"The calibration that predicts it has the figures that run {plan.measured.run} measured.")
    if len(dates := sorted({device.calibrated for device in store.calibrations(plan.run).values()})) > 1:
        caveats.append(f"Its jobs ran under {len(dates)} calibrations, from {dates[0]} to {dates[-1]}.")
    if any(DEFERRED_NOTE in program.notes for program in plan.programs):
        caveats.append(DEFERRED_NOTE)
    return RunReport(
        **vars(run),
        caveats=caveats,
        result=result,
        uncertainty=uncertainty_phrase(run.repeats),
        sentence=run_conclusion(run),
    )


def _facts(
    plans: Sequence[Plan], calibrations: Sequence[Device | None], contents: Collection[str]
) -> dict[str, list[Any]]:
    """How each run ran these games, or all its own if none is given."""
    return {
        "backend": [plan.backend for plan in plans],
        "day": [plan.created[:10] for plan in plans],
        "calibration": [device.calibrated if device else None for device in calibrations],
        "games in a circuit": [_most_side_by_side(plan, contents) for plan in plans],
        "rounds": [plan.rounds for plan in plans],
        **{key: [getattr(plan.config, key) for plan in plans] for key in _SETTINGS},
        "dynamical_decoupling": [
            _decoupling(plan, contents or {program.content for program in plan.programs}) for plan in plans
        ],
    }


def _differing(facts: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: values for name, values in facts.items() if len(set(values)) > 1}


def _find_differences(runs: Sequence[RunComparison], shared: SideBySide) -> dict[str, list[Any]]:
    differences = _differing(_facts([run.plan for run in runs], [run.calibration for run in runs], shared.contents))
    if any(qubits != game.qubits[0] for game in shared.games for qubits in game.qubits):
        differences["qubits"] = [
            sorted({qubit for game in shared.games for qubit in game.qubits[run]}) for run in range(len(runs))
        ]
    return differences


def _most_side_by_side(plan: Plan, contents: Collection[str]) -> int:
    """The most games in a circuit that holds one of these, or in any circuit if none is given."""
    wanted = {n for n, program in enumerate(plan.programs) if not contents or program.content in contents}
    in_each = ({slot.game for slot in circuit} for circuit in plan.circuits)
    return max((len(games) for games in in_each if games & wanted), default=0)


def _decoupling(plan: Plan, contents: Container[str]) -> bool | str:
    """Whether these games ran with decoupling. A run of an earlier version may have it for only some."""
    games = [n for n, program in enumerate(plan.programs) if program.content in contents and plan.slots_by_game[n]]
    decoupled = [game for game in games if plan.is_decoupled(game)]
    if 0 < len(decoupled) < len(games):
        return f"{len(decoupled)} of {len(games)} games"
    return bool(decoupled)

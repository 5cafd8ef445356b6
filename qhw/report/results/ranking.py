"""A ranking in sentences and as JSON, and the result of a study. A comparison of several runs reads the same way."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from qhw._util.advice import option
from qhw._util.text import counted, one_of, percent, quoted
from qhw.analysis.error_rates import FEWEST_GAMES
from qhw.analysis.ranking import Entrant, Ranking, Standing, rank_runs
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan, name_arm, setting_of
from qhw.planning.studies import chip_of
from qhw.report.results.columns import TidyRow, fact_columns
from qhw.report.results.comparison_json import encode
from qhw.report.results.notes import lasting_warnings
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_NOT_IN_NAMES = {"seed", "label", "max_qpu_seconds", "account", "instance", "scheduler", "layout_from", "mitigate"}
_CHANGING_THE_CHECKS = ("verify", "feed_forward")
_MOST_WARNINGS = 3  # of one kind, or of one run, which may have one for every game
_INTERVALS = ("impossible", "behind_best", "measurement_error", "two_qubit_gate_error", "difference", "ratio")


def name_runs(plans: Sequence[Plan]) -> list[Entrant]:
    """Name runs by the settings in which they differ. Where those are the same, add their labels or their ids."""
    if all(plan.study for plan in plans) and len({(plan.arm.study, *plan.arm.settings) for plan in plans}) == 1:
        entrants = [Entrant(plan.arm.name, plan.arm.settings, plan) for plan in plans]
        if len({entrant.name for entrant in entrants}) == len(plans):
            return entrants
    values = {key: [setting_of(plan.config, key) for plan in plans] for key in Config.model_fields}
    values["backend"] = [plan.backend for plan in plans]
    values["run"] = [plan.run for plan in plans]
    keys = [key for key in Config.model_fields if key not in _NOT_IN_NAMES and len(set(values[key])) > 1]
    for extra in "label", "run":
        names = {tuple(values[key][number] for key in keys) for number in range(len(plans))}
        if len(names) < len(plans) and len(set(values[extra])) > 1:
            keys.append(extra)
    settings = [{key: values[key][number] for key in keys} for number in range(len(plans))]
    return [Entrant(name_arm(each), each, plan) for each, plan in zip(settings, plans, strict=True)]


def ranking_json(ranking: Ranking) -> dict[str, Any]:
    effects = [
        {
            "setting": effect.setting,
            "value": effect.value,
            "baseline": effect.baseline,
            "difference": encode(effect.contrast.difference),
            "ratio": encode(effect.contrast.ratio),
            "beyond_chance": effect.contrast.is_beyond_chance,
        }
        for effect in ranking.effects
    ]
    moved = [
        {"arm": each.entrant.name, "than": each.other.name, "games": each.moved, "of": each.games}
        for each in ranking.moved
    ]
    return {
        "games_ranked": ranking.games,
        "arms": [_standing_json(standing) for standing in ranking.standings],
        "effects": effects,
        "other_qubits": moved,
        "sentence": ranking_conclusion(ranking),
        "notes": list(ranking_notes(ranking)),
    }


def ranking_conclusion(ranking: Ranking) -> str:
    """Which run errs least, and whether the others are behind it by more than chance."""
    ranked = [(each, each.impossible.value) for each in ranking.standings if each.impossible]
    if not ranked:
        return "There is nothing to rank, as no game has shots and a check in all of them."
    (best, least), *others = ranked
    games = counted(ranking.games, "game")
    if not others:
        return f"Only {best.entrant.name} can be ranked: on {games}, {percent(least)} of its shots are impossible."
    close = [each.entrant.name for each, _ in others if each.behind_best and each.behind_best.low <= 0]
    worst, most = others[-1]
    is_clear_here = bool(best.impossible and worst.impossible and best.impossible.high < worst.impossible.low)
    if len(close) == len(others) and not is_clear_here:
        return (
            f"On {games}, {percent(least)} to {percent(most)} of the shots are impossible, and no gap is beyond chance."
        )
    sentence = (
        f"On {games}, {best.entrant.name} has the fewest impossible shots, {percent(least)}, and "
        f"{worst.entrant.name} the most, {percent(most)}."
    )
    if len(close) == len(others):
        return f"{sentence} That is more than shot noise, but the gap varies too much to speak for other games."
    if not close:
        chance = "shot noise" if ranking.games == 1 else "chance"
        return f"{sentence} The first leads by more than {chance}."
    return f"{sentence} Within chance of the first, given how the gap varies between games: {'; '.join(close)}."


def ranking_notes(ranking: Ranking) -> Iterator[str]:
    """What a reader must know before trusting the order."""
    standings = ranking.standings
    plans = [standing.entrant.plan for standing in standings]
    for each in ranking.twins[:_MOST_WARNINGS]:
        yield (
            f"Warning: {each.entrant.name} and {each.other.name} ran the same circuits with the same options, "
            f"so a gap between them is no effect of {one_of(each.settings)}."
        )
    for standing in standings:
        name, _, plan = standing.entrant
        warnings = [
            f"{quoted(program.game.name)}: {warning}"
            for index, program in enumerate(plan.programs)
            for warning in lasting_warnings(plan, index, standing.misordered_by)
        ]
        if more := warnings[_MOST_WARNINGS:]:
            warnings[_MOST_WARNINGS:] = [f"and {counted(len(more), 'more warning')}"]
        yield from (f"Warning: {name}: {warning}." for warning in warnings)
    most = max(len(plan.programs) for plan in plans)
    if 0 < ranking.games < most:
        yield f"The ranking is on {ranking.games:,} of {most:,} games: those with shots and a check in every arm."
    for standing in standings:
        if not any(part.checks for program in standing.entrant.plan.programs for part in program.parts):
            yield f"{standing.entrant.name} cannot show an error; {option('verify', True)} adds checks."
    if keys := [key for key in _CHANGING_THE_CHECKS if len({getattr(plan.config, key) for plan in plans}) > 1]:
        yield (
            f"Changing {one_of(keys)} changes the circuits, and more checks catch more errors. "
            "So rank devices only between arms that agree in it."
        )
    if any(each.games and each.entrant.plan.device and not any(each.rates) for each in standings):
        yield f"To fit the error of a measurement and of a gate takes {FEWEST_GAMES} games or more, of several sizes."
    yield from _notes_on_qubits(ranking)


def _notes_on_qubits(ranking: Ranking) -> Iterator[str]:
    by_chip = defaultdict(list)
    for plan in (each.entrant.plan for each in ranking.standings if each.entrant.plan.device):
        by_chip[chip_of(plan.backend)].append(plan)
    for each in ranking.moved:
        games = f"{each.moved:,} of {counted(each.games, 'game')}"
        yield f"{each.entrant.name} ran {games} on other qubits than {each.other.name}, which is part of any gap."
    if not ranking.moved and any(len(plans) > 1 for plans in by_chip.values()):
        yield "Arms on one chip ran every game on the same qubits."
    if len(by_chip) > 1:
        yield "Arms on different chips have different qubits, chosen for each chip."


def _standing_json(standing: Standing) -> dict[str, Any]:
    name, settings, plan = standing.entrant
    return {
        "rank": standing.rank,
        "name": name,
        "settings": dict(settings),
        "run": plan.run,
        "backend": plan.backend,
        "origin": plan.origin,
        "impossible": encode(standing.impossible),
        "behind_best": encode(standing.behind_best),
        "measurement_error": encode(standing.rates.measurement),
        "two_qubit_gate_error": encode(standing.rates.two_qubit_gate),
    }


@dataclass(frozen=True, repr=False)
class RankedStudy:
    """A study's arms, ranked by their impossible shots, with the effect of each setting.

    Attributes:
        study: The id under which it is stored.
        state: "done", or the state of an arm that is not.
        runs: Each arm's run id by the arm's name, the best first.
        jobs: How many jobs it has on hardware. Arms share them where they can.
        qpu_seconds: What all of them were charged, or None if the provider does not say.
        sentence: The finding.
        notes: What a reader should know before trusting it.
    """

    study: str
    state: str
    runs: dict[str, str]
    jobs: int
    qpu_seconds: float | None
    sentence: str
    notes: tuple[str, ...]
    _bill: str = field(compare=False)
    _ranking: Ranking = field(compare=False)

    def to_json(self) -> dict[str, Any]:
        """The document that `qhw study --json` prints."""
        facts = {"study": self.study, "state": self.state, "jobs": self.jobs, "qpu_seconds": self.qpu_seconds}
        return {"format": 1, **facts, **ranking_json(self._ranking), "notes": list(self.notes)}


def study_rows(study: RankedStudy, per: str) -> Iterator[TidyRow]:
    """A tidy table with a row for each "arm", each "effect", or each "game" in each arm."""
    if per not in ("arm", "effect", "game"):
        raise InputError('per: must be "arm", "effect" or "game"')
    return _game_rows(study._ranking) if per == "game" else map(_flatten, study.to_json()[f"{per}s"])


def _game_rows(ranking: Ranking) -> Iterator[TidyRow]:
    for standing in ranking.standings:
        name, settings, plan = standing.entrant
        places = {program.game.name: index for index, program in enumerate(plan.programs)}
        for game, errors in standing.games.items():
            row = {"arm": name, **settings, "run": plan.run, "origin": plan.origin, "game": game} | {
                "shots_taken": errors.shots,
                "impossible": errors.share,
                "checked_measurements": errors.measurements,
                "two_qubit_gates": errors.two_qubit_gates,
            }
            yield row | {key: value for key, value in fact_columns(plan, places[game]).items() if key not in row}


def study_result(arms: Sequence[Plan], store: Store, watcher: Watcher) -> RankedStudy:
    """Rank the arms on the shots that they have so far."""
    ranking = rank_runs(name_runs(arms), store, watcher)
    ledgers = [Ledger.of(store, arm) for arm in arms]
    bills = {ledger.bill for ledger in ledgers}
    return RankedStudy(
        study=arms[0].arm.study,
        state=next((ledger.state for ledger in ledgers if ledger.state != "done"), "done"),
        runs={each.entrant.name: each.entrant.plan.run for each in ranking.standings},
        jobs=len({job.shared for arm in arms for job in arm.jobs} - {None}),
        qpu_seconds=None if "missing" in bills else round(sum(ledger.seconds_charged for ledger in ledgers), 3),
        sentence=ranking_conclusion(ranking),
        notes=(*ranking_notes(ranking), *_notes_on_arms(arms)),
        _bill=next(bill for bill in ("missing", "pending", "approximate", "exact") if bill in bills),
        _ranking=ranking,
    )


def _notes_on_arms(arms: Sequence[Plan]) -> Iterator[str]:
    if len(arms) < arms[0].arm.arms:
        yield f"The store has only {len(arms)} of the study's {arms[0].arm.arms} arms."
    if any(arm.config.noise_scale != 1 and not arm.device for arm in arms):
        yield "noise_scale does nothing without a device's noise; choose a snapshot such as fake_kingston."
    if len({arm.config.mitigate for arm in arms}) > 1:
        yield "Impossible shots are counted before mitigation, so mitigate has no effect on them."
    on_device = defaultdict(list)
    for arm in (arm for arm in arms if arm.origin == "hardware" and arm.jobs):
        on_device[arm.backend].append({job.shared for job in arm.jobs})
    for device, jobs in on_device.items():
        if len(jobs) < 2:
            continue
        if all(each == jobs[0] for each in jobs):
            yield f"The arms on {device} took turns within the same jobs, so drift fell on them alike."
        else:
            yield (
                f"The arms on {device} could not share every job, which has one number of shots and one rest between "
                "them. Drift between jobs is part of any gap; set repeats to measure it."
            )


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in record.items():
        if key == "settings":
            row |= value
        elif key in _INTERVALS:
            for part, suffix in ("value", ""), ("low", "_low"), ("high", "_high"):
                row[key + suffix] = value[part] if value else float("nan")
        else:
            row.setdefault(key, value)
    return row

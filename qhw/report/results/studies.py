"""The result of a study: its ranking, its bill, and its tidy tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from qhw.analysis.error_rates import GameErrors
from qhw.analysis.ranking import Ranking, rank_runs
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan
from qhw.report.results.columns import TidyRow, fact_columns
from qhw.report.results.ranking import name_runs, ranking_conclusion, ranking_json, ranking_notes
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_INTERVALS = "impossible fidelity behind_best measurement_error two_qubit_gate_error difference ratio".split()  # noqa: SIM905


@dataclass(frozen=True, repr=False)
class RankedStudy:
    """A study's arms, ranked by their impossible shots or their fidelity, with the effect of each setting.

    Attributes:
        study: The id under which it is stored.
        rank_by: "impossible" or "fidelity".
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

    @property
    def rank_by(self) -> str:
        return self._ranking.rank_by

    def to_json(self) -> dict[str, Any]:
        """The document that `qhw study --json` prints."""
        facts = {"study": self.study, "state": self.state, "jobs": self.jobs, "qpu_seconds": self.qpu_seconds}
        return {"format": 1, **facts, **ranking_json(self._ranking), "notes": list(self.notes)}


def study_rows(study: RankedStudy, per: str) -> Iterator[TidyRow]:
    """A tidy table with a row for each "arm", "effect", effect on a "device", or "game" in an arm."""
    if per not in ("arm", "effect", "device", "game"):
        raise InputError('per: must be "arm", "effect", "device" or "game"')
    if per == "game":
        return _game_rows(study._ranking)
    document = study.to_json()
    records = document["arms" if per == "arm" else "effects"]
    if per == "device":
        if "backend" not in document["vary"]:
            raise InputError('per: the study does not vary backend; for its effects on its one device, give "effect"')
        records = [effect | each for effect in records for each in effect["by_device"]]
    left_out = "by_device", "depends_on", "impossible" if study.rank_by == "fidelity" else "fidelity"
    return (_flatten({key: value for key, value in each.items() if key not in left_out}) for each in records)


def _game_rows(ranking: Ranking) -> Iterator[TidyRow]:
    for standing in ranking.standings:
        name, settings, plan = standing.entrant
        places = {program.game.name: index for index, program in enumerate(plan.programs)}
        for game, score in standing.games.items():
            row: TidyRow = {"arm": name, **settings, "run": plan.run, "origin": plan.origin, "game": game}
            row["shots_taken"] = score.shots
            if isinstance(score, GameErrors):
                row["impossible"] = score.share
                row |= {"checked_measurements": score.measurements, "two_qubit_gates": score.two_qubit_gates}
            else:
                row |= {"fidelity": 1 - score.share, "states": score.state_count}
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
        yield "Arms are ranked on their shots before mitigation, so mitigate has no effect on the ranking."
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

"""Several runs side by side, on the games that they share."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from qhw._util.text import counted, percent
from qhw.analysis import statistics
from qhw.analysis.game_comparison import GameComparison, Share
from qhw.analysis.run_comparison import RunComparison, compare_run
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan
from qhw.store.store import Store

_SETTINGS = (
    "label",
    "shots",
    "repeats",
    "pack",
    "verify",
    "history",
    "feed_forward",
    "measure_2",
    "idle_noise",
)


@dataclass(frozen=True)
class SharedGame:
    """Each list has an entry for each run."""

    names: list[str]
    impossible: list[Share | None]
    total_variation: list[float | None]
    qubits: list[list[int]]
    p_value: float | None  # that the runs with the least and the most impossible shots differ by chance alone


@dataclass(frozen=True)
class Across:
    games: list[SharedGame]
    differences: dict[str, list[Any]]
    sentence: str


@dataclass(frozen=True)
class Comparison:
    runs: list[RunComparison]
    across: Across | None

    def to_json(self) -> dict[str, Any]:
        runs = [
            {"run": run.plan.run, "backend": run.plan.backend, "origin": run.plan.origin}
            | {"dynamical_decoupling": _decoupling(run, {game.content for game in run.games})}
            | {key: _plain(getattr(run, key)) for key in ("uncertainty", "sentence", "batch", "blame", "games")}
            for run in self.runs
        ]
        return {"format": 1, "runs": runs, "across": _plain(self.across)}


def compare_runs(plans: Sequence[Plan], store: Store, watcher: Watcher, *, game: str | None = None) -> Comparison:
    if len({plan.run for plan in plans}) < len(plans):
        raise InputError("a run is named twice")
    runs = [compare_run(plan, store, watcher, game=game) for plan in plans]
    return Comparison(runs, _across(runs) if len(runs) > 1 else None)


def _across(runs: Sequence[RunComparison]) -> Across:
    by_content = [{game.content: game for game in reversed(run.games)} for run in runs]
    contents = dict.fromkeys(g.content for g in runs[0].games if all(g.content in games for games in by_content))
    rows = [[games[content] for games in by_content] for content in contents]
    facts: dict[str, list[Any]] = {
        "backend": [run.plan.backend for run in runs],
        "day": [run.plan.created[:10] for run in runs],
        "calibration": [run.calibration and run.calibration.calibrated for run in runs],
        "games in a circuit": [
            max((len({slot.game for slot in each}) for each in run.plan.circuits), default=0) for run in runs
        ],
        **{key: [getattr(run.plan.config, key) for run in runs] for key in _SETTINGS},
        "dynamical_decoupling": [_decoupling(run, contents or {game.content for game in run.games}) for run in runs],
    }
    differences = {name: values for name, values in facts.items() if len(set(values)) > 1}
    if any(game.qubits != row[0].qubits for row in rows for game in row):
        differences["qubits"] = [
            sorted({qubit for game in games for qubit in game.qubits}) for games in zip(*rows, strict=True)
        ]
    shared = [
        SharedGame(
            names=[game.name for game in row],
            impossible=[game.impossible.observed if game.checks else None for game in row],
            total_variation=[
                game.distances["observed"].total_variation if "observed" in game.distances else None for game in row
            ],
            qubits=[game.qubits for game in row],
            p_value=_extremes_test([_impossible(game) for game in row]) if all(game.checks for game in row) else None,
        )
        for row in rows
    ]
    return Across(shared, differences, _sentence(runs, rows, differences))


def _decoupling(run: RunComparison, contents: Container[str]) -> bool | str:
    """Whether these games ran with decoupling. A simulation has none, and neither has a circuit with an `if`."""
    plan = run.plan
    games = [n for n, program in enumerate(plan.programs) if program.content in contents and plan.slots_by_game[n]]
    decoupled = sum(map(plan.is_decoupled, games))
    return f"{decoupled} of {len(games)} games" if 0 < decoupled < len(games) else decoupled > 0


def _impossible(game: GameComparison) -> tuple[int, int]:
    return round(game.impossible.observed.value * game.shots) if game.impossible.observed else 0, game.shots


def _pairs(runs: int) -> int:
    return runs * (runs - 1) // 2


def _extremes_test(counts: Sequence[tuple[int, int]]) -> float:
    least, *_, most = sorted(counts, key=lambda pair: pair[0] / pair[1])
    return statistics.sidak([float(statistics.fisher_exact(*least, *most))] * _pairs(len(counts)))


def _sentence(
    runs: Sequence[RunComparison], rows: list[list[GameComparison]], differences: dict[str, list[Any]]
) -> str:
    checked = [[_impossible(game) for game in row] for row in rows if all(game.checks for game in row)]
    if not checked:
        return "These runs share no game" + (
            " that has a check in all of them." if rows else ", going by the rules and moves."
        )
    shares = [sum(hits / shots for hits, shots in games) / len(checked) for games in zip(*checked, strict=True)]
    best, *_, worst = sorted(range(len(runs)), key=shares.__getitem__)
    pooled = statistics.cochran_mantel_haenszel([(*row[best], *row[worst]) for row in checked])
    seen = [run.batch.impossible.observed for run in (runs[best], runs[worst])]
    drifting = any(run.plan.config.repeats > 1 for run in runs) and seen[0] and seen[1] and seen[0].high >= seen[1].low
    cause = (
        "more than shot noise"
        if statistics.sidak([pooled] * _pairs(len(runs))) <= statistics.LEVEL
        else "within chance"
    )
    unlike = " Their circuits differ, so the shares do not rank the devices." * bool(
        {"verify", "feed_forward"} & set(differences)
    )
    return (
        f"On {counted(len(checked), 'shared game')} with checks, {runs[worst].plan.run} has {percent(shares[worst])} "
        f"impossible shots and {runs[best].plan.run} has {percent(shares[best])}: the difference is "
        f"{'within the spread between repeats' if drifting else cause}.{unlike}"
    )


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        return {key: _plain(item) for key, item in (value if isinstance(value, dict) else value._asdict()).items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value

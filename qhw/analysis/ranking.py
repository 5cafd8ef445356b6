"""Ranking runs on the games that they share, and the effect of each setting.

Runs that played their games are ranked by their impossible shots, and runs of `certify` by their fidelity. Every figure
here is a share that errors take, so less is better: a fidelity is held as 1 less itself.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any, Literal, NamedTuple

from qhw._util.intervals import Chance
from qhw.analysis.contrasts import Contrast, Runs, contrast, differ_in_effect, difference
from qhw.analysis.error_rates import ErrorRates, GameErrors, count_errors, fit_error_rates, pool_errors
from qhw.analysis.fidelities import GameInfidelity, count_failures, pool_infidelities
from qhw.analysis.sources import RunShots, validate_not_banked
from qhw.analysis.statistics import LEVEL
from qhw.analysis.summary import select_games
from qhw.execution.studies import idle_settings
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan, Setting
from qhw.planning.studies import chip_of
from qhw.probing.choosing import with_best_copies
from qhw.probing.recall import wrong_bit_order
from qhw.program.coherence import checks_coherence
from qhw.program.ops import used_qubits
from qhw.store.store import Store

RankBy = Literal["impossible", "fidelity"]

GameKey = tuple[str, int]
"""A game's content, and how many games before it in its run have the same."""

_Shared = tuple[tuple[str, Setting], ...]
_Pairs = dict[_Shared, tuple[Sequence[Any], Sequence[Any]]]
"""By the settings that they share: the games of a run with a changed setting, and those of its baseline."""


class Entrant(NamedTuple):
    """A run, and the settings that tell it from the others."""

    name: str
    settings: Mapping[str, Setting]
    plan: Plan


@dataclass(frozen=True)
class Standing:
    """A run's place. It has no rank if none of its games has both shots and something to test."""

    entrant: Entrant
    rank: int | None
    share: Chance | None
    behind_best: Chance | None  # its interval allows for the best having been picked from all the runs
    rates: ErrorRates
    games: Mapping[str, GameErrors | GameInfidelity]  # by name, whether or not the other runs have them
    misordered_by: str | None  # the run which showed that its bits come in a wrong order


class Effect(NamedTuple):
    """What changing one setting from `baseline` to `value` does, over the runs that are otherwise alike."""

    setting: str
    value: Setting
    baseline: Setting
    contrast: Contrast
    by_device: dict[Setting, Contrast]  # by backend, if the runs have several
    devices_disagree: bool
    depends_on: dict[str, dict[Setting, Contrast]]  # for each value of the other settings that change the effect


class MovedGames(NamedTuple):
    """Games that two runs on one chip had on different qubits."""

    entrant: Entrant
    other: Entrant
    moved: int
    games: int
    resized: int  # those whose qubits in one run are among those in the other, which needs more


class Twins(NamedTuple):
    """Two runs that had the same circuits and options, though they differ in some `settings`."""

    entrant: Entrant
    other: Entrant
    settings: list[str]


@dataclass(frozen=True)
class Ranking:
    rank_by: RankBy
    entrants: Sequence[Entrant]  # as they were given
    standings: list[Standing]  # the best first
    games: int  # those that have shots and something to test in every ranked run
    blind: int  # those of them that would have no impossible shot on a device without coherence
    effects: list[Effect]
    moved: list[MovedGames]
    twins: list[Twins]


def ranked_by(plan: Plan) -> RankBy:
    return "fidelity" if plan.purpose == "certify" else "impossible"


def rank_runs(entrants: Sequence[Entrant], store: Store, watcher: Watcher, *, game: str | None = None) -> Ranking:
    """Rank runs on all their games, or on the named one. A setting's first value is the baseline of its effects."""
    entrants = [each._replace(plan=with_best_copies(each.plan, store)) for each in entrants]
    rank_by, counted = ranked_by(entrants[0].plan), []
    for done, entrant in enumerate(entrants, 1):
        counted.append(_count_run(entrant.plan, store, game))
        watcher.progress("ranking", done, len(entrants))
    with_games = [games for games in counted if games]
    shared = [key for key in with_games[0] if all(key in games for games in with_games)] if with_games else []
    rows = {number: [games[key][1] for key in shared] for number, games in enumerate(counted) if games and shared}
    pool = pool_infidelities if rank_by == "fidelity" else pool_errors
    shares = {number: pool(row) for number, row in rows.items()}
    order = sorted(shares, key=lambda number: shares[number].value)

    standings = []
    for number in [*order, *(number for number in range(len(entrants)) if number not in shares)]:
        rank = behind = None
        if number in shares:
            rank = 1 + sum(share.value < shares[number].value for share in shares.values())
            if number != order[0]:
                behind = difference([rows[number]], [rows[order[0]]], level=LEVEL / comb(len(order), 2))
        plan, games = entrants[number].plan, dict(counted[number].values())
        # A simulator without a device has no native gates, and a file's shots came from a circuit that we never saw.
        rates = fit_error_rates(list(games.values())) if plan.device and rank_by == "impossible" else ErrorRates()
        misordered_by = wrong_bit_order(plan, store)
        standings.append(Standing(entrants[number], rank, shares.get(number), behind, rates, games, misordered_by))
    twins = {
        (first, second): Twins(one, other, idle)
        for (first, one), (second, other) in combinations(enumerate(entrants), 2)
        if (idle := idle_settings(one.plan, other.plan, (one.settings, other.settings)))
    }
    return Ranking(
        rank_by=rank_by,
        entrants=entrants,
        standings=standings,
        games=len(shared),
        blind=_count_blind([entrants[number].plan for number in rows], shared) if rank_by == "impossible" else 0,
        effects=list(find_effects([each.settings for each in entrants], rows, twins)),
        moved=list(_find_moved_games(entrants)),
        twins=list(twins.values()),
    )


def _game_keys(plan: Plan) -> list[GameKey]:
    seen: Counter[str] = Counter()
    keys = []
    for program in plan.programs:
        keys.append((program.content, seen[program.content]))
        seen[program.content] += 1
    return keys


def _count_run(plan: Plan, store: Store, name: str | None) -> dict[GameKey, tuple[str, Any]]:
    """Each game's name, and its `GameErrors` or its `GameInfidelity`."""
    validate_not_banked(plan)
    shots, keys = RunShots(plan, store), _game_keys(plan)
    counted: dict[GameKey, tuple[str, Any]] = {}
    for index in filter(shots.whole_repeats, select_games(plan, name)):
        program = plan.programs[index]
        if plan.purpose == "certify" and program.parts:
            counted[keys[index]] = program.game.name, count_failures(program, shots.observed(index))
        elif any(part.checks for part in program.parts):
            counted[keys[index]] = program.game.name, count_errors(shots, index)
    return counted


def _count_blind(plans: Sequence[Plan], games: Sequence[GameKey]) -> int:
    programs = [dict(zip(_game_keys(plan), plan.programs, strict=True)) for plan in plans]
    circuits = ({part.ops: part for each in programs for part in each[key].parts} for key in games)
    return sum(not any(map(checks_coherence, parts.values())) for parts in circuits)


def find_effects(
    settings: Sequence[Mapping[str, Setting]], rows: Mapping[int, Sequence[Any]], twins: Container[tuple[int, int]] = ()
) -> Iterator[Effect]:
    """`settings` has those of each run, and `rows` the games of each run that is ranked, by its number."""
    for setting in settings[0]:
        runs: dict[Setting, dict[_Shared, int]] = defaultdict(dict)
        for number in rows:
            others = tuple((key, value) for key, value in settings[number].items() if key != setting)
            runs[settings[number].get(setting)].setdefault(others, number)
        values = list(runs)
        for position, value in enumerate(values):
            for baseline in values[:position]:
                alike = {key: (runs[value][key], runs[baseline][key]) for key in runs[value] if key in runs[baseline]}
                pairs = {
                    key: (rows[a], rows[b]) for key, (a, b) in alike.items() if (min(a, b), max(a, b)) not in twins
                }
                if pairs:
                    yield _effect(setting, value, baseline, pairs)
                    break


def _effect(setting: str, value: Setting, baseline: Setting, pairs: _Pairs) -> Effect:
    """A mean can hide that the effect is there on one device only, or only beside another setting."""
    splits: dict[str, dict[Setting, _Pairs]] = defaultdict(lambda: defaultdict(dict))
    for shared, pair in pairs.items():
        for other in shared:
            splits[other[0]][other[1]][tuple(each for each in shared if each != other)] = pair
    devices = splits.pop("backend", {})
    # What the devices do to another setting's effect is told under that setting.
    depends_on = {
        key: _contrast_each(split)
        for key, split in splits.items()
        if setting != "backend" and _disagree(split, level=LEVEL / len(splits))
    }
    mean = contrast(*_sides(pairs.values()))
    return Effect(setting, value, baseline, mean, _contrast_each(devices), _disagree(devices, level=LEVEL), depends_on)


def _sides(pairs: Iterable[tuple[Sequence[Any], Sequence[Any]]]) -> tuple[Runs, Runs]:
    changed, baseline = zip(*pairs, strict=True)
    return changed, baseline


def _contrast_each(split: Mapping[Setting, _Pairs]) -> dict[Setting, Contrast]:
    return {value: contrast(*_sides(pairs.values())) for value, pairs in split.items()}


def _disagree(split: Mapping[Setting, _Pairs], *, level: float) -> bool:
    for ours, theirs in combinations(split.values(), 2):
        # Only settings that both have count, or a missing arm would pass for a difference between the two.
        if both := [key for key in ours if key in theirs]:
            compared = (_sides(each[key] for key in both) for each in (ours, theirs))
            if differ_in_effect(*compared, level=level / comb(len(split), 2)):
                return True
    return False


def _find_moved_games(entrants: Sequence[Entrant]) -> Iterator[MovedGames]:
    """Each run is held against the first on its chip."""
    first_on: dict[str, tuple[Entrant, dict[GameKey, set[int]]]] = {}
    for entrant in (entrant for entrant in entrants if entrant.plan.device):
        plan = entrant.plan
        qubits = {
            key: set(used_qubits(op for slot in slots for op in slot.ops))
            for key, slots in zip(_game_keys(plan), plan.slots_by_game, strict=True)
        }
        other, theirs = first_on.setdefault(chip_of(plan.backend), (entrant, qubits))
        shared = qubits.keys() & theirs.keys()
        if changed := [(qubits[key], theirs[key]) for key in shared if qubits[key] != theirs[key]]:
            resized = sum(a < b or b < a for a, b in changed)
            yield MovedGames(entrant, other, len(changed) - resized, len(shared), resized)

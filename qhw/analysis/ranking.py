"""Ranking runs by their impossible shots on the games that they share, and the effect of each setting."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

from qhw._util.intervals import Chance, pooled_chance
from qhw.analysis.error_rates import Contrast, ErrorRates, GameErrors, contrast, count_errors, fit_error_rates
from qhw.analysis.sources import RunShots, validate_not_banked
from qhw.analysis.statistics import LEVEL
from qhw.analysis.summary import select_games
from qhw.execution.studies import idle_settings
from qhw.execution.watcher import Watcher
from qhw.planning.plan import Plan, Setting
from qhw.planning.studies import chip_of
from qhw.probing.choosing import with_best_copies
from qhw.probing.recall import wrong_bit_order
from qhw.program.ops import used_qubits
from qhw.store.store import Store

GameKey = tuple[str, int]
"""A game's content, and how many games before it in its run have the same."""


class Entrant(NamedTuple):
    """A run, and the settings that tell it from the others."""

    name: str
    settings: Mapping[str, Setting]
    plan: Plan


@dataclass(frozen=True)
class Standing:
    """A run's place. It has no rank if none of its games has both shots and a check."""

    entrant: Entrant
    rank: int | None
    impossible: Chance | None
    behind_best: Chance | None  # its interval allows for the best having been picked from all the runs
    rates: ErrorRates
    games: Mapping[str, GameErrors]  # by name: all that have shots and a check, whether or not the others have them
    misordered_by: str | None  # the run which showed that its bits come in a wrong order


class Effect(NamedTuple):
    """What changing one setting from `baseline` to `value` does, over the runs that are otherwise alike."""

    setting: str
    value: Setting
    baseline: Setting
    contrast: Contrast


class MovedGames(NamedTuple):
    """Games that two runs on one chip had on different qubits."""

    entrant: Entrant
    other: Entrant
    moved: int
    games: int


class Twins(NamedTuple):
    """Two runs that had the same circuits and options, though they differ in some `settings`."""

    entrant: Entrant
    other: Entrant
    settings: list[str]


@dataclass(frozen=True)
class Ranking:
    standings: list[Standing]  # the best first
    games: int  # those that have shots and a check in every ranked run
    effects: list[Effect]
    moved: list[MovedGames]
    twins: list[Twins]


def rank_runs(entrants: Sequence[Entrant], store: Store, watcher: Watcher, *, game: str | None = None) -> Ranking:
    """Rank runs on all their games, or on the named one. A setting's first value is the baseline of its effects."""
    entrants = [each._replace(plan=with_best_copies(each.plan, store)) for each in entrants]
    counted = []
    for done, entrant in enumerate(entrants, 1):
        counted.append(_count_run(entrant.plan, store, game))
        watcher.progress("ranking", done, len(entrants))
    with_games = [games for games in counted if games]
    shared = [key for key in with_games[0] if all(key in games for games in with_games)] if with_games else []
    rows = {number: [games[key][1] for key in shared] for number, games in enumerate(counted) if games and shared}
    shares = {number: share for number, row in rows.items() if (share := _pool(row))}
    order = sorted(shares, key=lambda number: shares[number].value)

    standings = []
    for number in [*order, *(number for number in range(len(entrants)) if number not in shares)]:
        rank = behind = None
        if number in shares:
            rank = 1 + sum(share.value < shares[number].value for share in shares.values())
            if number != order[0]:
                behind = contrast([rows[number]], [rows[order[0]]], level=LEVEL / comb(len(order), 2)).difference
        games = dict(counted[number].values())
        # A simulator without a device has no native gates, and a file's shots came from a circuit that we never saw.
        rates = fit_error_rates(list(games.values())) if entrants[number].plan.device else ErrorRates()
        misordered_by = wrong_bit_order(entrants[number].plan, store)
        standings.append(Standing(entrants[number], rank, shares.get(number), behind, rates, games, misordered_by))
    twins = {
        (first, second): Twins(one, other, idle)
        for (first, one), (second, other) in combinations(enumerate(entrants), 2)
        if (idle := idle_settings(one.plan, other.plan, (one.settings, other.settings)))
    }
    effects, moved = _find_effects(entrants, rows, twins), _find_moved_games(entrants)
    return Ranking(standings, len(shared), list(effects), list(moved), list(twins.values()))


def _game_keys(plan: Plan) -> list[GameKey]:
    seen: Counter[str] = Counter()
    keys = []
    for program in plan.programs:
        keys.append((program.content, seen[program.content]))
        seen[program.content] += 1
    return keys


def _count_run(plan: Plan, store: Store, name: str | None) -> dict[GameKey, tuple[str, GameErrors]]:
    validate_not_banked(plan)
    shots, keys = RunShots(plan, store), _game_keys(plan)
    counted = {}
    for index in select_games(plan, name):
        program = plan.programs[index]
        if any(part.checks for part in program.parts) and shots.whole_repeats(index):
            counted[keys[index]] = program.game.name, count_errors(shots, index)
    return counted


def _pool(games: Sequence[GameErrors]) -> Chance | None:
    by_repeat = defaultdict(list)
    for game in games:
        for repeat, counts in game.repeats.items():
            by_repeat[repeat].append(counts)
    return pooled_chance(
        [(sum(hits for hits, _ in each), sum(shots for _, shots in each)) for each in by_repeat.values()]
    )


def _find_effects(
    entrants: Sequence[Entrant], rows: Mapping[int, list[GameErrors]], twins: Container[tuple[int, int]]
) -> Iterator[Effect]:
    for setting in entrants[0].settings:
        # For each value, its runs' numbers by their other settings.
        runs: dict[Setting, dict[tuple[Setting, ...], int]] = defaultdict(dict)
        for number in rows:
            settings = entrants[number].settings
            others = tuple(value for key, value in settings.items() if key != setting)
            runs[settings.get(setting)].setdefault(others, number)
        values = list(runs)
        for position, value in enumerate(values):
            for baseline in values[:position]:
                alike = [(runs[value][key], runs[baseline][key]) for key in runs[value] if key in runs[baseline]]
                if pairs := [pair for pair in alike if (min(pair), max(pair)) not in twins]:
                    found = contrast([rows[changed] for changed, _ in pairs], [rows[base] for _, base in pairs])
                    yield Effect(setting, value, baseline, found)
                    break


def _find_moved_games(entrants: Sequence[Entrant]) -> Iterator[MovedGames]:
    """Each run is held against the first on its chip."""
    first_on: dict[str, tuple[Entrant, dict[GameKey, list[int]]]] = {}
    for entrant in (entrant for entrant in entrants if entrant.plan.device):
        plan = entrant.plan
        qubits = {
            key: used_qubits(op for slot in slots for op in slot.ops)
            for key, slots in zip(_game_keys(plan), plan.slots_by_game, strict=True)
        }
        other, others_qubits = first_on.setdefault(chip_of(plan.backend), (entrant, qubits))
        shared = qubits.keys() & others_qubits.keys()
        if moved := sum(qubits[key] != others_qubits[key] for key in shared):
            yield MovedGames(entrant, other, moved, len(shared))

"""Matches and tournaments. A strategy of the user's own is loaded here, and only if this very call names it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from qhw import limits
from qhw._util.advice import Call, Placeholder, option
from qhw._util.text import keyword, quoted
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.files.writing import fresh_name
from qhw.live.contest import Contest
from qhw.live.contest_games import Player
from qhw.live.match import MatchResult, TournamentResult, match_result, tournament_result
from qhw.live.own_strategy import OwnStrategy, StrategyFunction, name_of, names_a_file, validate_think
from qhw.live.terms import Terms, validate_built_in

Strategy = str | StrategyFunction


@dataclass(frozen=True)
class Arrangements:
    """How a contest is run. Unlike its terms, all but the folder may change when it is resumed."""

    out: Path | None  # by default a new folder
    bank: bool
    think_seconds: float
    retry_failed: bool

    def as_options(self, folder: Path) -> dict[str, Any]:
        options: dict[str, Any] = {"out": folder}
        if self.bank:
            options["bank"] = True
        if self.think_seconds != limits.THINK_SECONDS:
            options["think"] = self.think_seconds
        return options


def play_match(
    runner: Runner, config: Config, terms: Terms, how: Arrangements, *, white: Strategy, black: Strategy
) -> MatchResult:
    """Play or resume the match whose games go to the folder `how.out`."""
    folder, entry = how.out or Path(fresh_name("match")), {"white": _spell(white), "black": _spell(black)}
    with runner.store.claimed(folder), ExitStack() as processes:
        contest = Contest(runner, config, folder, terms, kind="match", entry=entry, bank=how.bank)
        runner.resume_command = Call("match", **contest.options, **how.as_options(folder))
        players = (
            _enter(white, contest, how, processes, place=option("white")),
            _enter(black, contest, how, processes, place=option("black")),
        )
        return match_result(contest.play([players], retry_failed=how.retry_failed), contest.games)


def play_tournament(
    runner: Runner, config: Config, terms: Terms, how: Arrangements, *, strategies: Sequence[Strategy]
) -> TournamentResult:
    """Play or resume a tournament, in which each strategy has `terms.games` games as white against each other."""
    folder, names = how.out or Path(fresh_name("tournament")), list(map(_spell, strategies))
    if not 2 <= len(names) <= limits.STRATEGIES:
        raise InputError(f"a tournament takes from 2 to {limits.STRATEGIES} strategies, not {len(names)}")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{quoted(twice)} is named twice; for a strategy against itself, play a match")
    pairings = len(names) * (len(names) - 1)
    if pairings * terms.games > limits.GAMES:
        raise InputError(
            f"{pairings} pairings of {terms.games:,} games pass the limit of {limits.GAMES:,} games; "
            f"{option('games', limits.GAMES // pairings)} would fit"
        )
    with runner.store.claimed(folder), ExitStack() as processes:
        contest = Contest(runner, config, folder, terms, kind="tournament", entry={"strategies": names}, bank=how.bank)
        runner.resume_command = Call("tournament", *names, **terms.as_options(), **how.as_options(folder))
        players = [_enter(strategy, contest, how, processes, place="strategy") for strategy in strategies]
        common = contest.play(list(permutations(players, 2)), retry_failed=how.retry_failed)
        return tournament_result(common, contest.games)


def _is_built_in(strategy: Strategy) -> bool:
    return isinstance(strategy, str) and not names_a_file(strategy)


def _spell(strategy: Strategy) -> str:
    if callable(strategy):
        return Placeholder(name_of(strategy))  # without quotes, in the call that resumes
    return keyword(strategy) if _is_built_in(strategy) else name_of(strategy)


def _enter(strategy: Strategy, contest: Contest, how: Arrangements, processes: ExitStack, *, place: str) -> Player:
    think_seconds = validate_think(how.think_seconds)
    try:
        if _is_built_in(strategy):
            return validate_built_in(name_of(strategy), contest.setting.sample)
        return processes.enter_context(OwnStrategy(strategy, rules=contest.terms.rules, think_seconds=think_seconds))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None

"""Matches and tournaments in the terminal."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qhw import limits
from qhw._util.text import counted, keyword, percent
from qhw.cli.options import (
    Json,
    RetryFailed,
    RulesName,
    SetKeys,
    Think,
    Timeout,
    UseBank,
    Yes,
    configured,
    parse_game_keys,
)
from qhw.cli.terminal import print_json, show, table
from qhw.config import DEFAULT_RULES, NOT_FOR_LIVE_GAMES, Config

if TYPE_CHECKING:
    from qhw.live.contest import ContestResult
    from qhw.live.match import TournamentResult

_STRATEGY_HELP = "FILE.py:NAME, which runs that code, or one of qhw's: for q3t, such as classical, entangler or optimal"
_MOST_FORFEITS_SHOWN = 3  # for each strategy
_MOST_COLUMNS = 10

Strategy = Annotated[str, typer.Option(metavar="STRATEGY", help=_STRATEGY_HELP)]
First = Annotated[Literal["white", "black"], typer.Option(case_sensitive=False, help="The side that opens")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="For the games' files; by default a new folder")]
MaxMoves = Annotated[
    int, typer.Option(min=1, max=limits.MOVES, metavar="N", help="A game that lasts this long counts as a draw")
]


@configured(but=(*NOT_FOR_LIVE_GAMES, "shots"))
def match(
    config: Config,
    white: Strategy,
    black: Strategy,
    games: Annotated[int, typer.Option(min=1, max=limits.GAMES, metavar="N", help="How many games to play")] = 100,
    rules: RulesName = DEFAULT_RULES,
    keys: SetKeys = None,
    first: First = "white",
    out: Out = None,
    think: Think = limits.THINK_SECONDS,
    max_moves: MaxMoves = limits.MATCH_MOVES,
    bank: UseBank = None,
    as_json: Json = False,
    yes: Yes = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Play many games between two strategies."""
    from qhw.app.contests import Arrangements, play_match
    from qhw.cli.watching import running
    from qhw.live.terms import Terms
    from qhw.report.text.phrases import span

    terms = Terms(games, keyword(rules, "-"), parse_game_keys(keys), first, max_moves)
    with running(yes=yes, timeout=timeout) as runner:
        how = Arrangements(out, bool(bank), think, retry_failed)
        result = play_match(runner, config, terms, how, white=white, black=black)
    if as_json:
        print_json(result.to_json())
        return
    _show_heading(result, f"{counted(games, 'game')}{_of_rules(result)}, {result.sides[result.terms['first']]} first")
    names = {colour: f"{side} ({result.terms[colour]})" for colour, side in result.sides.items()} | {"draw": "draw"}
    rows = ((names[v], f"{n:,}", percent(n / games), span(*result.interval(v))) for v, n in result.verdicts.items())
    show(table(["winner", "games", "share", "95% interval"], rows), "")
    _show_ending(result)


@configured(but=(*NOT_FOR_LIVE_GAMES, "shots"))
def tournament(
    config: Config,
    strategies: Annotated[list[str], typer.Argument(metavar="STRATEGY...", help=_STRATEGY_HELP)],
    games: Annotated[
        int, typer.Option(min=1, max=limits.GAMES, metavar="N", help="How many games each pair plays from each side")
    ] = 100,
    rules: RulesName = DEFAULT_RULES,
    keys: SetKeys = None,
    first: First = "white",
    out: Out = None,
    think: Think = limits.THINK_SECONDS,
    max_moves: MaxMoves = limits.MATCH_MOVES,
    bank: UseBank = None,
    as_json: Json = False,
    yes: Yes = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Play all strategies against all, from both sides, and rank them."""
    from qhw.app.contests import Arrangements, play_tournament
    from qhw.cli.watching import running
    from qhw.live.terms import Terms

    terms = Terms(games, keyword(rules, "-"), parse_game_keys(keys), first, max_moves)
    with running(yes=yes, timeout=timeout) as runner:
        how = Arrangements(out, bool(bank), think, retry_failed)
        result = play_tournament(runner, config, terms, how, strategies=strategies)
    if as_json:
        print_json(result.to_json())
        return
    _show_heading(result, f"{counted(games * len(result.pairings), 'game')}{_of_rules(result)}")
    _show_standings(result)
    _show_ending(result)


def _of_rules(result: ContestResult) -> str:
    return "" if result.rules == DEFAULT_RULES else f" of {result.rules}"


def _show_heading(result: ContestResult, games: str) -> None:
    from qhw.cli.live_view import banked_phrase
    from qhw.report.text.phrases import decided_on

    where = decided_on(result.jobs_by_backend, hardware=result.hardware_backends)
    if result.banked:
        where = f"{banked_phrase(result.banked)}; jobs {where}" if where else banked_phrase(result.banked)
    elif not result.qpu_seconds:
        where = f"{where or 'with no outcome to decide'}, seed {result.seed}"
    show(f"{games}, {where}", style="bold")


def _show_standings(result: TournamentResult) -> None:
    from qhw.report.text.phrases import span

    numbered = {name: f"{number} {name}" for number, name in enumerate(result.standings, 1)}
    rows = [
        (numbered[name], *(f"{n:,}" for n in score[:3]), percent(score.share), span(*score.interval))
        for name, score in result.standings.items()
    ]
    show(table(["strategy", "won", "drawn", "lost", "score", "95% interval"], rows), "")
    if not 2 < len(numbered) <= _MOST_COLUMNS:
        return
    shares = {pair: percent(score.share) for pair, score in result.head_to_head.items()}
    grid = [(label, *(shares.get((name, other), "") for other in numbered)) for name, label in numbered.items()]
    show(table(["score against", *map(str, range(1, len(numbered) + 1))], grid), "")


def _show_ending(result: ContestResult) -> None:
    for strategy in dict.fromkeys(forfeit.strategy for forfeit in result.forfeits):
        forfeits = [forfeit for forfeit in result.forfeits if forfeit.strategy == strategy]
        show(f"{strategy} forfeited {counted(len(forfeits), 'game')}:", style="yellow")
        for forfeit in forfeits[:_MOST_FORFEITS_SHOWN]:
            show(f"  game {forfeit.game}, move {forfeit.move}: it {forfeit.reason}")
        if len(forfeits) > _MOST_FORFEITS_SHOWN:
            show(f"  and {len(forfeits) - _MOST_FORFEITS_SHOWN:,} more; each game's file has its reason", style="dim")
    if result.stopped:
        show(f"{counted(result.stopped, 'game')} reached the limit on moves, and counted as drawn.")
    cost = f", {result.qpu_seconds:g} s of QPU time" if result.qpu_seconds else ""
    show(f"{counted(result.decisions, 'measurement')} decided in {counted(result.jobs, 'job')}{cost}.")
    show(f"{counted(result.passed_over, 'impossible shot')} passed over. The games are in {result.folder}.")

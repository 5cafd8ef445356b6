"""Filling the bank, and looking into it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from qhw import limits
from qhw._util.advice import Call
from qhw._util.text import counted
from qhw.cli.options import Json, RetryFailed, SetKeys, Timeout, Yes, configured, parse_game_keys
from qhw.cli.terminal import print_json, show, table
from qhw.config import DEFAULT_RULES, NOT_FOR_LIVE_GAMES, Config
from qhw.errors import InputError

if TYPE_CHECKING:
    from qhw.app.banking import BankStatement


@configured(but=(*NOT_FOR_LIVE_GAMES, "shots"))
def bank(
    config: Config,
    rules: Annotated[
        str | None, typer.Option(metavar="NAME", help="Fill the bank for q3t, qic-qac-qoe, epr, chess or your own")
    ] = None,
    games: Annotated[
        int | None, typer.Option(min=1, max=limits.GAMES, metavar="N", help="For how many games; by default 15")
    ] = None,
    keys: SetKeys = None,
    as_json: Json = False,
    yes: Yes = False,
    timeout: Timeout = None,
    retry_failed: RetryFailed = False,
) -> None:
    """Take shots beforehand, so that live games need not wait.

    With --rules or --games, one job measures the entangled states that such games will meet, and `qhw play --bank`
    then draws on them. With neither, this shows what is left.
    """
    from qhw.app.banking import bank_statement, fill_bank
    from qhw.cli.watching import running
    from qhw.live.forecast import CLASS_SIZE

    filling = rules is not None or games is not None
    if not filling and (keys or config.model_fields_set):
        raise InputError("to fill the bank, say for which games, as in --rules q3t --games 15")
    rules, games = DEFAULT_RULES if rules is None else rules, games or CLASS_SIZE
    with running(yes=yes, timeout=timeout) as runner:
        if filling:
            game_keys = parse_game_keys(keys)
            statement = fill_bank(runner, config, rules=rules, keys=game_keys, games=games, retry_failed=retry_failed)
        else:
            statement = bank_statement(runner.store)
    if as_json:
        print_json(statement.to_json())
    elif not statement.deposits:
        show(f"The bank is empty. To fill it: {Call('bank', rules=rules, games=games)}")
    else:
        if filling and not statement.run:
            show(f"The bank already holds enough for {counted(games, 'game')}, so nothing was run.")
        _show_statement(statement)


def _show_statement(statement: BankStatement) -> None:
    rows = []
    for each in statement.deposits:
        backend = each.backend if each.hardware else f"{each.backend} (simulated)"
        states = f"{each.states - each.states_dry:,} of {each.states:,}"
        shots = f"{each.left:,} of {each.shots:,}"
        if each.taken:
            rows.append([each.run, each.rules, backend, each.taken[:10], states, shots])
        else:
            rows.append([each.run, each.rules, backend, each.state, "", ""])
    show(table(["run", "for", "backend", "taken", "states left", "shots left"], rows, left=4))
    for each in statement.deposits:
        if not each.taken:
            show(f"Run {each.run} has brought no shots yet; see {Call('status', each.run)}", style="dim")
        elif each.run == statement.run and each.qpu_seconds:
            show(f"Job {each.job} was charged {each.qpu_seconds:g} s of QPU time.", style="dim")
    if usable := [each for each in statement.deposits if each.left]:
        show(f"To play from it: {Call('play', rules=usable[-1].rules, bank=True)}", style="dim")

"""Filling the bank for games to come, and saying what it holds."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from random import Random
from typing import Any

from qhw._util.text import keyword
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import OVERTAKEN, Overtaken, Runner
from qhw.games.rules import as_input_error
from qhw.live.bank import Bank, deposit_collected
from qhw.live.forecast import forecast, share_not_clifford
from qhw.live.game import deal
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.parts import Game
from qhw.store.bank import BankedShots
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_MOST_UNSERVED = 0.9  # of a game's outcomes, beyond which filling the bank would waste shots


@dataclass(frozen=True)
class Deposit:
    """What one run has put into the bank, and what is left of it.

    Attributes:
        run: The run's id.
        rules: The rule set that it was taken for. Any game that meets its states may draw on it.
        backend: The device, or the simulator.
        hardware: Whether a real device took the shots.
        state: The run's state, which is "done" once its shots are in the bank.
        job: The provider's id for the job, on hardware.
        taken: When the shots were taken, as an ISO date and time, or None if they are not in yet.
        states: How many different states it measures.
        states_dry: How many of those have no shot left.
        shots: How many shots were taken, of all the states together.
        left: How many possible shots have not been used.
        qpu_seconds: The QPU time charged so far.
    """

    run: str
    rules: str
    backend: str
    hardware: bool
    state: str
    job: str | None
    taken: str | None
    states: int
    states_dry: int
    shots: int
    left: int
    qpu_seconds: float | None


@dataclass(frozen=True)
class BankStatement:
    """What the bank holds.

    Attributes:
        deposits: One for each run that has filled the bank, oldest first.
        run: The run that has just filled it, or None if none was needed or asked for.
    """

    deposits: tuple[Deposit, ...]
    run: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return what `qhw bank --json` prints."""
        return {"format": 1, "run": self.run, "deposits": [asdict(deposit) for deposit in self.deposits]}


def bank_statement(store: Store) -> BankStatement:
    deposit_collected(store)
    deposits = []
    for holding in BankedShots(store).holdings():
        row, source = store.row(holding.run), holding.source or {}
        ledger = Ledger(store, row.run, jobs=row.jobs)
        deposits.append(
            Deposit(
                run=row.run,
                rules=holding.rules,
                backend=row.backend,
                hardware=row.origin == "hardware",
                state=ledger.state,
                job=source.get("job"),
                taken=source.get("taken"),
                states=holding.states,
                states_dry=holding.states_dry if source else 0,
                shots=holding.shots,
                left=holding.remaining,
                qpu_seconds=ledger.qpu_seconds,
            )
        )
    return BankStatement(tuple(deposits))


def fill_bank(
    runner: Runner, config: Config, *, rules: str, keys: Mapping[str, Any], games: int, retry_failed: bool = False
) -> BankStatement:
    """See that the bank holds enough for so many games, with one run for what it lacks.

    A run that is already on its way is waited for, so asking again after a crash or a timeout pays nothing twice.
    """
    with as_input_error():
        start = deal(Game(keyword(rules, "-"), "", "", dict(keys), ()), Random(0))
    start.rules.validate_for_bank()
    bank, wanted = Bank(runner, config), forecast(start.game, games=games)
    if share := share_not_clifford(start.game):
        why = "the bank holds stabilizer states, which only a Clifford circuit has"
        if share > _MOST_UNSERVED:
            raise InputError(f"{why}, so it cannot serve this game; play it without the bank")
        runner.watcher.warn(f"{why}, so about {share:.0%} of this game's outcomes will still take a job")
    propose = partial(bank.plan, rules=start.rules.name, budget=config.max_qpu_seconds)

    def approve(plan: Plan, estimate: Estimate) -> None:
        if plan.provider:
            runner.approve(estimate, ask=estimate.hardware)

    run = None
    while order := bank.order(wanted, propose, approve, even_if_stopped=bank.shots.awaited() if retry_failed else ()):
        run = order.plan.run
        try:
            runner.advance(order.plan, wait=True, retry_failed=retry_failed)
        except Overtaken:
            runner.watcher.tell(OVERTAKEN)
            run = None
            continue
        if order.is_enough:
            break
    return replace(bank_statement(runner.store), run=run)

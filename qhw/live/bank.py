"""The bank: shots of entangled states that are taken beforehand, so that a live game need not wait for a job."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from qhw.analysis.sources import RunShots
from qhw.backends.registry import LEAST_BUSY, is_hardware
from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.games.bank_states import StateName, circuit_for
from qhw.live.needs import Provenance
from qhw.live.recipes import Recipe
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.probing.choosing import with_best_copies
from qhw.program.bits import to_words
from qhw.program.parts import Game, Program
from qhw.store.bank import ANY_DEVICE, BankedShots, Supply
from qhw.store.ledger import STOPPED, Ledger
from qhw.store.series import Series
from qhw.store.store import Store

FIXED_SETTINGS = {"history": "steer", "repeats": 1, "layout_from": None, "mitigate": False}
"""What every run for a live game sets, whatever the user's config says."""

_NOISE_SETTINGS = ("noise_scale", "idle_noise", "calibration")
_LEAST_SHOTS = 256  # of a state; they add under a tenth of a second to the bill of a packed circuit
_SHOTS_PER_POSSIBLE_SHOT = 2  # a third of the shots of nine entangled qubits can be impossible
_LEAST_CIRCUITS = 16  # those of so many small states fit side by side on a chip, at no extra cost


class Withdrawal(NamedTuple):
    """One possible shot of each of some states."""

    shots: tuple[int, ...]
    sources: tuple[Provenance, ...]
    passed_over: int


class Order(NamedTuple):
    """A stored run that will bring shots which the bank lacks."""

    plan: Plan
    is_enough: bool  # whether it was planned to bring all of them


class Bank:
    """The part of the bank that may decide games with one config: the shots of its device, or of its simulator."""

    def __init__(self, runner: Runner, config: Config) -> None:
        self.runner, self.store, self.shots = runner, runner.store, BankedShots(runner.store)
        self.config = config.model_copy(update=FIXED_SETTINGS)
        self.pool = _pool_of(config)

    @contextmanager
    def drawing(self) -> Iterator[Callable[[Recipe], Withdrawal | None]]:
        """Give a function that draws shots. They are marked as used in one transaction with what the block stores."""
        opened: dict[StateName, list[Supply]] = {}
        with self.store.transaction():
            yield partial(self._draw, opened)
            self.shots.save(supply for supplies in opened.values() for supply in supplies)

    def _draw(self, opened: dict[StateName, list[Supply]], recipe: Recipe) -> Withdrawal | None:
        """Take a shot of each of its states, or nothing at all if the bank lacks any of its stock."""
        for state, count in recipe.stock.items():
            if state not in opened:
                opened[state] = self.shots.supplies(self.pool, state)
            if sum(supply.remaining for supply in opened[state]) < count:
                return None
        shots, sources, passed_over = [], [], 0
        for state in recipe.states:
            # The supplies take turns, so that the bias of one set of qubits does not colour a whole game.
            supply = min((each for each in opened[state] if each.remaining), key=lambda each: each.used)
            shot, impossible = self.shots.take(supply)
            shots.append(shot)
            sources.append(Provenance.from_json(supply.source | {"shot": supply.used - 1}))
            passed_over += impossible
        return Withdrawal(tuple(shots), tuple(sources), passed_over)

    def held(self) -> Counter[StateName]:
        """How many possible shots of each state are left."""
        return Counter({StateName(state): left for state, left in self.shots.remaining(self.pool).items() if left})

    def lacking(self, wanted: Mapping[StateName, int]) -> Counter[StateName]:
        return Counter(wanted) - self.held()

    def order(
        self,
        wanted: Mapping[StateName, int],
        propose: Callable[[Counter[StateName]], tuple[Plan, Estimate]],
        approve: Callable[[Plan, Estimate], None],
        *,
        payer: Series | None = None,
        even_if_stopped: Collection[str] = (),
    ) -> Order | None:
        """Find a run that will bring what the bank lacks, or else store a new one. None if it lacks nothing.

        No lock is held while `approve` asks, since the answer may never come. Instead, the transaction that would
        store the run first looks again, so of all the processes that want the same shots only one pays.
        """
        while True:
            deposit_collected(self.store)
            if not (lacking := self.lacking(wanted)):
                return None
            if plan := self._on_its_way(lacking, even_if_stopped):
                return Order(plan, is_enough=lacking <= _expected_of(plan))
            plan, estimate = propose(lacking)
            if self._is_overtaken(wanted, lacking):
                continue
            approve(plan, estimate)
            with self.store.transaction():
                if not self._is_overtaken(wanted, lacking):
                    return Order(self._start(plan, estimate, payer), is_enough=True)
            self.runner.watcher.tell(
                "Another process has ordered shots for the bank meanwhile, so nothing more is sent."
            )

    def _is_overtaken(self, wanted: Mapping[StateName, int], lacking: Counter[StateName]) -> bool:
        return self._on_its_way(lacking, ()) is not None or not lacking <= self.lacking(wanted)

    def _on_its_way(self, states: Collection[StateName], even_if_stopped: Collection[str]) -> Plan | None:
        """Find a run that will bring some of the states. One that failed or was cancelled counts only if listed."""
        runs = [run for run, brought in self.shots.awaited(self.pool).items() if not brought.isdisjoint(states)]
        plans = list(map(self.store.plan, runs))
        under_way = (plan for plan in plans if self.runner.ledger(plan).state not in STOPPED)
        return next(chain(under_way, (plan for plan in plans if plan.run in even_if_stopped)), None)

    def plan(self, wanted: Mapping[StateName, int], *, rules: str, budget: float) -> tuple[Plan, Estimate]:
        """Plan one run that should give so many possible shots of each state.

        All the circuits of a job run equally often. So a state that is needed more is given more, side by side.
        """
        needed = {state: _SHOTS_PER_POSSIBLE_SHOT * count for state, count in wanted.items()}
        shots = max(ceil(sum(needed.values()) / max(len(needed), _LEAST_CIRCUITS)), _LEAST_SHOTS)
        states = [state for state, count in needed.items() for _ in range(ceil(count / shots))]
        content = hashlib.sha256("\n".join(states).encode()).hexdigest()[:20]
        program = Program(Game(rules, "bank", "", {}, ()), content, tuple(map(circuit_for, states)), purpose="bank")
        settings = {"shots": shots, "max_qpu_seconds": budget, "label": self.config.label or "bank"}
        return self.runner.plan([program], self.config.model_copy(update=settings))

    def _start(self, plan: Plan, estimate: Estimate, payer: Series | None) -> Plan:
        """Store a run that the user has agreed to, and enter it in the bank's table. Nothing is sent yet."""
        (program,) = plan.programs
        pool = f"hardware {plan.backend}" if plan.origin == "hardware" else self.pool
        # A simulator that was given the same seed again would fill the bank with the same shots again.
        seed = int(np.random.SeedSequence([plan.seed, self.shots.count_fills(), 1]).generate_state(1)[0])
        plan = replace(plan, config=plan.config.model_copy(update={"seed": seed}))
        plan = self.runner.start(plan, estimate, approved=True)
        self.shots.expect(plan.run, [part.key["state"] for part in program.parts], pool=pool, rules=program.game.rules)
        if payer:
            payer.add_run(self.store, plan.run, spent=True)  # it replays no game
        return plan


def _expected_of(plan: Plan) -> Counter[StateName]:
    """The possible shots of each state that a run was planned to bring."""
    circuits = Counter(part.key["state"] for part in plan.programs[0].parts)
    return Counter({state: n * plan.config.shots // _SHOTS_PER_POSSIBLE_SHOT for state, n in circuits.items()})


def deposit_collected(store: Store) -> None:
    """Put the shots of every run for the bank that has been collected into it, whichever command collected them."""
    banked = BankedShots(store)
    for run in banked.awaited():
        ledger = Ledger(store, run, jobs=store.row(run).jobs)
        if ledger.state != "done":
            continue
        plan = with_best_copies(store.plan(run), store)
        parts = plan.programs[0].parts
        shots: list[list[int | None]] = [[] for _ in parts]
        widths = [circuit_for(part.key["state"]).width for part in parts]  # without the bits that `verify` adds
        for index, _, bits in RunShots(plan, store).observed(0):
            words, possible = to_words(bits[:, : widths[index]]), parts[index].support.possible(bits)
            shots[index] += [word if passed else None for word, passed in zip(words, possible, strict=True)]
        with store.transaction():
            for slot in plan.slots_by_game[0]:
                source = Provenance.of_slot(plan, ledger, slot, list(range(widths[slot.part])))._replace(kind="banked")
                banked.deposit(run, slot.part, shots[slot.part], source.to_json())


def settings_of_bank(store: Store) -> dict[str, Any]:
    """The settings of the deposit with most shots left, for a game that names no backend. A device comes first.

    It is not the latest, or one table's top-up on another backend would move the whole class there.
    """
    deposit_collected(store)
    holdings = BankedShots(store).holdings()
    if not holdings:
        return {}
    largest = max(
        reversed(holdings), key=lambda each: (each.remaining > 0, each.pool.startswith("hardware "), each.remaining)
    )
    plan = store.plan(largest.run)
    settings = plan.config.model_dump(
        mode="json", include={"backend", "simulate", "account", "instance", "deferred", *_NOISE_SETTINGS}
    )
    if plan.origin == "hardware":
        settings["backend"] = plan.backend
    return settings


def _pool_of(config: Config) -> str:
    """Name the shots that a config may draw on. A simulator's name never matches a device's, even one it simulates."""
    if is_hardware(config):
        return ANY_DEVICE if config.backend == LEAST_BUSY else f"hardware {config.backend}"
    changed = (key for key in _NOISE_SETTINGS if getattr(config, key) != Config.model_fields[key].default)
    return " ".join(["simulated", config.backend, *(f"{key}={getattr(config, key)}" for key in changed)])

"""The bank: shots of entangled states that are taken beforehand, so that a live game need not wait for a job."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from qhw._util.timeouts import Deadline
from qhw.analysis.sources import RunShots
from qhw.backends.registry import LEAST_BUSY, is_hardware
from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.live.needs import Provenance
from qhw.live.state_circuits import State, circuit_for
from qhw.live.states import Recipe
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.program.bits import to_words
from qhw.program.parts import Game, Program
from qhw.store.bank import ANY_DEVICE, Lot, Vault
from qhw.store.ledger import STOPPED, Ledger
from qhw.store.store import Store

FIXED_SETTINGS = {"history": "steer", "repeats": 1, "layout_from": None, "mitigate": False}
"""What every run for a live game sets, whatever the user's config says."""

_NOISE_SETTINGS = ("noise_scale", "idle_noise", "calibration")
_LEAST_SHOTS = 256  # of a state; they add under a tenth of a second to the bill of a packed circuit
_SHOTS_PER_POSSIBLE_SHOT = 2  # a third of the shots of nine entangled qubits can be impossible
_LEAST_LOTS = 16  # so many small states fit side by side in one circuit, at no extra cost


class Withdrawal(NamedTuple):
    """One possible shot of each of some states."""

    shots: tuple[int, ...]
    sources: tuple[Provenance, ...]
    passed_over: int


class Teller:
    """Draws shots within one transaction of the store."""

    def __init__(self, vault: Vault, pool: str) -> None:
        self.vault, self.pool = vault, pool
        self.opened: dict[State, list[Lot]] = {}

    def withdraw(self, recipe: Recipe) -> Withdrawal | None:
        """Take a shot of each of its states, or nothing at all if the bank lacks any of its stock."""
        for state, count in recipe.stock.items():
            if state not in self.opened:
                self.opened[state] = self.vault.lots(self.pool, state)
            if sum(lot.remaining for lot in self.opened[state]) < count:
                return None
        shots, sources, passed_over = [], [], 0
        for state in recipe.states:
            # The lots take turns, so that the bias of one set of qubits does not colour a whole game.
            lot = min((lot for lot in self.opened[state] if lot.remaining), key=lambda lot: lot.used)
            shot, impossible = self.vault.take(lot)
            shots.append(shot)
            sources.append(Provenance.from_json(lot.source | {"shot": lot.used - 1}))
            passed_over += impossible
        return Withdrawal(tuple(shots), tuple(sources), passed_over)


class Bank:
    """The part of the bank that may decide games with one config: the shots of its device, or of its simulator."""

    def __init__(self, runner: Runner, config: Config) -> None:
        self.runner, self.store, self.vault = runner, runner.store, Vault(runner.store)
        self.config = config.model_copy(update=FIXED_SETTINGS)
        self.pool = _pool_of(config)

    @contextmanager
    def teller(self) -> Iterator[Teller]:
        """What is drawn in the block is marked as used in the same transaction as whatever else the block stores."""
        with self.store.transaction():
            teller = Teller(self.vault, self.pool)
            yield teller
            self.vault.save(lot for lots in teller.opened.values() for lot in lots)

    def lacking(self, wanted: Mapping[State, int]) -> dict[State, int]:
        """How many possible shots of each state the bank is short of."""
        held = self.vault.remaining(self.pool)
        return {state: count - held.get(state, 0) for state, count in wanted.items() if count > held.get(state, 0)}

    def ordering(self) -> AbstractContextManager[None]:
        """Hold this from looking at what is on its way until a new run is stored, so that two tables share a job."""
        return self.store.locked("the bank", Deadline(self.runner.timeout))

    def on_its_way(self, states: Collection[State], *, even_if_stopped: Collection[str] = ()) -> Plan | None:
        """Find a run that will bring some of the states. One that failed or was cancelled counts only if listed."""
        for run, brought in self.vault.awaited(self.pool).items():
            if not brought.isdisjoint(states):
                plan = self.store.plan(run)
                if run in even_if_stopped or self.runner.ledger(plan).state not in STOPPED:
                    return plan
        return None

    def plan(self, wanted: Mapping[State, int], *, rules: str, budget: float) -> tuple[Plan, Estimate]:
        """Plan one run that should give so many possible shots of each state.

        All the circuits of a job run equally often. So a state that is needed more is given more lots, side by side.
        """
        needed = {state: _SHOTS_PER_POSSIBLE_SHOT * count for state, count in wanted.items()}
        shots = max(ceil(sum(needed.values()) / max(len(needed), _LEAST_LOTS)), _LEAST_SHOTS)
        states = [state for state, count in needed.items() for _ in range(ceil(count / shots))]
        content = hashlib.sha256("\n".join(states).encode()).hexdigest()[:20]
        program = Program(Game(rules, "bank", "", {}, ()), content, tuple(map(circuit_for, states)), purpose="bank")
        # A simulator that was given the same seed again would fill the bank with the same shots again.
        entropy = [self.config.seed_or_drawn(), len(self.vault.holdings()), 1]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        settings = {"shots": shots, "seed": seed, "max_qpu_seconds": budget, "label": self.config.label or "bank"}
        return self.runner.plan([program], self.config.model_copy(update=settings))

    def start(self, plan: Plan, estimate: Estimate) -> Plan:
        """Store a run that the user has agreed to, and enter it in the bank's table. Nothing is sent yet."""
        (program,) = plan.programs
        pool = f"hardware {plan.backend}" if plan.origin == "hardware" else self.pool
        with self.store.transaction():
            plan = self.runner.start(plan, estimate, approved=True)
            states = [part.key["state"] for part in program.parts]
            self.vault.expect(plan.run, states, pool=pool, rules=program.game.rules)
        return plan


def deposit_collected(store: Store) -> None:
    """Put the shots of every run for the bank that has been collected into it, whichever command collected them."""
    vault = Vault(store)
    for run in vault.awaited():
        ledger = Ledger(store, run, jobs=store.row(run).jobs)
        if ledger.state != "done":
            continue
        plan = store.plan(run)
        parts = plan.programs[0].parts
        shots: list[list[int | None]] = [[] for _ in parts]
        widths = [circuit_for(part.key["state"]).width for part in parts]  # without the bits that `verify` adds
        for index, _, bits in RunShots(plan, store).observed(0):
            words, possible = to_words(bits[:, : widths[index]]), parts[index].support.possible(bits)
            shots[index] += [word if passed else None for word, passed in zip(words, possible, strict=True)]
        with store.transaction():
            for slot in plan.slots:
                source = Provenance.of_slot(plan, ledger, slot, list(range(widths[slot.part])))._replace(kind="banked")
                vault.deposit(run, slot.part, shots[slot.part], source.to_json())


def settings_of_bank(store: Store) -> dict[str, Any]:
    """The settings of the deposit with most shots left, for a game that names no backend. A device comes first.

    It is not the latest, or one table's top-up on another backend would move the whole class there.
    """
    deposit_collected(store)
    holdings = Vault(store).holdings()
    if not holdings:
        return {}
    largest = max(
        reversed(holdings), key=lambda each: (each.remaining > 0, each.pool.startswith("hardware "), each.remaining)
    )
    plan = store.plan(largest.run)
    settings = plan.config.model_dump(
        mode="json", include={"backend", "simulate", "account", "instance", *_NOISE_SETTINGS}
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

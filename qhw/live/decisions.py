"""The engine of live play. Games say what they need decided, and a decider answers many of them at once.

A decision is stored in the same transaction that marks its shots as used. So no shot serves twice, and a game that
asks again after a crash gets the outcome that was drawn for it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from qhw import limits
from qhw._util.parallel import local_map
from qhw._util.text import printable
from qhw.analysis.reconcile import judge_shots
from qhw.analysis.sources import RunShots
from qhw.backends.registry import LEAST_BUSY
from qhw.config import Config
from qhw.errors import BackendError, InputError
from qhw.execution.runner import Runner
from qhw.games import compile_game, rules_named
from qhw.games.bank_states import StateName
from qhw.games.compiled import Options
from qhw.live.bank import FIXED_SETTINGS, Bank, deposit_collected, settings_of_bank
from qhw.live.forecast import CLASS_SIZE, forecast
from qhw.live.needs import Decision, Need, Provenance, history_key, open_bits
from qhw.live.recipes import Recipe, find_recipe
from qhw.live.spending import Spending
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.probing.choosing import with_best_copies
from qhw.program.bits import to_words
from qhw.program.parts import Game
from qhw.store.ledger import STOPPED
from qhw.store.series import NeedId, Series, find_decided, load_decisions, save_decision

_MOST_TOP_UPS = 3  # for one call, if other tables take the new shots first or all of them are impossible
_DEAD = ("failed", "cancelled")  # the states of a run that will give no shots unless it is sent again


class Decider:
    """Decides the outcomes of live games, from the bank or with one job for all that are waiting.

    The `series` holds the config, the budget and the runs. It may be one game's own, or be shared by many. `name`
    labels the runs, unless the user has given a label. With `bank`, a series that names no backend takes the bank's.
    """

    def __init__(self, runner: Runner, series: Series, *, name: str, bank: bool = False) -> None:
        self.runner, self.store, self.series = runner, runner.store, series
        if bank and "backend" not in series.config:
            series.config = settings_of_bank(self.store) | series.config
        label = series.config.get("label") or printable(name)[: limits.TEXT_LENGTH]
        self.config = Config.model_validate(series.config | FIXED_SETTINGS | {"label": label})
        self.spending = Spending(runner, series, self.config)
        self.bank = Bank(runner, self.config) if bank else None
        self.decisions_made = 0  # by this object, so not those that it found in the store
        # These two last for one call.
        self._recipes: dict[str, Recipe | None] = {}
        self._made: dict[NeedId, Decision] = {}

    def decide_at_once(self, needs: Sequence[Need]) -> list[Decision | None]:
        """Answer the needs that were decided before, or that the bank can serve now. This never waits or spends."""
        self._recipes, self._made = {}, {}
        self._draw_from_bank(self._undecided(needs))
        return self._decisions_of(needs)

    def decide(self, needs: Sequence[Need], *, retry_failed: bool = False, shots: int | None = None) -> list[Decision]:
        """Answer every need, and wait for a job if some need one. Pass all that are waiting, so that they share it.

        A job that was started before a crash is resumed, not repeated. `shots` overrides the number for a job that
        replays the games' histories.
        """
        self._recipes, self._made = {}, {}
        top_ups = 0
        while waiting := self._undecided(needs):
            if plan := self.unspent_run(waiting):
                if self.is_on_own_backend(plan):
                    self.spending.finish(plan, retry_failed=retry_failed)
                elif not self._collect_from_earlier_backend(plan, retry_failed=retry_failed):
                    continue
                self.draw_shots(plan, waiting)
            elif self._draw_from_bank(waiting):
                continue
            elif top_ups < _MOST_TOP_UPS and (bankable := [need for need in waiting if self._recipe(need)]):
                self._top_up(bankable, retry_failed=retry_failed)
                top_ups += 1
            else:
                plan = self._start_replay(waiting, shots)
                self.spending.finish(plan, retry_failed=retry_failed)
                self.draw_shots(plan, waiting)
        return [decision for decision in self._decisions_of(needs) if decision]

    def draw_shots(self, plan: Plan, needs: Sequence[Need]) -> None:
        """Decide the needs whose histories a run has replayed. Those with one history take a possible shot each."""
        by_history = _by_history(needs)
        drawn: dict[NeedId, Decision] = {}
        for index, program in enumerate(plan.programs):
            if askers := by_history.get(history_key(program.game)):
                drawn.update(zip((need.id for need in askers), self._decisions_from(plan, index, askers), strict=False))
        with self.store.transaction():
            for need in self._undecided(needs):  # another decider may have served some from the bank meanwhile
                if need.id in drawn:
                    self._save(need, drawn[need.id])
            self._retire(plan)

    def unspent_run(self, needs: Sequence[Need]) -> Plan | None:
        """Find a stored run that replays one of these histories, and has decided nothing yet.

        One on an earlier backend counts only if it is paid for. Nothing more is sent there.
        """
        for plan in self.series.plans(self.store, spent=False):
            if served_by(plan, needs) and (
                self.is_on_own_backend(plan) or self.runner.ledger(plan).state not in ("unsent", *_DEAD)
            ):
                return plan
        return None

    def retire_dead_runs(self, needs: Sequence[Need]) -> None:
        """Drop the failed runs that none of these wait for, so that they stop no game that reaches the same history."""
        for plan in self.series.plans(self.store, spent=False):
            if not served_by(plan, needs) and self.runner.ledger(plan).state in _DEAD:
                self._retire(plan)

    def is_on_own_backend(self, plan: Plan) -> bool:
        """Whether a run is on today's backend. A series can be resumed on another."""
        names = (plan.backend, plan.config.backend, LEAST_BUSY)
        return self.config.backend in names and self.config.simulate == plan.config.simulate

    def _collect_from_earlier_backend(self, plan: Plan, *, retry_failed: bool) -> bool:
        """Wait for a job that was out when the backend changed. Return False if today's has to decide instead."""
        try:
            self.spending.finish(plan, retry_failed=False)
        except (BackendError, InputError) as error:
            if self.runner.ledger(plan).state not in (STOPPED if retry_failed else _DEAD):
                error.args = (
                    f"a job for this outcome is still out on {plan.backend}, and cannot be collected: {error}",
                )
                raise
            self._retire(plan)
            return False
        return True

    def _retire(self, plan: Plan) -> None:
        self.series.spent.append(plan.run)
        self.series.save(self.store)

    def _decisions_from(self, plan: Plan, index: int, needs: Sequence[Need]) -> Iterator[Decision]:
        """One decision for each possible shot of a replayed game, steered onto its record, and then empty ones."""
        plan, program = with_best_copies(plan, self.store), plan.programs[index]
        part, rules = program.parts[0], rules_named(program.game.rules)
        sources = []
        for slot in plan.slots_by_game[index]:
            sources.append(Provenance.of_slot(plan, self.runner.ledger(plan), slot, open_bits(part)))
        record = cache(partial(rules.record, program.game, part))  # the games of a match fall in few ways
        askers, start, impossible, reported = iter(needs), 0, 0, 0
        for shots in RunShots(plan, self.store).observed(index):
            chunk = judge_shots(program, shots, history="steer")
            good = np.flatnonzero(chunk.possible & chunk.kept)[: len(needs)]
            so_far = (impossible + np.cumsum(~chunk.possible)).tolist()  # a shot that is post-selected away is no fault
            for place, word, need in zip(good.tolist(), to_words(chunk.bits[good]), askers, strict=False):
                used = tuple(source._replace(shot=start + place) for source in sources)
                yield Decision(_named_as(need.game, record(word)), used, so_far[place] - reported)
                reported = so_far[place]
            start, impossible = start + len(chunk.bits), so_far[-1]
        for _ in askers:
            yield Decision(None, (), impossible - reported)
            reported = impossible

    def _start_replay(self, needs: Sequence[Need], shots: int | None) -> Plan:
        """Store one run that replays the history of every need."""
        groups = list(_by_history(needs).values())
        shots = shots or max(need.shots + 2 * (len(group) - 1) for group in groups for need in group)
        seed = int(np.random.SeedSequence([self.series.config["seed"], len(self.series.runs)]).generate_state(1)[0])
        budget = self.spending.seconds_left()
        compiled = partial(compile_game, options=Options("steer", self.config.feed_forward, decides=True))
        programs = list(local_map(compiled, [group[0].game for group in groups], seconds_each=0.001))
        shots = round(shots / min(program.parts[0].kept("steer") for program in programs))  # if some are post-selected
        config = self.config.model_copy(update={"shots": shots, "seed": seed, "max_qpu_seconds": budget})
        plan, estimate = self.runner.plan(programs, config)
        self.spending.authorise(plan, estimate)
        with self.store.transaction():
            plan = self.runner.start(plan, estimate, approved=True)
            self.series.add_run(self.store, plan.run)
        return plan

    def _draw_from_bank(self, needs: Sequence[Need]) -> bool:
        """Decide the needs that the bank has shots for. Return whether there were any."""
        if not self.bank:
            return False
        deposit_collected(self.store)
        bankable = [need for need in needs if self._recipe(need)]  # worked out before the store is locked
        made_before = self.decisions_made
        with self.bank.drawing() as draw:
            for need in self._undecided(bankable):
                if (recipe := self._recipe(need)) and (drawn := draw(recipe)):
                    game = _named_as(need.game, recipe.record(drawn.shots))
                    self._save(need, Decision(game, drawn.sources, drawn.passed_over))
            if self.decisions_made > made_before and not Series.load(self.store, self.series.id):
                self.series.save(self.store)  # a match that has no run yet must still keep its seed
        return self.decisions_made > made_before

    def _top_up(self, needs: Sequence[Need], *, retry_failed: bool) -> None:
        """Wait for a job that brings the states which the bank lacks: one that is on its way, or else a new one."""
        assert self.bank
        wanted = Counter(state for need in needs if (recipe := self._recipe(need)) for state in recipe.stock.elements())
        propose, series = partial(self._plan_top_up, needs), self.series
        if order := self.bank.order(
            wanted, propose, self.spending.authorise, payer=series, even_if_stopped=series.runs
        ):
            self.spending.finish(order.plan, retry_failed=retry_failed)

    def _plan_top_up(self, needs: Sequence[Need], lacking: Counter[StateName]) -> tuple[Plan, Estimate]:
        """Stock the bank for more games of this kind too, unless only the states that are lacking fit the budget."""
        assert self.bank
        game, budget = needs[0].game, self.spending.seconds_left()
        ahead = self.bank.lacking(forecast(game, games=max(len(needs), CLASS_SIZE)))
        with suppress(InputError):  # a state that no game has met yet may not fit on the device
            plan, estimate = self.bank.plan(ahead | lacking, rules=game.rules, budget=budget)
            if not estimate.refusal and len(plan.jobs) == 1:
                return plan, estimate
        return self.bank.plan(lacking, rules=game.rules, budget=budget)

    def _recipe(self, need: Need) -> Recipe | None:
        if self.bank and need.history not in self._recipes:
            self._recipes[need.history] = find_recipe(need.game)
        return self._recipes.get(need.history)

    def _undecided(self, needs: Sequence[Need]) -> list[Need]:
        not_made = [need for need in needs if need.id not in self._made]
        decided = find_decided(self.store, [need.id for need in not_made])
        return [need for need in not_made if need.id not in decided]

    def _decisions_of(self, needs: Sequence[Need]) -> list[Decision | None]:
        stored = load_decisions(self.store, [need.id for need in needs if need.id not in self._made])
        return [
            Decision.from_json(stored[need.id], need) if need.id in stored else self._made.get(need.id)
            for need in needs
        ]

    def _save(self, need: Need, decision: Decision) -> None:
        save_decision(self.store, need.asker, need.key, decision.to_json(need))
        self._made[need.id] = decision
        self.decisions_made += 1


def served_by(plan: Plan, needs: Sequence[Need]) -> list[Need]:
    """Pick the needs whose histories a run replays."""
    histories = {history_key(program.game) for program in plan.programs}
    return [need for need in needs if need.history in histories]


def _named_as(asker: Game, recorded: Game) -> Game:
    """Games with one history share the work of recording an outcome, and keep their own names."""
    return replace(recorded, name=asker.name, source=asker.source)


def _by_history(needs: Sequence[Need]) -> dict[str, list[Need]]:
    groups = defaultdict(list)
    for need in needs:
        groups[need.history].append(need)
    return groups

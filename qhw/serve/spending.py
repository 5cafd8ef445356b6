"""What a room may send, and whom each job is charged to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from qhw._util.timeouts import Deadline
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.sending import Retry
from qhw.live.needs import Need, history_key
from qhw.live.recipes import find_recipe
from qhw.live.spending import Spending
from qhw.planning.estimate import Estimate
from qhw.planning.jobs import Allowance, least_limit, with_time_limits
from qhw.planning.plan import Job, Plan
from qhw.serve.accounts import PLAYERS_RUNS, Accounts, note_payers
from qhw.serve.room import HOST, GameRun, Room, game_runs
from qhw.store.series import find_decided

_SLACK = 2  # times the least limit. The usual limit is wider, and a few jobs out would hold the whole budget


class StillOut(Exception):
    """A run has not brought its shots yet."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan


class RoomSpending(Spending):
    """Keeps a room within its budget and its shares, and notes whom each job is for."""

    def __init__(self, room: Room, runner: Runner) -> None:
        self.room, self.decider = room, room.decider(runner)
        super().__init__(runner, self.decider.series, self.decider.config)
        self.decider.spending = self
        self.needs: Mapping[str, Need] = {}  # of the tables that are being decided, by their ids

    def accounts(self) -> Accounts:
        return Accounts(self.runner.store, self.series, self.room.budget(self.runner.store))

    def seconds_left(self) -> float:
        return self.accounts().free

    def authorise(self, plan: Plan, estimate: Estimate) -> None:
        if estimate.hardware:
            parts: dict[str, float] = defaultdict(float)
            for job in plan.jobs:
                for table in (tables := self.tables_of(plan, job)):
                    parts[table] += job.seconds / len(tables)
            self.require(plan, estimate).require_shares(parts)

    def require(self, plan: Plan, estimate: Estimate) -> Accounts:
        """Refuse a run that passes the quota or else the budget. The quota comes first, since no budget lifts it."""
        bills, accounts = [job.seconds for job in plan.jobs], self.accounts()
        allowance = Allowance(accounts.free, estimate.quota)
        if allowance.quota_is_short(bills):
            raise InputError(f"the next job needs {allowance.shortfall(bills)}", kind="quota")
        accounts.require(sum(map(least_limit, bills)))
        return accounts

    def finish(self, plan: Plan, *, retry_failed: bool) -> None:
        if not plan.provider:
            super().finish(plan, retry_failed=False)
        elif self.runner.ledger(plan).state == "done":
            self.charge(plan)
        else:
            raise StillOut(plan)

    def advance(self, plan: Plan, *, send: bool, resend: bool) -> None:
        """Do for a run whatever needs no wait: `send` what is unsent, `resend` what has failed, and fetch."""
        runner, ledger = self.runner, self.runner.ledger(plan)
        self.charge(plan)
        if resend:
            needed = sum(Retry(plan, ledger, runner.provider_of(plan, Deadline())).least)
            (accounts := self.accounts()).require(needed)
            runner.advance(plan, wait=False, retry_failed=True, budget=min(accounts.free, _SLACK * needed))
        elif send and (unsent := ledger.in_state("unsent")):
            if plan.run in self.series.runs:  # since it was planned, other jobs may have taken its time
                self.accounts().require(sum(plan.jobs[job.number].max_seconds for job in unsent))
            runner.advance(plan, wait=False)
        elif ledger.state == "ready" and not ledger.in_state("unsent", "unconfirmed"):
            runner.advance(plan, wait=True)

    def charge(self, plan: Plan) -> None:
        if plan.run in self.series.runs:  # somebody else may be filling the bank
            before = dict(payers := self.series.state["payers"].setdefault(plan.run, {}))
            for record, job in zip(self.runner.ledger(plan).jobs, plan.jobs, strict=True):
                if tables := self.tables_of(plan, job):
                    note_payers(payers, record, tables)
            if payers != before:
                self.series.save(self.runner.store)

    def tables_of(self, plan: Plan, job: Job) -> list[str]:
        """List the tables that a job serves."""
        games = plan.games_in([job])
        if whole := self.game_run(plan):
            return [table for game, table in enumerate(whole.games) if game in games]
        decided = find_decided(self.runner.store, [need.id for need in self.needs.values()])
        waiting = {table: need for table, need in self.needs.items() if need.id not in decided}
        if plan.purpose == "bank" and (bank := self.decider.bank):
            brought = {part.key["state"] for part in plan.programs[0].parts}
            recipes = {table: find_recipe(need.game) for table, need in waiting.items()}
            return [table for table, each in recipes.items() if each and brought & bank.lacking(each.stock).keys()]
        histories = {history_key(plan.programs[game].game) for game in games}
        return [table for table, need in waiting.items() if need.history in histories]

    def game_run(self, plan: Plan) -> GameRun | None:
        return next((each for each in game_runs(self.series) if each.run == plan.run), None)

    def start_games(self, whole: GameRun, plan: Plan, estimate: Estimate) -> Plan:
        """Store a run of whole games. A table's own must fit its share, and the host's batch only the budget."""
        if plan.provider:
            accounts = self.require(plan, estimate)
            if whole.owner != HOST:
                accounts.require_shares(dict.fromkeys([whole.owner, PLAYERS_RUNS], plan.seconds))
            budget = min(accounts.free, _SLACK * sum(least_limit(job.seconds) for job in plan.jobs))
            jobs = with_time_limits(plan.jobs, self.runner.provider_of(plan, Deadline()).limits, budget=budget)
            plan = replace(plan, jobs=tuple(jobs), config=plan.config.model_copy(update={"max_qpu_seconds": budget}))
        with self.runner.store.transaction():
            plan = self.runner.start(plan, replace(estimate, refusal=None), approved=True)
            self.series.state["game_runs"].append(vars(replace(whole, run=plan.run)))
            self.series.add_run(self.runner.store, plan.run, spent=True)  # so that it decides no outcome
        return plan

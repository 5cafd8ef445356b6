"""Letting a backend decide outcomes: one stored run for each decision, and one QPU budget for them all."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from qhw import limits
from qhw._util.advice import Placeholder
from qhw._util.parallel import local_map
from qhw._util.text import counted, printable
from qhw.analysis.reconcile import judge_shots
from qhw.analysis.sources import RunShots
from qhw.backends.provider import Quota
from qhw.backends.registry import LEAST_BUSY, is_hardware
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.games import compile_game
from qhw.games.rules import Options
from qhw.planning.budget import Allowance, least_limit
from qhw.planning.estimate import Estimate
from qhw.planning.jobs import typical_bill
from qhw.planning.plan import Plan
from qhw.program.bits import to_words
from qhw.program.parts import Game
from qhw.store.series import Series
from qhw.store.store import RunRow


class Drawn(NamedTuple):
    """The shots that decide a game's outcomes, and how many unusable shots came before them."""

    shots: list[int]
    passed_over: int


class Decider:
    """Runs the decisions of one live game or match. `name` labels the runs, unless the user has given a label."""

    def __init__(self, runner: Runner, series: Series, *, name: str) -> None:
        self.runner, self.series = runner, series
        label = series.config.get("label") or printable(name)[: limits.TEXT_LENGTH]
        fixed = {"history": "steer", "repeats": 1, "layout_from": None, "mitigate": False, "label": label}
        self.config = Config.model_validate(series.config | fixed)

    def jobs_by_backend(self) -> dict[str, int]:
        """Count the jobs on each backend. There can be several, after `least_busy` or a resume on another."""
        jobs = Counter[str]()
        for row in self._rows():
            jobs[row.backend] += row.jobs
        return dict(jobs)

    def hardware_backends(self) -> set[str]:
        return {row.backend for row in self._rows() if row.origin == "hardware"}

    def seconds_spent(self) -> float:
        """Add up the QPU seconds as the provider charged them or, until its billing is final, as estimated."""
        total = 0.0
        for plan in (self.runner.store.plan(row.run) for row in self._rows() if row.origin == "hardware"):
            ledger = self.runner.ledger(plan)
            total += ledger.seconds_charged
            if ledger.unbilled:
                total += plan.seconds
        return total

    def approve(self, *, jobs: int | None, shots: int, whole: bool) -> None:
        """Ask once for all the jobs to come. With `whole`, a new series is refused unless they all fit the budget."""
        config = self.config
        if not is_hardware(config):
            return
        provider = self.runner.connect(config)
        named = config.backend != LEAST_BUSY
        device = provider.device(config.backend) if named else None
        each = typical_bill(shots, device, provider.limits)
        allowance = Allowance(max(config.max_qpu_seconds - self.seconds_spent(), 0), provider.quota())

        def bills(count: int, shots: int) -> list[float]:
            return [typical_bill(shots, device, provider.limits)] * count

        def shortfall(count: int, shots: int) -> str | None:
            # The jobs go one at a time, so the slack that one did not use serves the next.
            *earlier, last = bills(count, shots)
            return allowance.shortfall([*earlier, last], least=[*map(int, earlier), least_limit(last)])

        # A series that is resumed may have a job to collect, which a spent budget must not stand in the way of.
        must_fit = jobs if whole and jobs else 1
        if not self.series.runs and (need := shortfall(must_fit, shots)):
            fitting = bisect_right(range(1, shots), False, key=lambda fewer: bool(shortfall(must_fit, fewer)))
            way_out = f"{counted(fitting, 'shot')} a job would fit" if fitting else "no number of shots would fit"
            raise InputError(f"{counted(must_fit, 'job')} of {counted(shots, 'shot')} would take {need}; {way_out}")
        affordable = max(int((allowance.budget - least_limit(each)) // each) + 1, 0)
        if allowance.quota.seconds_left is not None:
            affordable = min(affordable, int(allowance.quota.seconds_left // each))
        too_few = f"the QPU time left covers only {counted(affordable, 'job')}; resuming with more goes on from there"
        estimate = Estimate(
            backend=config.backend,
            hardware=True,
            jobs=jobs or affordable,
            circuits=0,
            shots=shots,
            qpu_seconds=min(each * jobs, allowance.budget) if jobs else allowance.budget,
            fault_chances={},
            instance=provider.instance._asdict(),
            queue=provider.queue(config.backend) if named else None,
            qpu_seconds_left=allowance.quota.seconds_left,
            qpu_seconds_left_approximate=allowance.quota.approximate,
            refusal=None,
            warnings=[too_few] if affordable < (jobs or 1) else [],
        )
        self.runner.watcher.approve(estimate)

    def run(self, number: int, games: Callable[[], Sequence[Game]], *, shots: int, retry_failed: bool) -> Plan:
        """Run a decision and wait for its shots. A run that was started before a crash is resumed, not repeated."""
        if number < len(self.series.runs):
            plan = self.runner.store.plan(self.series.runs[number])
        else:
            plan = self._start_run(games(), shots)
        budget = max(self.config.max_qpu_seconds - self.seconds_spent(), 0) if retry_failed else None
        self.runner.advance(plan, wait=True, retry_failed=retry_failed, budget=budget)
        return plan

    def draw_shots(self, plan: Plan, wanted: Sequence[int]) -> list[Drawn]:
        """For each game, take the `wanted` number of its first possible shots, steered onto the record."""
        source = RunShots(plan, self.runner.store)
        drawn = []
        for game, (program, count) in enumerate(zip(plan.programs, wanted, strict=True)):
            shots: list[int] = []
            passed_over = 0
            for chunk in (judge_shots(program, each, history="steer") for each in source.observed(game)):
                needed = count - len(shots)
                if needed > 0:
                    good = np.flatnonzero(chunk.possible & chunk.kept)[:needed]
                    examined = int(good[-1]) + 1 if len(good) == needed else len(chunk.bits)
                    passed_over += examined - len(good)
                    shots += to_words(chunk.bits[good])
            drawn.append(Drawn(shots, passed_over))
        return drawn

    def _rows(self) -> list[RunRow]:
        return [self.runner.store.row(run) for run in self.series.runs]

    def _start_run(self, games: Sequence[Game], shots: int) -> Plan:
        """Plan the next decision's run within what is left of the budget, and store it with the series."""
        seed = int(np.random.SeedSequence([self.series.config["seed"], len(self.series.runs)]).generate_state(1)[0])
        spent, budget = self.seconds_spent(), self.config.max_qpu_seconds
        config = self.config.model_copy(
            update={"shots": shots, "seed": seed, "max_qpu_seconds": max(budget - spent, 0)}
        )
        compiled = partial(compile_game, options=Options("steer", config.feed_forward))
        plan, estimate = self.runner.plan(list(local_map(compiled, games, seconds_each=0.001)), config)
        if estimate.hardware and estimate.refusal:
            bills = [job.seconds for job in plan.jobs]
            quota = Quota(estimate.qpu_seconds_left, estimate.qpu_seconds_left_approximate)
            allowance = Allowance(config.max_qpu_seconds, quota)
            if allowance.quota_is_short(bills):
                need = allowance.shortfall(bills)
                raise InputError(f"the run needs {need}. To go on later: {self.runner.resume_command}")
            assert self.runner.resume_command
            resume = self.runner.resume_command.with_options(max_qpu_seconds=Placeholder("SECONDS"))
            raise InputError(
                f"the next job needs {sum(map(least_limit, bills))} s with its slack, and {spent:g} s of {budget:g} s "
                f"are spent. To go on: {resume}"
            )
        with self.runner.store.transaction():
            plan = self.runner.start(plan, estimate, approved=True)
            self.series.runs.append(plan.run)
            self.series.save(self.runner.store)
        return plan

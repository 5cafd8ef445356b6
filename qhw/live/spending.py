"""The runs of one live game, match or server, and the one QPU budget that they share."""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from math import ceil

from qhw import limits
from qhw._util.advice import Placeholder, option
from qhw._util.text import counted
from qhw.backends.registry import LEAST_BUSY, SNAPSHOT_LIMITS, is_hardware
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.planning.copies import probe_executions
from qhw.planning.estimate import Estimate
from qhw.planning.jobs import Allowance, least_limit, typical_bill
from qhw.planning.plan import Plan
from qhw.store.ledger import seconds_spent
from qhw.store.series import Series
from qhw.store.store import RunRow


class Spending:
    """Keeps the runs of a series within its `max_qpu_seconds`, and sees that the user has agreed to each."""

    def __init__(self, runner: Runner, series: Series, config: Config) -> None:
        self.runner, self.series, self.config = runner, series, config
        self.approved = False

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
        return sum((seconds_spent(self.runner.store, run) for run in self.series.runs), 0.0)

    def seconds_left(self) -> float:
        return max(self.config.max_qpu_seconds - self.seconds_spent(), 0)

    def approve(self, *, jobs: int | None, shots: int, whole: bool, likely: range | None = None) -> None:
        """Ask once for all the jobs to come. With `whole`, a new series is refused unless they all fit the budget.

        Where the rules set no bound on the `jobs`, `likely` may say how many a whole game usually takes.
        """
        config = self.config
        if not is_hardware(config):
            return
        provider = self.runner.connect(config)
        named = config.backend != LEAST_BUSY
        device = provider.device(config.backend).with_rep_delay(config.rep_delay_us) if named else None
        allowance = Allowance(self.seconds_left(), provider.quota())

        def bills(count: int, shots: int) -> list[float]:
            probe = probe_executions(shots, device) if config.copies > 1 else 0
            return [typical_bill(shots + probe, device, provider.limits)] * count

        (each,) = bills(1, shots)

        def shortfall(count: int, shots: int) -> str | None:
            # The jobs go one at a time, so the slack that one did not use serves the next.
            *earlier, last = bills(count, shots)
            return allowance.shortfall([*earlier, last], least=[*map(int, earlier), least_limit(last)])

        # A series that is resumed may have a job to collect, which a spent budget must not stand in the way of.
        must_fit = jobs if whole and jobs else 1
        if not self.series.runs and (need := shortfall(must_fit, shots)):
            fitting = bisect_right(range(1, shots), False, key=lambda fewer: bool(shortfall(must_fit, fewer)))
            way_out = f"{counted(fitting, 'shot')} a job would fit" if fitting else "no number of shots would fit"
            reason = f"{counted(must_fit, 'job')} of {counted(shots, 'shot')} would take {need}; {way_out}"
            raise InputError(reason, kind=allowance.lacking(bills(must_fit, shots)))
        # A provider may charge nothing, and then only the length of a game bounds its jobs.
        affordable = max(int((allowance.budget - least_limit(each)) // each) + 1, 0) if each else limits.MOVES
        if each and allowance.quota.seconds_left is not None:
            affordable = min(affordable, int(allowance.quota.seconds_left // each))
        too_few = f"the QPU time left covers only {counted(affordable, 'job')}; resuming with more goes on from there"
        warnings = []
        if affordable < (jobs or 1):
            warnings.append(too_few)
        elif likely and affordable + len(self.series.runs) < likely[-1]:
            enough = ceil(each * (likely[-1] - 1)) + least_limit(each)
            warnings.append(
                f"{too_few}. Such a game usually takes {likely[0]} to {likely[-1]} jobs, so it may stop midway; "
                f"{option('max_qpu_seconds', enough)} would cover that, and {option('bank', True)} needs one job"
            )
        estimate = replace(
            self._estimate(shots, warnings),
            jobs=jobs or affordable,
            qpu_seconds=min(each * jobs, allowance.budget) if jobs else allowance.budget,
            instance=provider.instance._asdict(),
            queue=provider.queue(config.backend) if named else None,
            qpu_seconds_left=allowance.quota.seconds_left,
            qpu_seconds_left_approximate=allowance.quota.approximate,
        )
        self.runner.watcher.approve(estimate)
        self.approved = True

    def approve_offline(self, *, shots: int, warning: str) -> None:
        """Ask for all that is left of the budget, when the provider cannot say what that would buy."""
        each = typical_bill(shots, None, SNAPSHOT_LIMITS)
        self.runner.watcher.approve(replace(self._estimate(shots, [warning]), jobs=ceil(self.seconds_left() / each)))
        self.approved = True

    def authorise(self, plan: Plan, estimate: Estimate) -> None:
        """Refuse a run that passes the budget or the quota. Ask about it, unless all the jobs were approved at once."""
        if not estimate.hardware:
            return
        if estimate.refusal:
            bills = [job.seconds for job in plan.jobs]
            allowance, resume = Allowance(self.seconds_left(), estimate.quota), self.runner.resume_command
            if allowance.quota_is_short(bills):
                reason, advice = f"the run needs {allowance.shortfall(bills)}", f". To go on later: {resume}"
            else:
                reason = (
                    f"the next job needs {sum(map(least_limit, bills))} s with its slack, and "
                    f"{self.seconds_spent():g} s of {self.config.max_qpu_seconds:g} s are spent"
                )
                advice = f". To go on: {resume.with_options(max_qpu_seconds=Placeholder('SECONDS'))}" if resume else ""
            raise InputError(reason + advice if resume else reason, kind=allowance.lacking(bills))
        if not self.approved:
            self.runner.watcher.approve(estimate)

    def finish(self, plan: Plan, *, retry_failed: bool) -> None:
        """Send a stored run if that is still to do, and wait for its shots."""
        budget = self.seconds_left() if retry_failed else None
        self.runner.advance(plan, wait=True, retry_failed=retry_failed, budget=budget)

    def _estimate(self, shots: int, warnings: list[str]) -> Estimate:
        """That of jobs whose circuits are not known yet, and which may take all that is left."""
        return Estimate(
            backend=self.config.backend,
            hardware=True,
            jobs=0,
            circuits=0,
            shots=shots,
            qpu_seconds=self.seconds_left(),
            fault_chances={},
            instance=None,
            queue=None,
            qpu_seconds_left=None,
            refusal=None,
            warnings=warnings,
        )

    def _rows(self) -> list[RunRow]:
        return [self.runner.store.row(run) for run in self.series.runs]

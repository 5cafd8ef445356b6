"""The life of a run on any backend: plan, approve, store, submit, collect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from qhw.backends.ibm.billing import IBM_LIMITS
from qhw.backends.ibm.patience import Deadline
from qhw.compiler.device import Device
from qhw.compiler.snapshots import snapshot
from qhw.config import Config
from qhw.errors import InputError, NotFinished, QhwError
from qhw.parallel import dask_client
from qhw.program.parts import Program
from qhw.runs.budget import Allowance
from qhw.runs.endings import raise_unless_finished, resume_line
from qhw.runs.estimate import Estimate, estimate_of, slow_simulation_warnings
from qhw.runs.ledger import Ledger
from qhw.runs.pending import clashes
from qhw.runs.plan import Plan
from qhw.runs.planner import new_plan, plan_run
from qhw.runs.retrying import plan_retry
from qhw.runs.simulated import simulate
from qhw.runs.store import Store
from qhw.runs.watcher import Watcher

if TYPE_CHECKING:
    from qhw.backends.ibm.service import Service
    from qhw.runs.hardware import DeviceRun


class Runner:
    """`timeout` counts from the first submission, so that planning and the user's answer are not part of it."""

    def __init__(
        self, store: Store, watcher: Watcher, *, timeout: float | None = None, account: str | None = None
    ) -> None:
        self.store, self.watcher, self.timeout, self.account = store, watcher, timeout, account
        self.resume_command: str | None = None  # where the run is only a step of something larger
        self._service: Service | None = None
        self._deadline: Deadline | None = None

    def one_deadline(self) -> Deadline:
        """Count the timeout from now for all the runs to come, and not afresh for each."""
        self._deadline = Deadline(self.timeout)
        return self._deadline

    def plan(self, programs: Sequence[Program], config: Config) -> tuple[Plan, Estimate]:
        earlier = self.earlier_plan(config)
        if not config.on_hardware:
            plan = plan_run(programs, config, self.device(programs, config), IBM_LIMITS, earlier=earlier)
        elif any(part.width for program in programs for part in program.parts):
            from qhw.runs.choosing import plan_on_hardware

            return plan_on_hardware(programs, config, self.service_for(config), earlier=earlier)
        else:
            plan = new_plan(programs, config)  # there is nothing to read, and so no need of an account
        return plan, estimate_of(plan, IBM_LIMITS)

    def proposal(self, programs: Sequence[Program], config: Config) -> tuple[Plan, Estimate]:
        """A plan to put to the user, whose estimate also warns of clashes with the stored runs."""
        plan, estimate = self.plan(programs, config)
        if plan.origin == "hardware":
            estimate = replace(estimate, warnings=[*estimate.warnings, *clashes(plan, estimate, self.store)])
        return plan, estimate

    def device(self, programs: Sequence[Program], config: Config) -> Device | None:
        if config.backend == "least_busy":
            return self.plan(programs, config)[0].device
        if config.on_hardware:
            return self.service_for(config).device(config.backend)
        return None if config.backend == "ideal" else snapshot(config.backend)

    def earlier_plan(self, config: Config) -> Plan | None:
        try:
            return self.store.plan(config.layout_from) if config.layout_from else None
        except InputError as error:
            raise InputError(f"layout_from: {error}") from None

    def start(self, plan: Plan, estimate: Estimate, *, approved: bool = False) -> Plan:
        """Get the user's leave, and store the run, which gives it its id. Nothing has been sent before this returns."""
        self.store.runs(most=1)  # a store that cannot be used should stop us before the user is asked
        if plan.origin == "hardware":
            self._approve(estimate, ask=not approved)
        elif plan.config["scheduler"]:
            dask_client(plan.config["scheduler"]).close()
        plan = self.store.add(plan)
        if plan.origin == "hardware":
            self.watcher.tell(f"Run {plan.run} is stored.")
        for warning in slow_simulation_warnings(plan):
            self.watcher.warn(warning)
        return plan

    def advance(self, plan: Plan, *, wait: bool, retry_failed: bool = False, budget: float | None = None) -> None:
        """Send what is missing and, with `wait`, collect. Raises unless every job then is sent, or collected.

        `budget` is for the jobs that are sent again, in place of the run's own `max_qpu_seconds`.
        """
        with self.resumable(plan):
            deadline = self._deadline or Deadline(self.timeout)
            if plan.origin != "hardware":
                if retry_failed:
                    self.store.set_cancelled(plan.run, False)
                if self.ledger(plan).state == "unsent":
                    simulate(plan, self.store, self.watcher, deadline)
            elif self.ledger(plan).state == "done":
                self.refresh(plan)
            else:
                run = self._device_run(plan, deadline)
                if retry_failed:
                    self._allow_retries(run, deadline, plan.config["max_qpu_seconds"] if budget is None else budget)
                run.advance(deadline, wait=wait)
        raise_unless_finished(plan, self.ledger(plan), collecting=wait, command=self._command(plan))

    def refresh(self, plan: Plan) -> Ledger:
        """The run's records, after asking IBM about whatever is not settled. A failure to ask is only a warning."""
        ledger = self.ledger(plan)
        in_doubt = any(attempt.state in ("sending", "absent") for attempt in ledger.attempts.values())
        if ledger.attempts and (ledger.unbilled or in_doubt or not all(self.store.collected(plan.run).values())):
            try:
                return self._device_run(plan, Deadline(self.timeout)).refresh(Deadline(5))
            except QhwError as error:
                self.watcher.warn(f"{error}; showing what was last stored")
        return self.ledger(plan)

    def cancel(self, plan: Plan) -> Ledger:
        if (ledger := self.ledger(plan)).state != "done":
            self.store.set_cancelled(plan.run, True)
            if ledger.attempts:
                try:
                    self._device_run(plan, Deadline()).advance(Deadline(), wait=False)
                except QhwError as error:
                    error.args = (f"{error}\nIts jobs may still run. To try again: qhw cancel {plan.run}",)
                    raise
        for job in (ledger := self.ledger(plan)).in_state("cancelled"):
            if job.attempts and job.attempts[-1].state == "absent":
                self.watcher.warn(
                    f"IBM never confirmed job {job.number + 1}, and may yet list it; cancel again in a while"
                )
        return ledger

    def ledger(self, plan: Plan) -> Ledger:
        return Ledger(self.store, plan.run, jobs=len(plan.jobs))

    def service_for(self, config: Config) -> Service:
        return self._connected(account=config.account, instance=config.instance, deadline=Deadline())

    def _connected(self, *, account: str | None, instance: str | None, deadline: Deadline) -> Service:
        from qhw.backends.ibm.service import Service

        if self._service is None or instance not in (None, self._service.instance.crn, self._service.instance.name):
            self._service = Service(account=self.account or account, instance=instance, deadline=deadline)
        self._service.call.deadline = deadline
        return self._service

    def _approve(self, estimate: Estimate, *, ask: bool = True) -> None:
        if estimate.refusal:
            raise InputError(estimate.refusal)
        if ask:
            self.watcher.approve(estimate)

    def _device_run(self, plan: Plan, deadline: Deadline) -> DeviceRun:
        """Always under the stored instance: under another, IBM's listing is empty, as if nothing had been sent."""
        from qhw.runs.hardware import DeviceRun

        assert plan.instance
        service = self._connected(account=plan.config["account"], instance=plan.instance["crn"], deadline=deadline)
        return DeviceRun(plan, self.store, service, self.watcher)

    def _allow_retries(self, run: DeviceRun, deadline: Deadline, budget: float) -> None:
        assert self._service
        ledger, allowance = run.refresh(deadline), Allowance(budget, self._service.quota())
        queue = self._service.queue(run.plan.backend)
        if retry := plan_retry(run.plan, ledger, self._service.limits, allowance, queue=queue):
            jobs, estimate = retry
            self._approve(estimate)
            run.allow_retries(ledger, jobs)
        self.store.set_cancelled(run.plan.run, False)

    @contextmanager
    def resumable(self, plan: Plan) -> Iterator[None]:
        """Whatever stops the work on a stored run says how to go on."""
        resume = resume_line(self._command(plan))
        try:
            yield
        except KeyboardInterrupt:
            going_on = "; jobs already sent go on running" if plan.origin == "hardware" else ""
            raise NotFinished(f"interrupted{going_on}\n{resume}") from None
        except QhwError as error:
            error.args = (f"{error}\n{resume}",)
            raise

    def _command(self, plan: Plan) -> str:
        return self.resume_command or f"qhw collect {plan.run}"

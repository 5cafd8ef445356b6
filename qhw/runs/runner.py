"""The life of a run on any backend: plan, approve, store, submit, collect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from qhw.backends.ibm.patience import Deadline
from qhw.compiler.device import Device
from qhw.compiler.snapshots import snapshot
from qhw.config import Config
from qhw.errors import BackendError, InputError, NotFinished, QhwError
from qhw.parallel import dask_client
from qhw.program.parts import Program
from qhw.runs.estimate import Estimate, estimate_of
from qhw.runs.jobs import seconds_for
from qhw.runs.ledger import LIVE, STOPPED, JobRecord, Ledger
from qhw.runs.plan import Plan
from qhw.runs.planner import new_plan, plan_run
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

    def plan(self, programs: Sequence[Program], config: Config) -> tuple[Plan, Estimate]:
        earlier = self.earlier_plan(config)
        if not config.on_hardware:
            plan = plan_run(programs, config, self.device(programs, config), earlier=earlier)
        elif any(part.width for program in programs for part in program.parts):
            return self._plan_on_hardware(programs, config, earlier)
        else:
            plan = new_plan(programs, config)  # there is nothing to read, and so no need of an account
        return plan, estimate_of(plan)

    def device(self, programs: Sequence[Program], config: Config) -> Device | None:
        if config.backend == "least_busy":
            return self.plan(programs, config)[0].device
        if config.on_hardware:
            return self.service(account=config.account, instance=config.instance, deadline=Deadline()).device(
                config.backend
            )
        return None if config.backend == "ideal" else snapshot(config.backend)

    def earlier_plan(self, config: Config) -> Plan | None:
        return self.store.plan(config.layout_from) if config.layout_from else None

    def start(self, plan: Plan, estimate: Estimate, *, approved: bool = False) -> None:
        """Get the user's leave, and store the run. Nothing has been sent before this returns."""
        self.store.has(plan.run)  # a store that cannot be used should stop us before the user is asked
        if plan.origin == "hardware":
            self._approve(estimate, ask=not approved)
        elif plan.config["scheduler"]:
            dask_client(plan.config["scheduler"]).close()
        self.store.add(plan)
        if plan.origin == "hardware":
            self.watcher.tell(f"Run {plan.run} is stored.")

    def approve_series(self, config: Config, *, jobs: int | None, shots: int, spent: float, must_fit: int) -> None:
        """Get leave once for jobs that cannot be planned yet. Refuse unless `must_fit` of them fit the budget."""
        service = self.service(account=config.account, instance=config.instance, deadline=Deadline())
        named = config.backend != "least_busy"
        each = seconds_for(shots, service.device(config.backend) if named else None)
        budget, left = max(config.max_qpu_seconds - spent, 0), service.seconds_left()
        needed = each * must_fit
        for bound, name in (budget, "of max_qpu_seconds"), (left, "of the quota"):
            if bound is not None and needed > bound:
                raise InputError(f"this needs about {needed:.1f} s of QPU time, and {bound:g} s {name} are left")
        estimate = Estimate(
            backend=config.backend,
            hardware=True,
            jobs=jobs or int(budget / each),
            circuits=0,
            shots=shots,
            qpu_seconds=round(min(each * jobs, budget) if jobs else budget, 2),
            fault_chances={},
            instance=service.instance._asdict(),
            queue=service.queue(config.backend) if named else None,
            qpu_seconds_left=left,
            refusal=None,
            warnings=(),
        )
        self.watcher.approve(estimate)

    def advance(self, plan: Plan, *, wait: bool, retry_failed: bool = False) -> None:
        """Send what is missing and, with `wait`, collect. Raises unless every job then is sent, or collected."""
        with self._resumable(plan):
            if retry_failed and plan.origin != "hardware":
                self.store.set_cancelled(plan.run, False)
            ledger = self.ledger(plan)
            if plan.origin == "hardware" and ledger.state != "done":
                deadline = Deadline(self.timeout)
                run = self._device_run(plan, deadline)
                if retry_failed:
                    self._allow_retries(plan, run, deadline)
                run.advance(deadline, wait=wait)
            elif ledger.state == "unsent":
                simulate(plan, self.store, self.watcher, Deadline(self.timeout))
        self._raise_unless_finished(plan, wait=wait)

    def refresh(self, plan: Plan) -> Ledger:
        """The run's records, after asking IBM about whatever is not settled. A failure to ask is only a warning."""
        ledger = self.ledger(plan)
        unsettled = any(remote.seconds is None or remote.status == "unknown" for remote in ledger.remotes)
        in_doubt = any(attempt.state in ("sending", "absent") for attempt in ledger.attempts.values())
        if unsettled or in_doubt:
            try:
                return self._device_run(plan, Deadline()).refresh(Deadline(5))
            except QhwError as error:
                self.watcher.warn(f"{error}; showing what was last stored")
        return self.ledger(plan)

    def cancel(self, plan: Plan) -> Ledger:
        if (ledger := self.ledger(plan)).state != "done":
            self.store.set_cancelled(plan.run, True)
            if ledger.attempts:
                self._device_run(plan, Deadline()).cancel()
        return self.ledger(plan)

    def ledger(self, plan: Plan) -> Ledger:
        return Ledger(self.store, plan.run, jobs=len(plan.jobs))

    def service(self, *, account: str | None, instance: str | None, deadline: Deadline) -> Service:
        from qhw.backends.ibm.service import Service

        if self._service is None or instance not in (None, self._service.instance.crn, self._service.instance.name):
            self._service = Service(account=self.account or account, instance=instance, deadline=deadline)
        self._service.call.deadline = deadline
        return self._service

    def _plan_on_hardware(
        self, programs: Sequence[Program], config: Config, earlier: Plan | None
    ) -> tuple[Plan, Estimate]:
        service = self.service(account=config.account, instance=config.instance, deadline=Deadline())
        seconds_left = service.seconds_left()

        def on(name: str, queue: int | None) -> tuple[Plan, Estimate]:
            plan = plan_run(programs, config, service.device(name), earlier=earlier)
            plan = replace(plan, instance=service.instance._asdict())
            return plan, estimate_of(plan, queue=queue, seconds_left=seconds_left)

        if config.backend != "least_busy":
            return on(config.backend, service.queue(config.backend))
        queues = [(queue, name) for name in service.device_names() if (queue := service.queue(name)) is not None]
        too_dear, reasons = [], ["least_busy: no device that is online can run these games"]
        for queue, name in sorted(queues):
            try:
                plan, estimate = on(name, queue)
            except InputError as refusal:
                reasons.append(str(refusal))
                continue
            if not estimate.refusal:
                return plan, estimate
            too_dear.append((plan, estimate))
        if not too_dear:
            raise InputError("\n".join(reasons))
        return min(too_dear, key=lambda option: option[1].qpu_seconds)

    def _approve(self, estimate: Estimate, *, ask: bool = True) -> None:
        if estimate.refusal:
            raise InputError(estimate.refusal)
        if ask:
            self.watcher.approve(estimate)

    def _device_run(self, plan: Plan, deadline: Deadline) -> DeviceRun:
        """Always under the stored instance: under another, IBM's listing is empty, as if nothing had been sent."""
        from qhw.runs.hardware import DeviceRun

        assert plan.instance
        service = self.service(account=plan.config["account"], instance=plan.instance["crn"], deadline=deadline)
        return DeviceRun(plan, self.store, service, self.watcher)

    def _allow_retries(self, plan: Plan, run: DeviceRun, deadline: Deadline) -> None:
        assert self._service
        ledger = run.refresh(deadline)
        if jobs := [plan.jobs[job.number] for job in ledger.in_state(*STOPPED)]:
            queue, left = self._service.queue(plan.backend), self._service.seconds_left()
            self._approve(estimate_of(plan, queue=queue, seconds_left=left, jobs=jobs))
            run.allow_retries(ledger)
        self.store.set_cancelled(plan.run, False)

    @contextmanager
    def _resumable(self, plan: Plan) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            going_on = "; jobs already sent go on running" if plan.origin == "hardware" else ""
            raise NotFinished(f"interrupted{going_on}\n{self._resume(plan)}") from None
        except QhwError as error:
            error.args = (f"{error}\n{self._resume(plan)}",)
            raise

    def _raise_unless_finished(self, plan: Plan, *, wait: bool) -> None:
        ledger = self.ledger(plan)
        if ledger.in_state("unsent", "unconfirmed", *((*LIVE, "ready") if wait else ())):
            state = ledger.state if plan.origin == "hardware" else "not simulated in full"
            raise NotFinished(f"run {plan.run} is still {state} after the timeout\n{self._resume(plan)}")
        if stopped := ledger.in_state(*STOPPED):
            lines = [_what_stopped(job, of=len(plan.jobs)) for job in stopped]
            retry = f"To send again only what failed: {self._command(plan)} --retry-failed"
            raise BackendError("\n".join([*lines, retry]))

    def _resume(self, plan: Plan) -> str:
        return f"The run is stored. To resume: {self._command(plan)}"

    def _command(self, plan: Plan) -> str:
        return self.resume_command or f"qhw collect {plan.run}"


def _what_stopped(job: JobRecord, *, of: int) -> str:
    what = {"failed": "failed", "cancelled": "was cancelled", "unknown": "has stopped"}[job.state]
    if remote := job.current:
        return f"job {job.number + 1} of {of} ({remote.id}) {what}" + (remote.reason and f": {remote.reason}")
    return f"job {job.number + 1} of {of} {what} before it was sent"

"""The life of a run on any backend: plan, approve, store, submit, collect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from qhw._util.advice import Call
from qhw._util.parallel import dask_client
from qhw._util.text import counted, quoted
from qhw._util.timeouts import Deadline
from qhw.backends.provider import Provider
from qhw.backends.qiskit_backend.handles import rebind, token_in
from qhw.backends.registry import LEAST_BUSY, PROVIDERS, QISKIT, SNAPSHOT_LIMITS, ProviderKind, origin_of, provider_for
from qhw.config import Config
from qhw.errors import InputError, NotFinished, QhwError
from qhw.execution.device_run import DeviceRun
from qhw.execution.sending import Retry, estimate_retries
from qhw.execution.simulated_run import simulate
from qhw.execution.watcher import Watcher, raise_unless_finished, resumable
from qhw.planning.calibrations import Calibrations, live_calibrations, offline_calibrations
from qhw.planning.estimate import Estimate, estimate_of
from qhw.planning.plan import Plan
from qhw.planning.planner import new_plan, plan_on_hardware, plan_run
from qhw.planning.warnings import shot_warnings
from qhw.probing.choosing import with_best_copies
from qhw.probing.recall import resolve_calibration_run, with_measurements
from qhw.program.parts import Program
from qhw.store.bank import BankedShots
from qhw.store.keys import Key
from qhw.store.ledger import LIVE, Ledger
from qhw.store.store import Store

if TYPE_CHECKING:
    from qhw.backends.qiskit_backend.service import QiskitProvider

OVERTAKEN = "Another process has ordered shots for the bank meanwhile, so nothing more is sent."


class Overtaken(NotFinished):
    """While the user was asked about a failed fill of the bank, another fill took its place."""


class Runner:
    """Plans runs, stores them, and takes them to completion on a simulator or through a provider.

    `timeout` counts from the first submission, so that planning and the user's answer are not part of it.
    """

    def __init__(
        self, store: Store, watcher: Watcher, *, timeout: float | None = None, account: str | None = None
    ) -> None:
        self.store, self.watcher, self.timeout, self.account = store, watcher, timeout, account
        self.resume_command: Call | None = None  # where the run is only a step of something larger
        self._connections: dict[str, Provider] = {}
        self._deadline: Deadline | None = None
        self.last_deadline = Deadline()  # that of the latest `advance`, for the work that follows it

    def one_deadline(self) -> Deadline:
        """Count the timeout from now for all the runs to come, and not afresh for each."""
        self._deadline = self._deadline or Deadline(self.timeout)
        return self._deadline

    def start_deadline(self) -> Deadline:
        """The deadline for the work that starts now."""
        self.last_deadline = self._deadline or Deadline(self.timeout)
        return self.last_deadline

    def plan(
        self, programs: Sequence[Program], config: Config, *, earlier: Plan | None = None
    ) -> tuple[Plan, Estimate]:
        """Place the programs and split them into jobs. Nothing is stored or sent. `earlier` acts as `layout_from`."""
        config = resolve_calibration_run(self.store, config)
        recall = partial(with_measurements, self.store, config)
        earlier, kind = earlier or self.earlier_plan(config), provider_for(config.backend)
        origin_of(config)  # to refuse an `origin` that is not so
        if kind is None:
            plan = plan_run(programs, config, self.calibrations(programs, config), SNAPSHOT_LIMITS, earlier=earlier)
        elif kind is QISKIT:
            from qhw.planning.other_backends import plan_on_qiskit_backend

            return plan_on_qiskit_backend(
                programs, config, self.qiskit_provider(config), earlier=earlier, recall=recall
            )
        elif any(each.purpose == "probe" or any(part.width for part in each.parts) for each in programs):
            return plan_on_hardware(
                programs, config, self.connect(config), provider_name=kind.name, earlier=earlier, recall=recall
            )
        else:
            plan = new_plan(programs, config)  # no qubit is measured, so no account is needed
        return plan, estimate_of(plan, SNAPSHOT_LIMITS)

    def proposal(self, programs: Sequence[Program], config: Config) -> tuple[Plan, Estimate]:
        """A plan to put to the user, whose estimate also warns of clashes with the stored runs."""
        plan, estimate = self.plan(programs, config)
        if plan.origin == "hardware":
            estimate = replace(estimate, warnings=[*estimate.warnings, *find_clashes(plan, estimate, self.store)])
        return plan, estimate

    def calibrations(self, programs: Sequence[Program], config: Config) -> Calibrations | None:
        """Those of the device that the programs would be placed on, or None for a simulator that has none."""
        config = resolve_calibration_run(self.store, config)
        if provider_for(config.backend):
            name = self.plan(programs, config)[0].backend if config.backend == LEAST_BUSY else config.backend
            published = None if name == LEAST_BUSY else live_calibrations(self.connect(config), name, config)
        else:
            published = offline_calibrations(config)
        return published and with_measurements(self.store, config, published)

    def earlier_plan(self, config: Config) -> Plan | None:
        """The stored plan that `layout_from` names, if it is set."""
        try:
            return with_best_copies(self.store.plan(config.layout_from), self.store) if config.layout_from else None
        except InputError as error:
            raise InputError(f"layout_from: {error}") from None

    def start(self, plan: Plan, estimate: Estimate, *, approved: bool = False, key: Key | None = None) -> Plan:
        """Ask the user if the run costs anything, then store it, which gives it its id. Nothing is sent yet."""
        self.store.runs(most=1)  # a store that cannot be used should stop us before the user is asked
        if plan.provider:
            self.approve(estimate, ask=not approved)
        elif plan.config.scheduler:
            dask_client(plan.config.scheduler).close()
        with self.store.transaction():
            if key and (begun := self.keyed(key)):  # by another process, while this one planned or asked
                return begun
            plan = self.store.add(plan)
            if key:
                key.bind(self.store, plan.run)
        if plan.provider:
            self.watcher.tell(f"Run {plan.run} is stored.")
        for warning in shot_warnings(plan):
            self.watcher.warn(warning)
        return plan

    def keyed(self, key: Key) -> Plan | None:
        """The stored run that has this key, if any."""
        if not (run := key.find(self.store)):
            return None
        self.watcher.tell(f"The key {quoted(key.text)} names run {run}, so no new run is made.")
        return self.store.plan(run)

    def advance(self, plan: Plan, *, wait: bool, retry_failed: bool = False, budget: float | None = None) -> None:
        """Send what is missing and, with `wait`, collect. Raises unless every job then is sent, or collected.

        `budget` is for the jobs that are sent again, in place of the run's own `max_qpu_seconds`.
        """
        if self.store.is_received(plan.run):
            if self.ledger(plan).state != "done":
                raise InputError(f"run {plan.run} was imported without all its shots, and only its owner can finish it")
            return
        with self.resumable(plan):
            deadline = self.start_deadline()
            if not plan.provider:
                if retry_failed:
                    self.store.set_cancelled(plan.run, False)
                if self.ledger(plan).state == "unsent":
                    simulate(plan, self.store, self.watcher, deadline)
            elif self.ledger(plan).state == "done":
                self.refresh(plan)
            else:
                run = self.device_run(plan, deadline)
                if retry_failed:
                    self.allow_retries([run], deadline, plan.config.max_qpu_seconds if budget is None else budget)
                    self.store.set_cancelled(plan.run, False)
                run.advance(deadline, wait=wait)
        raise_unless_finished(plan, self.ledger(plan), collecting=wait, command=self._command(plan))

    def refresh(self, plan: Plan) -> Ledger:
        """The run's records, updated from the provider unless they are final. A failure to ask is only a warning."""
        ledger = self.ledger(plan)
        if ledger.is_received:
            return ledger
        in_doubt = any(attempt.state in ("sending", "absent") for attempt in ledger.attempts.values())
        if ledger.attempts and (ledger.unbilled or in_doubt or not all(ledger.collected.values())):
            try:
                self.device_run(plan, Deadline(self.timeout)).refresh(Deadline(5))
            except QhwError as error:
                self.watcher.warn(f"{error}; showing what was last stored")
        return self.ledger(plan)

    def cancel(self, plan: Plan) -> Ledger:
        """Mark the run as cancelled, so that nothing more is sent, and cancel its live jobs."""
        ledger = self.ledger(plan)
        if ledger.is_received:
            return ledger
        if ledger.state != "done":
            if self.store.carrier_id(plan.run) and not self.store.is_cancelled(plan.run):
                self.watcher.tell(f"Run {plan.run} shares its jobs, so other arms on {plan.backend} are cancelled too.")
            self.store.set_cancelled(plan.run, True)
            if self.ledger(self.store.sender_of(plan)).attempts:
                try:
                    self.device_run(plan, Deadline()).advance(Deadline(), wait=False)
                except QhwError as error:
                    error.args = (f"{error}\nIts jobs may still run. To try again: {Call('cancel', plan.run)}",)
                    raise
        ledger = self.ledger(plan)
        for job in ledger.in_state("cancelled"):
            if plan.provider and job.attempts and job.attempts[-1].state == "absent":
                title = PROVIDERS[plan.provider].title
                self.watcher.warn(
                    f"{title} never confirmed job {job.number + 1}, and may yet list it; cancel again in a while"
                )
        return ledger

    def ledger(self, plan: Plan) -> Ledger:
        """The run's records as the store has them now."""
        return Ledger.of(self.store, plan)

    def connect(self, config: Config) -> Provider:
        """Sign in to the provider of a config's backend, which must be hardware."""
        kind = provider_for(config.backend)
        assert kind
        if kind is QISKIT:
            return self.qiskit_provider(config)
        return self._connect(kind, account=config.account, instance=config.instance, deadline=Deadline())

    def qiskit_provider(self, config: Config) -> QiskitProvider:
        """The provider of a config whose backend is a Qiskit object."""
        token = token_in(config.backend) or ""
        return cast("QiskitProvider", self._connect(QISKIT, account=None, instance=token, deadline=Deadline()))

    def use_backend(self, plan: Plan, backend: object) -> None:
        """Follow and send a stored run's jobs through this Qiskit backend, in place of the one it was made with."""
        if plan.provider != QISKIT.name or not plan.instance:
            raise InputError(f"backend: run {plan.run} was not made here with a Qiskit backend, so it takes none")
        rebind(plan.instance["crn"], backend, name=plan.backend)

    def _connect(
        self, kind: ProviderKind, *, account: str | None, instance: str | None, deadline: Deadline
    ) -> Provider:
        provider = self._connections.get(kind.name)
        if provider is None or instance not in (None, provider.instance.crn, provider.instance.name):
            provider = self._connections[kind.name] = kind.connect(self.account or account, instance, deadline)
        provider.set_deadline(deadline)
        return provider

    def approve(self, estimate: Estimate, *, ask: bool = True) -> None:
        """Return only if the estimate is within the budget and, with `ask`, the user agrees to it."""
        if estimate.refusal:
            raise InputError(estimate.refusal, kind=estimate.refusal_kind)
        if ask:
            self.watcher.approve(estimate)

    def device_run(self, plan: Plan, deadline: Deadline) -> DeviceRun:
        """What drives a run's jobs. Those of a study's arm are driven through its carrier."""
        plan = self.store.sender_of(plan)
        return DeviceRun(plan, self.store, self.provider_of(plan, deadline), self.watcher)

    def provider_of(self, plan: Plan, deadline: Deadline) -> Provider:
        """Connect to the run's own instance. Another would list none of its jobs, as if nothing had been sent."""
        assert plan.instance
        assert plan.provider
        kind = PROVIDERS[plan.provider]
        return self._connect(kind, account=plan.config.account, instance=plan.instance["crn"], deadline=deadline)

    def allow_retries(
        self, runs: Sequence[DeviceRun], deadline: Deadline, budget: float, *, only_what_fits: bool = False
    ) -> bool:
        """Ask once for all the jobs that have stopped, if any, and share the budget between them by what they need."""
        retries = {run: Retry(run.plan, run.refresh(deadline), run.provider) for run in runs}
        if not (due := [retry for retry in retries.values() if retry.jobs]):
            return False
        for retry in due if only_what_fits else ():
            retry.cut_to(budget)
        bank = BankedShots(self.store)
        fills = [bank.fills_like(retry.plan.run) for retry in due]
        self.approve(estimate_retries(due, budget))
        if fills != [bank.fills_like(retry.plan.run) for retry in due]:
            raise Overtaken(OVERTAKEN)
        needed = max(sum(sum(retry.least) for retry in due), 1)
        for run, retry in retries.items():
            run.allow_retries(retry.ledger, retry.within(budget * sum(retry.least) / needed))
        return True

    def resumable(self, plan: Plan) -> AbstractContextManager[None]:
        """Add the command that resumes the run to any error or interruption within the block."""
        return resumable(self._command(plan), has_jobs=bool(plan.provider))

    def _command(self, plan: Plan) -> Call:
        return self.resume_command or Call("collect", plan.run)


def find_clashes(plan: Plan, estimate: Estimate, store: Store) -> Iterator[str]:
    """Yield warnings. They are not refusals, since a job that the store has as queued may be billed already."""
    # Whoever starts a command again after a crash or a timeout most likely meant to resume it.
    contents = [each.content for each in plan.programs]
    alike = [other.run for other, _ in _unfinished(store) if [each.content for each in other.programs] == contents]
    if alike:
        others = f", like {counted(len(alike) - 1, 'earlier run')}" if len(alike) > 1 else ""
        resume = Call("collect", alike[0])
        same = "is a probe too" if plan.purpose == "probe" else "has the same games"
        yield f"run {alike[0]} {same}{others}, and is not collected; to resume it: {resume}"
    for probe in store.probes(plan.backend)[:1] if plan.config.probe else ():
        if not store.collected(probe.run) and Ledger(store, probe.run, jobs=probe.jobs).awaited(collecting=True):
            yield f"probe {probe.run} is not collected, so it is not used; first: {Call('collect', probe.run)}"
    owed, left = seconds_owed(store, plan), estimate.qpu_seconds_left
    if owed and left is not None and owed + estimate.qpu_seconds > left:
        yield f"your earlier runs may yet take {owed:g} s of the {left:g} s left, and then this one would not fit"


def seconds_owed(store: Store, plan: Plan) -> float:
    """What the jobs in the queue may yet take from the quota of the plan's instance."""
    return sum(
        other.jobs[job.number].seconds
        for other, ledger in _unfinished(store)
        if other.instance == plan.instance
        for job in ledger.in_state(*LIVE, "unconfirmed")
    )


def _unfinished(store: Store) -> Iterator[tuple[Plan, Ledger]]:
    for row in store.runs():
        if row.origin == "hardware" and Ledger(store, row.run, jobs=row.jobs).is_unfinished:
            plan = store.plan(row.run)
            yield plan, Ledger.of(store, plan)

"""All that a stored run's tests have shown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from qhw.devices.device import Device
from qhw.devices.measured import Adjustment, Measured
from qhw.planning.plan import Plan
from qhw.planning.probe_circuits import wait_seconds
from qhw.probing.checks import Check, check_answers, check_bill, refusals
from qhw.probing.counts import count_errors
from qhw.probing.figures import Figure, Precession, measure_figures
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_MOST_REMEMBERED = 8


@dataclass(frozen=True)
class Findings:
    """There are no figures from a test whose check failed, and none at all if the bits were in a wrong order."""

    run: str
    published: Device  # the calibration that was in force
    checks: Mapping[str, Check]
    figures: Sequence[Figure]
    precessions: Mapping[int, Precession]
    adjustments: Sequence[Adjustment]

    @property
    def suspects(self) -> list[int]:
        return sorted({each.qubits[0] for each in self.figures if each.suspect and each.name != "coupler"})

    @property
    def measured(self) -> Measured:
        failed = tuple(name for name, check in self.checks.items() if check.passed is False)
        return Measured(self.run, tuple(self.adjustments), tuple(self.suspects), failed, bool(self.precessions))


_remembered: dict[object, Findings] = {}  # a server plans a run for every outcome, each with the day's probe


def findings_of(plan: Plan, store: Store, jobs: Collection[int] | None = None) -> Findings:
    """From the jobs that are collected, or only some of them; and from the bills and refusals of a probe's."""
    collected = {job: done for job, done in store.collected(plan.run).items() if jobs is None or job in jobs}
    key = store.database.path, plan.run, plan.created, *sorted(collected.items())
    if not (found := _remembered.get(key)):
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        found = _remembered[key] = _findings_from(plan, store, collected)
    if plan.purpose != "probe":
        return found
    ledger = Ledger.of(store, plan)
    refused = {name: Check(False, "refused") for name in refusals(ledger).values() if name in found.checks}
    return replace(found, checks={**found.checks, **refused, "bill": check_bill(plan, ledger)})


def _findings_from(plan: Plan, store: Store, jobs: Collection[int]) -> Findings:
    assert plan.device
    published = next((each for job, each in store.calibrations(plan.run).items() if job in jobs), plan.device)
    counts = count_errors(plan, store, jobs)
    checks = check_answers(counts, published)
    failed = tuple(name for name, check in checks.items() if check.passed is False)
    trusted = {} if "bit_order" in failed else {key: n for key, n in counts.items() if not key[0].startswith(failed)}
    return Findings(plan.run, published, checks, *measure_figures(trusted, published, wait_seconds(plan.device)))

"""What is known of the stored runs and their jobs, as the documents that both front ends give."""

from typing import Any

from qhw.planning.plan import Plan
from qhw.store.ledger import Ledger
from qhw.store.store import Store


def list_runs(store: Store, label: str | None) -> list[dict[str, Any]]:
    """The runs whose label contains `label`, in any case, the newest first."""
    listed = []
    for row in store.runs():
        if (label or "").casefold() in (row.label or "").casefold():
            ledger = Ledger(store, row.run, jobs=row.jobs)
            listed.append(row._asdict() | {key: getattr(ledger, key) for key in ("state", "qpu_seconds", "bill")})
    return listed


def status_document(plan: Plan, ledger: Ledger) -> dict[str, Any]:
    """The JSON document that `status`, `submit` and `cancel` print."""
    facts = {key: getattr(plan, key) for key in ("run", "created", "backend", "origin", "instance", "versions")}
    jobs = [
        record.to_json() | {"estimated_seconds": job.seconds}
        for record, job in zip(ledger.jobs, plan.jobs, strict=True)
    ]
    return {
        "format": 1,
        **facts,
        "config": plan.config.model_dump(mode="json"),
        "state": ledger.state,
        "qpu_seconds": ledger.qpu_seconds,
        "bill": ledger.bill,
        "estimated_seconds": plan.seconds,
        "execution_seconds": ledger.execution_seconds,
        "jobs": jobs,
    }

"""Warning that a new run repeats, or competes for the quota with, stored runs that are not collected yet."""

from collections.abc import Iterator

from qhw._util.advice import Call
from qhw._util.text import counted
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.store.ledger import LIVE, Ledger
from qhw.store.store import Store


def find_clashes(plan: Plan, estimate: Estimate, store: Store) -> Iterator[str]:
    """Yield warnings. They are not refusals, since a job that the store has as queued may be billed already."""
    owed, alike = 0.0, []
    for row in store.runs():
        if row.origin != "hardware":
            continue
        ledger = Ledger(store, row.run, jobs=row.jobs)
        if not ledger.awaited(collecting=True):
            continue
        other = store.plan(row.run)
        # Whoever starts a command again after a crash or a timeout most likely meant to resume it.
        if [each.content for each in other.programs] == [each.content for each in plan.programs]:
            alike.append(row.run)
        if other.instance == plan.instance:
            owed += sum(other.jobs[job.number].seconds for job in ledger.in_state(*LIVE, "unconfirmed"))
    if alike:
        others = f", like {counted(len(alike) - 1, 'earlier run')}" if len(alike) > 1 else ""
        resume = Call("collect", alike[0])
        yield f"run {alike[0]} has the same games{others}, and is not collected; to resume it: {resume}"
    left = estimate.qpu_seconds_left
    if owed and left is not None and owed + estimate.qpu_seconds > left:
        yield f"your earlier runs may yet take {owed:g} s of the {left:g} s left, and then this one would not fit"

"""Sharing a budget out as the jobs' time limits.

A provider stops a job at its limit, bills it, and returns nothing. So every limit needs slack over the estimate, and
the limits together must stay within the budget.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

from qhw.backends.provider import Limits, Quota
from qhw.planning.plan import Job


def least_limit(bill: float) -> int:
    """The lowest limit that a job may be sent with: a tenth over its estimated bill, and so a second at least."""
    return ceil(bill) + ceil(bill / 10)


def with_time_limits(
    jobs: Sequence[Job], limits: Limits, *, budget: float, least: Sequence[int] | None = None
) -> list[Job]:
    """Give each job its least limit, and a share of what the budget has beyond those, up to twice its bill and 10 s.

    Where the least limits alone pass the budget, the caller has to refuse the jobs.
    """
    least = least or [least_limit(job.seconds) for job in jobs]
    generosity = max(budget / max(sum(least), 1), 1)
    limited = []
    for job, lowest in zip(jobs, least, strict=True):
        highest = min(2 * job.seconds + 10, limits.job_seconds)
        limited.append(replace(job, max_seconds=max(lowest, floor(min(generosity * lowest, highest)))))
    return limited


@dataclass(frozen=True)
class Allowance:
    """What may be spent: the user's `max_qpu_seconds`, and what is left of the instance's quota."""

    budget: float
    quota: Quota

    def covers(self, bills: Sequence[float]) -> bool:
        return self.shortfall(bills) is None

    def quota_is_short(self, bills: Sequence[float]) -> bool:
        """Whether the bills pass the quota, so that no higher budget would help."""
        return self.quota.seconds_left is not None and self.quota.seconds_left < sum(bills)

    def shortfall(self, bills: Sequence[float], *, least: Sequence[int] | None = None) -> str | None:
        """Say what jobs with these bills need and do not have, if anything."""
        seconds, with_slack = sum(bills), sum(least or map(least_limit, bills))
        if self.quota_is_short(bills):
            return f"about {seconds:g} s of QPU time, and the instance has {self.quota} of its quota left"
        if with_slack > self.budget:
            return (
                f"about {seconds:g} s of QPU time, or {with_slack} s with the slack that keeps a job from being "
                f"stopped at its limit, and max_qpu_seconds is {self.budget:g}"
            )
        return None

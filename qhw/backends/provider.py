"""What a service that runs circuits on devices tells us, as plain data."""

from dataclasses import dataclass
from math import ceil
from typing import Literal, NamedTuple


@dataclass(frozen=True)
class Limits:
    """What one job may hold, how often one may be sent, and how it is billed."""

    executions: int  # circuits times shots
    broadcasts: int  # bits that `if` blocks read
    job_seconds: int
    jobs_per_minute: int
    job_overhead_seconds: float
    execution_overhead_seconds: float  # beyond the repetition delay and the circuit itself

    def bill(self, execution_seconds: float) -> float:
        """Each job is billed in whole seconds."""
        return float(ceil(self.job_overhead_seconds + execution_seconds))


class Quota(NamedTuple):
    seconds_left: float | None = None  # None if there is no quota, or the provider does not tell it
    approximate: bool = False  # converted from another unit

    def __str__(self) -> str:
        if self.seconds_left is None:
            return "an unknown time"
        return f"about {self.seconds_left:.0f} s" if self.approximate else f"{self.seconds_left:g} s"


class JobStatus(NamedTuple):
    status: str  # queued, running, done, failed, cancelled or unknown
    reason: str = ""
    ran_too_long: bool = False  # it was stopped at its limit, and would be stopped there again


Bill = Literal["pending", "exact", "approximate", "missing"]
"""How well a job's charge is known. It is `missing` if the provider calls it final and gives no figure."""


class Charge(NamedTuple):
    """What a job cost. A figure that the provider has not given is None, never zero."""

    bill: Bill = "pending"
    seconds: float | None = None
    execution_seconds: float | None = None
    created: str | None = None
    started: str | None = None
    finished: str | None = None

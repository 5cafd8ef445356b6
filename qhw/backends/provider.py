"""All that the rest of qhw knows of a service that runs circuits on devices."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from math import ceil
from typing import Literal, NamedTuple, Protocol

from qhw._util.timeouts import Clock, Deadline
from qhw.devices.device import Device
from qhw.errors import BackendError
from qhw.program.bits import Bits
from qhw.program.ops import Op


class RequestFailed(BackendError):
    """`is_outage` says that the service or the network is at fault, and not the thing that was asked for."""

    def __init__(
        self, message: str, *, status: int | None = None, is_outage: bool, cause: BaseException | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.is_outage, self.cause = status, is_outage, cause

    @property
    def too_fast(self) -> bool:
        return self.status == HTTPStatus.TOO_MANY_REQUESTS


class Refused(BackendError):
    """The provider answered a submission with a refusal, so no job was made."""

    def __init__(self, message: str, *, too_fast: bool = False) -> None:
        super().__init__(message)
        self.too_fast = too_fast


class Instance(NamedTuple):
    """Who pays."""

    crn: str  # its id
    name: str
    plan: str
    pricing: str


@dataclass(frozen=True)
class Limits:
    """What one job may hold, how often one may be sent, and how it is billed."""

    executions: int  # circuits times shots
    broadcasts: int  # bits that `if` blocks read
    job_seconds: int
    jobs_per_minute: int
    job_overhead_seconds: float
    execution_overhead_seconds: float  # beyond the repetition delay and the circuit itself
    circuits: int | None = None
    circuit_bits: int = sys.maxsize  # measurements in one circuit, over all its rounds
    result_bits: int = sys.maxsize  # in all the shots of a job
    device_overhead_seconds: Mapping[str, float] = field(default_factory=dict)  # where it is not the job's usual one
    is_priced: bool = True  # if not, qhw cannot tell what the provider charges, and estimates nothing
    circuit_qubits: int = sys.maxsize  # for a probe's tests and a game's copies, which need not share a circuit
    no_delay_on: Sequence[int] = ()  # qubits

    @property
    def most_circuits(self) -> int:
        """Where the provider sets no limit on them, each still takes an execution."""
        return self.circuits or self.executions

    def bill(self, execution_seconds: float, device: str) -> float:
        """Each job is billed in whole seconds."""
        if not self.is_priced:
            return 0.0
        return float(ceil(self.device_overhead_seconds.get(device, self.job_overhead_seconds) + execution_seconds))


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


Bill = Literal["pending", "exact", "approximate", "missing", "unpriced"]
"""How well a job's charge is known.

It is `missing` if the provider calls it final and gives no figure, and `unpriced` if there is no one to ask.
"""


class Charge(NamedTuple):
    """What a job cost. A figure that the provider has not given is None, never zero."""

    bill: Bill = "pending"
    seconds: float | None = None
    execution_seconds: float | None = None
    created: str | None = None
    started: str | None = None
    finished: str | None = None


class Submission(NamedTuple):
    device: str
    circuits: Sequence[Sequence[Op]]
    shots: int
    tags: list[str]
    max_seconds: int
    seed: int = 0  # for a provider that simulates
    rep_delay_seconds: float | None = None  # by default the device's own
    wants_schedules: bool = False


class DeviceSchedule(NamedTuple):
    """A provider's own account of when a circuit's instructions ran."""

    seconds: float
    table: str  # as the provider gave it


class Provider(Protocol):
    """A connection to one instance. Any method may raise RequestFailed, or NoAnswer if a request hangs."""

    title: str  # for messages
    instance: Instance
    limits: Limits
    clock: Clock
    lists_jobs: bool  # whether it keeps jobs, and finds them by tag. If not, a lost reply is never followed by a resend

    def set_deadline(self, deadline: Deadline) -> None:
        """Let no later request outlast this."""

    def device_names(self) -> list[str]: ...

    def device(self, name: str) -> Device:
        """The device with its present calibration. Raises InputError if there is none of that name."""

    def earlier_calibrations(self, name: str) -> list[Device]:
        """A few of the device's past calibrations, newest first, each unlike the others and the present one.

        It costs no QPU time. Those that cannot be had are left out, so the list may be empty.
        """

    def queue(self, name: str) -> int | None:
        """How many jobs wait for the device, or None if it takes none now."""

    def quota(self) -> Quota: ...

    def validate(self, name: str, circuits: Sequence[Sequence[Op]]) -> None:
        """Raise InputError if the device can no longer run the circuits. Nothing is sent."""

    def submit(self, submission: Submission) -> str:
        """Give the new job's id. Any error but Refused leaves it unknown whether a job was made."""

    def find_by_tag(self, tag: str) -> dict[str, list[str]]:
        """The ids of the jobs with a tag, oldest first, each with all its tags."""

    def status(self, job_id: str) -> JobStatus: ...

    def cancel(self, job_id: str) -> bool:
        """False if the job had ended already, or is gone."""

    def shots(self, job_id: str, *, shots: int, widths: Sequence[int]) -> list[Iterator[Bits]]:
        """Each circuit's shots, in chunks of CHUNK_SHOTS. Raises BackendError if they have another shape."""

    def schedules(self, job_id: str) -> list[DeviceSchedule]:
        """Those that came with the shots that were just fetched: one for each circuit, or none."""

    def charge(self, job_id: str) -> Charge: ...

    def calibration(self, job_id: str) -> Device:
        """The one that was in force when the job ran."""

"""IBM's devices and jobs, as plain data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from qiskit.primitives import BitArray
from qiskit.providers import QiskitBackendNotFoundError
from qiskit_ibm_runtime.executor_sampler import Sampler

from qhw._util.text import one_of, quoted
from qhw._util.timeouts import Clock, Deadline, NoAnswer
from qhw.backends.ibm import client
from qhw.backends.ibm.account import connect
from qhw.backends.ibm.billing import IBM_LIMITS, read_charge, read_quota
from qhw.backends.ibm.client import REQUEST_SECONDS, Caller
from qhw.backends.provider import Charge, DeviceSchedule, JobStatus, Quota, Refused, RequestFailed, Submission
from qhw.devices.device import Device, device_from
from qhw.errors import BackendError, InputError
from qhw.program.bits import Bits, in_chunks
from qhw.program.circuits import REGISTER, to_qiskit
from qhw.program.ops import Op, used_qubits

_STATUSES = {
    "INITIALIZING": "queued",
    "QUEUED": "queued",
    "RUNNING": "running",
    "COMPLETED": "done",
    "DONE": "done",
    "FAILED": "failed",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}
_RAN_TOO_LONG = 1305
_MOST_JOBS_LISTED = 2000
_EARLIER_DAYS = (1, 3, 7)
_MOST_SCHEDULE_BYTES = 12_000_000
"""As much again as the most shots that a job may return. IBM fails a job whose result is too large, and bills it."""

_BYTES_AN_OP, _BYTES_A_QUBIT = 150, 1_200  # roughly, in published schedules


class IbmProvider:
    """See `Provider` for what each method does."""

    title = "IBM"
    limits = IBM_LIMITS
    clock = Clock()
    lists_jobs = True

    def __init__(self, *, account: str | None, instance: str | None, deadline: Deadline) -> None:
        self.call = Caller(deadline)
        self._service, self.instance = connect(self.call, account=account, instance=instance)
        client.cap_qpy_version(self._service)
        self._backends: dict[str, Any] = {}
        self._jobs: dict[str, Any] = {}
        self._metadata: dict[str, list[Mapping[str, Any]]] = {}  # of the last result
        self._listed: set[str] = set()
        self._earlier: dict[str, list[Device]] = {}

    def set_deadline(self, deadline: Deadline) -> None:
        self.call.deadline = deadline

    def device_names(self) -> list[str]:
        backends = self.call(self._service.backends, doing="listing devices", seconds=3 * REQUEST_SECONDS)
        if not backends:  # the client swallows the error of a listing that failed
            raise BackendError(f"IBM lists no device for the instance {self.instance.name}; it may be down")
        self._backends |= {backend.name: backend for backend in backends}
        return [backend.name for backend in backends]

    def device(self, name: str) -> Device:
        backend = self._backend(name)
        return self.call(lambda: _device(backend, backend.properties()), doing=f"reading the calibration of {name}")

    def earlier_calibrations(self, name: str) -> list[Device]:
        if name not in self._earlier:
            self._earlier[name] = self._fetch_earlier_calibrations(name)
        return list(self._earlier[name])

    def queue(self, name: str) -> int | None:
        status = self.call(self._backend(name).status, doing=f"asking after {name}")
        return status.pending_jobs if status.operational and status.status_msg == "active" else None

    def quota(self) -> Quota:
        return self.call(lambda: read_quota(client.fetch_usage(self._service)), doing="reading the quota")

    def validate(self, name: str, circuits: Sequence[Sequence[Op]]) -> None:
        target = self._target(name)
        for gate, qubits in {(op.gate, op.qubits) for ops in circuits for op in ops}:
            if gate != "barrier" and not target.instruction_supported(gate, qubits):
                raise InputError(f"{name} no longer has {gate} on qubits {list(qubits)}; start a new run")

    def submit(self, submission: Submission) -> str:
        name, shots = submission.device, submission.shots
        target = self._target(name)
        circuits = [to_qiskit(ops, qubits=target.num_qubits, dt=target.dt) for ops in submission.circuits]
        options = {
            "max_execution_time": submission.max_seconds,
            "environment": {"job_tags": submission.tags},
            "execution": {
                "rep_delay": submission.rep_delay_seconds,
                "scheduler_timing": submission.wants_schedules and _schedules_fit(submission.circuits),
            },
        }
        self.call.log(f"a job for {name}: {len(circuits)} circuits of {shots} shots, with the options {options}")
        self.call.log(f"its instructions: {dict(Counter(op.gate for ops in submission.circuits for op in ops))}")
        sampler = Sampler(mode=self._backend(name), options=options)
        client.never_repeat_a_post(sampler.backend())
        seconds = REQUEST_SECONDS + sum(map(len, circuits)) / 500
        try:
            job = self.call(lambda: sampler.run(circuits, shots=shots), doing="submitting a job", seconds=seconds)
        except RequestFailed as failure:
            if failure.status and failure.status < 500 and failure.status != 408:
                raise Refused(str(failure), too_fast=failure.too_fast) from None
            raise
        self._jobs[job.job_id()] = job
        return str(job.job_id())

    def find_by_tag(self, tag: str) -> dict[str, list[str]]:
        jobs = self.call(lambda: self._service.jobs(job_tags=[tag], limit=_MOST_JOBS_LISTED), doing="listing jobs")
        self._jobs |= {job.job_id(): job for job in jobs}
        self._listed = {job.job_id() for job in jobs}
        return {job.job_id(): job.tags for job in reversed(jobs)}

    def status(self, job_id: str) -> JobStatus:
        try:
            job = self._job(job_id)
            found = self.call(lambda: _job_status(client.fetch_job_state(job)), doing=f"asking after job {job_id}")
        except RequestFailed as failure:
            if failure.is_outage or job_id in self._listed:  # one that IBM still lists is not gone
                raise
            return JobStatus("unknown", str(failure))
        self.call.log(f"job {job_id} is {found.status}" + (f": {found.reason}" if found.reason else ""))
        return found._replace(reason=self.call.redact(found.reason))

    def cancel(self, job_id: str) -> bool:
        try:
            self.call(self._job(job_id).cancel, doing=f"cancelling job {job_id}")
        except RequestFailed as failure:
            if failure.is_outage and failure.status != 409:
                raise
            return False
        return True

    def shots(self, job_id: str, *, shots: int, widths: Sequence[int]) -> list[Iterator[Bits]]:
        job, seconds = self._job(job_id), REQUEST_SECONDS + shots * sum(widths) / 10**6
        pubs = self.call(
            lambda: [(pub.data[REGISTER], pub.metadata) for pub in job.result()],
            doing=f"fetching job {job_id}",
            seconds=seconds,
        )
        arrays, self._metadata = [array for array, _ in pubs], {job_id: [metadata for _, metadata in pubs]}
        if [(array.num_shots, array.num_bits) for array in arrays] != [(shots, width) for width in widths]:
            raise BackendError(f"the result of job {job_id} does not have the shape of the circuits that were sent")
        return [_chunks(array) for array in arrays]

    def schedules(self, job_id: str) -> list[DeviceSchedule]:
        job, metadata = self._job(job_id), self._metadata.pop(job_id, [])
        return self.call(lambda: read_schedules(metadata, job.backend().configuration().dt), doing="reading a schedule")

    def charge(self, job_id: str) -> Charge:
        job = self._job(job_id)
        return self.call(lambda: read_charge(job.metrics()), doing=f"reading the cost of job {job_id}")

    def calibration(self, job_id: str) -> Device:
        job = self._job(job_id)
        return self.call(lambda: _device(job.backend(), job.properties()), doing="reading a job's calibration")

    def _fetch_earlier_calibrations(self, name: str) -> list[Device]:
        backend, distinct = self._backend(name), [self.device(name)]

        def fetch(days_ago: int) -> Device:
            return _device(backend, backend.properties(datetime=datetime.now(UTC) - timedelta(days=days_ago)))

        for days in _EARLIER_DAYS:
            try:
                device = self.call(partial(fetch, days), doing=f"reading an earlier calibration of {name}")
            except RequestFailed:
                continue
            except NoAnswer:
                break  # the others would most likely hang too
            # A chip that has been replaced under its name says nothing about this one.
            same_chip = len(device.qubits) == len(distinct[0].qubits)
            if same_chip and all((device.qubits, device.gates) != (each.qubits, each.gates) for each in distinct):
                distinct.append(device)
        return distinct[1:]

    def _target(self, name: str) -> Any:
        backend = self._backend(name)
        return self.call(lambda: backend.target, doing=f"reading the calibration of {name}")

    def _backend(self, name: str) -> Any:
        if name not in self._backends:
            try:
                self._backends[name] = self.call(lambda: self._service.backend(name), doing=f"looking up {name}")
            except RequestFailed as failure:
                if not isinstance(failure.cause, QiskitBackendNotFoundError):
                    raise
                known = one_of(self.device_names(), "and")
                if name not in self._backends:
                    raise InputError(f"backend: unknown device {quoted(name)}; this instance has {known}") from None
        return self._backends[name]

    def _job(self, job_id: str) -> Any:
        if job_id not in self._jobs:
            self._jobs[job_id] = self.call(lambda: self._service.job(job_id), doing=f"looking up job {job_id}")
        return self._jobs[job_id]


def _device(backend: Any, properties: Any) -> Device:
    return device_from(backend.name, backend.configuration().to_dict(), properties.to_dict())


def _chunks(array: BitArray) -> Iterator[Bits]:
    rows = array.array.reshape(array.num_shots, -1)
    return (BitArray(chunk, array.num_bits).to_bool_array(order="little") for chunk in in_chunks(rows))


def _job_status(state: Mapping[str, Any]) -> JobStatus:
    word, reason = state["status"].upper(), state.get("reason") or ""
    if code := state.get("reason_code") or state.get("reasonCode"):
        reason = f"Error code {code}; {reason}".removesuffix("; ")
    if word not in _STATUSES:
        reason = f"IBM gives the unknown status {quoted(word.capitalize())}: {reason}".removesuffix(": ")
    # The code comes under more than one wording, and the oldest form of it is a status with no code.
    if str(code) == str(_RAN_TOO_LONG) or word == "CANCELLED - RAN TOO LONG":
        return JobStatus("failed", reason, ran_too_long=True)
    if word in _STATUSES:
        return JobStatus(_STATUSES[word], reason)
    return JobStatus("failed" if word.startswith(("CANCELLED", "FAILED", "ERROR")) else "unknown", reason)


def _schedules_fit(circuits: Sequence[Sequence[Op]]) -> bool:
    size = sum(_BYTES_AN_OP * len(ops) + _BYTES_A_QUBIT * len(used_qubits(ops)) for ops in circuits)
    return size <= _MOST_SCHEDULE_BYTES


def read_schedules(metadata: Sequence[Mapping[str, Any]], dt: float) -> list[DeviceSchedule]:
    """What the option `scheduler_timing` returns with the shots: one for each circuit, or none.

    IBM calls the format experimental, and it must never cost the shots.
    """
    try:
        tables = [each["compilation"]["scheduler_timing"]["timing"] for each in metadata]
        return [DeviceSchedule(round(_steps(table) * dt, 12), table) for table in tables]
    except (LookupError, TypeError, ValueError, AttributeError):
        return []


def _steps(table: str) -> int:
    """From the first gate to the end of the last measurement.

    IBM's `circuit_duration` also counts the resets before and after, INIT and FINI, which take some 9 µs.
    """
    starts, ends, closing = [], [], []
    for line in table.splitlines():
        _, instruction, _, start, length, _ = line.split(",")
        if instruction.startswith("FINI"):
            closing.append(int(start))
        elif not instruction.startswith(("INIT", "barrier")):
            starts.append(int(start))
            ends.append(int(start) + int(length))
    # A measurement's pulses end before the time that the calibration gives for it, and FINI starts only then.
    return max(max(ends), min(closing, default=0)) - min(starts)

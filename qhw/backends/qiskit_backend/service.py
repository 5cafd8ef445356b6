"""Running jobs through `BackendV2.run`.

Qiskit's interface has no tags, no listing of jobs and no prices. So a job can be followed only by the process that
sent it, or through `retrieve_job` where a vendor has added that.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from qhw._util.timeouts import Clock, Deadline
from qhw.backends.provider import (
    Charge,
    DeviceSchedule,
    Instance,
    JobStatus,
    Limits,
    Quota,
    Refused,
    RequestFailed,
    Submission,
)
from qhw.backends.qiskit_backend import vendors
from qhw.backends.qiskit_backend.handles import find_backend, name_of
from qhw.backends.qiskit_backend.targets import Translator, device_from_target
from qhw.devices.device import Device
from qhw.errors import BackendError, InputError
from qhw.program.bits import Bits, from_words, in_chunks
from qhw.program.deferring import is_static
from qhw.program.ops import Op

_DEFERRING_ADVICE = "; if it takes no reset, no `if` or no gate after a measurement, set deferred to true"
_STATUSES = {
    "INITIALIZING": "queued",
    "VALIDATING": "queued",
    "QUEUED": "queued",
    "RUNNING": "running",
    "DONE": "done",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}
_PRECEDENCE = ("running", "queued", "unknown", "failed", "cancelled", "done")  # for a job that went as several
_NO_LIMIT = 10**9


@dataclass
class _VendorJob:
    """One of the backend's jobs. One of qhw's goes in several if the backend cannot take all its circuits at once."""

    job: Any
    backend: Any  # held, so that it outlives a call such as `submit(backend=FakeFez())`
    seed: int | None = None
    result: Any = None


_sent: dict[str, list[_VendorJob]] = {}
"""By id, the jobs of this process whose shots are not stored yet. They outlive the call that sent them."""

_partly_sent: dict[str, list[_VendorJob]] = {}
"""By their attempts' common tag, the jobs whose sending broke off. Another attempt sends only the rest."""


class QiskitProvider:
    """See `Provider` for what each method does. Without its backend object, it can only say what is lost."""

    clock = Clock()
    lists_jobs = False

    def __init__(self, token: str | None) -> None:
        self._backend = find_backend(token)
        self.takes_dynamic_circuits_alone = vendors.is_ionq(self._backend)
        self.title = "the Qiskit backend" if self._backend is None else name_of(self._backend)
        self.instance = Instance(token or "", self.title, "", "")
        self.limits = Limits(
            executions=_NO_LIMIT,
            broadcasts=_NO_LIMIT,
            job_seconds=_NO_LIMIT,
            jobs_per_minute=_NO_LIMIT,
            job_overhead_seconds=0,
            execution_overhead_seconds=0,
            circuits=getattr(self._backend, "max_circuits", None),
            is_priced=False,
        )

    @property
    def backend(self) -> Any:
        if self._backend is None:
            raise InputError(
                "a backend whose name starts with qiskit: is a Python object, which this process does not have; "
                "from Python, pass the object as backend="
            )
        return self._backend

    def to_qiskit(self, ops: Sequence[Op]) -> QuantumCircuit:
        """A placed circuit as it is sent, in the backend's own gates."""
        circuit = self._translator.translate(ops)
        measured = [op.qubits[0] for op in ops if op.bit is not None]
        if vendors.is_ionq(self.backend) and len(set(measured)) < len(measured):
            # Unless a gate follows a measurement, IonQ's client reads each qubit once and copies that to both bits.
            circuit.id(measured[0])
        return circuit

    def set_deadline(self, deadline: Deadline) -> None:
        """The backend's calls are the user's own code, which need not be safe in another thread, so none is cut off."""

    def device_names(self) -> list[str]:
        return [self.title]

    def device(self, name: str) -> Device:
        return self._device

    def earlier_calibrations(self, name: str) -> list[Device]:
        return []

    def queue(self, name: str) -> int | None:
        return None

    def quota(self) -> Quota:
        return Quota()

    def validate(self, name: str, circuits: Sequence[Sequence[Op]]) -> None:
        for ops in circuits:
            self.to_qiskit(ops)
        if vendors.measures_only_at_the_end(self.backend) and not all(map(is_static, circuits)):
            raise InputError(
                f"{self.title} measures only at the end of a circuit, and these go on after a measurement; "
                "set deferred to true"
            )

    def submit(self, submission: Submission) -> str:
        wished = {"memory": True, "seed_simulator": submission.seed}
        options = {name: value for name, value in wished.items() if hasattr(self.backend.options, name)}
        common_tag, _, digits = submission.tags[-1].rpartition("-")
        inputs, jobs = self.run_inputs(submission.circuits), _partly_sent.setdefault(common_tag, [])
        try:
            with vendors.single_posts(self.backend):
                for run_input in inputs[len(jobs) :]:
                    job = self.backend.run(run_input, shots=submission.shots, **options)
                    jobs.append(_VendorJob(job, self.backend, submission.seed))
        except Exception as error:
            if jobs:
                raise self._failure(f"submitting the rest of a job, after {_ids(jobs)}", error) from None
            if vendors.http_status(error) == HTTPStatus.TOO_MANY_REQUESTS:
                raise Refused(f"{self.title} asks for a pause: {_describe(error)}", too_fast=True) from None
            if not (vendors.simulates_locally(self.backend) or vendors.is_rejection(error)):
                raise self._failure("submitting a job", error) from None
            if "mid-circuit" in str(error).casefold() and not self.takes_dynamic_circuits_alone:
                self.takes_dynamic_circuits_alone = True  # it may be a wrapper of IonQ's client
                return self.submit(submission)
            advice = "" if all(map(is_static, submission.circuits)) else _DEFERRING_ADVICE
            raise Refused(f"{self.title} rejected it: {_describe(error)}{advice}") from None
        # A backend's ids need not differ from another's, so the attempt's own random digits are added.
        job_id = f"{_ids(jobs)}/{digits}"
        _sent[job_id] = _partly_sent.pop(common_tag)
        return job_id

    def find_by_tag(self, tag: str) -> dict[str, list[str]]:
        return {}

    def status(self, job_id: str) -> JobStatus:
        try:
            statuses = [_status_of(sent) for sent in self._find_job(job_id)]
        except Exception as error:
            if type(error).__name__.endswith("JobFailureError"):  # IonQ's client cannot even retrieve a failed job
                return JobStatus("failed", _describe(error))
            raise self._failure(f"asking after job {job_id}", error) from None
        lost = JobStatus(
            "unknown",
            "another Python process sent it, and its backend object is needed to fetch it or send it again; "
            "from Python, pass the object to collect as backend=",
        )
        return min(statuses, key=lambda each: _PRECEDENCE.index(each.status), default=lost)

    def cancel(self, job_id: str) -> bool:
        try:
            jobs = [sent.job for sent in self._find_job(job_id)]
            for job in jobs:
                with suppress(Exception):  # one that has ended must not keep the others going
                    job.cancel()
            return any(job.cancelled() for job in jobs)
        except Exception:  # a backend need not be able to cancel, and the job's status will say that it goes on
            return False

    def shots(self, job_id: str, *, shots: int, widths: Sequence[int]) -> list[Iterator[Bits]]:
        """A circuit may have more shots than were asked for, or fewer: IonQ rounds probabilities to get its counts."""
        try:
            words = [outcomes for sent in _sent[job_id] for outcomes in _read_outcomes(sent)]
        except Exception as error:
            raise BackendError(f"the result of job {job_id} cannot be read: {_describe(error)}") from None
        if len(words) != len(widths) or not all(
            outcomes and 0 <= min(outcomes) <= max(outcomes) < 2**width
            for outcomes, width in zip(words, widths, strict=True)
        ):
            raise BackendError(f"the result of job {job_id} does not have the shape of the circuits that were sent")
        return [_chunks(outcomes, width) for outcomes, width in zip(words, widths, strict=True)]

    def schedules(self, job_id: str) -> list[DeviceSchedule]:
        return []

    def charge(self, job_id: str) -> Charge:
        return Charge("unpriced")

    def calibration(self, job_id: str) -> Device:
        _sent.pop(job_id, None)  # this is asked only once the shots are stored
        if self._backend is None:
            raise RequestFailed("the backend object is not in this process", is_outage=False)
        return self._device

    @cached_property
    def _device(self) -> Device:
        return device_from_target(self.title, self.backend.target)

    @cached_property
    def _translator(self) -> Translator:
        return Translator(self.title, self.backend.target, qubits=len(self._device.qubits))

    def run_inputs(self, circuits: Sequence[Sequence[Op]]) -> list[QuantumCircuit | list[QuantumCircuit]]:
        """The circuits in order, in as few calls of `run` as the backend allows."""
        inputs: list[QuantumCircuit | list[QuantumCircuit]] = []
        for ops in circuits:
            if self.takes_dynamic_circuits_alone and not is_static(ops):
                inputs.append(self.to_qiskit(ops))
            elif inputs and isinstance(inputs[-1], list) and len(inputs[-1]) != self.backend.max_circuits:
                inputs[-1].append(self.to_qiskit(ops))
            else:
                inputs.append([self.to_qiskit(ops)])
        return inputs

    def _find_job(self, job_id: str) -> list[_VendorJob]:
        ids = job_id.rpartition("/")[0]
        if ids and job_id not in _sent and hasattr(self._backend, "retrieve_job"):
            _sent[job_id] = [_VendorJob(self.backend.retrieve_job(each), self.backend) for each in ids.split(" + ")]
        return _sent.get(job_id, [])

    def _failure(self, doing: str, error: Exception) -> RequestFailed:
        return RequestFailed(f"{self.title} failed while qhw was {doing}: {_describe(error)}", is_outage=True)


def _ids(jobs: Sequence[_VendorJob]) -> str:
    return " + ".join(str(sent.job.job_id()) for sent in jobs)


def _describe(error: Exception) -> str:
    """The `message` of Qiskit's errors comes without quotation marks, and without the headers of a reply."""
    return " ".join(f"{type(error).__name__}: {getattr(error, 'message', None) or error}".split())[:300]


def _status_of(sent: _VendorJob) -> JobStatus:
    """Raises whatever the backend's client does, if it cannot tell."""
    try:
        status = sent.job.status()
    except Exception as error:  # a client may give a failure's reason only in this way, and only once
        if _word(status := sent.job.status()) == "ERROR":
            return JobStatus("failed", _describe(error))
    if (word := _word(status)) not in _STATUSES:
        return JobStatus("unknown", f"the backend gives the unknown status {word}")
    if word not in ("DONE", "ERROR"):
        return JobStatus(_STATUSES[word])
    if word == "ERROR" and hasattr(sent.job, "error_message") and (reason := sent.job.error_message()):
        return JobStatus("failed", " ".join(str(reason).split())[:300])
    # Otherwise only the result tells why a job failed, and Aer calls a job done even where its circuits failed.
    try:
        sent.result = sent.result or sent.job.result()
    except Exception as error:
        if word == "DONE":
            raise
        return JobStatus("failed", _describe(error))
    if word == "ERROR" or not getattr(sent.result, "success", True):
        return JobStatus("failed", " ".join(str(getattr(sent.result, "status", None) or "").split())[:300])
    return JobStatus("done")


def _word(status: object) -> str:
    return str(getattr(status, "name", status)).upper()


def _read_outcomes(sent: _VendorJob) -> Iterator[list[int]]:
    """Each circuit's shots. Counts are shuffled, differently for each job, because a live game uses only the first."""
    rng = np.random.default_rng(sent.seed)
    for index in range(len(sent.result.results)):
        try:
            outcomes = sent.result.get_memory(index)
        except QiskitError:
            in_order = [key for key, count in sorted(sent.result.get_counts(index).items()) for _ in range(count)]
            outcomes = [in_order[position] for position in rng.permutation(len(in_order))]
        yield [int(outcome.replace(" ", ""), 2) for outcome in outcomes]


def _chunks(words: list[int], width: int) -> Iterator[Bits]:
    return (from_words(chunk, width=width) for chunk in in_chunks(words))

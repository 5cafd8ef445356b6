"""Running jobs through `BackendV2.run`.

Qiskit's interface has no tags, no listing of jobs and no prices. So a job can be followed only by the process that
sent it, or through `retrieve_job` where a vendor has added that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from qhw._util.timeouts import Clock, Deadline
from qhw.backends.provider import Charge, Instance, JobStatus, Limits, Quota, RequestFailed, Submission
from qhw.backends.qiskit_backend.handles import find_backend, name_of
from qhw.backends.qiskit_backend.targets import device_from_target, is_simulator
from qhw.backends.qiskit_backend.translation import Translator
from qhw.devices.device import Device
from qhw.errors import BackendError, InputError
from qhw.program.bits import CHUNK_SHOTS, Bits, from_words
from qhw.program.ops import Op

_STATUSES = {
    "INITIALIZING": "queued",
    "VALIDATING": "queued",
    "QUEUED": "queued",
    "RUNNING": "running",
    "DONE": "done",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}
_NO_LIMIT = 10**9


@dataclass
class _SentJob:
    job: Any
    backend: Any  # held, so that it outlives a call such as `submit(backend=FakeFez())`
    result: Any = None


_sent: dict[str, _SentJob] = {}
"""The jobs of this process whose shots are not stored yet. They outlive the call that sent them."""


class QiskitProvider:
    """See `Provider` for what each method does. Without its backend object, it can only say what is lost."""

    clock = Clock()
    lists_jobs = False

    def __init__(self, token: str | None) -> None:
        self._backend = find_backend(token)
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

    @cached_property
    def is_simulator(self) -> bool:
        return is_simulator(self.backend)

    def to_qiskit(self, ops: Sequence[Op]) -> QuantumCircuit:
        """A placed circuit as it is sent, in the backend's own gates."""
        return self._translator.translate(ops)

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

    def submit(self, submission: Submission) -> str:
        circuits = [self.to_qiskit(ops) for ops in submission.circuits]
        wished = {"memory": True, "seed_simulator": submission.seed}
        options = {name: value for name, value in wished.items() if hasattr(self.backend.options, name)}
        try:
            job = self.backend.run(circuits, shots=submission.shots, **options)
            # A backend's ids need not differ from another's, so the attempt's own random digits are added.
            job_id = f"{job.job_id()}/{submission.tags[-1][-8:]}"
        except Exception as error:
            raise self._failure("submitting a job", error) from None
        _sent[job_id] = _SentJob(job, self.backend)
        return job_id

    def find_by_tag(self, tag: str) -> dict[str, list[str]]:
        return {}

    def status(self, job_id: str) -> JobStatus:
        try:
            sent = self._find_job(job_id)
            if sent is None:
                return JobStatus(
                    "unknown",
                    "another Python process sent it, and its backend object is needed to fetch it or send it again; "
                    "from Python, pass the object to collect as backend=",
                )
            status = sent.job.status()
        except Exception as error:
            raise self._failure(f"asking after job {job_id}", error) from None
        word = str(getattr(status, "name", status)).upper()
        if word not in _STATUSES:
            return JobStatus("unknown", f"the backend gives the unknown status {word}")
        if word in ("DONE", "ERROR"):
            return self._read_ending(sent, _STATUSES[word], job_id)
        return JobStatus(_STATUSES[word])

    def cancel(self, job_id: str) -> bool:
        try:
            sent = self._find_job(job_id)
            if sent is None:
                return False
            sent.job.cancel()
            return bool(sent.job.cancelled())
        except Exception:  # a backend need not be able to cancel, and the job's status will say that it goes on
            return False

    def shots(self, job_id: str, *, shots: int, widths: Sequence[int]) -> list[Iterator[Bits]]:
        try:
            words = [_read_outcomes(_sent[job_id].result, index) for index in range(len(widths))]
        except Exception as error:
            raise BackendError(f"the result of job {job_id} cannot be read: {_describe(error)}") from None
        for outcomes, width in zip(words, widths, strict=True):
            if len(outcomes) != shots or not 0 <= min(outcomes) <= max(outcomes) < 2**width:
                raise BackendError(f"the result of job {job_id} does not have the shape of the circuits that were sent")
        return [_chunks(outcomes, width) for outcomes, width in zip(words, widths, strict=True)]

    def charge(self, job_id: str) -> Charge:
        is_free = self._backend is not None and self.is_simulator
        return Charge("exact", 0.0) if is_free else Charge("unpriced")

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

    def _find_job(self, job_id: str) -> _SentJob | None:
        if job_id not in _sent and hasattr(self._backend, "retrieve_job"):
            _sent[job_id] = _SentJob(self.backend.retrieve_job(job_id.rpartition("/")[0]), self.backend)
        return _sent.get(job_id)

    def _read_ending(self, sent: _SentJob, status: str, job_id: str) -> JobStatus:
        """Only the result tells why a job failed, and Aer calls a job done even where its circuits failed."""
        try:
            if sent.result is None:
                sent.result = sent.job.result()
        except Exception as error:
            if status == "done":
                raise self._failure(f"fetching job {job_id}", error) from None
            return JobStatus("failed", _describe(error))
        if status == "failed" or not getattr(sent.result, "success", True):
            return JobStatus("failed", " ".join(str(getattr(sent.result, "status", "")).split())[:300])
        return JobStatus("done")

    def _failure(self, doing: str, error: Exception) -> RequestFailed:
        return RequestFailed(f"{self.title} failed while qhw was {doing}: {_describe(error)}", is_outage=True)


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def _read_outcomes(result: Any, index: int) -> list[int]:
    """One circuit's shots. Counts are shuffled, because some of qhw's analyses use only the first shots."""
    try:
        return [int(outcome.replace(" ", ""), 2) for outcome in result.get_memory(index)]
    except QiskitError:
        counts = result.get_counts(index)
    words = [word for key, count in sorted(counts.items()) for word in [int(key.replace(" ", ""), 2)] * count]
    return [words[position] for position in np.random.default_rng(index).permutation(len(words))]


def _chunks(words: list[int], width: int) -> Iterator[Bits]:
    for start in range(0, len(words), CHUNK_SHOTS):
        yield from_words(words[start : start + CHUNK_SHOTS], width=width)

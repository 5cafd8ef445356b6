"""A provider in memory, with a clock of its own and faults on demand. Its shots are noiseless."""

from dataclasses import dataclass, replace

from qhw.backends.provider import Charge, Instance, JobStatus, Limits, Quota, Refused, RequestFailed, Submission
from qhw.backends.registry import ProviderKind
from qhw.backends.simulation import Sampling, Simulator
from qhw.devices.snapshots import snapshot
from qhw.errors import BackendError, InputError
from qhw.program.bits import in_chunks
from tests.standin.clock import SkippingClock

DEVICE = "acme_one"
LIVE = ("queued", "running")


def outage():
    return RequestFailed("the service is down", status=503, is_outage=True)


def rate_limit():
    return RequestFailed("too many requests", status=429, is_outage=True)


def refusal(*, too_fast=False):
    return Refused("the job was refused", too_fast=too_fast)


@dataclass
class MemoryJob:
    submission: Submission
    time: float
    ending: JobStatus | None  # None to succeed
    status: JobStatus = JobStatus("queued")  # noqa: RUF009
    seconds: float = 0
    readable: bool = True

    @property
    def number(self):
        """Which job of its run this is, from 1."""
        return int(self.submission.tags[-1].split("-")[3])


class MemoryProvider:
    """Set the attributes below to bring about a fault; read `jobs` to see what was submitted."""

    title = "Acme"
    lists_jobs = True
    instance = Instance("acme-account", "acme", "open", "free")
    limits = Limits(
        executions=10_000_000,
        broadcasts=2_400,
        job_seconds=3 * 3600,
        jobs_per_minute=5,
        job_overhead_seconds=1.7,
        execution_overhead_seconds=10e-6,
    )

    def __init__(self):
        self.clock, self.jobs = SkippingClock(), {}
        self.submit_faults = []  # for the next submissions: (how many jobs it makes anyway, the error or None)
        self.endings = []  # for the next jobs: a JobStatus, or None to succeed
        self.broken = {}  # a method's name -> the error that it raises
        self.hold = False  # keep every job in the queue
        self.hidden_listings = 0  # how many listings still come back empty
        self.seconds_used = 0  # of 600
        self.seconds_each = 260e-6  # what an execution is billed
        self.earlier = []  # the device's earlier calibrations
        self.on_call = lambda method: None
        self.on_accept = lambda job: None  # called before qhw hears the job's id
        self._made = 0

    @property
    def kind(self):
        return ProviderKind("acme", self.title, lambda backend: backend == DEVICE, lambda *_: self)

    @property
    def statuses(self):
        return [job.status.status for job in self.jobs.values()]

    def advance(self, job):
        """One step for each status request: queued, running, ended."""
        if self.hold or job.status.status not in LIVE:
            return
        if job.status.status == "queued":
            job.status = JobStatus("running")
        elif job.ending:
            job.status = job.ending
        else:
            job.status = JobStatus("done")
            job.seconds = self.limits.bill(
                self.seconds_each * job.submission.shots * len(job.submission.circuits), DEVICE
            )
            self.seconds_used += job.seconds

    def _enter(self, method):
        self.on_call(method)
        if method in self.broken:
            raise self.broken[method]

    # What follows is the Provider protocol.

    def set_deadline(self, deadline):
        pass

    def device_names(self):
        return [DEVICE]

    def device(self, name):
        self._enter("device")
        if name != DEVICE:
            raise InputError(f"backend: unknown device {name}")
        return replace(snapshot("fake_hanoi"), name=DEVICE)

    def earlier_calibrations(self, name):
        return self.earlier

    def queue(self, name):
        return 0

    def quota(self):
        self._enter("quota")
        return Quota(max(600 - self.seconds_used, 0))

    def validate(self, name, circuits):
        self._enter("validate")

    def submit(self, submission):
        self._enter("submit")
        copies, error = self.submit_faults.pop(0) if self.submit_faults else (1, None)
        for _ in range(copies):
            self._made += 1
            job_id = f"acme-job-{self._made}"
            ending = self.endings.pop(0) if self.endings else None
            self.jobs[job_id] = MemoryJob(submission, self.clock.now(), ending)
            self.on_accept(self.jobs[job_id])
        if error:
            raise error
        return job_id

    def find_by_tag(self, tag):
        self._enter("find_by_tag")
        if self.hidden_listings:
            self.hidden_listings -= 1
            return {}
        return {job_id: job.submission.tags for job_id, job in self.jobs.items() if tag in job.submission.tags}

    def status(self, job_id):
        self._enter("status")
        if job_id not in self.jobs:
            return JobStatus("unknown", "no such job")
        self.advance(self.jobs[job_id])
        return self.jobs[job_id].status

    def cancel(self, job_id):
        self._enter("cancel")
        job = self.jobs.get(job_id)
        if job is None or job.status.status not in LIVE:
            return False
        job.status = JobStatus("cancelled")
        return True

    def shots(self, job_id, *, shots, widths):
        self._enter("shots")
        job = self.jobs[job_id]
        if not job.readable:
            raise BackendError(f"the result of job {job_id} is garbled")
        simulator, results = Simulator(None, seed=int(job_id.rpartition("-")[2])), []
        for index, ops in enumerate(job.submission.circuits):
            bits = simulator.sample(Sampling(tuple(ops), job.submission.shots, (index,)))
            results.append(in_chunks(bits))
        return results

    def schedules(self, job_id):
        return []

    def charge(self, job_id):
        self._enter("charge")
        if job_id not in self.jobs:
            raise RequestFailed("no such job", status=404, is_outage=False)
        return Charge("exact", self.jobs[job_id].seconds)

    def calibration(self, job_id):
        self._enter("calibration")
        return self.device(DEVICE)

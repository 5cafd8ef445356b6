"""The four places where qhw reaches past the client's public interface, for want of an option.

`pyproject.toml` pins the client's minor version, and the tests show each of these at work through the real client.
"""

from typing import Any

from ibm_quantum_schemas.common import CompressedQpyDataModel
from qiskit import qpy
from qiskit_ibm_runtime.json import SERVICE_MAX_SUPPORTED_QPY_VERSION
from requests.adapters import HTTPAdapter
from urllib3.util import Retry


def never_repeat_a_post(backend: Any) -> None:
    """The client posts a job again on a 5xx reply, and each post can be a paid job. Give it urllib3's usual retries.

    If a release moves the session, this does nothing, and the tags catch the duplicates.
    """
    if session := getattr(getattr(backend, "_api_client", None), "_session", None):
        retries = Retry(total=3, backoff_factor=0.5, status_forcelist=(500, 502, 503, 504, 520, 521, 522, 524))
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retries))


def cap_qpy_version(service: Any) -> None:
    """Have this service send circuits in the newest QPY that the client says IBM takes.

    The client's Sampler writes Qiskit's newest, which IBM has refused after the job had waited in the queue.
    """
    if qpy.QPY_VERSION <= SERVICE_MAX_SUPPORTED_QPY_VERSION:
        return
    run = service._run

    def run_with_older_qpy(*arguments: Any, inputs: dict[str, Any], **keywords: Any) -> Any:
        program = inputs["quantum_program"]
        circuits = CompressedQpyDataModel.model_validate(program["circuits"]).to_python()
        older = CompressedQpyDataModel.from_python(circuits, qpy_version=SERVICE_MAX_SUPPORTED_QPY_VERSION)
        program["circuits"] = older.model_dump(mode="json")
        return run(*arguments, inputs=inputs, **keywords)

    service._run = run_with_older_qpy


def fetch_job_state(job: Any) -> dict[str, Any]:
    """The `state` of `GET /jobs/{id}`. The client hides a cancellation's reason, and drops a code that has no text."""
    state: dict[str, Any] = job._api_client.job_get(job_id=job.job_id())["state"]
    return state


def fetch_usage(service: Any) -> dict[str, Any]:
    """The reply of `GET /instances/usage`. The client's own `usage()` raises if one of its fields is null."""
    usage: dict[str, Any] = service._active_api_client.cloud_usage()
    return usage

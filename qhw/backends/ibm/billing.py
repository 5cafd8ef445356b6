"""IBM's limits and bills. `docs/reference/ibm.md` gives the records that they rest on."""

from collections.abc import Mapping
from typing import Any

from qhw.backends.provider import Bill, Charge, Limits, Quota

IBM_LIMITS = Limits(
    executions=10_000_000,
    broadcasts=2_400,
    job_seconds=3 * 3600,
    jobs_per_minute=5,
    job_overhead_seconds=1.7,
    execution_overhead_seconds=10e-6,
    # IBM states none of the next three. It splits a job of many circuits and bills each part, and it fails one whose
    # result is too large (error 5302) after the time is spent.
    circuits=300,
    circuit_bits=8_192,
    result_bits=100_000_000,
    device_overhead_seconds={"ibm_phoenix": 2.7},
)

_SECONDS_PER_RESOURCE_UNIT = 60
"""Today's rate. IBM promises none, so whatever is converted with it is marked as approximate."""


def read_quota(usage: Mapping[str, Any]) -> Quota:
    """Read the reply of `GET /instances/usage`, whose fields in seconds IBM is replacing by resource units."""
    if usage.get("usage_limit_reached"):
        return Quota(0)
    if (seconds := _remainder(usage, "seconds")) is not None:
        return Quota(seconds)
    if (units := _remainder(usage, "ru")) is not None:
        return Quota(round(units * _SECONDS_PER_RESOURCE_UNIT, 1), approximate=True)
    return Quota()


def read_charge(metrics: Mapping[str, Any]) -> Charge:
    """Read the reply of `GET /jobs/{id}/metrics`."""
    bill, seconds = _billed_seconds(metrics.get("usage") or {})
    times = metrics.get("timestamps") or {}
    nanoseconds = _number(metrics.get("circuits_execution_time_ns"))
    return Charge(
        bill=bill,
        seconds=seconds,
        execution_seconds=None if nanoseconds is None else nanoseconds / 1e9,
        created=times.get("created"),
        started=times.get("running"),
        finished=times.get("finished"),
    )


def _remainder(usage: Mapping[str, Any], unit: str) -> float | None:
    """The quota that is left. The client's own field for this treats a missing consumption as zero."""
    limit = _number(usage.get(f"usage_limit_{unit}")) or _number(usage.get(f"usage_allocation_{unit}"))
    consumed = _number(usage.get(f"usage_consumed_{unit}"))
    return max(limit - consumed, 0) if limit and consumed is not None else None


def _billed_seconds(usage: Mapping[str, Any]) -> tuple[Bill, float | None]:
    if usage.get("status", "pending") == "pending":
        return "pending", None
    if (seconds := _number(usage.get("qpu_charge_time_seconds"))) is not None:
        return "exact", seconds
    units = _number(usage.get("value"))
    converted = None if units is None else round(units * _SECONDS_PER_RESOURCE_UNIT, 1)
    # Each metric has a unit of its own, and no name. A job's only metric is taken for the QPU's seconds, unless the
    # resource units are far from that.
    details = usage.get("details") or []
    seconds = _number((details[0].get("metric") or {}).get("value")) if len(details) == 1 else None
    if seconds is not None and (converted is None or converted / 4 <= seconds <= converted * 4):
        return "exact", seconds
    return ("missing", None) if converted is None else ("approximate", converted)


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) else None

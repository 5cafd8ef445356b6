"""The schedules that a provider returned with a run's jobs, beside the lengths that qhw expected."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from qhw.backends.provider import DeviceSchedule
from qhw.store.store import Store

_TOLERANCE, _LEAST_SECONDS = 0.1, 300e-9


class Lengths(NamedTuple):
    """How long one circuit lasted by the provider's schedule, and by qhw's."""

    seconds: float
    expected_seconds: float

    @property
    def is_off(self) -> bool:
        return abs(self.seconds - self.expected_seconds) > max(_TOLERANCE * self.expected_seconds, _LEAST_SECONDS)


def save_schedules(
    store: Store, run: str, job: int, schedules: Sequence[DeviceSchedule], expected_seconds: Sequence[float]
) -> None:
    # IBM has returned schedules in another order than their circuits (issue 3315 of qiskit-ibm-runtime).
    pairs = list(zip(sorted(each.seconds for each in schedules), sorted(expected_seconds), strict=True))
    tables = zlib.compress(json.dumps([each.table for each in schedules]).encode())
    store.database.query("REPLACE INTO schedules VALUES (?, ?, ?, ?)", run, job, json.dumps(pairs), tables)


def furthest_lengths(store: Store, run: str) -> dict[int, Lengths]:
    """For each job that has a schedule, the circuit that qhw timed worst."""
    return {
        job: max(
            (Lengths(*pair) for pair in json.loads(pairs)),
            key=lambda each: (each.is_off, abs(each.seconds - each.expected_seconds)),
        )
        for job, pairs in _select(store, run, "lengths")
    }


def schedule_tables(store: Store, run: str) -> dict[int, list[str]]:
    """For each job that has a schedule, the provider's own table of each circuit."""
    try:
        return {job: json.loads(zlib.decompress(blob)) for job, blob in _select(store, run, "tables")}
    except (zlib.error, ValueError):
        raise store.database.damaged(f"the schedules of run {run} are unreadable") from None


def _select(store: Store, run: str, column: str) -> list[tuple[int, bytes]]:
    """A study's arm has those of its carrier's jobs."""
    return store.database.query(
        f"SELECT job, {column} FROM schedules WHERE run = ?1 UNION ALL SELECT arm.job, {column} FROM shared_jobs arm "
        "JOIN schedules ON (schedules.run, schedules.job) = (carrier, carrier_job) WHERE arm.run = ?1",
        run,
    )

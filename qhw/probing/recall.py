"""Which stored measurements a run goes by: those of the run that `calibration` names, or of the day's probe."""

import os
import time
from dataclasses import replace
from datetime import datetime

from qhw._util.advice import Call, option
from qhw._util.text import one_of
from qhw.backends.registry import is_hardware, origin_of, provider_for
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.snapshots import snapshot_names
from qhw.errors import InputError
from qhw.planning.calibrations import Calibrations
from qhw.planning.plan import READOUT, Plan
from qhw.planning.planner import installed_versions
from qhw.planning.studies import chip_of
from qhw.probing.findings import findings_of
from qhw.store.ledger import Ledger
from qhw.store.store import RunRow, Store

_DAY_SECONDS = 24 * 3600
_last_read: dict[RunRow, Plan] = {}


def resolve_calibration_run(store: Store, config: Config) -> Config:
    """Put the whole id in place of a run that `calibration` names. Without a backend, take its chip's snapshot."""
    for name in config.calibration_files:  # a key looks like a file's name, and a file comes first
        if not os.path.lexists(name) and store.key_of(run := store.resolve(name)):
            swapped = tuple(run if each == name else each for each in config.calibration)
            config = config.model_copy(update={"calibration": swapped})
    if not (named := _named_run(store, config)):
        return config
    settings: dict[str, object] = {"calibration": (*config.calibration_files, named.run)}
    if "backend" not in config.model_fields_set:
        if (snapshot := f"fake_{chip_of(named.backend)}") not in snapshot_names():
            raise InputError(f"calibration: run {named.run} was on {named.backend}; set {option('backend')} to that")
        settings["backend"] = snapshot
    return config.model_copy(update=settings)


def with_measurements(store: Store, config: Config, calibrations: Calibrations) -> Calibrations:
    device = calibrations.current
    is_real = is_hardware(config) and origin_of(config) == "hardware"
    if source := _named_run(store, config):
        _validate_source(store, source, calibrations, is_real=is_real)
        if not provider_for(config.backend) and not config.calibration_files:  # it is newer than the snapshot
            device = replace(findings_of(source, store).published, name=device.name)
    elif not (config.probe and (source := _days_probe(store, device, config.rep_delay_us, is_real=is_real))):
        return calibrations
    measured = findings_of(source, store).measured
    if measured.is_misordered:
        note = f"The figures of probe {source.run} are not used, because its bits came in a wrong order."
    else:
        kind = "probe" if source.purpose == "probe" else "run"
        uses = "Estimated" if config.layout_from else "Placed, estimated"
        note = f"{uses} and predicted with the figures that {kind} {source.run} measured"
        note += "." if config.calibration_runs else f"; to ignore them: {option('probe', False)}"
    return calibrations._replace(current=device, measured=measured, notes=(*calibrations.notes, note))


def wrong_bit_order(plan: Plan, store: Store) -> str | None:
    """The run that showed this one's bits to be in a wrong order, if any.

    That is its own tests, a probe that any part of it was planned with, or else the probe that is nearest in time.
    Such a fault is in the software, so it outlasts a day; but a probe with other versions says nothing about it.
    """
    if not plan.provider:
        return None
    if plan.has_tests and (passed := findings_of(plan, store).checks["bit_order"].passed) is not None:
        return None if passed else plan.run
    for device in plan.device, *plan.later_devices.values():
        if device and device.measured and device.measured.is_misordered:
            return device.measured.run
    if not store.is_received(plan.run):
        made = datetime.fromisoformat(plan.created)
        rows = sorted(store.probes(plan.backend), key=lambda row: abs(datetime.fromisoformat(row.created) - made))
        for probe in (_plan_of(store, row) for row in rows if row.origin == plan.origin):
            if probe.versions != plan.versions:
                break
            if (passed := findings_of(probe, store).checks["bit_order"].passed) is not None:
                return None if passed else probe.run
    return None


def times_measured(plan: Plan, store: Store) -> list[datetime]:
    """When its jobs ran, in order, which may be long before they were collected. Failing that, when it was made."""
    ledger = Ledger.of(store, plan)
    ends = [job.primary.finished for job in ledger.in_state("collected") if job.primary and job.primary.finished]
    return sorted(map(datetime.fromisoformat, ends or [plan.created]))


def _days_probe(store: Store, device: Device, rest: float | None, *, is_real: bool) -> Plan | None:
    """The newest that has results.

    A simulated one speaks only for a simulation of the very same noise, and one with a rest of its own for that rest.
    """
    for row in store.probes(device.name):
        if (is_real and row.origin != "hardware") or not store.collected(row.run):
            continue
        plan = _plan_of(store, row)
        if time.time() - times_measured(plan, store)[0].timestamp() > _DAY_SECONDS:
            # Figures go stale, but a fault in the software stays.
            is_same_software = plan.provider and plan.versions == installed_versions()
            return plan if is_same_software and findings_of(plan, store).measured.is_misordered else None
        is_alike = plan.origin == "hardware" or (plan.device == device and not plan.is_altered)
        if is_alike and plan.config.rep_delay_us in (None, rest):
            return plan
    return None


def _plan_of(store: Store, row: RunRow) -> Plan:
    """A probe's plan never changes, and is slow to read. A server asks for the same one at every outcome."""
    if not (plan := _last_read.get(row)):
        _last_read.clear()
        plan = _last_read[row] = store.plan(row.run)
    return plan


def _named_run(store: Store, config: Config) -> Plan | None:
    if not (references := config.calibration_runs):
        return None
    if len(references) > 1:
        raise InputError(f"calibration: it takes one run, and was given {one_of(references, 'and')}")
    try:
        return store.plan(references[0])
    except InputError as error:
        raise InputError(f"calibration: {error}") from None


def _validate_source(store: Store, source: Plan, calibrations: Calibrations, *, is_real: bool) -> None:
    device = calibrations.current
    if not source.device or not any(circuit[0].game == READOUT for circuit in source.circuits):
        fault = "measured no errors; name a probe, or a run with mitigate or copies"
    elif chip_of(source.backend) != chip_of(device.name) or len(source.device.qubits) != len(device.qubits):
        fault = f"was on {source.backend}, and this one is for {device.name}"
    elif is_real and source.origin != "hardware":
        fault = f"was simulated, so it says nothing about {device.name} itself"
    elif not store.collected(source.run):
        fault = f"has no results yet; to wait for them: {Call('collect', source.run)}"
    elif wrong_bit_order(source, store):
        fault = "had its bits in a wrong order, so its figures cannot be trusted"
    else:
        return
    raise InputError(f"calibration: run {source.run} {fault}")

"""Readout errors as a run measured them and as published, and how much of its excess noise the difference explains."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import NamedTuple

from qhw._util.intervals import Z_95
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import PredictionSize, RunShots
from qhw.backends.noise import readout_errors_of
from qhw.devices.device import Device
from qhw.planning.plan import READOUT, Chunk, Plan
from qhw.planning.scheduling import Readout, prepared_values
from qhw.planning.simulating import twirled_device
from qhw.program.bits import chunk_sizes
from qhw.program.ops import Op, bit_count
from qhw.store.store import Store


class Confusion(NamedTuple):
    """How often a 0 is measured as 1, and a 1 as 0. `shots` are behind each figure, or 0 if it was published."""

    errors: tuple[float, float]
    shots: int = 0


Confusions = Mapping[Readout, Confusion]


def has_readout_circuits(plan: Plan) -> bool:
    return any(circuit[0].game == READOUT and not circuit[0].test for circuit in plan.circuits)


def measured_confusions(plan: Plan, store: Store, jobs: Iterable[int]) -> dict[Readout, Confusion]:
    """Pooled over some collected jobs."""
    wrong: dict[Readout, Counter[int]] = defaultdict(Counter)
    taken: dict[Readout, Counter[int]] = defaultdict(Counter)
    for job in (plan.jobs[number] for number in jobs):
        for slot in (slot for slot in plan.slots_of(job) if slot.game == READOUT and not slot.test):
            for number, shots in enumerate(chunk_sizes(slot.shots[job.repeat])):
                chunk = Chunk(READOUT, slot.part, job.repeat, number)
                ones = store.shots(plan.run, chunk, width=bit_count(slot.ops))[:shots].sum(axis=0).tolist()
                for bit, readout, prepared in prepared_values(slot):
                    wrong[readout][prepared] += shots - ones[bit] if prepared else ones[bit]
                    taken[readout][prepared] += shots
    return {
        readout: Confusion((wrong[readout][0] / shots[0], wrong[readout][1] / shots[1]), shots[0])
        for readout, shots in sorted(taken.items())
    }


def published_confusions(plan: Plan, device: Device) -> dict[Readout, Confusion]:
    """Those of the measurements that the plan takes, made even if it is twirled."""
    device = twirled_device(device) if plan.variants > 1 else device
    readouts = {Readout(op.qubits[0], op.gate) for slot in plan.slots for op in slot.ops if op.bit is not None}
    return {each: Confusion(readout_errors_of(Op(each.gate, (each.qubit,)), device)) for each in sorted(readouts)}


def with_confusions(device: Device, measured: Confusions) -> Device:
    """The calibration with measured readout errors in place of the published ones. `measure_2` gets their mean."""
    qubits, gates = list(device.qubits), []
    for gate in device.gates:
        if confusion := measured.get(Readout(gate.qubits[0], gate.name)):
            gate = gate._replace(error=sum(confusion.errors) / 2)
            if gate.name == "measure":
                qubits[gate.qubits[0]] = qubits[gate.qubits[0]]._replace(readout_errors=confusion.errors)
        gates.append(gate)
    return replace(device, qubits=tuple(qubits), gates=tuple(gates))


@dataclass(frozen=True)
class QubitReadout:
    """Each pair is the chance that a 0 is measured as 1, and that a 1 is measured as 0."""

    qubit: int
    gate: str
    measured: tuple[float, float]
    published: tuple[float, float]
    shots: int


@dataclass(frozen=True)
class ReadoutGap:
    """The impossible share of the games with a check: observed, and predicted from either set of readout errors."""

    observed: float
    from_published: float
    from_measured: float
    explained: float | None  # the share of the gap that the measured errors close; None if it is within chance


@dataclass(frozen=True)
class ReadoutComparison:
    qubits: list[QubitReadout]  # those furthest from their published errors first
    gap: ReadoutGap | None


@dataclass(frozen=True)
class CheckedGame:
    index: int
    shots: int
    observed: float
    predicted: float
    size: PredictionSize


def compare_readout(shots: RunShots, games: Sequence[CheckedGame]) -> ReadoutComparison | None:
    """None for a run that did not measure its readout errors."""
    plan = shots.plan
    if not plan.device or not has_readout_circuits(plan) or shots.misordered_by:
        return None
    by_job = {job: measured_confusions(plan, shots.store, [job]) for job in shots.collected}
    published: dict[Readout, Confusion] = {}
    for job in sorted(shots.collected, reverse=True):  # each qubit's figures are those of the first job that read it
        that_day = published_confusions(plan, shots.calibrations.get(job, plan.device))
        published |= {readout: that_day[readout] for readout in by_job[job]}
    qubits = [
        QubitReadout(*readout, confusion.errors, published[readout].errors, confusion.shots)
        for readout, confusion in measured_confusions(plan, shots.store, shots.collected).items()
    ]
    qubits.sort(key=lambda each: -max(abs(a - b) for a, b in zip(each.measured, each.published, strict=True)))
    calibrations = plan.as_measured(shots.calibrations)
    as_measured = {
        job: with_confusions(calibrations.get(job, plan.device), measured) for job, measured in by_job.items()
    }
    return ReadoutComparison(qubits, _find_gap(shots, as_measured, games) if games else None)


def _find_gap(shots: RunShots, as_measured: Mapping[int, Device], games: Sequence[CheckedGame]) -> ReadoutGap:
    total = sum(game.shots for game in games)
    observed = sum(game.observed * game.shots for game in games) / total
    from_published = sum(game.predicted * game.shots for game in games) / total
    from_measured = 0.0
    for game in games:
        chunks = shots.predicted(game.index, calibrations=as_measured, shots=game.size.shots)
        tally = Tally.of(shots.plan.programs[game.index], chunks, history=shots.plan.config.history, lists_boards=False)
        from_measured += tally.total("impossible") / tally.total("shots") * game.shots / total
    share, predicted_shots = max(observed, from_published), sum(game.size.shots for game in games)
    by_chance = Z_95 * sqrt(share * (1 - share) * (1 / total + 1 / predicted_shots))
    gap = observed - from_published
    explained = (from_measured - from_published) / gap if abs(gap) > by_chance else None
    return ReadoutGap(observed, from_published, from_measured, explained)

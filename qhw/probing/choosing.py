"""Which copy of a game counts. Only the tests decide: to choose by a game's own shots would flatter them."""

from collections import defaultdict
from dataclasses import replace
from math import exp
from typing import NamedTuple

from qhw.compiler.chip import DECAY_WEIGHT
from qhw.devices.device import Device
from qhw.devices.timing import relaxation_cost, schedule
from qhw.planning.plan import READOUT, Plan, Slot
from qhw.probing.findings import findings_of
from qhw.program.ops import used_qubits
from qhw.store.store import Store


class RatedCopy(NamedTuple):
    slot: Slot
    fault_chance: float  # by what its jobs measured
    suspects: list[int]  # among its qubits


Ranking = dict[tuple[int, int], list[RatedCopy]]
"""The copies of each game's each part, the best first."""


def rank_copies(plan: Plan, store: Store) -> Ranking:
    """Each is rated by the jobs that it ran in, or by the calibration until one of them is collected."""
    collected = store.collected(plan.run, among=plan.released)
    calibrations = plan.as_measured(store.calibrations(plan.run))
    jobs_of: dict[int, list[int]] = defaultdict(list)
    for number in sorted(collected):
        for index in plan.jobs[number].circuits:
            jobs_of[index].append(number)
    measured: dict[tuple[int, ...], tuple[Device, list[int]]] = {}
    ranking: Ranking = defaultdict(list)
    for index, circuit in enumerate(plan.circuits):
        if circuit[0].game == READOUT or not (device := plan.device_of(circuit[0].game)):
            continue
        suspects: list[int] = []
        if jobs := tuple(jobs_of[index]):
            if jobs not in measured:
                found = findings_of(plan, store, jobs)
                measured[jobs] = found.measured.apply(calibrations.get(jobs[0], device)), found.suspects
            device, suspects = measured[jobs]
        for slot in circuit:
            own = [qubit for qubit in used_qubits(slot.ops) if qubit in suspects]
            ranking[slot.game, slot.part].append(RatedCopy(slot, _fault_chance(plan, slot, device), own))
    return {key: sorted(copies, key=lambda copy: copy.fault_chance) for key, copies in ranking.items()}


def with_best_copies(plan: Plan, store: Store) -> Plan:
    """The plan as it is analysed, with each game as its best copy."""
    return with_copies_at(plan, rank_copies(plan, store), 0) if plan.has_copies and not plan.chosen else plan


def with_copies_at(plan: Plan, ranking: Ranking, rank: int) -> Plan:
    """Each part of a game is a circuit by itself, so each takes its own copy of that rank, or its last."""
    return replace(plan, chosen={key: copies[min(rank, len(copies) - 1)].slot.copy for key, copies in ranking.items()})


def _fault_chance(plan: Plan, slot: Slot, device: Device) -> float:
    """With the decay that placement counts, or a qubit that loses its phase even under an echo would pass."""
    decay = DECAY_WEIGHT * relaxation_cost(schedule(slot.ops, device).waits, device)
    return 1 - (1 - plan.slot_fault_chance(slot, device)) * exp(-decay)

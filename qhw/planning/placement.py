"""Putting a plan's slots on a device's qubits: afresh, or as an earlier run had them."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from qhw._util.text import counted
from qhw.compiler.checking import validate_for_device
from qhw.compiler.chip import Chip
from qhw.compiler.native import choose_measurements
from qhw.compiler.placing import DoesNotFit, place
from qhw.config import Config
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.planning.calibrations import Calibrations
from qhw.planning.plan import READOUT, Circuit, Plan, Refusal, Slot, refuse
from qhw.planning.written_circuits import in_device_time, missing_feature, pin_slot, validate_statements
from qhw.program.ops import used_qubits

_MOST_AVOIDED = 0.15  # the share of a chip that may be left out as suspect


def place_on_device(
    plan: Plan, slots: list[Slot], calibrations: Calibrations, *, earlier: Plan | None, frugal: bool = False
) -> list[Circuit]:
    """`frugal` keeps `pack: auto` to the better qubits, at the price of more circuits."""
    config, device = plan.config, calibrations.current
    validate_statements(plan, slots, device)
    missing = ((slot, missing_feature(slot.ops, device, feed_forward=config.feed_forward)) for slot in slots)
    refuse(plan, missing, deferring_helps=True)
    validate_avoided(config, device)
    alone = [(pin_slot(plan, slot, device),) for slot in slots if plan.part_of(slot).pinned]
    slots = [slot for slot in slots if not plan.part_of(slot).pinned]
    if not slots:
        return [*alone]
    if earlier:
        return [*_place_as_before(plan, slots, device, earlier), *alone]
    slots = [in_device_time(plan, slot, device) for slot in slots]
    return [*_place_slots(plan, slots, calibrations, frugal=frugal), *alone]


def validate_avoided(config: Config, device: Device) -> None:
    if strays := [qubit for qubit in config.avoid_qubits if qubit >= len(device.qubits)]:
        raise InputError(
            f"avoid_qubits: {device.name} has no qubit {strays[0]}; its qubits end at {len(device.qubits) - 1}"
        )


def _place_slots(plan: Plan, slots: list[Slot], calibrations: Calibrations, *, frugal: bool) -> list[Circuit]:
    """Keep off the suspects. If too little is left by what was measured, the run is still allowed, with a warning."""

    def on(device: Device, *avoid: int) -> list[Circuit]:
        chip = Chip(device, avoid={*plan.config.avoid_qubits, *avoid}, measure_2=plan.config.measure_2)
        return _place_on_chip(plan, slots, chip, frugal=frugal)

    if measured := calibrations.measured:
        device = calibrations.for_placement
        # A qubit that has left its calibration in one way is not trusted in any other, unless that is true of many.
        if 0 < len(measured.suspects) <= max(_MOST_AVOIDED * len(device.qubits), 2):
            with suppress(Refusal):
                return on(device, *measured.suspects)
        with suppress(Refusal):
            return on(device)
    return on(calibrations._replace(measured=None).for_placement)


def _place_on_chip(plan: Plan, slots: list[Slot], chip: Chip, *, frugal: bool) -> list[Circuit]:
    config = plan.config
    joined = {number for number, slot in enumerate(slots) if plan.programs[slot.game].joined}
    try:
        circuits = [slot.ops for slot in slots]
        placed = place(circuits, chip, config.pack, copies=config.copies, frugal=frugal, joined=joined)
    except DoesNotFit as misfit:
        room = f"{counted(len(chip.usable), 'usable qubit')} of {chip.device.name}"
        if chip.topology.largest_piece < len(chip.usable):
            room += f", of which working couplers join {chip.topology.largest_piece} at most"
        what = "it does not fit" if config.copies == 1 else f"{config.copies} copies of it do not fit side by side"
        refuse(plan, ((slots[index], f"{what} on the {room}") for index in misfit.circuits), too_wide=True)
    waiting = (replace(slot, copy=copy) for slot in slots for copy in range(config.copies))
    return [tuple(replace(next(waiting), ops=ops) for ops in together) for together in placed]


def _place_as_before(plan: Plan, slots: list[Slot], device: Device, earlier: Plan) -> list[Circuit]:
    """The same ops on the same qubits, beside the same neighbours."""
    config = plan.config
    if earlier.device is None or earlier.device.name.partition("_")[2] != device.name.partition("_")[2]:
        raise InputError(f"layout_from: run {earlier.run} was on {earlier.backend}, and this one is for {device.name}")
    if earlier.purpose != plan.purpose:
        raise InputError(
            f"layout_from: the circuits of run {earlier.run} were to {earlier.purpose}, and these are to {plan.purpose}"
        )
    by_part: dict[tuple[int, int], tuple[int, list[Slot]]] = {}
    for number, circuit in enumerate(earlier.circuits):
        for old in (slot for slot in circuit if slot.game != READOUT):
            by_part.setdefault((old.game, old.part), (number, []))[1].append(old)
    known: dict[object, list[tuple[int, list[Slot]]]] = {}
    for (game, part), (number, copies) in sorted(by_part.items()):
        if len(copies) > config.copies:  # then the one that counted is kept first
            copies = sorted(copies, key=earlier.is_chosen, reverse=True)[: config.copies]
        known.setdefault(earlier.programs[game].parts[part].ops, []).append((number, copies))
    absent = (
        f"layout_from: run {earlier.run} has no such circuit; "
        "the moves, history, verify, feed_forward and deferred must match"
    )
    # The earlier run may have had the game in its narrow form.
    refuse(plan, ((slot, absent) for slot in slots if slot.ops not in known), too_wide=True)
    uses: Counter[object] = Counter()
    circuits: dict[tuple[int, int], list[Slot]] = {}
    for slot in slots:
        turn, index = divmod(uses[slot.ops], len(known[slot.ops]))
        uses[slot.ops] += 1
        number, copies = known[slot.ops][index]
        if len(copies) < config.copies:
            raise InputError(f"layout_from: run {earlier.run} has fewer copies than {config.copies}")
        # An earlier version may have ended a qubit with `measure_2`, and so may an arm whose repeats were taken out.
        same = (choose_measurements(old.ops, lambda op: op.gate == "measure_2") for old in copies)
        circuits.setdefault((turn, number), []).extend(replace(slot, ops=ops, copy=n) for n, ops in enumerate(same))
    placed = [slot for circuit in circuits.values() for slot in circuit]
    clash = "layout_from puts it on a qubit that avoid_qubits excludes"
    refuse(plan, ((slot, clash) for slot in placed if set(config.avoid_qubits) & set(used_qubits(slot.ops))))
    refuse(plan, ((slot, validate_for_device(slot.ops, device)) for slot in placed))
    return [tuple(circuit) for circuit in circuits.values()]

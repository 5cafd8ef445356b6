"""Putting a plan's slots on a device's qubits: afresh, or as an earlier run had them."""

from collections import Counter
from dataclasses import replace
from functools import partial

from qhw._util.text import counted
from qhw.compiler.checking import validate_for_device
from qhw.compiler.chip import Chip
from qhw.compiler.native import choose_measurements
from qhw.compiler.placing import DoesNotFit, place
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.timing import has_conditions
from qhw.errors import InputError
from qhw.planning.calibrations import Calibrations
from qhw.planning.plan import READOUT, Circuit, Plan, Slot, refuse
from qhw.program.ops import used_qubits

_MISSING = {"reset": "cannot reset a qubit within a circuit", "if_else": "has no `if` blocks"}


def place_on_device(
    plan: Plan,
    slots: list[Slot],
    config: Config,
    calibrations: Calibrations,
    *,
    earlier: Plan | None,
    frugal: bool = False,
) -> list[Circuit]:
    """`frugal` keeps `pack: auto` to the better qubits, at the price of more circuits."""
    device = calibrations.current
    refuse(plan, ((slot, _missing_feature(slot, device, config)) for slot in slots))
    if strays := [qubit for qubit in config.avoid_qubits if qubit >= len(device.qubits)]:
        raise InputError(
            f"avoid_qubits: {device.name} has no qubit {strays[0]}; its qubits end at {len(device.qubits) - 1}"
        )
    if earlier:
        return _place_as_before(plan, slots, config, device, earlier)
    chip = Chip(calibrations.for_placement, avoid=config.avoid_qubits, measure_2=config.measure_2)
    place_slots = partial(_place_slots, plan, config=config, chip=chip, frugal=frugal)
    if not config.dynamical_decoupling:
        return place_slots(slots)
    # IBM refuses decoupling for a circuit with an `if`, so a game with one must not share a circuit with the others.
    static = [slot for slot in slots if not has_conditions(slot.ops)]
    dynamic = [slot for slot in slots if has_conditions(slot.ops)]
    return place_slots(static) + place_slots(dynamic)


def _missing_feature(slot: Slot, device: Device, config: Config) -> str | None:
    if not (missing := device.lacks(slot.ops)):
        return None
    ways = "set deferred to true"
    if config.feed_forward and "reset" not in missing:
        ways += " or feed_forward to false"
    return f"{device.name} {_MISSING[missing[0]]}, as this game needs; {ways}, or choose another device"


def _place_slots(plan: Plan, slots: list[Slot], *, config: Config, chip: Chip, frugal: bool) -> list[Circuit]:
    try:
        placed = place([slot.ops for slot in slots], chip, config.pack, frugal=frugal)
    except DoesNotFit as misfit:
        room = f"{counted(len(chip.usable), 'usable qubit')} of {chip.device.name}"
        if chip.topology.largest_piece < len(chip.usable):
            room += f", of which working couplers join {chip.topology.largest_piece} at most"
        refuse(plan, ((slots[index], f"it does not fit on the {room}") for index in misfit.circuits), too_wide=True)
    waiting = iter(slots)
    return [tuple(replace(next(waiting), ops=ops) for ops in together) for together in placed]


def _place_as_before(plan: Plan, slots: list[Slot], config: Config, device: Device, earlier: Plan) -> list[Circuit]:
    """The same ops on the same qubits, beside the same neighbours."""
    if earlier.device is None or earlier.device.name.partition("_")[2] != device.name.partition("_")[2]:
        raise InputError(f"layout_from: run {earlier.run} was on {earlier.backend}, and this one is for {device.name}")
    if earlier.purpose != plan.purpose:
        raise InputError(
            f"layout_from: the circuits of run {earlier.run} were to {earlier.purpose}, and these are to {plan.purpose}"
        )
    known: dict[object, list[tuple[int, Slot]]] = {}
    for number, circuit in enumerate(earlier.circuits):
        for old in (slot for slot in circuit if slot.game != READOUT):
            known.setdefault(earlier.programs[old.game].parts[old.part].ops, []).append((number, old))
    absent = (
        f"layout_from: run {earlier.run} has no such circuit; "
        "the moves, history, verify, feed_forward and deferred must match"
    )
    # The earlier run may have had the game in its narrow form.
    refuse(plan, ((slot, absent) for slot in slots if slot.ops not in known), too_wide=True)
    uses: Counter[object] = Counter()
    circuits: dict[tuple[int, int], list[Slot]] = {}
    for slot in slots:
        copy, index = divmod(uses[slot.ops], len(known[slot.ops]))
        uses[slot.ops] += 1
        number, old = known[slot.ops][index]
        # An earlier version may have ended a qubit with `measure_2`, and so may an arm whose repeats were taken out.
        ops = choose_measurements(old.ops, lambda op: op.gate == "measure_2")
        circuits.setdefault((copy, number), []).append(replace(slot, ops=ops))
    placed = [slot for circuit in circuits.values() for slot in circuit]
    clash = "layout_from puts it on a qubit that avoid_qubits excludes"
    refuse(plan, ((slot, clash) for slot in placed if set(config.avoid_qubits) & set(used_qubits(slot.ops))))
    refuse(plan, ((slot, validate_for_device(slot.ops, device)) for slot in placed))
    return [tuple(circuit) for circuit in circuits.values()]

"""Putting a plan's slots on a device's qubits: afresh, or as an earlier run had them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from qhw._util.text import counted
from qhw.compiler.checking import validate_condition, validate_for_device
from qhw.compiler.chip import Chip
from qhw.compiler.native import choose_measurements
from qhw.compiler.pinning import NoRoom, pin, validate_pinned
from qhw.compiler.placing import DoesNotFit, place
from qhw.config import Config
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.files.documents import FileError
from qhw.files.game_files import qasm_source
from qhw.games import rules_named
from qhw.games.compiled import USUAL_DT_SECONDS, Statement
from qhw.planning.calibrations import Calibrations
from qhw.planning.plan import READOUT, Circuit, Plan, Refusal, Slot, refuse
from qhw.program.deferring import is_static
from qhw.program.ops import Op, used_qubits

_MOST_AVOIDED = 0.15  # the share of a chip that may be left out as suspect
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
    _validate_statements(plan, slots, config, device)
    refuse(plan, ((slot, _missing_feature(slot.ops, device, config)) for slot in slots))
    if strays := [qubit for qubit in config.avoid_qubits if qubit >= len(device.qubits)]:
        raise InputError(
            f"avoid_qubits: {device.name} has no qubit {strays[0]}; its qubits end at {len(device.qubits) - 1}"
        )
    alone = [
        (_pin_slot(plan, _in_device_time(plan, slot, device), config, device),)
        for slot in slots
        if _is_pinned(plan, slot)
    ]
    slots = [slot for slot in slots if not _is_pinned(plan, slot)]
    if not slots:
        return [*alone]
    if earlier:
        return [*_place_as_before(plan, slots, config, device, earlier), *alone]
    slots = [_in_device_time(plan, slot, device) for slot in slots]
    return [*_place_slots(plan, slots, config=config, calibrations=calibrations, frugal=frugal), *alone]


def _is_pinned(plan: Plan, slot: Slot) -> bool:
    return plan.programs[slot.game].parts[slot.part].pinned


def _statements(plan: Plan, slot: Slot) -> Sequence[Statement]:
    game = plan.programs[slot.game].game
    return rules_named(game.rules).statements(game)


def _validate_statements(plan: Plan, slots: Sequence[Slot], config: Config, device: Device) -> None:
    """Refuse each game that is written as a circuit at the first line that the device cannot run."""
    faults = []
    for slot in {slot.game: slot for slot in slots}.values():
        is_deferred = is_static(slot.ops)
        for op, line, _ in _statements(plan, slot):
            reason = None if is_deferred else _missing_feature([op], device, config) or validate_condition(op, device)
            if _is_pinned(plan, slot):
                reason = reason or validate_pinned(op, device, avoid=config.avoid_qubits)
            if reason:
                faults.append(str(FileError(qasm_source(plan.programs[slot.game].game), line, reason)))
                break
    if faults:
        raise Refusal("\n".join(faults))


def _in_device_time(plan: Plan, slot: Slot, device: Device) -> Slot:
    """Give the delays that were written in dt their length on this device."""
    factor = round((device.dt_seconds or USUAL_DT_SECONDS) / USUAL_DT_SECONDS, 15)
    in_dt = {(op.gate, op.angles) for op, _, is_in_dt in _statements(plan, slot) if is_in_dt}
    if not in_dt:
        return slot
    ops = (op._replace(angles=(op.angles[0] * factor,)) if (op.gate, op.angles) in in_dt else op for op in slot.ops)
    return replace(slot, ops=tuple(ops))


def _pin_slot(plan: Plan, slot: Slot, config: Config, device: Device) -> Slot:
    part = plan.programs[slot.game].parts[slot.part]
    spare = range(len(part.wires) - part.spare_wires, len(part.wires))
    try:
        return replace(slot, ops=pin(slot.ops, device, spare=spare, avoid=config.avoid_qubits))
    except NoRoom:
        refuse(plan, [(slot, f"{device.name} has no free qubits and working couplers to defer it where it is written")])
        raise


def _missing_feature(ops: Sequence[Op], device: Device, config: Config) -> str | None:
    if not (missing := device.lacks(ops)):
        return None
    ways = "set deferred to true"
    if config.feed_forward and "reset" not in missing:
        ways += " or feed_forward to false"
    return f"{device.name} {_MISSING[missing[0]]}, as this game needs; {ways}, or choose another device"


def _place_slots(
    plan: Plan, slots: list[Slot], *, config: Config, calibrations: Calibrations, frugal: bool
) -> list[Circuit]:
    """Keep off the suspects. If too little is left by what was measured, the run is still allowed, with a warning."""

    def on(device: Device, *avoid: int) -> list[Circuit]:
        chip = Chip(device, avoid={*config.avoid_qubits, *avoid}, measure_2=config.measure_2)
        return _place_on_chip(plan, slots, config, chip, frugal=frugal)

    if measured := calibrations.measured:
        device = calibrations.for_placement
        # A qubit that has left its calibration in one way is not trusted in any other, unless that is true of many.
        if 0 < len(measured.suspects) <= max(_MOST_AVOIDED * len(device.qubits), 2):
            with suppress(Refusal):
                return on(device, *measured.suspects)
        with suppress(Refusal):
            return on(device)
    return on(calibrations._replace(measured=None).for_placement)


def _place_on_chip(plan: Plan, slots: list[Slot], config: Config, chip: Chip, *, frugal: bool) -> list[Circuit]:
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

"""What placement does for a game that is written as a circuit: it has lines, delays, and perhaps physical qubits."""

from collections.abc import Sequence
from dataclasses import replace

from qhw.compiler.checking import validate_condition
from qhw.compiler.pinning import NoRoom, pin, validate_pinned
from qhw.devices.device import Device
from qhw.files.documents import FileError
from qhw.files.game_files import qasm_source
from qhw.games import rules_named
from qhw.games.compiled import USUAL_DT_SECONDS, Statement
from qhw.planning.plan import Plan, Refusal, Slot, refuse
from qhw.program.deferring import is_static
from qhw.program.ops import Op

_MISSING = {"reset": "cannot reset a qubit within a circuit", "if_else": "has no `if` blocks"}


def missing_feature(ops: Sequence[Op], device: Device, *, feed_forward: bool = False) -> str | None:
    """Say which of a reset and an `if` the ops need and the device lacks, and what to do about it."""
    if not (missing := device.lacks(ops)):
        return None
    ways = "set deferred to true"
    if feed_forward and "reset" not in missing:
        ways += " or feed_forward to false"
    return f"{device.name} {_MISSING[missing[0]]}, as this game needs; {ways}, or choose another device"


def validate_statements(plan: Plan, slots: Sequence[Slot], device: Device) -> None:
    """Refuse each game at the first line that the device cannot run."""
    faults = []
    for slot in slots:
        keeps_its_ifs = not is_static(slot.ops)
        for op, line, _ in _statements(plan, slot):
            reason = (missing_feature([op], device) or validate_condition(op, device)) if keeps_its_ifs else None
            if plan.part_of(slot).pinned:
                reason = reason or validate_pinned(op, device, avoid=plan.config.avoid_qubits)
            if reason:
                faults.append(str(FileError(qasm_source(plan.programs[slot.game].game), line, reason)))
                break
    if faults:
        raise Refusal("\n".join(dict.fromkeys(faults)))


def in_device_time(plan: Plan, slot: Slot, device: Device) -> Slot:
    """Give the delays that were written in dt their length on this device."""
    if not (in_dt := {(op.gate, op.angles) for op, _, is_in_dt in _statements(plan, slot) if is_in_dt}):
        return slot
    factor = (device.dt_seconds or USUAL_DT_SECONDS) / USUAL_DT_SECONDS
    ops = (op._replace(angles=(op.angles[0] * factor,)) if (op.gate, op.angles) in in_dt else op for op in slot.ops)
    return replace(slot, ops=tuple(ops))


def pin_slot(plan: Plan, slot: Slot, device: Device) -> Slot:
    """The slot in native gates, on the qubits that it names."""
    part = plan.part_of(slot)
    spare = range(len(part.wires) - part.spare_wires, len(part.wires))
    try:
        ops = pin(in_device_time(plan, slot, device).ops, device, spare=spare, avoid=plan.config.avoid_qubits)
    except NoRoom:
        refuse(plan, [(slot, f"{device.name} has no free qubits and working couplers to defer it where it is written")])
    return replace(slot, ops=ops)


def _statements(plan: Plan, slot: Slot) -> Sequence[Statement]:
    game = plan.programs[slot.game].game
    return rules_named(game.rules).statements(game)

"""Keeping a study's arms on the same qubits, so that the luck of a placement is not taken for a setting's effect."""

from collections.abc import Hashable
from dataclasses import replace

from qhw.backends.qiskit_backend.handles import is_qiskit_backend
from qhw.config import Config
from qhw.planning.plan import READOUT, Plan
from qhw.program.ops import Op
from qhw.program.parts import Part


def chip_of(backend: str) -> str:
    """A device and its snapshot, such as ibm_fez and fake_fez, are one chip."""
    if is_qiskit_backend(backend):
        return backend.partition("@")[0]
    return backend.partition("_")[2] or backend


def placement_key(config: Config) -> Hashable:
    """Arms can share a placement only if this is equal: the chip, and the settings that are about placement."""
    chip = chip_of(config.backend)
    return chip, config.pack, config.avoid_qubits, config.layout_from


def placement_order(config: Config) -> tuple[bool, ...]:
    """A key to sort arms by. One with these settings on goes first, as its placement also serves with them off."""
    return not config.verify, not config.measure_2, not config.dynamical_decoupling


def adapt_placement(placed: Plan, config: Config) -> Plan:
    """The plan as it would be on the same qubits with this config's measurements, to stand in for `layout_from`."""

    def without_repeats(ops: tuple[Op, ...], part: Part) -> tuple[Op, ...]:
        if config.verify:
            return ops
        return tuple(op for op in ops if op.bit is None or part.measurements[op.bit].repeats is None)

    def with_measurements(ops: tuple[Op, ...]) -> tuple[Op, ...]:
        if config.measure_2:
            return ops
        return tuple(op._replace(gate="measure") if op.gate == "measure_2" else op for op in ops)

    circuits = []
    for circuit in (circuit for circuit in placed.circuits if circuit[0].game != READOUT):
        slots = []
        for slot in circuit:
            ops = with_measurements(without_repeats(slot.ops, placed.programs[slot.game].parts[slot.part]))
            slots.append(replace(slot, ops=ops))
        circuits.append(tuple(slots))
    programs = [
        replace(program, parts=tuple(replace(part, ops=without_repeats(part.ops, part)) for part in program.parts))
        for program in placed.programs
    ]
    return replace(placed, programs=tuple(programs), circuits=tuple(circuits))

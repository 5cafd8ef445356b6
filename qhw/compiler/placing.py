"""The compiler's one entry: logical circuits in, device circuits out. Nothing in it is random."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Literal

from qhw.compiler.chip import Chip
from qhw.compiler.groups import routed_ops, split_into_groups
from qhw.compiler.native import choose_measurements, to_native_gates
from qhw.compiler.packing import Placement, pack_circuits
from qhw.devices.timing import crowding_cost, has_conditions, waits_side_by_side
from qhw.program.ops import Op


def place(
    circuits: Sequence[Sequence[Op]], chip: Chip, pack: int | Literal["auto"], *, frugal: bool = False
) -> list[list[tuple[Op, ...]]]:
    """The circuits in order, on physical qubits, in lists that share the chip. Raises DoesNotFit.

    `frugal` is for when executions are cheap. It makes `auto` keep to the better qubits, and so take more circuits.
    """
    groups = [split_into_groups(ops) for ops in circuits]
    device_circuits = pack_circuits(groups, chip, pack, partial(_crowding, chip=chip), frugal=frugal)
    return [[_placed(each, chip) for each in together] for together in device_circuits]


def _crowding(placements: Sequence[Placement], chip: Chip) -> list[float]:
    """Only `if` blocks make one game wait for another, and only a game that has some itself."""
    dynamic = [each for each in placements if any(has_conditions(site.group.ops) for site in each)]
    if len(dynamic) < 2:
        return [0.0] * len(placements)
    circuits = [_placed(each, chip) for each in placements]
    waits = waits_side_by_side(circuits, chip.device)
    return [crowding_cost(ops, each, chip.device) for ops, each in zip(circuits, waits, strict=True)]


def _placed(placement: Placement, chip: Chip) -> tuple[Op, ...]:
    """The circuit on its physical qubits, in native gates."""
    ops: list[tuple[int, Op]] = []
    for group, route, physical, _ in placement:
        for index, nodes, is_swap in routed_ops(group.ops, route):
            gate, _, move, bit, angles, when = group.ops[index]
            qubits = tuple([physical[node] for node in nodes])
            ops.append((group.positions[index], Op(gate, qubits, move, bit, angles, () if is_swap else when)))
    native = to_native_gates([op for _, op in sorted(ops, key=itemgetter(0))], chip.device)
    return choose_measurements(native, lambda op: chip.uses_measure_2[op.qubits[0]])

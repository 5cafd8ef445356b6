"""Checking that a routed circuit suits its device and gives the exact answer. IBM's Sampler checks neither."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import rustworkx as rx

from qhw import limits
from qhw.devices.device import Device
from qhw.program.affine import select
from qhw.program.bits import ones, parity
from qhw.program.clifford import affine_support
from qhw.program.corrections import correct_word
from qhw.program.gates import is_clifford
from qhw.program.ops import Op
from qhw.program.parts import Part
from qhw.program.state_vectors import TooLarge
from qhw.program.support import AffineSupport, Case
from qhw.program.tables import CircuitSupport, TableSupport

_MOST_CONDITION_BITS = 32


def validate_for_device(ops: Sequence[Op], device: Device) -> str | None:
    """Why the device cannot run the placed circuit, or None if it can."""
    for op in ops:
        if device.gate(op).error >= 1:
            return f"{device.name} has no working {op.gate} on qubits {list(op.qubits)}"
        if op.when and (reason := validate_condition(op, device)):
            return reason
    if missing := device.lacks(ops):
        return f"{device.name} has no {missing[0]}"
    return None


def validate_condition(op: Op, device: Device) -> str | None:
    """Why the device cannot run the op under its condition, or None if it can."""
    if len(op.when) > _MOST_CONDITION_BITS:
        return f"{device.name} cannot test more than {_MOST_CONDITION_BITS} bits in one `if`"
    if op.when and (op.bit is not None or op.gate == "reset"):
        return f"{device.name} cannot run this {op.gate} in an `if` block"
    return None


def validate_answer(ops: Sequence[Op], part: Part) -> str | None:
    """Why the placed circuit is not shown to have the part's distribution of outcomes, or None if it has."""
    if sorted(op.bit for op in ops if op.bit is not None) != list(range(part.width)):
        return "its measurements are not those of the game"
    try:
        if isinstance(part.support, AffineSupport) and is_clifford(ops):
            same = _same_cases(ops, part, part.support)
        else:
            same = _same_chances(ops, part)
    except TooLarge as fault:
        return f"once it is routed, {fault}"
    return None if same else "it would not give the exact answer, which is a fault in qhw; please report it"


def _same_cases(ops: Sequence[Op], part: Part, expected: AffineSupport) -> bool:
    """Routing may split a support into other cases, so compare each pair of cases where their conditions overlap."""
    correct = partial(correct_word, corrections=part.corrections)
    routed = [Case(case.when, case.space.mapped(part.width, correct)) for case in affine_support(ops).cases]

    def overlap(case: Case, other: Case) -> object:
        """The case's outcomes that meet the other's condition, and -log2 of the chance of each."""
        space = case.space.given(other.when)
        if space is None:
            return None
        return space, len(case.when) + len(case.space.directions)

    return all(overlap(a, b) == overlap(b, a) for a, b in product(routed, expected.cases))


def _same_chances(ops: Sequence[Op], part: Part) -> bool:
    """Routing and software corrections regroup the bits, so compare the smallest sets that both sides keep whole."""
    routed = CircuitSupport(tuple(ops), tuple(range(part.width)))
    expected = part.support
    if not isinstance(expected, TableSupport):  # rounding has taken a Clifford gate just out of that class
        expected, part = CircuitSupport(part.ops, routed.bits), replace(part, corrections=())
    graph: rx.PyGraph[None, None] = rx.PyGraph()
    graph.add_nodes_from([None] * part.width)
    ties = [table.bits for table in (*routed.tables, *expected.tables)]
    for first, *others in (*ties, *((bit, *ones(sources)) for bit, sources in part.corrections)):
        graph.add_edges_from_no_data([(first, other) for other in others])
    for bits in map(sorted, rx.connected_components(graph)):
        listed = expected.select(bits).outcomes(most=limits.OUTCOMES)
        if listed is None:
            raise TooLarge(f"{len(bits)} of its bits have more than the limit of {limits.OUTCOMES:,} outcomes")
        rows, chances = listed
        for bit, sources in reversed(part.corrections):  # which undoes them
            if bit in bits:
                rows[:, bits.index(bit)] ^= parity(rows, select(sources, bits))
        if abs(routed.select(bits).chances_of(rows) - chances).sum() > 1e-6:
            return False
    return True

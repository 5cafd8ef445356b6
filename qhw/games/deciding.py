"""The circuit that decides a live move, in a game that is not Clifford.

Its recorded outcomes cannot all be steered, so a replay of the whole game would lose most of its shots. Only the groups
of qubits that the move measures are replayed. If even their record is unlikely, the measured qubits are prepared afresh
with the chances that they now have.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from qhw import limits
from qhw.games.compiled import Compiled, Options
from qhw.games.position import Illegal
from qhw.program.bits import to_words
from qhw.program.clifford import steerable_support
from qhw.program.corrections import in_software
from qhw.program.ops import Op, compact, connected_groups, light_cones, used_qubits
from qhw.program.parts import Part
from qhw.program.preparation import prepare_sparse
from qhw.program.tables import CircuitSupport

_LEAST_KEPT = 1 / 16
_MOST_BITS_REPLAYED = 16  # to tell what can be steered, all their outcomes must be listed

_REPLAYED = "This circuit decides a live move, and replays only the qubits that the move depends on."
_PREPARED = (
    "This circuit decides a live move. A replay would seldom fall as recorded, so the measured qubits were prepared "
    "afresh, with the chances that the game's state gives them."
)


def for_deciding(compiled: Compiled, options: Options) -> Compiled:
    """Cut a game down to what decides its open outcomes. A game that Stim can steer is left as it is."""
    part, *others = compiled.parts
    if others or not isinstance(part.support, CircuitSupport):
        return compiled
    settled = {part.measurements[bit].move for bit, _ in part.recorded}
    wanted = [bit for bit, measurement in enumerate(part.measurements) if measurement.move not in settled]
    if not wanted:
        return compiled
    ops = light_cones(part.support.ops)
    groups = ([ops[position] for position in group] for group in connected_groups(ops, through_bits=True))
    used = {qubit for group in groups if any(op.bit in wanted for op in group) for qubit in used_qubits(group)}
    ops = [op for op in part.support.ops if used.issuperset(op.qubits)]
    replayed = _cut_down(part, ops, [part.wires[qubit] for qubit in used_qubits(ops)], options)
    if not replayed.recorded or (replayed.width <= _MOST_BITS_REPLAYED and replayed.kept("steer") >= _LEAST_KEPT):
        return compiled._replace(parts=(replayed,), notes=(_REPLAYED,))
    wires = [f"{part.wire_of(bit)}, bit {bit}" for bit in wanted]
    prepared = _cut_down(part, list(_prepare(part, part.support, wanted)), wires, options)
    return compiled._replace(parts=(prepared,), notes=(_PREPARED,))


def _prepare(part: Part, support: CircuitSupport, wanted: Sequence[int]) -> Iterator[Op]:
    """Qubit i is prepared for the bit `wanted[i]`."""
    present = support.given(part.recorded)
    assert present, "compiling has checked the record"
    for qubits, rows, chances in present.select(wanted).tables:
        exact = (Fraction(f"{chance:.12e}") for chance in chances)  # so that equal chances stay equal
        ops = prepare_sparse(dict(zip(to_words(rows), exact, strict=True)), width=len(qubits))
        if ops is None:
            raise Illegal(f"to decide this would take more than the limit of {limits.CHESS_GATES:,} two-qubit gates")
        yield from (op._replace(qubits=tuple(qubits[each] for each in op.qubits)) for op in ops)
    yield from (Op("measure", (qubit,), part.measurements[bit].move, bit) for qubit, bit in enumerate(wanted))


def _cut_down(part: Part, ops: Sequence[Op], wires: Sequence[str], options: Options) -> Part:
    """The part with another circuit, which measures only some of its bits. Its key says what the others were."""
    small, bits = compact(ops)
    sent, corrections = (tuple(small), ()) if options.feed_forward else in_software(small)
    ones = [bit for bit, value in part.recorded if value and bit not in bits]
    return replace(
        part,
        wires=tuple(wires),
        ops=sent,
        measurements=tuple(part.measurements[bit] for bit in bits),
        support=steerable_support(small),
        key=part.key | {"whole": {"width": part.width, "bits": bits, "ones": ones}},
        corrections=corrections,
        recorded=tuple((bits.index(bit), value) for bit, value in part.recorded if bit in bits),
    )

"""Ops in Stim's language, and the exact support of a circuit: from Stim, wherever it is Clifford."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import stim

from qhw import limits
from qhw.program.affine import Affine
from qhw.program.bits import mask_of
from qhw.program.gates import GATES, BadOp, check_ops, is_clifford, matrix
from qhw.program.ops import Fixed, Op, bit_count, light_cones, widest_group
from qhw.program.state_vectors import TooLarge
from qhw.program.support import AffineSupport, Case, Support
from qhw.program.tables import CircuitSupport

# Stim sets up its link to NumPy on first use, and two threads that do so at once deadlock. An import runs in one.
stim.Circuit("M 0").reference_sample()


class TooManyCases(TooLarge):
    """A Clifford circuit's support would split into too many cases."""

    def __str__(self) -> str:
        return f"the circuit's conditions can fall in more than the limit of {limits.GUARD_BRANCHES} ways"


@lru_cache(maxsize=1024)
def _template(gate: str, angles: tuple[float, ...]) -> str | None:
    """The gate as Stim text with a field for each qubit, or None if it is not Clifford."""
    if gate not in GATES or not is_clifford([Op(gate, (), angles=angles)]):
        return None
    name, as_cnots = GATES[gate].stim, GATES[gate].as_cnots
    if name is None and as_cnots:
        fields = [f"{{{operand}}}" for operand in range(GATES[gate].qubits)]
        steps = ((_template(step.gate, step.angles) or "", step.qubits) for step in as_cnots(*angles))
        return "\n".join(template.format(*(fields[qubit] for qubit in qubits)) for template, qubits in steps)
    if name is None:
        tableau = stim.Tableau.from_unitary_matrix(matrix(gate, angles), endian="big")
        names = (name for name, data in stim.gate_data().items() if data.is_unitary and not data.takes_pauli_targets)
        name = next(name for name in sorted(names) if stim.Tableau.from_named_gate(name) == tableau)
    return name + "".join(f" {{{operand}}}" for operand in range(GATES[gate].qubits))


def stim_line(op: Op) -> str:
    """The op as Stim text, without its condition. Raises BadOp if it is not Clifford."""
    template = _template(op.gate, op.angles)
    if template is None:
        raise BadOp(op, "is not Clifford, and only a Clifford circuit can be followed exactly")
    return template.format(*op.qubits)


def pauli_of(op: Op) -> str | None:
    """The letter of the Pauli gate that the op is, if it is X, Y or Z."""
    template = _template(op.gate, op.angles)
    return template[0] if template in ("X {0}", "Y {0}", "Z {0}") else None


@lru_cache(maxsize=1024)
def pauli_images(gate: str, angles: tuple[float, ...], qubits: int) -> list[tuple[int, list[int]]]:
    """The Paulis that a gate changes, with the factors of what they become. They count X, Z, X, Z, ... by operand."""
    tableau = stim.Circuit(stim_line(Op(gate, tuple(range(qubits)), angles=angles))).to_tableau()
    images = []
    for pauli in range(2 * qubits):
        parts = (tableau.z_output if pauli % 2 else tableau.x_output)(pauli // 2).to_numpy()
        if (factors := [factor for factor in range(2 * qubits) if parts[factor % 2][factor // 2]]) != [pauli]:
            images.append((pauli, factors))
    return images


def is_feedback(op: Op) -> bool:
    """Whether the op is a Pauli gate on one bit being 1: the only condition that Stim has."""
    return len(op.when) == 1 and op.when[0][1] == 1 and pauli_of(op) is not None


def guard_bits(ops: Sequence[Op]) -> set[int]:
    """The bits that every other condition reads. They choose between gates, and not just between Pauli frames."""
    return {bit for op in ops if op.when and not is_feedback(op) for bit, _ in op.when}


def feedback_line(op: Op, *, order: Sequence[int]) -> str:
    """A conditional Pauli gate as Stim text. `order` lists the bits that have been measured so far."""
    return f"C{pauli_of(op)} rec[{order.index(op.when[0][0]) - len(order)}] {op.qubits[0]}"


def is_applied(op: Op, values: Mapping[int, int]) -> bool:
    """Whether the known values of bits meet the op's whole condition."""
    return all(values.get(bit) == value for bit, value in op.when)


@lru_cache(maxsize=64)  # recording an outcome changes no op, so a live game asks for one circuit several times
def _outcome_space(ops: tuple[Op, ...], known: Fixed) -> Affine:
    """The possible outcomes, if the conditional gates that `known` calls for are applied and the others are not."""
    values = dict(known)
    lines: list[str] = []
    order: list[int] = []
    for op in ops:
        if op.when and is_feedback(op):
            lines.append(feedback_line(op, order=order))
        elif not op.when or is_applied(op, values):
            lines.append(stim_line(op))
            if op.bit is not None:
                order.append(op.bit)
    circuit = stim.Circuit("\n".join(lines))
    checks = [mask_of(order[target.value] for target in line.targets_copy()) for line in circuit.missing_detectors()]
    point = mask_of(bit for bit, value in zip(order, circuit.reference_sample(), strict=True) if value)
    return Affine.satisfying(len(order), point, checks)


def support_of(ops: Sequence[Op]) -> Support:
    """The outcomes that any circuit can give. Its bits must be numbered from 0 with no gap, in any order.

    Raises BadOp for a malformed op, and TooLarge for a circuit that is not Clifford and passes a limit.
    """
    try:
        if is_clifford(ops):
            return affine_support(ops)
    except TooManyCases:
        if widest_group(light_cones(ops)) > limits.STATE_VECTOR_QUBITS:
            raise
    except (TypeError, ValueError):  # an op is malformed, as the next line will say
        pass
    support = circuit_support(ops)
    _ = support.tables  # so that a limit is met now
    return support


def steerable_support(ops: Sequence[Op]) -> Support:
    """The support of a circuit whose record is to be steered. A table is not worked out until it is needed.

    The cases of an affine support would each be steered alike, although a record can be likelier in one than in
    another. So a circuit whose conditions choose gates gets a table, even if it is Clifford.
    """
    return affine_support(ops) if is_steerable(ops) else circuit_support(ops)


def is_steerable(ops: Sequence[Op]) -> bool:
    """Whether a Pauli frame passes through the whole circuit."""
    return is_clifford(ops) and not guard_bits(ops)


def circuit_support(ops: Sequence[Op]) -> CircuitSupport:
    check_ops(ops, on_device=True)
    if (qubits := widest_group(light_cones(ops))) > limits.STATE_VECTOR_QUBITS:
        raise TooLarge(f"it entangles {qubits} qubits, and the limit is {limits.STATE_VECTOR_QUBITS}")
    return CircuitSupport(tuple(ops), tuple(range(bit_count(ops))), tuple(sorted(guard_bits(ops))))


def affine_support(ops: Sequence[Op]) -> AffineSupport:
    """The outcomes that a Clifford circuit can give.

    Stim follows conditional Pauli gates by itself. Any other condition splits the support into cases, one for each
    way that its bits can fall. Raises BadOp for an op that is not Clifford.
    """
    try:
        return AffineSupport(tuple(_cases_of(tuple(ops))))
    except (LookupError, TypeError, ValueError):
        check_ops(ops, on_device=True)  # to name a malformed op, at no cost to a sound circuit
        raise


def _cases_of(ops: tuple[Op, ...]) -> list[Case]:
    conditions = list(dict.fromkeys(op.when for op in ops if op.when and not is_feedback(op)))

    cases: list[Case] = []
    pending: list[tuple[Fixed, Fixed]] = [((), ())]  # the bits of conditions that are decided, and the random ones
    while pending:
        known, coins = pending.pop()
        values = dict(known)
        space = _outcome_space(ops, known).given(known)
        assert space is not None, "a later gate cannot rule out an earlier outcome"
        can_hold = (when for when in conditions if all(values.get(bit, value) == value for bit, value in when))
        bit = next((bit for when in can_hold for bit, _ in when if bit not in values), None)
        if bit is None:
            cases.append(Case(coins, space))
        elif (certain := space.parity(1 << bit)) is not None:
            pending.append(((*known, (bit, certain)), coins))
        else:
            pending += [((*known, (bit, value)), (*coins, (bit, value))) for value in (1, 0)]
        if len(cases) > limits.GUARD_BRANCHES:
            raise TooManyCases
    return cases

"""The names of the bank's states, and a short circuit that prepares and measures each."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NewType

import numpy as np
import stim

from qhw.program.clifford import support_of
from qhw.program.ops import CLOSING, Op
from qhw.program.parts import Measurement, Part
from qhw.program.preparation import prepare_dense
from qhw.program.support import Support
from qhw.program.tables import ListedSupport

StateName = NewType("StateName", str)
"""Such as "stabilizers XX ZZ, measure 2" or "weights 3/4 1/4". The store keeps these names."""

MOST_QUBITS = 12  # of a state that is worth taking beforehand
_MOST_QUBITS_ORDERED = 12  # ordering lists all 2**n stabilizers
_UP_TO_A_PAULI = {"H": ("h",), "S": ("sdg",), "X": (), "Y": (), "Z": ()}


def stabilizer_state(generators: Sequence[str], *, measured: int) -> StateName:
    """The state with these stabilizers, up to their signs, of which the first qubits are measured."""
    return StateName(f"stabilizers {' '.join(generators).replace('_', 'I')}, measure {measured}")


def weighted_state(chances: Sequence[Fraction]) -> StateName:
    """The state in which the numbers 0, 1, 2 and so on are measured with these chances."""
    return StateName(f"weights {' '.join(map(str, chances))}")


def ghz_state(qubits: int, *, measured: int) -> StateName:
    pairs = ("I" * place + "ZZ" + "I" * (qubits - place - 2) for place in range(qubits - 1))
    return standardise(("X" * qubits, *pairs), tuple(qubit < measured for qubit in range(qubits)))[0]


@lru_cache(maxsize=4096)
def standardise(stabilizers: tuple[str, ...], measured: tuple[bool, ...]) -> tuple[StateName, tuple[int, ...]]:
    """Name a state whatever its qubits' numbers. Also give the order of qubits that the name assumes."""
    generators = [stim.PauliString(text) for text in stabilizers]
    order = _order_qubits(generators, measured)
    renamed = [stim.PauliString([generator[qubit] for qubit in order]) for generator in generators]
    reduced = stim.Tableau.from_stabilizers(renamed).to_stabilizers(canonicalize=True)
    return stabilizer_state([str(each)[1:] for each in reduced], measured=sum(measured)), tuple(order)


def _order_qubits(generators: Sequence[stim.PauliString], measured: Sequence[bool]) -> list[int]:
    """Put the measured qubits first, and break ties by the part that each qubit plays in the stabilizer group.

    Where that leaves a tie between qubits that are not alike, one state has two names. That costs shots, and no more.
    """
    left = sorted(range(len(measured)), key=lambda qubit: not measured[qubit])
    if len(left) > _MOST_QUBITS_ORDERED:
        return left
    group = np.zeros((1, len(left)), dtype=np.int64)  # Stim numbers I, X, Y and Z so that XOR multiplies them
    for generator in generators:
        group = np.concatenate([group, group ^ np.array(list(generator))])
    labels = np.count_nonzero(group, axis=1)  # of each stabilizer: its weight, and its letters on the qubits so far
    order = []
    while left:
        roles = {qubit: (not measured[qubit], np.sort(4 * labels + group[:, qubit]).tolist()) for qubit in left}
        order.append(min(roles, key=roles.__getitem__))
        left.remove(order[-1])
        labels = 4 * labels + group[:, order[-1]]
    return order


@lru_cache(maxsize=4096)
def circuit_for(state: StateName) -> Part:
    """Build the part that prepares a state and measures it. Qubit i is measured into bit i."""
    definition, _, count = state.partition(", measure ")
    kind, *terms = definition.split()
    support: Support
    if kind == "weights":
        qubits = max((len(terms) - 1).bit_length(), 1)
        table = dict(enumerate(map(Fraction, terms)))
        ops = [*prepare_dense(table, width=qubits), *_measure(qubits)]
        support = ListedSupport(qubits, tuple(table), tuple(table.values()))
    else:
        qubits = len(terms)
        ops = [*_prepare(terms), *_measure(int(count))]
        support = support_of(ops)
    measurements = tuple(Measurement(CLOSING, str(op.bit)) for op in ops if op.bit is not None)
    return Part(tuple(f"qubit {qubit}" for qubit in range(qubits)), tuple(ops), measurements, support, {"state": state})


def _measure(qubits: int) -> list[Op]:
    return [Op("measure", (qubit,), CLOSING, qubit) for qubit in range(qubits)]


def _prepare(generators: Sequence[str]) -> list[Op]:
    """Every stabilizer state is a graph state turned by one-qubit gates.

    A vertex's leaves are copied from one another, and not all from it. So a GHZ state is a chain of CNOTs, which fits
    a device without swaps.
    """
    edges: list[tuple[int, int]] = []
    turns: list[Op] = []
    tableau = stim.Tableau.from_stabilizers([stim.PauliString(text) for text in generators])
    for instruction in tableau.to_circuit("graph_state"):
        if instruction.name == "CZ":
            edges += [(a.value, b.value) for a, b in instruction.target_groups()]
        elif instruction.name not in ("RX", "TICK"):
            gates = _UP_TO_A_PAULI[instruction.name]
            turns += [Op(gate, (target.value,)) for target in instruction.targets_copy() for gate in gates]

    degree = Counter(vertex for edge in edges for vertex in edge)
    hub_of: dict[int, int] = {}
    for a, b in edges:
        if degree[b] == 1:
            hub_of[b] = a
        elif degree[a] == 1:
            hub_of[a] = b
    ops = [Op("h", (qubit,)) for qubit in range(len(generators)) if qubit not in hub_of]
    for a, b in edges:
        if a not in hub_of and b not in hub_of:
            ops += [Op("h", (b,)), Op("cx", (a, b)), Op("h", (b,))]
    end_of_chain: dict[int, int] = {}
    for leaf, hub in hub_of.items():
        ops.append(Op("cx", (end_of_chain.get(hub, hub), leaf)))
        end_of_chain[hub] = leaf
    return _cancel_hadamards([*ops, *(Op("h", (leaf,)) for leaf in hub_of), *turns])


def _cancel_hadamards(ops: Sequence[Op]) -> list[Op]:
    kept: list[Op] = []
    for op in ops:
        on_its_qubit = [position for position, earlier in enumerate(kept) if op.qubits[0] in earlier.qubits]
        if op.gate == "h" and on_its_qubit and kept[on_its_qubit[-1]] == op:
            del kept[on_its_qubit[-1]]
        else:
            kept.append(op)
    return kept

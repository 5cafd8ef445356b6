"""The state of a Clifford circuit part of the way through: its entangled groups, and bases that test each one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import rustworkx as rx
import stim

from qhw.program.clifford import pauli_of, stim_line
from qhw.program.gates import BadOp
from qhw.program.ops import Op, used_qubits


class EntangledGroup(NamedTuple):
    """Qubits in a pure state that does not split in two. The signs of its stabilizers depend on earlier outcomes."""

    qubits: tuple[int, ...]
    stabilizers: list[stim.PauliString]  # generators, on those qubits alone

    @property
    def is_in_superposition(self) -> bool:
        return any(stabilizer.pauli_indices("XY") for stabilizer in self.stabilizers)


def find_groups(ops: Sequence[Op]) -> list[EntangledGroup]:
    """Split the state after the ops into its smallest factors. Conditional gates must be Paulis, which change no group.

    The groups come from the state and not from the gates, for a CNOT on |+>|+> entangles nothing. A group is left out
    if a reset has thrown away part of it, which leaves the rest in a mixed state.
    """
    qubits = used_qubits(ops)
    index = {qubit: position for position, qubit in enumerate(qubits)}
    simulator = stim.TableauSimulator(seed=0)
    simulator.set_num_qubits(len(qubits))
    for op in ops:
        targets = tuple(index[qubit] for qubit in op.qubits)
        if op.when:
            if not pauli_of(op):
                raise BadOp(op, "has a condition, so the groups of qubits after it depend on an outcome")
        elif op.gate == "reset" and not simulator.peek_bloch(targets[0]).weight:
            simulator.swap(targets[0], simulator.num_qubits)  # keep what is thrown away, on a new qubit
        else:
            simulator.do(stim.Circuit(stim_line(op._replace(qubits=targets))))

    # In their reduced form, the generators of a product state each lie within one of its factors.
    stabilizers = simulator.canonical_stabilizers()
    groups = []
    for members in joined_qubits((each.pauli_indices() for each in stabilizers), simulator.num_qubits):
        if members[-1] < len(qubits):
            own = [each for each in stabilizers if each.pauli_indices()[0] in members]
            restricted = [stim.PauliString([each[member] for member in members]) for each in own]
            groups.append(EntangledGroup(tuple(qubits[member] for member in members), restricted))
    return groups


def joined_qubits(supports: Iterable[Sequence[int]], qubits: int) -> list[list[int]]:
    """The qubits in the smallest groups that split none of the supports, in rising order."""
    graph: rx.PyGraph[None, None] = rx.PyGraph()
    graph.add_nodes_from([None] * qubits)
    graph.add_edges_from_no_data([(first, other) for first, *others in supports for other in others])
    return sorted(map(sorted, rx.connected_components(graph)))


def choose_bases(group: EntangledGroup) -> list[str]:
    """A few ways to measure the group, such as "XXX" and "ZZZ", that between them test all its stabilizers.

    Every stabilizer state is a graph state turned by one-qubit gates. A vertex's generator is X there and Z on its
    neighbours, so all the vertices of one colour can be tested at once.
    """
    graph: rx.PyGraph[None, None] = rx.PyGraph()
    graph.add_nodes_from([None] * len(group.qubits))
    turns = stim.Circuit(f"I {len(group.qubits) - 1}")
    for instruction in stim.Tableau.from_stabilizers(group.stabilizers).to_circuit("graph_state"):
        if instruction.name == "CZ":
            graph.add_edges_from_no_data([(a.value, b.value) for a, b in instruction.target_groups()])
        elif instruction.name not in ("RX", "TICK"):
            turns.append(instruction)
    colours = rx.two_color(graph) or rx.graph_greedy_color(graph)
    bases = []
    for colour in set(colours.values()):
        in_graph = stim.PauliString("".join("X" if colours[v] == colour else "Z" for v in range(len(group.qubits))))
        bases.append(str(in_graph.after(turns)).lstrip("+-"))
    return sorted(bases, reverse=True)

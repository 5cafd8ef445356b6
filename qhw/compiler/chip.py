"""A device as placement sees it: the qubits and couplers worth using, and what each use costs."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import rustworkx as rx
from numpy.typing import NDArray

from qhw.devices.device import Device

_DEAD = 0.25
"""A gate that errs this often is treated as absent. IBM marks a dead one with an error of 1."""

_UNREACHABLE = 10**6


class Chip:
    """The working part of a device, less the qubits to `avoid`.

    A cost is -log(1 - error), so that costs add where chances of success multiply.
    """

    def __init__(self, device: Device, *, avoid: Collection[int] = (), measure_2: bool = True) -> None:
        self.device = device
        count = len(device.qubits)
        terminal, mid_circuit = self._errors("measure"), self._errors("measure_2")
        pulse = self._errors("sx" if "sx" in device.operations else "u2")
        # For each qubit, whether a mid-circuit measurement should be IBM's `measure_2` rather than `measure`.
        self.uses_measure_2 = [measure_2 and bool(better) for better in mid_circuit < terminal]
        errors = np.array([np.where(self.uses_measure_2, mid_circuit, terminal), terminal, pulse])
        pulses = (gate for gate in device.gates if len(gate.qubits) == 1 and gate.name not in ("measure_2", "reset"))
        unfit = {*avoid, *(gate.qubits[0] for gate in pulses if gate.error >= _DEAD)}
        init_errors = np.array([qubit.init_error for qubit in device.qubits])
        unfit.update(np.flatnonzero(init_errors >= _DEAD).tolist())
        self.usable = [q for q in range(count) if q not in unfit and errors[:, q].max() < _DEAD]
        # A row each for a mid-circuit measurement, a terminal one, and a one-qubit pulse.
        self.qubit_costs = -np.log1p(-np.minimum(errors, _DEAD))
        self.init_costs = -np.log1p(-np.minimum(init_errors, _DEAD))
        self.coupler_costs = np.zeros((count, count))
        self.neighbours: list[list[int]] = [[] for _ in range(count)]
        usable = set(self.usable)
        for (a, b), gate in sorted(device.couplers.items()):
            if gate.error < _DEAD and usable.issuperset((a, b)):
                self.coupler_costs[a, b] = -np.log1p(-gate.error)
                self.neighbours[a].append(b)

    @cached_property
    def distances(self) -> list[list[int]]:
        """The number of working couplers between each two qubits."""
        graph: rx.PyGraph[int, None] = rx.PyGraph()
        graph.add_nodes_from(range(len(self.neighbours)))
        graph.add_edges_from_no_data([(a, b) for a, others in enumerate(self.neighbours) for b in others if a < b])
        matrix: list[list[int]] = rx.graph_distance_matrix(graph, null_value=_UNREACHABLE).astype(int).tolist()
        return matrix

    @property
    def largest_piece(self) -> int:
        """How many qubits working couplers join, at most."""
        if not self.usable:
            return 0
        return len([distance for distance in self.distances[self.centre] if distance < _UNREACHABLE])

    @cached_property
    def centre(self) -> int:
        """The qubit with the most room round it, in the largest connected piece of the chip."""
        distances = np.array(self.distances)
        piece_size, closeness = (distances < _UNREACHABLE).sum(axis=1), (0.5**distances).sum(axis=1)
        room = 100 * piece_size + closeness
        return max(self.usable, key=lambda qubit: room[qubit])

    def _errors(self, name: str) -> NDArray[np.float64]:
        gates = (self.device.gate_table.get((name, (qubit,))) for qubit in range(len(self.device.qubits)))
        return np.array([gate.error if gate else 1.0 for gate in gates])

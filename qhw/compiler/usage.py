"""How much a routed group uses each node and edge of its tree, and how long each node idles."""

from collections.abc import Sequence
from typing import NamedTuple

from qhw.compiler.chip import Durations
from qhw.compiler.groups import routed_ops
from qhw.compiler.routing import Route
from qhw.devices.timing import FEED_FORWARD_SECONDS
from qhw.program.ops import CLOSING, Op


class Usage(NamedTuple):
    """A figure for each node. `chip.Costs` has the price of each, under the same names."""

    mid_circuit: list[float]  # measurements
    terminal: list[float]  # measurements, and resets
    pulses: list[float]  # of one-qubit gates; an estimate
    idle: list[float]  # seconds between its first op and its last
    couplers: list[float]  # two-qubit gates with the node's parent


def count_usage(ops: Sequence[Op], route: Route, durations: Durations) -> Usage:
    """Go through the circuit backwards, with every op as late as it can be, as `timing.schedule` does."""
    usage = Usage(*([0.0] * len(route.home) for _ in Usage._fields))
    mid_circuit, terminal, pulses, idle, couplers = usage
    next_use = [0.0] * len(route.home)  # in seconds before the circuit's end; 0 if there is none
    in_use = [False] * len(route.home)  # as in `choose_measurements`: gates and then a measurement are still to come
    barrier = 0.0  # every qubit waits for an `if` block
    for index, nodes, _ in reversed(list(routed_ops(ops, route))):
        op, node = ops[index], nodes[-1]
        if op.when:
            barrier = max(barrier, *next_use) + FEED_FORWARD_SECONDS
        end = next_use[node] if next_use[node] > barrier else barrier
        if len(nodes) == 2:
            control = nodes[0]
            couplers[control if control > node else node] += 1  # a node comes after its parent
            pulses[node] += 2
            seconds = durations.cnot
            if next_use[control] > end:
                end = next_use[control]
            elif next_use[control]:
                idle[control] += end - next_use[control]
            next_use[control] = end + seconds
            in_use[control] = terminal[control] > 0
        elif op.bit is None and op.gate != "reset":
            pulses[node] += 0.5  # many merge with their neighbours
            seconds = 0.0
        elif not in_use[node] or op.move == CLOSING or op.gate == "reset":  # a reset is a `measure` and an X
            terminal[node] += 1
            seconds = durations.terminal
        else:
            mid_circuit[node] += 1
            seconds = durations.mid_circuit
        if op.bit is None:
            in_use[node] = terminal[node] > 0
        if next_use[node]:
            idle[node] += end - next_use[node]
        next_use[node] = end + seconds
    return usage

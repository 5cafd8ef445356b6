"""Circuits with known answers, which test many qubits at once. A probe sends them all, and `copies` those it needs.

Each test has a circuit to itself, so that no answer rests on a reset or on an earlier measurement.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import ceil, pi
from random import Random
from statistics import median
from typing import NamedTuple, TypeVar

import rustworkx as rx

from qhw.backends.provider import Limits
from qhw.compiler.native import named_for, to_native_gates
from qhw.devices.device import Device
from qhw.planning.plan import READOUT, Slot
from qhw.program.ops import Op, used_qubits

COUPLER_GATES = 6
"""How often a coupler is used in its test. More would let small coherent errors add up to a large one."""

_ROUNDS = 4
_MOST_LAYERS = 8
"""Of couplers. IBM's chips have three or four, and one with all pairs coupled would take a circuit for each qubit."""

_SAMPLE = 12  # of qubits or pairs, for the checks that give no figures. A chip may run `if` blocks one after another
_LONG_WAIT = 3.7  # times the short one. With a whole number, some frequencies would turn full circles in both
_USUAL_MEASUREMENT_SECONDS = 2e-6

Item = TypeVar("Item")


class Scope(NamedTuple):
    """What to test: the qubits for each kind of test, and the couplers."""

    readout: Sequence[int]
    phase: Sequence[int] = ()
    couplers: Sequence[tuple[int, ...]] = ()
    measure_2: Sequence[int] = ()
    reset: Sequence[int] = ()
    if_else: Sequence[int] = ()
    rounds: Sequence[tuple[int, ...]] = ()  # couplers


def whole_chip(device: Device, *, avoid: Collection[int] = (), skip: Collection[str] = ()) -> Scope:
    """All that works, by the calibration. `skip` names instructions, or rounds."""

    def having(gate: str, among: Iterable[int]) -> list[int]:
        return [qubit for qubit in among if gate not in skip and device.gate(Op(gate, (qubit,))).error < 1]

    pulse, _ = named_for(device, "sx")
    qubits = having(pulse, having("measure", (qubit for qubit in range(len(device.qubits)) if qubit not in avoid)))
    qubits = [qubit for qubit in qubits if device.gate(device.x_gate(qubit)).error < 1]
    working, resets = set(qubits), having("reset", qubits)
    pairs = sorted({gate.qubits for gate in device.couplers.values() if gate.error < 1})
    pairs = [pair for pair in pairs if working.issuperset(pair) and device.couplers[pair].qubits == pair]
    best = sorted(qubits, key=lambda qubit: sum(device.qubits[qubit].readout_errors))[:_SAMPLE]
    return Scope(
        readout=qubits,
        phase=qubits if device.delay_step_seconds and "delay" not in skip else (),
        couplers=pairs,
        measure_2=having("measure_2", qubits),
        reset=resets,
        if_else=sorted(best) if "if_else" in device.operations and "if_else" not in skip else (),
        rounds=[pair for pair in pairs if "rounds" not in skip and set(resets).issuperset(pair)],
    )


def scope_of(ops: Sequence[Op], device: Device) -> Scope:
    """The qubits and couplers of some placed circuits, with only those instructions that they use."""
    working = whole_chip(device, avoid=set(range(len(device.qubits))) - set(used_qubits(ops)))
    qubits = working.readout
    pairs = {device.couplers[op.qubits].qubits for op in ops if op.gate != "barrier" and op.qubits in device.couplers}
    return Scope(
        readout=qubits,
        phase=working.phase,
        couplers=sorted(pair for pair in pairs if set(qubits).issuperset(pair)),
        measure_2=sorted({op.qubits[0] for op in ops if op.gate == "measure_2"}.intersection(qubits)),
        reset=sorted({op.qubits[0] for op in ops if op.gate == "reset"}.intersection(qubits)),
    )


def readout_tests(scope: Scope, device: Device, limits: Limits) -> Iterator[Slot]:
    """The slots have no place or shots yet."""
    for qubits in _pieces(scope.readout, limits.circuit_qubits):
        yield from _pattern_tests("readout", qubits, device)


def plain_tests(scope: Scope, device: Device, limits: Limits) -> Iterator[Slot]:
    """The other tests that measure only at the end."""
    for qubits in _pieces([qubit for qubit in scope.phase if qubit not in limits.no_delay_on], limits.circuit_qubits):
        for name, seconds in zip(("short", "long"), wait_seconds(device), strict=True):
            yield from _phase_tests(name, seconds, qubits, device)
    for layer in _layers(scope.couplers):
        for pairs in _pieces(layer, limits.circuit_qubits // 2):
            yield _coupler_test("coupler", pairs, device)


def dynamic_tests(scope: Scope, device: Device, limits: Limits) -> Iterator[Slot]:
    """The tests with an instruction that a device might refuse."""
    for qubits in _pieces(scope.measure_2, limits.circuit_qubits):
        yield from _pattern_tests("measure_2", qubits, device)
    for qubits in _pieces(scope.reset, limits.circuit_qubits):
        pulse, angles = named_for(device, "sx")  # so that it resets a 0 as often as a 1
        ops = [*(Op(pulse, (qubit,), angles=angles) for qubit in qubits), *(Op("reset", (qubit,)) for qubit in qubits)]
        yield _slot("reset", [*ops, *_measure(qubits)])
    for qubits in _pieces(scope.if_else, limits.circuit_qubits):
        # Each qubit tosses a coin, and is flipped if that gave 1. So it must end as 0.
        tosses = [*(Op("h", (qubit,)) for qubit in qubits), *_measure(qubits)]
        flips = [Op("x", (qubit,), when=((bit, 1),)) for bit, qubit in enumerate(qubits)]
        yield _slot("if_else", to_native_gates([*tosses, *flips, *_measure(qubits, first=len(qubits))], device))
    for layer in _layers(scope.rounds)[:1]:
        once = _coupler_test("rounds", layer[: min(limits.circuit_qubits // 2, _SAMPLE)], device)
        yield replace(
            once, rounds=_ROUNDS, between_rounds=tuple(Op("reset", (each,)) for each in used_qubits(once.ops))
        )


def wait_seconds(device: Device) -> tuple[float, float]:
    """A wait as long as a measurement, which is what a game's qubits mostly wait for, and a longer one."""
    short = median(gate.seconds for gate in device.gates if gate.name == "measure") or _USUAL_MEASUREMENT_SECONDS
    step = 2 * (device.delay_step_seconds or 1e-9)  # an echo halves the wait
    return ceil(short / step) * step, ceil(_LONG_WAIT * short / step) * step


def _pattern_tests(test: str, qubits: Sequence[int], device: Device) -> Iterator[Slot]:
    """Two circuits, so that each qubit starts once as 0 and once as 1."""
    order, ones = _pattern(qubits, device)
    rest = _measure(order)
    if test == "measure_2":  # a qubit must end with plain `measure`, whose outcome is not used
        rest = _measure(order, gate=test) + _measure(order, first=len(order))
    for flipped in ones, set(qubits) - ones:
        yield _slot(test, [*(device.x_gate(qubit) for qubit in sorted(flipped)), *rest])


def _pattern(qubits: Sequence[int], device: Device) -> tuple[list[int], set[int]]:
    """The order of the qubits' bits, and the qubits that start as 1.

    Neighbours differ where the chip's map allows it. The bits have no period, and read backwards they are mostly the
    opposite, so bits in a wrong order cannot pass.
    """
    graph = rx.PyGraph(multigraph=False)
    graph.add_nodes_from(range(len(device.qubits)))
    graph.add_edges_from_no_data([(a, b) for a, b in device.couplers])
    colours = rx.two_color(graph) or {}
    if len({colours.get(qubit) for qubit in qubits}) < 2:
        colours = {qubit: place % 2 for place, qubit in enumerate(qubits)}
    ones, zeros = ([qubit for qubit in qubits if colours[qubit] == colour] for colour in (1, 0))
    rng = Random(0)
    pairs = [pair if rng.random() < 0.5 else pair[::-1] for pair in zip_longest(ones, zeros)]
    order = [first for first, _ in pairs] + [second for _, second in reversed(pairs)]
    return [qubit for qubit in order if qubit is not None], set(ones)


def _phase_tests(wait: str, seconds: float, qubits: Sequence[int], device: Device) -> Iterator[Slot]:
    """Ramsey's experiment in both quadratures, and Hahn's echo. All but the second quadrature should give 0."""
    pulse, flip, half = named_for(device, "sx"), named_for(device, "x"), ("delay", (seconds / 2,))
    middles = {
        "phase": [("delay", (seconds,)), named_for(device, "rz", (pi,))],
        "quadrature": [("delay", (seconds,)), named_for(device, "rz", (pi / 2,))],
        "echo": [half, flip, half],
    }
    for name, middle in middles.items():
        ops = [Op(gate, (qubit,), angles=angles) for gate, angles in (pulse, *middle, pulse) for qubit in qubits]
        yield _slot(f"{name}_{wait}", [*ops, *_measure(qubits)])


def _coupler_test(test: str, pairs: Sequence[tuple[int, ...]], device: Device) -> Slot:
    """Make a Bell pair, change it into the opposite one, and take that apart again. The answer is 11.

    It is 00 if the gate does nothing. The change in the middle is an echo, so precession does not count as an error.
    """
    ops: list[Op] = []
    for control, target in pairs:
        half = [Op("cx", (control, target))] * (COUPLER_GATES // 2)
        ops += [Op("h", (control,)), *half, Op("x", (control,)), Op("z", (target,)), *half, Op("h", (control,))]
    return _slot(test, to_native_gates([*ops, *_measure([qubit for pair in pairs for qubit in pair])], device))


def _layers(pairs: Sequence[tuple[int, ...]]) -> list[list[tuple[int, ...]]]:
    """The couplers in sets that share no qubit, the largest first."""
    graph = rx.PyGraph()
    graph.extend_from_edge_list([(a, b) for a, b in pairs])
    colour = rx.graph_bipartite_edge_color if rx.is_bipartite(graph) else rx.graph_greedy_edge_color
    layers = defaultdict(list)
    for edge, number in sorted(colour(graph).items()):
        layers[number].append(pairs[edge])
    return sorted(layers.values(), key=len, reverse=True)[:_MOST_LAYERS]


def _pieces(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    return [items[start : start + most] for start in range(0, len(items), most)]


def _measure(qubits: Sequence[int], *, gate: str = "measure", first: int = 0) -> list[Op]:
    return [Op(gate, (qubit,), bit=bit) for bit, qubit in enumerate(qubits, first)]


def _slot(test: str, ops: Iterable[Op]) -> Slot:
    return Slot(READOUT, 0, (), tuple(ops), test=test)

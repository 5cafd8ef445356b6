"""How often a shot has a fault, and what a billed second buys, by the calibration. Nothing here is random or timed."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import exp
from statistics import mean
from typing import Any

from qiskit import QuantumCircuit

import qhw
from benchmarks import baseline
from benchmarks.lines import DEVICE, SHOTS, Games, Line
from qhw.app.loading import load
from qhw.backends.registry import SNAPSHOT_LIMITS
from qhw.compiler.chip import Chip
from qhw.compiler.placing import place
from qhw.devices.device import Device
from qhw.devices.snapshots import snapshot
from qhw.devices.timing import decay_cost, schedule
from qhw.games.compiled import Options
from qhw.program.ops import Op

Circuits = Sequence[Sequence[Op]]

FAIR_REST_US, SHORTEST_REST_US = 50, 20  # published jobs on ibm_kingston asked for these, and were billed for them
MANY_SHOTS = 100 * SHOTS  # so that rounding the bill up to a whole second does not matter


def placed_alone(games: Games) -> Iterator[Line]:
    def placed(**settings: Any) -> list[QuantumCircuit]:
        return list(qhw.compile(games, backend=DEVICE, **settings).values())

    def faults(circuits: Sequence[QuantumCircuit]) -> float:
        return mean(baseline.fault_chances(circuits))

    def faults_with_decay(circuits: Sequence[QuantumCircuit]) -> float:
        return mean_fault_chance(list(map(ops_of, circuits)), snapshot(DEVICE), with_decay=True)

    ours, theirs = placed(), baseline.level_3(list(qhw.compile(games).values()))
    plain = baseline.level_3([baseline.plain_circuit(game) for game in games])
    yield compare("Fault chance of a game placed alone", faults(theirs), faults(ours), most=0.68)
    yield compare("The same, with resets and idle decay", faults_with_decay(theirs), faults_with_decay(ours), most=0.68)
    yield compare("Without `measure_2`", faults(theirs), faults(placed(measure_2=False)))
    yield compare("Against level 3 given the history gate for gate", faults(plain), faults(ours), most=0.7)


def packed(games: Games) -> Iterator[Line]:
    theirs = 1 - mean(baseline.fault_chances(baseline.level_3([baseline.plain_circuit(game) for game in games])))
    estimate = qhw.estimate(games, backend=DEVICE)
    chances = list(estimate.fault_chances.values())
    ours = sum(1 - chance for chance in chances) / estimate.circuits
    yield Line(
        "Shots without a fault for each execution, `pack: auto`",
        f"{theirs:.2f}",
        f"{ours:.1f}, {ours / theirs:.1f} times",
        "12 times",
        ours >= 12 * theirs,
    )
    figures, met = f"{mean(chances):.1%}, {max(chances):.1%}", mean(chances) <= 0.15 and max(chances) <= 0.3
    yield Line("Fault chance when so packed: mean, and worst", "", figures, "15%, 30%", met)

    device = snapshot(DEVICE)
    frugal = place(logical_circuits(games), Chip(device), "auto", frugal=True)
    fault = mean_fault_chance([ops for together in frugal for ops in together], device)
    yield Line(
        "Circuits and mean fault chance, keeping to the better qubits",
        f"{estimate.circuits}, {mean(chances):.1%} with `pack: auto`",
        f"{len(frugal)}, {fault:.1%}",
    )


def compare(measure: str, theirs: float, ours: float, *, most: float | None = None) -> Line:
    """Two fault chances. Ours should be at `most` this share of theirs."""
    figures = f"{theirs:.1%}", f"{ours:.1%}, {ours / theirs:.2f} of it"
    if most is None:
        return Line(measure, *figures)
    return Line(measure, *figures, f"{most} of it", ours <= most * theirs)


def mean_fault_chance(circuits: Circuits, device: Device, *, with_decay: bool = False) -> float:
    successes = []
    for ops in circuits:
        decay = decay_cost(schedule(ops, device).waits, device) if with_decay else 0.0
        successes.append((1 - device.fault_chance(ops)) * exp(-decay))
    return 1 - mean(successes)


def logical_circuits(games: Games) -> Circuits:
    programs = load(games, Options()).accepted(skip_invalid=False)
    return [part.ops for program in programs for part in program.parts]


def ops_of(circuit: QuantumCircuit) -> list[Op]:
    """A placed circuit without `if` blocks, as far as scoring it needs."""
    return [Op(each.name, tuple(circuit.find_bit(qubit).index for qubit in each.qubits)) for each in circuit.data]


def clean_shots(games: Games) -> Iterator[Line]:
    # The baseline's circuits are taken to last no time at all, which is in its favour.
    level_3 = baseline.level_3([baseline.plain_circuit(game) for game in games])
    clean = 1 - mean(baseline.fault_chances(level_3))
    usual_rest_us = snapshot(DEVICE).rep_delay_seconds * 1e6

    @cache
    def rate(rounds: int | str, rest_us: float) -> tuple[float, float]:
        estimate = qhw.estimate(games, backend=DEVICE, rounds=rounds, rep_delay_us=rest_us, shots=MANY_SHOTS)
        seconds = estimate.qpu_seconds - estimate.jobs * SNAPSHOT_LIMITS.job_overhead_seconds
        return MANY_SHOTS * len(games) * (1 - estimate.expected_error) / seconds, estimate.expected_error

    rows = [(rounds, rest, rest) for rest in (FAIR_REST_US, usual_rest_us) for rounds in (1, "auto")]
    rows += [("auto", usual_rest_us, FAIR_REST_US), ("auto", usual_rest_us, SHORTEST_REST_US)]
    for rounds, our_rest, their_rest in rows:
        (ours, error), theirs = (
            rate(rounds, our_rest),
            clean / (their_rest * 1e-6 + SNAPSHOT_LIMITS.execution_overhead_seconds),
        )
        has_target = (rounds, their_rest) == ("auto", usual_rest_us)
        yield Line(
            f"Shots without a fault for each billed second, `rounds: {rounds}` at {our_rest:g} µs",
            f"{theirs:,.0f} at {their_rest:g} µs",
            f"{ours:,.0f}, {ours / theirs:.0f} times; fault chance {error:.1%}",
            "100 times; 15%" if has_target else "",
            not has_target or (ours >= 100 * theirs and error <= 0.15),
        )

    one, sixteen = (qhw.estimate(games, backend=DEVICE, rounds=n, shots=SHOTS).qpu_seconds for n in (1, 16))
    measure = f"The bill for {len(games)} games of {SHOTS:,} shots, `rounds: 16`"
    yield Line(measure, f"{one:.0f} s in one round", f"{sixteen:.0f} s", "6 s", sixteen <= 6)

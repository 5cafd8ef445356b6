"""What rounds get from a billed second, against one game a circuit after Qiskit's level 3."""

from collections.abc import Iterator
from statistics import mean

import qhw
from benchmarks import baseline
from benchmarks.lines import DEVICE, SHOTS, Games, Line
from qhw.backends.registry import SNAPSHOT_LIMITS
from qhw.devices.snapshots import snapshot

SHORT_REST_SECONDS = 20e-6  # a published job on ibm_kingston asked for this, and was billed for it
MANY_SHOTS = 100 * SHOTS  # so that rounding the bill up to a whole second does not matter


def clean_shots(games: Games) -> Iterator[Line]:
    # The baseline's circuits are taken to last no time at all, which is in its favour.
    level_3 = baseline.level_3([baseline.plain_circuit(game) for game in games])
    execution_seconds = snapshot(DEVICE).rep_delay_seconds + SNAPSHOT_LIMITS.execution_overhead_seconds
    clean = 1 - mean(baseline.fault_chances(level_3))
    theirs = clean / execution_seconds

    for setting in 1, 16, "auto":
        estimate = qhw.estimate(games, backend=DEVICE, rounds=setting, shots=MANY_SHOTS)
        seconds = estimate.qpu_seconds - estimate.jobs * SNAPSHOT_LIMITS.job_overhead_seconds
        ours = MANY_SHOTS * len(games) * (1 - estimate.expected_error) / seconds
        yield Line(
            f"Shots without a fault for each billed second, `rounds: {setting}`",
            f"{theirs:,.0f}",
            f"{ours:,.0f}, {ours / theirs:.0f} times; fault chance {estimate.expected_error:.1%}",
            "100 times; 15%" if setting == "auto" else "",
            setting != "auto" or (ours >= 100 * theirs and estimate.expected_error <= 0.15),
        )

    hurried = clean / (SHORT_REST_SECONDS + SNAPSHOT_LIMITS.execution_overhead_seconds)
    yield Line("The same, against a rest of 20 µs", f"{hurried:,.0f}", f"{ours:,.0f}, {ours / hurried:.0f} times")

    one, sixteen = (qhw.estimate(games, backend=DEVICE, rounds=n, shots=SHOTS).qpu_seconds for n in (1, 16))
    measure = f"The bill for {len(games)} games of {SHOTS:,} shots, `rounds: 16`"
    yield Line(measure, f"{one:.0f} s in one round", f"{sixteen:.0f} s", "6 s", sixteen <= 6)

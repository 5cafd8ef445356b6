"""How often a probe names a suspect on a simulated chip that has none."""

from collections.abc import Iterator

import qhw
from benchmarks.lines import Line

DEVICES = ("fake_kingston", "fake_fez", "fake_miami", "fake_torino")
SEEDS = range(50)


def false_alarms() -> Iterator[Line]:
    """Errors at twice the published ones are the worst that are not yet much worse."""
    for noise_scale, chip in (1, "as published"), (2, "with every error doubled"):
        alarms = failures = 0
        for device in DEVICES:
            for seed in SEEDS:
                probe = qhw.probe(backend=device, seed=seed, noise_scale=noise_scale)
                alarms += bool(probe.suspects or probe.suspect_couplers)
                failures += False in probe.checks.values()
        probes = len(DEVICES) * len(SEEDS)
        found = f"{alarms} of {probes} name a suspect, and {failures} fail a check"
        yield Line(f"Probes of a chip {chip}", "", found, "at most 5% name one", alarms <= 0.05 * probes)

"""Starting a probe."""

from collections.abc import Collection

from qhw.config import PROBE_KEYS, Config
from qhw.execution.runner import Runner
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan
from qhw.planning.probes import probe_program
from qhw.store.keys import Key


def propose_probe(runner: Runner, config: Config, skip: Collection[str]) -> tuple[Plan, Estimate]:
    """Nothing is stored or sent."""
    return runner.proposal([probe_program(skip)], _for_probe(config))


def start_probe(runner: Runner, config: Config, skip: Collection[str], *, key: str | None) -> Plan:
    """Plan a probe, get approval for its QPU time, and store it; or find the one that has the key."""
    keyed = None if key is None else Key.of(key, "probe", [probe_program(skip)], [_for_probe(config)])
    if keyed and (stored := runner.keyed(keyed)):
        return stored
    plan, estimate = propose_probe(runner, config, skip)
    return (keyed and runner.keyed(keyed)) or runner.start(plan, estimate, key=keyed)


def _for_probe(config: Config) -> Config:
    """A config file is mostly about games. And a probe is judged by the published figures, not by the last probe's."""
    own = {key: getattr(config, key) for key in config.model_fields_set & {*PROBE_KEYS, "origin"}}
    return Config().model_copy(update=own | {"probe": False})

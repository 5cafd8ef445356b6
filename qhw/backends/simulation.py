"""Simulating a circuit in chunks. Each chunk has its own seed, so it does not matter where or when it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from qhw import limits
from qhw.backends.noise import misread, noise_of
from qhw.compiler.device import Device
from qhw.compiler.timing import Waits
from qhw.parallel import cluster_map, local_map
from qhw.program.bits import Bits, pack
from qhw.program.clifford import is_clifford
from qhw.program.ops import Op, widest_group


class Sampling(NamedTuple):
    ops: tuple[Op, ...]
    shots: int
    stream: tuple[int, ...]  # tells this chunk's randomness from that of every other
    waits: Waits | None = None  # where other games' `if` blocks add to its own


def engine_for(ops: Sequence[Op], wanted: str) -> str:
    return ("stim" if is_clifford(ops) else "aer") if wanted == "auto" else wanted


def objection(ops: Sequence[Op], wanted: str) -> str | None:
    """Why the circuit cannot be simulated as asked."""
    if is_clifford(ops):
        return None
    if wanted == "stim":
        return "Stim runs only Clifford circuits, and this one has other rotations; use simulator: auto or aer"
    if (width := widest_group(ops)) > limits.STATE_VECTOR_QUBITS:
        return (
            f"it entangles {width} qubits and is not Clifford, and the limit for that is {limits.STATE_VECTOR_QUBITS}"
        )
    return None


@dataclass(frozen=True)
class Simulator:
    device: Device | None
    seed: int
    engine: str = "auto"
    idle_noise: bool = True

    def sample(self, task: Sampling) -> Bits:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=task.stream))
        noise = noise_of(task.ops, self.device, idle=self.idle_noise, waits=task.waits)
        # Aer is imported only if it is needed.
        engine = import_module(f"qhw.backends.{engine_for(task.ops, self.engine)}_sampler")
        bits: Bits = engine.sample(task.ops, noise, shots=task.shots, rng=rng)
        misread(bits, task.ops, noise, rng)
        return bits

    def packed(self, task: Sampling) -> bytes:
        return pack(self.sample(task))

    def run(self, tasks: Sequence[Sampling], *, scheduler: str | None = None) -> Iterator[bytes]:
        """Each task's packed shots, in order."""
        uses_aer = any(engine_for(task.ops, self.engine) == "aer" for task in tasks)
        seconds_each = 1.0 if uses_aer else 0.001 + 1e-7 * max((task.shots for task in tasks), default=0)
        if scheduler:
            return cluster_map(self.packed, tasks, seconds_each=seconds_each, address=scheduler)
        # Aer spreads over the cores by itself, and its threads do not survive a fork.
        return map(self.packed, tasks) if uses_aer else local_map(self.packed, tasks, seconds_each=seconds_each)


def simulation_seconds(ops: Sequence[Op], device: Device | None, shots: int, *, engine: str = "auto") -> float:
    """Roughly how long one core takes over the shots. It reads no clock, so it is the same on every machine."""
    if engine_for(ops, engine) == "stim":
        return len(ops) * (1e-5 + 1e-9 * shots)
    trajectories = shots if device else 1
    return len(ops) * trajectories * (3e-6 + 1.2e-8 * 2.0 ** min(widest_group(ops), limits.STATE_VECTOR_QUBITS))

"""Simulating a circuit in short pieces. Each piece has its own seed, so it does not matter where or when it runs."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from math import ceil, isinf
from typing import NamedTuple

import numpy as np

from qhw import limits
from qhw._util.parallel import cluster_map, local_map
from qhw.backends.engines import Cost, cost_of, engine_for
from qhw.backends.noise import Noise, apply_readout_errors, dephasing_noise, noise_of
from qhw.devices.device import Device
from qhw.devices.timing import Waits, schedule, without_timing_ops
from qhw.errors import BackendError
from qhw.program.bits import CHUNK_SHOTS, Bits, pack
from qhw.program.clifford import guard_bits
from qhw.program.gates import is_clifford
from qhw.program.ops import TIMING_OPS, Op, widest_group

_PIECE_SECONDS = 0.3
"""Stim and Aer cannot be interrupted, so this is how long Ctrl-C and a timeout must wait."""


class Sampling(NamedTuple):
    """A request for some shots of one circuit."""

    ops: tuple[Op, ...]
    shots: int
    stream: tuple[int, ...]  # tells this chunk's randomness from that of every other
    waits: Waits | None = None  # where other games' `if` blocks add to its own
    start: int = 0  # how many shots of the chunk come before these
    start_errors: tuple[tuple[int, float], ...] = ()  # qubits that a reset between rounds may leave in |1>


class Piece(NamedTuple):
    """Shots that are simulated in one call."""

    task: Sampling
    engine: str
    seconds: float  # estimated


def validate_for_simulator(ops: Sequence[Op], wanted: str) -> str | None:
    """Say why the circuit cannot be simulated as asked, or return None if it can."""
    if is_clifford(ops):
        return None
    if wanted == "stim":
        return "Stim runs only Clifford circuits, and this one has other rotations; use simulator: auto or aer"
    if (width := widest_group(ops)) > limits.STATE_VECTOR_QUBITS:
        return (
            f"it entangles {width} qubits and is not Clifford, and the limit for that is {limits.STATE_VECTOR_QUBITS}"
        )
    return None


def simulation_seconds(ops: Sequence[Op], device: Device | None, shots: int, *, engine: str = "auto") -> float:
    """Roughly how long one core takes over the shots: the same on every machine, and infinite if they cannot be had."""
    return seconds_for(Simulator(device, 0, engine).cost(Sampling(tuple(ops), shots, ())), shots)


def seconds_for(cost: Cost, shots: int) -> float:
    """The time that so many shots take, with the set-up of each piece."""
    if not shots:
        return 0.0
    calls = 1 if isinf(cost.per_call) else ceil(shots / _piece_shots(cost))
    return calls * cost.per_call + shots * cost.per_shot


def _piece_shots(cost: Cost) -> int:
    """The shots in a piece. A circuit that is slow to set up gets more, so that set-up does not dominate."""
    return min(CHUNK_SHOTS, ceil(max(_PIECE_SECONDS, cost.per_call / 2) / cost.per_shot))


@dataclass(frozen=True)
class Simulator:
    """Samples circuits with a device's noise, or with none if `device` is None."""

    device: Device | None
    seed: int
    engine: str = "auto"
    idle_noise: bool = True
    dephased: bool = False  # without a device: lose all coherence after every gate

    def engine_for(self, task: Sampling) -> str:
        """Working out the noise takes time, so it has a say only in the circuits where it may not suit Stim."""
        has_delay = any(op.gate == "delay" for op in task.ops)
        in_doubt = self.device and (self.device.precesses or has_delay or guard_bits(task.ops))
        timed = self._timed(task)
        return engine_for(timed.ops, self.engine, partial(self.noise, timed) if in_doubt else None)

    def cost(self, task: Sampling) -> Cost:
        timed = self._timed(task)
        return cost_of(timed.ops, self.engine_for(task), partial(self.noise, timed))

    def noise(self, task: Sampling) -> list[Noise]:
        """That of each op but the delays and barriers."""
        task = self._timed(task)
        if self.dephased:
            return dephasing_noise(task.ops)
        return noise_of(task.ops, self.device, idle=self.idle_noise, waits=task.waits, start_errors=task.start_errors)

    def split(self, task: Sampling) -> Iterator[Piece]:
        """Cut a task into pieces. Their size depends on the circuit alone, so a resumed run is cut the same way."""
        engine, task = self.engine_for(task), self._timed(task)
        cost = cost_of(task.ops, engine, partial(self.noise, task))
        if isinf(cost.per_call):
            raise BackendError(f"a circuit that entangles {widest_group(task.ops)} qubits is too wide to simulate")
        size = _piece_shots(cost)
        for done in range(0, task.shots, size):
            shots = min(size, task.shots - done)
            yield Piece(task._replace(shots=shots, start=task.start + done), engine, seconds_for(cost, shots))

    def sample(self, task: Sampling) -> Bits:
        return np.asfortranarray(np.concatenate([self._sample_piece(piece) for piece in self.split(task)]))

    def packed(self, piece: Piece) -> bytes:
        return pack(self._sample_piece(piece))

    def run(self, pieces: Sequence[Piece], *, scheduler: str | None = None) -> Generator[bytes, None, None]:
        """Each piece's packed shots, in order. Closing the generator stops the work."""
        seconds_each = max(piece.seconds for piece in pieces)
        if scheduler:
            yield from cluster_map(self.packed, pieces, seconds_each=seconds_each, address=scheduler)
        elif any(piece.engine == "aer" for piece in pieces):
            # Aer spreads over the cores by itself, and its threads do not survive a fork.
            yield from map(self.packed, pieces)
        else:
            yield from local_map(self.packed, pieces, seconds_each=seconds_each)

    def _timed(self, task: Sampling) -> Sampling:
        """Turn delays and barriers into waits, so that no sampler meets one."""
        if not any(op.gate in TIMING_OPS for op in task.ops):
            return task
        waits = task.waits or (schedule(task.ops, self.device).waits if self.device else [()] * len(task.ops))
        ops, waits = without_timing_ops(task.ops, waits)
        return task._replace(ops=ops, waits=waits)

    def _sample_piece(self, piece: Piece) -> Bits:
        task = piece.task
        # A seed is under 2**64, so no two pieces of a chunk share their entropy.
        rng = np.random.default_rng(np.random.SeedSequence(self.seed + (task.start << 64), spawn_key=task.stream))
        noise = self.noise(task)
        sampler = import_module(f"qhw.backends.{piece.engine}_sampler")  # Aer is imported only if it is needed
        bits: Bits = sampler.sample(task.ops, noise, shots=task.shots, rng=rng)
        apply_readout_errors(bits, task.ops, noise, rng)
        return bits

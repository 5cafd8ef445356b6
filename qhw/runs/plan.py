"""All that is decided about a run before anything is sent. The store keeps it as JSON, under these field names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from qhw.compiler.device import Device
from qhw.program.ops import Op, bit_count
from qhw.program.parts import Program

Origin = Literal["simulated", "hardware", "imported"]


@dataclass(frozen=True)
class Slot:
    """One part of one game, as it runs. Its bits count from 0, and follow those of the slots before it."""

    game: int
    part: int
    shots: tuple[int, ...]  # in each repeat
    ops: tuple[Op, ...]


Circuit = tuple[Slot, ...]


@dataclass(frozen=True)
class Job:
    circuits: tuple[int, ...]
    repeat: int
    shots: int
    seconds: float = 0.0  # estimated, on the QPU
    max_seconds: int = 0
    decoupled: bool = False


class Chunk(NamedTuple):
    """Where some shots belong."""

    game: int
    part: int
    repeat: int
    number: int


@dataclass(frozen=True)
class Plan:
    run: str  # empty until the store gives it
    created: str
    origin: Origin
    backend: str
    config: dict[str, Any]  # with the seed that was used
    versions: dict[str, str]
    programs: tuple[Program, ...]
    circuits: tuple[Circuit, ...]
    jobs: tuple[Job, ...]
    device: Device | None = None  # the calibration that it was placed with
    instance: dict[str, str] | None = None
    notes: tuple[str, ...] = ()

    @property
    def seconds(self) -> float:
        return sum(job.seconds for job in self.jobs)

    @cached_property
    def slots_by_game(self) -> list[list[Slot]]:
        slots: list[list[Slot]] = [[] for _ in self.programs]
        for slot in (slot for circuit in self.circuits for slot in circuit):
            slots[slot.game].append(slot)
        return slots

    def slots_of(self, job: Job) -> Iterator[Slot]:
        return (slot for circuit in job.circuits for slot in self.circuits[circuit])

    def fault_chance(self, game: int) -> float | None:
        """The chance that any gate or reading errs in a shot, from the calibration."""
        if self.device is None:
            return None
        slots = self.slots_by_game[game]
        total = sum(sum(slot.shots) for slot in slots)
        return sum(self.device.fault_chance(slot.ops) * sum(slot.shots) / total for slot in slots)


def joined(circuit: Sequence[Slot]) -> list[Op]:
    """The slots side by side, as the one circuit that is sent."""
    ops, offset = [], 0
    for slot in circuit:
        for op in slot.ops:
            when = tuple((bit + offset, value) for bit, value in op.when)
            ops.append(op._replace(bit=None if op.bit is None else op.bit + offset, when=when))
        offset += bit_count(slot.ops)
    return ops

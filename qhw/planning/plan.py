"""All that is decided about a run before anything is sent. `store/codec.py` says how it is stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import exp
from pathlib import PurePath
from typing import Literal, NamedTuple

from qhw import limits
from qhw._util.text import counted, quoted
from qhw.config import Config
from qhw.devices.device import Device
from qhw.devices.echo import add_echoes
from qhw.devices.measured import Measured
from qhw.devices.precession import precession_fault_chance
from qhw.devices.timing import Waits, merge, relaxation_cost, schedule, unmerge
from qhw.errors import InputError
from qhw.program.ops import Op, bit_count, broadcasts, has_conditions, used_qubits, widest_group
from qhw.program.parts import Part, Program, Purpose

READOUT = -1
"""The `game` of a slot that tests the device, and plays no game. Its `part` is its circuit's place in the plan."""

_PARTS_A_COPY = 1_000_000  # a further copy's shots are stored as those of a further part

Origin = Literal["simulated", "hardware", "imported"]

STUDY_PREFIX = "study-"
"""How a study's id starts, which tells it from a run's."""

Setting = str | bool | int | float | None
"""A setting's value as a name or a table shows it."""


@dataclass(frozen=True)
class Slot:
    """One part of one game, as it runs. Its bits count from 0, and follow those of the slots before it."""

    game: int
    part: int
    shots: tuple[int, ...]  # in each repeat
    ops: tuple[Op, ...]
    rounds: int = 1  # how often one execution plays it
    between_rounds: tuple[Op, ...] = ()
    twirled_rounds: int = 1  # how many rounds in a row are twirled differently, within one variant
    decoupled: bool = False  # whether its waits get echoes, when it is sent or simulated
    test: str = ""  # which of a probe's tests it is
    copy: int = 0  # which of the part's placements it is
    splits: int = 1  # how often each variant is sent, to share its shots; see `copies.py`

    def sendings(self, variants: int) -> int:
        """How many circuits of a job it goes in. A probe's tests are not twirled."""
        return self.splits * (1 if self.test else variants)

    def chunk(self, repeat: int, number: int = 0) -> "Chunk":
        return Chunk(self.game, self.part + _PARTS_A_COPY * self.copy, repeat, number)

    @property
    def sent_width(self) -> int:
        """Its bits in one execution: those of every round, and those of the measurements between rounds."""
        unused = sum(op.gate != "reset" for op in self.between_rounds)
        return self.rounds * bit_count(self.ops) + (self.rounds - 1) * unused

    @property
    def sent_broadcasts(self) -> int:
        """The bits that its `if` blocks read in one execution."""
        return self.rounds * broadcasts(self.ops)


Circuit = tuple[Slot, ...]


class Played(NamedTuple):
    """One round of a slot, as it runs beside its neighbours."""

    ops: tuple[Op, ...]  # with any echo pulses
    waits: Waits | None  # None if they are those that the ops have alone


def echoed_qubits(circuit: Circuit) -> set[int]:
    return {qubit for slot in circuit if slot.decoupled for qubit in used_qubits(slot.ops)}


def renumbered(circuit: Circuit, *, circuits: int, games: int = 0) -> Circuit:
    """The circuit as it stands in a plan that has so many circuits and games before those of its own plan."""
    return tuple(
        replace(slot, part=circuits + slot.part) if slot.game == READOUT else replace(slot, game=games + slot.game)
        for slot in circuit
    )


@dataclass(frozen=True)
class Job:
    circuits: tuple[int, ...]
    repeat: int
    shots: int  # executions of each circuit that is sent
    seconds: float = 0.0  # the estimated bill
    max_seconds: int = 0
    shared: int | None = None  # in a study: arms' jobs with the same number here go to the device as one


class Chunk(NamedTuple):
    """Where some shots belong."""

    game: int
    part: int
    repeat: int
    number: int


@dataclass(frozen=True)
class Arm:
    """A run's place in a study."""

    study: str  # the study's id; empty until the store gives it
    number: int
    arms: int  # how many the study has
    settings: dict[str, Setting]  # those that the study varies

    @property
    def name(self) -> str:
        return name_arm(self.settings)


class CarriedArm(NamedTuple):
    """An arm within its carrier, and how many of the carrier's games and circuits are that arm's."""

    run: str
    games: int
    circuits: int


def name_arm(settings: Mapping[str, Setting]) -> str:
    """Such as "backend=fake_fez, verify=true"."""
    return ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items())


def setting_text(value: Setting) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else str(value).lower()


def setting_of(config: Config, key: str) -> Setting:
    """A list becomes text, and a path becomes its file's name, so that no folder's name leaves the machine."""
    value = getattr(config, key)
    if key == "backend":
        value = value.partition("@")[0]  # what follows stands for a Qiskit object in this process
    if key == "calibration":
        value = tuple(PurePath(path).name for path in value)
    if isinstance(value, tuple):
        return " ".join(map(str, value)) or None
    assert isinstance(value, Setting)
    return value


@dataclass(frozen=True)
class Plan:
    run: str  # empty until the store gives it
    created: str
    origin: Origin
    backend: str
    config: Config  # with the seed that was used
    versions: dict[str, str]
    programs: tuple[Program, ...]
    circuits: tuple[Circuit, ...]
    jobs: tuple[Job, ...]
    device: Device | None = None  # the calibration that it was placed with
    instance: dict[str, str] | None = None
    notes: tuple[str, ...] = ()
    provider: str | None = None  # its name in the registry, for a run on hardware
    variants: int = 1  # in how many twirled variants each circuit is sent
    auto_rule: int = 1  # what `simulator: auto` meant when it was made; see `AUTO_RULES`
    study: Arm | None = None
    carries: tuple[CarriedArm, ...] = ()  # only for a carrier; see `studies.py`
    released: int | None = None  # how many of its jobs may be sent, if it is paid for in parts; see `instalments.py`
    later_devices: dict[int, Device] = field(default_factory=dict)  # by game, for those placed on a later day
    chosen: dict[tuple[int, int], int] = field(default_factory=dict)  # each part's copy that counts; it is not stored

    @property
    def arm(self) -> Arm:
        assert self.study, "only a study's runs are arms"
        return self.study

    @property
    def seed(self) -> int:
        assert self.config.seed is not None, "a plan's seed is drawn when it is made"
        return self.config.seed

    @property
    def seconds(self) -> float:
        return sum(job.seconds for job in self.jobs)

    @property
    def purpose(self) -> Purpose:
        return self.programs[0].purpose

    @property
    def rounds(self) -> int:
        return self.circuits[0][0].rounds if self.circuits else 1

    @property
    def measured(self) -> Measured | None:
        """What an earlier run had measured, when this one was planned."""
        return self.device.measured if self.device else None

    @cached_property
    def has_copies(self) -> bool:
        return any(slot.copy for slot in self.slots)

    @property
    def contents(self) -> str:
        return "a probe" if self.purpose == "probe" else counted(len(self.programs), "game")

    @property
    def has_tests(self) -> bool:
        return any(circuit[0].test for circuit in self.circuits)

    @cached_property
    def slots(self) -> list[Slot]:
        """Those of the games, without any that test the device."""
        return [slot for circuit in self.circuits for slot in circuit if slot.game != READOUT]

    @cached_property
    def slots_by_game(self) -> list[list[Slot]]:
        """Without the copies that do not count."""
        slots: list[list[Slot]] = [[] for _ in self.programs]
        for slot in filter(self.is_chosen, self.slots):
            slots[slot.game].append(slot)
        return slots

    def is_chosen(self, slot: Slot) -> bool:
        return slot.copy == self.chosen.get((slot.game, slot.part), 0)

    def part_of(self, slot: Slot) -> Part:
        return self.programs[slot.game].parts[slot.part]

    def sendings(self, circuit: Circuit) -> int:
        """How many of a job's circuits it makes, with its variants and its splits."""
        return circuit[0].sendings(self.variants)

    def circuits_of(self, job: Job) -> list[Circuit]:
        return [self.circuits[index] for index in job.circuits]

    def circuits_sent(self, job: Job) -> int:
        return sum(map(self.sendings, self.circuits_of(job)))

    def games_in(self, jobs: Iterable[Job]) -> set[int]:
        return {slot.game for job in jobs for slot in self.slots_of(job)} - {READOUT}

    def device_of(self, game: int) -> Device | None:
        """The calibration that the game was placed with."""
        return self.later_devices.get(game, self.device)

    def device_of_job(self, job: Job) -> Device:
        """A job's games were all placed on one day."""
        device = self.device_of(next(self.slots_of(job)).game)
        assert device, "only a job for a device has a calibration"
        return device

    def slots_of(self, job: Job) -> Iterator[Slot]:
        return (slot for circuit in self.circuits_of(job) for slot in circuit)

    @property
    def is_altered(self) -> bool:
        """Whether it simulates other noise than that of its backend's own calibration."""
        config = self.config
        return not self.provider and (config.noise_scale != 1 or not config.idle_noise or bool(config.calibration))

    def is_decoupled(self, game: int) -> bool:
        """Whether all of the game's circuits ran with dynamical decoupling, whatever the config asked for."""
        slots = self.slots_by_game[game]
        return bool(slots) and all(slot.decoupled for slot in slots)

    def played(self, slot: Slot) -> Played:
        """A slot's waits are made longer by its neighbours' `if` blocks, and are cut up by its echoes."""
        return (self._played_together and self._played_together.get(slot)) or Played(slot.ops, None)

    def reset_errors(self, slot: Slot, device: Device | None = None) -> tuple[tuple[int, float], ...]:
        """Each qubit that is reset between rounds, with the share of all shots in which that leaves it in |1>."""
        device = device or self.device_of(slot.game)
        resets = [op for op in slot.between_rounds if op.gate == "reset"]
        later_rounds = 1 - 1 / slot.rounds
        return tuple((op.qubits[0], device.gate(op).error * later_rounds) for op in resets if device)

    def as_measured(self, calibrations: Mapping[int, Device]) -> dict[int, Device]:
        """Its jobs' own calibrations, with the measured figures that it was planned with."""
        placed = {job: self.device_of(next(self.slots_of(self.jobs[job])).game) for job in calibrations}
        return {
            job: device.measured.apply(calibrations[job]) if device and device.measured else calibrations[job]
            for job, device in placed.items()
        }

    def kept_shots(self) -> dict[str, float]:
        """By each game's name, how many of its shots a perfect device would keep after post-selection."""
        shots, history = self.config.shots, self.config.history
        return {program.game.name: float(f"{shots * program.kept(history):.9g}") for program in self.programs}

    def fault_chance(self, game: int) -> float | None:
        """The chance that anything errs in a shot, from the calibration. It counts measured precession.

        Of decay, it counts what packing adds.
        """
        if (device := self.device_of(game)) is None:
            return None
        slots = self.slots_by_game[game]
        total = sum(sum(slot.shots) for slot in slots)
        return sum((self.slot_fault_chance(slot, device) * sum(slot.shots) / total for slot in slots), 0.0)

    def slot_fault_chance(self, slot: Slot, device: Device) -> float:
        ops, waits = self.played(slot)
        success = 1 - device.fault_chance(ops)
        for _, flip in self.reset_errors(slot, device):
            success *= 1 - flip
        if device.precesses:
            success *= 1 - precession_fault_chance(ops, waits or schedule(ops, device).waits, device)
        if waits:
            alone = schedule(slot.ops, device).waits
            success *= exp(min(relaxation_cost(alone, device) - relaxation_cost(waits, device), 0))
        return 1 - success

    @cached_property
    def _played_together(self) -> dict[Slot, Played]:
        played: dict[Slot, Played] = {}
        for circuit in self.circuits:
            echoed, device = echoed_qubits(circuit), self.device_of(circuit[0].game)
            if device and (echoed or sum(has_conditions(slot.ops) for slot in circuit) > 1):
                circuits = [slot.ops for slot in circuit]
                merged = add_echoes(merge(circuits), echoed, device)
                parts = unmerge(merged, circuits, device)
                played |= {slot: Played(*each) for slot, each in zip(circuit, parts, strict=True)}
        return played


class Refusal(InputError):
    """Some games cannot run as planned. Those in `too_wide`, by their index, might on fewer qubits."""

    too_wide: Collection[int] = ()
    reasons: tuple[str, ...] = ()  # without the games' names
    deferring_helps = False


def refuse(
    plan: Plan, reasons: Iterable[tuple[Slot, str | None]], *, too_wide: bool = False, deferring_helps: bool = False
) -> None:
    """Raise Refusal if any of the slots has a reason against it, and name each such game by its file."""
    lines, wide = {}, set()
    for slot, reason in reasons:
        if reason:
            game = plan.programs[slot.game].game
            lines[f"{game.source}: game {quoted(game.name)}: {reason}"] = reason
            if too_wide or widest_group(slot.ops) > limits.STATE_VECTOR_QUBITS:
                wide.add(slot.game)
    if lines:
        refusal = Refusal("\n".join(lines))
        refusal.too_wide, refusal.reasons, refusal.deferring_helps = wide, tuple(lines.values()), deferring_helps
        raise refusal from None

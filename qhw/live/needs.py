"""What passes between a live game and the decider: a need, its decision, and where the deciding shots came from."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from qhw._util.text import one_of
from qhw.planning.plan import Plan, Slot
from qhw.program.parts import Game, Part
from qhw.store.ledger import Ledger
from qhw.store.series import NeedId

DECISION_SHOTS = 32


class Provenance(NamedTuple):
    """Where one shot came from. No two outcomes have the same `run`, `game`, `part` and `shot`."""

    kind: Literal["simulated", "banked", "job"]  # a banked shot was taken beforehand, and the others on demand
    hardware: bool
    backend: str
    job: str | None  # the provider's id, on hardware
    qubits: tuple[int, ...]  # the physical qubits that were measured; the ideal simulator has none
    taken: str  # as an ISO date and time
    run: str
    game: int
    part: int
    shot: int  # counted from 0

    @classmethod
    def of_slot(cls, plan: Plan, ledger: Ledger, slot: Slot, bits: list[int]) -> "Provenance":
        """Describe the first shot of a slot, of which only `bits` decide anything."""
        hardware = plan.origin == "hardware"
        number = next(number for number, job in enumerate(plan.jobs) if slot in plan.slots_of(job))
        remote = ledger.jobs[number].primary
        qubit_of = {op.bit: op.qubits[0] for op in slot.ops if op.bit is not None}
        return cls(
            kind="job" if hardware else "simulated",
            hardware=hardware,
            backend=plan.backend,
            job=remote.id if remote else None,
            qubits=tuple(dict.fromkeys(qubit_of[bit] for bit in bits)) if plan.device else (),
            taken=remote.finished if remote and remote.finished else plan.created,
            run=plan.run,
            game=slot.game,
            part=slot.part,
            shot=0,
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Provenance":
        return cls(**stored)._replace(qubits=tuple(stored["qubits"]))

    def to_json(self) -> dict[str, Any]:
        return self._asdict()

    @property
    def place(self) -> str:
        return f"on {self.backend}" if self.hardware else f"simulated on {self.backend}"


@dataclass(frozen=True)
class Need:
    """A game that cannot go on until its open outcomes are decided.

    A need that is put again, as after a crash, gets the same decision. To get a new one, use a new `turn`.
    """

    asker: str  # the id of the series that the game belongs to
    turn: str  # tells the asker's needs apart
    game: Game
    shots: int = DECISION_SHOTS  # for a job that replays this history alone

    @cached_property
    def history(self) -> str:
        return history_key(self.game)

    @property
    def key(self) -> str:
        return f"{self.turn} {self.history}"

    @cached_property
    def id(self) -> NeedId:
        return self.asker, self.key


class Decision(NamedTuple):
    """The answer to a need. If every shot was impossible there is no `game`, and the asker must ask again."""

    game: Game | None  # with its outcomes recorded
    sources: tuple[Provenance, ...]  # from the bank, one for each entangled group that was measured
    passed_over: int  # the impossible shots that came first

    @classmethod
    def from_json(cls, stored: dict[str, Any], need: Need) -> "Decision":
        game = None
        if change := stored["change"]:
            moves = (*need.game.moves[: change["kept"]], *change["moves"])
            game = replace(need.game, moves=moves, settings=change["settings"])
        return cls(game, tuple(map(Provenance.from_json, stored["sources"])), stored["passed_over"])

    def to_json(self, need: Need) -> dict[str, Any]:
        """Leave out the moves that did not change, so that a long game's decisions stay small."""
        change = None
        if self.game:
            pairs = enumerate(zip(need.game.moves, self.game.moves, strict=False))
            kept = next((index for index, (old, new) in pairs if old != new), len(need.game.moves))
            change = {"kept": kept, "moves": self.game.moves[kept:], "settings": self.game.settings}
        return {
            "change": change,
            "sources": [source.to_json() for source in self.sources],
            "passed_over": self.passed_over,
        }


class DecidedMove(NamedTuple):
    """What a game remembers of one decision."""

    move: int  # how many moves the game had then
    sources: tuple[Provenance, ...]
    passed_over: int

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DecidedMove":
        return cls(stored["move"], tuple(map(Provenance.from_json, stored["sources"])), stored["passed_over"])

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"sources": [source.to_json() for source in self.sources]}

    @property
    def is_banked(self) -> bool:
        return any(source.kind == "banked" for source in self.sources)


def history_key(game: Game) -> str:
    """A digest that is equal for games with the same keys and moves, whatever their names."""
    text = json.dumps([game.rules, game.settings, game.moves], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def open_bits(part: Part) -> list[int]:
    """The bits that a decision is about: those measured since the last recorded outcome, and earlier open ones."""
    settled = {part.measurements[bit].move for bit, _ in part.recorded}
    unsettled = [bit for bit, each in enumerate(part.measurements) if each.move not in settled and each.repeats is None]
    last_record = max((bit for bit, _ in part.recorded), default=-1)
    space = part.on_record
    return [bit for bit in unsettled if bit > last_record or space.parity(1 << bit) is None] or unsettled


def describe_sources(sources: tuple[Provenance, ...], *, discreet: bool) -> str:
    """Say where an outcome came from, in words that cannot pass a simulation off as hardware.

    The qubits show which state was measured, and so which cards are a pair. If `discreet`, they are left out,
    and so is a banked shot's job, since one state may have come from another job than the rest.
    """
    if discreet and sources and sources[0].kind == "banked":
        return f"banked beforehand, {sources[0].place}"
    qubits: dict[str, list[int]] = {}
    for source in sources[:1] if discreet else sources:
        where = source.place
        if source.kind == "banked":
            where = f"banked beforehand ({source.taken[:10]}), {where}"
        origin = f"job {source.job}" if source.job else f"run {source.run}"
        qubits.setdefault(f"{where}, {origin}", []).extend(source.qubits)
    phrases = []
    for phrase, measured in qubits.items():
        numbers = [str(qubit) for qubit in dict.fromkeys(measured)]
        if discreet or not numbers:
            phrases.append(phrase)
        else:
            phrases.append(f"{phrase}, {'qubit' if len(numbers) == 1 else 'qubits'} {one_of(numbers, 'and')}")
    return "; ".join(phrases)


def bank_comments(outcomes: Iterable[DecidedMove], *, discreet: bool) -> str:
    """YAML comments that say where each banked outcome came from."""
    return "".join(
        f"# move {outcome.move} was {describe_sources(outcome.sources, discreet=discreet)}\n"
        for outcome in outcomes
        if outcome.is_banked
    )


def count_by_backend(outcomes: Iterable[DecidedMove]) -> dict[tuple[str, bool], int]:
    """Count the outcomes by their backend and whether that is hardware, in the order of first use."""
    return Counter(
        place for each in outcomes for place in dict.fromkeys((shot.backend, shot.hardware) for shot in each.sources)
    )


def count_banked(outcomes: Iterable[DecidedMove]) -> dict[str, int]:
    """Count the banked outcomes by where they were taken: "on ibm_kingston", or "simulated on ideal"."""
    return dict(Counter(outcome.sources[0].place for outcome in outcomes if outcome.is_banked))

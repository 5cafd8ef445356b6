"""From raw shots to boards. No measurement is ever replaced by the value that theory expects."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.games import rules_named
from qhw.games.rules import Judgement
from qhw.program.bits import Bits, matches
from qhw.program.corrections import correct
from qhw.program.parts import Program


class Shots(NamedTuple):
    """A chunk of one part's shots, as they were read."""

    part: int
    repeat: int
    raw: Bits


class JudgedShots(NamedTuple):
    """For each shot, whether it passes every check (`possible`) and matches the record (`kept`)."""

    shots: Shots
    bits: Bits  # corrected and steered
    possible: Bits
    kept: Bits
    judgement: Judgement


def judge_shots(program: Program, shots: Shots, *, history: str) -> JudgedShots:
    """Apply the Pauli frame, run the parity checks, steer as `history` says, and let the rules read the boards."""
    part = program.parts[shots.part]
    bits = shots.raw.copy(order="F")
    correct(bits, part.corrections)
    possible = part.support.possible(bits)
    if history == "steer":
        part.support.steer(bits, targets=(*part.recorded, *part.branch))
    elif part.branch:
        part.support.steer(bits, targets=part.branch, held=[bit for bit, _ in part.recorded])
    judgement = rules_named(program.game.rules).judge(part, bits)
    return JudgedShots(shots, bits, possible, matches(bits, part.recorded) & judgement.reached, judgement)


@dataclass
class Tally:
    """Running counts over a game's chunks of shots, which are not kept themselves."""

    program: Program
    repeats: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    boards: Counter[bytes] | None = field(default_factory=Counter)  # None once there are too many to list
    filtered_boards: Counter[bytes] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)  # what the rule set counts for its own tables
    part_shots: Counter[int] = field(default_factory=Counter)
    raw_ones: dict[int, NDArray[np.int64]] = field(default_factory=dict)

    @classmethod
    def of(cls, program: Program, chunks: Iterable[Shots], *, history: str) -> "Tally":
        tally = cls(program)
        tally.extend(chunks, history=history)
        return tally

    def extend(self, chunks: Iterable[Shots], *, history: str) -> None:
        for shots in chunks:
            self.add(judge_shots(self.program, shots, history=history))

    def add(self, chunk: JudgedShots) -> None:
        part, repeat, raw = chunk.shots
        bits, possible, kept = chunk.bits, chunk.possible, chunk.kept
        boards, verdicts = chunk.judgement.boards, chunk.judgement.verdicts
        rules, clean = rules_named(self.program.game.rules), kept & possible
        sums = self.repeats[repeat]
        sums.update(shots=len(raw), impossible=int((~possible).sum()), kept=int(kept.sum()), filtered=int(clean.sum()))
        for prefix, mask in ("", kept), ("filtered ", clean):
            counts = np.bincount(verdicts[mask], minlength=len(rules.verdicts)).tolist()
            sums.update({prefix + verdict: count for verdict, count in zip(rules.verdicts, counts, strict=True)})
        if self.boards is not None:
            filtered = Counter(boards[clean].tolist())
            self.filtered_boards.update(filtered)
            self.boards.update(filtered)
            self.boards.update(boards[kept & ~possible].tolist())
            if len(self.boards) > limits.LISTED_BOARDS:
                self.boards, self.filtered_boards = None, Counter()
        self.counts.update(rules.count(self.program.parts[part], bits))
        self.part_shots[part] += len(raw)
        self.raw_ones[part] = self.raw_ones.get(part, 0) + raw.sum(axis=0)

    def total(self, name: str) -> int:
        """The count of "shots", "impossible", "kept" or "filtered", of a verdict, or of "filtered " and a verdict."""
        return sum(sums[name] for sums in self.repeats.values())

    def by_repeat(self, name: str, *, among: str) -> list[tuple[int, int]]:
        """For each repeat, the count of `name` and the count of `among`, of which it is a share."""
        return [(sums[name], sums[among]) for sums in self.repeats.values()]

"""From raw shots to boards and failed checks. No measurement is ever replaced by the value that theory expects."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw import limits
from qhw.games import rules_named
from qhw.games.compiled import Judgement
from qhw.program.bits import Bits, matches, ones, parity
from qhw.program.corrections import correct
from qhw.program.ops import CLOSING
from qhw.program.parts import Part, Program

_MOST_PAIRS = 200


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
    return JudgedShots(shots, bits, possible, matches(bits, part.selected) & judgement.reached, judgement)


def possible_shots(part: Part, raw: Bits) -> Bits:
    """Which shots pass every check, for a caller that needs no boards."""
    bits = raw.copy(order="F")
    correct(bits, part.corrections)
    return part.support.possible(bits)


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
    def of(cls, program: Program, chunks: Iterable[Shots], *, history: str, lists_boards: bool = True) -> "Tally":
        tally = cls(program, boards=Counter() if lists_boards else None)
        for shots in chunks:
            tally.add(judge_shots(program, shots, history=history))
        return tally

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


def parity_checks(part: Part) -> list[int]:
    """The part's checks as masks over its bits, less those that cover no measured bit."""
    return [check for check in part.support.hull.checks if check & ~part.assumed]


def move_of(program: Program, part: Part, bit: int) -> int:
    """The move that measures `bit`. The closing readout counts as one more move."""
    move = part.measurements[bit].move
    return len(program.game.moves) + 1 if move == CLOSING else move


@dataclass
class Syndromes:
    """Counts of failed checks.

    `failures` is keyed by part and mask. It also counts the product of two checks that share a measurement, since
    that product leaves the shared measurement out and so helps to locate an error.
    """

    program: Program
    failures: Counter[tuple[int, int]] = field(default_factory=Counter)
    failed_at: Counter[int] = field(default_factory=Counter)  # shots that fail a check which that move completes
    first_failed_at: Counter[int] = field(default_factory=Counter)  # the same, for a shot's first failure only

    def add(self, chunk: JudgedShots) -> None:
        index = chunk.shots.part
        part = self.program.parts[index]
        offset = part.support.hull.offset
        failed = {c: parity(chunk.bits, c) ^ bool((c & offset).bit_count() % 2) for c in parity_checks(part)}
        by_move: dict[int, np.ndarray] = {}
        for check, shots in failed.items():
            self.failures[index, check] += int(np.count_nonzero(shots))
            move = max(move_of(self.program, part, bit) for bit in ones(check))
            by_move[move] = by_move.get(move, False) | shots
        for a, b in islice(((a, b) for a, b in combinations(failed, 2) if a & b), _MOST_PAIRS):
            self.failures[index, a ^ b] += int(np.count_nonzero(failed[a] ^ failed[b]))
        already = np.zeros(len(chunk.bits), dtype=np.bool_)
        for move, shots in sorted(by_move.items()):
            self.failed_at[move] += int(np.count_nonzero(shots))
            self.first_failed_at[move] += int(np.count_nonzero(shots & ~already))
            already |= shots


@dataclass
class Evidence:
    """All that a comparison needs of one game's shots."""

    tally: Tally
    syndromes: Syndromes

    @classmethod
    def of(cls, program: Program, chunks: Iterable[Shots], *, history: str) -> "Evidence":
        evidence = cls(Tally(program), Syndromes(program))
        for chunk in (judge_shots(program, shots, history=history) for shots in chunks):
            evidence.tally.add(chunk)
            evidence.syndromes.add(chunk)
        return evidence

"""How often each parity check fails, and where in the game."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np

from qhw.analysis.reconcile import JudgedShots, Shots, Tally, judge_shots
from qhw.program.bits import ones, parity
from qhw.program.ops import CLOSING
from qhw.program.parts import Part, Program

_MOST_PAIRS = 200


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

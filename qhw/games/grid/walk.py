"""Following every branch of a history at once, with equal states merged."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from random import Random
from typing import NamedTuple

from qhw.games.grid.board_key import PLAYING, UNKNOWN, BoardKey, Checkpoint
from qhw.program.affine import Affine
from qhw.program.bits import mask_of


class TooManyStates(Exception):
    """A history has more branches than the caller allowed."""


class Stop(NamedTuple):
    """The branches that end at one checkpoint. Each is its bits, its verdict, and its probability in `unit`s."""

    checkpoint: Checkpoint
    branches: list[tuple[int, int, int]]
    unit: Fraction


def walk(
    space: Affine, key: BoardKey, checkpoints: tuple[Checkpoint, ...], *, most: int, thin: Random | None = None
) -> Iterator[Stop]:
    """Follow every outcome in `space` through the checkpoints, and yield the branches that end at each.

    Two things keep the number of states small. A random bit is branched on only when a board first shows it, and a bit
    is forgotten once no later board shows it, so that equal states merge.

    Past `most` states this raises TooManyStates. Given `thin`, it goes on with a random sample instead, and the
    probabilities are then meaningless.
    """
    shown = [[bit for bit in checkpoint.bits if bit != UNKNOWN] for checkpoint in checkpoints]
    flips = space.flips(dict.fromkeys(bit for bits in shown for bit in bits))
    unit = Fraction(1, 2 ** len(flips))
    still_needed = [0]
    for bits in reversed(shown[1:]):
        still_needed.append(still_needed[-1] | mask_of(bits))
    states = {space.offset: unit.denominator}
    earlier: set[int] = set()
    for checkpoint, bits in zip(checkpoints, shown, strict=True):
        for flip in (flips.pop(bit) for bit in bits if bit in flips):
            if 2 * len(states) <= most:
                states = {word ^ side: chance // 2 for word, chance in states.items() for side in (0, flip)}
            elif thin:
                states = {word ^ (flip if thin.getrandbits(1) else 0): chance for word, chance in states.items()}
            else:
                raise TooManyStates
        masks = [mask_of(line) for line in key.line_bits(checkpoint, earlier=earlier)]
        needed = still_needed.pop()
        earlier = set(bits)
        full = UNKNOWN not in checkpoint.bits
        stopped = []
        going: Counter[int] = Counter()
        for word, chance in states.items():
            first = second = 0
            for mask in masks:
                seen = word & mask
                if seen == 0:
                    first += 1
                elif seen == mask:
                    second += 1
            verdict = key.verdict(first, second, full=full)
            if verdict != PLAYING or not still_needed:
                stopped.append((word, verdict, chance))
            else:
                going[word & needed] += chance
        yield Stop(checkpoint, stopped, unit)
        if not going:
            return
        states = going


def last_ending(space: Affine, key: BoardKey, checkpoints: tuple[Checkpoint, ...]) -> int | None:
    """Return the move by which the game is over in every branch, or None if one is still playing after the last.

    A sample of four branches nearly always finds one that is playing, so that is tried first. 1,024 branches are all
    that a 3 by 3 board has; on a larger board they are a sample too.
    """
    for most in (4, 1024):
        *_, stop = walk(space, key, checkpoints, most=most, thin=Random(0))
        if any(verdict == PLAYING for _, verdict, _ in stop.branches):
            return None
    return stop.checkpoint.move

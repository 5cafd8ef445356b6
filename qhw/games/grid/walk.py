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
    pass


class Stop(NamedTuple):
    """The branches that stop at one checkpoint: their readings, their verdicts and their chances in `unit`s."""

    checkpoint: Checkpoint
    branches: list[tuple[int, int, int]]
    unit: Fraction


def walk(
    space: Affine, layout: BoardKey, checkpoints: tuple[Checkpoint, ...], *, most: int, thin: Random | None = None
) -> Iterator[Stop]:
    """Toss each free reading's coin only when a board first shows it, and forget a bit once no later board does.

    Past `most` states this raises TooManyStates. With `thin` it goes on with a sample, whose chances mean nothing.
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
                states = {word ^ flip * thin.getrandbits(1): chance for word, chance in states.items()}
            else:
                raise TooManyStates
        masks = [mask_of(line) for line in layout.line_bits(checkpoint, earlier=earlier)]
        needed, earlier, full = still_needed.pop(), set(bits), UNKNOWN not in checkpoint.bits
        stopped = []
        going: Counter[int] = Counter()
        for word, chance in states.items():
            first = second = 0
            for mask in masks:
                if not (seen := word & mask):
                    first += 1
                elif seen == mask:
                    second += 1
            verdict = layout.verdict(first, second, full=full)
            if verdict != PLAYING or not still_needed:
                stopped.append((word, verdict, chance))
            else:
                going[word & needed] += chance
        yield Stop(checkpoint, stopped, unit)
        if not (states := going):
            return


def last_ending(space: Affine, layout: BoardKey, checkpoints: tuple[Checkpoint, ...]) -> int | None:
    """The move by which the game is over in every branch, or None if one is still playing after the last.

    A few branches nearly always show that one is. 1,024 are all that a 3 by 3 board has, and a sample of a larger one.
    """
    for most in (4, 1024):
        *_, stop = walk(space, layout, checkpoints, most=most, thin=Random(0))
        if any(verdict == PLAYING for _, verdict, _ in stop.branches):
            return None
    return stop.checkpoint.move

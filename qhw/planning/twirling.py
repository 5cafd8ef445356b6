"""Measurement twirling, which makes readout errors even between 0 and 1.

A pattern puts an X before some of a game's measurements, and those bits are flipped back. Patterns change from round to
round, and a circuit is sent in as many variants as it takes to play them all.
"""

from collections.abc import Iterable, Sequence
from math import pi

from qhw.devices.device import Device
from qhw.program.bits import mask_of
from qhw.program.ops import Op

MOST_PATTERNS = 64


def count_patterns(widths: Iterable[int]) -> int:
    """How many patterns flip every bit of the widest game in a way of its own: a power of two, and two at least."""
    return min(2 << (max(widths, default=1) - 1).bit_length(), MOST_PATTERNS)


def flipped_bits(pattern: int, patterns: int, width: int) -> int:
    """The mask of the bits that a pattern flips.

    The first half of the patterns are the rows of a Hadamard matrix, and the second half their complements. Over them
    all, any three bits that are flipped in ways of their own meet in all eight ways equally often.
    """
    half = patterns // 2
    if not half:
        return 0
    return mask_of(bit for bit in range(width) if (pattern & (half + bit % half)).bit_count() % 2)


def x_gate(qubit: int, device: Device) -> Op:
    return Op("x", (qubit,)) if "x" in device.operations else Op("u3", (qubit,), angles=(pi, 0.0, pi))


def twirl(ops: Sequence[Op], flips: int, device: Device) -> list[Op]:
    """Put an X before each measurement in the mask, and another after it if the qubit's state is needed again."""
    if not flips:
        return list(ops)
    twirled: list[Op] = []
    needed_again: set[int] = set()
    for op in reversed(ops):
        if op.when:  # the controller sees the bits as they were measured, before they are flipped back
            op = op._replace(when=tuple((bit, value ^ (flips >> bit & 1)) for bit, value in op.when))
        if op.bit is not None and flips >> op.bit & 1:
            flip = x_gate(op.qubits[0], device)._replace(move=op.move)
            twirled += [flip, op, flip] if op.qubits[0] in needed_again else [op, flip]
        else:
            twirled.append(op)
        if op.gate == "reset":
            needed_again.discard(op.qubits[0])
        else:
            needed_again.update(op.qubits)
    return twirled[::-1]

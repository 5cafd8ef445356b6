"""Measurement twirling, which makes readout errors even between 0 and 1.

A circuit is sent in several variants. Each puts an X before some of its measurements, and those bits are flipped back.
"""

from collections.abc import Iterable, Sequence
from math import pi

from qhw.devices.device import Device
from qhw.program.bits import mask_of
from qhw.program.ops import Op

_MOST_VARIANTS = 64


def count_variants(widths: Iterable[int], *, most: int) -> int:
    """How many variants give every bit of the widest game a pattern of its own: a power of two, and two at least."""
    variants, needed = 2, 2 * max(widths, default=1)
    while variants < needed and 2 * variants <= min(most, _MOST_VARIANTS):
        variants *= 2
    return variants


def flipped_bits(variant: int, variants: int, width: int) -> int:
    """The mask of the bits that a variant flips.

    The patterns are rows of a Hadamard matrix and their complements. Over all variants, any three bits with patterns
    of their own meet in all eight ways equally often.
    """
    half = variants // 2
    if not half:
        return 0
    return mask_of(bit for bit in range(width) if (variant & (half + bit % half)).bit_count() % 2)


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

"""From a plan's circuits to those that are sent, with their rounds and twirling; and from those shots back again.

A slot's shots are stored as if it had neither. Shot s was round `s % rounds` of its execution.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qhw.devices.timing import merge
from qhw.planning.plan import Chunk, Circuit, Job, Plan, Slot
from qhw.planning.rounds import repeat_rounds
from qhw.planning.twirling import flipped_bits, twirl
from qhw.program.bits import CHUNK_SHOTS, Bits, from_words
from qhw.program.ops import Op, bit_count


def circuits_to_send(plan: Plan, job: Job) -> list[list[Op]]:
    """Each of the job's circuits, in each of its variants."""
    assert plan.device
    sent = []
    for circuit in (plan.circuits[index] for index in job.circuits):
        for variant in range(plan.variants):
            slots = []
            for slot in circuit:
                twirled = twirl(slot.ops, _flips(plan, slot, variant), plan.device)
                slots.append(repeat_rounds(twirled, slot.between_rounds, slot.rounds))
            sent.append(merge(slots))
    return sent


def sent_widths(plan: Plan, job: Job) -> list[int]:
    """The number of bits in each circuit that is sent."""
    return [sum(map(_sent_width, plan.circuits[index])) for index in job.circuits for _ in range(plan.variants)]


def split_shots(plan: Plan, job: Job, results: Sequence[Iterator[Bits]]) -> Iterator[tuple[Chunk, Bits]]:
    """Deal the shots of the circuits that were sent out to their slots, in chunks."""
    for position, index in enumerate(job.circuits):
        variants = results[position * plan.variants : (position + 1) * plan.variants]
        yield from _split_circuit(plan, plan.circuits[index], job.repeat, variants)


def _split_circuit(
    plan: Plan, circuit: Circuit, repeat: int, variants: Sequence[Iterator[Bits]]
) -> Iterator[tuple[Chunk, Bits]]:
    for number, by_variant in enumerate(zip(*variants, strict=True)):
        start = 0
        for slot in circuit:
            width = bit_count(slot.ops)
            flips = from_words((_flips(plan, slot, variant) for variant in range(plan.variants)), width=width)
            columns = slice(start, start + slot.rounds * width)
            # Variants take turns, so that however many of the shots are counted, they are twirled evenly.
            shots = np.stack([bits[:, columns].reshape(-1, slot.rounds, width) for bits in by_variant], axis=1)
            shots = (shots ^ flips[:, None, :]).reshape(-1, width)
            first_chunk = number * plan.variants * slot.rounds
            for chunk, row in enumerate(range(0, len(shots), CHUNK_SHOTS), first_chunk):
                yield Chunk(slot.game, slot.part, repeat, chunk), shots[row : row + CHUNK_SHOTS]
            start += _sent_width(slot)


def _flips(plan: Plan, slot: Slot, variant: int) -> int:
    # The seed picks the first variant, for a live game uses only the first possible shot.
    return flipped_bits(variant ^ plan.seed % plan.variants, plan.variants, bit_count(slot.ops))


def _sent_width(slot: Slot) -> int:
    unused = sum(op.gate != "reset" for op in slot.between_rounds)
    return slot.rounds * bit_count(slot.ops) + (slot.rounds - 1) * unused

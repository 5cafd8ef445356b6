"""From a plan's circuits to those that are sent, with their rounds and twirling; and from those shots back again.

A slot's shots are stored as if it had neither. Shot s was round `s % rounds` of its execution.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qhw.devices.timing import merge
from qhw.planning.plan import Chunk, Circuit, Job, Plan, Slot
from qhw.planning.rounds import join_rounds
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
                rounds = [twirl(slot.ops, flips, plan.device) for flips in _flips(plan, slot, variant)]
                slots.append(join_rounds(rounds, slot.between_rounds))
            sent.append(merge(slots))
    return sent


def sent_widths(plan: Plan, job: Job) -> list[int]:
    """The number of bits in each circuit that is sent."""
    widths = (sum(slot.sent_width for slot in plan.circuits[index]) for index in job.circuits)
    return [width for width in widths for _ in range(plan.variants)]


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
            flips = np.stack([from_words(_flips(plan, slot, variant), width=width) for variant in range(plan.variants)])
            columns = slice(start, start + slot.rounds * width)
            # Variants take turns, so that however many of the shots are counted, they are twirled evenly.
            shots = np.stack([bits[:, columns].reshape(-1, slot.rounds, width) for bits in by_variant], axis=1)
            shots = (shots ^ flips).reshape(-1, width)
            first_chunk = number * plan.variants * slot.rounds
            for chunk, row in enumerate(range(0, len(shots), CHUNK_SHOTS), first_chunk):
                yield Chunk(slot.game, slot.part, repeat, chunk), shots[row : row + CHUNK_SHOTS]
            start += slot.sent_width


def _flips(plan: Plan, slot: Slot, variant: int) -> list[int]:
    """The bits that each round flips. A round that has a pattern in one variant has its complement in another."""
    patterns, first = plan.variants * slot.twirled_rounds, variant * slot.twirled_rounds
    # The seed picks the first pattern, for a live game uses only the first possible shot.
    numbers = ((first + turn) ^ plan.seed % patterns for turn in range(slot.twirled_rounds))
    flips = [flipped_bits(number, patterns, bit_count(slot.ops)) for number in numbers]
    return flips * (slot.rounds // slot.twirled_rounds)

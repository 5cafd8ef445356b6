"""Undoing readout errors on raw bits, by inverting each bit's 2 by 2 confusion matrix.

The result is a list of shots with signed weights, which can be judged like any others. With few bits every string is
listed. With many, each shot's flips are drawn at random, so that memory does not grow as 2 to the number of bits.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qhw.program.bits import CHUNK_SHOTS, Bits

Floats = NDArray[np.float64]
Errors = Mapping[int, tuple[float, float]]
"""For each bit to mend: the chance that a 0 is measured as 1, and that a 1 is measured as 0."""

MOST_LISTED_BITS = 14
_MOST_DRAWS_A_SHOT = 16


class Weighted(NamedTuple):
    """Strings of raw bits that together stand for some shots without their readout errors."""

    bits: Bits
    weights: Floats
    # Given figures for each string, the sum over the real shots of the outer product of each one's mitigated figures.
    second_moments: Callable[[Floats], Floats]


def invert(chunks: Iterable[Bits], errors: Errors, *, used: list[int], rng: np.random.Generator) -> Iterator[Weighted]:
    """`used` are the bits that matter to the judge, those of `errors` among them. The others may come back as 0."""
    if len(used) <= MOST_LISTED_BITS:
        yield from _invert_exactly(chunks, errors, used)
    else:
        for raw in chunks:
            yield _invert_by_sampling(raw, errors, rng)


def _inverse(errors: tuple[float, float]) -> Floats:
    """Entry [true, measured] is the weight that a measured value gives to a true one."""
    of_zero, of_one = errors
    return np.linalg.inv(np.array([[1 - of_zero, of_one], [of_zero, 1 - of_one]], dtype=np.float64)).astype(np.float64)


def _invert_exactly(chunks: Iterable[Bits], errors: Errors, used: list[int]) -> Iterator[Weighted]:
    counts, width = np.zeros(2 ** len(used)), 0
    for raw in chunks:
        counts += np.bincount(raw[:, used] @ (1 << np.arange(len(used))), minlength=len(counts))
        width = raw.shape[1]
    inverses = {used.index(bit): _inverse(pair) for bit, pair in errors.items()}

    def second_moments(figures: Floats) -> Floats:
        for_each_shot = _apply_to_bits({place: inverse.T for place, inverse in inverses.items()}, figures)
        return np.asarray(np.einsum("s,si,sj->ij", counts, for_each_shot, for_each_shot))

    strings = np.zeros((len(counts), width), dtype=np.bool_, order="F")
    strings[:, used] = np.arange(len(counts))[:, None] >> np.arange(len(used)) & 1
    yield Weighted(strings, _apply_to_bits(inverses, counts[:, None])[:, 0], second_moments)


def _apply_to_bits(matrices: Mapping[int, Floats], table: Floats) -> Floats:
    """Apply each 2 by 2 matrix to one bit of the table's row numbers."""
    rows, columns = table.shape
    for place, matrix in matrices.items():
        table = np.einsum("ab,hbl->hal", matrix, table.reshape(-1, 2, columns << place)).reshape(rows, columns)
    return table


def _invert_by_sampling(raw: Bits, errors: Errors, rng: np.random.Generator) -> Weighted:
    """A flip has a negative weight. Draw it by its size, and keep the sign and the scale in the string's weight."""
    draws = min(max(2 * CHUNK_SHOTS // len(raw), 1), _MOST_DRAWS_A_SHOT)
    bits = np.asfortranarray(np.repeat(raw, draws, axis=0))
    weights = np.full(len(bits), 1 / draws)
    for bit, pair in errors.items():
        inverse = np.abs(_inverse(pair))
        scale = inverse.sum(axis=0)
        flip_chance = np.array([inverse[1, 0], inverse[0, 1]]) / scale
        measured = bits[:, bit].astype(np.intp)
        flipped = rng.random(len(bits)) < flip_chance[measured]
        weights *= np.where(flipped, -scale[measured], scale[measured])
        bits[:, bit] ^= flipped

    def second_moments(figures: Floats) -> Floats:
        for_each_shot = (weights[:, None] * figures).reshape(len(raw), draws, -1).sum(axis=1)
        return np.asarray(np.einsum("si,sj->ij", for_each_shot, for_each_shot))

    return Weighted(bits, weights, second_moments)

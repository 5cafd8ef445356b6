"""Shots as arrays: one row a shot, with bit i in column i. A single string of bits is an int, with bit i at 2**i."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from qhw.program.ops import Fixed

Bits = NDArray[np.bool_]
Rows = TypeVar("Rows", NDArray[Any], list[int])

CHUNK_SHOTS = 2**16
"""Shots are simulated, stored and judged this many at a time, so that memory stays flat."""


def ones(mask: int) -> Iterator[int]:
    """The positions of a mask's set bits, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def lowest_bit(mask: int) -> int:
    """The mask with only its lowest set bit left."""
    return mask & -mask


def word_parity(word: int, mask: int) -> int:
    """1 if the word has an odd number of the mask's bits set, and otherwise 0."""
    return (word & mask).bit_count() % 2


def mask_of(positions: Iterable[int]) -> int:
    """The mask that has the bits at these positions set."""
    return sum(1 << position for position in set(positions))


def parity(bits: Bits, mask: int) -> Bits:
    """For each shot, whether an odd number of the mask's bits are set."""
    odd = np.zeros(len(bits), dtype=np.bool_)
    for column in ones(mask):
        odd ^= bits[:, column]
    return odd


def matches(bits: Bits, fixed: Fixed) -> Bits:
    """For each shot, whether its bits have all the fixed values."""
    agreed = np.ones(len(bits), dtype=np.bool_)
    for column, value in fixed:
        agreed &= bits[:, column] == bool(value)
    return agreed


def pack(bits: Bits) -> bytes:
    """Each shot in whole bytes, with bit 0 lowest in the first."""
    by_byte = np.zeros(((bits.shape[1] + 7) // 8, len(bits)), dtype=np.uint8)
    for place in range(8):  # several times as fast as `packbits`, when it is the columns that are contiguous
        columns = bits.T[place::8]
        by_byte[: len(columns)] |= columns * np.uint8(1 << place)
    return by_byte.T.tobytes()


def unpack(packed: bytes, *, shots: int, width: int) -> Bits:
    """The reverse of `pack`. Columns are contiguous, because all the work on shots goes by column."""
    rows = np.frombuffer(packed, dtype=np.uint8).reshape(shots, (width + 7) // 8)
    return np.asfortranarray(np.unpackbits(rows, axis=1, count=width, bitorder="little").view(np.bool_))


def from_words(words: Iterable[int], *, width: int) -> Bits:
    """Ints as an array, with a row for each."""
    rows = [word.to_bytes((width + 7) // 8, "little") for word in words]
    return unpack(b"".join(rows), shots=len(rows), width=width)


def to_words(bits: Bits) -> list[int]:
    """Each shot as an int."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(bits, axis=1, bitorder="little")]


def chunk_sizes(shots: int) -> list[int]:
    """The shots, split into full chunks and a remainder."""
    return [min(CHUNK_SHOTS, shots - start) for start in range(0, shots, CHUNK_SHOTS)]


def in_chunks(shots: Rows) -> Iterator[Rows]:
    """The same split, of the shots themselves."""
    return (shots[start : start + CHUNK_SHOTS] for start in range(0, len(shots), CHUNK_SHOTS))


def row_keys(bits: Bits) -> NDArray[np.generic]:
    """One value for each shot, however wide. They sort as the rows do, read from column 0."""
    packed = np.packbits(bits, axis=1)
    if packed.shape[1] > 8:
        return np.ascontiguousarray(packed).view(np.dtype((np.void, packed.shape[1]))).ravel()
    padded = np.zeros((len(bits), 8), dtype=np.uint8)  # integers sort several times as fast as bytes
    padded[:, : packed.shape[1]] = packed
    return padded.view(">u8").ravel().astype(np.uint64)


def distinct_words(bits: Bits) -> tuple[list[int], NDArray[np.intp], list[int]]:
    """Return the distinct shots, the index of each shot among them, and how often each occurred."""
    _, first, index, repeats = np.unique(row_keys(bits), return_index=True, return_inverse=True, return_counts=True)
    return to_words(bits[first]), index, repeats.tolist()

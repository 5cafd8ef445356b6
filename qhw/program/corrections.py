"""Pauli corrections as XORs in software, for circuits that should hold no `if`."""

from collections import defaultdict
from collections.abc import Sequence

from qhw.program.bits import Bits, parity
from qhw.program.ops import Op

Corrections = tuple[tuple[int, int], ...]
"""In order of time: a bit, and the mask of corrected bits whose parity is XORed into it."""


def deferred(ops: Sequence[Op]) -> tuple[tuple[Op, ...], Corrections]:
    """Take the conditional X and Z gates out of a circuit, and follow each to the readings that it would flip."""
    owed_x: dict[int, int] = defaultdict(int)
    owed_z: dict[int, int] = defaultdict(int)
    corrections = []
    for op in ops:
        a, b = op.qubits[0], op.qubits[-1]
        if op.when:
            ((bit, _),) = op.when
            {"x": owed_x, "z": owed_z}[op.gate][a] ^= 1 << bit
        elif op.bit is not None and owed_x[a]:
            corrections.append((op.bit, owed_x[a]))
        elif op.gate == "h":
            owed_x[a], owed_z[a] = owed_z[a], owed_x[a]
        elif op.gate == "cx":
            owed_x[b] ^= owed_x[a]
            owed_z[a] ^= owed_z[b]
        elif op.gate == "swap":
            owed_x[a], owed_x[b], owed_z[a], owed_z[b] = owed_x[b], owed_x[a], owed_z[b], owed_z[a]
        elif op.gate == "reset":
            owed_x[a] = owed_z[a] = 0
    return tuple(op for op in ops if not op.when), tuple(corrections)


def correct(bits: Bits, corrections: Corrections) -> None:
    for bit, sources in corrections:
        bits[:, bit] ^= parity(bits, sources)


def corrected_word(word: int, corrections: Corrections) -> int:
    for bit, sources in corrections:
        word ^= (word & sources).bit_count() % 2 << bit
    return word

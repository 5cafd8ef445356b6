"""Pauli frame tracking: conditional X and Z gates become XORs of measured bits, so the circuit needs no `if`."""

from collections import defaultdict
from collections.abc import Sequence

from qhw.program.bits import Bits, parity, word_parity
from qhw.program.ops import Op

Corrections = tuple[tuple[int, int], ...]
"""In order of time: a bit, and the mask of corrected bits whose parity is XORed into it."""


def track_pauli_frame(ops: Sequence[Op]) -> tuple[tuple[Op, ...], Corrections]:
    """Take the conditional X and Z gates out of a circuit, and follow each to the measurements that it would flip.

    Raises ValueError for any other conditional gate, and where a correction meets a gate that it cannot be moved past.
    """
    # The Pauli frame: for each qubit, the mask of bits whose parity says whether it is owed an X, or a Z.
    owed_x: dict[int, int] = defaultdict(int)
    owed_z: dict[int, int] = defaultdict(int)
    corrections = []
    for op in ops:
        a, b = op.qubits[0], op.qubits[-1]
        match op.gate, op.when:
            case "x", ((bit, 1),):
                owed_x[a] ^= 1 << bit
            case "z", ((bit, 1),):
                owed_z[a] ^= 1 << bit
            case _, (_, *_):
                raise ValueError(f"only an x or a z on one bit being 1 can be done in software, not {op}")
            case "measure" | "measure_2", _:
                assert op.bit is not None
                if owed_x[a]:
                    corrections.append((op.bit, owed_x[a]))
            case "h", _:
                owed_x[a], owed_z[a] = owed_z[a], owed_x[a]
            case "cx", _:
                owed_x[b] ^= owed_x[a]
                owed_z[a] ^= owed_z[b]
            case "swap", _:
                owed_x[a], owed_x[b], owed_z[a], owed_z[b] = owed_x[b], owed_x[a], owed_z[b], owed_z[a]
            case "reset", _:
                owed_x[a] = owed_z[a] = 0
            case "x" | "y" | "z", _:
                pass  # Paulis commute, up to a phase
            case _ if any(owed_x[qubit] or owed_z[qubit] for qubit in op.qubits):
                raise ValueError(f"a software correction cannot be moved past {op.gate} on qubits {op.qubits}")
    return tuple(op for op in ops if not op.when), tuple(corrections)


def correct(bits: Bits, corrections: Corrections) -> None:
    """Apply the corrections to an array of shots, in place."""
    for bit, sources in corrections:
        bits[:, bit] ^= parity(bits, sources)


def correct_word(word: int, corrections: Corrections) -> int:
    """Apply the corrections to one shot."""
    for bit, sources in corrections:
        word ^= word_parity(word, sources) << bit
    return word

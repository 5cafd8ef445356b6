"""Pauli frame tracking: conditional Pauli gates become XORs of measured bits, so the circuit needs no `if`."""

from collections import defaultdict
from collections.abc import Sequence

from qhw.program.bits import Bits, parity, word_parity
from qhw.program.clifford import is_feedback, pauli_images, pauli_of
from qhw.program.gates import BadOp, is_clifford
from qhw.program.ops import Op

Corrections = tuple[tuple[int, int], ...]
"""In order of time: a bit, and the mask of corrected bits whose parity is XORed into it."""


def track_pauli_frame(ops: Sequence[Op]) -> tuple[tuple[Op, ...], Corrections]:
    """Take the conditional Pauli gates out of a circuit, and follow each to the measurements that it would flip.

    Raises BadOp for any other conditional gate, and where a correction meets a gate that is not Clifford.
    """
    # The Pauli frame: for each qubit, the mask of bits whose parity says whether it is owed an X, or a Z.
    owed_x: dict[int, int] = defaultdict(int)
    owed_z: dict[int, int] = defaultdict(int)
    corrections = []
    for op in ops:
        qubit = op.qubits[0]
        if op.when:
            if not is_feedback(op):
                raise BadOp(op, "cannot be done in software, as only a Pauli gate on one bit being 1 can")
            owed_x[qubit] ^= (pauli_of(op) != "Z") << op.when[0][0]
            owed_z[qubit] ^= (pauli_of(op) != "X") << op.when[0][0]
        elif not owed_x:  # no correction has been met yet
            continue
        elif op.bit is not None:
            if owed_x[qubit]:
                corrections.append((op.bit, owed_x[qubit]))
        elif op.gate == "reset":
            owed_x[qubit] = owed_z[qubit] = 0
        else:
            places = [(owed, qubit) for qubit in op.qubits for owed in (owed_x, owed_z)]
            before = [owed[qubit] for owed, qubit in places]
            if any(before):
                if not is_clifford([op]):
                    raise BadOp(op, "is not Clifford, so a software correction cannot be moved past it")
                for pauli, factors in pauli_images(op.gate, op.angles, len(op.qubits)):
                    for owed, qubit in (places[each] for each in (pauli, *factors)):  # its image takes its place
                        owed[qubit] ^= before[pauli]
    return tuple(op for op in ops if not op.when), tuple(corrections)


def in_software(ops: Sequence[Op]) -> tuple[tuple[Op, ...], Corrections]:
    """Track the Pauli frame if that can be done, and otherwise leave every condition to the device."""
    try:
        return track_pauli_frame(ops)
    except BadOp:
        return tuple(ops), ()


def correct(bits: Bits, corrections: Corrections) -> None:
    """Apply the corrections to an array of shots, in place."""
    for bit, sources in corrections:
        bits[:, bit] ^= parity(bits, sources)


def correct_word(word: int, corrections: Corrections) -> int:
    """Apply the corrections to one shot."""
    for bit, sources in corrections:
        word ^= word_parity(word, sources) << bit
    return word

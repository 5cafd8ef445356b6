"""Which end of an outcome is bit 0. Qiskit prints it on the right; Braket, PennyLane and Cirq on the left."""

import re

from qhw._util.advice import option
from qhw._util.text import keyword, quoted
from qhw.errors import InputError
from qhw.files.results.model import BitOrder, Malformed, Request, SavedShots
from qhw.program.bits import Bits

_SPELLINGS: dict[BitOrder, str] = {
    "right": r"(Q0|lsb)?(right(most)?)|rightQ0|(Q0|lsb)last|msb(first|left)|righttoleft|rtl|little(endian)?|le"
    r"|qiskit|ibm",
    "left": r"(Q0|lsb)?(left(most)?)|leftQ0|(Q0|lsb)first|msb(last|right)|lefttoright|ltr|big(endian)?|be"
    r"|(aws|amazon)?braket|pennylane|cirq|stim|reversed?",
}


def parse_bit_order(value: object) -> BitOrder | None:
    """Understand the user's word for a bit order, such as "little-endian" or "braket". Raises InputError."""
    if value is None:
        return None
    spelling = re.sub(r"^(q|qubit|bit)(0|zero)(on)?(the)?|(q|qubit|bit)(0|zero)$", "Q0", keyword(str(value), ""))
    for order, pattern in _SPELLINGS.items():
        if re.fullmatch(pattern, spelling):
            return order
    raise InputError(
        f"{option('bit_order')}: {quoted(value)} does not say where bit 0 is; "
        'expected "right" (as Qiskit prints it) or "left" (as Braket, PennyLane and Cirq do)'
    )


def order_note(order: BitOrder, request: Request) -> str:
    """Tell the user which order was used for a file that does not state one."""
    if request.bit_order:
        return f"Bit order: bit 0 is on the {order} of each outcome, as {option('bit_order')} says."
    if order == "right":
        return (
            "Bit order: bit 0 was taken to be on the right, as Qiskit prints it. "
            f"For Braket, PennyLane or Cirq, add {option('bit_order', 'left')}."
        )
    other = option("bit_order", "right")
    return f"Bit order: bit 0 was taken to be on the left, first in each row. If it is last, add {other}."


def in_stated_order(bits: Bits, request: Request, *, order: BitOrder, stated_by: str) -> SavedShots:
    """Shots from a file that numbers its own bits, where the user's order may agree but not overrule."""
    if request.bit_order not in (None, order):
        raise Malformed(f"{stated_by} puts bit 0 on the {order}; leave out {option('bit_order')}")
    return SavedShots(bits, (f"Bit order: {stated_by} puts bit 0 on the {order}.",))

"""Checking a recorded closing board against what the circuit can measure."""

from collections.abc import Mapping, Sequence

from qhw.games.grid.board_key import UNKNOWN
from qhw.games.grid.notation import Notation
from qhw.games.rules import Illegal
from qhw.program.affine import Affine
from qhw.program.ops import Fixed


def record_final(
    recorded: Fixed, final: Mapping[int, int], *, board: Sequence[int], closing: int, space: Affine, notation: Notation
) -> Fixed:
    """Add a `final` board to the recorded outcomes. Raises Illegal if that board is impossible.

    `board` gives each square's bit, and bits from `closing` on belong to the closing readout. A square that was
    measured earlier is added only if the record does not fix it yet: steering it otherwise would hide its noise.
    """
    for square, value in sorted(final.items(), key=lambda item: board[item[0]]):
        bit, name = board[square], f"final: square {notation.label(square)}"
        if bit == UNKNOWN:
            raise Illegal(f"{name} is never read, for the game ends with no closing readout", key="final")
        so_far = space.given(recorded)
        certain = so_far.parity(1 << bit) if so_far else None
        if certain not in (None, value):
            raise Illegal(f"{name} cannot be {notation.sides[value]}, given the rest of the record", key="final")
        if certain is None or bit >= closing:
            recorded = (*recorded, (bit, value))
    return recorded

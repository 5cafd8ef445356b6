"""Which qubits hold what is uncertain: an open draw, a square, or a result that the kings do not tell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qhw.games.chess.board import EMPTY


class Field(NamedTuple):
    """The bits that encode one uncertain thing.

    If it may be empty, the first bit says whether it is occupied. If it has several values, the next bits give the
    value's index in binary. Stored runs hold a field as a list in this order: do not reorder it.
    """

    name: str
    first_bit: int
    may_be_empty: bool
    values: Sequence[str]

    @classmethod
    def holding(cls, name: str, first_bit: int, values: Iterable[str]) -> "Field":
        distinct = set(values)
        return cls(name, first_bit, EMPTY in distinct, sorted(distinct - {EMPTY}))

    @property
    def width(self) -> int:
        index_bits = (len(self.values) - 1).bit_length()
        return index_bits + 1 if self.may_be_empty else index_bits

    def labels(self) -> list[str]:
        return [self.name, *(f"{self.name} (which)" for _ in range(self.width - 1))]

    def write(self, value: str) -> int:
        """Encode a value, at the field's place in a shot."""
        if value == EMPTY:
            return 0
        code = self.values.index(value)
        if self.may_be_empty:
            code = code << 1 | 1
        return code << self.first_bit

    def read(self, word: int) -> str:
        """Decode the field's value from a shot."""
        code = (word >> self.first_bit) % (1 << self.width)
        if self.may_be_empty:
            if not code & 1:
                return EMPTY
            code >>= 1
        return self.values[min(code, len(self.values) - 1)]  # noise can give an index that is too high

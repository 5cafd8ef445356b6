"""Which qubits hold what is uncertain: an open draw, a square, or a result that the kings do not tell."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from qhw.games.chess.board import EMPTY


class Field(NamedTuple):
    """A bit for occupancy, if the field can be empty, and then the value's number in binary, if there are several."""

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
        return self.may_be_empty + (len(self.values) - 1).bit_length()

    def labels(self) -> list[str]:
        return [self.name, *(f"{self.name} (which)" for _ in range(self.width - 1))]

    def write(self, value: str) -> int:
        if value == EMPTY:
            return 0
        return (self.values.index(value) << self.may_be_empty | self.may_be_empty) << self.first_bit

    def read(self, word: int) -> str:
        code = (word >> self.first_bit) % (1 << self.width)
        if self.may_be_empty and not code & 1:
            return EMPTY
        return self.values[min(code >> self.may_be_empty, len(self.values) - 1)]  # noise can give a number too high

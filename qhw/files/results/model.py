"""What the readers of every form share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import one_of, quoted
from qhw.files.decoding import Malformed
from qhw.program.bits import Bits

T = TypeVar("T")

BitOrder = Literal["left", "right"]
"""The end of a written outcome at which bit 0 stands."""

PROBABILITIES = "these are probabilities, not shots; save the counts, each a whole number of shots"
EXPECTATIONS = "these are an Estimator's expectation values, not shots; run the circuit with a Sampler"


@dataclass(frozen=True)
class Request:
    """What the user asked for. `width` is the number of bits that the game, or the squares listed, need."""

    width: int
    circuit: int | None = None
    register: str | None = None
    bit_order: BitOrder | None = None


class SavedShots(NamedTuple):
    """The shots, and a note of each choice that was made in reading them."""

    bits: Bits
    notes: tuple[str, ...] = ()


Reader = Callable[[Request], SavedShots]


@dataclass(frozen=True, eq=False)
class SavedCircuit:
    """One circuit's shots, not yet unpacked."""

    place: str  # where the file keeps them, such as runs[2].counts
    read: Reader
    key: str | None = None  # the last key of `place`
    plain: bool = False  # outcomes alone, with no names of registers
    preferred: bool = False  # read without asking, though the file holds others
    name: str | None = None  # from a key such as "name" beside its shots


def unreadable(reason: str, place: str = "") -> SavedCircuit:
    """Make a stand-in for a damaged circuit, which raises Malformed only if the user chooses it."""

    def refuse(_: Request) -> SavedShots:
        raise Malformed(reason)

    return SavedCircuit(place, refuse)


def choose_register(registers: Mapping[str, T], request: Request) -> T:
    """Return the requested register, or the only one. Raises Malformed if the choice is unclear."""
    if not registers:
        raise Malformed("it holds no shots")
    if not request.register and len(registers) == 1:
        return next(iter(registers.values()))
    if not request.register or request.register not in registers:
        names = one_of(map(quoted, list(registers)[:20]), "and")
        raise Malformed(f"its registers are {names}; choose one with {option('register')}")
    return registers[request.register]


def validate_size(shots: object, width: object) -> None:
    """Raise Malformed if a result is empty or too large. Call this before allocating what a file claims to hold."""
    if type(shots) is not int or type(width) is not int:
        raise Malformed("its numbers of shots and of bits must be whole numbers, without quotes or a decimal point")
    if shots < 1 or width < 1:
        raise Malformed("it holds no shots")
    if width > limits.READINGS or shots * max(width, 8) > limits.RESULT_BITS:
        raise Malformed(f"it passes the limit of {limits.READINGS:,} bits a shot, or of {limits.RESULT_BITS:,} in all")

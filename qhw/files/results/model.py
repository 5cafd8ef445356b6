"""What the readers of every form share: the user's request, the shots found, and which end of an outcome is bit 0."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, keyword, one_of, quoted
from qhw.errors import InputError
from qhw.files.decoding import Malformed
from qhw.program.bits import Bits

T = TypeVar("T")

BitOrder = Literal["left", "right"]
"""The end of a written outcome at which bit 0 stands. Qiskit prints it on the right, and most others on the left."""

PROBABILITIES = "these are probabilities, not shots; save the counts, each a whole number of shots"
EXPECTATIONS = "these are an Estimator's expectation values, not shots; run the circuit with a Sampler"
_SPELLINGS: dict[BitOrder, str] = {
    "right": r"(Q0|lsb)?(right(most)?)|rightQ0|(Q0|lsb)last|msb(first|left)|righttoleft|rtl|little(endian)?|le"
    r"|qiskit|ibm",
    "left": r"(Q0|lsb)?(left(most)?)|leftQ0|(Q0|lsb)first|msb(last|right)|lefttoright|ltr|big(endian)?|be"
    r"|(aws|amazon)?braket|pennylane|cirq|stim|reversed?",
}
_IQM_KEY = re.compile(r"(.+)_\d+_\d+_(\d{1,4})")  # the register, its size, its number, and the bit


@dataclass(frozen=True)
class Request:
    """What the user asked for. `width` is the number of bits that the game, or the squares listed, need."""

    width: int
    circuit: int | None = None
    register: str | None = None
    bit_order: BitOrder | None = None
    order_from_file: bool = False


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
    keys: tuple[str, ...] = ()  # those that lead to `place`, after the name of a zip's member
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


def validate_cells(cells: int) -> None:
    if cells > limits.TABLE_CELLS:
        raise Malformed(f"it passes the limit of {limits.TABLE_CELLS:,} cells; save the counts instead")


def bit_order_named(value: object) -> BitOrder | None:
    """The order that a word such as "little-endian" or "braket" stands for, if any."""
    spelling = re.sub(r"^(q|qubit|bit)(0|zero)(on)?(the)?|(q|qubit|bit)(0|zero)$", "Q0", keyword(str(value), ""))
    return next((order for order, pattern in _SPELLINGS.items() if re.fullmatch(pattern, spelling)), None)


def parse_bit_order(value: object) -> BitOrder | None:
    """The order that the user has asked for. Raises InputError."""
    if value is not None and not bit_order_named(value):
        raise InputError(
            f"{option('bit_order')}: {quoted(value)} does not say where bit 0 is; "
            'expected "right" (as Qiskit prints it) or "left" (as Braket, PennyLane and Cirq do)'
        )
    return bit_order_named(value)


def order_note(order: BitOrder, request: Request) -> str:
    """Tell the user which order was used for a file that does not state one."""
    if request.bit_order:
        source = "the file" if request.order_from_file else option("bit_order")
        return f"Bit order: bit 0 is on the {order} of each outcome, as {source} says."
    if order == "right":
        return (
            "Bit order: bit 0 was taken to be on the right, as Qiskit prints it. "
            f"For Braket, PennyLane or Cirq, add {option('bit_order', 'left')}."
        )
    other = option("bit_order", "right")
    return f"Bit order: bit 0 was taken to be on the left, first in each row. If it is last, add {other}."


def in_qiskit_order(bits: Bits, request: Request, *, stated_by: str = "Qiskit's format") -> SavedShots:
    """Shots from a form that numbers its bits from the right, where the user's order may agree but not overrule."""
    if request.bit_order == "left" and not request.order_from_file:
        raise Malformed(f"{stated_by} puts bit 0 on the right; leave out {option('bit_order')}")
    return SavedShots(bits, (f"Bit order: {stated_by} puts bit 0 on the right.",))


def bit_numbers(names: Sequence[str]) -> list[tuple[str, int]]:
    """Each name's register and bit, if the names number bits as q0, c[1] or IQM's c_3_0_2 do."""
    keys = [(match[1], int(match[2])) for match in map(_IQM_KEY.fullmatch, names) if match]
    if len(keys) == len(names):
        return keys
    numbers = [int(match[1]) for name in names if (match := re.fullmatch(r"\D*(\d{1,4})\]?", name))]
    return [("", number) for number in numbers] if len(names) > 1 and sorted(numbers) == list(range(len(names))) else []


def in_numbered_order(bits: Bits, numbers: Sequence[tuple[str, int]], request: Request, *, by: str) -> SavedShots:
    """Shots whose columns, from the left, are the bits that `numbers` names. The lowest becomes bit 0."""
    if not len(set(numbers)) == len(numbers) == bits.shape[1]:
        raise Malformed(f"it disagrees with itself: {by} do not name its {counted(bits.shape[1], 'bit')}")
    registers = {name: name for name, _ in numbers}
    register = "" if "" in registers else choose_register(registers, request)
    own = sorted((number, column) for column, (name, number) in enumerate(numbers) if name == register)
    order: BitOrder = "right" if own[0][1] == max(column for _, column in own) > 0 else "left"
    if request.bit_order not in (None, order):
        raise Malformed(f"{by} number its bits; leave out {option('bit_order')}")
    in_order = [number for number, _ in own]
    note = f"Bit order: {by} put bit 0 on the {order}."
    if in_order != list(range(len(own))) or own[0][1] not in (0, len(numbers) - 1):
        note = f"Bit order: {by} number the bits, and from bit 0 they are {quoted(in_order)}."
    return SavedShots(bits[:, [column for _, column in own]], (note,))

"""The shots of one circuit, from outcomes written as "011", "01 1", "0x3" or (1, 1, 0), and which end is bit 0."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, keyword, one_of, quoted
from qhw.errors import InputError
from qhw.files.decoding import Malformed
from qhw.program.bits import Bits, from_words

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
_HEX = re.compile(r"0x[0-9a-f]+")
_BINARY = re.compile(r"(?:0b|\|)?([01][01 _]*)[>\u27e9]?")
_KEEP_AS_TEXT = "save the outcomes again as strings of bits, in a column that is formatted as text"


@dataclass(frozen=True)
class Selection:
    """What the user asked for. `width` is the number of bits that the game, or the squares listed, need."""

    width: int
    circuit: int | None = None
    register: str | None = None
    bit_order: BitOrder | None = None
    order_from_file: bool = False
    measurement_keys: Sequence[str] = ()  # IQM's names for an outcome's bits, from the left
    registers: Sequence[tuple[str, int]] = ()  # the names and sizes of those of a user's own circuit, from bit 0


class UnclearRegister(Malformed):
    """A result has several registers, and none of them was chosen."""

    def __init__(self, names: Sequence[str]) -> None:
        listed = one_of(map(quoted, names[:20]), "and")
        super().__init__(f"its registers are {listed}; choose one with {option('register')}")
        self.names = names


class SavedShots(NamedTuple):
    """The shots, and a note of each choice that was made in reading them."""

    bits: Bits
    notes: tuple[str, ...] = ()


Reader = Callable[[Selection], SavedShots]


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

    def refuse(_: Selection) -> SavedShots:
        raise Malformed(reason)

    return SavedCircuit(place, refuse)


def choose_register(registers: Mapping[str, T], selection: Selection) -> T:
    """Return the requested register, or the only one. Raises Malformed if the choice is unclear."""
    if not registers:
        raise Malformed("it holds no shots")
    if not selection.register and len(registers) == 1:
        return next(iter(registers.values()))
    if not selection.register or selection.register not in registers:
        raise UnclearRegister(list(registers))
    return registers[selection.register]


def read_registers(read: Reader, selection: Selection) -> SavedShots:
    """Unpack the register that is asked for, or else all those of the user's own circuit, side by side."""
    try:
        return read(selection)
    except UnclearRegister as unclear:
        if selection.register or len(selection.registers) < 2:
            raise
        # Qiskit's importer and exporter change a name that is no identifier in OpenQASM.
        spelt = {keyword(name.removeprefix("esc_"), ""): name for name in unclear.names}
        names = [name if name in unclear.names else spelt.get(keyword(name, "")) for name, _ in selection.registers]
    pieces = []
    for name, (own, size) in zip(names, selection.registers, strict=True):
        if name is None:
            raise Malformed(f"it has no register {quoted(own)}, which the circuit has")
        pieces.append(read(replace(selection, register=name, width=size)))
        if pieces[-1].bits.shape != (len(pieces[0].bits), size):
            raise Malformed(f"its register {quoted(name)} must have {counted(size, 'bit')} for each of the shots")
    notes = dict.fromkeys(note for piece in pieces for note in piece.notes)
    return SavedShots(np.hstack([piece.bits for piece in pieces]), tuple(notes))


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


def order_note(order: BitOrder, selection: Selection) -> str:
    """Tell the user which order was used for a file that does not state one."""
    if selection.bit_order:
        source = "the file" if selection.order_from_file else option("bit_order")
        return f"Bit order: bit 0 is on the {order} of each outcome, as {source} says."
    if order == "right":
        return (
            "Bit order: bit 0 was taken to be on the right, as Qiskit prints it. "
            f"For Braket, PennyLane or Cirq, add {option('bit_order', 'left')}."
        )
    other = option("bit_order", "right")
    return f"Bit order: bit 0 was taken to be on the left, first in each row. If it is last, add {other}."


def in_qiskit_order(bits: Bits, selection: Selection, *, stated_by: str = "Qiskit's format") -> SavedShots:
    """Shots from a form that numbers its bits from the right, where the user's order may agree but not overrule."""
    if selection.bit_order == "left" and not selection.order_from_file:
        raise Malformed(f"{stated_by} puts bit 0 on the right; leave out {option('bit_order')}")
    return SavedShots(bits, (f"Bit order: {stated_by} puts bit 0 on the right.",))


def bit_numbers(names: Sequence[str]) -> list[tuple[str, int]]:
    """Each name's register and bit, if the names number bits as q0, c[1] or IQM's c_3_0_2 do."""
    keys = [(match[1], int(match[2])) for match in map(_IQM_KEY.fullmatch, names) if match]
    if len(keys) == len(names):
        return keys
    numbers = [int(match[1]) for name in names if (match := re.fullmatch(r"\D*(\d{1,4})\]?", name))]
    return [("", number) for number in numbers] if len(names) > 1 and sorted(numbers) == list(range(len(names))) else []


def in_numbered_order(bits: Bits, numbers: Sequence[tuple[str, int]], selection: Selection, *, by: str) -> SavedShots:
    """Shots whose columns, from the left, are the bits that `numbers` names. The lowest becomes bit 0."""
    if not len(set(numbers)) == len(numbers) == bits.shape[1]:
        raise Malformed(f"it disagrees with itself: {by} do not name its {counted(bits.shape[1], 'bit')}")
    registers = {name: name for name, _ in numbers}
    register = "" if "" in registers else choose_register(registers, selection)
    own = sorted((number, column) for column, (name, number) in enumerate(numbers) if name == register)
    order: BitOrder = "right" if own[0][1] == max(column for _, column in own) > 0 else "left"
    if selection.bit_order not in (None, order):
        raise Malformed(f"{by} number its bits; leave out {option('bit_order')}")
    in_order = [number for number, _ in own]
    note = f"Bit order: {by} put bit 0 on the {order}."
    if in_order != list(range(len(own))) or own[0][1] not in (0, len(numbers) - 1):
        note = f"Bit order: {by} number the bits, and from bit 0 they are {quoted(in_order)}."
    return SavedShots(bits[:, [column for _, column in own]], (note,))


class ParsedOutcome(NamedTuple):
    value: int  # with the rightmost digit lowest
    groups: tuple[int, ...]  # the widths of the groups that spaces separate, from the left; none for hex


def is_outcome(written: object) -> bool:
    """Whether a value is a string of bits, hex with 0x, or a sequence of bits."""
    if isinstance(written, tuple | list):
        return bool(written) and all(bit in (0, 1) for bit in written)
    if not isinstance(written, str):
        return False
    text = written.strip().lower()
    return bool(_BINARY.fullmatch(text) or _HEX.fullmatch(text))


def read_counts(counts: Mapping[Any, Any], selection: Selection) -> SavedShots:
    """Expand counts into one row of bits for each shot."""
    repeats = _whole_counts(counts)
    distinct = _read_distinct(list(counts), selection, shots=sum(repeats))
    return distinct._replace(bits=np.repeat(distinct.bits, repeats, axis=0))


def read_memory(memory: Sequence[Any], selection: Selection) -> SavedShots:
    """One outcome for each shot, kept in the order in which they were taken."""
    rows: dict[Any, int] = {}
    row_of_shot = [rows.setdefault(tuple(shot) if isinstance(shot, list) else shot, len(rows)) for shot in memory]
    distinct = _read_distinct(list(rows), selection, shots=len(memory))
    return distinct._replace(bits=distinct.bits[row_of_shot])


def validate_memory(counts: Mapping[Any, Any], memory: Sequence[Any]) -> None:
    """Raise Malformed unless the counts are the tally of the shots in `memory`."""
    tallied: Counter[int] = Counter()
    for written, count in zip(counts, _whole_counts(counts), strict=True):
        tallied[parse_outcome(written).value] += count
    if tallied.total() != len(memory):
        raise Malformed(
            f"it disagrees with itself: its counts hold {counted(tallied.total(), 'shot')}, "
            f"and its memory {len(memory):,}"
        )
    if tallied != Counter(parse_outcome(shot).value for shot in memory):
        raise Malformed("it disagrees with itself: its counts and its memory hold different outcomes")


def bits_of_width(written: Mapping[Any, Any] | Sequence[Any], width: int) -> Bits:
    """Counts, or a list of shots, in Qiskit's order, from a file that states their width."""
    repeats = _whole_counts(written) if isinstance(written, Mapping) else None
    validate_size(len(written), width)
    validate_size(len(written) if repeats is None else sum(repeats), width)
    values = {each: _fitted(each, width) for each in dict.fromkeys(written)}
    bits = from_words(map(values.__getitem__, written), width=width)
    return bits if repeats is None else np.repeat(bits, repeats, axis=0)


def _fitted(written: object, width: int) -> int:
    value = parse_outcome(written).value
    if value >> width:
        raise Malformed(f"it disagrees with itself: {quoted(written)} has more than the {counted(width, 'bit')} stated")
    return value


def parse_outcome(written: object) -> ParsedOutcome:
    """Parse one outcome. Raises Malformed, and says so if a spreadsheet has turned it into a number."""
    if isinstance(written, tuple | list) and is_outcome(written):
        return ParsedOutcome(int("".join(str(int(bit)) for bit in written), 2), (len(written),))
    text = str(written).strip().lower()
    if is_outcome(written):
        if binary := _BINARY.fullmatch(text):
            groups = binary[1].replace("_", "").split()
            return ParsedOutcome(int("".join(groups), 2), tuple(map(len, groups)))
        return ParsedOutcome(int(text, 16), ())
    if text.isdecimal():
        raise Malformed(
            f"the outcome {quoted(written)} is a number, which tells neither its width nor its bit order; "
            'write it as a string of bits in quotes, such as "011", or as hex with 0x'
        )
    if re.fullmatch(r"[\d.,]+(e\+?\d+)?", text):
        raise Malformed(f"the outcome {quoted(written)} has been turned into a number; {_KEEP_AS_TEXT}")
    raise Malformed(f"{quoted(written)} is neither a string of bits nor hex with 0x")


def are_probabilities(values: Collection[Any]) -> bool:
    """Whether the values are fractions that add up to about 1, and so are not counts."""
    if not all(type(value) in (int, float) for value in values) or all(type(value) is int for value in values):
        return False
    return all(abs(value) < 2 for value in values) and math.isclose(sum(values), 1, abs_tol=0.02)


def _whole_counts(counts: Mapping[Any, Any]) -> list[int]:
    if not isinstance(counts, dict):
        raise Malformed('its counts are not written as in {"01": 12, "11": 9}')
    counts = {written: _unquoted(count) for written, count in counts.items()}
    if are_probabilities(counts.values()):
        raise Malformed(PROBABILITIES)
    for written, count in counts.items():
        if type(count) not in (int, float) or count < 0 or count % 1 != 0:
            fault = f"the count of {quoted(written)} is {quoted(count)}, and must be a whole number of shots"
            if isinstance(count, float) and math.isfinite(count):
                fault += "; probabilities and mitigated counts are not shots"
            raise Malformed(fault)
    return [int(count) for count in counts.values()]


def _unquoted(count: object) -> object:
    """Some services write their numbers as strings. "1.024" stays one, since it may be a thousand."""
    is_number = isinstance(count, str) and re.fullmatch(r" *(\d{1,15}(\.00?)?|0\.\d+) *", count)
    return float(str(count)) if is_number else count


def _read_distinct(written: Sequence[Any], selection: Selection, *, shots: int) -> SavedShots:
    """A row of bits for each of the outcomes, which `shots` shots share."""
    outcomes = [parse_outcome(each) for each in written]
    width = _common_width(written, outcomes, selection)
    validate_size(shots, width)
    validate_size(len(outcomes), width)
    bits = from_words((outcome.value for outcome in outcomes), width=width)
    groupings = {outcome.groups for outcome in outcomes}
    groups = next(iter(groupings)) if len(groupings) == 1 else ()

    if () in groupings:
        bits, notes = in_qiskit_order(bits, selection, stated_by="hex")
        return SavedShots(_choose_group(bits, (), selection, "right").bits, notes)
    if selection.measurement_keys:  # a key that numbers no bit may stand for several
        numbers = bit_numbers(selection.measurement_keys) or [("", column) for column in range(width)]
        return in_numbered_order(bits[:, ::-1], numbers, selection, by="its measurement_keys")
    order: BitOrder = selection.bit_order or ("left" if isinstance(written[0], tuple) else "right")
    bits, notes = _choose_group(bits if order == "right" else bits[:, ::-1], groups, selection, order)
    return SavedShots(bits, (*notes, order_note(order, selection)))


def _common_width(written: Iterable[Any], outcomes: Sequence[ParsedOutcome], selection: Selection) -> int:
    examples = {sum(each.groups): text for text, each in zip(written, outcomes, strict=True) if each.groups}
    if len(examples) > 1:
        raise Malformed(
            f"its outcomes have different lengths, as {quoted(examples[min(examples)])} and "
            f"{quoted(examples[max(examples)])} do. They may be decimal numbers, or a spreadsheet may have stripped "
            f"their leading zeros; {_KEEP_AS_TEXT}"
        )
    # Hex does not say how many bits it has.
    return max([next(iter(examples), selection.width), *(each.value.bit_length() for each in outcomes)])


def _choose_group(bits: Bits, widths: Sequence[int], selection: Selection, order: BitOrder) -> SavedShots:
    """Pick one register out of outcomes that hold several.

    Qiskit prints a space between registers, but not their names, so they are chosen by their place from the left.
    """
    name = keyword(selection.register or "")
    if name in ("c", "all") or (not name and len(widths) < 2):
        return SavedShots(bits)
    if len(widths) < 2:
        raise Malformed(f"its outcomes are one register, without a name; leave out {option('register')}")

    from_bit_0 = widths if order == "left" else widths[::-1]
    if not name and list(from_bit_0) == [size for _, size in selection.registers]:
        return SavedShots(bits)
    first, *others = np.split(bits, np.cumsum(from_bit_0)[:-1], axis=1)
    groups = [first, *others] if order == "left" else [*reversed(others), first]
    numbers = {str(number): number for number in range(1, len(groups) + 1)} | {"left": 1, "right": len(groups)}
    if name in numbers:
        note = f"Of the {len(groups)} groups of bits, number {numbers[name]} from the left was read."
        return SavedShots(groups[numbers[name] - 1], (note,))

    # A register that was never measured into reads 0 in every shot.
    rivals = [group for group in others if group.shape[1] >= selection.width and (group.any() or not first.any())]
    if not name and not rivals:
        return SavedShots(bits, (f"The {len(groups)} groups of bits were read as one string.",))
    choices = f"{option('register', 'left')} or {option('register', 'right')}"
    if len(groups) > 2:
        choices = f"{option('register', '1')} to {option('register', str(len(groups)))}, counting from the left"
    raise Malformed(
        f"its outcomes have {len(groups)} groups of bits, one for each register, of {one_of(widths[:20], 'and')} bits. "
        f"Which is meant? Choose with {choices}, or join them with {option('register', 'all')}"
    )

"""Written outcomes, such as "011", "01 1", "0x3" or (1, 1, 0), as counts or one for each shot."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qhw._util.advice import option
from qhw._util.text import counted, keyword, one_of, quoted
from qhw.files.decoding import Malformed
from qhw.files.results.model import (
    PROBABILITIES,
    BitOrder,
    Request,
    SavedShots,
    in_qiskit_order,
    order_note,
    validate_size,
)
from qhw.program.bits import Bits, from_words

_HEX = re.compile(r"0x[0-9a-f]+")
_BINARY = re.compile(r"(?:0b|\|)?([01][01 _]*)[>\u27e9]?")
_KEEP_AS_TEXT = "save the outcomes again as strings of bits, in a column that is formatted as text"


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


def read_counts(counts: Mapping[Any, Any], request: Request) -> SavedShots:
    """Expand counts into one row of bits for each shot."""
    repeats = _whole_counts(counts)
    distinct = _read_distinct(list(counts), request, shots=sum(repeats))
    return distinct._replace(bits=np.repeat(distinct.bits, repeats, axis=0))


def read_memory(memory: Sequence[Any], request: Request) -> SavedShots:
    """One outcome for each shot, kept in the order in which they were taken."""
    rows: dict[Any, int] = {}
    row_of_shot = [rows.setdefault(tuple(shot) if isinstance(shot, list) else shot, len(rows)) for shot in memory]
    distinct = _read_distinct(list(rows), request, shots=len(memory))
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


def _read_distinct(written: Sequence[Any], request: Request, *, shots: int) -> SavedShots:
    """A row of bits for each of the outcomes, which `shots` shots share."""
    outcomes = [parse_outcome(each) for each in written]
    width = _common_width(written, outcomes, request)
    validate_size(shots, width)
    validate_size(len(outcomes), width)
    bits = from_words((outcome.value for outcome in outcomes), width=width)
    groupings = {outcome.groups for outcome in outcomes}
    groups = next(iter(groupings)) if len(groupings) == 1 else ()

    if () in groupings:
        bits, notes = in_qiskit_order(bits, request, stated_by="hex")
        return SavedShots(_choose_group(bits, (), request, "right").bits, notes)
    order: BitOrder = request.bit_order or ("left" if isinstance(written[0], tuple) else "right")
    bits, notes = _choose_group(bits if order == "right" else bits[:, ::-1], groups, request, order)
    return SavedShots(bits, (*notes, order_note(order, request)))


def _common_width(written: Iterable[Any], outcomes: Sequence[ParsedOutcome], request: Request) -> int:
    examples = {sum(each.groups): text for text, each in zip(written, outcomes, strict=True) if each.groups}
    if len(examples) > 1:
        raise Malformed(
            f"its outcomes have different lengths, as {quoted(examples[min(examples)])} and "
            f"{quoted(examples[max(examples)])} do. They may be decimal numbers, or a spreadsheet may have stripped "
            f"their leading zeros; {_KEEP_AS_TEXT}"
        )
    # Hex does not say how many bits it has.
    return max([next(iter(examples), request.width), *(each.value.bit_length() for each in outcomes)])


def _choose_group(bits: Bits, widths: Sequence[int], request: Request, order: BitOrder) -> SavedShots:
    """Pick one register out of outcomes that hold several.

    Qiskit prints a space between registers, but not their names, so they are chosen by their place from the left.
    """
    name = keyword(request.register or "")
    if name in ("c", "all") or (not name and len(widths) < 2):
        return SavedShots(bits)
    if len(widths) < 2:
        raise Malformed(f"its outcomes are one register, without a name; leave out {option('register')}")

    from_bit_0 = widths if order == "left" else widths[::-1]
    first, *others = np.split(bits, np.cumsum(from_bit_0)[:-1], axis=1)
    groups = [first, *others] if order == "left" else [*reversed(others), first]
    numbers = {str(number): number for number in range(1, len(groups) + 1)} | {"left": 1, "right": len(groups)}
    if name in numbers:
        note = f"Of the {len(groups)} groups of bits, number {numbers[name]} from the left was read."
        return SavedShots(groups[numbers[name] - 1], (note,))

    # A register that was never measured into reads 0 in every shot.
    rivals = [group for group in others if group.shape[1] >= request.width and (group.any() or not first.any())]
    if not name and not rivals:
        return SavedShots(bits, (f"The {len(groups)} groups of bits were read as one string.",))
    choices = f"{option('register', 'left')} or {option('register', 'right')}"
    if len(groups) > 2:
        choices = f"{option('register', '1')} to {option('register', str(len(groups)))}, counting from the left"
    raise Malformed(
        f"its outcomes have {len(groups)} groups of bits, one for each register, of {one_of(widths[:20], 'and')} bits. "
        f"Which is meant? Choose with {choices}, or join them with {option('register', 'all')}"
    )

"""The quantum state of a live game, as plain data and as text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import isqrt, sqrt

from qhw._util.frozen import Frozen
from qhw._util.text import one_of, percent
from qhw.games.compiled import UNFINISHED
from qhw.games.pictures import Picture
from qhw.program.kets import KnownGroup


@dataclass(frozen=True)
class Group:
    """Squares or cards whose state is independent of all the others', and does not split in two.

    Attributes:
        members: Their names, in the order of the letters in a ket.
        entangled: Whether any of them are entangled. Otherwise there is one, or they are only correlated.
        possible_states: 1, or how many states the group could be in, for all that the players know.
        kets: For each of those states, the amplitude of each term: a float, or a complex number if it is not real.
            It is empty if there would be too much to read.
        stabilizers: Generators of the state, such as "+ZZ". The sign is "±" where the players do not know it. It is
            empty once the game has had a gate that is not Clifford.
        weights: The chance of each of the `kets`, in such a game. Otherwise they are equally likely, and it is empty.
    """

    members: tuple[str, ...]
    entangled: bool
    possible_states: int
    kets: tuple[Mapping[str, complex], ...]
    stabilizers: tuple[str, ...]
    weights: tuple[float, ...] = ()

    def __str__(self) -> str:
        if len({round(weight, 9) for weight in self.weights}) > 1 and self.kets:
            pairs = zip(self.kets, self.weights, strict=True)
            return " or ".join(f"{_ket_text(ket)} ({percent(weight)})" for ket, weight in pairs)
        if self.kets:
            return " or ".join(map(_ket_text, self.kets))
        if not self.stabilizers:
            is_pure = self.possible_states == 1
            return "a state of too many terms to list" if is_pure else f"a mixture of {self.possible_states:,} states"
        which = "the state" if self.possible_states == 1 else f"one of {self.possible_states:,} states"
        return f"{which} with the stabilizers {', '.join(self.stabilizers)}"


@dataclass(frozen=True)
class WeightedBoard:
    """One of the ordinary boards that a chess position is made of."""

    board: str
    weight: Fraction
    verdict: str
    picture: Picture = field(repr=False, compare=False)

    @property
    def label(self) -> str:
        """The weight, and the result if there is one."""
        if self.verdict == UNFINISHED:
            return str(self.weight)
        return f"{self.weight}, drawn" if self.verdict == "draw" else f"{self.weight}, won by {self.verdict}"


@dataclass(frozen=True)
class State:
    """A game's state on a perfect device, as far as the players may know it. `str` writes it out.

    Attributes:
        groups: The state of the qubits, group by group. Chess has none.
        boards: For chess, the separate boards, the heaviest first.
        notes: Sentences on what is left out, and why.
    """

    groups: tuple[Group, ...] = ()
    boards: tuple[WeightedBoard, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{' '.join(group.members)}: {group}" for group in self.groups if len(group.members) > 1]
        alone: dict[str, list[str]] = defaultdict(list)
        for group in self.groups:
            if len(group.members) == 1:
                alone[str(group)] += group.members
        for ket, members in alone.items():
            names = members[0] if len(members) == 1 else f"each of {one_of(members, 'and')}"
            lines.append(f"{names}: {ket}")
        lines += [f"{board.board}  {board.label}" for board in self.boards]
        return "\n".join([*lines, *self.notes])


def name_groups(groups: Sequence[KnownGroup], names: Sequence[str], *, letters: str = "01") -> tuple[Group, ...]:
    """Put the game's names on the qubits, and its letters on 0 and 1. A qubit without a name is an idle ancilla."""
    spelling = str.maketrans("01", letters)
    return tuple(
        Group(
            tuple(names[qubit] for qubit in group.qubits),
            group.entangled,
            group.possible_states,
            tuple(Frozen({bits.translate(spelling): value for bits, value in ket.items()}) for ket in group.kets),
            tuple(group.stabilizers),
            group.weights,
        )
        for group in groups
        if max(group.qubits) < len(names)
    )


def certain_mark(group: Group) -> str | None:
    """Return the mark that a lone qubit is sure to show, if there is one."""
    terms = {term for ket in group.kets for term in ket}
    return terms.pop() if len(group.members) == 1 and len(terms) == 1 else None


def short_ket(group: Group) -> str | None:
    """Name the state of a lone qubit, if the players know it well enough."""
    if len(group.members) > 1:
        return None
    if mark := certain_mark(group):
        return f"|{mark}⟩"
    if len(group.kets) == 1:
        return _ON_THE_EQUATOR.get(_phases(group.kets[0]) or ())
    return "|±⟩" if group.stabilizers == ("±X",) else None


def short_chance(group: Group, mark: str) -> str | None:
    """Give a lone qubit's chance of a mark, as in "25% T", for a state that has no name."""
    if len(group.members) > 1 or not group.weights:
        return None
    chance = sum(weight * abs(ket.get(mark, 0)) ** 2 for ket, weight in zip(group.kets, group.weights, strict=True))
    return f"{min(max(chance, 0.01), 0.99):.0%} {mark}"


_ON_THE_EQUATOR: dict[tuple[complex, ...], str] = {
    (1, 1): "|+⟩",
    (1, -1): "|\u2212⟩",
    (1, 1j): "|i⟩",
    (1, -1j): "|\u2212i⟩",
}
_SIGNS: dict[complex, str] = {1: "+ ", -1: "- ", 1j: "+ i", -1j: "- i"}


def _phases(ket: Mapping[str, complex]) -> tuple[complex, ...] | None:
    """The phase of each term, if they are all equal in size and whole quarter turns apart, as in a stabilizer state."""
    scaled = (value * sqrt(len(ket)) for value in ket.values())
    phases = tuple(complex(round(value.real, 9), round(value.imag, 9)) for value in scaled)
    return phases if all(phase in _SIGNS for phase in phases) else None


def _ket_text(ket: Mapping[str, complex]) -> str:
    phases = _phases(ket)
    factors = [_SIGNS[phase] for phase in phases] if phases else map(_amplitude_text, ket.values())
    terms = " ".join(f"{factor}|{term}⟩" for factor, term in zip(factors, ket, strict=True)).removeprefix("+ ")
    if len(ket) == 1 or not phases:
        return terms
    root = isqrt(len(ket))
    return f"({terms})/{root}" if root**2 == len(ket) else f"({terms})/√{len(ket)}"


def _amplitude_text(value: complex) -> str:
    """Such as "- 0.5", "+ 0.707i" or "+ (0.5-0.5i)"."""
    real, imaginary = (part if abs(part) > 1e-4 * abs(value) else 0 for part in (value.real, value.imag))
    if real and imaginary:
        return f"+ ({real:.3g}{imaginary:+.3g}i)"
    return f"{'-' if real + imaginary < 0 else '+'} {abs(value):.3g}{'i' if imaginary else ''}"

"""The quantum state of a live game, as plain data and as text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import isqrt

from qhw._util.frozen import Frozen
from qhw._util.text import one_of
from qhw.games.compiled import UNFINISHED
from qhw.games.pictures import Picture
from qhw.program.kets import KnownGroup


@dataclass(frozen=True)
class Group:
    """Squares or cards whose state is independent of all the others', and does not split in two.

    Attributes:
        members: Their names, in the order of the letters in a ket.
        entangled: Whether any of them are entangled. Otherwise there is one, or they are only correlated.
        possible_states: 1, or how many equally likely states the group could be in, for all that the players know.
        kets: For each of those states, the amplitude of each term: a float, or a complex number if it is not real.
            It is empty if there would be too much to read.
        stabilizers: Generators of the state, such as "+ZZ". The sign is "±" where the players do not know it.
    """

    members: tuple[str, ...]
    entangled: bool
    possible_states: int
    kets: tuple[Mapping[str, complex], ...]
    stabilizers: tuple[str, ...]

    def __str__(self) -> str:
        if self.kets:
            return " or ".join(map(_ket_text, self.kets))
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
    return {"+X": "|+⟩", "-X": "|\u2212⟩", "±X": "|±⟩", "+Y": "|i⟩", "-Y": "|\u2212i⟩"}.get("".join(group.stabilizers))


def _ket_text(ket: Mapping[str, complex]) -> str:
    """All the terms of a stabilizer state are equal in size, and the first is positive."""
    phases = {1: "+ ", -1: "- ", 1j: "+ i", -1j: "- i"}
    terms = " ".join(f"{phases[value / abs(value)]}|{term}⟩" for term, value in ket.items()).removeprefix("+ ")
    if len(ket) == 1:
        return terms
    root = isqrt(len(ket))
    return f"({terms})/{root}" if root**2 == len(ket) else f"({terms})/√{len(ket)}"

"""Both tic-tac-toe games by brute force, on state vectors. It shares no code with qhw."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
H, X, Z = np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([[0, 1], [1, 0]]), np.diag([1, -1])


def turned(state, gate, qubit):
    return np.moveaxis(np.tensordot(gate, state, (1, qubit)), 0, qubit)


def half(state, qubit, value):
    return turned(state, np.diag([1 - value, value]), qubit)


def cnot(state, control, target):
    return half(state, control, 0) + turned(half(state, control, 1), X, target)


def played(state, unitary, qubits):
    """Apply a gate whose first qubit is the lowest bit of its matrix, as in Qiskit."""
    count, axes = len(qubits), list(qubits)[::-1]
    return np.moveaxis(
        np.tensordot(unitary.reshape((2,) * 2 * count), state, (range(count, 2 * count), axes)), range(count), axes
    )


def outcomes(state, qubit):
    for value in (0, 1):
        if (chance := (abs(half(state, qubit, value)) ** 2).sum()) > 1e-16:
            yield value, chance, half(state, qubit, value) / chance**0.5


@dataclass
class Branch:
    state: np.ndarray
    chance: float = 1.0
    marks: tuple = (None,) * 9
    read: dict = field(default_factory=dict)  # each measuring move's outcome
    verdict: str = "unfinished"


class Reference:
    """Plays move by move. A move is (verb or matrix, squares from 0, guard as {move: outcome})."""

    def __init__(self, rules, phases="+" * 9, bias=0.5):
        self.is_q3t, self.moves = rules == "q3t", 0
        self.sides = ("white", "black") if self.is_q3t else ("o", "x")
        state = np.ones(())
        for sign in phases:
            state = np.multiply.outer(state, [(1 - bias) ** 0.5, int(f"{sign}1") * bias**0.5])
        self.branches = [Branch(np.multiply.outer(state, [1, 0]))]

    def acting(self, guard):
        playing = (branch for branch in self.branches if branch.verdict == "unfinished")
        return [branch for branch in playing if all(branch.read[move] == value for move, value in guard.items())]

    def is_legal(self, verb, squares, guard):
        def allows(branch):
            unknown = [branch.marks[square] is None for square in squares]
            return (
                {"measure": [True], "cnot": [True, False], "h": unknown}[verb] == unknown
                if self.is_q3t
                else all(unknown)
            )

        return bool(self.acting({})) and all(map(allows, self.acting(guard)))

    def play(self, verb, squares, guard):
        self.moves += 1
        acting = set(map(id, self.acting(guard)))
        self.branches = [
            after
            for branch in self.branches
            for after in (self._after(branch, verb, *squares) if id(branch) in acting else [branch])
        ]

    def possible_outcomes(self):
        return sorted({branch.read[self.moves] for branch in self.branches if self.moves in branch.read})

    def record(self, value):
        self.branches = [branch for branch in self.branches if branch.read.get(self.moves) == value]

    def answer(self, finish):
        boards, verdicts = Counter(), Counter()
        total = sum(branch.chance for branch in self.branches)
        for branch in self.branches:
            endings = [(branch.marks, 1.0)]
            if finish and branch.verdict == "unfinished":
                chances = (abs(branch.state) ** 2).sum(axis=9)
                endings = [(tuple(marks), chances[tuple(marks)]) for marks in np.argwhere(chances > 1e-20).tolist()]
            for marks, chance in endings:
                text = "".join("." if mark is None else self.sides[mark][0].upper() for mark in marks)
                boards["/".join((text[:3], text[3:6], text[6:]))] += branch.chance * chance / total
                verdicts[self._verdict(marks)] += branch.chance * chance / total
        return dict(boards), dict(verdicts)

    def _after(self, branch, verb, *squares):
        a, b, *_ = *squares, None
        if not isinstance(verb, str):
            ways = [(None, 1, played(branch.state, verb, squares))]
        elif verb == "measure":
            ways = outcomes(branch.state, a)
        elif verb == "teleport":
            ways = self._teleported(branch.state, a, b)
        else:
            state = turned(branch.state, Z, a) if verb == "zh" else branch.state
            state = turned(state, H, a) if b is None else cnot(state, a, b) if verb == "cnot" else state.swapaxes(a, b)
            ways = [(None, 1, state)]
        for value, chance, state in ways:
            marks = list(branch.marks)
            if self.is_q3t:
                ones = [(state.take(1, axis=square) ** 2).sum() for square in range(9)]
                marks = [None if 0.1 < one < 0.9 else round(one) for one in ones]
            elif value is not None:
                marks[a] = value
            read = branch.read if value is None else branch.read | {self.moves: value}
            yield replace(
                branch,
                state=state,
                chance=branch.chance * chance,
                marks=tuple(marks),
                read=read,
                verdict=self._verdict(marks),
            )

    @staticmethod
    def _teleported(state, source, target):
        for old, p, first in outcomes(state, target):
            for spare, q, second in outcomes(turned(first, X, target) if old else first, 9):
                pair = cnot(turned(turned(second, X, 9) if spare else second, H, 9), 9, target)
                for z, r, third in outcomes(turned(cnot(pair, source, 9), H, source), source):
                    for x, s, fourth in outcomes(third, 9):
                        fourth = turned(fourth, X, target) if x else fourth
                        yield z, p * q * r * s, turned(fourth, Z, target) if z else fourth

    def _verdict(self, marks):
        first, second = (sum(all(marks[square] == side for square in line) for line in LINES) for side in (0, 1))
        full = None not in marks
        if self.is_q3t:
            first, second = bool(first), bool(second)
        if not (full or (self.is_q3t and (first or second))):
            return "unfinished"
        return "draw" if first == second else self.sides[first < second]
